"""Carry over a runcard's cuts: find the rows that validphys would keep, and say the same in a card's keys."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from multiclosure.arrays import BoolArray
from multiclosure.card.data import Cuts, DatasetInput
from multiclosure.card.runcards import filter_rules
from multiclosure.card.runcards.notes import Notes
from multiclosure.card.runcards.reading import Settings, section
from multiclosure.data import catalogue, cuts
from multiclosure.data.commondata import load_points


@dataclass
class Filters:
    """The cuts that a runcard asks for.

    Attributes:
        conditions: What NNPDF's cuts depend on in the card that is being written.
        theories: The theories whose cuts a row must all pass. There are several if the runcard intersects them.
        rules: The runcard's filter rules.
        lifted: The sets that are exempt from the cuts that validphys makes by itself, which it calls its internal
            rules. If this is None, all sets are exempt.
        constants: The names, other than a row's variables, that a rule may use.
    """

    conditions: cuts.Conditions
    theories: list[int | str]
    rules: list[Settings]
    lifted: list[str] | None
    constants: dict[str, float]

    def selection(self, entry: DatasetInput) -> Settings | None:
        """Return the keys with which a card's entry keeps the rows that validphys keeps, or None if that keeps none."""
        points = load_points(entry)
        rules = [rule for rule in self.rules if self._applies(rule, entry)]
        wanted = self._passing_internal_rules(entry, points)
        for rule in rules:
            wanted &= filter_rules.passing(rule, points, self.constants, entry.dataset)
        if not wanted.any():
            return None

        def kept_with(keys: Settings) -> BoolArray:
            return cuts.passing(DatasetInput(**entry.model_dump() | keys), self.conditions, points)

        kept_by_default = kept_with({})
        if np.array_equal(kept_by_default, wanted):
            return {}
        # Lift NNPDF's cuts if they remove a wanted row. Then say what bounds can say, and drop the rest row by row.
        keys: Settings = {}
        if (wanted & ~kept_by_default).any():
            keys["nnpdf_cuts"] = False
        bounds = filter_rules.as_bounds(rules, points)
        if bounds:
            keys["cuts"] = bounds
        still_unwanted = kept_with(keys) & ~wanted
        if still_unwanted.any():
            keys["drop"] = np.flatnonzero(still_unwanted).tolist()
        return keys

    def _applies(self, rule: Settings, entry: DatasetInput) -> bool:
        if not filter_rules.is_for_set(rule, entry):
            return False
        return any(filter_rules.is_for_theory(rule, theory) for theory in self.theories)

    def _passing_internal_rules(self, entry: DatasetInput, points: cuts.Points) -> BoolArray:
        """Say for each row (rows,) whether it passes the cuts that validphys makes by itself, in all the theories."""
        name = entry.dataset
        if self.lifted is None or catalogue.is_constraint(name):  # validphys has no internal rule for positivity
            has_internal_rules = False
        else:  # validphys's rules for charm name a process and not the dataset, so naming the dataset lifts nothing
            has_internal_rules = name not in self.lifted or name == cuts.CHARM
        entry = entry.model_copy(update={"nnpdf_cuts": has_internal_rules})
        dis_cuts = Cuts(q2min=self.conditions.q2min, w2min=self.conditions.w2min)
        by_theory = [cuts.passing(entry, cuts.Conditions.of(dis_cuts, theory), points) for theory in self.theories]
        return np.asarray(np.all(by_theory, axis=0))


def take_filters(runcard: Settings, card: Settings, notes: Notes) -> Filters:
    """Take the cuts out of the runcard. Those on all of DIS become the card's `cuts`, and the rest are returned."""
    datacuts = section(runcard, "datacuts")

    def take_list(key: str) -> list[Any]:
        return list(datacuts.pop(key, None) or runcard.pop(key, None) or ())

    card["cuts"] = {key: datacuts.pop(key) for key in ("q2min", "w2min") if key in datacuts}
    constants = {"maxTau": cuts.MAX_TAU} | Cuts(**card["cuts"]).model_dump(exclude={"theory"})
    if datacuts.get("maxTau") == cuts.MAX_TAU:
        del datacuts["maxTau"]
    replacing_rules = take_list("filter_rules")
    added_rules = take_list("added_filter_rules")
    lifted: list[str] | None = take_list("drop_internal_rules")

    theories = [card["theory"]]
    policy = datacuts.pop("use_cuts", "internal")
    if policy == "fromintersection":
        intersected = datacuts.pop("cuts_intersection_spec")
        theories = [spec.pop("theoryid") for spec in intersected]
        for spec in intersected:
            notes.add_leftovers(spec, "datacuts.cuts_intersection_spec")
    elif policy not in ("internal", "nocuts"):
        notes.add(f"datacuts.use_cuts = {policy!r}", "The card has the cuts of `use_cuts: internal`")
    if replacing_rules or policy == "nocuts":  # validphys's cuts on Q² and W² are among its internal rules
        card["cuts"] = {"q2min": 0.0, "w2min": 0.0}
        lifted = None

    rules = [] if policy == "nocuts" else replacing_rules + added_rules
    for rule in rules:
        if rule.get("dataset"):
            rule["dataset"] = catalogue.renamed(rule["dataset"])["dataset"]
    return Filters(cuts.Conditions.of(Cuts(**card["cuts"]), card["theory"]), theories, rules, lifted, constants)


def apply_filters(filters: Filters, datasets: list[Settings], card: Settings, notes: Notes) -> None:
    """Give the card its datasets and its positivity sets, each with its cuts. A set that keeps no row is left out."""
    positivity = _selections(filters, [{"dataset": name} for name in card["positivity"]], notes)
    card["positivity"] = list(positivity)
    positivity_cuts = {name: keys for name, keys in positivity.items() if keys}
    if positivity_cuts:
        card["positivity_cuts"] = positivity_cuts
    for name in card["integrability"]:
        if filters.selection(DatasetInput(dataset=name)) != {}:
            notes.add("The filter rules", "Integrability sets are used whole", of=name)
    selections = _selections(filters, datasets, notes)
    card["datasets"] = [entry | selections[entry["dataset"]] for entry in datasets if entry["dataset"] in selections]


def _selections(filters: Filters, entries: list[Settings], notes: Notes) -> dict[str, Settings]:
    """Return the keys that select each set's rows, by the set's name. A set that keeps no row gets a note instead."""
    selections = {}
    for entry in entries:
        keys = filters.selection(DatasetInput(**entry))
        if keys is None:
            notes.add("The whole", "No point passes the cuts", of=entry["dataset"])
        else:
            selections[entry["dataset"]] = keys
    return selections
