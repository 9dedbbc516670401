"""What all theories of PDFs share: NNPDF's data and cuts, the constraint sets, and a PDF as the truth."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from multiclosure import hashing
from multiclosure.arrays import FloatArray, IntArray
from multiclosure.card.data import DatasetInput
from multiclosure.card.relevance import Idle
from multiclosure.card.theory import TrueQcdKeys
from multiclosure.data import catalogue, commondata, cuts, own_tables
from multiclosure.data.measurement import Measurement
from multiclosure.data.sheets import Notes
from multiclosure.errors import StudyError
from multiclosure.progress import track
from multiclosure.theory import bases, lhapdf, locations, pdfs, shifts
from multiclosure.theory.evolution.qcd import Qcd
from multiclosure.theory.forward import Observable
from multiclosure.theory.shifts import ScalePoint, Shifts
from multiclosure.theory.sources import variations
from multiclosure.theory.sources.loaded import Loaded, require_few_points, true_values
from multiclosure.theory.sources.theory import ONLY_FOR_TABLES, THEORIES, Theory, theory_of

if TYPE_CHECKING:
    from multiclosure.theory.evolution.luminosities import Evolver

NNPDF40 = 40_000_000
"""The id of NNPDF4.0's theory."""


class PdfTheory(Theory):
    """A source of forward maps for datasets in NNPDF's format. A subclass implements `observables`."""

    fits_pdfs = True
    computes_any_order: ClassVar[bool] = False
    """Whether its forward maps follow the card's `qcd`."""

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

    def qcd(self) -> Qcd | None:
        """The parameters with which its PDFs are evolved, or None if its evolution is not one that we can repeat."""
        has_card = catalogue.theory_card(self.card.theory) is not None
        return Qcd.of_nnpdf_theory(self.card.theory) if has_card else Qcd.of_keys(self.card.qcd)

    def required_qcd(self) -> Qcd:
        """The same, for a caller that cannot do without."""
        if qcd := self.qcd():
            return qcd
        raise StudyError(
            "PDFs are evolved with pole masses and no QED or scale variation, and for NNPDF's theories up to NNLO. "
            f"That is not the evolution of theory {self.card.theory}."
        )

    def evolver(self, couplings: FloatArray | None = None) -> Evolver:
        """What takes PDFs to other scales with this theory's evolution, or with their own `couplings` in it."""
        from multiclosure.theory.evolution.luminosities import Evolver  # slow to import

        return Evolver(self.required_qcd(), couplings)

    def evolves(self) -> bool:
        return all(theory.qcd() for theory in (self, self.truth_theory or self))

    @property
    def alpha_s(self) -> float:
        """Its strong coupling at the Z mass."""
        nnpdf_card = catalogue.theory_card(self.card.theory)
        return float(nnpdf_card["alphas"]) if nnpdf_card else self.card.qcd.alpha_s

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
    def truth_theory(self) -> PdfTheory | None:
        """The theory that gives the true values, if the truth has its own. It keeps the fit's cuts."""
        card = self.card
        name = card.theory if card.truth.theory is None else card.truth.theory
        qcd = (card.truth.qcd or TrueQcdKeys()).over(card.qcd)
        return None if (name, qcd) == (card.theory, card.qcd) else self.other(theory=name, qcd=qcd)

    def other(self, **keys: Any) -> PdfTheory:
        """The theory that has these keys of a card in place of this one's. It keeps the cuts, and varies nothing."""
        card = self.card
        theory_of_cuts = card.cuts.theory or catalogue.theory_id(card.theory) or NNPDF40
        unvaried = {
            "cuts": card.cuts.model_copy(update={"theory": theory_of_cuts}),
            "truth": card.truth.model_copy(update={"theory": None, "qcd": None}),
            "theory_covariance": None,
            "measure": (),
            "variations": (),
        }
        theory = theory_of(card.model_copy(update=unvaried | keys))
        assert isinstance(theory, PdfTheory), "check_card has made sure of that"
        return theory

    def scale_theories(self) -> dict[ScalePoint, PdfTheory]:
        """The theory at each varied point of the card's scale variations."""
        named = variations.of_scales(self.card, self.alpha_s)
        return {point: self.other(theory=name) for point, name in named.items()}

    def coupling_theories(self) -> list[PdfTheory]:
        """If the card measures α_s, a theory with a lower one and a theory with a higher one."""
        named = variations.of_coupling(self.card, self.alpha_s)
        return [self._with_coupling(alpha_s, name) for alpha_s, name in named.items()]

    def _with_coupling(self, alpha_s: float, name: int | str) -> PdfTheory:
        return self.other(theory=name, qcd=self.card.qcd.model_copy(update={"alpha_s": alpha_s}))

    def has_set(self, entry: DatasetInput) -> bool:
        """Whether it can predict this dataset. A varied theory may have fewer than the central one."""
        return True

    def with_scale_variations(self, entries: Sequence[DatasetInput]) -> list[DatasetInput]:
        """Those of these datasets that get the card's scale variations."""
        varied = self.scale_theories().values()
        return [entry for entry in entries if varied and all(theory.has_set(entry) for theory in varied)]

    def scale_deltas(self, entries: Sequence[DatasetInput], pdf: FloatArray) -> dict[str, dict[ScalePoint, FloatArray]]:
        """By dataset and by varied point, the predictions (points,) of a PDF minus the central ones."""
        central = self._predictions(entries, pdf)
        varied = {point: theory._predictions(entries, pdf) for point, theory in self.scale_theories().items()}
        return {name: {point: at[name] - central[name] for point, at in varied.items()} for name in central}

    def _predictions(self, entries: Sequence[DatasetInput], pdf: FloatArray) -> dict[str, FloatArray]:
        return {name: observable.predict(pdf) for name, observable in self.after_cuts(entries).items()}

    def shifts(self, entries: Sequence[DatasetInput], values: FloatArray) -> Shifts:
        found: dict[str, dict[str, FloatArray]] = {entry.dataset: {} for entry in entries}
        if self.card.scale_prescription and (varied := self.with_scale_variations(entries)):
            deltas = self.scale_deltas(varied, values)
            for entry in varied:
                process = catalogue.process_group(entry)
                found[entry.dataset] |= shifts.systematics(self.card.scale_prescription, process, deltas[entry.dataset])
        if self.card.measure:
            lower, higher = self.coupling_theories()
            for entry in entries:
                if not (lower.has_set(entry) and higher.has_set(entry)):
                    raise StudyError(f"To measure α_s, the theories with another α_s need tables of {entry.dataset}.")
            below, central, above = (theory._predictions(entries, values) for theory in (lower, self, higher))
            step = higher.alpha_s - self.alpha_s
            for name, of_dataset in found.items():
                slope = (above[name] - below[name]) / (2 * step)
                curvature = (above[name] + below[name] - 2 * central[name]) / step**2
                of_dataset.update(zip(shifts.DERIVATIVES, (slope, curvature), strict=True))
        return {name: of_dataset for name, of_dataset in found.items() if of_dataset}

    def without_scale_variations(self) -> list[str]:
        """The card's datasets that can have no scale variation, although it asks for those."""
        varied = self.with_scale_variations(self.card.datasets)
        return [entry.dataset for entry in self.card.datasets if self.card.scale_prescription and entry not in varied]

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
        if self.card.theory_covariance_file is None:
            return measurements
        rows = {entry.dataset: int(catalogue.metadata(entry)["ndata"]) for entry in self.card.datasets}
        return own_tables.with_theory_errors(measurements, Path(self.card.theory_covariance_file), rows, notes)

    def checked_measurements(self, notes: Notes) -> Sequence[Measurement]:
        measurements = self._measurements(self.card.datasets, notes)
        with contextlib.suppress(locations.NotHereError):  # a card can be checked before its files are downloaded
            pdfs.load_truth(self.card.truth)
        with contextlib.suppress(locations.NotHereError):
            self._note_missing_scale_variations(notes)
        return measurements

    def _note_missing_scale_variations(self, notes: Notes) -> None:
        missing = self.without_scale_variations()
        if len(missing) == len(self.card.datasets):
            raise StudyError(
                f"theory_covariance does nothing: the theory {self.card.theory} varies no dataset's scales."
            )
        if missing:
            notes.append(f"The theory has no scale variations, and so no theory covariance, for {', '.join(missing)}.")

    def truth_description(self) -> str:
        truth = self.card.truth
        words = "The truth is the built-in one, a replica fitted to the measured global data."
        if truth.lhapdf:
            words = f"The truth is member {truth.member} of the LHAPDF set {Path(truth.lhapdf).name}."
        if other := self.truth_theory:
            qcd = other.qcd()
            words += f" The true values come from the theory {Path(str(other.card.theory)).name}"
            words += f", at {qcd.describe()}." if qcd else "."
        return words

    def check_card(self) -> None:
        card = self.card
        name = card.truth.theory
        if name in THEORIES.classes and not THEORIES[str(name)].fits_pdfs:
            raise ValueError(f"truth.theory cannot be '{name}'. With tables, give a dataset its 'true_forward'")
        for variation in card.variations:
            if variation.theory in THEORIES.classes and not THEORIES[str(variation.theory)].fits_pdfs:
                raise ValueError(f"variations: '{variation.theory}' is no theory of PDFs")
        if card.truth.qcd and name in (None, card.theory) and self.truth_theory and not self.computes_any_order:
            raise ValueError("FK tables have one order and coupling, so truth.qcd needs other tables as truth.theory")
        self.theories_in_use()  # which refuses variations that are missing

    def idle_keys(self) -> list[Idle]:
        idle = [ONLY_FOR_TABLES, Idle("model.parameters model.prior.file", ONLY_FOR_TABLES.reason)]
        for keys, theory in ("qcd.*", self), ("truth.qcd.*", self.truth_theory or self):
            if catalogue.theory_card(theory.card.theory):
                idle.append(Idle(keys, "an NNPDF theory has the order and the coupling of its own card"))
        if not self.evolves():
            idle.append(Idle("report.Q report.sqrt_s", "PDFs cannot be evolved with this theory's settings"))
        return idle

    def theories_in_use(self) -> list[PdfTheory]:
        of_truth = [self.truth_theory] if self.truth_theory else []
        return [self, *of_truth, *self.scale_theories().values(), *self.coupling_theories()]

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
        for theory, entries in self._varied(self.card.datasets):
            found += theory.theory_files(entries)
        if self.card.truth.lhapdf:
            found += pdfs.with_info(list(pdfs.members(self.card.truth.lhapdf).values()))
        return found

    def fingerprint(self, entries: Sequence[DatasetInput], *, with_constraints: bool = False) -> str:
        own = self.theory_fingerprint([*entries, *self.constraint_entries] if with_constraints else entries)
        if not (self.card.scale_prescription or self.card.measure):
            return own
        of_varied = [(theory.alpha_s, theory.theory_fingerprint(varied)) for theory, varied in self._varied(entries)]
        return f"{own}, varied as {hashing.digest([self.card.scale_prescription, of_varied])}"

    def _varied(self, entries: Sequence[DatasetInput]) -> list[tuple[PdfTheory, Sequence[DatasetInput]]]:
        """Each varied theory, with those of these datasets for which it is read."""
        of_scales = [(theory, self.with_scale_variations(entries)) for theory in self.scale_theories().values()]
        return [*of_scales, *((theory, entries) for theory in self.coupling_theories())]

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
