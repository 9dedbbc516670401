"""Parse the two formats in which HEPData gives a table for download, CSV and YAML, into its dependent variables."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from multiclosure.data import sheets, spellings, table_files
from multiclosure.data.table_files import Limits, Row
from multiclosure.errors import StudyError

MAX_YAML_BYTES = 30_000_000
MAX_YAML_DEPTH = 20
MAX_CSV_ROWS = 200_000
"""A CSV file repeats its rows for each dependent variable, so it may have more rows than a dataset may."""

MISSING = ("-", "")
"""What a cell holds if it has no value."""

BinLabel = tuple[str, ...]
"""A bin's centre on every axis, as text."""

_YAML_SUFFIXES = (".yaml", ".yml")
_YAML_LOADER = yaml.CBaseLoader
"""This loader leaves every scalar as text, so that a label such as 1.10 or 007 stays as it was typed."""

_CSV_START = re.compile(rb"\W*#: (table_doi|name|description|data_file):")
_CSV_METADATA = re.compile("#: (keyword |data_|table_doi|name:|description:)")
"""The comment lines of a CSV file that describe the whole table. Any other is a qualifier of one variable."""


class Axis(NamedTuple):
    """An independent variable, with the centre of each row's bin."""

    name: str
    centres: Sequence[str]


class Error(NamedTuple):
    """The upward and the downward shift of each row by one source of uncertainty."""

    plus: list[str]
    minus: list[str]


@dataclass(frozen=True)
class Variable:
    """A dependent variable of a HEPData table, with its numbers still as text.

    Attributes:
        name: Its name, with any unit in square brackets.
        qualifiers: What tells it from the table's other variables, such as "Channel = e".
        axes: The independent variables.
        edges: The names of any columns of bin edges, which are not used.
        values: Its value in each row.
        errors: Its uncertainties, by label.
        lines: The number of each row in the file.
        delimiter: The delimiter of a CSV file, which tells what the decimal mark may be.
    """

    name: str
    qualifiers: Sequence[str]
    axes: Sequence[Axis]
    edges: Sequence[str]
    values: Sequence[str]
    errors: dict[str, Error]
    lines: Sequence[int]
    delimiter: str = ","

    def bins(self) -> list[BinLabel]:
        """Return the label of each row's bin, spelt so that equal numbers have equal text."""
        return [tuple(_canonical(axis.centres[row]) for axis in self.axes) for row in range(len(self.values))]


def _canonical(cell: str) -> str:
    if spellings.PLAIN.fullmatch(cell):
        return f"{float(cell.replace(',', '.')):.10g}"
    return sheets.key(cell)


def is_hepdata(path: Path) -> bool:
    """Say whether a file is a HEPData table: any YAML file, or a CSV file that starts with HEPData's comments."""
    table_files.require_file(path)
    with path.open("rb") as file:
        start = file.read(100).replace(b"\0", b"")  # UTF-16 has a zero byte beside each ASCII character
    return path.suffix.lower() in _YAML_SUFFIXES or bool(_CSV_START.match(start))


def variables(path: Path, max_rows: int) -> list[Variable]:
    """Return the dependent variables of a HEPData table, none of which may have more than `max_rows` rows."""
    found = _read_yaml(path, max_rows) if path.suffix.lower() in _YAML_SUFFIXES else _read_csv(path, max_rows)
    if not found:
        raise StudyError(f"{path} is not a HEPData table: it has no dependent variable with values.")
    for variable in found:
        if len(variable.values) > max_rows:
            raise StudyError(f"{path} has {len(variable.values):,} rows, and the limit is {max_rows:,}.")
    return found


def _read_csv(path: Path, max_rows: int) -> list[Variable]:
    """Parse a CSV file. It is made of sections, each with qualifiers after #:, a header, rows, and an empty line."""
    lines = table_files.text_lines(path, Limits(rows=max(max_rows, MAX_CSV_ROWS)))
    delimiter = _csv_delimiter(lines)
    rows = list(table_files.split(path, _without_free_text(lines), delimiter))
    rows.append(Row(0, []))  # an empty line ends the last section too

    found: list[Variable] = []
    qualifiers: list[str] = []
    section: list[Row] = []
    for row in rows:
        cells = row.cells
        if any(cells) and not cells[0].startswith("#:"):
            section.append(row)
            continue
        if len(section) > 1:
            found += _variables_of_section(path, section, qualifiers, delimiter)
        if section:
            section = []
            qualifiers = []
        if any(cells[1:]) and not _CSV_METADATA.match(cells[0]):
            name = cells[0][len("#: ") :]
            value = " ".join(cell for cell in cells[1:] if cell)
            qualifiers.append(f"{name} = {value}")
    return found


