"""What all theories of PDFs share: NNPDF's data and cuts, the constraint sets, and a PDF as the truth."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.card.data import DatasetInput
from multiclosure.card.relevance import Idle
from multiclosure.data import catalogue, commondata, cuts, own_tables
from multiclosure.data.measurement import Measurement
from multiclosure.data.sheets import Notes
from multiclosure.errors import StudyError
from multiclosure.progress import track
from multiclosure.theory import bases, lhapdf, locations, pdfs
from multiclosure.theory.forward import Observable
from multiclosure.theory.sources.loaded import Loaded, require_few_points, true_values
from multiclosure.theory.sources.theory import ONLY_FOR_TABLES, THEORIES, Theory, theory_of

if TYPE_CHECKING:
    from multiclosure.theory.evolution import Qcd

NNPDF40 = 40_000_000
"""The id of NNPDF4.0's theory."""


class PdfTheory(Theory):
    """A source of forward maps for datasets in NNPDF's format. A subclass implements `observables`."""

    fits_pdfs = True

    def observables(self, entries: Sequence[DatasetInput], rows: Sequence[IntArray]) -> list[Observable]:
        """The forward map of each of these datasets or constraint sets, at its `rows` of the uncut set.

        It acts on the flavours of `self.basis`.
        """
        raise NotImplementedError(f"{type(self).__name__} must implement observables.")

    def check_theory(self) -> None:
        """Refuse a theory that no study can use. Nothing is downloaded."""

    def download_theory(self) -> None:
        """Fetch the theory, if it is not on this machine yet."""

    def theory_files(self, entries: Sequence[DatasetInput]) -> list[Path]:
        """The files from which the forward maps of these sets are read."""
        return []

    def theory_fingerprint(self, entries: Sequence[DatasetInput]) -> str:
        """What stands for the forward maps of these sets in a key."""
        return super().fingerprint(entries)

    def theory_versions(self) -> dict[str, str]:
        """The versions of the libraries that compute the forward maps."""
        return {}

    def qcd(self) -> "Qcd":
        """The parameters with which fitted PDFs are evolved for export."""
        from multiclosure.theory.evolution import Qcd  # slow to import

        return Qcd.of(self.card.theory)

    def predict_members(
        self, entries: Sequence[DatasetInput], rows: Sequence[IntArray], members: list[Path]
    ) -> Iterator[FloatArray]:
        """For each set, its predictions (members, rows) for these member files of an LHAPDF set."""
        values = lhapdf.read(members, self.basis)
        for observable in self.observables(entries, rows):
            yield observable.predict(values)

    @property
    def basis(self) -> bases.Basis:
        """The flavours that are fitted."""
        return bases.chosen(charm_asymmetry=self.card.has_charm_asymmetry)

    @property
    def conditions(self) -> cuts.Conditions:
        """What decides the cuts."""
        return cuts.Conditions.of(self.card.cuts, self.card.theory)

    @property
    def constraint_entries(self) -> list[DatasetInput]:
        """The positivity sets with their cuts, and then the integrability sets."""
        positivity, integrability = catalogue.constraints(self.card)
        own_cuts = self.card.positivity_cuts
        return [DatasetInput(dataset=name, **dict(own_cuts.get(name, ()))) for name in positivity + integrability]

    @property
    def truth_theory(self) -> "PdfTheory | None":
        """The theory that gives the true values, if the truth has its own. It keeps the fit's cuts."""
        card = self.card
        if card.truth.theory in (None, card.theory):
            return None
        theory_of_cuts = card.cuts.theory or catalogue.theory_id(card.theory) or NNPDF40
        same_cuts = card.cuts.model_copy(update={"theory": theory_of_cuts})
        theory = theory_of(card.model_copy(update={"theory": card.truth.theory, "cuts": same_cuts}))
        assert isinstance(theory, PdfTheory), "check_card has made sure of that"
        return theory

    def after_cuts(self, entries: Sequence[DatasetInput]) -> dict[str, Observable]:
        """By name, the forward map of each of these sets at the points that pass the cuts."""
        rows = [commondata.kept_rows(entry, self.conditions) for entry in entries]
        observables = self.observables(entries, rows)
        for observable in observables:
            if observable.n_columns != self.basis.n_columns:
                raise StudyError(
                    f"The theory {self.name} gives {observable.name} {observable.n_columns} columns, and a fit of "
                    f"{', '.join(self.basis.flavours)} needs {self.basis.n_columns}."
                )
        return {entry.dataset: observable for entry, observable in zip(entries, observables, strict=True)}

    def load(self, entries: Sequence[DatasetInput], notes: Notes) -> Loaded:
        measurements = self._measurements(entries, notes)
        observables = self.after_cuts([*entries, *self.constraint_entries])
        truth = pdfs.load_truth(self.card.truth, self.basis)
        true_observables = self.truth_theory.after_cuts(entries) if self.truth_theory else {}
        positivity, integrability = catalogue.constraints(self.card)
        return Loaded(
            measurements,
            [observables[entry.dataset] for entry in entries],
            truth,
            overridden_values=true_values(entries, observables, true_observables, truth),
            positivity=[observables[name] for name in positivity],
            integrability=[observables[name] for name in integrability],
        )

    def _measurements(self, entries: Sequence[DatasetInput], notes: Notes) -> list[Measurement]:
        measurements = [
            commondata.load_dataset(entry, self.conditions) for entry in track(entries, "Reading the datasets")
        ]
        require_few_points(sum(len(measurement.index) for measurement in measurements))
        if self.card.theory_covariance is None:
            return measurements
        rows = {entry.dataset: int(catalogue.metadata(entry)["ndata"]) for entry in self.card.datasets}
        return own_tables.with_theory_errors(measurements, Path(self.card.theory_covariance), rows, notes)

    def checked_measurements(self, notes: Notes) -> Sequence[Measurement]:
        measurements = self._measurements(self.card.datasets, notes)
        with contextlib.suppress(locations.NotHereError):  # a card can be checked before its files are downloaded
            pdfs.load_truth(self.card.truth)
        return measurements

    def truth_description(self) -> str:
        truth = self.card.truth
        if truth.lhapdf:
            return f"The truth is member {truth.member} of the LHAPDF set {Path(truth.lhapdf).name}."
        return "The truth is the built-in one, a replica fitted to the measured global data."

    def check_card(self) -> None:
        name = self.card.truth.theory
        if name in THEORIES.classes and not THEORIES[str(name)].fits_pdfs:
            raise ValueError(f"truth.theory cannot be '{name}'. With tables, give a dataset its 'true_forward'")

    def idle_keys(self) -> list[Idle]:
        return [ONLY_FOR_TABLES, Idle("model.parameters model.prior.file", ONLY_FOR_TABLES.reason)]

    def theories_in_use(self) -> list["PdfTheory"]:
        return [self, self.truth_theory] if self.truth_theory else [self]

    def check_usable(self) -> None:
        catalogue.check_names(self.card)
        for entry in self.card.datasets:
            if catalogue.is_constraint(entry.dataset):
                raise StudyError(f"{entry.dataset} is not a measurement. List it under positivity or integrability.")
        for theory in self.theories_in_use():
            theory.check_theory()

    def download(self) -> None:
        for theory in self.theories_in_use():
            theory.download_theory()
        if self.card.truth.lhapdf:
            locations.set_folder(self.card.truth.lhapdf, download=True)

    def files(self) -> list[Path]:
        found = self.theory_files([*self.card.datasets, *self.constraint_entries])
        if self.truth_theory:
            found += self.truth_theory.theory_files(self.card.datasets)
        if self.card.truth.lhapdf:
            found += pdfs.with_info(list(pdfs.members(self.card.truth.lhapdf).values()))
        return found

    def fingerprint(self, entries: Sequence[DatasetInput], *, with_constraints: bool = False) -> str:
        return self.theory_fingerprint([*entries, *self.constraint_entries] if with_constraints else entries)

    def truth_fingerprint(self, entries: Sequence[DatasetInput]) -> str:
        of_pdf = pdfs.truth_hash(self.card.truth)
        if self.card.truth.measured:  # the first fit starts from the built-in truth
            return f"measured, from {of_pdf}"
        return f"{of_pdf} in {self.truth_theory.fingerprint(entries)}" if self.truth_theory else of_pdf

    def versions(self) -> dict[str, str]:
        return {
            name: version for theory in self.theories_in_use() for name, version in theory.theory_versions().items()
        }

    def hadronic_rows(self) -> int:
        hadronic = [entry for entry in self.card.in_sample if not catalogue.is_dis(entry)]
        return sum(int(catalogue.metadata(entry)["ndata"]) for entry in hadronic)
