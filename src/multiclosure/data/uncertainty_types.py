"""Decide how each uncertainty in a user's table is correlated between points, from the card or from its name."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from multiclosure.card.data import DatasetInput
from multiclosure.data import data_tables, sheets
from multiclosure.data.table_values import TableValues
from multiclosure.errors import StudyError, nearest

_IN_MATRIX = ""
"""The type given to an uncertainty that has none of its own, because the dataset's matrix describes it."""


class _Rule(NamedTuple):
    """One item under a dataset's `key` in the card. It gives a `type` to the uncertainties that match its `pattern`."""

    key: str
    pattern: str
    type: str


def matches(name: str, pattern: str) -> bool:
    """Say whether an uncertainty's name matches a pattern in the card, in which * stands for any text.

    >>> matches("sys_jes1", "SYS_*"), matches("stat", "sys_*")
    (True, False)
    """
    literal_parts = [re.escape(part) for part in sheets.key(pattern).split("*")]
    return bool(re.fullmatch(".*".join(literal_parts), name))


def require_match(entry: DatasetInput, key: str, pattern: str, names: Sequence[str]) -> None:
    """Refuse a `pattern` under this `key` of a dataset's entry if it matches none of the `names` in its table."""
    if not any(matches(name, pattern) for name in names):
        raise StudyError(
            f"'{key}' of {entry.dataset} lists '{pattern}', which {entry.data} does not have. "
            + nearest(pattern, names)
        )


def decide(entry: DatasetInput, table: TableValues) -> dict[str, str]:
    """Return the type of each uncertainty by its name: UNCORR, CORR, or the name under which datasets share it.

    The card decides, and in it a full name wins over a pattern. Where the card is silent, the uncertainty's name may
    decide. An uncertainty that the dataset's matrix describes is not in the result.
    """
    names = [uncertainty.name for uncertainty in table.uncertainties]
    rules = _rules_of(entry)
    for rule in rules:
        require_match(entry, rule.key, rule.pattern, names)
    _require_clear_matrix(entry, rules, names)
    if _matrix_describes_all(entry):
        return {}

    types: dict[str, str] = {}
    used_rules = set()
    for name in names:
        deciding = _deciding_rules(entry, rules, name)
        used_rules.update(deciding)
        source_type = deciding[0].type if deciding else _type_from_name(name, table)
        if source_type == _IN_MATRIX:
            continue
        is_shared = source_type not in ("UNCORR", "CORR")
        if is_shared and source_type in types.values():
            raise StudyError(
                f"{entry.dataset} shares two uncertainties as '{source_type}'. Give each a name of its own."
            )
        types[name] = source_type

    unused_rules = [rule for rule in rules if rule not in used_rules]
    if unused_rules:
        rule = unused_rules[0]
        raise StudyError(f"'{rule.pattern}' under '{rule.key}' of {entry.dataset} does nothing: no other name is left.")
    return types


def _rules_of(entry: DatasetInput) -> list[_Rule]:
    rules = [_Rule("uncorrelated", pattern, "UNCORR") for pattern in entry.uncorrelated or ()]
    rules += [_Rule("correlated", pattern, "CORR") for pattern in entry.correlated or ()]
    rules += [_Rule("shared_as", pattern, sheets.key(shared)) for pattern, shared in (entry.shared_as or {}).items()]
    rules += [_Rule("matrix_of", pattern, _IN_MATRIX) for pattern in entry.matrix_of or ()]
    return rules


def _matrix_describes_all(entry: DatasetInput) -> bool:
    return bool(entry.covariance or entry.correlation) and entry.matrix_of is None


def _require_clear_matrix(entry: DatasetInput, rules: Sequence[_Rule], names: Sequence[str]) -> None:
    """Refuse a card that leaves in doubt which uncertainties the dataset's matrix describes."""
    describes_all = _matrix_describes_all(entry)
    if describes_all and rules:
        raise StudyError(
            f"'{rules[0].key}' of {entry.dataset} does nothing here: the matrix describes every uncertainty. "
            "List under 'matrix_of' those that it does describe."
        )
    describes_none = entry.matrix_of == ()
    if entry.correlation and (describes_none or (describes_all and len(names) > 1)):
        raise StudyError(
            f"{entry.correlation} could be the correlation of any of these: {', '.join(names):.200}. List under "
            "'matrix_of' those that it describes together."
        )


def _deciding_rules(entry: DatasetInput, rules: Sequence[_Rule], name: str) -> list[_Rule]:
    """Return the rules that name an uncertainty in full, or else those that match it. They must agree on its type."""
    deciding = [rule for rule in rules if sheets.key(rule.pattern) == name]
    if not deciding:
        deciding = [rule for rule in rules if matches(name, rule.pattern)]
    if len({rule.type for rule in deciding}) > 1:
        keys = " and ".join(f"'{rule.key}'" for rule in deciding)
        raise StudyError(f"The uncertainty '{name}' of {entry.dataset} is under both {keys}. Keep one.")
    return deciding


def _type_from_name(name: str, table: TableValues) -> str:
    """Return the type that an uncertainty's name implies, and refuse a name that implies none."""
    is_hepdata = table.bins is not None
    if is_hepdata:  # HEPData's labels follow no rule, so only `stat` speaks for itself
        if data_tables.STATISTICAL.fullmatch(name):
            return "UNCORR"
        what = "error"
        alternative = ""
    else:
        if data_tables.UNCORRELATED.fullmatch(name):
            return "UNCORR"
        systematic = data_tables.SYSTEMATIC.fullmatch(name)
        also_says_uncorrelated = re.search("(^|[_ ])uncor", name)
        if systematic and not also_says_uncorrelated:
            return systematic["shared_name"]
        what = "column"
        alternative = " Or call it sys_<name> if it is correlated, and uncorr_<name> if it is not."
    raise StudyError(
        f"{table.path} has the {what} '{name}', and nothing says whether it is "
        "correlated between points. In the card, list it under the dataset's 'correlated', 'uncorrelated', "
        f"'shared_as' or 'ignore'.{alternative}"
    )