def _csv_delimiter(lines: Sequence[str]) -> str:
    """Return the delimiter of the last row. HEPData writes commas, but a spreadsheet may have saved the file again."""
    last_row = next(line for line in reversed(lines) if line.strip(",;\t \n"))
    unquoted = re.sub('"[^"]*"', "", last_row)
    return next((delimiter for delimiter in "\t;" if delimiter in unquoted), ",")


def _without_free_text(lines: Sequence[str]) -> list[str]:
    """Blank out what would mislead a CSV parser, while every line keeps its number."""
    # The description may run over several lines that have no #:, and the name of the data file follows it.
    start = next((number for number, line in enumerate(lines) if line.startswith("#: data_file:")), 0)
    # Comments are not quoted as CSV is, so a quotation mark in one must not open a cell.
    rest = [line.replace('"', "") if line.startswith("#:") else line for line in lines[start:]]
    return ["\n"] * start + rest


@dataclass
class _Quantity:
    """A column of a CSV section, with the errors in the columns that follow it."""

    name: str
    cells: list[str]
    errors: dict[str, Error] = field(default_factory=dict)


def _variables_of_section(
    path: Path, section: Sequence[Row], qualifiers: Sequence[str], delimiter: str
) -> list[Variable]:
    """Return the dependent variables of one section of a CSV file, whose first row is its header.

    They start at the first quantity that has errors. If none has, the last quantity is the only dependent variable.
    The quantities before that are the axes.
    """
    quantities, edges = _quantities_and_edges(path, section)
    with_errors = [number for number, quantity in enumerate(quantities) if quantity.errors]
    first_dependent = with_errors[0] if with_errors else len(quantities) - 1
    axes = [Axis(quantity.name, quantity.cells) for quantity in quantities[:first_dependent]]
    lines = [row.line for row in section[1:]]
    return [
        Variable(quantity.name, qualifiers, axes, edges, quantity.cells, quantity.errors, lines, delimiter)
        for quantity in quantities[first_dependent:]
    ]


def _quantities_and_edges(path: Path, section: Sequence[Row]) -> tuple[list[_Quantity], list[str]]:
    """Attach each column of a section to the quantity that it belongs to, and list the columns of bin edges apart.

    The header `PT, PT LOW, PT HIGH, N, stat +, stat -` has two quantities: PT with its edges, and N with one error.
    """
    columns = [column for column in table_files.transposed([row.cells for row in section]) if any(column)]
    quantities: list[_Quantity] = []
    edges = []
    while columns:
        name, *cells = columns.pop(0)
        if not quantities:
            quantities.append(_Quantity(name, cells))
            continue
        quantity = quantities[-1]
        label = name.removesuffix(" +")
        next_name = columns[0][0] if columns else None
        if name.endswith(" +") and next_name == f"{label} -":
            if label in quantity.errors:
                raise StudyError(f"{path}, row {section[0].line}: there are two errors called '{label}'.")
            _, *minus_cells = columns.pop(0)
            quantity.errors[label] = Error(cells, minus_cells)
        elif name in (f"{quantity.name} LOW".strip(), f"{quantity.name} HIGH".strip()):
            edges.append(name)
        else:
            quantities.append(_Quantity(name, cells))
    return quantities, edges


def _read_yaml(path: Path, max_rows: int) -> list[Variable]:
    """Parse a YAML file, which may hold several documents."""
    table_files.require_file(path)
    try:
        _require_short_lists(path, max_rows)
        table_files.require_file(path, MAX_YAML_BYTES)
        with path.open("rb") as file:
            documents = [document for document in yaml.load_all(file, _YAML_LOADER) if isinstance(document, dict)]
        return [
            _variable_of_yaml(dependent, document.get("independent_variables") or [])
            for document in documents
            for dependent in document.get("dependent_variables") or []
            if dependent["values"]
        ]
    except yaml.YAMLError as error:
        raise StudyError(f"{path} is not valid YAML: {' '.join(str(error).split())}.") from None
    except KeyError as error:
        raise StudyError(f"{path} is not a HEPData table: an entry lacks the key {error}.") from None
    except (TypeError, AttributeError, ValueError) as error:
        raise StudyError(f"{path} is not a HEPData table: {error}.") from None


