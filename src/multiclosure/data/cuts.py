"""The kinematic cuts that validphys 4.1.5 makes, NNPDF4.0's on positivity, and those that a card adds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from multiclosure.arrays import BoolArray, FloatArray, IntArray
from multiclosure.card.data import Cuts, DatasetInput
from multiclosure.data import catalogue
from multiclosure.errors import StudyError, nearest

Points = Mapping[str, FloatArray]
"""The kinematic variables of every row, with its `index` and, for a measurement, its `value`."""
Rule = Callable[[Points], BoolArray]

NNLO = 2
MAX_TAU = 0.08
"""The largest M²/s that is kept in fixed-target Drell-Yan."""


@dataclass(frozen=True)
class Conditions:
    """What a study's cuts depend on: the bounds on DIS, and the theory's order and heavy-quark scheme."""

    q2min: float = Cuts().q2min
    w2min: float = Cuts().w2min
    order: int = NNLO
    scheme: str = "FONLL-C"
    fitted_charm: bool = True

    @classmethod
    def of(cls, cuts: Cuts, theory: int | str) -> Self:
        card = catalogue.theory_card(theory if cuts.theory is None else cuts.theory)
        if card is None:
            return cls(cuts.q2min, cuts.w2min)
        return cls(cuts.q2min, cuts.w2min, int(card["PTO"]), card["FNS"], card["IC"] == "1")


def _fixed_target(p: Points) -> BoolArray:
    tau = p["M2"] / p["sqrts"] ** 2
    return (tau <= MAX_TAU) & (np.abs(p["y"]) / (-np.log(tau) / 2) <= 0.663)


def _by_name(*rules: tuple[str, Rule]) -> dict[str, Rule]:
    return {name: rule for names, rule in rules for name in names.split()}


_NORMALISED = {
    "ATLAS_TTBAR_8TEV_LJ": "PTT YT YTTBAR MTTBAR",
    "ATLAS_TTBAR_8TEV_2L": "YTTBAR MTTBAR",
    "ATLAS_TTBAR_13TEV_HADR": "MTTBAR YTTBAR MTTBAR-YTTBAR",
    "ATLAS_TTBAR_13TEV_LJ": "MTTBAR-PTT PTT-YT MTTBAR PTT YT YTTBAR",
    "CMS_TTBAR_8TEV_LJ": "YT YTTBAR",
    "CMS_TTBAR_13TEV_LJ": "MTTBAR YTTBAR MTTBAR-YTTBAR PTT YT",
}
_ALWAYS = _by_name(
    ("DYE866_Z0_800GEV_PXSEC DYE605_Z0_38P8GEV_DW_PXSEC", _fixed_target),
    ("ATLAS_Z0_7TEV_49FB_HIMASS", lambda p: p["m_ll"] <= 200),
    ("ATLAS_Z0_8TEV_LOWMASS_M-Y", lambda p: np.sqrt(p["m_Z2"]) <= 116),
    ("ATLAS_WJ_8TEV_WP-PT ATLAS_WJ_8TEV_WM-PT ATLAS_Z0J_8TEV_PT-M", lambda p: p["pT"] >= 30),
    ("ATLAS_Z0J_8TEV_PT-Y ATLAS_Z0J_13TEV_PT_LL", lambda p: (p["pT"] >= 30) & (p["pT"] <= 150)),
    ("CMS_Z0_7TEV_DIMUON_2D", lambda p: (np.sqrt(p["m_Z2"]) <= 200) & (p["y"] <= 2.2)),
    ("CMS_Z0_13TEV_AFB", lambda p: (p["m_ll"] < 86) | (p["m_ll"] > 96)),
    ("CMS_Z0J_8TEV_PT-Y", lambda p: (p["pT"] >= 30) & (p["pT"] <= 170) & (p["abs_y"] <= 1.6)),
    ("CMS_Z0J_13TEV_PT-M", lambda p: (p["pT"] >= 30) & (p["pT"] <= 170) & (p["m_ll"] >= 76)),
    ("CMS_1JET_8TEV_PTY", lambda p: p["pT"] >= 74),
    ("H1_1JET_319GEV_290PB-1_DIF_PTQ2 H1_2JET_319GEV_290PB-1_DIF_PTQ2", lambda p: p["pT"] ** 2 + p["Q2"] > 100),
    # One bin of a normalised distribution follows from the others.
    (
        " ".join(
            f"{group}_DIF_{each}-NORM" for group, observables in _NORMALISED.items() for each in observables.split()
        ),
        lambda p: p["index"] < p["index"].max(),
    ),
    ("CMS_TTBAR_8TEV_2L_DIF_MTTBAR-YT-NORM", lambda p: p["index"] != 8),
    ("NNPDF_POS_2P24GEV_FLL", lambda p: p["x"] > 5e-7),
    ("NNPDF_POS_2P24GEV_F2C", lambda p: p["x"] < 0.74),
    (" ".join(name for name in catalogue.POSITIVITY if "_X" in name), lambda p: p["x"] > 0.1),
)
_FROM_NNLO = _by_name(
    ("D0_WPWM_1P96TEV_ASY", lambda p: np.abs(p["value"]) >= 0.03),
    ("LHCB_WPWM_7TEV_MUON_Y LHCB_Z0_7TEV_MUON_Y LHCB_DY_7TEV_MUON_Y", lambda p: p["y"] >= 2.25),
    ("LHCB_WPWM_8TEV_MUON_Y LHCB_Z0_8TEV_MUON_Y LHCB_DY_8TEV_MUON_Y", lambda p: p["y"] >= 2.25),
    ("LHCB_Z0_13TEV_DIMUON-Y LHCB_Z0_13TEV_DIELECTRON-Y", lambda p: p["y"] >= 2.2),
)
_BELOW_NNLO = _by_name(
    ("CMS_Z0_7TEV_DIMUON_2D", lambda p: np.sqrt(p["m_Z2"]) >= 30), ("ATLAS_Z0_7TEV_LOMASS_M", lambda p: p["index"] >= 2)
)
CHARM = "HERA_NC_318GEV_EAVG_CHARM-SIGMARED"


def _nnpdf_rules(name: str, conditions: Conditions) -> list[Rule]:
    of_this_order = _FROM_NNLO if conditions.order >= NNLO else _BELOW_NNLO
    rules = [table[name] for table in (_ALWAYS, of_this_order) if name in table]
    if name == CHARM and conditions.scheme in ("FONLL-C", "FONLL-E") and conditions.fitted_charm:
        rules.append(lambda p: p["Q2"] > 8)
    if name == CHARM and conditions.scheme == "FONLL-A":
        rules.append(lambda p: (p["Q2"] > 4) & ((p["Q2"] > 10) | (p["x"] > 1e-3)))
    return rules


def passing(entry: DatasetInput, conditions: Conditions, points: Points) -> BoolArray:
    """Whether each row of a dataset or constraint set passes NNPDF's cuts and the card's."""
    name, count = entry.dataset, len(points["index"])
    if entry.drop and max(entry.drop) >= count:
        raise StudyError(f"drop: {name} has no row {max(entry.drop)}. Its rows run from 0 to {count - 1}.")
    keep = ~np.isin(points["index"], entry.drop)
    if catalogue.is_dis(entry):
        if not {"x", "Q2"} <= points.keys():
            raise StudyError(f"{name} is a DIS dataset, and its kinematics lack x or Q2, which the DIS cuts need.")
        w2 = points["Q2"] * (1 - points["x"]) / points["x"]
        keep &= (points["Q2"] > conditions.q2min) & (w2 > conditions.w2min)
    for rule in _nnpdf_rules(name, conditions) if entry.nnpdf_cuts else ():
        keep &= rule(points)
    for variable, bounds in (entry.cuts or {}).items():
        if variable not in points:
            raise StudyError(f"{name} has no variable '{variable}' to cut on. {nearest(variable, points)}")
        if bounds.min is not None:
            keep &= points[variable] >= bounds.min
        if bounds.max is not None:
            keep &= points[variable] <= bounds.max
    return keep


def kept_rows(entry: DatasetInput, conditions: Conditions, points: Points) -> IntArray:
    if not (keep := passing(entry, conditions, points)).any():
        raise StudyError(f"No point of {entry.dataset} passes the cuts. Loosen them, or leave the dataset out.")
    return np.flatnonzero(keep)
