"""A runcard's cuts: find the rows that validphys would keep, and say the same in a card's keys."""

import math
import operator
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import simpleeval

from multiclosure.arrays import BoolArray
from multiclosure.card.data import Cuts, DatasetInput
from multiclosure.card.runcards.notes import Notes
from multiclosure.card.runcards.reading import Settings, section
from multiclosure.data import catalogue, cuts
from multiclosure.data.commondata import load_points
from multiclosure.errors import StudyError

FUNCTIONS = {"sqrt": math.sqrt, "log": math.log, "fabs": math.fabs}
OTHER_NAMES = {"idat": "index", "central_value": "value", "eta": "y", "etay": "y", "yQQ": "y_ttBar", "yQ": "y_t"}
"""What rules may call a variable, with its name here."""
RULE_KEYS = {"dataset", "process_type", "rule", "reason", "local_variables", "PTO"}
"""Any other key of a rule is a parameter that the theory must have for the rule to hold."""
COMPARISON = re.compile(r"\s*(\w+)\s*([<>])=?\s*([-+]?[\d.]+(?:[eE][-+]?\d+)?)\s*")


@dataclass
class Filters:
    """`theories` are those whose cuts all hold. NNPDF's own rules hold for the sets that are not `lifted`."""

    conditions: cuts.Conditions
    theories: list[int | str]
    rules: list[Settings]
    lifted: list[str] | None
    """None stands for all."""
    constants: dict[str, float]

    def selection(self, entry: DatasetInput) -> Settings | None:
        """The keys that make a card keep the rows that validphys keeps, if it keeps any."""
        points = load_points(entry)
        rules = [rule for rule in self.rules if _is_for(rule, entry) and any(_holds(rule, t) for t in self.theories)]
        wanted = self._by_nnpdf_rules(entry, points)
        for rule in rules:
            wanted &= _evaluate(rule, points, self.constants, entry.dataset)
        if not wanted.any():
            return None

        def kept(keys: Settings) -> BoolArray:
            return cuts.passing(DatasetInput(**entry.model_dump() | keys), self.conditions, points)

        by_default = kept({})
        if np.array_equal(by_default, wanted):
            return {}
        keys: Settings = {"nnpdf_cuts": False} if (wanted & ~by_default).any() else {}
        if bounds := _bounds(rules, points):
            keys["cuts"] = bounds
        if (others := kept(keys) & ~wanted).any():
            keys["drop"] = np.flatnonzero(others).tolist()
        return keys

    def _by_nnpdf_rules(self, entry: DatasetInput, points: cuts.Points) -> BoolArray:
        """validphys has no rule for positivity. It cuts charm by process, so naming that dataset lifts nothing."""
        name, bounds = entry.dataset, Cuts(q2min=self.conditions.q2min, w2min=self.conditions.w2min)
        is_lifted = self.lifted is None or (name in self.lifted and name != cuts.CHARM) or catalogue.is_constraint(name)
        entry = entry.model_copy(update={"nnpdf_cuts": not is_lifted})
        passes = [cuts.passing(entry, cuts.Conditions.of(bounds, theory), points) for theory in self.theories]
        return np.asarray(np.all(passes, axis=0))


def apply_filters(filters: Filters, datasets: list[Settings], card: Settings, notes: Notes) -> None:
    """Give the card its datasets and its positivity sets, each with its cuts."""

    def selections(entries: list[Settings]) -> dict[str, Settings]:
        found = {entry["dataset"]: filters.selection(DatasetInput(**entry)) for entry in entries}
        for name in (name for name, keys in found.items() if keys is None):
            notes.add("The whole", "No point passes the cuts", of=name)
        return {name: keys for name, keys in found.items() if keys is not None}

    of_positivity = selections([{"dataset": name} for name in card["positivity"]])
    card["positivity"] = list(of_positivity)
    if changed := {name: keys for name, keys in of_positivity.items() if keys}:
        card["positivity_cuts"] = changed
    for name in card["integrability"]:
        if filters.selection(DatasetInput(dataset=name)) != {}:
            notes.add("The filter rules", "Integrability sets are used whole", of=name)
    of_data = selections(datasets)
    card["datasets"] = [entry | of_data[entry["dataset"]] for entry in datasets if entry["dataset"] in of_data]