def _require_short_lists(path: Path, max_rows: int) -> None:
    """Refuse a YAML file at the first list that is too long, before anything is built from it."""
    limits = Limits(rows=max_rows)
    open_lengths = [0]  # the entries so far of each list or mapping that is still open, from the outermost
    with path.open("rb") as file:
        for event in yaml.parse(file, _YAML_LOADER):
            if isinstance(event, yaml.CollectionStartEvent):
                open_lengths[-1] += 1
                limits.require(path, rows=open_lengths[-1])
                open_lengths.append(0)
                if len(open_lengths) > MAX_YAML_DEPTH or file.tell() > MAX_YAML_BYTES:
                    raise StudyError(
                        f"{path} is too large: the limit is {MAX_YAML_BYTES:,} bytes, in {MAX_YAML_DEPTH} levels."
                    )
            elif isinstance(event, yaml.CollectionEndEvent):
                open_lengths.pop()


def _variable_of_yaml(dependent: dict[str, Any], independent: Sequence[dict[str, Any]]) -> Variable:
    rows = dependent["values"]
    axes = [Axis(_title(axis["header"]), [_centre(row) for row in axis["values"]]) for axis in independent]
    for axis in axes:
        if len(axis.centres) != len(rows):
            title = _title(dependent["header"])
            raise ValueError(f"'{axis.name}' has {len(axis.centres)} values, and '{title}' has {len(rows)}")
    errors = _errors_of_yaml(rows)
    qualifiers = [f"{qualifier['name']} = {qualifier['value']}" for qualifier in dependent.get("qualifiers") or []]
    values = [row["value"].strip() for row in rows]
    return Variable(_title(dependent["header"]), qualifiers, axes, (), values, errors, range(1, len(rows) + 1))


def _title(header: dict[str, str]) -> str:
    return f"{header['name']} [{header['units']}]" if header.get("units") else header["name"]


def _centre(row: dict[str, str]) -> str:
    if "value" in row:
        return row["value"].strip()
    low, high = (float(row[edge].lower().replace(".inf", "inf")) for edge in ("low", "high"))
    return repr((low + high) / 2)


def _errors_of_yaml(rows: Sequence[dict[str, Any]]) -> dict[str, Error]:
    """Gather the errors of all rows by their labels. An error is zero in a row that does not list it."""
    errors: dict[str, Error] = {}
    for number, row in enumerate(rows):
        unknown_keys = row.keys() - {"value", "errors"}
        if unknown_keys:
            raise ValueError(f"value {number + 1} has the unknown key '{min(unknown_keys)}'")
        listed = row.get("errors") or []
        for label, error in zip(_error_labels(listed), listed, strict=True):
            if label not in errors:
                errors[label] = Error(["0"] * len(rows), ["0"] * len(rows))
            plus, minus = _plus_and_minus(error)
            errors[label].plus[number] = plus
            errors[label].minus[number] = minus
    return errors


def _error_labels(errors: Sequence[dict[str, Any]]) -> list[str]:
    """Label one row's errors as HEPData's CSV does: `error` stands for no label, and repeated labels are numbered.

    >>> _error_labels([{"label": "stat"}, {}, {}])
    ['stat', 'error_1', 'error_2']
    """
    written = [error.get("label", "error").strip() for error in errors]
    totals = Counter(written)
    so_far: Counter[str] = Counter()
    labels = []
    for label in written:
        so_far[label] += 1
        labels.append(f"{label}_{so_far[label]}" if totals[label] > 1 else label)
    return labels


def _plus_and_minus(error: dict[str, Any]) -> tuple[str, str]:
    if "asymerror" in error:
        return error["asymerror"]["plus"].strip(), error["asymerror"]["minus"].strip()
    size = error["symerror"].strip()
    opposite = size[1:] if size.startswith("-") else "-" + size.removeprefix("+")
    return size, opposite
