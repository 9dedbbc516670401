"""The study card: its keys, their defaults and limits, and reading one from YAML."""

import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from multiclosure.errors import StudyError, nearest
from multiclosure.layout import SHARE
from multiclosure.sections import Section, read_section

MAX_REPLICA_FITS = 5_000_000


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {str(value).lower()}")
    return value


def _refuse_repeats(items: Iterable[Hashable]) -> None:
    for item, count in Counter(items).items():
        if count > 1:
            raise ValueError(f"{item} is listed {count} times; list it once")


def _distinct(items: tuple[Hashable, ...]) -> tuple[Hashable, ...]:
    _refuse_repeats(items)
    return items


Integer = Annotated[int, BeforeValidator(_not_boolean)]
Number = Annotated[float, BeforeValidator(_not_boolean)]
Positive = Annotated[Number, Field(gt=0)]
Count = Annotated[Integer, Field(ge=2, le=10_000)]
# Adding zero turns -0.0 into 0.0, so that one λ has one folder.
Lambda = Annotated[Number, Field(ge=0, le=10), AfterValidator(lambda value: value + 0.0)]
Lambdas = Annotated[tuple[Lambda, ...], Field(min_length=1, max_length=100), AfterValidator(_distinct)]
Names = Annotated[tuple[str, ...], AfterValidator(_distinct)]
Range = Annotated[tuple[Number, Number], AfterValidator(lambda ends: tuple(sorted(ends)))]
Flavour = Literal["sng", "g", "v", "v3", "v8", "t3", "t8", "t15"]
Role = Literal["in", "out", "inconsistent"]


class Bounds(Section):
    min: Number | None = None
    max: Number | None = None


class DisCuts(Section):
    q2min: Number = 3.49
    w2min: Number = 12.5


class Inconsistency(Section):
    """What λ multiplies in a dataset. None is everything."""

    systematics: Annotated[Names, Field(min_length=1)] | None = None
    treatments: Annotated[tuple[Literal["ADD", "MULT"], ...], Field(min_length=1)] | None = None
    points: Annotated[tuple[Integer, ...], Field(min_length=1)] | None = None
    shared: Literal["own", "everywhere"] = "own"


