"""`theory: builtin`: the forward maps that `theory/builtin` computes, with nothing to download."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import TYPE_CHECKING

from multiclosure.arrays import IntArray
from multiclosure.card import constraints
from multiclosure.card.data import DatasetInput
from multiclosure.data import catalogue, commondata, cuts, labels
from multiclosure.errors import StudyError, nearest
from multiclosure.theory import grid
from multiclosure.theory.forward import Observable
from multiclosure.theory.sources.pdf_theory import PdfTheory

if TYPE_CHECKING:
    from multiclosure.theory.evolution import Qcd

DESCRIPTION = (
    "The built-in theory of DIS is massless NNLO QCD with target-mass corrections. Charm and bottom masses enter at "
    "order α_s in the neutral current, and at leading order in the charged current, the dimuon sets included. HERA "
    "bottom is normalised to its measured values. So is every hadronic set, which is at leading order, as is Drell-Yan "
    "positivity. This theory serves closure tests, and cannot judge measured data."
)

SETS = {
    *catalogue.DATASETS,
    *constraints.NNPDF40_POSITIVITY,
    *constraints.NNPDF41_POSITIVITY,
    *constraints.INTEGRABILITY,
}


class Builtin(PdfTheory):
    name = "builtin"

    def observables(self, entries: Sequence[DatasetInput], rows: Sequence[IntArray]) -> list[Observable]:
        from multiclosure.theory.builtin import tables  # slow to import, and planning does not need it

        self._check_sets(entries)
        uncut = tables.load((entry.dataset for entry in entries), self.basis)
        return [uncut[entry.dataset].at(index) for entry, index in zip(entries, rows, strict=True)]

    def qcd(self) -> "Qcd":
        from multiclosure.theory.evolution import Qcd  # slow to import

        return Qcd()

    def description(self) -> str:
        return DESCRIPTION

    def check_card(self) -> None:
        super().check_card()
        if self.card.judges_measured_data:
            raise ValueError(
                "the built-in theory cannot judge measured data: its own errors, of up to tens of per cent, would be "
                "blamed on the datasets. Set `theory` to an NNPDF theory id, a folder of FK tables, or `tables`"
            )

    def theory_fingerprint(self, entries: Sequence[DatasetInput]) -> str:
        """The theory changes only with the fitting method, which is in every key."""
        self._check_sets(entries)
        return "builtin"

    def theory_versions(self) -> dict[str, str]:
        return {"hoppet": version("hoppet")}

    def _check_sets(self, entries: Sequence[DatasetInput]) -> None:
        """Refuse what the built-in theory does not have."""
        for entry in entries:
            if entry.folder or entry.dataset not in SETS:
                raise StudyError(
                    f"{entry.dataset} needs a real theory: the built-in one has only NNPDF4.0's datasets, three more "
                    "of jets, and the constraints of 4.0 and 4.1. Set `theory` to an NNPDF theory id, or to a folder "
                    "of FK tables."
                )
            _check_c_factors(entry)
            self._check_hadronic_rows(entry)
        q2min = self.card.cuts.q2min
        if q2min < grid.Q0**2 * (1 - 1e-9):
            raise StudyError(f"cuts.q2min is {q2min:g}, and the built-in theory starts at {grid.Q0**2:g} GeV².")

    def _check_hadronic_rows(self, entry: DatasetInput) -> None:
        has_looser_cuts = not entry.nnpdf_cuts or self.conditions.order < cuts.NNLO
        if entry.dataset not in labels.HADRONIC or not has_looser_cuts:
            return
        kept = commondata.kept_rows(entry, self.conditions)
        computed = commondata.kept_rows(DatasetInput(dataset=entry.dataset))
        if extra := set(kept) - set(computed):
            raise StudyError(
                f"The card keeps row {min(extra)} of {entry.dataset}, and the built-in theory has only the hadronic "
                "points that pass NNPDF4.0's cuts. Use a real theory, or `drop` the others."
            )


def _check_c_factors(entry: DatasetInput) -> None:
    """The theory takes only the C-factors that its own corrections stand for."""
    known = []
    if entry.dataset in labels.HADRONIC:
        known = ["ACC", "EWK", "NRM", "QCD"]
    elif entry.dataset.startswith("NUTEV"):
        known = ["MAS"]
    if unknown := set(entry.cfac) - set(known):
        factor = min(unknown)
        raise StudyError(
            f"With the built-in theory, {entry.dataset} has no cfac '{factor}'. {nearest(factor, known)}".strip()
        )
