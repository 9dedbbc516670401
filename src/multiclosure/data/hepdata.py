"""Read a table as HEPData gives it for download, in CSV or YAML."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from multiclosure.arrays import FloatArray
from multiclosure.data import sheets, spellings, table_files
from multiclosure.data.sheets import Notes
from multiclosure.data.table_files import Limits
from multiclosure.data.table_values import Column, TableValues, read_numbers
from multiclosure.errors import StudyError

MAX_YAML_BYTES = 30_000_000
MAX_CSV_ROWS = 200_000
"""A CSV file repeats its rows for each dependent variable."""

MISSING = ("-", "")
_YAML = (".yaml", ".yml")
_LOADER = yaml.CBaseLoader
"""It leaves every scalar as text, so that a label such as 1.10 or 007 stays as it was typed."""


@dataclass(frozen=True)
class Variable:
    """A dependent variable, with one cell for each row in every list.

    `axes` has the name and the bin centres of each independent variable, and `edges` the names of the columns of bin
    edges. `errors` has each label's plus and minus cells, and `lines` each row's number in the file.
    """

    name: str
    qualifiers: Sequence[str]
    axes: Sequence[tuple[str, Sequence[str]]]
    edges: Sequence[str]
    values: Sequence[str]
    errors: dict[str, tuple[Sequence[str], Sequence[str]]]
    lines: Sequence[int]
    delimiter: str = ","

    def bins(self) -> list[tuple[str, ...]]:
        """For each row, its place on every axis, spelt so that equal numbers have equal text."""
        return [tuple(_label(cells[row]) for _, cells in self.axes) for row in range(len(self.values))]


def _label(cell: str) -> str:
    return f"{float(cell.replace(',', '.')):.10g}" if spellings.PLAIN.fullmatch(cell) else sheets.key(cell)


def is_hepdata(path: Path) -> bool:
    table_files.require_file(path)
    with path.open("rb") as file:
        start = file.read(100).replace(b"\0", b"")
    return path.suffix.lower() in _YAML or bool(re.match(rb"\W*#: (table_doi|name|description|data_file):", start))


def variables(path: Path, max_rows: int) -> list[Variable]:
    """The dependent variables of a file."""
    found = _read_yaml(path, max_rows) if path.suffix.lower() in _YAML else _read_csv(path, max_rows)
    if not found:
        raise StudyError(f"{path} is not a HEPData table: it has no dependent variable with values.")
    for variable in found:
        if len(variable.values) > max_rows:
            raise StudyError(f"{path} has {len(variable.values):,} rows, and the limit is {max_rows:,}.")
    return found


def read(path: Path, choice: str | None, is_ignored: Callable[[str], bool], notes: Notes) -> TableValues:
    """The dependent variable that the card's `variable` chooses, at the rows where it has a value."""
    found = variables(path, Limits().rows)
    variable = _choose(path, found, choice)
    index = [row for row, cell in enumerate(variable.values) if cell not in MISSING]
    columns = [("value", [variable.values[row] for row in index])]
    pairs: dict[str, list[Column]] = {}
    for label, sides in variable.errors.items():
        if is_ignored(sheets.key(label)):
            notes.append(f"{path}: the error '{label}' is ignored.")
            continue
        pairs[sheets.key(label)] = [Column(f"{label} +"), Column(f"{label} -")]
        for column, cells in zip(pairs[sheets.key(label)], sides, strict=True):
            # An error that has only one side leaves the other empty.
            columns.append((column.name, ["0" if cells[row] in MISSING else cells[row] for row in index]))
    sheet = sheets.from_columns(path, columns, [variable.lines[row] for row in index], variable.delimiter)
    values, uncertainties = read_numbers(sheet, ["value"], pairs)
    x = _positions(variable)[index]
    unused = [*(name for name, _ in variable.axes if np.isnan(x).any()), *variable.edges]
    notes += [f"{path}: the column '{name}' is ignored." for name in unused]
    notes += [
        f"{path}: the variable {place}, '{other.name}', is ignored."
        for place, other in enumerate(found)
        if other is not variable
    ]
    if missing := sorted(set(range(len(variable.values))) - set(index)):
        notes.append(f"{path}: the points {missing}, counted from 0, have no value and are left out.")
    return TableValues(path, len(variable.values), np.array(index), values[:, 0], x, uncertainties, variable.bins())


