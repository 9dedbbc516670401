"""A small table for people to read, the numbers in it, and its LaTeX."""

import re
from dataclasses import dataclass, field

import pandas as pd


@dataclass
class Table:
    """A table whose cells are plain text.

    Attributes:
        headings: One for each column. In a heading, X_y has a subscript.
        text: The columns that hold words, and are aligned to the left.
        rows: The cells of each row.
        totals: The rows that sum others up.
        bold: The (row, column) of each cell that stands out.
        verbatim: The columns whose headings hold a user's name, in which an underscore is no subscript.
    """

    headings: list[str]
    text: tuple[int, ...] = (0,)
    rows: list[list[str]] = field(default_factory=list)
    totals: set[int] = field(default_factory=set)
    bold: set[tuple[int, int]] = field(default_factory=set)
    verbatim: set[int] = field(default_factory=set)


SUBSCRIPT = re.compile(r"_(\w+)")

_IN_MATH_MODE = {
    "λ": r"\lambda",
    "σ": r"\sigma",
    "χ": r"\chi",
    "ξ": r"\xi",
    "τ": r"\tau",
    "α": r"\alpha",
    "μ": r"\mu",
    "ν": r"\nu",
    "Δ": r"\Delta",
    "Σ": r"\Sigma",
    "±": r"\pm",
    "−": "-",
    "→": r"\to",
    "≤": r"\le",
    "∞": r"\infty",
    "⁺": "^+",
    "⁻": "^-",
    "²": "^2",
    "<": "<",
    ">": ">",
    "|": "|",
}
_ESCAPES = {
    **{character: f"${command}$" for character, command in _IN_MATH_MODE.items()},
    **{character: f"\\{character}" for character in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "–": "--",
    "\n": " ",
    # Braces keep hyphens from joining into a dash, and a row's first character from being an argument of the last \\.
    "-": "{-}",
    "[": "{[}",
    "*": "{*}",
}


def number(value: float, digits: int = 2, kind: str = "f") -> str:
    """A number with this many `digits`: after the point if `kind` is "f", and significant ones if it is "g".

    >>> number(-0.5), number(float("nan")), number(float("inf")), number(0.01234, 2, "g")
    ('−0.50', '–', '∞', '0.012')
    """
    if pd.isna(value):
        return "–"
    return f"{value:.{digits}{kind}}".replace("inf", "∞").replace("-", "−")


def with_error(value: float, error: float, digits: int = 2) -> str:
    """A value and its error, with this many `digits` after the point.

    >>> with_error(1.234, 0.05)
    '1.23 ± 0.05'
    """
    return f"{number(value, digits)} ± {number(error, digits)}"


def escape(text: str) -> str:
    r"""Plain text as LaTeX.

    >>> print(escape("5% of a_b ± 1"))
    5\% of a\_b $\pm$ 1
    """
    return text.translate(str.maketrans(_ESCAPES))


def latex(table: Table) -> str:
    """The table as a `tabular` that needs no package."""
    alignment = "".join("l" if column in table.text else "r" for column in range(len(table.headings)))
    headings = [
        escape(heading) if column in table.verbatim else _with_subscripts(heading)
        for column, heading in enumerate(table.headings)
    ]
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\hline", " & ".join(headings) + r" \\ \hline"]
    for position, row in enumerate(table.rows):
        cells = [
            rf"\textbf{{{escape(cell)}}}" if (position, column) in table.bold else escape(cell)
            for column, cell in enumerate(row)
        ]
        has_rule = position in table.totals or position == len(table.rows) - 1
        ending = r" \\ \hline" if has_rule else r" \\"
        lines.append(" & ".join(cells) + ending)
    return "\n".join([*lines, r"\end{tabular}", ""])


def _with_subscripts(heading: str) -> str:
    # Splitting at a pattern with a group puts the subscripts at the odd positions.
    parts = SUBSCRIPT.split(heading)
    return "".join(
        rf"\textsubscript{{{escape(part)}}}" if position % 2 else escape(part) for position, part in enumerate(parts)
    )
