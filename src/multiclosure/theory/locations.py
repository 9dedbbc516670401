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
    """The keys of NNPDF's `nnprofile.yaml` that say where theories and sets are kept and served, with its defaults."""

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
    """Read the user's `nnprofile.yaml` from where NNPDF looks for it. Without one, the defaults hold."""
    chosen_path = os.environ.get("NNPDF_PROFILE_PATH")
    if chosen_path:
        return read_section(Profile, Path(chosen_path), {})
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "NNPDF"
    found = [path for path in (folder / "nnprofile.yaml", folder / "nnprofile.yml") if path.exists()]
    return read_section(Profile, found[0], {}) if found else Profile()


def _environment_prefixes() -> list[Path]:
    """Return the root of this Python's environment, and that of any active conda environment if it is another."""
    distinct_prefixes = dict.fromkeys([sys.prefix, os.environ.get("CONDA_PREFIX")])
    return [Path(prefix) for prefix in distinct_prefixes if prefix]


def _download_folder() -> Path:
    """Return the folder that holds what has been downloaded.

    It is kept apart from the cache, which may be deleted, because a server may one day stop offering these gigabytes.
    """
    return Path(os.environ.get("MULTICLOSURE_DOWNLOADS") or platformdirs.user_data_dir("multiclosure"))


def require_usable(theory: int | str) -> None:
    """Refuse a theory that no study can use, as far as its card and its folder's listing tell. Nothing is downloaded.

    `theory` is an NNPDF id or a folder, and need not be on this machine.
    """
    if isinstance(theory, str):
        usable.require(theory, Path(theory))
    else:
        usable.require(theory, _find(f"theory_{theory}", _theory_search_path(), Path.is_dir))


def theory_folder(theory: int | str, *, download: bool = False) -> Path:
    """Return the folder of a theory, and refuse a theory that no study can use.

    Args:
        theory: An NNPDF id, or the folder itself.
        download: Whether to download a theory that is not on this machine. If not, that raises NotHereError.
    """
    if isinstance(theory, str) and not Path(theory).is_dir():
        raise StudyError(f"The theory {theory} is not a folder. A theory is 'builtin', an NNPDF id, or a folder.")
    require_usable(theory)
    if isinstance(theory, str):
        return Path(theory)
    name = f"theory_{theory}"
    search_path = _theory_search_path()
    found = _find(name, search_path, Path.is_dir)
    if found:
        return found
    profile = _profile()
    servers = [(url, profile.theory_index) for url in profile.theory_urls]
    folder = _fetch(f"theory {theory}", name, search_path, servers, download)
    usable.require(theory, folder)  # the first check had only the theory's card, and now there are its files
    return folder


def set_folder(name: str, *, download: bool = False) -> Path:
    """Return the folder of an LHAPDF set.

    Args:
        name: The set's name, or the path of its folder.
        download: Whether to download a set that is not on this machine. If not, that raises NotHereError.
    """
    is_path = os.sep in name or name in ("", os.curdir, os.pardir)
    if is_path:
        if not Path(name).is_dir():
            raise StudyError(f"The LHAPDF set {name} is not a folder.")
        return Path(name).resolve()
    search_path = _set_search_path()
    found = _find(name, search_path, _has_files_of_set)
    if found:
        return found
    profile = _profile()
    servers = [(url, "") for url in profile.lhapdf_urls]  # LHAPDF's servers have no index
    servers += [(url, profile.nnpdf_pdfs_index) for url in profile.nnpdf_pdfs_urls]
    try:
        return _fetch(f"LHAPDF set '{name}'", name, search_path, servers, download)
    except StudyError as error:
        present_sets = [info.parent.name for parent in search_path for info in parent.glob("*/*.info")]
        hint = nearest(name, present_sets)
        # The error keeps its class, so that callers can still tell a NotHereError from the others.
        raise type(error)(f"{error} Other folders can be added to LHAPDF_DATA_PATH. {hint}".strip()) from None


def _theory_search_path() -> list[Path]:
    """Return the folders in which NNPDF looks for theories, followed by that of the downloaded ones."""
    profile = _profile()
    if profile.nnpdf_share == "RELATIVE_TO_PYTHON":
        share_folders = [prefix / "share/NNPDF" for prefix in _environment_prefixes()]
    else:
        share_folders = [Path(profile.nnpdf_share).expanduser()]
    installed = [share_folder / Path(profile.theories_path).expanduser() for share_folder in share_folders]
    return [*installed, _download_folder() / "theories"]


def _set_search_path() -> list[Path]:
    """Return the folders in which LHAPDF looks for sets, in its order, followed by that of the downloaded ones.

    LHAPDF reads LHAPATH only if LHAPDF_DATA_PATH is not set. A list that ends in '::' leaves out the installed sets.
    """
    listed = os.environ.get("LHAPDF_DATA_PATH", os.environ.get("LHAPATH", ""))
    named = [Path(folder).absolute() for folder in listed.split(":") if folder]
    installed = [] if listed.endswith("::") else [prefix / "share/LHAPDF" for prefix in _environment_prefixes()]
    return [*named, *installed, _download_folder() / "LHAPDF"]


def _has_files_of_set(folder: Path) -> bool:
    """Say whether a folder holds the `.info` file or any member of the set that it is named after.

    LHAPDF looks for files, so a folder that only has a set's name does not hide the set further along the search path.
    """
    return (folder / f"{folder.name}.info").is_file() or any(folder.glob(f"{glob.escape(folder.name)}_*.dat"))


def _find(name: str, search_path: list[Path], is_match: Callable[[Path], bool]) -> Path | None:
    """Return the first folder called `name` along the search path that `is_match` accepts, or None."""
    for parent in search_path:
        if is_match(parent / name):
            return parent / name
    return None


def _fetch(what: str, name: str, search_path: list[Path], servers: list[tuple[str, str]], download: bool) -> Path:
    """Download a theory or set that was not found, and return its folder.

    Args:
        what: What error messages call it.
        name: The name of its folder, and of its archive.
        search_path: The folders that were searched. It is downloaded into the last one.
        servers: Each server's URL, and the name of the JSON file that lists its archives, or "" if it has none.
        download: Whether a download is allowed. If not, this raises NotHereError.
    """
    absent = f"The {what} is not in {' or '.join(map(str, search_path))}"
    if not download:
        raise NotHereError(f"{absent}. A run downloads it.")
    target = search_path[-1] / name
    with files.lock(target.with_name(f".{name}.lock"), wait=True):
        # Another process may have downloaded it while this one waited for the lock.
        failures = [] if target.is_dir() else list(downloads.attempts(name, target, servers))
    if not target.is_dir():
        reasons = "; ".join(failures) or "no server is set in nnprofile.yaml"
        raise StudyError(f"{absent}, and could not be downloaded ({reasons}). Offline, copy it to {target}.")
    return target
