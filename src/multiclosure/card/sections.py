"""Read a YAML file of settings into frozen models, and explain its first mistake in one line."""

import re
import typing
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import ScalarNode

from multiclosure.errors import StudyError, nearest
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


Text = Annotated[str, BeforeValidator(as_typed)]


class Section(BaseModel):
    """A part of such a file: frozen, and with no keys but its own."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, str_strip_whitespace=True, use_attribute_docstrings=True
    )


S = TypeVar("S", bound=Section)


def read_section(section: type[S], path: Path, overrides: Mapping[str, object]) -> S:
    """Read a YAML file, replace the values at the dotted keys of `overrides`, and validate it."""
    return validated(section, read_keys(section, path, overrides), path)


def read_keys(section: type[Section], path: Path, overrides: Mapping[str, object]) -> dict[str, Any]:
    """The content of a YAML file that is meant for this section, with the `overrides`, and not yet validated."""
    content = read_settings(path)
    if content is None:
        content = {}
    if not isinstance(content, dict):
        raise StudyError(f"{path} should hold keys with values, such as '{next(iter(section.model_fields))}: …'.")
    for key, value in overrides.items():
        _assign(content, key, value)
    return content


def validated(section: type[S], content: Mapping[str, Any], path: Path) -> S:
    """The section that this content makes. A mistake is reported as one in the file at `path`."""
    try:
        return section.model_validate(content)
    except ValidationError as error:
        raise StudyError(f"{path}: {explain(section, error)}") from None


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


def _assign(content: dict[str, Any], dotted: str, value: object) -> None:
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


def sections_in(annotation: object) -> list[type[Section]]:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return [annotation]
    return [section for argument in typing.get_args(annotation) for section in sections_in(argument)]


def explain(section: type[Section], error: ValidationError, parent: str = "") -> str:
    """The first mistake in one sentence. `parent` is the key under which a card holds this section."""
    # A misspelt required key is also reported as missing; the misspelling is the cause.
    detail = min(error.errors(), key=lambda mistake: mistake["type"] != "extra_forbidden")
    location, value = detail["loc"], detail["input"]
    key = ".".join([parent, *map(str, location)]).removesuffix(".[key]").strip(".")
    for part in location[:-1]:
        if isinstance(part, str) and part in section.model_fields:
            section = next(iter(sections_in(section.model_fields[part].annotation)), section)
    match detail["type"]:
        case "extra_forbidden":
            return f"unknown key '{key}'. {nearest(str(location[-1]), section.model_fields)}"
        case "missing":
            return f"the key '{key}' is missing."
        case "value_error":
            return f"{key}: {detail['ctx']['error']}.".removeprefix(": ").replace("?.", "?")
        case "literal_error":
            options = re.findall("'(.*?)'", detail["ctx"]["expected"])
            return f"{key}: unknown value {value!r:.80}. {nearest(str(value), options)}"
    wanted = {
        "tuple_type": "should be a list in square brackets",
        "model_type": "should be keys with values, as in {key: value}",
        "too_short": "should not be empty",
    }.get(detail["type"], detail["msg"].removeprefix("Input "))
    shown = f", and is {value!r:.80}" if isinstance(value, str | int | float) else ""
    return f"{key}: {wanted}{shown}."
