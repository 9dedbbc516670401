"""How people write numbers in the cells of a table: which cells are numbers, and which of those can be read."""

import re
from collections.abc import Sequence

import numpy as np

from multiclosure.arrays import FloatArray

PLAIN = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?")
"""A number with a decimal point or comma, and perhaps an exponent."""

_SUPERSCRIPTS = re.compile("[⁺⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_TO_ASCII = str.maketrans("−–‐‑⁺⁻⁰¹²³⁴⁵⁶⁷⁸⁹\u00a0\u202f\u2009’", "----+-0123456789   '")
_SPACE_AFTER_SIGN = re.compile(r"^([+-]) ")
_FORTRAN_EXPONENT = re.compile(r"(?<=[\d.])[dD](?=[+-]?\d+$)")

_POWER_OF_TEN = re.compile(r"(?<=[\d.]) ?(?:[×x*·⋅]|\\times|\\cdot) ?10 ?(?:\^|\*\*)[{(]?([+-]?\d+)[})]?$")
"""The end of a number such as 2×10^-3 or 2*10**(-3), or of its form in LaTeX."""

_WITH_THOUSANDS = re.compile(
    r"""
    [+-]?[1-9]\d{0,2}
    (?P<mark>[ ',.])\d{3}(?:(?P=mark)\d{3})*  # groups of three digits, all after the same mark,
    (?P<decimals>(?!(?P=mark))[.,]\d+)?       # and any decimals, after another mark
    """,
    re.VERBOSE,
)
_NUMBER_START = re.compile(
    r"""
    (?:[\s<>≤≥=~≈±∓+\-−–/(\[{$€£'"^_]|\\[a-z]+|ca?\.|about|approx\.?|max\.?|up\ to)*  # what may precede a number,
    (?:[.,]?\d|(?:nan|inf|∞)$)                                                        # and its first digit
    """,
    re.VERBOSE | re.IGNORECASE,
)
_DATE_OR_ORDINAL = re.compile(r"\d{4}-\d\d-\d\d|\d\d?([./-])\d\d?\1(\d{4}|\d\d)\b|\d{4}/\d\d?/\d|\d+(st|nd|rd|th)\b")
_UNCERTAINTY = re.compile(r"\d\s*[%±]|±\s*\d")
_WORD = re.compile(r"[^\W\d_]{3,}")


def plain(cell: str) -> str:
    """Rewrite a cell in the spelling of `PLAIN`, if it has only one meaning. Any other result will not match `PLAIN`.

    >>> [plain(cell) for cell in ("1.0D-3", "2×10^-3", "2·10⁻³", "−1 234,5", "1,234.5", "1,234")]
    ['1.0e-3', '2e-3', '2e-3', '-1234,5', '1234.5', '1,234']
    """
    cell = _SUPERSCRIPTS.sub(r"^\g<0>", cell)
    cell = cell.translate(_TO_ASCII)
    cell = _SPACE_AFTER_SIGN.sub(r"\1", cell)
    cell = _FORTRAN_EXPONENT.sub("e", cell)
    cell = _POWER_OF_TEN.sub(r"e\1", cell)
    grouped = _WITH_THOUSANDS.fullmatch(cell)
    # A point or a comma is sure to mark thousands only if decimals follow it.
    if grouped and (grouped["mark"] in " '" or grouped["decimals"]):
        return cell.replace(grouped["mark"], "")
    return cell


def to_numbers(cells: Sequence[str]) -> FloatArray:
    """Return the numbers (cells,) in cells that match `PLAIN`."""
    return np.array([cell.replace(",", ".") for cell in cells], float)


def count_upwards(cells: Sequence[str]) -> bool:
    """Say whether these cells are 0, 1, 2, … or 1, 2, 3, …."""
    from_zero = [str(number) for number in range(len(cells))]
    from_one = [str(number + 1) for number in range(len(cells))]
    return list(cells) in (from_zero, from_one)


def starts_as_number(cell: str) -> bool:
    """Say whether a cell starts as a number does, whatever follows. A date does not count."""
    return bool(_NUMBER_START.match(cell)) and not _DATE_OR_ORDINAL.match(cell)


def hold_numbers(cells: Sequence[str]) -> bool:
    """Say whether a column has numbers in any spelling, readable or not. One that has none is a column of remarks.

    One number with at most a unit is enough. Numbers among words count if they fill half of the column.

    >>> [hold_numbers([cell, "ok", "ok"]) for cell in ("5 %", "<0.1", "3 GeV", "run 7", "2 runs merged")]
    [True, True, True, False, False]
    """
    filled = [cell for cell in cells if cell]
    if any(_is_number_with_at_most_a_unit(cell) for cell in filled):
        return True
    among_words = [cell for cell in filled if starts_as_number(cell) or _UNCERTAINTY.search(cell)]
    return bool(among_words) and 2 * len(among_words) >= len(filled)


def _is_number_with_at_most_a_unit(cell: str) -> bool:
    return starts_as_number(cell) and len(cell.split()) <= 3 and len(_WORD.findall(cell)) < 2


def advice(cell: str) -> str:
    """Return a sentence that tells the user what to do about a cell that is not a plain number."""
    if re.search(r"±|\+/?-|\d\(\d|\\pm", cell):
        return "Give the value and each uncertainty a column of their own."
    if "%" in cell:
        return "Only an uncertainty of a data point can be in per cent."
    if re.match("[<>≤≥]", cell):
        return "A limit cannot be used: give a number."
    return "Write one number, with no unit."
