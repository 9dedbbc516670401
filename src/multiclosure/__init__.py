"""Closure tests that show whether PDF uncertainties can be trusted, and which dataset is to blame.

Make a `Problem` from a card or from arrays, choose a model, and call `closure`, `fit`, `flag` or `repair`.
`open_results` opens what the workflow has stored.
"""

import importlib
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from multiclosure.api.functions import closure, fit, flag, repair
    from multiclosure.api.results import Results
    from multiclosure.closure.problem import Problem
    from multiclosure.closure.universe import Universe
    from multiclosure.data.dataset import Dataset
    from multiclosure.errors import StudyError
    from multiclosure.fit.replica import Replica
    from multiclosure.flagging.methods.interface import FlaggingTest
    from multiclosure.models import Custom, Genetic, Hessian, Linear, Model, Network
    from multiclosure.models.ensemble import Ensemble
    from multiclosure.models.model import Cost
    from multiclosure.storage.results import open_results
    from multiclosure.theory.forward import Observable
    from multiclosure.theory.sources import PdfTheory, Theory

_HOMES = {
    "Problem": "closure.problem",
    "Dataset": "data.dataset",
    "Linear": "models",
    "Network": "models",
    "Genetic": "models",
    "Hessian": "models",
    "Custom": "models",
    "closure": "api.functions",
    "fit": "api.functions",
    "flag": "api.functions",
    "repair": "api.functions",
    "open_results": "storage.results",
    "Results": "api.results",
    "Ensemble": "models.ensemble",
    "Universe": "closure.universe",
    "StudyError": "errors",
    "Model": "models",
    "Replica": "fit.replica",
    "Cost": "models.model",
    "Observable": "theory.forward",
    "Theory": "theory.sources",
    "PdfTheory": "theory.sources",
    "FlaggingTest": "flagging.methods.interface",
}
"""The module of each public name. It is imported on first use, because every cluster job imports this package."""

__all__ = [
    "Cost",
    "Custom",
    "Dataset",
    "Ensemble",
    "FlaggingTest",
    "Genetic",
    "Hessian",
    "Linear",
    "Model",
    "Network",
    "Observable",
    "PdfTheory",
    "Problem",
    "Replica",
    "Results",
    "StudyError",
    "Theory",
    "Universe",
    "closure",
    "fit",
    "flag",
    "open_results",
    "repair",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'multiclosure' has no attribute '{name}'")
    return getattr(importlib.import_module(f"multiclosure.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


class _FunctionAndPackage(types.ModuleType):
    """`closure` and `fit` each name a function and a subpackage, as in `multiclosure.fit.linear`.

    Python has one attribute for both, and sets it to the subpackage. So the subpackage calls the function, and shows
    the function's signature and help.
    """

    @property
    def __wrapped__(self) -> Callable[..., Any]:
        return __getattr__(self.__name__.rpartition(".")[2])

    @property
    def __doc__(self) -> str | None:  # type: ignore[override]
        return self.__wrapped__.__doc__

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.__wrapped__(*arguments, **keywords)


for _name in ("closure", "fit"):
    importlib.import_module(f"multiclosure.{_name}").__class__ = _FunctionAndPackage
