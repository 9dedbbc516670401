"""Imports run one way, and no code outside a kind's module branches on its name."""

import ast
import graphlib
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "src/multiclosure"
LAYERS = [
    "errors arrays rows files text layout progress provenance hashing processes registry plugins",
    "storage.parquet storage.schemas storage.cache storage.blocks",
    "card",
    "data",
    "theory",
    "fit",
    "closure",
    "models",
    "card.study card.runcards",
    "estimators",
    "flagging",
    "report",
    "api",
    "storage",
    "workflow",
    "cli __main__",
]
"""A module may import from its own layer and from those before it. The longest name that fits gives its layer."""
IN_MEMORY = ("closure", "fit", "models", "estimators", "flagging", "report")


def source_files():
    paths = [path for path in PACKAGE.rglob("*.py") if path != PACKAGE / "__init__.py"]
    return {".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path for path in paths}


@pytest.fixture(scope="module")
def trees():
    return {module: ast.parse(path.read_text()) for module, path in source_files().items()}


@pytest.fixture(scope="module")
def imports(trees):
    """By module, the package's modules that it imports, at the top or within a function."""
    found = {module: set() for module in trees}
    for module, tree in trees.items():
        for node in ast.walk(tree):
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                whole = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                if whole.startswith("multiclosure."):
                    inner = whole.removeprefix("multiclosure.")
                    found[module].add(inner if inner in trees else inner.rpartition(".")[0])
    return found


def is_within(module, package):
    return f"{module}.".startswith(f"{package}.")


def layer(module):
    fitting = [(len(name), k) for k, names in enumerate(LAYERS) for name in names.split() if is_within(module, name)]
    return max(fitting)[1]


def test_each_layer_imports_only_from_those_before_it(imports):
    pairs = [(module, other) for module, others in imports.items() for other in others]
    assert ("workflow.jobs", "storage.parquet") in pairs
    assert [(module, other) for module, other in pairs if layer(other) > layer(module)] == []


def test_the_science_knows_nothing_of_storage_or_the_workflow(imports):
    assert [
        (module, other)
        for module, others in imports.items()
        for other in others
        if module.startswith(IN_MEMORY) and other.startswith(("storage", "workflow"))
    ] == []


def test_no_modules_import_each_other(imports):
    assert set(graphlib.TopologicalSorter(imports).static_order()) == set(imports)


KINDS = {
    "network": "models.network",
    "linear": "models.linear",
    "genetic": "models.genetic",
    "custom": "models.custom",
    "levenberg-marquardt": "models.custom",
    "builtin": "theory.sources.builtin",
    "tables": "theory.sources.tables",
    "refits": "flagging.methods.refits",
    "likelihood": "flagging.methods.likelihood",
}


def compared_texts(tree):
    """The strings that a kind, a theory, an optimiser or a test is compared or matched with."""
    for node in ast.walk(tree):
        subject = ast.unparse(node) if isinstance(node, ast.Compare | ast.Match) else ""
        if any(word in subject for word in ("kind", "model", "theory", "optimiser", "test")):
            yield from (inner.value for inner in ast.walk(node) if isinstance(inner, ast.Constant))


def test_only_a_kinds_own_module_compares_with_its_name(trees):
    assert "linear" in compared_texts(ast.parse("if model.kind in ('linear', 'other'): pass"))
    found = {(module, text) for module, tree in trees.items() for text in compared_texts(tree) if text in KINDS}
    allowed = {(module, name) for name, module in KINDS.items()} | {("card.card", "builtin")}  # `truth: builtin`
    assert found - allowed == set()
