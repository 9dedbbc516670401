"""`multiclosure import`: write the card for an n3fit runcard."""

import functools
import re
import sys
from pathlib import Path

import yaml
from pydantic import ValidationError

from multiclosure import files
from multiclosure.card.runcards import closure
from multiclosure.card.runcards.datasets import take_datasets
from multiclosure.card.runcards.filters import apply_filters, take_filters
from multiclosure.card.runcards.model import take_constraints, take_model
from multiclosure.card.runcards.notes import Notes
from multiclosure.card.runcards.reading import Settings, read_runcard, section
from multiclosure.card.runcards.theory_errors import take_theory_covariance
from multiclosure.card.sections import explain
from multiclosure.card.study import Study
from multiclosure.errors import StudyError
from multiclosure.theory.sources import theory_of

ALWAYS_SO: dict[str, Settings] = {
    "": {"double_precision": False, "resample_negative_pseudodata": False, "load": False},
    "parameters": {"initializer": "glorot_normal", "layer_type": "dense", "dropout": 0},
    "fitting": {"fitbasis": "EVOL", "sum_rules": True},
}
"""What multiclosure always does, by section."""


def convert(path: Path, out: Path | None) -> None:
    if out is not None and out.exists():
        raise StudyError(f"{out} already exists, and import overwrites nothing.")
    runcard, notes = read_runcard(path), Notes()
    try:
        card = _card(re.sub(r"[^\w-]+", "_", path.stem).strip("_-")[:50] or "imported", runcard, notes)
    except ValidationError as error:
        raise StudyError(f"{path} does not give a valid card: {explain(Study, error)}") from None
    except KeyError as error:
        raise StudyError(f"{path} lacks the key {error}, which n3fit needs.") from None
    except (AttributeError, ArithmeticError, TypeError, ValueError) as error:
        raise StudyError(f"{path} is not laid out as an n3fit runcard is ({type(error).__name__}: {error}).") from None
    lines = notes.lines()
    text = "".join(f"# {line}\n" for line in lines) + _as_yaml(card)
    if out is None:
        print(text, end="")
    else:
        files.write(out, text)
    if out is not None or not sys.stdout.isatty():
        print(*lines, sep="\n", file=sys.stderr)


def _as_yaml(card: Settings) -> str:
    """With a line for each dataset."""
    dump = functools.partial(yaml.safe_dump, sort_keys=False, width=120)
    settings = dump({key: value for key, value in card.items() if key != "datasets"}, default_flow_style=None)
    return f"{settings}datasets:\n" + "".join(f"- {dump(entry, default_flow_style=True)}" for entry in card["datasets"])


def _card(name: str, runcard: Settings, notes: Notes) -> Settings:
    for place, values in ALWAYS_SO.items():
        found = section(runcard, place)
        for key in [key for key, value in values.items() if key in found and found[key] == value]:
            del found[key]
    card: Settings = {"name": name, "theory": section(runcard, "theory").pop("theoryid"), "lambdas": [1.0]}
    closure.take_closure_test(runcard, card, notes)
    take_theory_covariance(runcard, card, notes)
    split: Settings = {}
    datasets = take_datasets(runcard, split, notes)
    filters = take_filters(runcard, card, notes)
    card["model"] = split | take_model(runcard, notes)
    take_constraints(runcard, card, notes)
    theory_of(Study.model_validate(card | {"datasets": datasets})).check_usable()  # the filters read these sets' files
    apply_filters(filters, datasets, card, notes)
    closure.take_inconsistency(runcard, card, filters.conditions, notes)
    theory_of(Study.model_validate(card)).check_usable()  # the filters may have left out a set that another key names
    notes.add_leftovers(runcard)
    return card
