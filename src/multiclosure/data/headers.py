"""Find the header of a user's table among the titles and comments that may stand above it."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from multiclosure.data import spellings, table_files
from multiclosure.data.table_files import Reading, Row
from multiclosure.errors import StudyError

_COMMENT_START = re.compile(r"#(?![A-Z/0]+[!?]?$)")
"""A # that does not start one of Excel's errors, such as #N/A or #DIV/0!."""

_NAME_WITH_UNIT = re.compile(r"[^\s,;]+(?: [(\[][^)\]]*[)\]])?")


class Header(NamedTuple):
    """A row that may be the header, at this `position` among the first rows of one `reading` of a file.

    `names` are the names that it gives the columns. The higher its `score`, the likelier it is to be the header. The
    score is how many of the names count in its favour, and then, to break a tie, whether the next row has numbers.
    """

    reading: Reading
    position: int
    names: list[str]
    score: tuple[int, bool]


def is_comment(cells: Sequence[str]) -> bool:
    """Say whether a row is a comment. A row of numbers whose label starts with # is not one."""
    if not _COMMENT_START.match(cells[0]):
        return False
    if _count_numbers(cells[1:]) == 0:
        return True
    # A # by itself before a word starts a remark, even one that has numbers in it.
    return cells[0] == "#" and not spellings.starts_as_number(cells[1])


def find(path: Path, readings: Sequence[Reading], known: Collection[str], stem: Callable[[str], str]) -> Header:
    """Return the row that is most likely the header, among all the ways to read a file.

    Args:
        path: The file, for error messages.
        readings: The ways to read it, of which the first wins a tie.
        known: Names that the header is expected to have. The row with most of them wins. If there are none, the
            header is the last row above the numbers.
        stem: A function that takes a name to the form in which it is compared.
    """
    wanted = {stem(name) for name in known}
    candidates = []
    for reading in readings:
        positions = range(len(reading.head)) if wanted else _position_above_numbers(reading.head)
        for position in positions:
            names = _names(reading.head[position].cells, reading.delimiter)
            if wanted:
                n_names = len(wanted.intersection(stem(name) for name in names))
            else:  # the first column counts even with no name, which is how pandas writes its index
                n_names = 1 + table_files.count_filled(names[1:])
            if n_names:
                is_above_numbers = position + 1 < len(reading.head) and _count_numbers(reading.head[position + 1].cells)
                candidates.append(Header(reading, position, names, (n_names, bool(is_above_numbers))))
    if not candidates:
        example = f", such as '{next(iter(known))}'" if known else ""
        raise StudyError(f"{path} has no header row that names its columns{example}.")

    best = max(candidates, key=lambda header: (header.score, -header.position))
    for other in candidates:
        is_as_likely = other.score == best.score or not wanted
        if is_as_likely and other.reading.worksheet != best.reading.worksheet:
            raise StudyError(
                f"{path} has such a table on both the sheets '{best.reading.worksheet}' and "
                f"'{other.reading.worksheet}'. Give each table a file of its own."
            )
    return best


def _count_numbers(cells: Sequence[str]) -> int:
    return sum(spellings.starts_as_number(cell) for cell in cells)


def _names(cells: list[str], delimiter: str) -> list[str]:
    """Return the names in a header row. numpy writes them after a #, with whatever delimiter the user typed."""
    if not cells[0].startswith("#"):
        return cells
    is_unsplit = len(cells) == 1 and delimiter != table_files.ONE_COLUMN
    if delimiter == " " or is_unsplit:
        return _NAME_WITH_UNIT.findall(" ".join(cells).lstrip("#")) or [""]
    return [cells[0].lstrip("# "), *cells[1:]]


def _position_above_numbers(rows: Sequence[Row]) -> list[int]:
    """Return a list with the position of the last row above the numbers, or an empty list if there are no numbers.

    The numbers start at the first row that has as many of them as most rows do.
    """
    # Entry k counts the numbers in row k + 1, which is the row below position k.
    numbers_below = [0 if is_comment(row.cells) else _count_numbers(row.cells) for row in rows[1:]]
    frequency = Counter(count for count in numbers_below if count)
    if not frequency:
        return []
    usual_count = max(frequency, key=lambda count: (frequency[count], count))
    position = next(position for position, count in enumerate(numbers_below) if count >= usual_count)
    # That row may be a first point with a faulty cell, or hold units. Then the header is above it, and as wide.
    while position > 0 and not rows[position - 1].cells[0].startswith("#"):
        width = table_files.count_filled(rows[position].cells)
        width_above = table_files.count_filled(rows[position - 1].cells)
        has_numbers = numbers_below[position - 1] > 0
        # Above a narrow row of text, even a title could be as wide.
        if width_above < width or (width < 3 and not has_numbers):
            break
        position -= 1
    return [position]
