"""What the trained models share: the keys of the loss and of the stopping rule, the draws, and the vetoes."""

import contextlib
import math
import typing
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field
from scipy.special import chdtri, ndtr

from multiclosure.arrays import IntArray
from multiclosure.card.card import Card
from multiclosure.card.relevance import Idle
from multiclosure.card.sections import Section, Text
from multiclosure.card.values import Integer, Number, Positive, Range, Share
from multiclosure.closure.universe import Universe
from multiclosure.data import catalogue
from multiclosure.data.covariance import Covariance
from multiclosure.errors import nearest
from multiclosure.fit import network, schedule, sum_rules, vetoes
from multiclosure.fit.inputs import FitInputs, ReplicaDraws
from multiclosure.fit.replica import Replica
from multiclosure.fit.settings import Optimiser, Settings
from multiclosure.models.fit_inputs import fit_inputs, uncompressed
from multiclosure.models.model import Dimensions, OnProgress, SplittingModel

if TYPE_CHECKING:
    from multiclosure.fit.fitter import Fitter

Flavour = Literal["sng", "g", "v", "v3", "v8", "t3", "t8", "t15", "v15"]
Decay = Annotated[Number, Field(ge=0, lt=1)]
Epochs = Annotated[Integer, Field(ge=100, le=1_000_000)]
USUAL_CHI2_THRESHOLD = 3.5
SHARE_OF_EPOCHS_USED = 0.7
"""A typical replica stops after this share of the longest training."""
SECONDS_PER_TORCH_EPOCH = 2e-4
SECONDS_PER_TORCH_ROW = 4e-7
"""What a row of hadronic data adds to that."""
MEGABYTES_OF_A_TORCH_BATCH = 2000


