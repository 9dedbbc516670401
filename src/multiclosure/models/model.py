"""The interface of a model: the card's keys for it, and how it turns universes into replicas."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError, field_validator

from multiclosure import plugins
from multiclosure.arrays import FloatArray
from multiclosure.card.card import Card
from multiclosure.card.prior import Prior
from multiclosure.card.relevance import Idle
from multiclosure.card.sections import Section, explain
from multiclosure.card.values import Number, Positive, Share
from multiclosure.closure.problem import Problem
from multiclosure.closure.universe import Universe
from multiclosure.data.covariance import Covariance
from multiclosure.data.sheets import Notes
from multiclosure.errors import StudyError, nearest
from multiclosure.fit import vetoes
from multiclosure.fit.linear import Gaussian
from multiclosure.fit.replica import Replica, training_sum
from multiclosure.models import priors
from multiclosure.registry import Registry
from multiclosure.theory import grid
from multiclosure.theory.members import Members

MODELS: "Registry[Model]" = Registry("model")
OnProgress = Callable[[float], None]
"""A function that is told how many replicas are done. One that is being trained counts in part."""
VETO_KEYS = ("veto_chi2_sigmas", "veto_arc_length_sigmas", "veto_integrability", "veto_min_survivors")
NOT_TRAINED = "model.veto_* positivity positivity_cuts.* integrability device"


@dataclass(frozen=True)
class Cost:
    """What one replica takes on one core, and the memory that a job needs beyond the usual."""

    seconds: float
    """The typical time."""
    megabytes: int = 0
    """The memory."""


@dataclass(frozen=True)
class Dimensions:
    """The numbers of fitted points and of parameters, in a problem that is not one of PDFs."""

    points: int
    parameters: int


class Model(Section):
    """A method that fits replicas to a universe. Its fields are the keys of a card's `model`.

    A subclass names itself with a field such as `kind: str = "mine"`, and implements `fit_replica`. If replicas are
    faster to fit together, it implements `fit_together` instead. Everything else is optional.
    """

    kind: str
    """NNPDF's `network`, the `linear` solution, NNPDF3.1's `genetic` fit, a `hessian` fit, a `custom` module, or a
    plug-in's."""
    frac: Share | None = None
    """The share of points that train, in every dataset that has no `frac` of its own. The default is 0.75, but 1 for a
    linear model, and for a least-squares fit at level 2 with no `components`."""
    noise: Annotated[Number, Field(gt=0, le=10)] = 1.0
    """A factor on each replica's own noise. [A split widens the replicas](methodology.md#estimators), and a factor
    below 1 can undo that."""
    prior: Prior | None = None
    """The prior of the linear model, which the forecast and the likelihood tests use too. The default is the Gaussian
    process for PDFs, and `flat` for tables."""
    veto_chi2_sigmas: Positive = 4.0
    """Standard deviations above the fit's mean χ² at which a trained replica is vetoed."""
    veto_arc_length_sigmas: Positive = 4.0
    """Standard deviations above the mean arc length at which it is vetoed."""
    veto_integrability: Positive | None = None
    """The limit on the sum of |x·f| at small x. The default is 0.5, or twice the fit's median if that is more."""
    veto_min_survivors: Share = 0.5
    """The study fails if a smaller share of a fit's replicas survive, or fewer than two."""

    is_trained: ClassVar[bool] = False
    """Whether it has epochs, penalties for the constraints, and vetoes, and can use a GPU."""
    is_fitted_with_prior: ClassVar[bool] = False
    """Whether its replicas depend on `prior`."""
    may_share_seeds: ClassVar[bool] = False
    """Whether replica k of one fit may have the same noise as replica k of another. The verdict then allows for it."""

    keyed_if_set: ClassVar[tuple[str, ...]] = ("noise",)
    """These keys are part of the fits' key only if they are not at their defaults."""

    def __init__(self, /, **keys: Any) -> None:
        try:
            super().__init__(**keys)
        except ValidationError as error:
            raise StudyError(explain(type(self), error, parent="model")) from None

    @classmethod
    def __pydantic_init_subclass__(cls, **keywords: Any) -> None:
        kind = cls.model_fields["kind"].default
        inherited = [parent.model_fields["kind"].default for parent in cls.__bases__ if issubclass(parent, Model)]
        if kind not in inherited:
            MODELS.add(kind, cls)

    @field_validator("prior", mode="before")
    @classmethod
    def _flat_or_given(cls, value: object) -> object:
        if isinstance(value, Gaussian):
            return priors.GivenPrior(gaussian=value)
        if isinstance(value, str) and value != "flat":
            raise ValueError(f"expected 'flat', {{file: NAME}} or {{kernel: NAME}}, not '{value}'")
        return None if value == "flat" else value

    def __repr_args__(self) -> list[tuple[str, Any]]:
        """Only the keys that differ from their defaults are shown."""
        return [(key, value) for key, value in self if value != type(self).model_fields[key].default]

    # Fitting

    def fit_replica(self, universe: Universe, replica: int) -> FloatArray:
        """Fit one replica, to the data that `universe.replica_data(replica)` gives.

        Returns:
            x·f (flavours, nodes) at Q0, or the values (parameters,).
        """
        raise NotImplementedError(f"{type(self).__name__} must implement fit_replica or fit_together.")

    def fit_together(
        self, universes: Sequence[Universe], replicas: range, device: str, on_progress: OnProgress
    ) -> list[Replica]:
        """Fit these replicas to each of some universes that have one problem and one covariance.

        Returns:
            A `Replica` for each: those of the first universe, then those of the second, and so on. Each needs its
            `pdf`, its `chi2_level1`, and the `training_sum` of its data.
        """
        problem = universes[0].problem
        metric = universes[0].covariance.metric()
        shape = (len(problem.parameters),) if problem.parameters else problem.truth.shape
        fitted = []
        for universe, replica in itertools.product(universes, replicas):
            values = np.asarray(self.fit_replica(universe, replica), dtype=float)
            if values.shape not in (shape, problem.truth.shape):
                raise StudyError(f"The model {self.kind} gives the shape {values.shape}, and must give {shape}.")
            residuals = problem.predict(values.reshape(problem.truth.shape)) - universe.data
            chi2 = float(metric.chi2_per_point(residuals))
            status = vetoes.OK if np.isfinite(chi2) else vetoes.NOT_FINITE
            checksum = training_sum(*universe.replica_data(replica))
            fitted.append(Replica(values.ravel(), status, chi2_level1=chi2, training_sum=checksum))
            on_progress(len(fitted))
        return fitted

    def fit(
        self,
        universes: Sequence[Universe],
        replicas: range,
        device: str = "cpu",
        on_progress: OnProgress = lambda done: None,
    ) -> list[list[Replica]]:
        """For each universe, these replicas of it. Neighbours share their set-up where they can."""
        fitted: list[list[Replica]] = []
        for _, group in itertools.groupby(universes, lambda each: (each.problem, id(self.covariance_to_set_up(each)))):

            def on_progress_of_group(done: float, before: int = len(fitted) * len(replicas)) -> None:
                on_progress(before + done)

            together = self.fit_together(list(group), replicas, device, on_progress_of_group)
            fitted += [together[start : start + len(replicas)] for start in range(0, len(together), len(replicas))]
        return fitted

    def covariance_to_set_up(self, universe: Universe) -> Covariance:
        """Universes for which this is the same object are given to `fit_together` at once."""
        return universe.covariance

    def statuses(self, replicas: Sequence[Replica], dimensions: Dimensions | None) -> list[str]:
        """The status of each replica of one fit, after any vetoes that compare it with the others."""
        return [replica.status for replica in replicas]

    def evaluate(self, replica: Replica, x: FloatArray) -> FloatArray:
        """A replica's x·f (flavours, len(x)) at Q0."""
        return np.reshape(replica.pdf, (-1, grid.NODES)) @ grid.interpolation(x).T  # type: ignore[arg-type]

    def members(self, replicas: Sequence[Replica], x: FloatArray) -> Members:
        """The LHAPDF set that stands for a fit with these surviving replicas, at Q0 and these `x`."""
        return Members.of_replicas(np.array([self.evaluate(replica, x) for replica in replicas]))

    @property
    def may_tie_parameters(self) -> bool:
        """Whether it may have less freedom than a table's parameters have. The repair then takes its replicas' span."""
        return self.is_trained

    def prior_of(self, problem: Problem, notes: Notes) -> Gaussian:
        """The prior of this problem's PDFs or parameters. Columns of its file that are left out go into `notes`."""
        return priors.gaussian(self.prior, problem, None, notes)

    # The card

    def with_defaults(self, *, fits_pdfs: bool) -> Self:
        """With the defaults that depend on what is fitted."""
        if not fits_pdfs or self.prior:
            return self
        if "prior" in self.model_fields_set:
            raise ValueError("data cannot determine a whole function, so PDFs take no flat prior")
        return self.model_copy(update={"prior": Prior()})

    @classmethod
    def default_keys(cls) -> dict[str, Any]:
        """The value of each key in a fit of PDFs whose card sets none."""
        keys: dict[str, Any] = {}
        return cls.model_construct(**keys).with_defaults(fits_pdfs=True).model_dump()

    def fits_all_points(self, card: Card) -> bool:
        """Whether it needs no validation points, so that `frac` is 1 unless the card says otherwise."""
        return True

    def check_card(self, card: Card, *, fits_pdfs: bool) -> None:
        """Raise ValueError if the card's other keys do not suit this model."""

    def idle_keys(self) -> list[Idle]:
        """The keys that do nothing with this model, and are refused."""
        return [Idle(NOT_TRAINED, f"the model {self.kind} has no penalties and no vetoes, and runs on the CPU")]

    def check_can_fit(self, problem: Problem | None) -> None:
        """Raise StudyError if a fit is sure to fail. None stands for a problem of PDFs, which is slow to load."""

    # The report

    def description(self) -> str:
        """What the report says of the model, in full sentences."""
        return f"The model is {self.kind}."

    @property
    def checkpoints(self) -> np.typing.NDArray[np.int64]:
        """The epochs at which a replica's history is recorded."""
        return np.zeros(0, dtype=np.int64)

    @property
    def longest_training(self) -> int | None:
        return None

    # Planning

    def cost(self, hadronic_rows: int) -> Cost:
        """The cost of a replica, for data with this many rows of built-in hadronic theory."""
        return Cost(seconds=1.0)

    def replicas_per_job(self, device: str, *, fits_pdfs: bool) -> int:
        """The size of a fit job: minutes of work, beside seconds of start-up."""
        return {"cpu": 200, "cuda": 2500}[device]

    def available_replicas(self, wanted: int) -> int:
        """How many of the replicas that a card wants of each fit there can be."""
        return wanted

    def download(self) -> None:
        """Fetch what is not on this machine yet."""

    def files(self) -> list[Path]:
        """The files that it reads."""
        return [Path(self.prior.file)] if self.prior and self.prior.file else []

    def key(self) -> dict[str, Any]:
        """Its entries in the fits' key: all of it that a replica depends on, and no more."""
        unkeyed = {*VETO_KEYS, "frac"}  # each dataset has its frac in the key
        if not self.is_fitted_with_prior:
            unkeyed.add("prior")
        unkeyed |= {key for key in self.keyed_if_set if getattr(self, key) == type(self).model_fields[key].default}
        keys = self.model_dump(mode="json", exclude=unkeyed)
        if keys.get("prior"):
            keys["prior"]["file"] = priors.file_hash(self.prior)
        if plugin := plugins.fingerprint(type(self)):
            keys["plugin"] = plugin
        return {"model": keys}

    def as_when_hashed(self, key: Mapping[str, Any]) -> Self:
        """The model with whatever it needs to take from the key that was made for it, such as the text of its file."""
        return self

    def require_unchanged(self, key: Mapping[str, Any]) -> None:
        """Raise StudyError if code that the model runs has changed since this key was made."""
        if key["model"].get("plugin") != plugins.fingerprint(type(self)):
            raise StudyError("The plug-in that defines the model changed during the run. Run the study again.")


