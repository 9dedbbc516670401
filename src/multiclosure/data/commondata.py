"""Read a dataset in NNPDF's commondata format: its kinematics, its measured values and its uncertainties."""

import contextlib
import functools
import gc
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from multiclosure import hashing
from multiclosure.arrays import FloatArray, IntArray
from multiclosure.card.data import DatasetInput, Selection
from multiclosure.data import catalogue, cuts, kinematics
from multiclosure.data.measurement import TYPES, Measurement, Source
from multiclosure.errors import StudyError
from multiclosure.rows import Row
from multiclosure.storage import cache, parquet, schemas

NNPDF40_CUTS = cuts.Conditions()

_Bounds = dict[str, str]
"""One kinematic variable in one bin, as a file has it: its `min`, `mid` and `max`, of which some may be null."""


def load_dataset(entry: DatasetInput, conditions: cuts.Conditions = NNPDF40_CUTS) -> Measurement:
    """Return a dataset's measurement after cuts. Parsing is slow, so the result is kept in the shared cache.

    Args:
        entry: The dataset's entry in the card, with its variant and any cuts that the card adds.
        conditions: What NNPDF's cuts depend on.
    """
    choices = entry.model_dump(mode="json", include={"dataset", "variant", *Selection.model_fields})
    cached = cache.fetch(
        f"data/{entry.dataset}",
        schemas.CACHED_DATASET,
        depends_on=[choices, vars(conditions), version("nnpdf-data")],
        build=lambda: [to_row(_read_measurement(entry, conditions))],
        reads=catalogue.own_files(entry),
    )
    return from_row(parquet.rows(cached)[0])


def load_points(entry: DatasetInput) -> dict[str, FloatArray]:
    """Return the variables (rows,) that cuts can use, for every row of a dataset or constraint set.

    They are each kinematic variable at the centre of its bin, the row's `index`, and any measured `value`.
    """
    if entry.folder:
        return _read_points(entry)
    points = _shipped_points(entry.dataset, entry.variants)
    return {variable: values.copy() for variable, values in points.items()}


def load_edges(entry: DatasetInput) -> dict[str, FloatArray]:
    """Return the bin edges (rows, 2) of each kinematic variable. An edge that the set does not give is NaN."""
    return _read_kinematics(entry, _edges)


def kept_rows(entry: DatasetInput, conditions: cuts.Conditions = NNPDF40_CUTS) -> IntArray:
    """Return the rows (points,) of a dataset or constraint set that pass the cuts, counted from 0."""
    return cuts.kept_rows(entry, conditions, load_points(entry))


def own_hashes(entry: DatasetInput) -> list[str]:
    """Return a hash of each of the user's files that this dataset is read from."""
    return [hashing.file_hash(path) for path in catalogue.own_files(entry)]


def to_row(dataset: Measurement) -> Row:
    """Flatten a measurement into one row of a Parquet file."""
    return {
        "dataset": dataset.name,
        "index": dataset.index,
        "measured": dataset.values,
        "sources": [vars(source) for source in dataset.sources],
        "sizes": dataset.sizes.ravel(),
        "kinematics": dataset.kinematics.ravel(),
    }


def from_row(row: Row) -> Measurement:
    """Rebuild the measurement that `to_row` has flattened."""
    sources = tuple(Source(**source) for source in row["sources"])
    sizes = row["sizes"].reshape(len(row["index"]), len(sources))
    return Measurement(row["dataset"], row["index"], row["measured"], sources, sizes, row["kinematics"].reshape(-1, 3))


@contextlib.contextmanager
def garbage_collection_paused() -> Iterator[None]:
    """Pause Python's search for reference cycles, which makes parsing a large YAML file three times as fast.

    The parser builds millions of small objects. They form no cycles, but the search would visit them again and again.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@functools.cache
def _shipped_points(name: str, variants: tuple[str, ...]) -> dict[str, FloatArray]:
    """Parse the points of a set in nnpdf-data once for each process. Unlike a user's files, these never change."""
    return _read_points(DatasetInput(dataset=name, variant=variants or None))


def _read_points(entry: DatasetInput) -> dict[str, FloatArray]:
    points = _read_kinematics(entry, _centre)
    metadata = catalogue.metadata(entry)
    n_rows = int(metadata["ndata"])
    points["index"] = np.arange(n_rows, dtype=float)
    if not catalogue.is_constraint(entry.dataset):
        path = catalogue.folder(entry) / metadata["data_central"]
        with catalogue.reading(path) as content:
            _require_length(content["data_central"], n_rows, path)
            points["value"] = _finite_numbers(content["data_central"], path)
    return points


