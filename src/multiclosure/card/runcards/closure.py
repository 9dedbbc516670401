"""Carry over a runcard's closure test: the truth, the level of noise, and the inconsistency."""

from collections.abc import Collection

from multiclosure.card.data import DatasetInput
from multiclosure.card.runcards.notes import Notes
from multiclosure.card.runcards.reading import Settings, section
from multiclosure.closure.selection import name_of
from multiclosure.data import catalogue, cuts
from multiclosure.data.commondata import load_dataset
from multiclosure.data.measurement import CORRELATED, Measurement, Source

SHARED = "SPECIAL"
"""validphys's word for the type of any systematic that datasets share under a name."""


def take_closure_test(runcard: Settings, card: Settings, notes: Notes) -> None:
    """Move the truth, the seed and the level of noise from the runcard to the card."""
    closure = section(runcard, "closuretest")
    _take_truth(runcard, card)
    universes_are_noisy = closure.pop("fakenoise", True)
    if not closure.pop("fakedata", False):
        universes_are_noisy = True  # as measured data are
        truth = card.get("truth", {}).get("lhapdf", "the built-in truth")
        reason = f"The card is a closure test with {truth}. `multiclosure diagnose` takes the measured data"
        notes.add("The fit to measured data", reason)
    # `genrep` may be at the top or under `fitting`. Both are taken out, and the one at the top wins.
    genrep_under_fitting = section(runcard, "fitting").pop("genrep", True)
    replicas_are_noisy = runcard.pop("genrep", genrep_under_fitting)
    if not replicas_are_noisy:
        card["level"] = 1 if universes_are_noisy else 0
    elif not universes_are_noisy:
        notes.add("fakenoise = False with genrep = True", "Replicas have noise only at level 2, where universes do too")


def _take_truth(runcard: Settings, card: Settings) -> None:
    closure = section(runcard, "closuretest")
    truth: Settings = {}
    if closure.get("fakepdf"):
        truth["lhapdf"] = closure.pop("fakepdf")
        truth["member"] = 0
    theory = closure.pop("faketheoryid", None)
    if theory not in (None, card["theory"]):
        truth["theory"] = theory
    if truth:
        card["truth"] = truth
    if "filterseed" in closure:
        card["seed"] = closure["filterseed"]  # it stays in the runcard, so that a note says that the draws differ
    datacuts = section(runcard, "datacuts")
    if "lhapdf" in truth and datacuts.get("t0pdfset") == truth["lhapdf"]:  # a card's t0 is always its truth
        del datacuts["t0pdfset"]


def take_inconsistency(runcard: Settings, card: Settings, conditions: cuts.Conditions, notes: Notes) -> None:
    """Move λ, and the choice of the systematics that it multiplies, from the runcard to the card.

    The card must have its datasets already. `conditions` are those of its cuts.
    """
    closure = section(runcard, "closuretest")
    if not closure.pop("inconsistent_fakedata", False):
        return
    settings = section(closure, "inconsistent_data_settings") or runcard["inconsistent_data_settings"]
    card["lambdas"] = [settings.pop("sys_rescaling_factor")]
    treatments = settings.pop("treatment_names")
    types = settings.pop("names_uncertainties")
    for source_type in sorted(set(types) - {SHARED, *CORRELATED}):
        notes.add(f"{source_type} in names_uncertainties", "λ multiplies only correlated systematics")

    entries = {entry["dataset"]: entry for entry in card["datasets"]}
    for listed_name in settings.pop("inconsistent_datasets"):
        name = catalogue.renamed(listed_name)["dataset"]
        if name not in entries:
            notes.add("The inconsistency", "Only a dataset among dataset_inputs can be inconsistent", of=name)
            continue
        measurement = load_dataset(DatasetInput(**entries[name]), conditions)
        inconsistency = _inconsistency(measurement, treatments, types)
        if inconsistency is None:
            notes.add("The inconsistency", "There is no systematic of the kinds chosen", of=name)
            continue
        entries[name]["role"] = "inconsistent"
        entries[name]["inconsistency"] = inconsistency


def _inconsistency(measurement: Measurement, treatments: Collection[str], types: Collection[str]) -> Settings | None:
    """Return the card's `inconsistency` for the systematics of these treatments and types, or None if there are none.

    A card cannot choose by type, so it lists the systematics by name if the types leave some out.
    """
    systematics = [measurement.sources[position] for position in measurement.systematics().values()]
    with_treatment = [source for source in systematics if source.treatment in treatments]
    chosen = [source for source in with_treatment if _validphys_type(source) in types]
    if not chosen:
        return None
    inconsistency = {"treatments": list(treatments)}
    if chosen != with_treatment:
        distinct_names = dict.fromkeys(name_of(source) for source in chosen)
        inconsistency["systematics"] = list(distinct_names)
    return inconsistency


def _validphys_type(source: Source) -> str:
    return source.type if source.type in CORRELATED else SHARED
