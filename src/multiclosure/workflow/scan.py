"""The settings of a scan, and where it keeps its files. Importing this needs only the standard library."""

import hashlib
import itertools
import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from multiclosure.errors import StudyError

MAX_SETTINGS = 100
LONGEST_NAME = 80
PRODUCTS = ("report.html", "scan.csv", "scan.parquet", "scan.tex", "figure.csv", "figure.pdf", "figure.png")
"""The files at the top of a scan's folder."""


@dataclass(frozen=True)
class Setting:
    """One study of a scan. `values` has each varied key's value, as it was typed."""

    values: dict[str, str]

    @property
    def name(self) -> str:
        """The name of its study, and so of its folder.

        >>> Setting({"model.noise": "0.7", "seed": "2"}).name
        'noise_0.7-seed_2'
        """
        return _folder_name("-".join(f"{key.rpartition('.')[2]}_{value}" for key, value in self.values.items()))

    @property
    def changes(self) -> list[str]:
        """What makes its card of the scan's, as for --set."""
        return [*(f"{key}={value}" for key, value in self.values.items()), f"name={self.name}"]


def settings_of(varied: Sequence[str]) -> list[Setting]:
    """Every combination of the values of these arguments of --vary. The first argument changes most slowly."""
    alternatives: list[list[dict[str, str]]] = []
    seen: set[str] = set()
    for argument in varied:
        alternatives.append(_of_several_keys(argument) if argument.lstrip().startswith("{") else _of_one_key(argument))
        keys = {key for values in alternatives[-1] for key in values}
        if keys & seen:
            raise StudyError(
                f"--vary names {min(keys & seen)} twice. Give all its values at once, with commas between them."
            )
        if "name" in keys:
            raise StudyError("A scan names its studies itself, so --vary cannot take 'name'.")
        seen |= keys
    combinations = list(itertools.islice(itertools.product(*alternatives), MAX_SETTINGS + 1))
    if len(combinations) < 2:
        raise StudyError("A scan needs at least two settings, as in --vary model.noise=0.7,1.")
    if len(combinations) > MAX_SETTINGS:
        raise StudyError(f"A scan may have up to {MAX_SETTINGS} settings, and these values of --vary make more.")
    settings = [Setting({key: value for part in parts for key, value in part.items()}) for parts in combinations]
    for name, count in Counter(setting.name for setting in settings).items():
        if count > 1:
            raise StudyError(f"Two settings of --vary would both be called {name}. Give each all the keys that differ.")
    return settings


def _of_one_key(argument: str) -> list[dict[str, str]]:
    """The alternatives in KEY=V1,V2,…, as they were typed. A comma within brackets or quotes belongs to its value.

    >>> _of_one_key("model.layers=[25, 20], [40]")
    [{'model.layers': '[25, 20]'}, {'model.layers': '[40]'}]
    """
    key, equals, listed = (part.strip() for part in argument.partition("="))
    if not (key and equals):
        raise StudyError(f"--vary takes KEY=V1,V2,…, as in model.noise=0.7,1, and not '{argument}'.")
    return [{key: _typed(node)} for node in _items(listed, f"--vary {key}")]


def _of_several_keys(argument: str) -> list[dict[str, str]]:
    """The alternatives in {KEY: V, …},{…}, each of which sets its own keys.

    >>> _of_several_keys("{repair: true}, {model.kind: hessian, model.tolerance: 3}")
    [{'repair': 'true'}, {'model.kind': 'hessian', 'model.tolerance': '3'}]
    """
    alternatives = []
    for node in _items(argument, "--vary"):
        if node.id != "mapping" or not node.value or not all(_typed(value) for _, value in node.value):
            raise StudyError(f"--vary takes keys with values, as in {{repair: true}}, and not '{_typed(node)}'.")
        alternatives.append({str(key.value): _typed(value) for key, value in node.value})
    return alternatives


def _items(listed: str, label: str) -> list[Any]:
    """The YAML nodes of the distinct values between the commas."""
    import yaml

    from multiclosure.card.yaml_text import parse_yaml

    text = f"[{listed}]"
    parsed = parse_yaml(text, f"The values of {label}")
    sequence = yaml.compose(text)
    assert sequence is not None
    for position, value in enumerate(parsed):
        if value in parsed[:position]:
            raise StudyError(f"{label} has the value {_typed(sequence.value[position])} twice.")
    return list(sequence.value)


def _typed(node: Any) -> str:
    return str(node.start_mark.buffer[node.start_mark.pointer : node.end_mark.pointer])


def keys_of(settings: Sequence[Setting]) -> list[str]:
    """Every key that some setting has, in the order in which they come."""
    return list(dict.fromkeys(key for setting in settings for key in setting.values))


def folder_of(results: Path, study: str, settings: Sequence[Setting]) -> Path:
    """The folder of a scan of these keys. Scans with other values share it, and so reuse its studies."""
    return results / study / "scans" / _folder_name("-".join(keys_of(settings)))


def stamp(folder: Path, views: Sequence[str]) -> Path:
    """Its presence says that the scan's report is of these views, in this order."""
    return folder / f".scanned-{_short_hash(json.dumps([Path(view).name for view in views]))}"


def _folder_name(words: str) -> str:
    """The words themselves if they are plain. Otherwise a hash tells apart those that are made alike."""
    plain = re.sub(r"[^a-z0-9_.-]+|\.{2,}", "_", words.lower())[:LONGEST_NAME].strip("_.-")
    return plain if plain == words else f"{plain}-{_short_hash(words)}".lstrip("-")


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
