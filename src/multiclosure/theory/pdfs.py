"""PDFs at Q0 on the x grid: the built-in truth, and members of LHAPDF sets."""

import re
from pathlib import Path

import numpy as np

from multiclosure import cache, plan
from multiclosure.arrays import FloatArray
from multiclosure.card.data import Truth
from multiclosure.data import catalogue
from multiclosure.errors import StudyError
from multiclosure.theory import lhapdf, shelves

BUILTIN_TRUTH = Path(__file__).parent / "builtin" / "truth.csv"


def builtin_truth() -> FloatArray:
    """One replica fitted to the measured data. `make truth` remakes it."""
    return np.loadtxt(BUILTIN_TRUTH, delimiter=",", skiprows=1, encoding="utf-8")[:, 1:].T


def load_truth(truth: Truth) -> FloatArray:
    return builtin_truth() if truth.lhapdf is None else lhapdf.read([member_file(truth)])[0]


def truth_hash(truth: Truth) -> str:
    """What stands for the truth in a key: a hash of its file's content, wherever that lies."""
    if truth.parameters:
        return cache.file_hash(Path(truth.parameters))
    return cache.file_hash(BUILTIN_TRUTH) if truth.lhapdf is None else members_hash([member_file(truth)])


def with_info(members: list[Path]) -> list[Path]:
    """These members of one set, and its `.info` file, which says how they are read."""
    folder = members[0].parent
    return [*members, folder / f"{folder.name}.info"]


def members_hash(members: list[Path]) -> str:
    return plan.digest(list(map(cache.file_hash, with_info(members))))


def member_file(truth: Truth) -> Path:
    present = members(str(truth.lhapdf))
    if truth.member not in present:
        raise StudyError(
            f"The LHAPDF set {truth.lhapdf} has no member {truth.member}: "
            f"it holds {len(present)}, from {min(present)} to {max(present)}."
        )
    return present[truth.member]


def members(name: str) -> dict[int, Path]:
    """The member files of a set, given by folder or name. The set's `.info` may promise more than are there."""
    folder = shelves.set_folder(name)
    matches = (re.fullmatch(re.escape(folder.name) + r"_(\d{4})\.dat", path.name) for path in sorted(folder.iterdir()))
    found = {int(match[1]): folder / match[0] for match in matches if match}
    if not found or not (folder / f"{folder.name}.info").is_file():
        raise StudyError(
            f"{folder} is not an LHAPDF set: it should hold {folder.name}.info and {folder.name}_0000.dat onwards."
        )
    return found


def replica_files(name: str) -> list[Path]:
    """A Monte Carlo set's members but the 0th, which is their mean."""
    found = members(name)
    folder = next(iter(found.values())).parent
    with catalogue.reading(info := folder / f"{folder.name}.info") as about:
        kind = about.get("ErrorType", "").lower()
    if kind != "replicas":
        raise StudyError(f"{info} has the ErrorType '{kind}', and the estimators need 'replicas'.")
    replicas = [path for member, path in found.items() if member]
    if len(replicas) < 2:
        raise StudyError(f"{folder} has {len(replicas)} replicas, and a fit needs at least 2.")
    return replicas
