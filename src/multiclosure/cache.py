"""The cache that studies share: parsed data and the built-in theory. Deleting it loses only time."""

import contextlib
import hashlib
import logging
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import platformdirs
import pyarrow as pa

from multiclosure import files, plan, provenance, store
from multiclosure.errors import StudyError

log = logging.getLogger(__name__)
LARGE = 10_000_000
BUILDERS = ("card", "data", "theory", "arrays.py")
"""All the code that an entry's values can depend on. Other code never reads what this code cached."""


def directory() -> Path:
    return Path(os.environ.get("MULTICLOSURE_CACHE") or platformdirs.user_cache_dir("multiclosure"))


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
        with contextlib.suppress(OSError):  # `status` must work where nothing can be written
            files.write(note, digest)
    return digest


def fetch(
    name: str, schema: pa.Schema, depends_on: object, build: Callable[[], list[store.Row]], reads: Sequence[Path] = ()
) -> pa.Table:
    """Read an entry, after building it if it is missing or damaged. Of several processes, one builds.

    The entry is named by `depends_on`, by the code, and by the content of the user's files that `build` `reads`.
    """
    before = files.states(reads)
    digest = plan.digest([depends_on, list(map(file_hash, reads)), provenance.code_hash(*BUILDERS)])
    path = directory() / f"{name}-{digest}.parquet"
    if not store.is_sound(path):
        with files.lock(path.with_suffix(".lock"), wait=True):
            if not store.is_sound(path):
                if path.exists():
                    log.warning("%s is damaged, and is made again.", path)
                rows = build()
                files.require_unchanged(before)
                store.write(path, rows, schema, made_from=digest)
    return store.read(path)
