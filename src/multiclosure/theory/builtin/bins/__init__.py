"""What each hadronic dataset measures: its process, bins, fiducial cuts and units."""

import re
from collections.abc import Callable

from multiclosure.theory.builtin.bins import drell_yan, jets, top
from multiclosure.theory.builtin.bins.binning import Bin, Binning

_RECIPES: dict[str, Callable[[Binning], list[Bin]]] = {
    "^DYE": drell_yan.fixed_target,
    "_Z0_.*(49FB|LOMASS|TOT)": drell_yan.z_mass,
    "_Z0_": drell_yan.z_rapidity,
    "_WPWM_": drell_yan.w_lepton,
    "_(WJ|Z0J)_": drell_yan.boson_pt,
    "_PH_": jets.photons,
    "_1JET_": jets.inclusive_jets,
    "_2JET_.*_3D": jets.dijets_by_pt,
    "_2JET_": jets.dijets,
    "_(TTBAR|SINGLETOP)_": top.top_quarks,
}
"""The function that makes a dataset's bins, by a pattern in its name. The first pattern that matches counts."""


def of(name: str) -> list[Bin]:
    """Return the bin of every row of a hadronic dataset, before cuts."""
    recipe = next(recipe for pattern, recipe in _RECIPES.items() if re.search(pattern, name))
    return recipe(Binning(name))
