"""Read a dataset of nnpdf-data, after cuts."""

from dataclasses import dataclass
from importlib.metadata import version

import numpy as np

from multiclosure import cache, store
from multiclosure.arrays import FloatArray, IntArray
from multiclosure.data import catalogue, cuts


@dataclass(frozen=True)
class Kinematics:
    """The rows that pass the cuts, counted from 0 in the uncut set, and each variable's value there."""

    index: IntArray
    variables: dict[str, FloatArray]


@dataclass(frozen=True)
class Source:
    """One source of uncertainty, as nnpdf-data describes it.

    `treatment` is ADD or MULT. `type` is UNCORR, CORR, SKIP, their THEORY forms, or the name under which
    datasets share the source.
    """

    name: str
    treatment: str
    type: str


@dataclass(frozen=True)
class Dataset:
    """Measured `values` (points,) and the `sizes` (points, sources) of their uncertainties, in the same units."""

    name: str
    index: IntArray
    values: FloatArray
    sources: tuple[Source, ...]
    sizes: FloatArray


def load_kinematics(name: str) -> Kinematics:
    """The kinematics of a dataset or constraint set. Variants do not change them."""
    bins = catalogue.read_yaml(catalogue.folder(name) / catalogue.metadata(name)["kinematics"]["file"])["bins"]
    variables = {variable: np.array([row[variable]["mid"] for row in bins], float) for variable in bins[0]}
    index = cuts.kept_rows(name, variables)
    return Kinematics(index, {variable: values[index] for variable, values in variables.items()})


def load_dataset(name: str, variant: str | None = None) -> Dataset:
    """A dataset with every source of uncertainty of its variant. Parsing is slow, so it is cached."""
    table = cache.fetch(
        f"data/{name}-{variant}",
        store.CACHED_DATASET,
        depends_on=[version("nnpdf-data"), cache.source_hash(cuts.__file__, __file__)],
        build=lambda: [to_row(_parse(name, variant))],
    )
    return from_row(store.rows(table)[0])


def to_row(dataset: Dataset) -> store.Row:
    return {
        "dataset": dataset.name,
        "index": dataset.index,
        "measured": dataset.values,
        "sources": [vars(source) for source in dataset.sources],
        "sizes": dataset.sizes.ravel(),
    }


def from_row(row: store.Row) -> Dataset:
    sources = tuple(Source(**source) for source in row["sources"])
    sizes = row["sizes"].reshape(len(row["index"]), len(sources))
    return Dataset(row["dataset"], row["index"], row["measured"], sources, sizes)


def _parse(name: str, variant: str | None) -> Dataset:
    entry, folder = catalogue.metadata(name, variant), catalogue.folder(name)
    index = load_kinematics(name).index
    values = np.array(catalogue.read_yaml(folder / entry["data_central"])["data_central"], float)
    sources, sizes = [], []
    for file in entry["data_uncertainties"]:
        content = catalogue.read_yaml(folder / file)
        sources += [Source(key, about["treatment"], about["type"]) for key, about in content["definitions"].items()]
        # nnpdf-data matches a bin's values to the definitions by position, not by key.
        sizes.append(np.array([list(content["bins"][row].values()) for row in index], float))
    return Dataset(name, index, values[index], tuple(sources), np.hstack(sizes))