class TrainedModel(SplittingModel):
    """A model that is trained on NNPDF4.0's loss. A subclass implements `fitter`."""

    epochs: Epochs | None = None
    """The longest training. The default is 17,000 epochs, 30,000 generations, or 1000 steps of a least-squares fit."""
    patience: Share | None = None
    """Training stops this share of `epochs` after the best epoch. The default is 0.1, or 1 for the genetic fit."""
    warmup: Decay = 1 / 17
    """No epoch in this first share of `epochs` is accepted."""
    chi2_threshold: Positive | None = None
    """Training does not stop early while validation χ²/N is above 3.5, or above this. If this is set, a replica that
    never gets below it is vetoed, as in n3fit. Refits of single datasets have no threshold."""
    positivity_threshold: Positive = 1e-6
    """Each positivity set's penalty must be below this."""
    positivity_start: Positive = 184.8
    """The first multiplier of positivity."""
    positivity_end: dict[Text, Positive] = Field(default={})
    """By set, the last multiplier, if not 1e6, or 1e10 for Drell-Yan."""
    integrability_start: Positive = 10.0
    """The first multiplier of integrability."""
    integrability_end: Positive = 100.0
    """The last multiplier of integrability."""

    is_trained: ClassVar[bool] = True
    usual_epochs: ClassVar[int] = 17_000
    usual_patience: ClassVar[float] = 0.1

    def fitter(self, settings: Settings) -> Fitter:
        """What trains the replicas. It needs torch, which is slow to import, so a subclass imports it only here."""
        raise NotImplementedError

    def settings(self, *, may_fit_badly: bool = False) -> Settings:
        """The keys of the loss and the stopping rule. A fit that `may_fit_badly` has no threshold on its χ²."""
        return Settings(
            epochs=self.epochs or self.usual_epochs,
            patience=self.patience or self.usual_patience,
            warmup=self.warmup,
            chi2_threshold=math.inf if may_fit_badly else self.chi2_threshold or USUAL_CHI2_THRESHOLD,
            chi2_threshold_vetoes=self.chi2_threshold is not None,
            positivity_threshold=self.positivity_threshold,
            positivity_start=self.positivity_start,
            integrability_start=self.integrability_start,
            integrability_end=self.integrability_end,
        )

    def set_up(self, universes: Sequence[Universe], replicas: range) -> tuple[Fitter, FitInputs, list[ReplicaDraws]]:
        """The fitter, what all these replicas share, and all that is random in each."""
        fitter, draws = self.draws(universes, replicas)
        return fitter, self.inputs(universes[0]), draws

    def covariance_to_set_up(self, universe: Universe) -> Covariance:
        """A repair only adds uncertainties, so repaired universes share one compression, one kernel and one batch.

        That fails in the diagonal split, whose eigenvectors are each covariance's own.
        """
        problem, before = universe.problem, universe.before_repair
        if before is None or problem.card.splits_diagonally:
            return universe.covariance
        is_alike = uncompressed(problem, before) == uncompressed(problem, universe.covariance)
        return before if is_alike else universe.covariance

    def inputs(self, universe: Universe) -> FitInputs:
        """What this universe's replicas share with all those that are set up with them."""
        return fit_inputs(universe.problem, self.covariance_to_set_up(universe), self.positivity_end)

    def draws(self, universes: Sequence[Universe], replicas: range) -> tuple[Fitter, list[ReplicaDraws]]:
        """The fitter, and all that is random in each of these replicas of each universe."""
        fitter = self.fitter(self.settings(may_fit_badly=universes[0].scenario.may_fit_badly))
        draws = []
        for universe in universes:
            is_own = self.covariance_to_set_up(universe) is not universe.covariance
            for replica in replicas:
                data, training = universe.replica_data(replica)
                draw = fitter.draw(data, training, universe.streams_of(replica).generator)
                draws.append(replace(draw, own_covariance=universe.covariance.metric) if is_own else draw)
        return fitter, draws

    def fit_together(
        self, universes: Sequence[Universe], replicas: range, device: str, on_progress: OnProgress
    ) -> list[Replica]:
        fitter, inputs, draws = self.set_up(universes, replicas)
        level1 = [universe.data for universe in universes for _ in replicas]
        with one_torch_thread():
            return fitter.fit(inputs, draws, level1, device, on_progress)

    def statuses(self, replicas: Sequence[Replica], dimensions: Dimensions | None) -> list[str]:
        statuses = [replica.status for replica in replicas]
        chi2 = np.array([replica.chi2_level1 for replica in replicas])
        if self.chi2_threshold is None:  # one that the card sets is a veto, whatever the cause
            statuses = vetoes.blame_the_data(statuses, chi2)
        thresholds = vetoes.Thresholds(
            self.veto_chi2_sigmas,
            self.veto_arc_length_sigmas,
            self.veto_integrability,
            self.noise**2 * _chi2_by_chance(self.veto_chi2_sigmas, dimensions) if dimensions else 0.0,
        )
        arc_lengths = np.array([replica.arc_lengths for replica in replicas])
        small_x_sums = np.array([replica.small_x_sums for replica in replicas])
        return vetoes.apply(statuses, chi2, arc_lengths, small_x_sums, thresholds)

    def with_defaults(self, *, fits_pdfs: bool) -> Self:
        settings = self.settings()
        with_prior = super().with_defaults(fits_pdfs=fits_pdfs)
        return with_prior.model_copy(update={"epochs": settings.epochs, "patience": settings.patience})

    def fits_all_points(self, card: Card) -> bool:
        return False

    def check_card(self, card: Card, *, fits_pdfs: bool) -> None:
        if never_validates(card):
            raise ValueError("with frac = 1 for every dataset, no validation points are left to stop the training")
        positivity, _ = catalogue.constraints(card)
        unused = self.positivity_end.keys() - set(positivity)
        if positivity and unused:
            name = min(unused)
            raise ValueError(
                f"model.positivity_end: '{name}' is not a positivity set in use. {nearest(name, positivity)}"
            )

    def idle_keys(self) -> list[Idle]:
        return []

    @property
    def checkpoints(self) -> IntArray:
        return schedule.checkpoints(self.settings().epochs)

    @property
    def longest_training(self) -> int | None:
        return self.epochs

    def torch_seconds(self, hadronic_rows: int) -> float:
        """The typical time of a replica that is trained in torch."""
        epoch = SECONDS_PER_TORCH_EPOCH + hadronic_rows * SECONDS_PER_TORCH_ROW
        return self.settings().epochs * SHARE_OF_EPOCHS_USED * epoch


