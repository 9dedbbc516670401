"""Understand one of validphys's filter rules: which sets and theories it is for, and which rows it keeps."""

import math
import operator
import re
from collections.abc import Sequence

import numpy as np
import simpleeval

from multiclosure.arrays import BoolArray
from multiclosure.card.data import DatasetInput
from multiclosure.card.runcards.reading import Settings
from multiclosure.data import catalogue, cuts
from multiclosure.errors import StudyError

FUNCTIONS = {"sqrt": math.sqrt, "log": math.log, "fabs": math.fabs}
"""The functions that a rule may call."""

ALIASES = {"idat": "index", "central_value": "value", "eta": "y", "etay": "y", "yQQ": "y_ttBar", "yQ": "y_t"}
"""What a rule may call a variable, with that variable's name here."""

RULE_KEYS = {"dataset", "process_type", "rule", "reason", "local_variables", "PTO"}
"""The keys of a rule itself. Any other key is a parameter that the theory must have for the rule to hold."""

_COMPARISON = re.compile(r"\s*(?P<name>\w+)\s*(?P<sign>[<>])=?\s*(?P<number>[-+]?[\d.]+(?:[eE][-+]?\d+)?)\s*")
_ORDER = re.compile(r"(?:N(?P<digits>\d+)|(?P<letters>N*))LO(?P<suffix>[-+!]?)")
_ORDER_SUFFIXES = {"": operator.eq, "+": operator.ge, "-": operator.lt, "!": operator.ne}


def is_for_set(rule: Settings, entry: DatasetInput) -> bool:
    """Say whether a rule is for this dataset or constraint set, by its name or by its process."""
    process = catalogue.process(entry)
    is_for_all_dis = rule.get("process_type") == "DIS_ALL" and process.startswith("DIS")
    return rule.get("dataset") == entry.dataset or rule.get("process_type") == process or is_for_all_dis


def is_for_theory(rule: Settings, theory: int | str) -> bool:
    """Say whether a theory has the order and the other parameters that a rule asks for."""
    parameters = catalogue.theory_card(theory) or {}
    for key in (rule.keys() - RULE_KEYS) & parameters.keys():
        wanted = rule[key]
        actual = parameters[key] if isinstance(wanted, str) else float(parameters[key])
        if wanted != actual:
            return False
    return "PTO" not in rule or _is_of_order(int(parameters.get("PTO", cuts.NNLO)), rule["PTO"])


def _is_of_order(order: int, wanted: str) -> bool:
    """Say whether a perturbative order, counted from 0 at LO, is one that a rule's `PTO` stands for.

    A plus means that order or above, a minus any below it, and an exclamation mark any other.

    >>> [_is_of_order(2, wanted) for wanted in ("NNLO", "NLO+", "NNLO-", "N3LO-", "N2LO!")]
    [True, True, False, True, False]
    """
    match = _ORDER.fullmatch(wanted.upper())
    if not match:
        raise StudyError(f"A filter rule has the PTO '{wanted}', which is not an order such as NLO or NNLO+.")
    named_order = int(match["digits"]) if match["digits"] else len(match["letters"])
    compare = _ORDER_SUFFIXES[match["suffix"]]
    return bool(compare(order, named_order))


def passing(rule: Settings, points: cuts.Points, constants: dict[str, float], dataset: str) -> BoolArray:
    """Say for each row (rows,) whether a rule keeps it. A rule is Python, of which only arithmetic and logic are run.

    Args:
        rule: The rule, with any `local_variables` that it defines.
        points: The variables of all rows of a set.
        constants: Other names that the rule may use.
        dataset: The set's name, for an error message.
    """
    aliased = {alias: points[name] for alias, name in ALIASES.items() if name in points}
    variables = aliased | dict(points)

    def passes(row: int) -> bool:
        names = constants | {name: float(values[row]) for name, values in variables.items()}
        for name, formula in (rule.get("local_variables") or {}).items():
            names[name] = simpleeval.simple_eval(str(formula), functions=FUNCTIONS, names=names)
        return bool(simpleeval.simple_eval(rule["rule"].strip(), functions=FUNCTIONS, names=names))

    try:
        return np.array([passes(row) for row in range(len(points["index"]))])
    except (simpleeval.InvalidExpression, SyntaxError, ArithmeticError, ValueError) as error:
        raise StudyError(
            f"The filter rule {rule['rule']!r} cannot be applied to {dataset}: {error}. "
            f"Its variables are {', '.join(points)}."
        ) from None


def as_bounds(rules: Sequence[Settings], points: cuts.Points) -> dict[str, dict[str, float]]:
    """Return a card's `cuts` for the rules that only compare variables with numbers, joined by `and`.

    A card's bounds keep the points that lie on them. If a strict comparison does not, the card must `drop` those.
    """
    bounds: dict[str, dict[str, float]] = {}
    for rule in rules:
        for comparison in _comparisons(rule):
            name = comparison["name"]
            number = float(comparison["number"])
            variable = name if name in points else ALIASES.get(name)
            if variable is None:
                continue
            limits = bounds.setdefault(variable, {})
            if comparison["sign"] == ">":
                limits["min"] = max(limits.get("min", number), number)
            else:
                limits["max"] = min(limits.get("max", number), number)
    return bounds


def _comparisons(rule: Settings) -> list[re.Match[str]]:
    """Return the comparisons with numbers that a rule consists of, or none if it has anything else."""
    clauses = rule["rule"].split(" and ")
    matches = [_COMPARISON.fullmatch(clause) for clause in clauses]
    comparisons = [match for match in matches if match]
    if len(comparisons) < len(clauses) or rule.get("local_variables"):
        return []
    return comparisons
