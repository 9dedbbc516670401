"""Run a user's own Python files, and tell when they have changed.

A plug-in is a file that defines a model, a theory source or a flagging test. Defining the class registers it.
"""

import ast
import functools
import importlib.util
import inspect
import sys
import sysconfig
import types
from collections.abc import Iterable
from pathlib import Path

from multiclosure import hashing
from multiclosure.errors import StudyError

_source_of_module: dict[str, str] = {}


def read_source(path: Path) -> str:
    """The text of a Python file, in whatever encoding it declares."""
    if not path.is_file():
        raise StudyError(f"The file {path} is missing.")
    return importlib.util.decode_source(path.read_bytes())


def run_source(source: str, label: str) -> types.ModuleType:
    """Run this text as a module. Tracebacks call it `label`."""
    module = types.ModuleType(f"multiclosure_user_{hashing.digest(source)}")
    sys.modules[module.__name__] = module  # dataclasses and pydantic look a class's module up there
    _source_of_module[module.__name__] = source
    exec(compile(source, label, "exec"), module.__dict__)
    return module


@functools.cache
def class_in(source: str, name: str) -> type:
    """The class of this name that a text defines. The text is run once in each process."""
    return getattr(run_source(source, "the custom model"), name)


def load(paths: Iterable[str]) -> None:
    """Run the plug-ins that a card lists."""
    for path in paths:
        source = _read_plugin(path)
        try:
            run_source(source, path)
        except Exception as error:
            raise StudyError(f"The plug-in {path} fails with {type(error).__name__}: {error}") from None


def fingerprint(cls: type) -> str | None:
    """A hash of the file that defines this class, and of the user's modules that it imports. Our own have None."""
    if cls.__module__.startswith("multiclosure."):
        return None
    return _fingerprint(_source_of_module.get(cls.__module__) or read_source(Path(inspect.getfile(cls))))


def fingerprints(paths: Iterable[str]) -> list[str]:
    """Such a hash for each of these files, as they are now."""
    return [_fingerprint(_read_plugin(path)) for path in paths]


def _read_plugin(path: str) -> str:
    """A plug-in may import the modules that lie beside it. They come last, and so hide no installed one."""
    folder = str(Path(path).parent)
    if folder not in sys.path:
        sys.path.append(folder)
    return read_source(Path(path))


def _fingerprint(source: str) -> str:
    return hashing.digest([source, hashes_of_imports(source)])


def hashes_of_imports(source: str) -> dict[str, str]:
    """By name, a hash of each module or package that this text imports, directly or not, and that is not installed."""
    hashes: dict[str, str] = {}
    waiting = _imported_names(source)
    while waiting:
        name = waiting.pop()
        paths = [] if name in hashes else _files_of_users_module(name)
        if paths:
            hashes[name] = hashing.digest([hashing.file_hash(path) for path in paths])
        for path in paths:
            waiting |= _imported_names(path.read_bytes())
    return dict(sorted(hashes.items()))


def _imported_names(source: str | bytes) -> set[str]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError:  # running the text reports that, with its line
        return set()
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module and not node.level]
    return {name.partition(".")[0] for name in names} - sys.stdlib_module_names - {"multiclosure"}


def _files_of_users_module(name: str) -> list[Path]:
    spec = importlib.util.find_spec(name)
    if spec is None:
        return []
    if spec.submodule_search_locations:
        folders = [Path(folder) for folder in spec.submodule_search_locations]
        return sorted(path for folder in folders if not _is_installed(folder) for path in folder.rglob("*.py"))
    if spec.origin and not _is_installed(Path(spec.origin)):
        return [Path(spec.origin)]
    return []


def _is_installed(path: Path) -> bool:
    libraries = [sysconfig.get_path(name) for name in ("purelib", "platlib")]
    return "site-packages" in path.parts or any(path.is_relative_to(library) for library in libraries)
