"""Read members of an LHAPDF set at Q0. neopdf aborts on a malformed file, so it runs in a process of its own."""

import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.errors import StudyError
from multiclosure.theory import grid

SMALLEST_X_NEEDED = 1e-6


def read(members: Sequence[Path]) -> FloatArray:
    """PDFs (members, flavours, nodes). Charm and anticharm are averaged. Below a set's smallest x, x·f is constant."""
    paths = json.dumps(list(map(str, members)))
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
        pdfs.append(grid.FROM_PARTONS @ partons)
    return np.array(pdfs)


def _print_members() -> None:
    from neopdf.pdf import PDF

    for path in json.load(sys.stdin):
        member = PDF.mkPDF_lhapdf_file(path)
        partons = [[member.xfxQ2(code, x, grid.Q0**2) for x in grid.X] for code in grid.PARTONS]
        print(json.dumps([member.x_min(), member.q2_min(), partons]), flush=True)


if __name__ == "__main__":
    _print_members()
