"""Evolve PDFs from Q0 with HOPPET, in a process of its own, and write them as an LHAPDF set."""

import io
import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from scipy.interpolate import CubicSpline

from multiclosure.arrays import FloatArray
from multiclosure.data import catalogue
from multiclosure.errors import StudyError
from multiclosure.processes import call_isolated
from multiclosure.progress import track
from multiclosure.theory import grid
from multiclosure.theory.builtin import parameters as sm

Q_MAX = 1e5
X = np.append(grid.nodes(4 * grid.NODES), 1)
"""The fit's nodes with three more between each two, so that LHAPDF's cubic interpolation loses nothing."""

PROGRESS = "Evolving the replicas"


@dataclass(frozen=True)
class Qcd:
    loops: int = 3
    alpha_s: float = sm.ALPHA_S
    scale: float = sm.ALPHA_S_SCALE
    charm: float = sm.CHARM_MASS
    bottom: float = sm.BOTTOM_MASS

    @classmethod
    def of(cls, theory: int | str) -> Self:
        """The parameters in an NNPDF theory's card. Any other theory is taken to have NNPDF4.0's."""
        card = catalogue.theory_card(theory)
        if card is None:
            if theory != "builtin":
                print(
                    f"The theory {theory} has no card in nnpdf-data, so the evolution is NNPDF4.0's.", file=sys.stderr
                )
            return cls()
        usual = {"QED": 0, "XIF": 1, "kcThr": 1, "kbThr": 1}
        odd = [key for key, value in usual.items() if float(card.get(key, value)) != value]
        if odd or int(card["PTO"]) > 2 or card.get("HQ", "POLE") != "POLE":
            raise StudyError(
                f"The export evolves up to NNLO, with pole masses and no QED or scale variation, which is not the "
                f"evolution of theory {theory}."
            )
        return cls(int(card["PTO"]) + 1, *(float(card[key]) for key in ("alphas", "Qref", "mc", "mb")))

    @property
    def scales(self) -> list[FloatArray]:
        """The Q nodes below and above the bottom threshold, even in ln ln Q."""
        spans = (grid.Q0, self.bottom, 12), (self.bottom, Q_MAX, 38)
        return [
            (0.25 * np.exp(np.geomspace(np.log(a / 0.25), np.log(b / 0.25), count))).round(6) for a, b, count in spans
        ]


def write_set(folder: Path, name: str, replicas: FloatArray, qcd: Qcd, description: str) -> None:
    """Write x·f (replicas, flavours, X) into `folder` as members 1 onwards, with their mean as member 0."""
    members = grid.TO_PARTONS @ np.concatenate([replicas.mean(axis=0, keepdims=True), replicas])
    evolved = call_isolated(_evolve, members, qcd, progress=PROGRESS)
    scales = np.concatenate(qcd.scales)
    info = {
        "SetDesc": description,
        "SetIndex": 0,
        "Format": "lhagrid1",
        "DataVersion": 1,
        "NumMembers": len(members),
        "Particle": 2212,
        "Flavors": list(grid.PARTONS),
        "OrderQCD": qcd.loops - 1,
        "FlavorScheme": "variable",
        "NumFlavors": 5,
        "ErrorType": "replicas",
        "XMin": grid.X_MIN,
        "XMax": 1.0,
        "QMin": grid.Q0,
        "QMax": Q_MAX,
        "MZ": sm.Z_MASS,
        **dict.fromkeys(["MUp", "MDown", "MStrange"], 0.0),
        "MCharm": qcd.charm,
        "MBottom": qcd.bottom,
        "MTop": sm.TOP_MASS,
        "AlphaS_MZ": float(evolved["alpha_s"][-1]),
        "AlphaS_OrderQCD": qcd.loops - 1,
        "AlphaS_Type": "ipol",
        "AlphaS_Qs": scales.tolist(),
        "AlphaS_Vals": evolved["alpha_s"][:-1].tolist(),
    }
    (folder / f"{name}.info").write_text("".join(f"{key}: {json.dumps(value)}\n" for key, value in info.items()))
    for member, values in enumerate(evolved["values"]):
        values[:, 0] = members[member].T  # at Q0, the fit's own values
        text = io.StringIO()
        text.write(f"PdfType: {'replica' if member else 'central'}\nFormat: lhagrid1\n---\n")
        for q, block in zip(qcd.scales, np.split(values, [len(qcd.scales[0])], axis=1), strict=True):
            for line, style in (X, "%.12e"), (q, "%.9e"), (grid.PARTONS, "%d"):
                np.savetxt(text, np.atleast_2d(line), style)
            np.savetxt(text, block.reshape(-1, len(grid.PARTONS)), "%.8e")
            text.write("---\n")
        (folder / f"{name}_{member:04d}.dat").write_text(text.getvalue())


def _evolve(members: FloatArray, qcd: Qcd) -> dict[str, FloatArray]:
    import hoppet

    hoppet.SetPoleMassVFN(qcd.charm, qcd.bottom, 1e9)
    hoppet.StartExtended(21.0, 0.05, 1.6, Q_MAX, 0.02, qcd.loops, -6, hoppet.factscheme_MSbar)
    hoppet.PreEvolve(qcd.alpha_s, qcd.scale, qcd.loops, 1.0, grid.Q0)
    # The threshold is a node of both parts, and each takes it from its own side.
    below, above = qcd.scales
    scales = np.concatenate(
        [np.minimum(below, qcd.bottom * (1 - 1e-9)), np.maximum(above, qcd.bottom * (1 + 1e-9))]
    ).tolist()
    values = np.zeros((len(members), len(X), len(scales), len(grid.PARTONS)))
    for member in track(range(len(values)), PROGRESS):
        spline = CubicSpline(np.log(X), np.pad(members[member].T, [(0, 0), (1, 1)]))
        hoppet.CachedEvolve(lambda x, _, spline=spline: spline(np.log(x)).tolist())
        values[member, :-1] = [[hoppet.Eval(x, q)[1:-1] for q in scales] for x in X[:-1].tolist()]
    return {"values": values, "alpha_s": np.array([hoppet.AlphaS(q) for q in [*scales, sm.Z_MASS]])}