@garbage_collection_paused()
def _read_kinematics(entry: DatasetInput, convert: Callable[[_Bounds], object]) -> dict[str, FloatArray]:
    """Return, for each kinematic variable, an array of what `convert` makes of its bounds in each row."""
    metadata = catalogue.metadata(entry)
    folder = catalogue.folder(entry)
    with catalogue.reading(folder / "metadata.yaml"):
        path = folder / metadata["kinematics"]["file"]
        n_rows = int(metadata["ndata"])
    with catalogue.reading(path) as content:
        bins = content["bins"]
        _require_length(bins, n_rows, path)
        return {variable: np.array([convert(row[variable]) for row in bins]) for variable in bins[0]}


def _number_or_nan(bounds: _Bounds, key: str) -> float:
    return np.nan if bounds.get(key, "") in ("", "null", "~") else float(bounds[key])


def _edges(bounds: _Bounds) -> list[float]:
    return [_number_or_nan(bounds, "min"), _number_or_nan(bounds, "max")]


def _centre(bounds: _Bounds) -> float:
    middle = _number_or_nan(bounds, "mid")
    if np.isnan(middle):
        return (float(bounds["min"]) + float(bounds["max"])) / 2
    return middle


def _read_measurement(entry: DatasetInput, conditions: cuts.Conditions) -> Measurement:
    points = load_points(entry)
    index = cuts.kept_rows(entry, conditions, points)
    sources = []
    sizes = []
    for name in catalogue.metadata(entry)["data_uncertainties"]:
        file_sources, file_sizes = _read_uncertainties(catalogue.folder(entry) / name, len(points["index"]), index)
        sources += file_sources
        sizes.append(file_sizes)
    return Measurement(
        name=entry.dataset,
        index=index,
        values=points["value"][index],
        sources=tuple(sources),
        sizes=np.hstack(sizes),
        kinematics=kinematics.plane(entry.dataset, points)[index],
    )


@garbage_collection_paused()
def _read_uncertainties(path: Path, n_rows: int, index: IntArray) -> tuple[list[Source], FloatArray]:
    """Return the sources in one file of `n_rows` bins, and their sizes (points, sources) at the rows `index`."""
    is_shipped = path.is_relative_to(catalogue.package())
    with catalogue.reading(path) as content:
        definitions = content["definitions"]
        bins = content["bins"]
        _require_length(bins, n_rows, path)
        sources = [_source(name, definition) for name, definition in definitions.items()]
        sizes = [_sizes_in_bin(bins[row], definitions, row, may_be_renamed=is_shipped) for row in index]
        return sources, _finite_numbers(sizes, path)


def _source(name: str, definition: dict[str, str]) -> Source:
    treatment = definition["treatment"]
    if treatment not in ("ADD", "MULT"):
        raise ValueError(f"the treatment of {name} is '{treatment}', and must be ADD or MULT")
    source_type = definition["type"]
    if source_type not in TYPES and source_type.upper() in TYPES:  # it would be taken for a shared name
        raise ValueError(f"the type of {name} is '{source_type}'; write {source_type.upper()}")
    return Source(name, treatment, source_type)


def _sizes_in_bin(sizes: dict[str, str], definitions: dict[str, Any], row: int, *, may_be_renamed: bool) -> list[str]:
    """Put the uncertainties of one bin in the order of the definitions, to which they are matched by name.

    Some of nnpdf-data's files give a source another name in the bins. If `may_be_renamed`, such sources are matched
    in their order.
    """
    unmatched = sizes.keys() ^ definitions.keys()
    if unmatched and not (may_be_renamed and len(sizes) == len(definitions)):
        raise ValueError(f"'{min(unmatched)}' is in only one of the definitions and bin {row}, counted from 0")
    renamed_sizes = (size for name, size in sizes.items() if name in unmatched)
    return [next(renamed_sizes) if name in unmatched else sizes[name] for name in definitions]


def _require_length(bins: list[Any], n_rows: int, path: Path) -> None:
    if len(bins) != n_rows:
        raise StudyError(f"{path} has {len(bins)} bins, and the dataset's ndata is {n_rows}.")


def _finite_numbers(texts: list[Any], path: Path) -> FloatArray:
    numbers = np.array(texts, float)
    if not np.isfinite(numbers).all():
        raise StudyError(f"{path} has a value that is not finite.")
    return numbers
