"""The user's own modules that a custom model imports. They change its fits as its own text does."""

import ast
import importlib.util
import sys
import sysconfig
from pathlib import Path

from multiclosure import hashing


def hashes(source: str) -> dict[str, str]:
    """By name, a hash of each module or package that this text imports, directly or not, and that is not installed."""
    found, waiting = dict[str, str](), _imported(source)
    while waiting:
        name = waiting.pop()
        if name not in found and (paths := _own_files(name)):
            found[name] = hashing.digest(list(map(hashing.file_hash, paths)))
            waiting.update(*(_imported(path.read_bytes()) for path in paths))
    return dict(sorted(found.items()))


def _imported(source: str | bytes) -> set[str]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError:  # trying the model reports that, with its line
        return set()
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module and not node.level]
    return {name.partition(".")[0] for name in names} - sys.stdlib_module_names - {"multiclosure"}


def _own_files(name: str) -> list[Path]:
    spec = importlib.util.find_spec(name)
    if spec is None:
        return []
    folders = spec.submodule_search_locations
    places = list(map(Path, folders or filter(None, [spec.origin])))
    installed = [sysconfig.get_path(kind) for kind in ("purelib", "platlib")]
    places = [
        each for each in places if not ("site-packages" in each.parts or any(map(each.is_relative_to, installed)))
    ]
    return sorted(path for place in places for path in (place.rglob("*.py") if folders else [place]))