class DescentModel(TrainedModel):
    """A model that is trained by gradient descent."""

    optimiser: Literal["nadam", "adam"] = "nadam"
    """`nadam` or `adam`."""
    learning_rate: Positive = 2.621e-3
    """The optimiser's rate."""
    beta1: Decay = 0.9
    """The decay of its mean gradient."""
    beta2: Decay = 0.999
    """The decay of its mean squared gradient."""
    epsilon: Positive = 1e-7
    """What it adds to the root of that square."""
    clip_norm: Positive = 6.073e-6
    """The norm to which each tensor's gradient is clipped."""

    def optimiser_settings(self) -> Optimiser:
        return Optimiser(self.optimiser, self.learning_rate, self.beta1, self.beta2, self.epsilon, self.clip_norm)


class Exponents(Section):
    alpha: Range
    """The range from which α is drawn."""
    beta: Range | None = None
    """The range from which β is drawn, if not NNPDF4.0's."""


class PreprocessedModel(TrainedModel):
    """A model whose output is multiplied by x^(1−α) (1−x)^β, with exponents that each replica draws."""

    preprocessing: dict[Flavour, Exponents] = Field(default={})
    """Ranges of exponents other than the preset's, for `sng`, `g`, `v`, `v3`, `v8`, `t3`, `t8`, `t15` and `v15`."""

    @property
    def usual_exponents(self) -> network.Exponents:
        """The ranges of α and β of each fitted flavour that is not in `preprocessing`."""
        return network.EXPONENTS

    @property
    def exponents(self) -> network.Exponents:
        """The ranges of α and β for every flavour."""
        ranges = []
        for flavour, (alpha, beta) in zip(typing.get_args(Flavour), self.usual_exponents, strict=False):
            chosen = self.preprocessing.get(flavour)
            ranges.append((chosen.alpha, chosen.beta or beta) if chosen else (alpha, beta))
        return tuple(ranges)

    def idle_keys(self) -> list[Idle]:
        if len(self.usual_exponents) > sum_rules.V15:
            return []
        return [Idle("model.preprocessing.v15.*", "V15 is fitted only by a network with model.charm_asymmetry")]

    def check_card(self, card: Card, *, fits_pdfs: bool) -> None:
        if not fits_pdfs:
            raise ValueError(
                f"the {self.kind} model fits PDFs. For parameters, as with 'theory: tables', set model.kind to "
                "linear or custom"
            )
        super().check_card(card, fits_pdfs=fits_pdfs)


@contextlib.contextmanager
def one_torch_thread() -> Iterator[None]:
    """The last bits of a matrix product depend on the threads that share it, and a training magnifies them."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def never_validates(card: Card) -> bool:
    """Whether every fitted point trains."""
    return all(card.frac_of(entry) == 1 for entry in card.in_sample)


def _chi2_by_chance(sigmas: float, dimensions: Dimensions) -> float:
    """The rise in χ²/N that an exact replica exceeds as rarely as a Gaussian does this many standard deviations.

    The rise follows a χ² distribution with a degree of freedom for each parameter. With few of them its tail is long,
    and a cut at the sample's mean plus 4σ would take out good replicas, and so narrow the uncertainty.
    """
    degrees = min(dimensions.parameters, dimensions.points)
    return float(chdtri(degrees, ndtr(-sigmas))) / dimensions.points
