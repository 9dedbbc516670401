"""A user's torch module as the model."""

from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import model_validator

from multiclosure.arrays import IntArray
from multiclosure.card.card import Card
from multiclosure.card.relevance import Idle
from multiclosure.closure.problem import Problem
from multiclosure.fit import schedule
from multiclosure.fit.settings import Settings
from multiclosure.models.linear import NO_SPREAD
from multiclosure.models.model import Cost
from multiclosure.models.trained import MEGABYTES_OF_A_TORCH_BATCH, DescentModel, never_validates
from multiclosure.models.user_module import ModuleModel
from multiclosure.theory import grid

if TYPE_CHECKING:
    from multiclosure.fit.fitter import Fitter

LEAST_SQUARES = "levenberg-marquardt"
STEP_KEYS = ("learning_rate", "clip_norm", "beta1", "beta2", "epsilon", "patience", "warmup", "chi2_threshold")
"""The keys that Nadam and Adam have, and a least-squares fit has not."""
USUAL_LEAST_SQUARES_STEPS = 1000
SECONDS_PER_LEAST_SQUARES_REPLICA = 0.02


class Custom(ModuleModel, DescentModel):
    """Your own torch module. For PDFs, `forward(x)` gives x·f (8, len(x)). Otherwise `forward()` gives the parameters.

    In Python, give the class first: `Custom(MyModule, terms=5, epochs=2000)`. Keywords that are keys of the model set
    those, and the others go to the class. If the class has a keyword of the same name as a key, put it in `options`.
    """

    kind: Literal["custom"] = "custom"
    optimiser: Literal["nadam", "adam", "levenberg-marquardt"] = "nadam"  # type: ignore[assignment]
    """`nadam`, `adam`, or for a custom model of tables the least-squares fit, `levenberg-marquardt`. Such a model gets
    that by default, unless the card sets a key that only the other two have."""

    @model_validator(mode="after")
    def _has_module(self) -> Self:
        if self.module is None:
            raise ValueError("the kind 'custom' needs the key 'module', as in 'module: my_model.py:MyModel'")
        return self

    @property
    def is_least_squares(self) -> bool:
        return self.optimiser == LEAST_SQUARES

    def fitter(self, settings: Settings) -> Fitter:
        from multiclosure.fit.torch.custom import ModuleFitter
        from multiclosure.fit.torch.least_squares import LeastSquaresFitter

        if self.is_least_squares:
            return LeastSquaresFitter(self.module_maker(), settings.epochs)
        return ModuleFitter(self.module_maker(), settings, self.optimiser_settings())

    def with_defaults(self, *, fits_pdfs: bool) -> Self:
        chooses_steps = not self.model_fields_set.isdisjoint(["optimiser", *STEP_KEYS])
        completed = super().with_defaults(fits_pdfs=fits_pdfs)
        is_least_squares_by_default = not fits_pdfs and not chooses_steps
        if not (self.is_least_squares or is_least_squares_by_default):
            return completed
        steps = self.epochs or USUAL_LEAST_SQUARES_STEPS
        return completed.model_copy(update={"optimiser": LEAST_SQUARES, "epochs": steps, "patience": self.patience})

    def fits_all_points(self, card: Card) -> bool:
        """Below level 2, only the split can make the replicas of a least-squares fit differ."""
        return self.is_least_squares and card.level == 2 and not card.components

    def check_card(self, card: Card, *, fits_pdfs: bool) -> None:
        if not self.is_least_squares:
            super().check_card(card, fits_pdfs=fits_pdfs)
        elif fits_pdfs:
            raise ValueError(f"the optimiser {LEAST_SQUARES} is for a custom model with 'theory: tables'")
        elif never_validates(card) and (card.level < 2 or card.components):
            raise ValueError(NO_SPREAD)

    def idle_keys(self) -> list[Idle]:
        if not self.is_least_squares:
            return []
        keys = " ".join(f"model.{key}" for key in STEP_KEYS)
        return [Idle(keys, "a least-squares fit chooses its own steps, and when to stop")]

    def check_can_fit(self, problem: Problem | None) -> None:
        """Try the module as the training will use it, on two replicas."""
        from multiclosure.fit.torch import custom

        if problem is not None and problem.parameters:
            custom.check(self.module_maker(), np.zeros(0), (len(problem.parameters),), self.module_label)
        else:
            custom.check(self.module_maker(), grid.X, (len(grid.FLAVOURS), grid.NODES), self.module_label)

    def description(self) -> str:
        words = f"The model is the module {self.module_name}."
        return f"{words} It is fitted by least squares." if self.is_least_squares else words

    @property
    def checkpoints(self) -> IntArray:
        if self.is_least_squares:
            return schedule.least_squares_checkpoints(self.settings().epochs)
        return super().checkpoints

    def cost(self, hadronic_rows: int) -> Cost:
        seconds = SECONDS_PER_LEAST_SQUARES_REPLICA if self.is_least_squares else self.torch_seconds(hadronic_rows)
        return Cost(seconds, MEGABYTES_OF_A_TORCH_BATCH)
