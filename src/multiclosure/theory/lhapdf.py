"""Read members of an LHAPDF set at Q0, with the values that LHAPDF 6.5 gives."""

import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.errors import StudyError
from multiclosure.theory import grid, lhapdf_files
from multiclosure.theory.bases import USUAL, Basis
from multiclosure.theory.lhapdf_files import Key, Knots
from multiclosure.theory.lhapdf_interpolation import EXTRAPOLATORS, INTERPOLATORS, Interpolator

GLUON = 21
Q0_SQUARED = grid.Q0 * grid.Q0

FLOORS = {0: -np.inf, 1: 0.0, 2: 1e-10}
"""The smallest value of x·f for each setting of `ForcePositive`."""

SMALLEST_X_OF_DATA = 1e-6
"""Few data feel a PDF below this x, so extrapolating there is not worth a remark."""


def read(members: Sequence[Path], basis: Basis = USUAL) -> FloatArray:
    """Return x·f (members, flavours, nodes) at Q0 from these files. The usual basis averages charm and anticharm."""
    return basis.from_partons @ read_partons(members, grid.PARTONS, grid.X)


def read_partons(members: Sequence[Path], codes: Sequence[int], x: FloatArray) -> FloatArray:
    """Return x·f (members, codes, x) at Q0. A parton that a set does not have is zero.

    Args:
        members: The members' `.dat` files.
        codes: The partons' PDG codes, with 21 for the gluon.
        x: The momentum fractions (x,).
    """
    info_files = {lhapdf_files.info_file(path) for path in members}
    infos = {path: lhapdf_files.read_info(path) for path in info_files}
    partons = np.empty((len(members), len(codes), len(x)))
    for position, path in enumerate(members):
        header, knots = lhapdf_files.read_member(path)
        keys = infos[lhapdf_files.info_file(path)] | header
        partons[position] = _partons(path, keys, knots, codes, x)
        if position == 0:
            _remark_on_extrapolation(path, knots, x)
    return partons


def _partons(path: Path, keys: Mapping[str, Key], knots: Knots, codes: Sequence[int], x: FloatArray) -> FloatArray:
    """Return one member's x·f (codes, x) at Q0."""
    flavours = _flavours(path, keys, knots)
    floor = _floor(keys)
    with np.errstate(all="ignore"):  # what is not finite is refused below, if it is among the values asked for
        columns = _columns(path, keys, knots, x)
    partons = np.zeros((len(codes), len(x)))
    for row, code in enumerate(codes):
        if code in flavours:
            values = columns[:, knots.codes.index(code)] if code in knots.codes else 0.0
            partons[row] = np.maximum(values, floor)
    if not np.isfinite(partons).all():
        raise StudyError(f"{path} has values at Q0 = {grid.Q0} GeV that are not finite.")
    return partons


def _columns(path: Path, keys: Mapping[str, Key], knots: Knots, x: FloatArray) -> FloatArray:
    """Return x·f (x, partons) at Q0 of the partons in a member's grid, interpolated and extrapolated by its keys."""
    interpolator = Interpolator(knots, _choice(keys, "Interpolator", INTERPOLATORS))
    extrapolator = _choice(keys, "Extrapolator", EXTRAPOLATORS)
    fewest_x = 4 if interpolator.is_cubic else 2
    fewest_q = 4 if interpolator.name == "cubic" else 2
    if len(knots.x) < fewest_x or len(knots.q2) < fewest_q:
        raise StudyError(
            f"{path} has {len(knots.x)} x knots and {len(knots.q2)} Q knots, and the Interpolator "
            f"'{interpolator.name}' needs at least {fewest_x} and {fewest_q}."
        )
    if extrapolator == "nearest":
        return interpolator.nearest(x, Q0_SQUARED)
    if x.max() > knots.x[-1]:
        raise StudyError(
            f"{path} ends at x = {knots.x[-1]:.8g} and is needed up to {x.max():.8g}, "
            f"where the Extrapolator '{extrapolator}' gives no value."
        )
    is_inside = x.min() >= knots.x[0] and knots.q2[0] <= Q0_SQUARED <= knots.q2[-1]
    if extrapolator == "error" and not is_inside:
        raise StudyError(
            f"{path} {_extent(knots)}, and is needed from x = {x.min():.8g} at Q0 = {grid.Q0} GeV. "
            f"'Extrapolator: error' in {keys['Extrapolator'].path.name} forbids going beyond the grid."
        )
    return interpolator.continued(x, Q0_SQUARED)


def _choice(keys: Mapping[str, Key], name: str, options: Sequence[str]) -> str:
    """Return the option that a key chooses. Without the key it is the first, which is LHAPDF's default."""
    if name not in keys:
        return options[0]
    key = keys[name]
    if key.text.lower() not in options:
        raise StudyError(f"{key.path} has the {name} '{key.text}'. LHAPDF knows: {', '.join(options)}.")
    return key.text.lower()


def _floor(keys: Mapping[str, Key]) -> float:
    """Return the smallest value of x·f that a member's `ForcePositive` allows."""
    if "ForcePositive" not in keys:
        return FLOORS[0]
    key = keys["ForcePositive"]
    if key.integer not in FLOORS:
        raise StudyError(f"{key.path} has 'ForcePositive: {key.text}'. LHAPDF knows 0, 1 and 2.")
    return FLOORS[key.integer]


def _flavours(path: Path, keys: Mapping[str, Key], knots: Knots) -> list[int]:
    """Return the codes under `Flavors`. LHAPDF gives zero for any other parton, even one that the grid has."""
    if "Flavors" not in keys:
        raise StudyError(f"{lhapdf_files.info_file(path)} lacks the key 'Flavors', which lists the set's partons.")
    key = keys["Flavors"]
    flavours = [int(code) for code in re.findall(r"(-?\d+)(?:\.\d*)?", key.text)]
    if len(flavours) != len(knots.codes):
        raise StudyError(
            f"{key.path} lists {len(flavours)} Flavors, and the grid in {path.name} has {len(knots.codes)} partons."
        )
    for source, codes in (key.path, flavours), (path, knots.codes):
        if 0 in codes and GLUON not in codes:
            raise StudyError(
                f"{source} gives the gluon the code 0, for which LHAPDF returns a gluon of zero. "
                "Write 21, both under Flavors and in the grids."
            )
    return flavours


def _extent(knots: Knots) -> str:
    return f"starts at x = {knots.x[0]:.8g} and spans Q = {knots.q2[0] ** 0.5:.8g} to {knots.q2[-1] ** 0.5:.8g} GeV"


def _remark_on_extrapolation(path: Path, knots: Knots, x: FloatArray) -> None:
    """Tell the user if predictions will rest on values that nobody has fitted. LHAPDF extrapolates without a word."""
    rounding = 1 + 1e-6
    covers_q0 = knots.q2[0] / rounding <= Q0_SQUARED <= knots.q2[-1] * rounding
    covers_x = knots.x[0] <= max(x.min(), SMALLEST_X_OF_DATA) * rounding
    if not (covers_q0 and covers_x):
        print(
            f"{path} {_extent(knots)}. It is read from x = {x.min():.3g} at Q0 = {grid.Q0} GeV, "
            "so it is extrapolated, as LHAPDF does it.",
            file=sys.stderr,
        )
