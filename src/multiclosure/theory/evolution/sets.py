"""Evolve PDFs from Q0 with HOPPET, in a process of its own, and write them as an LHAPDF set."""

import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from multiclosure.arrays import FloatArray
from multiclosure.processes import call_isolated
from multiclosure.progress import track
from multiclosure.theory import bases, grid
from multiclosure.theory.builtin import parameters as sm
from multiclosure.theory.evolution import hoppet_calls
from multiclosure.theory.evolution.hoppet_calls import Q_MAX
from multiclosure.theory.evolution.qcd import Qcd
from multiclosure.theory.members import Members

X = np.append(grid.nodes(4 * grid.NODES), 1)
"""The fit's nodes with three more between each two, so that LHAPDF's cubic interpolation loses nothing."""

NODES_OF_THE_FIT = slice(0, -1, 4)
"""Where the fit's own nodes are among those."""

PROGRESS = "Evolving the replicas"


class _Evolved(NamedTuple):
    """x·f (members, X, Q knots, partons), the coupling (members, Q knots), and that at the Z mass (members,)."""

    values: FloatArray
    alpha_s: FloatArray
    alpha_s_at_z: FloatArray


def _subgrids(qcd: Qcd) -> list[FloatArray]:
    """Return the Q knots in GeV of the subgrid below the bottom threshold, and of the one above it."""
    return [_q_knots(grid.Q0, qcd.bottom, 12), _q_knots(qcd.bottom, Q_MAX, 38)]


def _q_knots(low: float, high: float, count: int) -> FloatArray:
    """Return scales from `low` to `high` that are even in ln ln(Q/Λ), in which PDFs evolve almost linearly."""
    logarithms = np.geomspace(np.log(low / sm.LAMBDA_QCD), np.log(high / sm.LAMBDA_QCD), count)
    return (sm.LAMBDA_QCD * np.exp(logarithms)).round(6)


def write_set(
    folder: Path, name: str, members: Members, qcd: Qcd, description: str, couplings: FloatArray | None = None
) -> None:
    """Evolve the members of a set, and write them in LHAPDF's format.

    Args:
        folder: An existing folder for the set's files.
        name: The set's name.
        members: Each has x·f (flavours, X) at Q0, on this module's nodes `X`.
        qcd: The parameters of the evolution.
        description: The set's `SetDesc`.
        couplings: Each member's own strong coupling (members,), in place of that in `qcd`.
    """
    partons = bases.of_size(members.values.shape[1] * grid.NODES).to_partons @ members.values
    evolved = call_isolated(_evolve, partons, qcd, couplings, progress=PROGRESS)
    (folder / f"{name}.info").write_text(_info_text(evolved, members, qcd, description))
    for member, values in enumerate(evolved.values):
        values[:, 0] = partons[member].T  # at Q0, the set has the fit's values and not HOPPET's interpolation of them
        pdf_type = "central" if member == 0 else "replica" if members.error_type == "replicas" else "error"
        header = f"PdfType: {pdf_type}\nFormat: lhagrid1\n"
        if couplings is not None:
            header += _as_text(_coupling_keys(evolved, member))
        (folder / f"{name}_{member:04d}.dat").write_text(_member_text(header, values, qcd))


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
        "AlphaS_OrderQCD": qcd.loops - 1,
        "AlphaS_Type": "ipol",
        "AlphaS_Qs": np.concatenate(_subgrids(qcd)).tolist(),
    }
    return _as_text(info | _coupling_keys(evolved, member=0))


def _coupling_keys(evolved: _Evolved, member: int) -> dict[str, object]:
    return {"AlphaS_MZ": evolved.alpha_s_at_z[member], "AlphaS_Vals": evolved.alpha_s[member].tolist()}


def _as_text(keys: Mapping[str, object]) -> str:
    return "".join(f"{key}: {json.dumps(value)}\n" for key, value in keys.items())


def _member_text(header: str, values: FloatArray, qcd: Qcd) -> str:
    """Write a member's x·f (X, Q knots, partons) in the format `lhagrid1`."""
    text = io.StringIO()
    text.write(f"{header}---\n")
    subgrids = np.split(values, [len(_subgrids(qcd)[0])], axis=1)
    for q_knots, subgrid in zip(_subgrids(qcd), subgrids, strict=True):
        np.savetxt(text, [X], "%.12e")
        np.savetxt(text, [q_knots], "%.9e")
        np.savetxt(text, [grid.PARTONS], "%d")
        np.savetxt(text, subgrid.reshape(-1, len(grid.PARTONS)), "%.8e")
        text.write("---\n")
    return text.getvalue()


def _evolve(members: FloatArray, qcd: Qcd, couplings: FloatArray | None) -> _Evolved:
    """Evolve x·f (members, partons, X) from Q0. This starts HOPPET, so it needs a process of its own."""
    import hoppet

    hoppet_calls.start(qcd, step=0.05)
    # The threshold is a knot of both subgrids, and each takes it from its own side.
    four_flavours = np.minimum(_subgrids(qcd)[0], qcd.bottom * (1 - 1e-9))
    five_flavours = np.maximum(_subgrids(qcd)[1], qcd.bottom * (1 + 1e-9))
    scales = np.concatenate([four_flavours, five_flavours]).tolist()

    values = np.zeros((len(members), len(X), len(scales), len(grid.PARTONS)))
    alpha_s = np.zeros((len(members), len(scales) + 1))
    for member in track(range(len(members)), PROGRESS):
        pdf = _interpolated(members[member])
        if couplings is None:
            hoppet.CachedEvolve(pdf)
        else:
            hoppet.Evolve(float(couplings[member]), qcd.scale, qcd.loops, 1.0, pdf, grid.Q0)
        # The last knot is x = 1, where every PDF stays zero.
        values[member, :-1] = [[hoppet.Eval(x, q)[1:-1] for q in scales] for x in X[:-1].tolist()]
        alpha_s[member] = [hoppet.AlphaS(q) for q in (*scales, sm.Z_MASS)]
    return _Evolved(values, alpha_s[:, :-1], alpha_s[:, -1])


def _interpolated(partons: FloatArray) -> hoppet_calls.HoppetFunction:
    """Return the function through x·f (partons, X)."""
    spline = CubicSpline(np.log(X), np.pad(partons.T, [(0, 0), (1, 1)]))  # HOPPET's partons run from antitop to top
    return lambda x, _: spline(np.log(x)).tolist()
