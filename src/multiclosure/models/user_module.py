"""What the models share that can take a user's torch module: its keys, its file, and its part in the fits' key."""

import functools
import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, JsonValue, field_serializer, field_validator

from multiclosure import plugins
from multiclosure.card.yaml_text import without_spellings
from multiclosure.errors import StudyError
from multiclosure.models.model import Model


class ModuleModel(Model):
    """A model that takes a module's class from a file, or in Python as its first argument."""

    module: Any = None
    """The class, as `file.py:ClassName`."""
    options: dict[str, JsonValue] = Field(default={})
    """The keyword arguments of that class."""

    _source: str | None = None
    """The text of the module's file as it was when the fits' key was made."""

    def __init__(self, module: Any = None, **keys: Any) -> None:
        if callable(module):
            for_class = {name: keys.pop(name) for name in list(keys) if name not in type(self).model_fields}
            module = functools.partial(module, **keys.pop("options", {}), **for_class)
        keys["module"] = module
        super().__init__(**keys)

    @field_validator("module")
    @classmethod
    def _class_or_its_file(cls, value: object) -> object:
        if value is not None and not callable(value) and not re.fullmatch(r".+\.py:\w+", str(value)):
            raise ValueError(
                f"should be a Python file and a class in it, as in my_model.py:MyModel, and is {value!r:.80}"
            )
        return value

    @field_serializer("module")
    def _as_text(self, module: Any) -> str | None:
        return self._class_name if callable(module) else module

    @field_validator("options", mode="before")
    @classmethod
    def _plain_numbers(cls, value: object) -> object:
        return without_spellings(value)

    @property
    def _class_name(self) -> str:
        if callable(self.module):
            return str(getattr(self.module.func, "__name__", self.module.func))
        return str(self.module.rpartition(":")[2])

    @property
    def _file(self) -> Path | None:
        return None if self.module is None or callable(self.module) else Path(self.module.rpartition(":")[0])

    @property
    def module_name(self) -> str:
        """The class as the report names it."""
        return f"{self._file.name}:{self._class_name}" if self._file else self._class_name

    @property
    def module_label(self) -> str:
        """The class as a message about a mistake in it names it."""
        return f"{self._file}: {self._class_name}" if self._file else self._class_name

    def module_maker(self) -> Callable[[], Any]:
        """A function that makes one replica's module."""
        if self._file is None:
            return self.module
        source = self._source or plugins.read_source(self._file)
        options = json.dumps(self.options)  # each replica gets its own copy, which its class may change
        return lambda: plugins.class_in(source, self._class_name)(**json.loads(options))

    def files(self) -> list[Path]:
        return [*super().files(), self._file] if self._file else super().files()

    def key(self) -> dict[str, Any]:
        """The file's text is in the key, and jobs take it from there. The user's modules that it imports count too."""
        if self.module is None:
            return super().key()
        assert self._file is not None, "only a card's model has a key"
        source = plugins.read_source(self._file)
        keys = super().key()["model"] | {"module": f"model.py:{self._class_name}", "source": source}
        if imports := plugins.hashes_of_imports(source):
            keys["imports"] = imports
        return {"model": keys}

    def as_when_hashed(self, key: Mapping[str, Any]) -> Self:
        keyed = self.model_copy()
        keyed._source = key["model"].get("source")
        return keyed

    def require_unchanged(self, key: Mapping[str, Any]) -> None:
        super().require_unchanged(key)
        if plugins.hashes_of_imports(key["model"].get("source", "")) != key["model"].get("imports", {}):
            raise StudyError("A module that the custom model imports changed during the run. Run the study again.")
