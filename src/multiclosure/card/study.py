"""A study: a card whose model and theory are known, and whose keys agree with each other."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import SerializeAsAny, ValidationInfo, model_validator

from multiclosure.card import relevance
from multiclosure.card.analysis import Flagging
from multiclosure.card.card import Card
from multiclosure.card.data import USUAL_FRAC, DatasetInput
from multiclosure.card.reading import read_card
from multiclosure.closure import scenarios
from multiclosure.closure.problem import Problem
from multiclosure.data.sheets import Notes
from multiclosure.errors import StudyError, nearest
from multiclosure.models import DEFAULT_MODEL, ExistingSets, Model, model_from_keys
from multiclosure.models.existing import ALL_REPLICAS
from multiclosure.theory.sources import THEORIES, theory_of

MAX_REPLICA_FITS = 5_000_000
IN_MEMORY = "in memory"
"""The context of validation for a problem that is loaded already, so that its theory needs no check."""


class Study(Card):
    """A card that has been checked as a whole, with the defaults that depend on its other keys filled in."""

    model: SerializeAsAny[Model] = DEFAULT_MODEL
    """What is fitted, and how."""

    @property
    def fits_pdfs(self) -> bool:
        """Whether PDFs are fitted, and not a list of parameters."""
        return theory_of(self).fits_pdfs

    @property
    def fitted_model(self) -> Model:
        """What gives the replicas: the card's `model`, or its existing `sets`."""
        return ExistingSets.in_place_of(self.model, self.sets) if self.sets else self.model

    @property
    def has_usual_constraints(self) -> bool:
        return self.fits_pdfs and self.fitted_model.is_trained

    @property
    def usual_frac(self) -> float:
        needs_no_split = self.model.fits_all_points(self) and not self.splits_diagonally
        return self.model.frac or (1.0 if needs_no_split else USUAL_FRAC)

    def load_problem(self, entries: Sequence[DatasetInput] | None = None, notes: Notes | None = None) -> Problem:
        """Read these datasets, or all, and make them ready for the model. See `Problem.load`."""
        notes = [] if notes is None else notes
        return self.prepared(Problem.load(self, entries, notes), notes)

    def prepared(self, problem: Problem, notes: Notes | None = None) -> Problem:
        """The problem with this study's training shares and constraints, and with its model's prior."""
        problem = problem.with_theory_for(self)
        return problem.for_study(self, self.model.prior_of(problem, [] if notes is None else notes))

    def resolved(self, device: str) -> Self:
        """With every default written out, for fits on this device: `cpu` or `cuda`."""
        model = self.fitted_model
        completed: dict[str, Any] = {
            "datasets": tuple(entry.model_copy(update={"frac": self.frac_of(entry)}) for entry in self.datasets),
            "replicas": model.available_replicas(self.replicas),
            "device": device,
            "replicas_per_job": self.replicas_per_job or model.replicas_per_job(device, fits_pdfs=self.fits_pdfs),
        }
        if flagging := self.flagging:
            fits, replicas = self.refit_size
            completed["flagging"] = flagging.model_copy(
                update={
                    "datasets": self.refitted,
                    "fits": None if self.truth.measured else fits,
                    "replicas": replicas,
                    "abc": flagging.abc and flagging.abc.model_copy(update={"datasets": self.with_abc}),
                }
            )
        from_model = [entry.dataset for entry in self.datasets_as_written if entry.frac is None]
        return self.model_copy(update=completed).noting_fracs_from_model(from_model)

    @model_validator(mode="before")
    @classmethod
    def _model_of_its_kind(cls, content: Any) -> Any:
        if not isinstance(content, dict) or not isinstance(content.get("model"), dict):
            return content
        try:
            return content | {"model": model_from_keys(content["model"])}
        except StudyError as error:
            raise ValueError(str(error).removesuffix(".")) from None

    @model_validator(mode="after")
    def _consistent(self, info: ValidationInfo) -> Self:
        self._set(model=self.model.with_defaults(fits_pdfs=self.fits_pdfs))
        if self.sets is not None:
            self._take_sizes_from(self.sets)
        if info.context != IN_MEMORY:
            theory_of(self).check_card()
        if self.truth.measured:
            self._as_measured()
        self._set(repair=self.is_diagnosis if self.repair is None else self.repair)
        self._without_idle_nulls()
        self.model.check_card(self, fits_pdfs=self.fits_pdfs)
        if self.level < 2 and (self.flagging or self.components or self.repair):
            raise ValueError("flagging, components and the repair need 'level: 2'")
        idle = [
            *theory_of(self).idle_keys(),
            *self.fitted_model.idle_keys(),
            *relevance.idle_keys(self, self.model.prior),
        ]
        if self.splits_diagonally and self.usual_frac == 1:
            idle.append(relevance.Idle("model.split", "with model.frac = 1 all the data train"))
        if self.splits_diagonally:
            idle.append(relevance.Idle("datasets.frac", "the diagonal split has one share for all data, model.frac"))
        elif all(entry.frac not in (None, self.model.frac) for entry in self.in_sample):
            idle.append(relevance.Idle("model.frac", "every fitted dataset has its own frac"))
        relevance.refuse_idle_keys(self._given_keys(), idle)
        self._check_names()
        self._check_sizes()
        return self

    def _set(self, **values: object) -> None:
        """Fill keys in while the study is being validated, although it is frozen."""
        for key, value in values.items():
            object.__setattr__(self, key, value)

    def _take_sizes_from(self, sets: Mapping[float, tuple[str, ...]]) -> None:
        counts = {len(names) for names in sets.values()}
        if len(counts) > 1:
            raise ValueError(f"sets: each λ needs one set for every fit, and the lists have {sorted(counts)} sets")
        if self.flagging is not None or self.components or self.repair or self.truth.measured:
            raise ValueError(
                "flagging, components, repairs and diagnoses need refits, which a card with 'sets' does not make"
            )
        for key, found in {"lambdas": tuple(sets), "fits": counts.pop()}.items():
            if key in self.model_fields_set and getattr(self, key) != found:
                raise ValueError(f"{key} is {getattr(self, key)}, and 'sets' has {found}. Leave {key} out")
            self._set(**{key: found})
        if "replicas" not in self.model_fields_set:
            self._set(replicas=ALL_REPLICAS)

    def _as_measured(self) -> None:
        """Measured data are taken as published, and unless `flagging` is null their datasets are tested at λ = 1."""
        flagging = self.flagging or Flagging()
        for key, section in ("lambdas", self), ("flagging.lambdas", flagging):
            if "lambdas" in section.model_fields_set and section.lambdas != (1.0,):
                raise ValueError(f"'{key}' does nothing here: {relevance.AS_PUBLISHED}. Leave it out")
        self._set(lambdas=(1.0,))
        if self.flagging is None and "flagging" in self.model_fields_set:
            return
        completed: dict[str, Any] = {"lambdas": (1.0,)}
        if "fits" in self.model_fields_set and "null_fits" not in flagging.model_fields_set:
            completed["null_fits"] = max(self.fits, flagging.null_fits or 0)
        suspects = tuple(entry.dataset for entry in self.datasets if entry.role == "inconsistent")
        if suspects and flagging.datasets != ():
            completed["datasets"] = suspects
            if "datasets" in flagging.model_fields_set and set(flagging.datasets or ()) != set(suspects):
                raise ValueError(
                    "in a diagnosis, 'role: inconsistent' chooses the datasets to refit, and flagging.datasets "
                    "chooses others. Leave one of the two out"
                )
        self._set(flagging=flagging.model_copy(update=completed))

    def _without_idle_nulls(self) -> None:
        """The joint likelihood has its own toys, so by itself it gets null universes only if the card asks for them."""
        flagging = self.flagging
        if flagging and not (self.refitted or flagging.extra_tests or "null_fits" in flagging.model_fields_set):
            self._set(flagging=flagging.model_copy(update={"null_fits": 0}))

    def _given_keys(self) -> list[relevance.GivenKey]:
        """The keys that ask for something. One at its default, or an empty list of constraints, asks for nothing."""
        # Choosing a kind of model other than the default one asks for something too.
        usual_model = self.model.default_keys() | {"kind": DEFAULT_MODEL.kind}
        keys = relevance.changed_keys(self.model.model_dump(), usual_model, "model")
        top_level = self.model_dump(exclude_defaults=True, exclude={"model", "datasets"})
        keys += relevance.changed_keys({key: value for key, value in top_level.items() if value != ()}, {}, "")
        # `device: cpu` is what a study with no use for a GPU does anyway.
        given = [relevance.GivenKey(key) for key in keys if key != "device" or self.device == "cuda"]
        for entry in self.datasets:
            of_dataset = set(entry.model_dump(exclude_defaults=True))
            if entry.frac == self.usual_frac:
                of_dataset.remove("frac")
            given += [relevance.GivenKey(f"datasets.{key}", entry.dataset, entry.role) for key in sorted(of_dataset)]
        return given

    def _check_names(self) -> None:
        roles = {entry.dataset: entry.role for entry in self.datasets}
        flagging = self.flagging or Flagging()
        groups = flagging.groups or {}
        lists = {f"flagging.groups.{name}": members for name, members in groups.items()}
        lists["flagging.datasets"] = self.refitted
        lists["report.datasets"] = self.report.datasets or ()
        lists["flagging.abc.datasets"] = self.with_abc
        for key, names in lists.items():
            for name in names:
                if name not in roles:
                    raise ValueError(f"{key}: '{name}' is not in the card's datasets. {nearest(name, roles)}")
                if roles[name] == "out" and key.startswith("flagging"):
                    raise ValueError(f"{key}: {name} has the role 'out', and only fitted data can be weighted")
        if clashes := roles.keys() & groups.keys():
            raise ValueError(f"flagging.groups: {min(clashes)} is the name of a dataset")

    def _check_sizes(self) -> None:
        if self.flagging:
            for key in ("fits", "replicas"):
                if (getattr(self.flagging, key) or 0) > getattr(self, key):
                    raise ValueError(
                        f"flagging.{key} exceeds {key} ({getattr(self, key)}): each refit is compared with "
                        "the same replicas of a plain fit"
                    )
            if self.refitted and len(self.in_sample) < 2:
                raise ValueError(
                    "a refit weighs one in-sample dataset against others, and there is only one. Set flagging.datasets "
                    "to []"
                )
            if self.flagging.abc and not self.with_abc:
                raise ValueError("flagging.abc needs its own `datasets`, since no dataset is refitted")
        if self.report.fit >= self.fits:
            raise ValueError(f"report.fit is {self.report.fit}, and the fits are counted from 0 to {self.fits - 1}")
        total = sum(size.fits * size.replicas for size in scenarios.sizes(self).values())
        if total > MAX_REPLICA_FITS and self.sets is None:
            raise ValueError(f"the study has {total:,} replicas in all, and the limit is {MAX_REPLICA_FITS:,}")


def read_study(card: Path, overrides: Mapping[str, object] | None = None) -> Study:
    """Read a card, with the values at the dotted keys of `overrides` replaced. Its paths come back absolute."""
    return read_card(Study, card, overrides or {}, THEORIES.classes)
