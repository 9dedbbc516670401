"""Carry over a runcard's datasets, and their split into training and validation."""

from multiclosure.card.data import USUAL_FRAC, DatasetInput
from multiclosure.card.runcards.notes import Notes
from multiclosure.card.runcards.reading import Settings
from multiclosure.data import catalogue


def take_datasets(runcard: Settings, notes: Notes) -> list[Settings]:
    """Take `dataset_inputs` out of the runcard, and return them as a card's entries, which have no cuts yet."""
    inputs = runcard.pop("dataset_inputs")
    entries = [_take_entry(dataset_input) for dataset_input in inputs]
    shares = _take_training_shares(runcard, inputs, notes)
    for entry, dataset_input, share in zip(entries, inputs, shares, strict=True):
        entry["frac"] = share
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


def _take_training_shares(runcard: Settings, inputs: list[Settings], notes: Notes) -> list[float]:
    """Return the share of each dataset's points that a replica trains on.

    n3fit's default is to split the covariance's eigenvectors and not the points, and then it ignores each `frac`.
    """
    is_diagonal = runcard.pop("diagonal_basis", None)
    diagonal_frac = runcard.pop("diagonal_frac", None)
    fracs = [dataset_input.pop("frac", None) for dataset_input in inputs]
    reason = "Points are split within each dataset, and not along the covariance's eigenvectors"
    if is_diagonal is False:
        shares = [1 if frac is None else frac for frac in fracs]
    elif is_diagonal or diagonal_frac is not None or not any(fracs):
        shares = [USUAL_FRAC if diagonal_frac is None else diagonal_frac] * len(inputs)
        notes.add("The diagonal split (diagonal_basis)", f"{reason}. The share that trains is the same, {shares[0]:g}")
    else:  # a runcard that has only `frac` may well be older than the diagonal split
        shares = [frac or USUAL_FRAC for frac in fracs]
        notes.add("The diagonal split (diagonal_basis), which is n3fit's default", f"{reason}. Each keeps its `frac`")
    if all(share == 1 for share in shares):
        notes.add("Training on every point of every dataset", "Stopping needs validation points, so 75% train")
        return [USUAL_FRAC] * len(inputs)
    return shares
