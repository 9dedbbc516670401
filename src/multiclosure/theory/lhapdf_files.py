"""Parse the two kinds of file in an LHAPDF set: its `.info`, and a member's grid in the format `lhagrid1`."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from multiclosure.arrays import FloatArray
from multiclosure.errors import StudyError

SEPARATOR = "---"

USED_KEYS = (
    "Format",
    "Flavors",
    "Interpolator",
    "Extrapolator",
    "ForcePositive",
    "ErrorType",
    "ErrorConfLevel",
    "NumMembers",
)

_UNUSED_ENTRY = re.compile(
    rf"""
    ^(?!(?:{"|".join(USED_KEYS)})\ *:)[A-Za-z]             # a line that starts with another key,
    (?:[^:\n]*:\s*(?:"(?:\\.|[^"\\])*"|'(?:''|[^'])*')$)?  # with any quoted value, over however many lines,
    .*(?:\n(?![A-Za-z"']).*)*                              # and the lines up to the next key
    """,
    re.MULTILINE | re.VERBOSE,
)


@dataclass(frozen=True)
class Key:
    """The value of a key in an `.info` file or in a member's header, as text, and the file that gives it."""

    text: str
    path: Path

    @property
    def integer(self) -> int:
        """The value as LHAPDF takes it for an integer: its leading digits, or 0 if it has none.

        >>> [Key(text, Path()).integer for text in ("2", "1.0", "", "true")]
        [2, 1, 0, 0]
        """
        digits = re.match(r"[+-]?\d+", self.text)
        return int(digits[0]) if digits else 0


@dataclass(frozen=True)
class Knots:
    """A member's knots, and the values on them.

    Attributes:
        path: The member's file.
        x: The x knots.
        q2: The Q² knots in GeV². The subgrids follow one another, so a threshold is there twice.
        codes: The partons' PDG codes.
        rows: For each Q² knot, a line of text for each x knot. Q0 needs only a few Q² knots, so the others are never
            parsed.
    """

    path: Path
    x: FloatArray
    q2: FloatArray
    codes: list[int]
    rows: list[list[str]]

    def values(self, q2_index: int) -> FloatArray:
        """Return x·f (x, partons) on the Q² knot `self.q2[q2_index]`."""
        where = f"{self.path}, at Q = {self.q2[q2_index] ** 0.5:.6g} GeV,"
        values = _numbers(self.rows[q2_index], where)
        if values.shape[1] != len(self.codes):
            raise StudyError(f"{where} has {values.shape[1]} values in a row, and lists {len(self.codes)} partons.")
        # A later subgrid may stop at a smaller x than the first. It is zero from there on.
        return np.pad(values, [(0, len(self.x) - len(values)), (0, 0)])


def info_file(member: Path) -> Path:
    """Return the `.info` file of the set that a member's file belongs to."""
    return member.with_name(f"{member.stem.rpartition('_')[0]}.info")


def read_info(path: Path) -> dict[str, Key]:
    """Return the USED_KEYS that an `.info` file has. As in LHAPDF, a line of three dashes ends them."""
    # The keys and their values are ASCII. Dropping other bytes, and the zeros of UTF-16, reads them in any encoding.
    text = path.read_text(encoding="ascii", errors="ignore").replace("\0", "")
    return _keys(_sections(text)[0], path)


def read_member(path: Path) -> tuple[dict[str, Key], Knots]:
    """Return the USED_KEYS that a member's header has, and its grid."""
    header, *sections = _sections(path.read_text(encoding="utf-8-sig", errors="replace"))
    bodies = [_lines_of_numbers(section) for section in sections]
    if len(bodies) < 2 or bodies[-1]:  # nothing may follow the last line of dashes
        raise StudyError(f"{path} is cut short, or is not an LHAPDF grid: it does not end with a subgrid and '---'.")
    keys = _keys(header, path)
    if "Format" in keys and keys["Format"].text != "lhagrid1":
        raise StudyError(f"{path} has the Format '{keys['Format'].text}', and LHAPDF's grids have 'lhagrid1'.")
    subgrids = [_subgrid(lines, number, path) for number, lines in enumerate(bodies, start=1) if lines]
    if not subgrids:
        raise StudyError(f"{path} has no subgrid between its lines of '---'.")
    return keys, _joined(subgrids, path)


def _sections(text: str) -> list[list[str]]:
    """Split the lines of a file into sections, at each line of three dashes."""
    sections: list[list[str]] = [[]]
    for line in text.split("\n"):
        if line.strip() == SEPARATOR:
            sections.append([])
        else:
            sections[-1].append(line)
    return sections


def _keys(lines: list[str], path: Path) -> dict[str, Key]:
    """Parse YAML, with every value left as text. Of a repeated key, the last value counts, as it does in LHAPDF."""
    if "..." in lines:  # this line ends a YAML document
        lines = lines[: lines.index("...")]
    # LHAPDF's parser lets through much that is not YAML, so descriptions and the like are blanked and not parsed.
    # Their lines stay, so that an error gives the right line.
    text = "\n".join(line.rstrip() for line in lines)
    text = _UNUSED_ENTRY.sub(lambda entry: "\n" * entry[0].count("\n"), text)
    try:
        content: Any = yaml.load(text, Loader=yaml.CBaseLoader) or {}
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise StudyError(f"{path}{line} is not valid YAML: {error.problem}.") from None
    except yaml.YAMLError:
        raise StudyError(f"{path} is not valid YAML: it has control characters among its keys.") from None
    if not isinstance(content, dict):
        raise StudyError(f"{path} should start with keys and their values, such as 'Format: lhagrid1'.")
    return {name: Key(str(content[name]).strip(), path) for name in USED_KEYS if name in content}


def _lines_of_numbers(lines: list[str]) -> list[str]:
    """Return these lines without their comments, and without those that are then blank."""
    without_comments = [line.partition("#")[0].strip() for line in lines]
    return [line for line in without_comments if line]


def _numbers(lines: list[str], where: str) -> FloatArray:
    """Parse lines of numbers into a matrix (lines, columns). `where` names them in an error message."""
    # In columns of a fixed width, a minus sign may be all that parts two numbers.
    parted = re.sub(r"-(?<=\d-)", " -", "\n".join(lines))
    try:
        return np.loadtxt(parted.split("\n"), ndmin=2)
    except ValueError as error:
        cause = str(error).partition(" at row")[0]  # numpy counts these lines, and not the file's
        raise StudyError(f"{where} is not a table of numbers: {cause}.") from None


def _subgrid(lines: list[str], number: int, path: Path) -> Knots:
    """Parse a subgrid, which has a line each for its x knots, Q knots and partons, and then a row for each x and Q."""
    where = f"Subgrid {number} of {path}"
    if len(lines) < 4:
        raise StudyError(f"{where} is cut short: it needs x knots, Q knots, partons and values.")
    x = _numbers([lines[0]], where)[0]
    q = _numbers([lines[1]], where)[0]
    codes = _numbers([lines[2]], where)[0]
    rows = lines[3:]
    if len(rows) != len(x) * len(q):
        raise StudyError(
            f"{where} has {len(rows)} rows, and its {len(x)} x knots and {len(q)} Q knots need {len(x) * len(q)}."
        )
    if not all(code.is_integer() for code in codes):
        raise StudyError(f"{where} should list the PDG codes of its partons in its third line.")
    rows_by_q = [rows[q_index :: len(q)] for q_index in range(len(q))]  # in the file, Q varies faster than x
    return Knots(path, x, q * q, [int(code) for code in codes], rows_by_q)


def _joined(subgrids: list[Knots], path: Path) -> Knots:
    """Join a member's subgrids along Q², and refuse those that do not fit together."""
    first = subgrids[0]
    for number, subgrid in enumerate(subgrids[1:], start=2):
        if not np.array_equal(subgrid.x, first.x[: len(subgrid.x)]):
            raise StudyError(f"Subgrid {number} of {path} has other x knots than the first. LHAPDF needs the same.")
        if subgrid.codes != first.codes:
            raise StudyError(f"Subgrid {number} of {path} lists other partons than the first. LHAPDF needs the same.")
    q2 = np.concatenate([subgrid.q2 for subgrid in subgrids])
    for name, knots in ("x", first.x), ("Q", q2):
        if not (knots[0] >= 0 and (np.diff(knots) >= 0).all()):
            raise StudyError(f"{path} has {name} knots that are negative, or are not in rising order.")
    return Knots(path, first.x, q2, first.codes, [rows for subgrid in subgrids for rows in subgrid.rows])
