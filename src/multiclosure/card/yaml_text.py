"""Parse the YAML that users write, and the KEY=VALUE changes that they give on a command line."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import ScalarNode

from multiclosure.errors import StudyError
from multiclosure.text import read_text

MAX_BYTES = 1_000_000


class _SpeltInteger(int):
    spelling: str


class _SpeltReal(float):
    spelling: str


class _Constructor(SafeConstructor):
    """YAML cannot know whether 1.10 is a number or a name. Only the key that takes it can, so both are kept."""

    def number(self, node: ScalarNode) -> int | float:
        is_integer = str(node.tag).endswith(":int")
        value = (
            _SpeltInteger(self.construct_yaml_int(node)) if is_integer else _SpeltReal(self.construct_yaml_float(node))
        )
        value.spelling = node.value
        return value


_Constructor.add_constructor("tag:yaml.org,2002:int", _Constructor.number)
_Constructor.add_constructor("tag:yaml.org,2002:float", _Constructor.number)
_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def as_typed(value: object) -> object:
    """A number as the text that was typed, and anything else as it is.

    >>> as_typed(parse_yaml("1.10", "an example")), as_typed(parse_yaml("007", "an example"))
    ('1.10', '007')
    """
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return getattr(value, "spelling", str(value)) if is_number else value


def without_spellings(content: Any) -> Any:
    """A copy with plain numbers. In it, YAML's aliases are separate objects, so that changing one leaves the other."""
    if isinstance(content, dict):
        return {without_spellings(key): without_spellings(value) for key, value in content.items()}
    if isinstance(content, list):
        return list(map(without_spellings, content))
    if isinstance(content, _SpeltInteger):
        return int(content)
    return float(content) if isinstance(content, _SpeltReal) else content


def read_settings(path: Path) -> Any:
    """The content of a card, runcard or profile. Text copied from a web page has no-break spaces: they are spaces."""
    if path.stat().st_size > MAX_BYTES:
        raise StudyError(f"{path} is too large: the limit is {MAX_BYTES:,} bytes.")
    return parse_yaml(read_text(path).replace("\N{NO-BREAK SPACE}", " "), str(path))


def parse_yaml(text: str, origin: str) -> Any:
    """Parse YAML 1.2, in which 1e-6 is a number and a repeated key is an error. Numbers remember their spelling."""
    parser = YAML(typ="safe", pure=True)
    parser.Constructor = _Constructor
    try:
        return parser.load(text)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{origin}, line {mark.line + 1}" if mark else origin
        problem = getattr(error, "problem", None) or f"{str(error).splitlines()[0]}; save it as UTF-8"
        raise StudyError(f"{where} is not valid YAML: {problem}.") from None


def parse_changes(changes: Iterable[str]) -> dict[str, object]:
    """By dotted key, the values of a command line's KEY=VALUE arguments."""
    overrides = {}
    for change in changes:
        key, equals, value = change.partition("=")
        if not equals:
            raise StudyError(f"--set takes KEY=VALUE, as in fits=4, and '{change}' has no '='.")
        overrides[key.strip()] = parse_yaml(value, f"The value of --set {key}")
    return overrides


def assign(content: dict[str, Any], dotted: str, value: object) -> None:
    """Replace the value at a dotted key, such as `datasets.0.role`. Sections on the way are made if they are absent."""
    node: Any = content
    *parents, last = dotted.split(".")

    def position(part: str) -> str | int:
        if isinstance(node, dict):
            return part
        if isinstance(node, list) and part.isdecimal() and int(part) < len(node):
            return int(part)
        raise StudyError(f"Cannot set '{dotted}': the card has no place called '{part}' there.")

    for part in parents:
        at = position(part)
        if isinstance(node, dict) and not isinstance(node.get(at), dict | list):
            node[at] = {}
        node = node[at]
    node[position(last)] = value
