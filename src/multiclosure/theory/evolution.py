"""Evolve PDFs from Q0 with HOPPET, in a process of its own, and write them as an LHAPDF set."""

import io
import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from scipy.interpolate import CubicSpline

from multiclosure.arrays import FloatArray
from multiclosure.data import catalogue
from multiclosure.errors import StudyError
from multiclosure.processes import call_isolated
from multiclosure.progress import track
from multiclosure.theory import bases, grid
from multiclosure.theory.builtin import parameters as sm
from multiclosure.theory.members import Members

Q_MAX = 1e5
"""The highest scale of a written set, in GeV."""

X = np.append(grid.nodes(4 * grid.NODES), 1)
"""The fit's nodes with three more between each two, so that LHAPDF's cubic interpolation loses nothing."""

PROGRESS = "Evolving the replicas"

_SUPPORTED_SETTINGS = {"QED": 0, "XIF": 1, "kcThr": 1, "kbThr": 1}
"""What an NNPDF theory's card must have: no QED, no scale variation, and thresholds at the quarks' masses."""


@dataclass(frozen=True)
class Qcd:
    """The parameters of the evolution. The defaults are those of NNPDF4.0.

    Attributes:
        loops: The number of loops, which is 3 at NNLO.
        alpha_s: The strong coupling at `scale`.
        scale: The scale at which the coupling is given, in GeV.
        charm: The charm quark's pole mass, in GeV.
        bottom: The bottom quark's pole mass, in GeV.
    """

    loops: int = 3
    alpha_s: float = sm.ALPHA_S
    scale: float = sm.ALPHA_S_SCALE
    charm: float = sm.CHARM_MASS
    bottom: float = sm.BOTTOM_MASS

    @classmethod
    def of(cls, theory: int | str) -> Self:
        """Return the parameters in an NNPDF theory's card. Any other theory is taken to have NNPDF4.0's."""
        card = catalogue.theory_card(theory)
        if card is None:
            print(f"The theory {theory} has no card in nnpdf-data, so the evolution is NNPDF4.0's.", file=sys.stderr)
            return cls()
        is_supported = all(float(card.get(key, value)) == value for key, value in _SUPPORTED_SETTINGS.items())
        if not is_supported or int(card["PTO"]) > 2 or card.get("HQ", "POLE") != "POLE":
            raise StudyError(
                f"The export evolves up to NNLO, with pole masses and no QED or scale variation, which is not the "
                f"evolution of theory {theory}."
            )
        return cls(
            loops=int(card["PTO"]) + 1,
            alpha_s=float(card["alphas"]),
            scale=float(card["Qref"]),
            charm=float(card["mc"]),
            bottom=float(card["mb"]),
        )

    @property
    def scales(self) -> list[FloatArray]:
        """The Q knots in GeV of the subgrid below the bottom threshold, and of the one above it."""
        return [_q_knots(grid.Q0, self.bottom, 12), _q_knots(self.bottom, Q_MAX, 38)]


class _Evolved(NamedTuple):
    """x·f (members, X, Q knots, partons), the coupling (Q knots,) on the same knots, and the coupling at the Z mass."""

    values: FloatArray
    alpha_s: FloatArray
    alpha_s_at_z: float


def _q_knots(low: float, high: float, count: int) -> FloatArray:
    """Return scales from `low` to `high` that are even in ln ln(Q/Λ), in which PDFs evolve almost linearly."""
    logarithms = np.geomspace(np.log(low / sm.LAMBDA_QCD), np.log(high / sm.LAMBDA_QCD), count)
    return (sm.LAMBDA_QCD * np.exp(logarithms)).round(6)


def write_set(folder: Path, name: str, members: Members, qcd: Qcd, description: str) -> None:
    """Evolve the members of a set, and write them in LHAPDF's format.

    Args:
        folder: An existing folder for the set's files.
        name: The set's name.
        members: Each has x·f (flavours, X) at Q0, on this module's nodes `X`.
        qcd: The parameters of the evolution.
        description: The set's `SetDesc`.
    """
    partons = bases.of_size(members.values.shape[1] * grid.NODES).to_partons @ members.values
    evolved = call_isolated(_evolve, partons, qcd, progress=PROGRESS)
    (folder / f"{name}.info").write_text(_info_text(evolved, members, qcd, description))
    for member, values in enumerate(evolved.values):
        values[:, 0] = partons[member].T  # at Q0, the set has the fit's values and not HOPPET's interpolation of them
        pdf_type = "central" if member == 0 else "replica" if members.error_type == "replicas" else "error"
        (folder / f"{name}_{member:04d}.dat").write_text(_member_text(pdf_type, values, qcd))


