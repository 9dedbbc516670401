"""Carry over a runcard's datasets, and their split into training and validation."""

from multiclosure.card.data import USUAL_FRAC, DatasetInput
from multiclosure.card.runcards.notes import Notes
from multiclosure.card.runcards.reading import Settings
from multiclosure.data import catalogue


def take_datasets(runcard: Settings, model: Settings, notes: Notes) -> list[Settings]:
    """Take `dataset_inputs` out of the runcard, and return them as a card's entries, which have no cuts yet.

    A diagonal split goes into the card's `model`.
    """
    inputs = runcard.pop("dataset_inputs")
    entries = [_take_entry(dataset_input) for dataset_input in inputs]
    _take_split(runcard, inputs, entries, model, notes)
    for entry, dataset_input in zip(entries, inputs, strict=True):
        notes.add_leftovers(dataset_input, of=entry["dataset"])
    return entries


def _take_entry(dataset_input: Settings) -> Settings:
    """Return the card's entry for one of the runcard's datasets, under its present name."""
    entry: Settings = catalogue.renamed(dataset_input.pop("dataset"))
    if "variant" in entry and dataset_input.get("sys"):
        entry["variant"] += f"_{dataset_input.pop('sys')}"
    # An old name implies a variant. As in validphys, the runcard's variant replaces it, unless it is the nuclear one.
    variant = dataset_input.pop("variant", None)
    if variant and entry.get("variant") != "legacy_dw":
        entry["variant"] = variant
    cfactors = dataset_input.pop("cfac", None)
    if cfactors:
        entry["cfac"] = cfactors
    if dataset_input.get("weight") == 1:
        del dataset_input["weight"]
    catalogue.require_unpolarised(DatasetInput(**entry))
    return entry


def _take_split(
    runcard: Settings, inputs: list[Settings], entries: list[Settings], model: Settings, notes: Notes
) -> None:
    """Give the `model` the diagonal split, or give each of the `entries` the share of its points that train.

    n3fit's default is to split the correlation matrix's eigenvectors, and then it ignores each `frac`.
    """
    is_diagonal = runcard.pop("diagonal_basis", None)
    diagonal_frac = runcard.pop("diagonal_frac", None)
    fracs = [dataset_input.pop("frac", None) for dataset_input in inputs]
    if is_diagonal is None:  # a runcard that has only `frac` may well be older than the diagonal split
        is_diagonal = diagonal_frac is not None or not any(fracs)
        if not is_diagonal:
            reason = "Each dataset keeps its `frac`, as in older versions. Add `diagonal_basis: true` for the other"
            notes.add("The diagonal split, which is n3fit's default", reason)
            fracs = [frac or USUAL_FRAC for frac in fracs]
    if is_diagonal:
        shares = [USUAL_FRAC if diagonal_frac is None else diagonal_frac]
    else:
        shares = [1 if frac is None else frac for frac in fracs]
    if all(share == 1 for share in shares):
        notes.add("Training on every point of every dataset", "Stopping needs validation points, so 75% train")
        shares = [USUAL_FRAC] * len(shares)
    if is_diagonal:
        model |= {"split": "diagonal", "frac": shares[0]}
    else:
        for entry, share in zip(entries, shares, strict=True):
            entry["frac"] = share
