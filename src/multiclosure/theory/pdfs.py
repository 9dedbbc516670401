"""PDFs at Q0 on the x grid: the built-in truth, and members of LHAPDF sets."""

import hashlib
import os
import re
import sys
from pathlib import Path

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.errors import StudyError, nearest
from multiclosure.study import LhapdfTruth
from multiclosure.theory import lhapdf

BUILTIN_TRUTH = Path(__file__).parent / "builtin" / "truth.csv"


def builtin_truth() -> FloatArray:
    """One replica fitted to the measured DIS data. `make truth` remakes it."""
    return np.loadtxt(BUILTIN_TRUTH, delimiter=",", skiprows=1, encoding="utf-8")[:, 1:].T


def load_truth(truth: LhapdfTruth | None) -> FloatArray:
    return builtin_truth() if truth is None else lhapdf.read([member_file(truth)])[0]


def truth_hash(truth: LhapdfTruth | None) -> str:
    """What stands for the truth in a key: a hash of its file's content, wherever that lies."""
    return hashlib.sha256((BUILTIN_TRUTH if truth is None else member_file(truth)).read_bytes()).hexdigest()


def member_file(truth: LhapdfTruth) -> Path:
    present = members(truth.lhapdf)
    if truth.member not in present:
        raise StudyError(
            f"The LHAPDF set {truth.lhapdf} has no member {truth.member}: "
            f"it holds {len(present)}, from {min(present)} to {max(present)}."
        )
    return present[truth.member]


def members(name: str) -> dict[int, Path]:
    """The member files of a set, given by folder or name. The set's `.info` may promise more than are there."""
    listed = os.environ.get("LHAPDF_DATA_PATH", "").split(os.pathsep)
    places = [*map(Path, filter(None, listed)), Path(sys.prefix) / "share" / "LHAPDF"]
    # The working directory comes last: a card's bare name must mean the same set wherever the run starts.
    candidates = [*(place / name for place in places), Path(name).expanduser()]
    folder = next((candidate for candidate in candidates if candidate.is_dir()), None)
    if folder is None:
        known = [info.parent.name for place in places for info in place.glob("*/*.info")]
        raise StudyError(
            f"The LHAPDF set '{name}' is not a folder, and is not in {' or '.join(map(str, places))}. "
            f"Give its folder, or add the folder above it to LHAPDF_DATA_PATH. {nearest(name, known)}".strip()
        )
    folder = folder.resolve()
    matches = (re.fullmatch(re.escape(folder.name) + r"_(\d{4})\.dat", path.name) for path in sorted(folder.iterdir()))
    found = {int(match[1]): folder / match[0] for match in matches if match}
    if not found or not (folder / f"{folder.name}.info").is_file():
        raise StudyError(
            f"{folder} is not an LHAPDF set: it should hold {folder.name}.info and {folder.name}_0000.dat onwards."
        )
    return found
