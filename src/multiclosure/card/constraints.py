"""The constraint sets of NNPDF's methods, by their names in nnpdf-data."""

NNPDF40_POSITIVITY = tuple(
    f"NNPDF_POS_2P24GEV_{observable}"
    for group in ("F2U F2D F2S FLL F2C", "DYU DYD DYS", "XUQ XUB XDQ XDB XSQ XSB XGL")
    for observable in group.split()
)
"""Structure functions, Drell-Yan cross sections and the light partons, at Q² = 5 GeV²."""

NNPDF41_POSITIVITY = tuple(
    f"NNPDF_POS_100GEV_X{parton}" for parton in ("UQ", "UB", "DQ", "DB", "SQ", "SB", "CQ", "CB", "GL")
)
"""Nine partons at Q = 100 GeV."""

POSITIVITY_OF = {"nnpdf40": NNPDF40_POSITIVITY, "nnpdf41": NNPDF41_POSITIVITY}
"""The positivity sets of each `model.preset`."""

INTEGRABILITY = ("NNPDF_INTEG_3GEV_XT3", "NNPDF_INTEG_3GEV_XT8")
