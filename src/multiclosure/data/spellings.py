"""How people write numbers in the cells of a table: which cells are numbers, and which of those can be read."""

import re
from collections.abc import Sequence

PLAIN = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?")
"""A number with a decimal point or comma, and perhaps an exponent."""

_TYPOGRAPHY = str.maketrans("−–‐‑⁺⁻⁰¹²³⁴⁵⁶⁷⁸⁹\u00a0\u202f\u2009’", "----+-0123456789   '")
_POWER_OF_TEN = re.compile(r"(?<=[\d.]) ?(?:[×x*·⋅]|\\times|\\cdot) ?10 ?(?:\^|\*\*)[{(]?([+-]?\d+)[})]?$")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?P<mark>[ ',.])\d{3}(?:(?P=mark)\d{3})*(?P<decimals>(?!(?P=mark))[.,]\d+)?")
_START = re.compile(
    r"(?:[\s<>≤≥=~≈±∓+\-−–/(\[{$€£'\"^_]|\\[a-z]+|ca?\.|about|approx\.?|max\.?|up to)*(?:[.,]?\d|(?:nan|inf|∞)$)", re.I
)
_DATE_OR_ORDINAL = re.compile(r"\d{4}-\d\d-\d\d|\d\d?([./-])\d\d?\1(\d{4}|\d\d)\b|\d{4}/\d\d?/\d|\d+(st|nd|rd|th)\b")
_UNCERTAINTY = re.compile(r"\d\s*[%±]|±\s*\d")
_WORD = re.compile(r"[^\W\d_]{3,}")


def plain(cell: str) -> str:
    """A cell in the spelling of `PLAIN`, if it has only one meaning. Any other cell will not match `PLAIN`.

    >>> [plain(cell) for cell in ("1.0D-3", "2×10^-3", "2·10⁻³", "−1 234,5", "1,234.5", "1,234")]
    ['1.0e-3', '2e-3', '2e-3', '-1234,5', '1234.5', '1,234']
    """
    cell = re.sub("[⁺⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+", r"^\g<0>", cell).translate(_TYPOGRAPHY)
    cell = re.sub(r"^([+-]) ", r"\1", cell)
    cell = re.sub(r"(?<=[\d.])[dD](?=[+-]?\d+$)", "e", cell)
    cell = _POWER_OF_TEN.sub(r"e\1", cell)
    grouped = _GROUPED.fullmatch(cell)
    if grouped and (grouped["mark"] in " '" or grouped["decimals"]):
        return cell.replace(grouped["mark"], "")
    return cell


def starts_as_number(cell: str) -> bool:
    """Whether a cell starts as a number does, whatever follows. A date does not count."""
    return bool(_START.match(cell)) and not _DATE_OR_ORDINAL.match(cell)


def hold_numbers(cells: Sequence[str]) -> bool:
    """Whether a column has numbers in any spelling, readable or not. One that has none is a column of remarks.

    One number with at most a unit is enough. Numbers among words count if they fill half of the column.

    >>> [hold_numbers([cell, "ok", "ok"]) for cell in ("5 %", "<0.1", "3 GeV", "run 7", "2 runs merged")]
    [True, True, True, False, False]
    """
    filled = [cell for cell in cells if cell]
    if any(starts_as_number(cell) and len(cell.split()) <= 3 and len(_WORD.findall(cell)) < 2 for cell in filled):
        return True
    among_words = sum(starts_as_number(cell) or bool(_UNCERTAINTY.search(cell)) for cell in filled)
    return among_words > 0 and 2 * among_words >= len(filled)


def advice(cell: str) -> str:
    """What to do about a cell that is not a plain number."""
    if re.search(r"±|\+/?-|\d\(\d|\\pm", cell):
        return "Give the value and each uncertainty a column of their own."
    if "%" in cell:
        return "Only an uncertainty of a data point can be in per cent."
    if re.match("[<>≤≥]", cell):
        return "A limit cannot be used: give a number."
    return "Write one number, with no unit."
