"""The cache that studies share: parsed data and the built-in theory. Deleting it loses only time."""

import hashlib
import logging
import os
from collections.abc import Callable
from pathlib import Path

import platformdirs
import pyarrow as pa

from multiclosure import files, plan, store
from multiclosure.errors import StudyError

log = logging.getLogger(__name__)
LARGE = 10_000_000


def directory() -> Path:
    return Path(os.environ.get("MULTICLOSURE_CACHE") or platformdirs.user_cache_dir("multiclosure"))


def source_hash(*paths: str | Path) -> str:
    """A hash of the code that an entry is made by, so that other code never reads it."""
    return hashlib.sha256(b"".join(Path(path).read_bytes() for path in paths)).hexdigest()


def file_hash(path: Path) -> str:
    """A hash of a user's file. That of a large one is remembered for as long as the file is untouched."""
    if not path.is_file():
        raise StudyError(f"The file {path} is missing.")
    about = path.stat()
    note = (
        directory() / "hashes" / plan.digest([str(path.resolve()), about.st_size, about.st_mtime_ns, about.st_ctime_ns])
    )
    if about.st_size > LARGE and note.exists() and len(remembered := note.read_text(errors="replace")) == 64:
        return remembered
    with path.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    if about.st_size > LARGE:
        files.write(note, digest)
    return digest


def fetch(name: str, schema: pa.Schema, depends_on: object, build: Callable[[], list[store.Row]]) -> pa.Table:
    """Read an entry, after building it if it is missing or damaged. Of several processes, one builds."""
    digest = plan.digest(depends_on)
    path = directory() / f"{name}-{digest}.parquet"
    if not store.is_sound(path):
        with files.lock(path.with_suffix(".lock"), wait=True):
            if not store.is_sound(path):
                if path.exists():
                    log.warning("%s is damaged, and is made again.", path)
                store.write(path, build(), schema, made_from=digest)
    return store.read(path)
