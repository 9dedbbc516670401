"""PDFs at Q0 on the x grid: the built-in truth, and members of LHAPDF sets."""

import re
from pathlib import Path

import numpy as np

from multiclosure import hashing
from multiclosure.arrays import FloatArray
from multiclosure.card.data import Truth
from multiclosure.errors import StudyError
from multiclosure.theory import lhapdf, lhapdf_files, locations

BUILTIN_TRUTH = Path(__file__).parent / "builtin" / "truth.csv"


def builtin_truth() -> FloatArray:
    """One replica fitted to the measured data. `make truth` remakes it."""
    return np.loadtxt(BUILTIN_TRUTH, delimiter=",", skiprows=1, encoding="utf-8")[:, 1:].T


def load_truth(truth: Truth) -> FloatArray:
    return builtin_truth() if truth.lhapdf is None else lhapdf.read([member_file(truth)])[0]


def truth_hash(truth: Truth) -> str:
    """What stands for the truth in a key: a hash of its file's content, wherever that lies."""
    if truth.parameters:
        return hashing.file_hash(Path(truth.parameters))
    return hashing.file_hash(BUILTIN_TRUTH) if truth.lhapdf is None else members_hash([member_file(truth)])


def with_info(members: list[Path]) -> list[Path]:
    """These members of one set, and its `.info` file, which says how they are read."""
    return [*members, lhapdf_files.info_file(members[0])]


def members_hash(members: list[Path]) -> str:
    return hashing.digest(list(map(hashing.file_hash, with_info(members))))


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
    folder = locations.set_folder(name)
    # A folder that was reached through a link need not have the name that its files have.
    named = [info.stem for info in folder.glob("*.info")]
    stem = named[0] if len(named) == 1 else folder.name
    matches = (re.fullmatch(re.escape(stem) + r"_(\d{4}|[1-9]\d{4,})\.dat", path.name) for path in folder.iterdir())
    found = {int(match[1]): folder / match[0] for match in matches if match}
    if stem not in named:
        raise StudyError(f"{folder} is not an LHAPDF set: it lacks {stem}.info.")
    if not found:
        hint = " LHAPDF reads no compressed members, so unpack them." if any(folder.glob("*.dat.gz")) else ""
        raise StudyError(f"{folder} is not an LHAPDF set: it should hold {stem}_0000.dat onwards.{hint}")
    return dict(sorted(found.items()))


def replica_files(name: str) -> list[Path]:
    """A Monte Carlo set's replicas. Member 0 is their mean, and the last members may vary parameters such as α_s."""
    found = members(name)
    info = lhapdf_files.info_file(next(iter(found.values())))
    keys = lhapdf_files.read_info(info)
    if "ErrorType" not in keys:
        raise StudyError(f"{info} lacks the key 'ErrorType', and the estimators need 'ErrorType: replicas'.")
    core, *variations = (part.strip() for part in keys["ErrorType"].text.lower().split("+"))
    if core != "replicas":
        raise StudyError(f"{info} has the ErrorType '{keys['ErrorType'].text}', and the estimators need 'replicas'.")
    promised = keys["NumMembers"].integer if "NumMembers" in keys else 0
    end = (promised or max(found) + 1) - sum(map(_members_of_variation, variations))
    replicas = [path for member, path in found.items() if 0 < member < end]
    if len(replicas) < 2:
        why = f" {info.name} counts only the members below {end}." if max(found) >= end else ""
        raise StudyError(f"{info.parent} has {len(replicas)} replicas, and a fit needs at least 2.{why}")
    return replicas


def _members_of_variation(variation: str) -> int:
    """How many members a part of an ErrorType stands for: two for each parameter, or one if it is marked # or $.

    >>> [_members_of_variation(part) for part in ("as", "$mb", "mur*muf")]
    [2, 1, 4]
    """
    return sum(1 if parameter.startswith(("#", "$")) else 2 for parameter in variation.split("*") if parameter)
