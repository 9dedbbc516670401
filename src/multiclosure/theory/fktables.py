"""Find a dataset's FK tables in a real theory, and combine them as its metadata says.

The metadata names an operation, such as RATIO, and its operands. Each operand is a list of FK tables that predict the
dataset's rows one after another.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.card.data import DatasetInput
from multiclosure.data import catalogue
from multiclosure.errors import StudyError
from multiclosure.theory import pineappl_files
from multiclosure.theory.pineappl_files import ALL_PARTONS as ALL_PARTONS
from multiclosure.theory.pineappl_files import FkTable


class Operation(NamedTuple):
    """The coefficient of each operand in the `numerator`, and in the `denominator` if there is one."""

    numerator: Sequence[float]
    denominator: Sequence[float] = ()


OPERATIONS = {
    "NULL": Operation([1]),
    "ADD": Operation([1, 1]),
    "SMT": Operation([1.0] * 10),
    "RATIO": Operation([1, 0], [0, 1]),
    "ASY": Operation([1, -1], [1, 1]),
    "SMN": Operation([1, 1, 0, 0], [0, 0, 1, 1]),
    "COM": Operation([1.0] * 10 + [0.0] * 10, [0.0] * 10 + [1.0] * 10),
}
"""The operations by their names in the metadata.

For operands a, b, …, NULL is a, ADD is a + b, RATIO is a/b, ASY is (a − b)/(a + b), and SMN is (a + b)/(c + d). SMT is
the sum of ten operands, and COM is such a sum over the sum of ten more.
"""

Sum = list[tuple[float, FkTable]]
"""A sum of FK tables, each with its coefficient."""


@dataclass(frozen=True)
class Tables:
    """The FK tables of a dataset of `n_rows` rows, whose prediction is the `numerator` over any `denominator`."""

    n_rows: int
    numerator: Sum
    denominator: Sum

    def denominator_rows(self, index: IntArray) -> IntArray:
        """Return the rows of the denominator that these rows (points,) are divided by.

        A normalised distribution has its total in row 0 alone, and then that is the only row returned.
        """
        has_other_rows = any(table.values[table.rows > 0].any() for _, table in self.denominator)
        return index if has_other_rows else np.zeros(1, np.int64)

    def predict(self, partons: Callable[[FloatArray], FloatArray], index: IntArray) -> FloatArray:
        """Return the predictions (members, points), in the dataset's units.

        Args:
            partons: A function that gives x·f (members, ALL_PARTONS, x) at Q0 on any nodes (x,).
            index: The rows (points,) to predict.
        """
        numerator = self._evaluate(self.numerator, partons)[:, index]
        if not self.denominator:
            return numerator
        return numerator / self._evaluate(self.denominator, partons)[:, self.denominator_rows(index)]

    def _evaluate(self, terms: Sum, partons: Callable[[FloatArray], FloatArray]) -> FloatArray:
        """Return the value (members, rows) of a sum of FK tables."""
        contributions = [coefficient * table.convolve(partons(table.x)) for coefficient, table in terms]
        total = np.zeros((len(contributions[0]), self.n_rows))
        for (_, table), contribution in zip(terms, contributions, strict=True):
            total[:, table.rows] += contribution
        return total


def files(entry: DatasetInput, theory: Path) -> list[list[tuple[Path, list[Path]]]]:
    """Return, for each operand of a dataset, the file of each FK table with the files of its C-factors.

    They are looked for in the dataset's folder if it is a user's, and then in the folder `theory`.
    """
    roots = [catalogue.folder(entry), theory] if entry.folder else [theory]
    table_folders = [folder for root in roots for folder in (root / "fastkernel", root)]
    cfactor_folders = [folder for root in roots for folder in (root / "cfactor", root)]
    cfactor_folders.append(catalogue.package() / "cfactors")

    def files_of(name: str) -> tuple[Path, list[Path]]:
        table = _find(entry, "FK table", f"{name}{pineappl_files.SUFFIX}", table_folders)
        cfactors = [_find(entry, "C-factor", f"CF_{cfac}_{name}.dat", cfactor_folders) for cfac in entry.cfac]
        return table, cfactors

    return [[files_of(name) for name in operand] for operand in _operands(entry)]


def has_tables(entry: DatasetInput, theory: Path) -> bool:
    """Say whether a theory's own folder has any of a dataset's FK tables."""
    names = {f"{name}{pineappl_files.SUFFIX}" for operand in _operands(entry) for name in operand}
    return any((folder / name).is_file() for folder in (theory / "fastkernel", theory) for name in names)


def _operands(entry: DatasetInput) -> list[list[str]]:
    """Return the names of the FK tables of each of a dataset's operands."""
    with catalogue.reading(catalogue.folder(entry) / "metadata.yaml"):
        listed = catalogue.metadata(entry)["theory"]["FK_tables"]
        return [operand if isinstance(operand, list) else [operand] for operand in listed]


