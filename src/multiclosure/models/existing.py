"""Fits that another code has made, read from LHAPDF sets."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import SerializeAsAny

from multiclosure import files
from multiclosure.card.relevance import Idle
from multiclosure.closure.universe import Universe
from multiclosure.errors import StudyError
from multiclosure.fit.replica import Replica
from multiclosure.models.ensemble import ABSENT
from multiclosure.models.model import Cost, Model, OnProgress
from multiclosure.theory import lhapdf, locations, pdfs
from multiclosure.theory.members import SAMPLES, Members

ALL_REPLICAS = 10_000
"""What `replicas` is if a card with `sets` does not say."""
USUAL_SAMPLES = 100
"""The number of samples that then stand for a Hessian set."""


class ExistingSets(Model):
    """A model that fits nothing, and reads each fit's replicas from an LHAPDF set, or draws them from a Hessian one.

    A card's `sets` choose it, and not its `model.kind`. The sets' makers have had their own vetoes, so it has none.
    """

    sets: dict[float, tuple[str, ...]]
    """For each λ, the set of each fit."""
    replaced: SerializeAsAny[Model]
    """The card's `model`, which fits nothing."""
    hashes: dict[str, list[str]] | None = None
    """The hashes that the sets had when the fits' key was made."""

    may_share_seeds: ClassVar[bool] = True

    @classmethod
    def in_place_of(cls, model: Model, sets: Mapping[float, tuple[str, ...]]) -> ExistingSets:
        return cls.model_construct(kind="sets", sets=dict(sets), replaced=model, prior=model.prior)

    def fit_together(
        self, universes: Sequence[Universe], replicas: range, device: str, on_progress: OnProgress
    ) -> list[Replica]:
        metric = universes[0].covariance.metric()
        found = []
        for universe in universes:
            read = self._read(universe, replicas)
            for pdf in read:
                residuals = universe.problem.predict(pdf) - universe.data
                found.append(Replica(pdf.ravel(), chi2_level1=float(metric.chi2_per_point(residuals))))
            found += [Replica(status=ABSENT) for _ in replicas[len(read) :]]
            on_progress(len(found))
        return found

    def _read(self, universe: Universe, replicas: range) -> list[Any]:
        """The PDFs of these replicas, as far as the universe's set has them."""
        lam = universe.scenario.lam
        name = self.sets[lam][universe.fit]
        found = pdfs.error_set(name)
        before = files.states(pdfs.with_info(found.files))
        if self.hashes and pdfs.members_hash(found.files) != self.hashes[repr(lam)][universe.fit]:
            raise StudyError(f"The set {name} changed during the run. Run the study again.")
        if found.error_type == "replicas":
            wanted = found.files[replicas.start : replicas.stop]
            values = list(lhapdf.read(wanted)) if wanted else []
        else:
            members = Members(lhapdf.read(found.files), found.error_type, found.confidence)
            values = [members.sample(universe.streams_of(replica).generator(SAMPLES)) for replica in replicas]
        files.require_unchanged(before)
        return values

    @property
    def _names(self) -> list[str]:
        return [name for names in self.sets.values() for name in names]

    def idle_keys(self) -> list[Idle]:
        return [
            Idle(
                "model.* positivity_cuts.* device replica_seeds", "a card with 'sets' fits nothing", but="model.prior.*"
            )
        ]

    def description(self) -> str:
        return ""

    def cost(self, hadronic_rows: int) -> Cost:
        return Cost(seconds=0.1)

    def available_replicas(self, wanted: int) -> int:
        of_hessian = USUAL_SAMPLES if wanted == ALL_REPLICAS else wanted
        sets = map(pdfs.error_set, self._names)
        return min(wanted, max(len(found.files) if found.error_type == "replicas" else of_hessian for found in sets))

    def download(self) -> None:
        for name in self._names:
            locations.set_folder(name, download=True)

    def files(self) -> list[Path]:
        return [path for name in self._names for path in pdfs.with_info(list(pdfs.members(name).values()))]

    def key(self) -> dict[str, Any]:
        hashes = {
            repr(lam): [pdfs.members_hash(pdfs.error_set(name).files) for name in names]
            for lam, names in self.sets.items()
        }
        return self.replaced.key() | {"sets": hashes}

    def as_when_hashed(self, key: Mapping[str, Any]) -> Self:
        return self.model_copy(update={"hashes": key["sets"]})
