"""The kinds of value that a card holds, with their limits."""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from multiclosure.card.sections import Text
from multiclosure.card.yaml_text import as_typed

TOTALS = {"in_sample": ("in", "inconsistent"), "out_of_sample": ("out",), "total": ("in", "inconsistent", "out")}
"""The groups that every study has, with the roles of their datasets."""


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {str(value).lower()}")
    return value


def _id_or_folder(value: object) -> object:
    text = as_typed(value)
    if not isinstance(text, str) or not text:
        raise ValueError("expected 'builtin', 'tables', an NNPDF theory id, or a folder of FK tables")
    return int(text) if text.isdecimal() else text


def refuse_repeats(items: Iterable[Hashable]) -> None:
    for item, count in Counter(items).items():
        if count > 1:
            raise ValueError(f"{item} is listed {count} times; list it once")


def _distinct(items: tuple[Hashable, ...]) -> tuple[Hashable, ...]:
    refuse_repeats(items)
    return items


def _label(name: str) -> str:
    """It goes into paths, tables and figures."""
    name = unicodedata.normalize("NFC", name)
    if name in TOTALS:
        raise ValueError(f"'{name}' is the name of a total in the results")
    if not re.fullmatch(r"\w[\w .+-]*", name) or len(name.encode()) > 100:
        raise ValueError(
            f"{name!r} cannot be a name here. Use up to 100 letters, digits, spaces, '_', '.', '+' and '-'"
        )
    return name


Integer = Annotated[int, BeforeValidator(_not_boolean)]
Number = Annotated[float, BeforeValidator(_not_boolean)]
Positive = Annotated[Number, Field(gt=0)]
Share = Annotated[Number, Field(gt=0, le=1)]
Count = Annotated[Integer, Field(ge=2, le=10_000)]
# Adding zero turns -0.0 into 0.0, so that one λ has one folder.
Lambda = Annotated[Number, Field(ge=0, le=10), AfterValidator(lambda value: value + 0.0)]
Lambdas = Annotated[tuple[Lambda, ...], Field(min_length=1, max_length=100), AfterValidator(_distinct)]
Label = Annotated[Text, AfterValidator(_label)]
File = Annotated[str, Field(min_length=1), BeforeValidator(as_typed)]
TheoryName = Annotated[int | str, BeforeValidator(_id_or_folder)]
Names = Annotated[tuple[Text, ...], AfterValidator(_distinct)]
SomeNames = Annotated[Names, Field(min_length=1)]
Rows = Annotated[tuple[Annotated[Integer, Field(ge=0)], ...], AfterValidator(lambda rows: tuple(sorted(set(rows))))]
Range = Annotated[tuple[Number, Number], AfterValidator(lambda ends: tuple(sorted(ends)))]