def take_filters(runcard: Settings, card: Settings, notes: Notes) -> Filters:
    """Fill in the card's `cuts`."""
    datacuts = section(runcard, "datacuts")

    def take(key: str) -> list[Any]:
        return list(datacuts.pop(key, None) or runcard.pop(key, None) or ())

    card["cuts"] = {key: datacuts.pop(key) for key in ("q2min", "w2min") if key in datacuts}
    constants = {"maxTau": cuts.MAX_TAU} | Cuts(**card["cuts"]).model_dump(exclude={"theory"})
    if datacuts.get("maxTau") == cuts.MAX_TAU:
        del datacuts["maxTau"]
    replacements, added = take("filter_rules"), take("added_filter_rules")
    lifted: list[str] | None = take("drop_internal_rules")
    theories, policy = [card["theory"]], datacuts.pop("use_cuts", "internal")
    if policy == "fromintersection":
        theories = [each.pop("theoryid") for each in datacuts["cuts_intersection_spec"]]
        for each in datacuts.pop("cuts_intersection_spec"):
            notes.add_leftovers(each, "datacuts.cuts_intersection_spec")
    elif policy not in ("internal", "nocuts"):
        notes.add(f"datacuts.use_cuts = {policy!r}", "The card has the cuts of `use_cuts: internal`")
    if replacements or policy == "nocuts":
        card["cuts"], lifted = {"q2min": 0.0, "w2min": 0.0}, None
    rules = [] if policy == "nocuts" else [*replacements, *added]
    for rule in rules:
        if rule.get("dataset"):
            rule["dataset"] = catalogue.renamed(rule["dataset"])["dataset"]
    return Filters(cuts.Conditions.of(Cuts(**card["cuts"]), card["theory"]), theories, rules, lifted, constants)


def _is_for(rule: Settings, entry: DatasetInput) -> bool:
    process = catalogue.process(entry)
    of_all_dis = rule.get("process_type") == "DIS_ALL" and process.startswith("DIS")
    return rule.get("dataset") == entry.dataset or rule.get("process_type") == process or of_all_dis


def _holds(rule: Settings, theory: int | str) -> bool:
    parameters = catalogue.theory_card(theory) or {}
    for key in (rule.keys() - RULE_KEYS) & parameters.keys():
        wanted = rule[key]
        if wanted != (parameters[key] if isinstance(wanted, str) else float(parameters[key])):
            return False
    return "PTO" not in rule or _is_of_order(int(parameters.get("PTO", cuts.NNLO)), rule["PTO"])


def _is_of_order(order: int, wanted: str) -> bool:
    """A plus means that order or above, a minus any below it, and an exclamation mark any other.

    >>> [_is_of_order(2, wanted) for wanted in ("NNLO", "NLO+", "NNLO-", "N3LO-", "N2LO!")]
    [True, True, False, True, False]
    """
    if not (found := re.fullmatch(r"(?:N(\d+)|(N*))LO([-+!]?)", wanted.upper())):
        raise StudyError(f"A filter rule has the PTO '{wanted}', which is not an order such as NLO or NNLO+.")
    compare = {"": operator.eq, "+": operator.ge, "-": operator.lt, "!": operator.ne}[found[3]]
    return bool(compare(order, int(found[1] or len(found[2]))))


def _evaluate(rule: Settings, points: cuts.Points, constants: dict[str, float], dataset: str) -> BoolArray:
    """A rule is Python. Only its arithmetic and comparisons are run."""
    variables = {alias: points[name] for alias, name in OTHER_NAMES.items() if name in points} | dict(points)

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


def _comparisons(rules: list[Settings]) -> Iterator[tuple[str, str, float]]:
    """Those of rules that are no more than variables compared with numbers, joined by `and`."""
    for rule in rules:
        parts = [COMPARISON.fullmatch(part) for part in rule["rule"].split(" and ")]
        if all(parts) and not rule.get("local_variables"):
            yield from ((part[1], part[2], float(part[3])) for part in parts if part)


def _bounds(rules: list[Settings], points: cuts.Points) -> dict[str, dict[str, float]]:
    """A card's bounds keep the points that lie on them, which a strict comparison leaves to `drop`."""
    found: dict[str, dict[str, float]] = {}
    for name, sign, number in _comparisons(rules):
        variable = name if name in points else OTHER_NAMES.get(name)
        if variable is not None:
            key, tighter = ("min", max) if sign == ">" else ("max", min)
            bounds = found.setdefault(variable, {})
            bounds[key] = tighter(bounds.get(key, number), number)
    return found
