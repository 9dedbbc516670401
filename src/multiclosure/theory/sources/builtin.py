"""`theory: builtin`: the forward maps that `theory/builtin` computes, with nothing to download."""

from collections.abc import Sequence
from importlib.metadata import version

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.card import constraints
from multiclosure.card.data import DatasetInput
from multiclosure.card.relevance import Idle
from multiclosure.data import catalogue, commondata, cuts, labels
from multiclosure.errors import StudyError, nearest
from multiclosure.theory import grid
from multiclosure.theory.evolution.qcd import Qcd
from multiclosure.theory.forward import Observable
from multiclosure.theory.shifts import ALPHA_S_STEP, CENTRAL, ScalePoint, varied_points
from multiclosure.theory.sources.pdf_theory import PdfTheory

DESCRIPTION = (
    "The built-in theory of DIS is QCD at {qcd}, with target-mass corrections. Charm and bottom masses enter up to "
    "order α_s² in the neutral current, and at leading order in the charged current, the dimuon sets included. "
    "Hadronic sets are at leading order, and are normalised to their measured values. Drell-Yan positivity is at "
    "leading order too. This theory serves closure tests, and cannot judge measured data."
)

SETS = {
    *catalogue.DATASETS,
    *constraints.NNPDF40_POSITIVITY,
    *constraints.NNPDF41_POSITIVITY,
    *constraints.INTEGRABILITY,
}


class Builtin(PdfTheory):
    name = "builtin"
    computes_any_order = True

    def observables(self, entries: Sequence[DatasetInput], rows: Sequence[IntArray]) -> list[Observable]:
        from multiclosure.theory.builtin import tables  # slow to import, and planning does not need it

        self._check_sets(entries)
        uncut = tables.load((entry.dataset for entry in entries), self.basis, self.qcd())
        return [uncut[entry.dataset].at(index) for entry, index in zip(entries, rows, strict=True)]

    def qcd(self) -> Qcd:
        return Qcd.of_keys(self.card.qcd)

    def scale_theories(self) -> dict[ScalePoint, PdfTheory]:
        """It needs no whole forward maps at other scales, since `scale_deltas` varies those of one PDF."""
        return {}

    def with_scale_variations(self, entries: Sequence[DatasetInput]) -> list[DatasetInput]:
        """Hadronic sets are at leading order and fitted to their data, so their scales say nothing of their errors."""
        return [entry for entry in entries if entry.dataset in labels.DIS]

    def scale_deltas(self, entries: Sequence[DatasetInput], pdf: FloatArray) -> dict[str, dict[ScalePoint, FloatArray]]:
        from multiclosure.theory.builtin import scale_variations  # these are slow to import
        from multiclosure.theory.evolution import operator

        assert self.card.scale_prescription
        points = varied_points(self.card.scale_prescription)
        rows = {entry.dataset: commondata.kept_rows(entry, self.conditions) for entry in entries}
        predicted = scale_variations.predictions(operator.load(self.qcd(), self.basis), rows, pdf, [CENTRAL, *points])
        return {name: dict(zip(points, values[1:] - values[0], strict=True)) for name, values in predicted.items()}

    def coupling_theories(self) -> list[PdfTheory]:
        steps = (-ALPHA_S_STEP, ALPHA_S_STEP) if self.card.measure else ()
        return [self._with_coupling(round(self.alpha_s + step, 9), self.name) for step in steps]

    def idle_keys(self) -> list[Idle]:
        return [*super().idle_keys(), Idle("variations", "the built-in theory makes its own")]

    def description(self) -> str:
        return DESCRIPTION.format(qcd=self.qcd().describe())

    def check_card(self) -> None:
        super().check_card()
        if self.card.judges_measured_data:
            raise ValueError(
                "the built-in theory cannot judge measured data: its own errors, of up to tens of per cent, would be "
                "blamed on the datasets. Set `theory` to an NNPDF theory id, a folder of FK tables, or `tables`"
            )

    def theory_fingerprint(self, entries: Sequence[DatasetInput]) -> str:
        """Otherwise the theory changes only with the fitting method, which is in every key."""
        self._check_sets(entries)
        return f"builtin at {self.card.qcd.order} with alpha_s = {self.alpha_s!r}"

    def theory_versions(self) -> dict[str, str]:
        return {package: version(package) for package in ("hoppet", "adani")}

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
