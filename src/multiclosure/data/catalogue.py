"""The datasets and constraints that a card may name, and where nnpdf-data keeps their files."""

import functools
import importlib.util
from pathlib import Path
from typing import Any

import yaml

from multiclosure.errors import StudyError, nearest
from multiclosure.study import Study

DATASETS = {
    "NMC_NC_NOTFIXED_EM-F2": "NMC F2 d/p",
    "NMC_NC_NOTFIXED_P_EM-SIGMARED": "NMC NC p",
    "SLAC_NC_NOTFIXED_P_EM-F2": "SLAC F2 p",
    "SLAC_NC_NOTFIXED_D_EM-F2": "SLAC F2 d",
    "BCDMS_NC_NOTFIXED_P_EM-F2": "BCDMS F2 p",
    "BCDMS_NC_NOTFIXED_D_EM-F2": "BCDMS F2 d",
    "CHORUS_CC_NOTFIXED_PB_NU-SIGMARED": "CHORUS CC neutrino",
    "CHORUS_CC_NOTFIXED_PB_NB-SIGMARED": "CHORUS CC antineutrino",
    "NUTEV_CC_NOTFIXED_FE_NU-SIGMARED": "NuTeV dimuon, neutrino",
    "NUTEV_CC_NOTFIXED_FE_NB-SIGMARED": "NuTeV dimuon, antineutrino",
    "HERA_NC_318GEV_EM-SIGMARED": "HERA NC e⁻p 318 GeV",
    "HERA_NC_225GEV_EP-SIGMARED": "HERA NC e⁺p 225 GeV",
    "HERA_NC_251GEV_EP-SIGMARED": "HERA NC e⁺p 251 GeV",
    "HERA_NC_300GEV_EP-SIGMARED": "HERA NC e⁺p 300 GeV",
    "HERA_NC_318GEV_EP-SIGMARED": "HERA NC e⁺p 318 GeV",
    "HERA_CC_318GEV_EM-SIGMARED": "HERA CC e⁻p",
    "HERA_CC_318GEV_EP-SIGMARED": "HERA CC e⁺p",
    "HERA_NC_318GEV_EAVG_CHARM-SIGMARED": "HERA charm",
    "HERA_NC_318GEV_EAVG_BOTTOM-SIGMARED": "HERA bottom",
}
"""The DIS datasets of NNPDF4.0, each with its label in figures."""

POSITIVITY = tuple(
    f"NNPDF_POS_2P24GEV_{observable}"
    for group in ("F2U F2D F2S FLL F2C", "DYU DYD DYS", "XUQ XUB XDQ XDB XSQ XSB XGL")
    for observable in group.split()
)
INTEGRABILITY = ("NNPDF_INTEG_3GEV_XT3", "NNPDF_INTEG_3GEV_XT8")


def _package() -> Path:
    # Found and not imported: importing nnpdf_data loads pandas, which planning must not.
    spec = importlib.util.find_spec("nnpdf_data")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("nnpdf-data is not installed")
    return Path(spec.origin).parent


def folder(name: str) -> Path:
    """The folder that holds a dataset's files."""
    return _package() / "commondata" / name.rsplit("_", 1)[0]


def read_yaml(path: Path) -> Any:
    """Parse a file of nnpdf-data, leaving each scalar as text.

    nnpdf-data's own reader is written in Python, and takes a minute over the DIS uncertainties.
    """
    return yaml.load(path.read_bytes(), Loader=yaml.CBaseLoader)


@functools.cache
def metadata(name: str, variant: str | None = None) -> dict[str, Any]:
    """A dataset's entry in its `metadata.yaml`, with the keys that the variant replaces."""
    observables = read_yaml(folder(name) / "metadata.yaml")["implemented_observables"]
    entry = next(entry for entry in observables if entry["observable_name"] == name.rsplit("_", 1)[1])
    return entry if variant is None else entry | entry["variants"][variant]


def cfactors(name: str) -> list[str]:
    """The corrections to the theory that nnpdf-data has for a dataset, as `cfac` names them."""
    table = metadata(name)["theory"]["FK_tables"][0][0]
    return [path.name.split("_")[1] for path in (_package() / "cfactors").glob(f"CF_???_{table}.dat")]


def constraints(study: Study) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The study's positivity sets and its integrability sets, in a fixed order."""
    return (
        tuple(name for name in POSITIVITY if study.positivity is None or name in study.positivity),
        tuple(name for name in INTEGRABILITY if study.integrability is None or name in study.integrability),
    )


def check_names(study: Study) -> None:
    """Refuse a card that names a dataset, variant, correction or constraint that does not exist."""
    for entry in study.datasets:
        name = entry.dataset
        if name not in DATASETS:
            raise StudyError(
                f"Unknown dataset '{name}': the built-in theory has the 19 DIS sets of NNPDF4.0. "
                f"{nearest(name, DATASETS)}"
            )
        variants = metadata(name).get("variants", {})
        if entry.variant is not None and entry.variant not in variants:
            raise StudyError(f"{name} has no variant '{entry.variant}'. {nearest(entry.variant, variants)}")
        if not metadata(name, entry.variant)["data_uncertainties"]:
            raise StudyError(f"{name} has uncertainties only with a variant. Choose from: {', '.join(variants)}.")
        for factor in entry.cfac:
            if factor not in cfactors(name):
                hint = nearest(factor, cfactors(name)) or "It takes none."
                raise StudyError(f"{name} has no cfac '{factor}'. {hint}")
    for kind, names, valid in (
        ("positivity", study.positivity, POSITIVITY),
        ("integrability", study.integrability, INTEGRABILITY),
    ):
        for name in names or ():
            if name not in valid:
                raise StudyError(f"Unknown {kind} set '{name}'. {nearest(name, valid)}")
    roles = {entry.dataset: entry.role for entry in study.datasets}
    for name in study.refitted:
        if name not in roles:
            raise StudyError(f"flagging.datasets: '{name}' is not in the card's datasets. {nearest(name, roles)}")
        if roles[name] == "out":
            raise StudyError(f"flagging.datasets: {name} has the role 'out', and only fitted data can be weighted.")