def _info_text(evolved: _Evolved, members: Members, qcd: Qcd, description: str) -> str:
    info = {
        "SetDesc": description,
        "SetIndex": 0,
        "Format": "lhagrid1",
        "DataVersion": 1,
        "NumMembers": len(evolved.values),
        "Particle": 2212,
        "Flavors": list(grid.PARTONS),
        "OrderQCD": qcd.loops - 1,
        "FlavorScheme": "variable",
        "NumFlavors": 5,
        "ErrorType": members.error_type,
        **({} if members.error_type == "replicas" else {"ErrorConfLevel": members.confidence}),
        "XMin": grid.X_MIN,
        "XMax": 1.0,
        "QMin": grid.Q0,
        "QMax": Q_MAX,
        "MZ": sm.Z_MASS,
        "MUp": 0.0,
        "MDown": 0.0,
        "MStrange": 0.0,
        "MCharm": qcd.charm,
        "MBottom": qcd.bottom,
        "MTop": sm.TOP_MASS,
        "AlphaS_MZ": evolved.alpha_s_at_z,
        "AlphaS_OrderQCD": qcd.loops - 1,
        "AlphaS_Type": "ipol",
        "AlphaS_Qs": np.concatenate(qcd.scales).tolist(),
        "AlphaS_Vals": evolved.alpha_s.tolist(),
    }
    return "".join(f"{key}: {json.dumps(value)}\n" for key, value in info.items())


def _member_text(pdf_type: str, values: FloatArray, qcd: Qcd) -> str:
    """Write a member's x·f (X, Q knots, partons) in the format `lhagrid1`."""
    text = io.StringIO()
    text.write(f"PdfType: {pdf_type}\nFormat: lhagrid1\n---\n")
    subgrids = np.split(values, [len(qcd.scales[0])], axis=1)
    for q_knots, subgrid in zip(qcd.scales, subgrids, strict=True):
        np.savetxt(text, [X], "%.12e")
        np.savetxt(text, [q_knots], "%.9e")
        np.savetxt(text, [grid.PARTONS], "%d")
        np.savetxt(text, subgrid.reshape(-1, len(grid.PARTONS)), "%.8e")
        text.write("---\n")
    return text.getvalue()


def _evolve(members: FloatArray, qcd: Qcd) -> _Evolved:
    """Evolve x·f (members, partons, X) from Q0. This starts HOPPET, so it needs a process of its own."""
    import hoppet

    hoppet.SetPoleMassVFN(qcd.charm, qcd.bottom, 1e9)  # top is out of reach, so there are at most five flavours
    # Arguments: ln(1/x) range and step, Q range and ln ln Q step, loops, interpolation order, scheme.
    hoppet.StartExtended(21.0, 0.05, 1.6, Q_MAX, 0.02, qcd.loops, -6, hoppet.factscheme_MSbar)
    hoppet.PreEvolve(qcd.alpha_s, qcd.scale, qcd.loops, 1.0, grid.Q0)
    # The threshold is a knot of both subgrids, and each takes it from its own side.
    four_flavours = np.minimum(qcd.scales[0], qcd.bottom * (1 - 1e-9))
    five_flavours = np.maximum(qcd.scales[1], qcd.bottom * (1 + 1e-9))
    scales = np.concatenate([four_flavours, five_flavours]).tolist()

    values = np.zeros((len(members), len(X), len(scales), len(grid.PARTONS)))
    for member in track(range(len(members)), PROGRESS):
        with_top = np.pad(members[member].T, [(0, 0), (1, 1)])  # HOPPET's partons run from antitop to top
        spline = CubicSpline(np.log(X), with_top)
        hoppet.CachedEvolve(lambda x, _, spline=spline: spline(np.log(x)).tolist())
        # The last knot is x = 1, where every PDF stays zero.
        values[member, :-1] = [[hoppet.Eval(x, q)[1:-1] for q in scales] for x in X[:-1].tolist()]
    return _Evolved(values, np.array([hoppet.AlphaS(q) for q in scales]), float(hoppet.AlphaS(sm.Z_MASS)))
