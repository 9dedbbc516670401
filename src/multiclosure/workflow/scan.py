"""The settings of a scan, and where it keeps its files. Importing this needs only the standard library."""

import hashlib
import itertools
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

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
    """Every combination of the values of these arguments of --vary. The first key changes most slowly."""
    values: dict[str, list[str]] = {}
    for argument in varied:
        key, equals, listed = (part.strip() for part in argument.partition("="))
        if not (key and equals):
            raise StudyError(f"--vary takes KEY=V1,V2,…, as in model.noise=0.7,1, and not '{argument}'.")
        if key in values:
            raise StudyError(f"--vary names {key} twice. Give all its values at once, with commas between them.")
        if key == "name":
            raise StudyError("A scan names its studies itself, so --vary cannot take 'name'.")
        values[key] = _split(key, listed)
    combinations = list(itertools.islice(itertools.product(*values.values()), MAX_SETTINGS + 1))
    if len(combinations) < 2:
        raise StudyError("A scan needs at least two settings, as in --vary model.noise=0.7,1.")
    if len(combinations) > MAX_SETTINGS:
        raise StudyError(f"A scan may have up to {MAX_SETTINGS} settings, and these values of --vary make more.")
    return [Setting(dict(zip(values, combination, strict=True))) for combination in combinations]


def _split(key: str, listed: str) -> list[str]:
    """The values between the commas, as they were typed. A comma within brackets or quotes belongs to its value.

    >>> _split("model.layers", "[25, 20], [40]")
    ['[25, 20]', '[40]']
    """
    import yaml

    from multiclosure.card.yaml_text import parse_yaml

    text = f"[{listed}]"
    parsed = parse_yaml(text, f"The values of --vary {key}")
    sequence = yaml.compose(text)
    assert sequence is not None
    typed = [text[node.start_mark.index : node.end_mark.index] for node in sequence.value]
    for position, value in enumerate(parsed):
        if value in parsed[:position]:
            raise StudyError(f"--vary {key} has the value {typed[position]} twice.")
    return typed


def folder_of(results: Path, study: str, settings: Sequence[Setting]) -> Path:
    """The folder of a scan of these keys. Scans with other values share it, and so reuse its studies."""
    return results / study / "scans" / _folder_name("-".join(settings[0].values))


def stamp(folder: Path, views: Sequence[str]) -> Path:
    """Its presence says that the scan's report is of these views, in this order."""
    return folder / f".scanned-{_short_hash(json.dumps([Path(view).name for view in views]))}"


def _folder_name(words: str) -> str:
    """The words themselves if they are plain. Otherwise a hash tells apart those that are made alike."""
    plain = re.sub(r"[^a-z0-9_.-]+|\.{2,}", "_", words.lower())[:LONGEST_NAME].strip("_.-")
    return plain if plain == words else f"{plain}-{_short_hash(words)}".lstrip("-")


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