def _positions(variable: Variable) -> FloatArray:
    """The independent variable, if there is one alone and it is a number."""
    if len(variable.axes) == 1 and all(map(spellings.PLAIN.fullmatch, variable.axes[0][1])):
        return np.array([cell.replace(",", ".") for cell in variable.axes[0][1]], float)
    return np.full(len(variable.values), np.nan)


def _choose(path: Path, found: Sequence[Variable], choice: str | None) -> Variable:
    if len(found) == 1:
        if choice is not None:
            raise StudyError(f"'variable' does nothing here: {path} has only one dependent variable. Leave it out.")
        return found[0]
    wanted = sheets.key(choice or "")
    named = [each for each in found if wanted in (sheets.key(each.name), sheets.key(each.name.partition(" [")[0]))]
    if choice and len(named) == 1:
        return named[0]
    if wanted in map(str, range(len(found))):
        return found[int(wanted)]
    listed = "; ".join(f"{place}: {', '.join([each.name, *each.qualifiers]):.120}" for place, each in enumerate(found))
    problem = f"'variable: {choice}' does not single one out" if choice else "the card does not choose one"
    raise StudyError(
        f"{path} has {len(found)} dependent variables, and {problem}. Set 'variable' to one of these numbers: "
        f"{listed:.1500}."
    )


def _read_csv(path: Path, max_rows: int) -> list[Variable]:
    """Each dependent variable has a block: its qualifiers after #:, a header, the rows, and an empty line."""
    lines = table_files.text_lines(path, Limits(rows=max(max_rows, MAX_CSV_ROWS)))
    # The description may run over several lines that have no #:, and the name of the data file follows it.
    start = next((place for place, line in enumerate(lines) if line.startswith("#: data_file:")), 0)
    last = next(line for line in reversed(lines) if line.strip(",;\t \n"))
    delimiter = next((mark for mark in "\t;" if mark in re.sub('"[^"]*"', "", last)), ",")
    # Comments are not quoted as CSV is, so a quotation mark in one must not open a cell.
    lines = ["\n"] * start + [line.replace('"', "") if line.startswith("#:") else line for line in lines[start:]]
    found: list[Variable] = []
    qualifiers: list[str] = []
    block: list[table_files.Row] = []
    for number, cells in [*table_files.split(path, lines, delimiter), (0, [])]:
        if any(cells) and not cells[0].startswith("#:"):
            block.append((number, cells))
            continue
        if len(block) > 1:
            found += _variables_of_block(path, block, qualifiers, delimiter)
        if block:
            block, qualifiers = [], []
        if any(cells[1:]) and not re.match("#: (keyword |data_|table_doi|name:|description:)", cells[0]):
            qualifiers.append(f"{cells[0][3:]} = {' '.join(filter(None, cells[1:]))}")
    return found


def _variables_of_block(
    path: Path, block: Sequence[table_files.Row], qualifiers: Sequence[str], delimiter: str
) -> list[Variable]:
    """A dependent variable is a column that errors follow, or the last one."""
    columns = [(name, cells) for name, *cells in sheets.transposed([cells for _, cells in block])]
    columns = [(name, cells) for name, cells in columns if name or any(cells)]
    names = [name for name, _ in columns]
    groups: list[tuple[str, list[str], dict[str, tuple[Sequence[str], Sequence[str]]]]] = []
    edges = []
    place = 0
    while place < len(columns):
        name, cells = columns[place]
        if groups and name.endswith(" +") and names[place + 1 : place + 2] == [name[:-1] + "-"]:
            if name[:-2] in groups[-1][2]:
                raise StudyError(f"{path}, row {block[0][0]}: there are two errors called '{name[:-2]}'.")
            groups[-1][2][name[:-2]] = cells, columns[place + 1][1]
            place += 1
        elif groups and name in (f"{groups[-1][0]} LOW".strip(), f"{groups[-1][0]} HIGH".strip()):
            edges.append(name)
        else:
            groups.append((name, cells, {}))
        place += 1
    first = next((place for place, (_, _, errors) in enumerate(groups) if errors), len(groups) - 1)
    axes = [(name, cells) for name, cells, _ in groups[:first]]
    lines = [number for number, _ in block[1:]]
    return [
        Variable(name, qualifiers, axes, edges, cells, errors, lines, delimiter)
        for name, cells, errors in groups[first:]
    ]


