"""The study card: its top-level keys, what they must agree on, and reading one from YAML."""

import copy
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from multiclosure.card import relevance
from multiclosure.card.analysis import Flagging
from multiclosure.card.card import Card
from multiclosure.card.data import USUAL_FRAC, DatasetInput
from multiclosure.card.model import LEAST_SQUARES, Model, Prior
from multiclosure.card.sections import read_section
from multiclosure.card.tables import DATA_FILES, FORWARD_FILES
from multiclosure.errors import StudyError, nearest
from multiclosure.storage.layout import SHARE

MAX_REPLICA_FITS = 5_000_000


class Study(Card):
    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.model.prior is None and "prior" in self.model.model_fields_set and not self.has_tables:
            raise ValueError("data cannot determine a whole function, so PDFs take no flat prior")
        self._set(model=self.model.completed(has_tables=self.has_tables))
        usual_frac = 1.0 if self._trains_on_all_points else USUAL_FRAC
        datasets = tuple(entry.model_copy(update={"frac": entry.frac or usual_frac}) for entry in self.datasets)
        if self.sets is not None:
            self._take_sizes_from(self.sets)
        if self.truth.measured:
            self._as_diagnosis()
        self._check_theory()
        self._check_model(datasets)
        relevance.refuse_idle_keys(self._given_keys(usual_frac), self._circumstances)
        self._set(datasets=datasets)
        self._check_names()
        self._check_sizes()
        return self

    def _set(self, **values: object) -> None:
        for key, value in values.items():
            object.__setattr__(self, key, value)

    def _take_sizes_from(self, sets: Mapping[float, tuple[str, ...]]) -> None:
        counts = set(map(len, sets.values()))
        if len(counts) > 1:
            raise ValueError(f"sets: each λ needs one set for every fit, and the lists have {sorted(counts)} sets")
        if self.flagging is not None or self.components or self.truth.measured:
            raise ValueError("flagging, components and diagnoses need refits, which a card with 'sets' does not make")
        for key, found in ("lambdas", tuple(sets)), ("fits", counts.pop()):
            if key in self.model_fields_set and getattr(self, key) != found:
                raise ValueError(f"{key} is {getattr(self, key)}, and 'sets' has {found}. Leave {key} out")
            self._set(**{key: found})
        if "replicas" not in self.model_fields_set:
            self._set(replicas=10_000)  # as many as the sets have

    def _as_diagnosis(self) -> None:
        """Measured data are taken as published, and their datasets are tested at λ = 1."""
        if self.theory == "builtin":
            raise ValueError(
                "the built-in theory cannot judge measured data: its own errors, of up to tens of per cent, would be "
                "blamed on the datasets. Set `theory` to an NNPDF theory id, a folder of FK tables, or `tables`"
            )
        if self.flagging is None and "flagging" in self.model_fields_set:
            raise ValueError("a diagnosis is made of the flagging tests, so 'flagging: null' leaves nothing to do")
        flagging = self.flagging or Flagging()
        for key, section in ("lambdas", self), ("flagging.lambdas", flagging):
            if "lambdas" in section.model_fields_set and section.lambdas != (1.0,):
                raise ValueError(f"'{key}' does nothing here: {relevance.AS_PUBLISHED}. Leave it out")
        if not flagging.null_fits:
            raise ValueError("a diagnosis needs null universes, and flagging.null_fits is 0")
        completed: dict[str, Any] = {"lambdas": (1.0,)}
        if "fits" in self.model_fields_set and "null_fits" not in flagging.model_fields_set:
            completed["null_fits"] = max(self.fits, flagging.null_fits)
        if suspects := tuple(entry.dataset for entry in self.datasets if entry.role == "inconsistent"):
            completed["datasets"] = suspects
            if "datasets" in flagging.model_fields_set and set(flagging.datasets or ()) != set(suspects):
                raise ValueError(
                    "in a diagnosis, 'role: inconsistent' chooses the datasets to refit, and flagging.datasets "
                    "chooses others. Leave one of the two out"
                )
        self._set(flagging=flagging.model_copy(update=completed), lambdas=(1.0,))

    @property
    def _trains_on_all_points(self) -> bool:
        """Below level 2, only the split can make the replicas of a least-squares fit differ."""
        is_solved = self.model.optimiser == LEAST_SQUARES and self.level == 2 and not self.components
        return is_solved or self.model.kind == "linear"

    @property
    def _circumstances(self) -> set[str]:
        """Those of `relevance.IDLE_KEYS` that hold for this card."""
        holds = {
            "tables": self.has_tables,
            "pdfs": not self.has_tables,
            "diagnosis": self.truth.measured,
            "closure": not self.truth.measured,
            "sets": self.sets,
            "linear": self.model.kind == "linear",
            "least squares": self.model.optimiser == LEAST_SQUARES,
            "no truth set": self.truth.lhapdf is None,
            "no positivity": self.positivity == (),
            "no integrability": self.integrability == (),
            "no hidden layer": not self.model.layers,
            "white kernel": self.model.prior and self.model.prior.kernel == "white",
            "below level 2": self.level < 2,
        }
        return {name for name, value in holds.items() if value}

    def _given_keys(self, usual_frac: float) -> list[relevance.GivenKey]:
        """The keys that ask for something. One at its default, or an empty list of constraints, asks for nothing."""
        plain_model = Model(kind="network").completed(has_tables=self.has_tables).model_dump()
        found = relevance.changed_keys(self.model.model_dump(), plain_model | {"prior": Prior().model_dump()}, "model")
        top = self.model_dump(exclude_defaults=True, exclude={"model", "datasets"})
        found += relevance.changed_keys({key: value for key, value in top.items() if value != ()}, {}, "")
        given = [relevance.GivenKey(key) for key in found if key != "device" or self.device == "cuda"]
        for entry in self.datasets:
            keys = set(entry.model_dump(exclude_defaults=True)) - ({"frac"} if entry.frac == usual_frac else set())
            given += [relevance.GivenKey(f"datasets.{key}", entry.dataset, entry.role) for key in sorted(keys)]
        return given

    def _check_theory(self) -> None:
        if self.truth.theory == "tables":
            raise ValueError("truth.theory cannot be 'tables'. With tables, give a dataset its 'true_forward'")
        if not self.has_tables:
            return
        for entry in self.datasets:
            if not (entry.data and entry.forward):
                raise ValueError(f"with 'theory: tables', {entry.dataset} needs the keys 'data' and 'forward'")
        if not (self.truth.parameters or self.truth.measured):
            raise ValueError("'theory: tables' needs 'truth: {parameters: FILE}', or `multiclosure diagnose`")

    def _check_model(self, datasets: tuple[DatasetInput, ...]) -> None:
        kind, is_least_squares = self.model.kind, self.model.optimiser == LEAST_SQUARES
        if self.has_tables and kind in ("network", "genetic"):
            raise ValueError(f"the {kind} model fits PDFs. With 'theory: tables', set model.kind to linear or custom")
        if is_least_squares and not self.has_tables:
            raise ValueError(f"the optimiser {LEAST_SQUARES} is for a custom model with 'theory: tables'")
        never_validates = all(entry.frac == 1 for entry in datasets if entry.role != "out")
        if (kind == "linear" or (is_least_squares and never_validates)) and (self.level < 2 or self.components):
            raise ValueError("below level 2 the replicas of this fit are all the same, and have no uncertainty")
        if kind != "linear" and not is_least_squares and never_validates:
            raise ValueError("with frac = 1 for every dataset, no validation points are left to stop the training")
        if self.level < 2 and (self.flagging or self.components):
            raise ValueError("flagging and components need 'level: 2'")

    def _check_names(self) -> None:
        roles, flagging = {entry.dataset: entry.role for entry in self.datasets}, self.flagging or Flagging()
        listed = {f"flagging.groups.{name}": members for name, members in (flagging.groups or {}).items()}
        listed |= {"flagging.datasets": flagging.datasets or (), "report.datasets": self.report.datasets or ()}
        listed |= {"flagging.abc.datasets": (flagging.abc and flagging.abc.datasets) or ()}
        for key, name in ((key, name) for key, names in listed.items() for name in names):
            if name not in roles:
                raise ValueError(f"{key}: '{name}' is not in the card's datasets. {nearest(name, roles)}")
            if roles[name] == "out" and key.startswith("flagging"):
                raise ValueError(f"{key}: {name} has the role 'out', and only fitted data can be weighted")
        for name in roles.keys() & (flagging.groups or {}).keys():
            raise ValueError(f"flagging.groups: {name} is the name of a dataset")

    def _check_sizes(self) -> None:
        total = len(self.lambdas) * self.fits * self.replicas
        if flagging := self.flagging:
            for key in ("fits", "replicas"):
                if (getattr(flagging, key) or 0) > getattr(self, key):
                    raise ValueError(
                        f"flagging.{key} exceeds {key} ({getattr(self, key)}): each refit is compared with "
                        "the same replicas of a plain fit"
                    )
            if len(self.in_sample) < 2:
                raise ValueError("flagging weighs one in-sample dataset against others, and there is only one")
            (fits, replicas), count = self.refit_size, len(self.refitted)
            universes = count * fits + (count + 1) * (flagging.null_fits or 0)
            universes += len(flagging.abc.datasets or self.refitted) * flagging.abc.universes if flagging.abc else 0
            total += len(flagging.lambdas) * universes * replicas
        if total > MAX_REPLICA_FITS and self.sets is None:
            raise ValueError(f"the study has {total:,} replicas in all, and the limit is {MAX_REPLICA_FITS:,}")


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

    def absolute(name: str) -> str:
        return str((card.parent / Path(name).expanduser()).resolve())

    def folder_or_name(name: str) -> str:
        return absolute(name) if Path(absolute(name)).is_dir() or "/" in name else name

    content = read_section(Study, card, overrides or {}).model_dump()
    return Study.model_validate(with_paths(content, absolute, folder_or_name))


