"""Write docs/reference.md from the card's classes and the commands: python docs/scripts/reference.py"""

import json
import typing
from collections.abc import Iterator
from pathlib import Path

import typer.main
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from multiclosure.card.card import Card
from multiclosure.card.sections import Section, sections_in
from multiclosure.cli.app import app
from multiclosure.models import DEFAULT_MODEL, MODELS, Model

PAGE = Path(__file__).parents[1] / "reference.md"
BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤", "max_length": "items ≤"}

TEXT = """# Card and command reference

<!-- `make docs` writes this page. Edit the docstrings in card/ and models/, or docs/scripts/reference.py. -->

A card is a YAML file. An unknown key is an error, and so is one that would do nothing in the study at hand. Paths are
relative to the card. Where no default is listed, the meaning gives it, or the key does nothing until it is set.

{keys}

## Further limits

Input past a limit is refused at once.

| What | Limit |
|---|---|
| Replicas in a study; fit jobs | 5,000,000; 100,000 |
| λ | 0 to 10 |
| Data points; parameters of [tables](own-data.md) | 10,000; 2000 |
| A card's file; a table's file | 1 MB; 500 MB |

## Commands

STUDY is a card's path, or a shipped card's name. `compare` and `export` also take the folder of a finished study.
`multiclosure COMMAND --help` explains the options.

| Command | Options | What it does |
|---|---|---|
{commands}

`--set KEY=VALUE` replaces a value of the card, with dotted keys and YAML values, as in `--set datasets.0.role=out`.
Give `status`, `clean` and `export` the same `--set` as the run. `run` and `diagnose` hand all that follows `--` to
Snakemake.

## Environment

| Variable | Meaning |
|---|---|
| `MULTICLOSURE_CACHE` | Where studies share parsed data and the built-in theory. It is safe to delete. The default \
is the user's cache folder, such as `~/.cache/multiclosure` |
| `MULTICLOSURE_DOWNLOADS` | Where downloaded theories and sets are kept. The default is the user's data folder, such \
as `~/.local/share/multiclosure` |
| `LHAPDF_DATA_PATH`, or else `LHAPATH` | Folders in which LHAPDF sets are found by name, before `share/LHAPDF` |
| `NNPDF_PROFILE_PATH` | NNPDF's `nnprofile.yaml`, if it is not in `~/.config/NNPDF` |
"""


def _limits(field: FieldInfo) -> str:
    rules = list(field.metadata)
    for option in typing.get_args(field.annotation) if field.default is None else ():
        rules += [rule for each in getattr(option, "__metadata__", ()) for rule in getattr(each, "metadata", ())]
    found = ((sign, getattr(rule, name)) for rule in rules for name, sign in BOUNDS.items() if hasattr(rule, name))
    return ", ".join(f"{sign} {bound:,}" for sign, bound in found)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default in (None, (), {}) or isinstance(field.default, BaseModel):
        return ""
    return (
        f"`{field.default:g}`"
        if isinstance(field.default, float)
        else f"`{json.dumps(field.default)}`".replace('"', "")
    )


def _meaning(field: FieldInfo) -> str:
    return " ".join(str(field.description).replace("|", r"\|").split())


def _keys(section: type[Section], path: str = "") -> Iterator[str]:
    own_first = sorted(section.model_fields, key=lambda name: name not in section.__annotations__)
    fields = {name: section.model_fields[name] for name in own_first}
    yield f"## `{path}`\n" if path else "## Top-level keys\n"
    yield "| Key | Default | Limits | Meaning |\n|---|---|---|---|"
    for name, field in fields.items():
        yield f"| `{name}` | {_default(field)} | {_limits(field)} | {_meaning(field)} |"
    yield from _inner_sections(fields, path)


def _inner_sections(fields: dict[str, FieldInfo], path: str) -> Iterator[str]:
    for name, field in fields.items():
        if name == "model":
            yield ""
            yield from _model_keys()
        for inner in sections_in(field.annotation):
            yield ""
            named = ".NAME" if "dict[" in str(field.annotation) else ""
            yield from _keys(inner, f"{path}.{name}{named}".lstrip("."))


def _model_keys() -> Iterator[str]:
    """One table for all built-in kinds. A key that several kinds have is described by the last of them."""
    kinds = {name: kind for name, kind in MODELS.classes.items() if kind.__module__.startswith("multiclosure.")}
    kinds = {name: kinds[name] for name in sorted(kinds, reverse=True)}
    fields = {"kind": Model.model_fields["kind"]}
    for kind in kinds.values():
        fields |= {name: field for name, field in kind.model_fields.items() if name != "kind"}
    yield "## `model`\n"
    yield "| Key | Kinds | Default | Limits | Meaning |\n|---|---|---|---|---|"
    for name, field in fields.items():
        having = [kind for kind in kinds if name in kinds[kind].model_fields]
        default = f"`{DEFAULT_MODEL.kind}`" if name == "kind" else _default(field)
        which = "all" if len(having) == len(kinds) else ", ".join(having)
        yield f"| `{name}` | {which} | {default} | {_limits(field)} | {_meaning(field)} |"
    yield from _inner_sections(fields, "model")


def _commands() -> Iterator[str]:
    for name, command in typer.main.get_command(app).commands.items():
        arguments = [each.metavar for each in command.params if each.param_type_name == "argument" and each.required]
        options = [f"`{each.opts[0]}`" for each in command.params if each.param_type_name == "option"]
        yield f"| `{' '.join([name, *arguments])}` | {' '.join(options)} | {command.help} |"


def page() -> str:
    return TEXT.format(keys="\n".join(_keys(Card)), commands="\n".join(_commands()))


if __name__ == "__main__":
    PAGE.write_text(page())
