"""Write the reference at the end of docs/python.md from the docstrings: python docs/scripts/python_reference.py"""

import ast
import inspect
import itertools
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

import multiclosure as mc

PAGE = Path(__file__).parents[1] / "python.md"
MARK = "<!-- `make docs` writes the rest of this page from the docstrings. -->\n"

MEMBERS = {
    "closure": "",
    "flag": "",
    "fit": "",
    "repair": "",
    "open_results": "",
    "Problem": "from_card from_arrays truth parameters covariance kinematics points predict linearise",
    "Dataset": "",
    "Linear": "",
    "Network": "",
    "Genetic": "",
    "Hessian": "",
    "Custom": "",
    "Results": "tables estimators verdict flags remedies figures plot pdfs predictions pseudodata replicas ensemble "
    "problem covariance kinematics truth parameters x flavours card",
    "Ensemble": "pdfs mean predictions chi2 pulls nuisances residuals outcomes pseudodata survivors status universe "
    "problem",
    "Universe": "data covariance problem replica_data streams_of",
    "Model": "fit_replica fit_together fit description cost",
    "Replica": "pdf status chi2_level1 chi2_training chi2_validation training_sum",
    "Cost": "seconds megabytes",
    "Theory": "dataset truth description fingerprint",
    "PdfTheory": "observables theory_fingerprint",
    "Observable": "",
    "FlaggingTest": "statistic",
    "StudyError": "",
}
"""Every public name, with the members that users can rely on."""


def _signature(name: str, function: object) -> str:
    """With the defaults, and without the types."""
    signature = inspect.signature(function)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    text = str(signature.replace(parameters=parameters, return_annotation=signature.empty))
    return name + re.sub(r"<function .*? at \w+>|<factory>", "…", text)


def _parts(docstring: str) -> tuple[str, list[str]]:
    """A docstring's prose, with what it returns, and each of its arguments as an item of a list."""
    prose, _, arguments = docstring.partition("\nArgs:\n")
    arguments, _, returned = arguments.partition("\nReturns:\n")
    prose = prose.replace("\nReturns:\n    ", "\nReturns: ") + (f"\nReturns: {returned}" if returned else "")
    items = re.findall(r"^(\w+): (.*(?:\n .*)*)", textwrap.dedent(arguments), re.MULTILINE)
    return prose.strip(), [f"- `{name}`: {_one_line(meaning)}" for name, meaning in items]


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _attribute_docstrings(kind: type) -> dict[str, str]:
    """Python keeps no docstring of an attribute, so they are read from the source."""
    found = {}
    for node in ast.walk(ast.parse(inspect.getsource(kind))):
        for statement, following in itertools.pairwise(
            node.body if isinstance(node, ast.ClassDef | ast.FunctionDef) else ()
        ):
            is_text = isinstance(following, ast.Expr) and isinstance(following.value, ast.Constant)
            if is_text and isinstance(statement, ast.Assign | ast.AnnAssign):
                target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
                found[ast.unparse(target).removeprefix("self.")] = following.value.value
    return found


def _members(kind: type, names: list[str]) -> Iterator[str]:
    attributes = _attribute_docstrings(kind)
    for name in names:
        if name in attributes:
            yield f"- `{name}`: {_one_line(attributes[name])}"
            continue
        member = getattr(kind, name)
        prose, arguments = _parts(inspect.getdoc(member))
        yield f"- `{_signature(name, member) if callable(member) else name}`: {_one_line(prose)}"
        yield from (f"  {argument}" for argument in arguments)


def _section(name: str) -> str:
    public = getattr(mc, name)
    prose, arguments = _parts(inspect.getdoc(public))
    paragraphs = [f"### `{name}`"]
    if arguments:
        paragraphs.append(f"`{_signature(name, public)}`")
    paragraphs.append(prose)
    if isinstance(public, type) and issubclass(public, mc.Model) and public is not mc.Model:
        paragraphs.append("Its keywords are [the card's keys](reference.md#model) for this kind of model.")
    members = list(_members(public, MEMBERS[name].split())) if MEMBERS[name] else []
    return "\n\n".join(filter(None, [*paragraphs, "\n".join(arguments + members)]))


def page() -> str:
    if MEMBERS.keys() != set(mc.__all__):
        raise ValueError(f"MEMBERS and multiclosure.__all__ differ in {MEMBERS.keys() ^ set(mc.__all__)}.")
    written_by_hand = PAGE.read_text().partition(MARK)[0]
    return written_by_hand + MARK + "".join(f"\n{_section(name)}\n" for name in MEMBERS)


if __name__ == "__main__":
    PAGE.write_text(page())
