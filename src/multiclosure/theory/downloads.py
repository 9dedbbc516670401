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


class RefusedArchiveError(Exception):
    """An archive is whole, and holds something that does not belong in a folder of data."""


def attempts(name: str, target: Path, servers: list[tuple[str, str]]) -> Iterator[str]:
    """Try each server until one delivers, and say why the others did not."""
    import requests

    for url, index in servers:
        try:
            offered = [f"{name}.tar.gz"]
            if index:
                listing = requests.get(url + index, timeout=TIMEOUT)
                listing.raise_for_status()
                offered = [
                    file for file in listing.json()["files"] if re.sub(r"\.(tgz|tar(\.\w+)?)$", "", file) == name
                ]
            if offered:
                _download(url + offered[0], target)
                return
            yield f"{url} does not have it"
        except requests.HTTPError as error:
            yield f"{url} answers {error.response.status_code}"
        except (requests.ConnectionError, requests.Timeout):
            yield f"{url} cannot be reached"
        except RefusedArchiveError as error:
            yield f"the archive from {url} is refused: {error}"
        except (requests.RequestException, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, KeyError) as error:
            yield f"what {url} sent is damaged: {error}"


def _download(url: str, target: Path) -> None:
    """Nothing appears at `target` unless the archive's length and checksum are right. Its servers publish no other."""
    import requests

    print(f"Downloading {url}", file=sys.stderr, flush=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as scratch:
        archive = Path(scratch) / "archive"
        with requests.get(url, stream=True, timeout=TIMEOUT) as response, archive.open("wb") as stream:
            response.raise_for_status()
            progress = Progress("Megabytes downloaded", int(response.headers.get("Content-Length", 0)) >> 20)
            for chunk in response.iter_content(2**20):
                stream.write(chunk)
                progress.update(min(stream.tell() >> 20, progress.total))
        _unpack(archive, Path(scratch), target.name).rename(target)


def _unpack(archive: Path, scratch: Path, name: str) -> Path:
    """Unpack an archive into a folder of this `name` under `scratch`. A single folder around its content is dropped."""
    unpacked, folder = scratch / "unpacked", scratch / "checked" / name
    unpacked.mkdir()
    folder.parent.mkdir()
    with tarfile.open(archive) as content:
        try:
            content.extractall(unpacked, filter="data")
        except tarfile.FilterError as error:
            raise RefusedArchiveError(_objection(error.tarinfo)) from None
        while content.fileobj.read(2**20):  # the checksum is verified only at the very end
            pass
    inside = list(unpacked.iterdir())
    is_wrapped = len(inside) == 1 and inside[0].is_dir() and not inside[0].is_symlink()
    (inside[0] if is_wrapped else unpacked).rename(folder)
    # The filter has judged the links where they were unpacked. They must also stay inside the folder that is kept.
    for link in filter(Path.is_symlink, folder.rglob("*")):
        if not Path(os.path.realpath(link)).is_relative_to(folder.resolve()):
            raise RefusedArchiveError(_outward_link(link.relative_to(folder), link.readlink()))
    return folder


def _objection(member: tarfile.TarInfo) -> str:
    """Why tarfile's filter has refused this part of an archive. Its own message names our scratch folder."""
    if member.issym() or member.islnk():
        return _outward_link(member.name, member.linkname)
    if member.isdev():
        return f"it holds {member.name}, which is a device or a pipe"
    return f"it holds the path {member.name}, which lies outside it"


def _outward_link(link: Path | str, destination: Path | str) -> str:
    return f"it holds the link {link} to {destination}, which leads outside it"
