"""Download an archive from the first server that has it, and unpack it whole or not at all."""

import gzip
import os
import re
import sys
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from multiclosure.progress import Progress

TIMEOUT = 30
"""How long a server may stay silent, in seconds."""

MEGABYTE = 2**20
_ARCHIVE_SUFFIX = re.compile(r"\.(tgz|tar(\.\w+)?)$")


class RefusedArchiveError(Exception):
    """An archive is whole, and holds something that does not belong in a folder of data."""


def attempts(name: str, target: Path, servers: list[tuple[str, str]]) -> Iterator[str]:
    """Try each server until one delivers, and yield for each of the others why it did not.

    Args:
        name: The archive's name, without its suffix.
        target: The folder to unpack it into, which must not exist yet.
        servers: Each server's URL, and the name of the JSON file that lists its archives, or "" if it has none.
    """
    import requests

    for url, index in servers:
        try:
            archive = _archive_on_server(name, url, index)
            if archive is not None:
                _download(url + archive, target)
                return
            yield f"{url} does not have it"
        except requests.HTTPError as error:
            yield f"{url} answers {error.response.status_code}"
        except requests.ConnectionError, requests.Timeout:
            yield f"{url} cannot be reached"
        except RefusedArchiveError as error:
            yield f"the archive from {url} is refused: {error}"
        except (requests.RequestException, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, KeyError) as error:
            yield f"what {url} sent is damaged: {error}"


def _archive_on_server(name: str, url: str, index: str) -> str | None:
    """Return the file name of an archive on a server, or None if the server's index does not list it."""
    import requests

    if not index:
        return f"{name}.tar.gz"
    listing = requests.get(url + index, timeout=TIMEOUT)
    listing.raise_for_status()
    try:
        matching = [file for file in listing.json()["files"] if _ARCHIVE_SUFFIX.sub("", file) == name]
    except TypeError:
        raise requests.RequestException(f"{index} is no list of files") from None
    return matching[0] if matching else None


def _download(url: str, target: Path) -> None:
    """Download an archive and unpack it as `target`, where nothing appears unless its length and checksum are right.

    The checksum is that of the archive's compression, because the servers publish no other.
    """
    import requests

    print(f"Downloading {url}", file=sys.stderr, flush=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as scratch:
        archive = Path(scratch) / "archive"
        with requests.get(url, stream=True, timeout=TIMEOUT) as response, archive.open("wb") as stream:
            response.raise_for_status()
            progress = Progress("Megabytes downloaded", int(response.headers.get("Content-Length", 0)) // MEGABYTE)
            for chunk in response.iter_content(MEGABYTE):
                stream.write(chunk)
                progress.update(min(stream.tell() // MEGABYTE, progress.total))
        _unpack(archive, Path(scratch), target.name).rename(target)


def _unpack(archive: Path, scratch: Path, name: str) -> Path:
    """Unpack an archive into a folder of this `name` under `scratch`. A single folder around its content is dropped."""
    unpacked = scratch / "unpacked"
    unpacked.mkdir()
    with tarfile.open(archive) as content:
        try:
            content.extractall(unpacked, filter="data")
        except tarfile.FilterError as error:
            raise RefusedArchiveError(_objection(error.tarinfo)) from None
        while content.fileobj.read(MEGABYTE):  # the checksum is verified only at the very end
            pass
    top_level = list(unpacked.iterdir())
    is_wrapped = len(top_level) == 1 and top_level[0].is_dir() and not top_level[0].is_symlink()
    root = top_level[0] if is_wrapped else unpacked
    folder = scratch / "checked" / name
    folder.parent.mkdir()
    root.rename(folder)
    # The filter has judged the links where they were unpacked. They must also stay inside the folder that is kept.
    for path in folder.rglob("*"):
        if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(folder.resolve()):
            raise RefusedArchiveError(_outward_link(path.relative_to(folder), path.readlink()))
    return folder


def _objection(member: tarfile.TarInfo) -> str:
    """Say why tarfile's filter has refused this part of an archive. Its own message names our scratch folder."""
    if member.issym() or member.islnk():
        return _outward_link(member.name, member.linkname)
    if member.isdev():
        return f"it holds {member.name}, which is a device or a pipe"
    return f"it holds the path {member.name}, which lies outside it"


def _outward_link(link: Path | str, destination: Path | str) -> str:
    return f"it holds the link {link} to {destination}, which leads outside it"
