"""A runcard's datasets, and their split into training and validation."""

from multiclosure.card.data import USUAL_FRAC, DatasetInput
from multiclosure.card.runcards.notes import Notes
from multiclosure.card.runcards.reading import Settings
from multiclosure.data import catalogue


def take_datasets(runcard: Settings, notes: Notes) -> list[Settings]:
    inputs = runcard.pop("dataset_inputs")
    entries = list(map(_entry, inputs))
    for entry, frac in zip(entries, _training_shares(runcard, inputs, notes), strict=True):
        entry["frac"] = frac
    for entry, given in zip(entries, inputs, strict=True):
        notes.add_leftovers(given, of=entry["dataset"])
    return entries


def _entry(given: Settings) -> Settings:
    """An old name implies a variant. The nuclear one wins over the runcard's own, as it does in validphys."""
    entry: Settings = catalogue.renamed(given.pop("dataset"))
    if "variant" in entry and given.get("sys"):
        entry["variant"] += f"_{given.pop('sys')}"
    if (variant := given.pop("variant", None)) and entry.get("variant") != "legacy_dw":
        entry["variant"] = variant
    if factors := given.pop("cfac", None):
        entry["cfac"] = factors
    if given.get("weight") == 1:
        del given["weight"]
    catalogue.require_unpolarised(DatasetInput(**entry))
    return entry


def _training_shares(runcard: Settings, inputs: list[Settings], notes: Notes) -> list[float]:
    """n3fit's default is to split the covariance's eigenvectors, and then it ignores each dataset's `frac`."""
    is_diagonal, diagonal_frac = runcard.pop("diagonal_basis", None), runcard.pop("diagonal_frac", None)
    own = [given.pop("frac", None) for given in inputs]
    reason = "Points are split within each dataset, and not along the covariance's eigenvectors"
    if is_diagonal is False:
        shares = [1 if frac is None else frac for frac in own]
    elif is_diagonal or diagonal_frac is not None or not any(own):
        shares = [USUAL_FRAC if diagonal_frac is None else diagonal_frac] * len(inputs)
        notes.add("The diagonal split (diagonal_basis)", f"{reason}. The share that trains is the same, {shares[0]:g}")
    else:  # The runcard may well be older than the diagonal split.
        shares = [frac or USUAL_FRAC for frac in own]
        notes.add("The diagonal split (diagonal_basis), which is n3fit's default", f"{reason}. Each keeps its `frac`")
    if all(share == 1 for share in shares):
        notes.add("Training on every point of every dataset", "Stopping needs validation points, so 75% train")
        return [USUAL_FRAC] * len(inputs)
    return shares