def _find(entry: DatasetInput, what: str, file_name: str, folders: Sequence[Path]) -> Path:
    for folder in folders:
        if (folder / file_name).is_file():
            return folder / file_name
    message = f"The {what} {folders[0] / file_name} is missing, and {entry.dataset} needs it."
    if catalogue.is_constraint(entry.dataset):
        message += " List the sets to use under `positivity` or `integrability`."
    raise StudyError(message)


def read(entry: DatasetInput, theory: Path) -> Tables:
    """Read the FK tables of a dataset or constraint set from the folder `theory`, with the entry's C-factors."""
    metadata = catalogue.metadata(entry)
    operand_files = files(entry, theory)
    with catalogue.reading(catalogue.folder(entry) / "metadata.yaml"):
        recipe = metadata["theory"]
        n_rows = int(metadata["ndata"])
        operation = _operation(entry, (recipe.get("operation") or "NULL").upper(), len(operand_files))
        conversion = float(recipe.get("conversion_factor", 1))
        skipped_rows = {name: int(shift) for name, shift in recipe.get("shifts", {}).items()}
        normalisations = {name: float(factor) for name, factor in recipe.get("normalization", {}).items()}

    operands = []
    for numerator_coefficient, paths in zip(operation.numerator, operand_files, strict=True):
        tables = []
        next_row = 0
        for path, cfactors in paths:
            name = path.name.removesuffix(pineappl_files.SUFFIX)
            first_row = next_row + skipped_rows.get(name, 0)
            table = pineappl_files.read(path, cfactors, first_row, conversion * normalisations.get(name, 1))
            tables.append(table)
            next_row = table.rows[-1] + 1
        is_total_in_denominator = next_row == 1 and numerator_coefficient == 0
        if next_row != n_rows and not is_total_in_denominator:
            listed = " and ".join(str(path) for path, _ in paths)
            raise StudyError(f"{listed}: there are {next_row} bins, and {entry.dataset} has {n_rows}.")
        operands.append(tables)

    if len({table.n_hadrons for tables in operands for table in tables}) > 1:
        raise StudyError(f"{entry.dataset} mixes FK tables of one hadron and of two.")
    return Tables(n_rows, _sum(operation.numerator, operands), _sum(operation.denominator, operands))


def _operation(entry: DatasetInput, name: str, n_operands: int) -> Operation:
    if name not in OPERATIONS or len(OPERATIONS[name].numerator) != n_operands:
        known = ", ".join(f"{other} of {len(operation.numerator)}" for other, operation in OPERATIONS.items())
        raise StudyError(f"{entry.dataset} takes {name} of {n_operands} operands. Known are: {known}.")
    return OPERATIONS[name]


def _sum(coefficients: Sequence[float], operands: Sequence[Sequence[FkTable]]) -> Sum:
    terms = []
    for coefficient, tables in zip(coefficients, operands, strict=False):  # a missing denominator has no coefficients
        if coefficient != 0:
            terms += [(coefficient, table) for table in tables]
    return terms