def _read_yaml(path: Path, max_rows: int) -> list[Variable]:
    table_files.require_file(path)
    try:
        _require_short_lists(path, max_rows)
        table_files.require_file(path, MAX_YAML_BYTES)
        with path.open("rb") as file:
            tables = [each for each in yaml.load_all(file, _LOADER) if isinstance(each, dict)]
        return [
            _variable_of_yaml(dependent, table.get("independent_variables") or [])
            for table in tables
            for dependent in table.get("dependent_variables") or []
            if dependent["values"]
        ]
    except yaml.YAMLError as error:
        raise StudyError(f"{path} is not valid YAML: {' '.join(str(error).split())}.") from None
    except KeyError as error:
        raise StudyError(f"{path} is not a HEPData table: an entry lacks the key {error}.") from None
    except (TypeError, AttributeError, ValueError) as error:
        raise StudyError(f"{path} is not a HEPData table: {error}.") from None


def _require_short_lists(path: Path, max_rows: int) -> None:
    """Stop at the first list that is too long, before anything is built from the file."""
    entries = [0]
    with path.open("rb") as file:
        for event in yaml.parse(file, _LOADER):
            if isinstance(event, yaml.CollectionStartEvent):
                entries[-1] += 1
                Limits(rows=max_rows).require(path, rows=entries[-1])
                entries.append(0)
                if len(entries) > 20 or file.tell() > MAX_YAML_BYTES:
                    raise StudyError(f"{path} is too large: the limit is {MAX_YAML_BYTES:,} bytes, in 20 levels.")
            elif isinstance(event, yaml.CollectionEndEvent):
                entries.pop()


def _variable_of_yaml(dependent: dict[str, Any], independent: Sequence[dict[str, Any]]) -> Variable:
    rows = dependent["values"]
    axes = [(_title(axis["header"]), list(map(_centre, axis["values"]))) for axis in independent]
    for name, cells in axes:
        if len(cells) != len(rows):
            raise ValueError(f"'{name}' has {len(cells)} values, and '{_title(dependent['header'])}' has {len(rows)}")
    errors: dict[str, tuple[list[str], list[str]]] = {}
    for row, entry in enumerate(rows):
        if unknown := entry.keys() - {"value", "errors"}:
            raise ValueError(f"value {row + 1} has the unknown key '{min(unknown)}'")
        given = entry.get("errors") or []
        for label, error in zip(_error_labels(given), given, strict=True):
            if label not in errors:
                errors[label] = ["0"] * len(rows), ["0"] * len(rows)
            errors[label][0][row], errors[label][1][row] = _plus_and_minus(error)
    qualifiers = [f"{each['name']} = {each['value']}" for each in dependent.get("qualifiers") or []]
    values = [entry["value"].strip() for entry in rows]
    return Variable(_title(dependent["header"]), qualifiers, axes, (), values, dict(errors), range(1, len(rows) + 1))


def _title(header: dict[str, str]) -> str:
    return f"{header['name']} [{header['units']}]" if header.get("units") else header["name"]


def _centre(entry: dict[str, str]) -> str:
    if "value" in entry:
        return entry["value"].strip()
    low, high = (float(entry[edge].lower().replace(".inf", "inf")) for edge in ("low", "high"))
    return repr((low + high) / 2)


def _error_labels(errors: Sequence[dict[str, Any]]) -> list[str]:
    """The labels as HEPData's CSV has them: `error` stands for none, and those that repeat are numbered from 1."""
    labels = [error.get("label", "error").strip() for error in errors]
    counts = Counter(labels)
    return [
        f"{label}_{labels[: place + 1].count(label)}" if counts[label] > 1 else label
        for place, label in enumerate(labels)
    ]


def _plus_and_minus(error: dict[str, Any]) -> tuple[str, str]:
    if "asymerror" in error:
        return error["asymerror"]["plus"].strip(), error["asymerror"]["minus"].strip()
    size = error["symerror"].strip()
    return size, size[1:] if size.startswith("-") else "-" + size.removeprefix("+")
