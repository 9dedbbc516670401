"""The card that a repair of measured data writes."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from multiclosure.card.card import NAME_BYTES, Card
from multiclosure.card.reading import with_paths
from multiclosure.card.study import Study
from multiclosure.theory.sources import THEORIES

HEADER = "# The study, with the remedies that its repair has found. Its paths are relative to this folder.\n"
SUFFIX = "-repaired"


def repaired_card(study: Study, remedies: Mapping[str, Mapping[str, Any]], folder: Path) -> str:
    """The YAML of a resolved study with these remedies by dataset, for a file in `folder`. Defaults are left out."""

    def relative(path: str) -> str:
        return f"./{os.path.relpath(path, folder.resolve())}"

    stem = study.name.encode()[: NAME_BYTES - len(SUFFIX)].decode(errors="ignore")
    datasets = [entry.model_dump() | {"remedy": remedies.get(entry.dataset)} for entry in study.datasets_as_written]
    changes = {"name": stem + SUFFIX, "datasets": datasets, "repair": False, "device": "auto", "replicas_per_job": None}
    whole = Card.model_validate(study.model_dump(mode="json") | changes).model_dump(mode="json")
    whole = with_paths(whole, relative, relative, THEORIES.classes)

    keys = Card.model_validate(whole).model_dump(mode="json", exclude_defaults=True, exclude={"lambdas", "datasets"})
    usual = json.loads(json.dumps(study.model.default_keys()))  # with lists in place of tuples
    keys["model"] = {key: value for key, value in whole["model"].items() if key == "kind" or value != usual.get(key)}
    keys.setdefault("flagging", None)
    keys["datasets"] = [
        {"dataset": entry.dataset} | entry.model_dump(mode="json", exclude_defaults=True)
        for entry in Card.model_validate(whole).datasets
    ]
    return HEADER + yaml.safe_dump(keys, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)
