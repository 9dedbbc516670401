"""Find NNPDF's theories and LHAPDF sets where an NNPDF installation keeps them, or download them once."""

import glob
import os
import sys
from collections.abc import Callable
from pathlib import Path

import platformdirs
from pydantic import ConfigDict

from multiclosure import files
from multiclosure.card.sections import Section, Text, read_section
from multiclosure.errors import StudyError, nearest
from multiclosure.theory import downloads, usable


class NotHereError(StudyError):
    """A theory or set is not on this machine, and was not to be downloaded."""


class Profile(Section):
    """What we use of NNPDF's `nnprofile.yaml`, with its defaults."""

    model_config = ConfigDict(extra="ignore")

    nnpdf_share: Text = "RELATIVE_TO_PYTHON"
    theories_path: Text = "theories"
    theory_urls: tuple[str, ...] = (
        "https://nnpdf.nikhef.nl/nnpdf/theories/",
        "https://nnpdf.web.cern.ch/nnpdf/tables/",
        "https://nnpdf.web.cern.ch/nnpdf/tables_box/",
    )
    theory_index: Text = "theorydata.json"
    lhapdf_urls: tuple[str, ...] = ("https://lhapdfsets.web.cern.ch/lhapdfsets/current/",)
    nnpdf_pdfs_urls: tuple[str, ...] = ("https://data.nnpdf.science/pdfs/",)
    nnpdf_pdfs_index: Text = "pdfdata.json"


def _profile() -> Profile:
    if named := os.environ.get("NNPDF_PROFILE_PATH"):
        return read_section(Profile, Path(named), {})
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "NNPDF"
    found = [path for path in (folder / "nnprofile.yaml", folder / "nnprofile.yml") if path.exists()]
    return read_section(Profile, found[0], {}) if found else Profile()


def _prefixes() -> list[Path]:
    return [Path(prefix) for prefix in dict.fromkeys([sys.prefix, os.environ.get("CONDA_PREFIX")]) if prefix]


def _downloads() -> Path:
    """Not the cache: these are gigabytes that a server may one day stop offering."""
    return Path(os.environ.get("MULTICLOSURE_DOWNLOADS") or platformdirs.user_data_dir("multiclosure"))


def require_usable(theory: int | str) -> None:
    """Refuse a theory that no study can use, as far as its card and its folder's listing tell. Nothing is downloaded.

    `theory` is an NNPDF id or a folder, and need not be on this machine.
    """
    folder = Path(theory) if isinstance(theory, str) else _first(f"theory_{theory}", _theory_places(), Path.is_dir)
    usable.require(theory, folder)


def theory_folder(theory: int | str, *, download: bool = False) -> Path:
    """The folder of a usable theory, given as that or by its NNPDF id."""
    if isinstance(theory, str) and not Path(theory).is_dir():
        raise StudyError(f"The theory {theory} is not a folder. A theory is 'builtin', an NNPDF id, or a folder.")
    require_usable(theory)
    if isinstance(theory, str):
        return Path(theory)
    name, places = f"theory_{theory}", _theory_places()
    if found := _first(name, places, Path.is_dir):
        return found
    profile = _profile()
    servers = [(url, profile.theory_index) for url in profile.theory_urls]
    folder = _fetch(f"theory {theory}", name, places, servers, download)
    usable.require(theory, folder)
    return folder


def set_folder(name: str, *, download: bool = False) -> Path:
    """The folder of an LHAPDF set, given as that or by name."""
    if os.sep in name or name in ("", os.curdir, os.pardir):
        if not Path(name).is_dir():
            raise StudyError(f"The LHAPDF set {name} is not a folder.")
        return Path(name).resolve()
    places = _set_places()
    if found := _first(name, places, _has_files_of_set):
        return found
    profile = _profile()
    servers = [
        *((url, "") for url in profile.lhapdf_urls),
        *((url, profile.nnpdf_pdfs_index) for url in profile.nnpdf_pdfs_urls),
    ]
    try:
        return _fetch(f"LHAPDF set '{name}'", name, places, servers, download)
    except StudyError as error:
        hint = nearest(name, [info.parent.name for place in places for info in place.glob("*/*.info")])
        raise type(error)(f"{error} Other folders can be added to LHAPDF_DATA_PATH. {hint}".strip()) from None


def _theory_places() -> list[Path]:
    profile = _profile()
    shares = [Path(profile.nnpdf_share).expanduser()]
    if profile.nnpdf_share == "RELATIVE_TO_PYTHON":
        shares = [prefix / "share/NNPDF" for prefix in _prefixes()]
    return [*(share / Path(profile.theories_path).expanduser() for share in shares), _downloads() / "theories"]


def _set_places() -> list[Path]:
    """Where LHAPDF looks, in its order, and then our downloads.

    LHAPDF reads LHAPATH only if LHAPDF_DATA_PATH is not set. A list that ends in '::' leaves out the installed sets.
    """
    listed = os.environ.get("LHAPDF_DATA_PATH", os.environ.get("LHAPATH", ""))
    named = [Path(folder).absolute() for folder in listed.split(":") if folder]
    installed = [] if listed.endswith("::") else [prefix / "share/LHAPDF" for prefix in _prefixes()]
    return [*named, *installed, _downloads() / "LHAPDF"]


def _has_files_of_set(folder: Path) -> bool:
    """LHAPDF looks for files, so a folder that only has a set's name does not hide the set in a later place."""
    return (folder / f"{folder.name}.info").is_file() or any(folder.glob(f"{glob.escape(folder.name)}_*.dat"))


def _first(name: str, places: list[Path], counts: Callable[[Path], bool]) -> Path | None:
    return next((place / name for place in places if counts(place / name)), None)


def _fetch(what: str, name: str, places: list[Path], servers: list[tuple[str, str]], download: bool) -> Path:
    """Download what is in none of the `places` into the last one. A server is an address, and any index it has."""
    absent = f"The {what} is not in {' or '.join(map(str, places))}"
    if not download:
        raise NotHereError(f"{absent}. A run downloads it.")
    target = places[-1] / name
    with files.lock(target.with_name(f".{name}.lock"), wait=True):
        failures = [] if target.is_dir() else list(downloads.attempts(name, target, servers))
    if not target.is_dir():
        reasons = "; ".join(failures) or "no server is set in nnprofile.yaml"
        raise StudyError(f"{absent}, and could not be downloaded ({reasons}). Offline, copy it to {target}.")
    return target
