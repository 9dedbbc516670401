"""The cache that studies share: parsed data and the built-in theory. Deleting it loses only time."""

import contextlib
import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import pyarrow as pa

from multiclosure import files, hashing, provenance
from multiclosure.arrays import FloatArray
from multiclosure.rows import Row
from multiclosure.storage import parquet, schemas

log = logging.getLogger(__name__)
BUILDERS = ("card", "data", "theory", "arrays.py", "processes.py")
"""All the code that an entry's values can depend on. Other code never reads what this code cached."""


def fetch(
    name: str, schema: pa.Schema, depends_on: object, build: Callable[[], list[Row]], reads: Sequence[Path] = ()
) -> pa.Table:
    """Read an entry, after building it if it is missing or damaged. Of several processes, one builds.

    The entry is named by `depends_on`, by the code, and by the content of the user's files that `build` `reads`.
    """
    before = files.states(reads)
    digest = hashing.digest([depends_on, list(map(hashing.file_hash, reads)), provenance.code_hash(*BUILDERS)])
    path = hashing.cache_folder() / f"{name}-{digest}.parquet"
    with contextlib.suppress(FileNotFoundError, parquet.DamagedFileError):
        return parquet.read(path)
    with files.lock(path.with_suffix(".lock"), wait=True):
        if not parquet.is_sound(path):
            if path.exists():
                log.warning("%s is damaged, and is made again.", path)
            rows = build()
            files.require_unchanged(before)
            parquet.write(path, rows, schema, made_from=digest)
    return parquet.read(path)


def fetch_arrays(name: str, depends_on: object, build: Callable[[], Mapping[str, FloatArray]]) -> dict[str, FloatArray]:
    """`fetch` for an entry that is a few arrays, by their names."""

    def build_rows() -> list[Row]:
        return [{"name": key, "values": array.ravel(), "shape": array.shape} for key, array in build().items()]

    rows = parquet.rows(fetch(name, schemas.CACHED_ARRAYS, depends_on, build_rows))
    return {row["name"]: row["values"].reshape(row["shape"]) for row in rows}
