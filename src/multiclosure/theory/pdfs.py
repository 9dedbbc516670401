"""PDFs at Q0 on the x grid: the built-in truth, and members of LHAPDF sets."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from multiclosure import hashing
from multiclosure.arrays import FloatArray
from multiclosure.card.data import Truth
from multiclosure.errors import StudyError
from multiclosure.theory import lhapdf, lhapdf_files, locations
from multiclosure.theory.bases import USUAL, Basis
from multiclosure.theory.members import ONE_SIGMA_PERCENT, ErrorType

BUILTIN_TRUTH = Path(__file__).parent / "builtin" / "truth.csv"


def builtin_truth(basis: Basis = USUAL) -> FloatArray:
    """Return the built-in truth (flavours, nodes): one replica fitted to the measured data. `make truth` remakes it."""
    x_and_flavours = np.loadtxt(BUILTIN_TRUTH, delimiter=",", skiprows=1, encoding="utf-8")
    pdf = x_and_flavours[:, 1:].T
    if basis is USUAL:
        return pdf
    return np.vstack([pdf, pdf[USUAL.flavours.index("V")]])  # It has no charm asymmetry, so V15 is V.


def load_truth(truth: Truth, basis: Basis = USUAL) -> FloatArray:
    """Return the PDF x·f (flavours, nodes) at Q0 that a card names as its truth."""
    if truth.lhapdf is None:
        return builtin_truth(basis)
    return lhapdf.read([member_file(truth)], basis)[0]


def truth_hash(truth: Truth) -> str:
    """Return what stands for the truth in a key: a hash of its file's content, wherever that lies."""
    if truth.parameters:
        return hashing.file_hash(Path(truth.parameters))
    if truth.lhapdf is None:
        return hashing.file_hash(BUILTIN_TRUTH)
    return members_hash([member_file(truth)])


def with_info(members: list[Path]) -> list[Path]:
    """Return the files of these members of one set, followed by its `.info` file, which says how they are read."""
    return [*members, lhapdf_files.info_file(members[0])]


def members_hash(members: list[Path]) -> str:
    """Return a hash of the content of these members of one set, and of its `.info` file."""
    return hashing.digest([hashing.file_hash(path) for path in with_info(members)])


def member_file(truth: Truth) -> Path:
    """Return the file of the LHAPDF member that a card names as its truth."""
    present = members(str(truth.lhapdf))
    if truth.member not in present:
        raise StudyError(
            f"The LHAPDF set {truth.lhapdf} has no member {truth.member}: "
            f"it holds {len(present)}, from {min(present)} to {max(present)}."
        )
    return present[truth.member]


def members(name: str) -> dict[int, Path]:
    """Return the member files of a set, given by its folder or its name, by their numbers in rising order.

    These are the files that are there. The set's `.info` may promise more.
    """
    folder = locations.set_folder(name)
    # A folder that was reached through a link need not have the name that its files have.
    info_stems = [info.stem for info in folder.glob("*.info")]
    stem = info_stems[0] if len(info_stems) == 1 else folder.name
    if stem not in info_stems:
        raise StudyError(f"{folder} is not an LHAPDF set: it lacks {stem}.info.")
    member_name = re.compile(re.escape(stem) + r"_(?P<number>\d{4}|[1-9]\d{4,})\.dat")
    paths = {}
    for path in folder.iterdir():
        match = member_name.fullmatch(path.name)
        if match:
            paths[int(match["number"])] = path
    if not paths:
        hint = " LHAPDF reads no compressed members, so unpack them." if any(folder.glob("*.dat.gz")) else ""
        raise StudyError(f"{folder} is not an LHAPDF set: it should hold {stem}_0000.dat onwards.{hint}")
    return dict(sorted(paths.items()))


@dataclass(frozen=True)
class ErrorSet:
    """The `files` that give a set's uncertainty, with its `error_type` and, if it is Hessian, its `confidence` level.

    A Monte Carlo set's files lack member 0, which is only their mean. Any last members that vary parameters such as
    α_s are left out too.
    """

    files: list[Path]
    error_type: ErrorType
    confidence: float = ONE_SIGMA_PERCENT


def error_set(name: str) -> ErrorSet:
    """Find the members that give the uncertainty of a set, which is given by its folder or its name."""
    paths = members(name)
    info = lhapdf_files.info_file(paths[min(paths)])
    keys = lhapdf_files.read_info(info)
    known = "'replicas', 'hessian' or 'symmhessian'"
    if "ErrorType" not in keys:
        raise StudyError(f"{info} lacks the key 'ErrorType', and the estimators need {known}.")
    error_type, *variations = [part.strip() for part in keys["ErrorType"].text.lower().split("+")]
    n_promised = keys["NumMembers"].integer if "NumMembers" in keys else 0
    n_members = n_promised or max(paths) + 1
    end = n_members - sum(_members_of_variation(variation) for variation in variations)
    match error_type:
        case "replicas":
            return ErrorSet(_replica_files(paths, end, info), error_type)
        case "hessian" | "symmhessian":
            return ErrorSet(_hessian_files(paths, end, info, error_type), error_type, _confidence(keys))
    raise StudyError(f"{info} has the ErrorType '{keys['ErrorType'].text}', and the estimators need {known}.")


def _replica_files(paths: Mapping[int, Path], end: int, info: Path) -> list[Path]:
    replicas = [path for member, path in paths.items() if 0 < member < end]
    if len(replicas) < 2:
        why = f" {info.name} counts only the members below {end}." if max(paths) >= end else ""
        raise StudyError(f"{info.parent} has {len(replicas)} replicas, and a fit needs at least 2.{why}")
    return replicas


def _hessian_files(paths: Mapping[int, Path], end: int, info: Path, error_type: str) -> list[Path]:
    """Unlike a replica, an eigenvector that is missing would make the uncertainty too small."""
    if end < 2:
        raise StudyError(f"{info.parent} has no member but its central one, and so no uncertainty.")
    if error_type == "hessian" and end % 2 == 0:
        raise StudyError(f"{info} has the ErrorType 'hessian', whose members come in pairs, and it counts {end - 1}.")
    for member in range(end):
        if member not in paths:
            raise StudyError(f"{info.parent} lacks member {member}, and a Hessian set needs all of its {end}.")
    return [paths[member] for member in range(end)]


def _confidence(keys: Mapping[str, lhapdf_files.Key]) -> float:
    """As in LHAPDF, a set that states no level is taken to be at one standard deviation."""
    if "ErrorConfLevel" not in keys:
        return ONE_SIGMA_PERCENT
    key = keys["ErrorConfLevel"]
    if not (re.fullmatch(r"\d+\.?\d*(e[+-]?\d+)?", key.text, re.IGNORECASE) and 1 < float(key.text) < 100):
        raise StudyError(f"{key.path} has 'ErrorConfLevel: {key.text}'. It must be in per cent, as in 68 or 90.")
    return float(key.text)


def _members_of_variation(variation: str) -> int:
    """Count the members that a part of an ErrorType stands for: two for each parameter, or one if it is marked # or $.

    >>> [_members_of_variation(part) for part in ("as", "$mb", "mur*muf")]
    [2, 1, 4]
    """
    return sum(1 if parameter.startswith(("#", "$")) else 2 for parameter in variation.split("*") if parameter)
