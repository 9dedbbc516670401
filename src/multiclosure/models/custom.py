"""A user's torch module as the model."""

import functools
import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import Field, JsonValue, field_serializer, field_validator, model_validator

from multiclosure import plugins
from multiclosure.arrays import IntArray
from multiclosure.card.card import Card
from multiclosure.card.relevance import Idle
from multiclosure.card.yaml_text import without_spellings
from multiclosure.closure.problem import Problem
from multiclosure.errors import StudyError
from multiclosure.fit import schedule
from multiclosure.fit.settings import Settings
from multiclosure.models.linear import NO_SPREAD
from multiclosure.models.model import Cost
from multiclosure.models.trained import MEGABYTES_OF_A_TORCH_BATCH, DescentModel, never_validates
from multiclosure.theory import grid

if TYPE_CHECKING:
    from multiclosure.fit.fitter import Fitter

LEAST_SQUARES = "levenberg-marquardt"
STEP_KEYS = ("learning_rate", "clip_norm", "beta1", "beta2", "epsilon", "patience", "warmup", "chi2_threshold")
"""The keys that Nadam and Adam have, and a least-squares fit has not."""
USUAL_LEAST_SQUARES_STEPS = 1000
SECONDS_PER_LEAST_SQUARES_REPLICA = 0.02


class Custom(DescentModel):
    """Your own torch module. For PDFs, `forward(x)` gives x·f (8, len(x)). Otherwise `forward()` gives the parameters.

    In Python, give the class first: `Custom(MyModule, terms=5, epochs=2000)`. Keywords that are keys of the model set
    those, and the others go to the class. If the class has a keyword of the same name as a key, put it in `options`.
    """

    kind: Literal["custom"] = "custom"
    module: Any = None
    """The class, as `file.py:ClassName`."""
    options: dict[str, JsonValue] = Field(default={})
    """The keyword arguments of that class."""
    optimiser: Literal["nadam", "adam", "levenberg-marquardt"] = "nadam"  # type: ignore[assignment]
    """`nadam`, `adam`, or for a custom model of tables the least-squares fit, `levenberg-marquardt`. Such a model gets
    that by default, unless the card sets a key that only the other two have."""

    _source: str | None = None
    """The text of the module's file as it was when the fits' key was made."""

    def __init__(self, module: Any = None, **keys: Any) -> None:
        if callable(module):
            for_class = {name: keys.pop(name) for name in list(keys) if name not in type(self).model_fields}
            module = functools.partial(module, **keys.pop("options", {}), **for_class)
        keys["module"] = module
        super().__init__(**keys)

    @field_validator("module")
    @classmethod
    def _class_or_its_file(cls, value: object) -> object:
        if value is not None and not callable(value) and not re.fullmatch(r".+\.py:\w+", str(value)):
            raise ValueError(
                f"should be a Python file and a class in it, as in my_model.py:MyModel, and is {value!r:.80}"
            )
        return value

    @field_serializer("module")
    def _as_text(self, module: Any) -> str | None:
        return self._class_name if callable(module) else module

    @field_validator("options", mode="before")
    @classmethod
    def _plain_numbers(cls, value: object) -> object:
        return without_spellings(value)

    @model_validator(mode="after")
    def _has_module(self) -> Self:
        if self.module is None:
            raise ValueError("the kind 'custom' needs the key 'module', as in 'module: my_model.py:MyModel'")
        return self

    @property
    def _class_name(self) -> str:
        if callable(self.module):
            return str(getattr(self.module.func, "__name__", self.module.func))
        return str(self.module.rpartition(":")[2])

    @property
    def _file(self) -> Path | None:
        return None if callable(self.module) else Path(self.module.rpartition(":")[0])

    @property
    def is_least_squares(self) -> bool:
        return self.optimiser == LEAST_SQUARES

    def module_maker(self) -> Callable[[], Any]:
        """A function that makes one replica's module."""
        if self._file is None:
            return self.module
        source = self._source or plugins.read_source(self._file)
        options = json.dumps(self.options)  # each replica gets its own copy, which its class may change
        return lambda: plugins.class_in(source, self._class_name)(**json.loads(options))

    def fitter(self, settings: Settings) -> "Fitter":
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

        label = f"{self._file}: {self._class_name}" if self._file else self._class_name
        if problem is not None and problem.parameters:
            custom.check(self.module_maker(), np.zeros(0), (len(problem.parameters),), label)
        else:
            custom.check(self.module_maker(), grid.X, (len(grid.FLAVOURS), grid.NODES), label)

    def description(self) -> str:
        name = f"{self._file.name}:{self._class_name}" if self._file else self._class_name
        words = f"The model is the module {name}."
        return f"{words} It is fitted by least squares." if self.is_least_squares else words

    @property
    def checkpoints(self) -> IntArray:
        if self.is_least_squares:
            return schedule.least_squares_checkpoints(self.settings().epochs)
        return super().checkpoints

    def cost(self, hadronic_rows: int) -> Cost:
        seconds = SECONDS_PER_LEAST_SQUARES_REPLICA if self.is_least_squares else self.torch_seconds(hadronic_rows)
        return Cost(seconds, MEGABYTES_OF_A_TORCH_BATCH)

    def files(self) -> list[Path]:
        return [*super().files(), self._file] if self._file else super().files()

    def key(self) -> dict[str, Any]:
        """The file's text is in the key, and jobs take it from there. The user's modules that it imports count too."""
        assert self._file is not None, "only a card's model has a key"
        source = plugins.read_source(self._file)
        keys = super().key()["model"] | {"module": f"model.py:{self._class_name}", "source": source}
        if imports := plugins.hashes_of_imports(source):
            keys["imports"] = imports
        return {"model": keys}

    def as_when_hashed(self, key: Mapping[str, Any]) -> Self:
        keyed = self.model_copy()
        keyed._source = key["model"]["source"]
        return keyed

    def require_unchanged(self, key: Mapping[str, Any]) -> None:
        super().require_unchanged(key)
        if plugins.hashes_of_imports(key["model"]["source"]) != key["model"].get("imports", {}):
            raise StudyError("A module that the custom model imports changed during the run. Run the study again.")
