"""The interface of a theory source: what a study needs to know of its data, its forward maps and its truth."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.card.card import Card
from multiclosure.card.data import DatasetInput
from multiclosure.card.relevance import Idle
from multiclosure.card.tables import TableKeys
from multiclosure.data.dataset import Dataset
from multiclosure.data.measurement import Measurement
from multiclosure.data.sheets import Notes
from multiclosure.registry import Registry
from multiclosure.theory.shifts import Shifts
from multiclosure.theory.sources.loaded import Loaded, require_values, true_values

THEORIES: "Registry[Theory]" = Registry("theory source")
ANY_OTHER = "an id or a folder"
"""The name of the source that takes every value of `theory` which is not another source's name."""

ONLY_FOR_PDFS = Idle(
    "datasets.variant datasets.cfac datasets.cuts datasets.folder datasets.uncertainties truth.lhapdf truth.theory "
    "datasets.nnpdf_cuts positivity_cuts.* qcd.* truth.qcd.* theory_covariance.scales measure variations report.Q "
    "report.sqrt_s "
    "cuts.* positivity integrability sets.* model.prior.kernel model.prior.length model.prior.amplitude "
    "model.positivity_* model.integrability_* model.veto_arc_length_sigmas model.veto_integrability",
    "it is for PDFs, and not for 'theory: tables' or any other problem of parameters",
)
ONLY_FOR_TABLES = Idle(
    " ".join(["truth.parameters", *(f"datasets.{key}" for key in TableKeys.model_fields)]), "it needs 'theory: tables'"
)


class Theory:
    """A source of data and forward maps, for one card. A subclass with a `name` is chosen by `theory: NAME`.

    This class fits a list of parameters. A subclass implements `dataset` and `truth`, or for full control `load`. For
    PDFs, subclass `PdfTheory`. Everything else is optional.
    """

    name: ClassVar[str]
    fits_pdfs: ClassVar[bool] = False
    data_depend_on_truth: ClassVar[bool] = False
    """Whether a closure test reads other values or uncertainties than a fit of the measured data does."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            THEORIES.add(cls.name, cls)

    def __init__(self, card: Card) -> None:
        self.card = card

    def dataset(self, name: str) -> Dataset:
        """The forward map and the uncertainties of the dataset of this name. Its role and frac are the card's."""
        raise NotImplementedError(f"{type(self).__name__} must implement dataset.")

    def truth(self) -> Mapping[str, float]:
        """The true value of each parameter, in the order of the forward maps' columns. A diagnosis takes the names."""
        raise NotImplementedError(f"{type(self).__name__} must implement truth.")

    def load(self, entries: Sequence[DatasetInput], notes: Notes) -> Loaded:
        """Read these datasets of the card. A sentence is added to `notes` for each part of a file that is left out."""
        loaded = Loaded.from_arrays({entry.dataset: self.dataset(entry.dataset) for entry in entries}, self.truth())
        if self.card.truth.measured:
            require_values(
                [data for entry, data in zip(entries, loaded.measurements, strict=True) if entry.role != "out"]
            )
            return replace(loaded, truth=np.zeros_like(loaded.truth))
        observables = {observable.name: observable for observable in loaded.observables}
        return replace(loaded, overridden_values=true_values(entries, observables, {}, loaded.truth))

    def shifts(self, entries: Sequence[DatasetInput], values: FloatArray) -> Shifts:
        """How the predictions of this PDF for these datasets move with the scales and the coupling."""
        return {}

    def evolves(self) -> bool:
        """Whether the fits and the truth can be evolved to other scales."""
        return False

    def description(self) -> str:
        """What the report says of the theory, in full sentences."""
        return f"The theory is {self.name}."

    def truth_description(self) -> str:
        """What the report says of the truth of a closure test."""
        return "The truth is the theory's own."

    def check_card(self) -> None:
        """Raise ValueError if the card's keys do not suit this source. No file is read."""

    def idle_keys(self) -> list[Idle]:
        """The keys that do nothing with this source, and are refused."""
        unread = Idle("theory_covariance", f"the theory '{self.name}' does not read it")
        return [ONLY_FOR_PDFS, ONLY_FOR_TABLES, unread]

    def check_usable(self) -> None:
        """Refuse whatever can be refused before anything is downloaded."""

    def download(self) -> None:
        """Fetch what is not on this machine yet."""

    def checked_measurements(self, notes: Notes) -> Sequence[Measurement]:
        """The measurements of all datasets, after checking as much of the source as is quick to check."""
        return self.load(self.card.datasets, notes).measurements

    def files(self) -> list[Path]:
        """The files that the source reads, besides those that the card names one by one."""
        return []

    def fingerprint(self, entries: Sequence[DatasetInput], *, with_constraints: bool = False) -> str:
        """What stands for the forward maps of these datasets in a key.

        It must change whenever they do. A plug-in's own text is in the key anyway, but not the files that it opens.
        """
        return self.name

    def truth_fingerprint(self, entries: Sequence[DatasetInput]) -> str:
        """What stands for the true values of these datasets in a key."""
        return "measured" if self.card.truth.measured else "the theory's own"

    def versions(self) -> dict[str, str]:
        """The versions of the libraries on which its numbers depend, for the key."""
        return {}

    def theories_in_use(self) -> Sequence["Theory"]:
        """This source, and any others that give the true values or are varied."""
        return [self]

    def hadronic_rows(self) -> int:
        """The rows of the fitted datasets that are quadratic in the PDF, before cuts."""
        return 0

    def hadronic_cost(self) -> int:
        """What those rows cost, in rows of the built-in theory."""
        return self.hadronic_rows()


def theory_of(card: Card) -> Theory:
    """The source that the card's `theory` names."""
    name = str(card.theory) if card.theory in THEORIES.classes else ANY_OTHER
    return THEORIES[name](card)