class SplittingModel(Model):
    """A model that can train on eigenvectors of the data's correlation matrix, as well as on points."""

    split: Literal["dataset", "diagonal"] = "dataset"
    """What trains: a share of each `dataset`'s points, or with `diagonal` a share of the eigenvectors of the whole
    correlation matrix."""

    keyed_if_set: ClassVar[tuple[str, ...]] = (*Model.keyed_if_set, "split")


def of_kind(kind: str, keys: Mapping[str, object]) -> Model:
    """The model of this kind. A key of another kind is refused, unless it has its default and so asks for nothing."""
    if kind not in MODELS.classes:
        raise StudyError(f"model.kind: unknown value '{kind:.80}'. {nearest(kind, MODELS.classes)}")
    model = MODELS[kind]
    kept = {}
    for key, value in keys.items():
        owners = [other for other in MODELS.classes.values() if key in other.model_fields]
        if key in model.model_fields or not owners:
            kept[str(key)] = value
        elif not _is_default(owners[0], key, value):
            raise StudyError(f"model: '{key}' does nothing for the kind '{kind}'.")
    return model(**kept)


def _is_default(model: type[Model], key: str, value: object) -> bool:
    field = model.model_fields[key]
    try:
        return bool(TypeAdapter[object](field.annotation or Any).validate_python(value) == field.default)
    except ValidationError:
        return False
