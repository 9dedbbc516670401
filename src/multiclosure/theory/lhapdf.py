"""Read members of an LHAPDF set at Q0. neopdf aborts on a malformed file, so it runs in a process of its own."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.errors import StudyError
from multiclosure.theory import grid

SMALLEST_X_NEEDED = 1e-6


def read(members: Sequence[Path]) -> FloatArray:
    """PDFs (members, flavours, nodes). Charm and anticharm are averaged."""
    return grid.FROM_PARTONS @ read_partons(members, grid.PARTONS, grid.X)


def read_partons(members: Sequence[Path], codes: Sequence[int], x: FloatArray) -> FloatArray:
    """x·f (members, codes, x)."""
    paths = json.dumps([list(map(str, members)), codes, x.tolist()])
    lines = subprocess.run(
        [sys.executable, "-m", __name__], input=paths, capture_output=True, text=True
    ).stdout.splitlines()
    if len(lines) < len(members):
        raise StudyError(f"{members[len(lines)]}, or the .info file beside it, is cut short or is not valid LHAPDF.")
    pdfs = []
    for path, (x_min, q2_min, partons) in zip(members, map(json.loads, lines), strict=True):
        # Beyond the edge of a grid, neopdf repeats the edge without a word.
        if q2_min > grid.Q0**2 * (1 + 1e-6):
            raise StudyError(f"{path} starts at Q = {q2_min**0.5:.4g} GeV, above Q0 = {grid.Q0} GeV.")
        if x_min > SMALLEST_X_NEEDED * (1 + 1e-6):
            raise StudyError(f"{path} starts at x = {x_min:.3g}, and is needed from {SMALLEST_X_NEEDED:g}.")
        if not np.isfinite(partons).all():
            raise StudyError(f"{path} has values at Q0 = {grid.Q0} GeV that are not finite.")
        pdfs.append(partons)
    return np.array(pdfs)


def _continued(edge: FloatArray, steps: FloatArray) -> FloatArray:
    """LHAPDF's default continuation of values (codes, 2) at the first two knots, to so many of their steps in ln x:
    a power law where both exceed 1e-3, and otherwise a straight line."""
    first, second = edge[:, :1], edge[:, 1:]
    positive = (edge > 1e-3).all(axis=1, keepdims=True)
    growth = np.divide(second, first, out=np.ones_like(first), where=positive)
    return np.where(positive, first * growth**steps, first + (second - first) * steps)


def _completed(member: Path, scratch: Path) -> str:
    """The member in a set whose .info has the keys that neopdf insists on, and that LHAPDF lets a set leave out."""
    name = member.parent.name
    info = (member.parent / f"{name}.info").read_bytes()
    added = (b"%s %s\n" % pair for pair in ((b"SetIndex:", b"0"), (b"SetDesc:", b"none")) if pair[0] not in info)
    (folder := scratch / name).mkdir()
    (folder / f"{name}.info").write_bytes(info + b"\n" + b"".join(added))
    (folder / member.name).symlink_to(member)
    return str(folder / member.name)


def _print_members() -> None:
    from neopdf.pdf import PDF, GridParams

    paths, codes, xs = json.load(sys.stdin)
    for path in paths:
        with tempfile.TemporaryDirectory() as scratch:
            member = PDF.mkPDF_lhapdf_file(_completed(Path(path), Path(scratch)))
        knots = member.subgrid_knots(GridParams.X, 0)[:2]
        values = np.array([[member.xfxQ2(code, x, grid.Q0**2) for x in [*knots, *xs]] for code in codes])
        steps = np.log(np.divide(xs, knots[0])) / np.log(knots[1] / knots[0])
        partons = np.where(steps < 0, _continued(values[:, :2], np.minimum(steps, 0)), values[:, 2:])
        print(json.dumps([member.x_min(), member.q2_min(), partons.tolist()]), flush=True)


if __name__ == "__main__":
    _print_members()
