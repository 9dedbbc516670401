"""A runcard's closure test: the truth, the level of noise, and the inconsistency."""

from multiclosure.card.data import DatasetInput
from multiclosure.card.runcards.notes import Notes
from multiclosure.card.runcards.reading import Settings, section
from multiclosure.closure.inconsistency import name_of
from multiclosure.data import catalogue, cuts
from multiclosure.data.commondata import load_dataset
from multiclosure.data.measurement import CORRELATED


def take_closure_test(runcard: Settings, card: Settings, notes: Notes) -> None:
    closure = section(runcard, "closuretest")
    _take_truth(runcard, card)
    universes_are_noisy = closure.pop("fakenoise", True)
    if not closure.pop("fakedata", False):
        universes_are_noisy = True  # as measured data are
        truth = card.get("truth", {}).get("lhapdf", "the built-in truth")
        reason = f"The card is a closure test with {truth}. `multiclosure diagnose` takes the measured data"
        notes.add("The fit to measured data", reason)
    replicas_are_noisy = runcard.pop("genrep", section(runcard, "fitting").pop("genrep", True))
    if not replicas_are_noisy:
        card["level"] = 1 if universes_are_noisy else 0
    elif not universes_are_noisy:
        notes.add("fakenoise = False with genrep = True", "Replicas have noise only at level 2, where universes do too")


def _take_truth(runcard: Settings, card: Settings) -> None:
    closure, datacuts = section(runcard, "closuretest"), section(runcard, "datacuts")
    truth = {"lhapdf": closure.pop("fakepdf"), "member": 0} if closure.get("fakepdf") else {}
    if (theory := closure.pop("faketheoryid", None)) not in (None, card["theory"]):
        truth["theory"] = theory
    if truth:
        card["truth"] = truth
    if "filterseed" in closure:
        card["seed"] = closure["filterseed"]
    if "lhapdf" in truth and datacuts.get("t0pdfset") == truth["lhapdf"]:
        del datacuts["t0pdfset"]


def take_inconsistency(runcard: Settings, card: Settings, conditions: cuts.Conditions, notes: Notes) -> None:
    """validphys picks systematics by treatment and by type, where SPECIAL is any that has a shared name."""
    closure = section(runcard, "closuretest")
    if not closure.pop("inconsistent_fakedata", False):
        return
    given = section(closure, "inconsistent_data_settings") or runcard["inconsistent_data_settings"]
    card["lambdas"] = [given.pop("sys_rescaling_factor")]
    treatments, types = given.pop("treatment_names"), given.pop("names_uncertainties")
    for kind in sorted(set(types) - {"SPECIAL", *CORRELATED}):
        notes.add(f"{kind} in names_uncertainties", "λ multiplies only correlated systematics")
    entries = {entry["dataset"]: entry for entry in card["datasets"]}
    for name in (catalogue.renamed(each)["dataset"] for each in given.pop("inconsistent_datasets")):
        if name not in entries:
            notes.add("The inconsistency", "Only a dataset among dataset_inputs can be inconsistent", of=name)
            continue
        data = load_dataset(DatasetInput(**entries[name]), conditions)
        sources = [data.sources[k] for k in data.systematics().values() if data.sources[k].treatment in treatments]
        chosen = [each for each in sources if (each.type if each.type in CORRELATED else "SPECIAL") in types]
        if not chosen:
            notes.add("The inconsistency", "There is no systematic of the kinds chosen", of=name)
            continue
        narrowed = {"systematics": list(dict.fromkeys(map(name_of, chosen)))} if chosen != sources else {}
        entries[name] |= {"role": "inconsistent", "inconsistency": {"treatments": list(treatments), **narrowed}}
