"""Read a dataset in the commondata format, after cuts."""

from collections.abc import Callable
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


def _kinematics(entry: DatasetInput, value: Callable[[dict[str, str]], object]) -> dict[str, FloatArray]:
    about, folder = catalogue.metadata(entry), catalogue.folder(entry)
    with catalogue.reading(folder / "metadata.yaml"):
        path, count = folder / about["kinematics"]["file"], int(about["ndata"])
    with catalogue.reading(path) as content:
        bins = _counted(content["bins"], count, path)
        return {variable: np.array([value(row[variable]) for row in bins]) for variable in bins[0]}


def load_edges(entry: DatasetInput) -> dict[str, FloatArray]:
    """For each kinematic variable, the edges (rows, 2) of every bin, or NaN where the set gives none."""
    return _kinematics(entry, lambda bounds: [_number(bounds, "min"), _number(bounds, "max")])


def load_points(entry: DatasetInput) -> dict[str, FloatArray]:
    """For every row of a dataset or constraint set: its kinematic variables, `index`, and any measured `value`."""
    points, about, folder = _kinematics(entry, _centre), catalogue.metadata(entry), catalogue.folder(entry)
    points["index"] = np.arange(count := int(about["ndata"]), dtype=float)
    if not catalogue.is_constraint(entry.dataset):
        with catalogue.reading(path := folder / about["data_central"]) as content:
            points["value"] = _finite(np.array(_counted(content["data_central"], count, path), float), path)
    return points


def kept_rows(entry: DatasetInput, conditions: cuts.Conditions = NNPDF40_CUTS) -> IntArray:
    return cuts.kept_rows(entry, conditions, load_points(entry))


def load_dataset(entry: DatasetInput, conditions: cuts.Conditions = NNPDF40_CUTS) -> Measurement:
    """A dataset with every source of uncertainty, after cuts. Parsing is slow, so it is cached."""
    chosen = entry.model_dump(mode="json", include={"dataset", "variant", *Selection.model_fields})
    table = cache.fetch(
        f"data/{entry.dataset}",
        schemas.CACHED_DATASET,
        depends_on=[chosen, vars(conditions), version("nnpdf-data")],
        build=lambda: [to_row(_parse(entry, conditions))],
        reads=catalogue.own_files(entry),
    )
    return from_row(parquet.rows(table)[0])


def own_hashes(entry: DatasetInput) -> list[str]:
    return [hashing.file_hash(path) for path in catalogue.own_files(entry)]


def to_row(dataset: Measurement) -> Row:
    return {
        "dataset": dataset.name,
        "index": dataset.index,
        "measured": dataset.values,
        "sources": [vars(source) for source in dataset.sources],
        "sizes": dataset.sizes.ravel(),
        "kinematics": dataset.kinematics.ravel(),
    }


def from_row(row: Row) -> Measurement:
    sources = tuple(Source(**source) for source in row["sources"])
    sizes = row["sizes"].reshape(len(row["index"]), len(sources))
    return Measurement(row["dataset"], row["index"], row["measured"], sources, sizes, row["kinematics"].reshape(-1, 3))


def _parse(entry: DatasetInput, conditions: cuts.Conditions) -> Measurement:
    points = load_points(entry)
    index, sources, sizes = cuts.kept_rows(entry, conditions, points), [], []
    for name in catalogue.metadata(entry)["data_uncertainties"]:
        with catalogue.reading(path := catalogue.folder(entry) / name) as content:
            definitions, bins = content["definitions"], _counted(content["bins"], len(points["index"]), path)
            for key, about in definitions.items():
                if about["treatment"] not in ("ADD", "MULT"):
                    raise ValueError(f"the treatment of {key} is '{about['treatment']}', and must be ADD or MULT")
                if about["type"] not in TYPES and about["type"].upper() in TYPES:  # it would be taken for a shared name
                    raise ValueError(f"the type of {key} is '{about['type']}'; write {about['type'].upper()}")
                sources.append(Source(key, about["treatment"], about["type"]))
            shipped = path.is_relative_to(catalogue.package())
            rows = [_sizes(bins[row], definitions, row, may_be_renamed=shipped) for row in index]
            sizes.append(_finite(np.array(rows, float), path))
    return Measurement(
        entry.dataset,
        index,
        points["value"][index],
        tuple(sources),
        np.hstack(sizes),
        kinematics.plane(entry.dataset, points)[index],
    )


def _sizes(row: dict[str, str], definitions: dict[str, Any], number: int, *, may_be_renamed: bool) -> list[str]:
    """A bin's uncertainties, matched to the definitions by name.

    Some of nnpdf-data's files give a source another name in the bins. Those sources are matched in their order.
    """
    odd = row.keys() ^ definitions.keys()
    if odd and not (may_be_renamed and len(row) == len(definitions)):
        raise ValueError(f"'{min(odd)}' is in only one of the definitions and bin {number}, counted from 0")
    renamed = (size for key, size in row.items() if key in odd)
    return [next(renamed) if key in odd else row[key] for key in definitions]


def _number(bounds: dict[str, str], key: str) -> float:
    return np.nan if bounds.get(key, "") in ("", "null", "~") else float(bounds[key])


def _centre(bounds: dict[str, str]) -> float:
    middle = _number(bounds, "mid")
    return (float(bounds["min"]) + float(bounds["max"])) / 2 if np.isnan(middle) else middle


def _counted(rows: list[Any], count: int, path: Path) -> list[Any]:
    if len(rows) != count:
        raise StudyError(f"{path} has {len(rows)} bins, and the dataset's ndata is {count}.")
    return rows


def _finite(values: FloatArray, path: Path) -> FloatArray:
    if not np.isfinite(values).all():
        raise StudyError(f"{path} has a value that is not finite.")
    return values
