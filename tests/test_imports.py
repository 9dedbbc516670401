"""Imports run one way."""

import ast
import graphlib

from studies import ROOT

PACKAGE = ROOT / "src/multiclosure"
LAYERS = ["errors", "arrays", "files", "text", "progress", "provenance", "plan", "products", "layout", "store", "cache"]
LAYERS += ["sections", "card", "study", "data", "theory", "fit", "estimators", "flagging", "report", "jobs"]
LAYERS += ["runcards", "results", "commands", "cli", "__main__"]
"""Each may import from those before it."""


def imports():
    """By module, the package's modules that it imports, at the top or within a function."""
    paths = [path for path in PACKAGE.rglob("*.py") if path.parent != PACKAGE or path.stem != "__init__"]
    modules = {
        ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path for path in paths
    }
    found = {name: set() for name in modules}
    for name, path in modules.items():
        for node in ast.walk(ast.parse(path.read_text())):
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                whole = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                if whole.startswith("multiclosure."):
                    inner = whole.removeprefix("multiclosure.")
                    found[name].add(inner if inner in modules else inner.rpartition(".")[0])
    return found


def test_each_layer_imports_only_from_those_below_it():
    def layer(module):
        return LAYERS.index(module.partition(".")[0])

    pairs = [(module, other) for module, others in imports().items() for other in others]
    assert ("jobs.blocks", "store") in pairs
    assert [(module, other) for module, other in pairs if layer(other) > layer(module)] == []


def test_no_modules_import_each_other():
    assert set(graphlib.TopologicalSorter(imports()).static_order()) == set(imports())