class DatasetInput(Section):
    dataset: str
    variant: str | None = None
    cfac: Names = ()
    frac: Annotated[Number, Field(gt=0, lt=1)] = 0.75
    role: Role = "in"
    inconsistency: Inconsistency | None = None
    cuts: dict[str, Bounds] | None = None
    folder: str | None = None
    uncertainties: Annotated[Names, Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _only_if_inconsistent(self) -> Self:
        if self.inconsistency is not None and self.role != "inconsistent":
            raise ValueError(f"{self.dataset} has the key 'inconsistency', which needs 'role: inconsistent'")
        return self


class LhapdfTruth(Section):
    lhapdf: Annotated[str, Field(min_length=1)]
    member: Annotated[Integer, Field(ge=0)] = 1


class Exponents(Section):
    """The ranges from which a flavour's α and β are drawn."""

    alpha: Range
    beta: Range


class Model(Section):
    kind: Literal["network"] = "network"
    epochs: Annotated[Integer, Field(ge=100, le=1_000_000)] = 17_000
    patience: Annotated[Number, Field(gt=0, le=1)] = 0.1
    warmup: Annotated[Number, Field(ge=0, lt=1)] = 1 / 17
    chi2_threshold: Positive = 3.5
    positivity_threshold: Positive = 1e-6
    layers: Annotated[tuple[Annotated[Integer, Field(ge=1, le=1000)], ...], Field(max_length=10)] = (25, 20)
    learning_rate: Positive = 2.621e-3
    clip_norm: Positive = 6.073e-6
    preprocessing: dict[Flavour, Exponents] = Field(default={})
    positivity_start: Positive = 184.8
    integrability_start: Positive = 10.0
    integrability_end: Positive = 100.0
    positivity_end: dict[str, Positive] = Field(default={})
    veto_chi2_sigmas: Positive = 4.0
    veto_arc_length_sigmas: Positive = 4.0
    veto_integrability: Positive = 0.5
    veto_min_survivors: Annotated[Number, Field(gt=0, le=1)] = 0.5


class Estimators(Section):
    explained_variance: Annotated[Number, Field(gt=0, le=0.99999)] = 0.99
    bootstrap: Count = 100


class Flagging(Section):
    lambdas: Lambdas = (0.0,)
    datasets: Annotated[Names, Field(min_length=1)] | None = None
    threshold: Number = 0.5
    fits: Count | None = None
    replicas: Count | None = None

    @field_validator("datasets", mode="before")
    @classmethod
    def _all(cls, value: object) -> object:
        if isinstance(value, str) and value != "all":
            raise ValueError(f"expected 'all' or a list of dataset names, not '{value}'")
        return None if value == "all" else value


class Study(Section):
    """A validated card. `docs/card.md` describes each key."""

    name: str
    theory: int | str = "builtin"
    truth: LhapdfTruth | None = None
    datasets: Annotated[tuple[DatasetInput, ...], Field(min_length=1, max_length=1000)]
    cuts: DisCuts = DisCuts()
    positivity: Names | None = None
    integrability: Names | None = None
    lambdas: Lambdas = (1.0, 0.4, 0.0)
    fits: Count = 25
    replicas: Count = 100
    seed: Annotated[Integer, Field(ge=0, lt=2**63)] = 1
    model: Model = Model()
    estimators: Estimators = Estimators()
    flagging: Flagging | None = None
    sets: Annotated[dict[Lambda, Annotated[Names, Field(min_length=2)]], Field(min_length=1)] | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    replicas_per_job: Annotated[Integer, Field(ge=1, le=10_000)] | None = None

    @field_validator("name")
    @classmethod
    def _folder_name(cls, name: str) -> str:
        name = unicodedata.normalize("NFC", name)  # one folder, however an editor composes accents
        plain = name[:1].isalnum() and all(unicodedata.category(c)[0] in "LMN" or c in "_-. " for c in name)
        if not plain or ".." in name or len(name.encode()) > 100:
            raise ValueError(
                f"{name!r} cannot name a results folder. Start with a letter or digit, and use up to 100 "
                "letters, digits, spaces, '_', '-' and single dots"
            )
        return name

    @field_validator("theory", mode="before")
    @classmethod
    def _id_or_folder(cls, value: object) -> object:
        if isinstance(value, bool) or not isinstance(value, int | str) or value == "":
            raise ValueError("expected 'builtin', an NNPDF theory id, or a folder of FK tables")
        return int(value) if isinstance(value, str) and value.isdecimal() else value

    @model_validator(mode="after")
    def _sets_replace_fits(self) -> Self:
        if self.sets is None:
            return self
        counts = set(map(len, self.sets.values()))
        if len(counts) > 1:
            raise ValueError(f"sets: each λ needs one set for every fit, and the lists have {sorted(counts)} sets")
        if self.flagging is not None:
            raise ValueError("flagging needs weighted refits, which a card with 'sets' does not make")
        for key, found in ("lambdas", tuple(self.sets)), ("fits", counts.pop()):
            if key in self.model_fields_set and getattr(self, key) != found:
                raise ValueError(f"{key} is {getattr(self, key)}, and 'sets' has {found}. Leave {key} out")
            object.__setattr__(self, key, found)
        if "replicas" not in self.model_fields_set:
            object.__setattr__(self, "replicas", 10_000)  # as many as the sets have
        return self

    @field_validator("truth", mode="before")
    @classmethod
    def _builtin(cls, value: object) -> object:
        if isinstance(value, str) and value != "builtin":
            raise ValueError(f"expected 'builtin' or {{lhapdf: NAME_OR_FOLDER, member: N}}, not '{value}'")
        return None if value == "builtin" else value

    @field_validator("datasets")
    @classmethod
    def _each_once_and_some_fitted(cls, datasets: tuple[DatasetInput, ...]) -> tuple[DatasetInput, ...]:
        _refuse_repeats(entry.dataset for entry in datasets)
        if all(entry.role == "out" for entry in datasets):
            raise ValueError("every dataset has the role 'out', which leaves nothing to fit")
        return datasets

    @model_validator(mode="after")
    def _refits_match_the_study(self) -> Self:
        if self.flagging is not None:
            for key in ("fits", "replicas"):
                if (getattr(self.flagging, key) or 0) > getattr(self, key):
                    raise ValueError(
                        f"flagging.{key} exceeds {key} ({getattr(self, key)}): each refit is compared with "
                        "the same replicas of a plain fit"
                    )
            if len(self.in_sample) < 2:
                raise ValueError("flagging weighs one in-sample dataset against others, and there is only one")
        return self

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        total = len(self.lambdas) * self.fits * self.replicas
        if self.flagging is not None:
            fits, replicas = self.refit_size
            total += len(self.flagging.lambdas) * len(self.refitted) * fits * replicas
        if total > MAX_REPLICA_FITS and self.sets is None:
            raise ValueError(f"the study has {total:,} replicas in all, and the limit is {MAX_REPLICA_FITS:,}")
        return self

    @property
    def in_sample(self) -> tuple[DatasetInput, ...]:
        """The fitted datasets, the inconsistent ones included."""
        return tuple(entry for entry in self.datasets if entry.role != "out")

    @property
    def refitted(self) -> tuple[str, ...]:
        """The datasets that get a weighted refit."""
        if self.flagging is None:
            return ()
        return self.flagging.datasets or tuple(entry.dataset for entry in self.in_sample)

    @property
    def refit_size(self) -> tuple[int, int]:
        """Fits and replicas of each weighted refit."""
        flagging = self.flagging or Flagging()
        return flagging.fits or self.fits, flagging.replicas or self.replicas


def find_card(study: str) -> Path:
    """The card at this path, or the shipped card of this name."""
    shipped = {card.stem: card for card in (SHARE / "config").glob("*.yaml")}
    if Path(study).is_file():
        return Path(study)
    if study in shipped:
        return shipped[study]
    raise StudyError(f"'{study}' is neither a file nor a shipped card. {nearest(study, shipped)}")


def read_study(card: Path, overrides: Mapping[str, object] | None = None) -> Study:
    """Read a card. Its paths are relative to it, and come back absolute."""
    study = read_section(Study, card, overrides or {})

    def path(name: str) -> str:
        return str((card.parent / Path(name).expanduser()).resolve())

    def set_of(name: str) -> str:
        return path(name) if Path(path(name)).is_dir() or "/" in name else name

    content = study.model_dump()
    if isinstance(study.theory, str) and study.theory != "builtin":
        content["theory"] = path(study.theory)
    if study.truth is not None:
        content["truth"]["lhapdf"] = set_of(study.truth.lhapdf)
    if study.sets is not None:
        content["sets"] = {lam: list(map(set_of, names)) for lam, names in study.sets.items()}
    for entry in content["datasets"]:
        entry["folder"] = entry["folder"] and path(entry["folder"])
        entry["uncertainties"] = entry["uncertainties"] and list(map(path, entry["uncertainties"]))
    return Study.model_validate(content)
