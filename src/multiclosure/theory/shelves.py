"""Find NNPDF's theories and LHAPDF sets where an NNPDF installation keeps them, or download them once."""

import gzip
import os
import re
import shutil
import sys
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import platformdirs
from pydantic import ConfigDict

from multiclosure import files
from multiclosure.errors import StudyError, nearest
from multiclosure.progress import Progress
from multiclosure.sections import Section, read_section

TIMEOUT = 30


class NotHereError(StudyError):
    """A theory or set is not on this machine, and was not to be downloaded."""


class Profile(Section):
    """What we use of NNPDF's `nnprofile.yaml`, with its defaults."""

    model_config = ConfigDict(extra="ignore")

    nnpdf_share: str = "RELATIVE_TO_PYTHON"
    theories_path: str = "theories"
    theory_urls: tuple[str, ...] = (
        "https://nnpdf.nikhef.nl/nnpdf/theories/",
        "https://nnpdf.web.cern.ch/nnpdf/tables/",
        "https://nnpdf.web.cern.ch/nnpdf/tables_box/",
    )
    theory_index: str = "theorydata.json"
    lhapdf_urls: tuple[str, ...] = ("https://lhapdfsets.web.cern.ch/lhapdfsets/current/",)
    nnpdf_pdfs_urls: tuple[str, ...] = ("https://data.nnpdf.science/pdfs/",)
    nnpdf_pdfs_index: str = "pdfdata.json"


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


def theory_folder(theory: int | str, *, download: bool = False) -> Path:
    if isinstance(theory, str):
        if not Path(theory).is_dir():
            raise StudyError(f"The theory {theory} is not a folder. A theory is 'builtin', an NNPDF id, or a folder.")
        return Path(theory)
    profile, name = _profile(), f"theory_{theory}"
    shares = [Path(profile.nnpdf_share).expanduser()]
    if profile.nnpdf_share == "RELATIVE_TO_PYTHON":
        shares = [prefix / "share/NNPDF" for prefix in _prefixes()]
    places = [*(share / Path(profile.theories_path).expanduser() for share in shares), _downloads() / "theories"]
    return _find(
        f"theory {theory}", name, places, [(url, profile.theory_index) for url in profile.theory_urls], download
    )


def set_folder(name: str, *, download: bool = False) -> Path:
    """The folder of an LHAPDF set, given as that or by name."""
    listed = os.environ.get("LHAPDF_DATA_PATH", "").split(os.pathsep)
    places = [
        *map(Path, filter(None, listed)),
        *(prefix / "share/LHAPDF" for prefix in _prefixes()),
        _downloads() / "LHAPDF",
    ]
    if not re.fullmatch(r"\w[\w.+-]*", name):
        if not Path(name).is_dir():
            raise StudyError(f"The LHAPDF set {name} is not a folder.")
        return Path(name).resolve()
    profile = _profile()
    servers = [
        *((url, "") for url in profile.lhapdf_urls),
        *((url, profile.nnpdf_pdfs_index) for url in profile.nnpdf_pdfs_urls),
    ]
    try:
        return _find(f"LHAPDF set '{name}'", name, places, servers, download)
    except StudyError as error:
        hint = nearest(name, [info.parent.name for place in places for info in place.glob("*/*.info")])
        raise type(error)(f"{error} Other folders can be added to LHAPDF_DATA_PATH. {hint}".strip()) from None


def _find(what: str, name: str, places: list[Path], servers: list[tuple[str, str]], download: bool) -> Path:
    """The first place that has it. A download goes to the last. A server is an address, and any index it has."""
    if found := next((place / name for place in places if (place / name).is_dir()), None):
        return found
    absent = f"The {what} is not in {' or '.join(map(str, places))}"
    if not download:
        raise NotHereError(f"{absent}. A run downloads it.")
    target = places[-1] / name
    with files.lock(target.with_name(f".{name}.lock"), wait=True):
        failures = [] if target.is_dir() else list(_attempts(name, target, servers))
    if not target.is_dir():
        reasons = "; ".join(failures) or "no server is set in nnprofile.yaml"
        raise StudyError(f"{absent}, and could not be downloaded ({reasons}). Offline, copy it to {target}.")
    return target


def _attempts(name: str, target: Path, servers: list[tuple[str, str]]) -> Iterator[str]:
    """Try each server until one delivers, and say why the others did not."""
    import requests

    for url, index in servers:
        try:
            offered = [f"{name}.tar.gz"]
            if index:
                listing = requests.get(url + index, timeout=TIMEOUT)
                listing.raise_for_status()
                offered = [file for file in listing.json()["files"] if file.split(".")[0] == name]
            if offered:
                _download(url + offered[0], target)
                return
            yield f"{url} does not have it"
        except requests.HTTPError as error:
            yield f"{url} answers {error.response.status_code}"
        except (requests.ConnectionError, requests.Timeout):
            yield f"{url} cannot be reached"
        except (requests.RequestException, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, KeyError) as error:
            yield f"what {url} sent is damaged: {error}"


def _download(url: str, target: Path) -> None:
    """Nothing appears at `target` unless the archive's length and checksum are right. Its servers publish no other."""
    import requests

    print(f"Downloading {url}", file=sys.stderr, flush=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as scratch:
        archive, unpacked = Path(scratch) / "archive", Path(scratch) / "unpacked"
        with requests.get(url, stream=True, timeout=TIMEOUT) as response, archive.open("wb") as stream:
            response.raise_for_status()
            progress = Progress("Megabytes downloaded", int(response.headers.get("Content-Length", 0)) >> 20)
            for chunk in response.iter_content(2**20):
                stream.write(chunk)
                progress.update(min(stream.tell() >> 20, progress.total))
        with tarfile.open(archive) as content:
            # Plain files only, and none outside the folder. tarfile's own filter needs Python 3.11.4.
            unpacked.mkdir()
            for member in content:
                if member.isfile() and (source := content.extractfile(member)):
                    if not (path := (unpacked / member.name).resolve()).is_relative_to(unpacked.resolve()):
                        raise tarfile.TarError(f"it holds the path {member.name}")
                    path.parent.mkdir(parents=True, exist_ok=True)
                    with path.open("wb") as stream:
                        shutil.copyfileobj(source, stream)
            while content.fileobj.read(2**20):  # the checksum is verified only at the very end
                pass
        inside = list(unpacked.iterdir())
        (inside[0] if len(inside) == 1 and inside[0].is_dir() else unpacked).rename(target)
