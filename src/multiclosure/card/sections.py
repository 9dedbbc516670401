"""Validate a file of settings as frozen models, and explain its first mistake in one line."""

import re
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from multiclosure.card.yaml_text import as_typed, assign, read_settings
from multiclosure.errors import StudyError, nearest

Text = Annotated[str, BeforeValidator(as_typed)]


class Section(BaseModel):
    """A part of such a file: frozen, and with no keys but its own."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, str_strip_whitespace=True, use_attribute_docstrings=True
    )


def refuse_keys_of_other_choices(section: Section, selector: str, keys_of: Mapping[str, str]) -> None:
    """Raise ValueError for a key that is not at its default, and that only another value of `selector` has a use for.

    `keys_of` has the keys of each such value, with spaces between them.
    """
    choice = getattr(section, selector)
    of_others = set(" ".join(keys_of.values()).split()) - set(keys_of[choice].split())
    if idle := of_others.intersection(section.model_dump(exclude_defaults=True)):
        raise ValueError(f"'{min(idle)}' does nothing for the {selector} '{choice}'. Leave it out")


def read_section[S: Section](section: type[S], path: Path, overrides: Mapping[str, object]) -> S:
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
        assign(content, key, value)
    return content


def validated[S: Section](section: type[S], content: Mapping[str, Any], path: Path) -> S:
    """The section that this content makes. A mistake is reported as one in the file at `path`."""
    try:
        return section.model_validate(content)
    except ValidationError as error:
        raise StudyError(f"{path}: {explain(section, error)}") from None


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
            expected = detail["ctx"]["expected"]
            options = re.findall("'(.*?)'", expected)
            return f"{key}: unknown value {value!r:.80}. {nearest(str(value), options) or f'Expected {expected}.'}"
    wanted = {
        "tuple_type": "should be a list in square brackets",
        "model_type": "should be keys with values, as in {key: value}",
        "too_short": "should not be empty",
    }.get(detail["type"], detail["msg"].removeprefix("Input "))
    shown = f", and is {value!r:.80}" if isinstance(value, str | int | float) else ""
    return f"{key}: {wanted}{shown}."