def paths_in(card: Mapping[str, Any]) -> list[Path]:
    """The files and folders that a stored card names."""
    found = list[str]()

    def note(path: str) -> str:
        found.append(path)
        return path

    with_paths(card, note, note)
    return list(map(Path, found))


def with_paths(card: Mapping[str, Any], of_path: Callable[[str], str], of_set: Callable[[str], str]) -> dict[str, Any]:
    """A copy of a whole card, with one function applied to each path, and the other to each LHAPDF set."""
    content = copy.deepcopy(dict(card))
    places = [(content, "theory_covariance"), (content["truth"], "parameters"), (content["model"], "module")]
    places += [(each, "theory") for each in (content, content["truth"]) if each["theory"] not in ("builtin", "tables")]
    places += [(content["model"]["prior"] or {}, "file")]
    for entry in content["datasets"]:
        places += [(entry, key) for key in ("folder", "template", *DATA_FILES, *FORWARD_FILES)]
        entry["uncertainties"] = entry["uncertainties"] and list(map(of_path, entry["uncertainties"]))
    for section, key in places:
        if isinstance(section.get(key), str):
            section[key] = of_path(section[key])
    if content["truth"]["lhapdf"]:
        content["truth"]["lhapdf"] = of_set(content["truth"]["lhapdf"])
    if content["sets"]:
        content["sets"] = {lam: list(map(of_set, names)) for lam, names in content["sets"].items()}
    return content
