"""Write PDFs at Q0 as a small LHAPDF set, whose knots are the fit's nodes. It is not evolved. And ask LHAPDF."""

import json
import os
import subprocess

import numpy as np
import pytest

from multiclosure.theory import grid

SCALES = (grid.Q0, 2.0, 3.0, 4.0)


def ask_lhapdf(script, given, folder):
    """Run a script that reads `given` and prints its answer as JSON, with LHAPDF itself and the sets in `folder`."""
    if not (python := os.environ.get("MULTICLOSURE_LHAPDF_PYTHON")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("set MULTICLOSURE_LHAPDF_PYTHON to a Python with lhapdf")
    env = os.environ | {"LHAPDF_DATA_PATH": str(folder)}
    return json.loads(subprocess.check_output([python, "-c", script], input=json.dumps(given), env=env, text=True))


def write_set(folder, pdfs, central=None, **keys):
    """`pdfs` (members, flavours, nodes) become the members from 1 on. The .info file, with any `keys`, is last."""
    folder.mkdir(parents=True, exist_ok=True)
    knots = [" ".join(map(repr, each)) for each in ([*grid.X.tolist(), 1.0], SCALES, grid.PARTONS)]
    for member, pdf in enumerate([np.mean(pdfs, axis=0) if central is None else central, *pdfs]):
        partons = np.pad(grid.TO_PARTONS @ pdf, [(0, 0), (0, 1)]).T
        rows = [" ".join(f"{value:.9e}" for value in row) for row in partons for _ in SCALES]
        head = [f"PdfType: {'replica' if member else 'central'}", "Format: lhagrid1", "---"]
        (folder / f"{folder.name}_{member:04}.dat").write_text("\n".join([*head, *knots, *rows, "---", ""]))
    info = {
        "SetDesc": "a test",
        "SetIndex": 0,
        "Format": "lhagrid1",
        "NumMembers": len(pdfs) + 1,
        "Flavors": list(grid.PARTONS),
        "ErrorType": "replicas",
        "XMin": "1.0e-9",
        "XMax": 1.0,
        "QMin": SCALES[0],
        "QMax": SCALES[-1],
        "AlphaS_Type": "ipol",
        "AlphaS_Qs": list(SCALES),
        "AlphaS_Vals": [0.33, 0.3, 0.25, 0.23],
    }
    (folder / f"{folder.name}.info").write_text("".join(f"{key}: {value}\n" for key, value in (info | keys).items()))
