"""The top-level keys of a card."""

import unicodedata
from collections.abc import Iterable
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, ValidationError, field_validator

from multiclosure.card.analysis import ALL_DATASETS, MANY_DATASETS, Estimators, Flagging, Report
from multiclosure.card.constraints import POSITIVITY_OF
from multiclosure.card.data import USUAL_FRAC, Cuts, DatasetInput, Selection, Truth
from multiclosure.card.sections import Section, Text, explain
from multiclosure.card.theory import QcdKeys, ScaleCovariance, Variation
from multiclosure.card.values import Count, File, Integer, Lambda, Lambdas, Names, TheoryName, refuse_repeats

NAME_BYTES = 100
"""The longest name of a study."""


class Size(NamedTuple):
    """How many universes are fitted, and with how many replicas each."""

    fits: int
    replicas: int


class Card(Section):
    """The keys of a card, each valid by itself. A `Study` is a card whose keys also agree with each other.

    Stored results are opened as a `Card`, which runs no plug-in and applies no rule that a later version has added.
    """

    name: Text
    """The results' folder: letters, digits, spaces, `_`, `-` and single dots."""
    datasets: Annotated[tuple[DatasetInput, ...], Field(min_length=1, max_length=1000)]
    """The data, fitted or only predicted."""
    theory: TheoryName = "builtin"
    """`builtin`, an NNPDF theory id, a folder of FK tables, `tables` for your own linear problem, or a plug-in's."""
    truth: Truth = Truth()
    """`builtin`, `measured`, or the keys below."""
    qcd: QcdKeys = QcdKeys()
    """The order and the coupling of the built-in theory. For FK tables that are no NNPDF theory, it says what they are,
    so that their PDFs can be evolved."""
    theory_covariance: ScaleCovariance | File | None = None
    """The theory's covariance, which is added to the data's: `{scales: 7}` for scale variations, or a table of it."""
    measure: Annotated[tuple[Literal["alpha_s"], ...], Field(max_length=1)] = ()
    """`[alpha_s]` fits [the strong coupling](theory-errors.md#the-strong-coupling) together with the PDFs."""
    variations: Annotated[tuple[Variation, ...], Field(max_length=10)] = ()
    """The FK theories with other scales or another coupling. For an NNPDF theory, they are found by their cards."""
    cuts: Cuts = Cuts()
    """The cuts that hold for all datasets."""
    positivity: Names | None = None
    """The positivity sets, if not those of `model.preset`: a list, or `nnpdf40` or `nnpdf41` for that method's. `[]` is
    none."""
    positivity_cuts: dict[Text, Selection] = Field(default={})
    """By positivity set, changes to NNPDF4.0's cuts."""
    integrability: Names | None = None
    """The integrability sets, if not both."""
    lambdas: Lambdas = (1.0, 0.4, 0.0)
    """The strengths of the `inconsistent` datasets' faults, from none at 1 to the whole at 0."""
    fits: Count = 25
    """The number of universes, each of which is fitted once. In a diagnosis, it raises the default of
    `flagging.null_fits` to this many."""
    replicas: Count = 100
    """The number of replicas of each fit."""
    seed: Annotated[Integer, Field(ge=0, lt=2**63)] = 1
    """The origin of every random draw."""
    replica_seeds: Literal["independent", "shared"] = "independent"
    """With `shared`, replica k has the same noise, split and first weights in every universe, as it has in n3fit."""
    level: Annotated[Integer, Field(ge=0, le=2)] = 2
    """The data that replicas are fitted to: with no noise (0), the universe's (1), or their own as well (2)."""
    components: bool = False
    """Also fit one universe at levels 0 and 1, to split the uncertainty into its three components."""
    t0_iterations: Annotated[Integer, Field(ge=1, le=9)] = 2
    """The fits of measured data that settle t0 before a diagnosis."""
    model: Any = None
    """What is fitted, and how."""
    estimators: Estimators = Estimators()
    """How the fits are judged."""
    flagging: Flagging | None = None
    """Tests that name an inconsistent dataset. Measured data get them unless this is `null`, which is a plain fit."""
    repair: bool | None = None
    """Also [repair](repair.md) each fit's covariance, and fit again. The default is `true` in a diagnosis only."""
    report: Report = Report()
    """What the figures show."""
    sets: Annotated[dict[Lambda, Annotated[Names, Field(min_length=2)]], Field(min_length=1)] | None = None
    """For each λ, existing LHAPDF sets in place of fits."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`cpu` or `cuda`. `auto` is `cuda` under `--profile slurm-gpu`, and in a local run if torch can use a GPU."""
    replicas_per_job: Annotated[Integer, Field(ge=1, le=10_000)] | None = None
    """The number of replicas in one fit job. The default for the network is 200, or 2500 on a GPU."""
    plugins: Names = ()
    """Python files that [add a model, a theory source or a flagging test](extending.md). They run as your own code."""

    _fracs_from_model: tuple[str, ...] = ()
    """The datasets whose `frac` was not written in the card, but filled in with the model's usual one."""

    @field_validator("name")
    @classmethod
    def _folder_name(cls, name: str) -> str:
        name = unicodedata.normalize("NFC", name)  # one folder, however an editor composes accents
        plain = name[:1].isalnum() and all(unicodedata.category(c)[0] in "LMN" or c in "_-. " for c in name)
        if not plain or ".." in name or len(name.encode()) > NAME_BYTES:
            raise ValueError(
                f"{name!r} cannot name a results folder. Start with a letter or digit, and use up to 100 "
                "letters, digits, spaces, '_', '-' and single dots"
            )
        return name

    @field_validator("truth", mode="before")
    @classmethod
    def _in_a_word(cls, value: object) -> object:
        if isinstance(value, str) and value not in ("builtin", "measured"):
            raise ValueError(f"expected 'builtin', 'measured' or {{lhapdf: NAME_OR_FOLDER, member: N}}, not '{value}'")
        return {"measured": value == "measured"} if isinstance(value, str | None) else value

    @field_validator("theory_covariance", mode="before")
    @classmethod
    def _scales_or_a_file(cls, value: object) -> object:
        if isinstance(value, list | int | float):
            raise ValueError("expected {scales: 7}, or the name of a file")
        try:
            return ScaleCovariance.model_validate(value) if isinstance(value, dict) else value
        except ValidationError as error:
            raise ValueError(explain(ScaleCovariance, error).removesuffix(".")) from None

    @field_validator("positivity", mode="before")
    @classmethod
    def _of_a_method(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        if value not in POSITIVITY_OF:
            raise ValueError(f"expected a list in square brackets, 'nnpdf40' or 'nnpdf41', not '{value:.80}'")
        return POSITIVITY_OF[value]

    @field_validator("datasets")
    @classmethod
    def _each_once_and_some_fitted(cls, datasets: tuple[DatasetInput, ...]) -> tuple[DatasetInput, ...]:
        refuse_repeats(entry.dataset.casefold() for entry in datasets if entry.data)  # each names a folder
        refuse_repeats(entry.dataset for entry in datasets)
        if all(entry.role == "out" for entry in datasets):
            raise ValueError("every dataset has the role 'out', which leaves nothing to fit")
        return datasets

    @property
    def judges_measured_data(self) -> bool:
        """Whether it is a diagnosis or a repair. Unlike `is_diagnosis`, this holds before defaults are filled in."""
        is_plain_fit = self.flagging is None and "flagging" in self.model_fields_set and not self.repair
        return self.truth.measured and not is_plain_fit

    @property
    def theory_covariance_file(self) -> str | None:
        return self.theory_covariance if isinstance(self.theory_covariance, str) else None

    @property
    def scale_prescription(self) -> int | None:
        """The number of points of the scale variations, if the theory covariance comes from those."""
        return self.theory_covariance.scales if isinstance(self.theory_covariance, ScaleCovariance) else None

    @property
    def has_usual_constraints(self) -> bool:
        """Whether the usual positivity and integrability sets hold where the card lists none."""
        return True

    @property
    def usual_positivity(self) -> tuple[str, ...]:
        return POSITIVITY_OF["nnpdf41" if self._model_key("preset") == "nnpdf41" else "nnpdf40"]

    @property
    def has_charm_asymmetry(self) -> bool:
        """Whether V15 is a ninth flavour."""
        return self._model_key("charm_asymmetry") is True

    @property
    def splits_diagonally(self) -> bool:
        """Whether replicas train on some of the eigenvectors of the correlation matrix, and not on some points."""
        return bool(self._model_key("split") == "diagonal")

    @property
    def usual_frac(self) -> float:
        """The share of points that train in a dataset that has no `frac`."""
        return USUAL_FRAC

    @property
    def replica_noise(self) -> float:
        """The factor on each replica's own noise."""
        return float(self._model_key("noise") or 1.0)

    def _model_key(self, key: str) -> Any:
        """The value of a key of `model`, or None if this kind of model has no such key."""
        return self.model.get(key) if isinstance(self.model, dict) else getattr(self.model, key, None)

    def frac_of(self, entry: DatasetInput) -> float:
        """The share of this dataset's points that train."""
        return entry.frac or self.usual_frac

    @property
    def fracs_from_model(self) -> tuple[str, ...]:
        return self._fracs_from_model

    def noting_fracs_from_model(self, names: Iterable[str]) -> Self:
        """A copy that remembers which datasets have their `frac` from the model."""
        noted = self.model_copy()
        noted._fracs_from_model = tuple(names)
        return noted

    @property
    def datasets_as_written(self) -> tuple[DatasetInput, ...]:
        """The datasets without any `frac` that a model filled in, so that another model can fill in its own."""
        return tuple(
            entry.model_copy(update={"frac": None}) if entry.dataset in self._fracs_from_model else entry
            for entry in self.datasets
        )

    @property
    def in_sample(self) -> tuple[DatasetInput, ...]:
        """The fitted datasets, the inconsistent ones included."""
        return tuple(entry for entry in self.datasets if entry.role != "out")

    @property
    def in_sample_by_name(self) -> list[DatasetInput]:
        """The fitted datasets in the order of a replica's points, which does not depend on the card's order."""
        return sorted(self.in_sample, key=lambda entry: entry.dataset)

    def require_flagging(self) -> Flagging:
        if self.flagging is None:
            raise ValueError("This study flags nothing.")
        return self.flagging

    @property
    def refitted(self) -> tuple[str, ...]:
        """The datasets that get a weighted refit."""
        if self.flagging is None:
            return ()
        fitted = tuple(entry.dataset for entry in self.in_sample)
        if self.flagging.datasets is None:
            return fitted if len(fitted) <= MANY_DATASETS else ()
        return fitted if self.flagging.datasets == ALL_DATASETS else self.flagging.datasets

    @property
    def with_intervals(self) -> tuple[str, ...]:
        """The datasets whose missing uncertainty gets intervals: the refitted ones, or all of a small diagnosis."""
        if self.is_diagnosis and len(self.in_sample) <= MANY_DATASETS:
            return tuple(entry.dataset for entry in self.in_sample_by_name)
        return self.refitted

    @property
    def is_diagnosis(self) -> bool:
        """Whether measured data are tested, and not just fitted."""
        return self.truth.measured and self.flagging is not None

    @property
    def with_abc(self) -> tuple[str, ...]:
        """The datasets that get an ABC posterior."""
        if self.flagging is None or self.flagging.abc is None:
            return ()
        return self.flagging.abc.datasets or self.refitted

    @property
    def refit_size(self) -> Size:
        """How many universes are tested for inconsistent datasets, and with how many replicas each is refitted."""
        flagging = self.flagging or Flagging()
        fits = 1 if self.truth.measured else flagging.fits or self.fits
        return Size(fits, flagging.replicas or self.replicas)
