"""The interface of a theory source: what a study needs to know of its data, its forward maps and its truth."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from multiclosure import plugins
from multiclosure.arrays import FloatArray
from multiclosure.card.card import Card
from multiclosure.card.data import DatasetInput
from multiclosure.card.relevance import Idle
from multiclosure.card.tables import TableKeys
from multiclosure.data.measurement import Measurement
from multiclosure.data.own_tables import MAX_POINTS
from multiclosure.data.sheets import Notes
from multiclosure.errors import StudyError
from multiclosure.kinds import Kinds
from multiclosure.theory.forward import Observable

THEORIES: "Kinds[Theory]" = Kinds("theory source")
ANY_OTHER = "an id or a folder"
"""The name of the source that takes every value of `theory` which is not another source's name."""

ONLY_FOR_PDFS = Idle(
    "datasets.variant datasets.cfac datasets.cuts datasets.folder datasets.uncertainties truth.lhapdf truth.theory "
    "datasets.nnpdf_cuts datasets.drop positivity_cuts.* "
    "cuts.* positivity integrability sets.* model.prior.kernel model.prior.length model.prior.amplitude "
    "model.positivity_* model.integrability_* model.veto_arc_length_sigmas model.veto_integrability",
    "it is for PDFs, and not for 'theory: tables'",
)
ONLY_FOR_TABLES = Idle(
    " ".join(["truth.parameters", *(f"datasets.{key}" for key in TableKeys.model_fields)]), "it needs 'theory: tables'"
)


@dataclass(frozen=True)
class Loaded:
    """What a source gives for some datasets. `measurements` and `observables` are in the order of those."""

    measurements: Sequence[Measurement]
    observables: Sequence[Observable]
    truth: FloatArray
    """x·f (flavours, nodes), or the values (1, parameters). For measured data it is only a first guess."""
    parameters: Sequence[str] = ()
    """Their names, unless PDFs are fitted."""
    true_values: Mapping[str, FloatArray] = field(default_factory=dict)
    """By dataset, the true values that are not its observable's predictions for the truth."""
    positivity: Sequence[Observable] = ()
    integrability: Sequence[Observable] = ()


class Theory(ABC):
    """A source of data and forward maps, for one card. A subclass with a `name` is chosen by `theory: NAME`.

    This class fits a list of parameters, and a subclass must implement `load`. For PDFs, subclass `PdfTheory`.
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

    @abstractmethod
    def load(self, entries: Sequence[DatasetInput], notes: Notes) -> Loaded:
        """Read these datasets of the card. A sentence is added to `notes` for each part of a file that is left out."""

    def description(self) -> str:
        """What the report says of the theory, in full sentences."""
        return f"The theory is {self.name}."

    def truth_description(self) -> str:
        """What the report says of the truth of a closure test."""
        return "The truth is the theory's own."

    def check_card(self) -> None:  # noqa: B027
        """Raise ValueError if the card's keys do not suit this source. No file is read."""

    def idle_keys(self) -> list[Idle]:
        """The keys that do nothing with this source, and are refused."""
        unread = Idle("theory_covariance", f"the theory '{self.name}' does not read it")
        return [ONLY_FOR_PDFS, ONLY_FOR_TABLES, unread]

    def check_usable(self) -> None:  # noqa: B027
        """Refuse whatever can be refused before anything is downloaded."""

    def download(self) -> None:  # noqa: B027
        """Fetch what is not on this machine yet."""

    def checked_measurements(self, notes: Notes) -> Sequence[Measurement]:
        """The measurements of all datasets, after checking as much of the source as is quick to check."""
        return self.load(self.card.datasets, notes).measurements

    def files(self) -> list[Path]:
        """The files that the source reads, besides those that the card names one by one."""
        return []

    def fingerprint(self, entries: Sequence[DatasetInput], *, with_constraints: bool = False) -> str:
        """What stands for the forward maps of these datasets in a key. It must change whenever they do."""
        return f"{self.name} {plugins.fingerprint(type(self))}"

    def truth_fingerprint(self, entries: Sequence[DatasetInput]) -> str:
        """What stands for the true values of these datasets in a key."""
        return "measured" if self.card.truth.measured else "the theory's own"

    def versions(self) -> dict[str, str]:
        """The versions of the libraries on which its numbers depend, for the key."""
        return {}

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


def true_values(
    entries: Sequence[DatasetInput],
    observables: Mapping[str, Observable],
    true_observables: Mapping[str, Observable],
    truth: FloatArray,
) -> dict[str, FloatArray]:
    """The true values of the datasets that have a theory error: a `shift`, or a forward map of the truth's own."""
    found = {}
    for entry in entries:
        if entry.shift or entry.dataset in true_observables:
            observable = true_observables.get(entry.dataset, observables[entry.dataset])
            found[entry.dataset] = (1 + entry.shift) * observable.predict(truth)
    return found


def require_few_points(count: int) -> None:
    if count > MAX_POINTS:
        raise StudyError(f"The datasets have {count:,} points in all, and the limit is {MAX_POINTS:,}.")
