"""Hashes of values and of files. They name the folders of results and the entries of the cache."""

import contextlib
import hashlib
import json
import os
from pathlib import Path

import platformdirs

from multiclosure import files
from multiclosure.errors import StudyError

LARGE = 10_000_000
"""The hash of a file of more bytes than this is remembered."""


def digest(content: object) -> str:
    """Twelve hexadecimal digits that stand for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]


def cache_folder() -> Path:
    return Path(os.environ.get("MULTICLOSURE_CACHE") or platformdirs.user_cache_dir("multiclosure"))


def file_hash(path: Path) -> str:
    """A hash of a user's file. That of a large one is remembered for as long as the file is untouched."""
    if not path.is_file():
        raise StudyError(f"The file {path} is missing.")
    about = path.stat()
    is_large = about.st_size > LARGE
    note = (
        cache_folder() / "hashes" / digest([str(path.resolve()), about.st_size, about.st_mtime_ns, about.st_ctime_ns])
    )
    if is_large and note.exists():
        remembered = note.read_text(errors="replace")
        if len(remembered) == 64:
            return remembered
    with path.open("rb") as stream:
        found = hashlib.file_digest(stream, "sha256").hexdigest()
    if is_large:
        with contextlib.suppress(OSError):  # `status` must work where nothing can be written
            files.write(note, found)
    return found
