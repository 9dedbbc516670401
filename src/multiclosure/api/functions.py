"""`closure`, `fit`, `flag` and `repair`: whole studies in one call, with no files."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import ValidationError
from threadpoolctl import threadpool_limits

from multiclosure.api import devices, products
from multiclosure.api.analysis import Analysis
from multiclosure.api.fitting import fit_study
from multiclosure.api.preflight import check_problem
from multiclosure.api.results import Results, Tables
from multiclosure.card.sections import explain
from multiclosure.card.study import IN_MEMORY, Study
from multiclosure.closure.problem import Problem
from multiclosure.closure.scenarios import Scenario
from multiclosure.errors import StudyError
from multiclosure.estimators.fitted_study import FittedStudy
from multiclosure.flagging.methods import tests_of
from multiclosure.models import Model
from multiclosure.models.ensemble import Ensemble

OF_THE_PROBLEM = (
    "datasets",
    "theory",
    "truth",
    "qcd",
    "theory_covariance",
    "variations",
    "cuts",
    "positivity",
    "positivity_cuts",
    "integrability",
    "plugins",
)
"""The keys of a card that a problem has fixed."""


def closure(
    problem: Problem,
    model: Model,
    lam: float | Iterable[float] = 1.0,
    *,
    fits: int = 25,
    replicas: int = 100,
    seed: int = 1,
    cores: int | None = None,
    **keys: Any,
) -> Results:
    """Test whether a model's uncertainties are faithful, by fitting universes that are drawn about a known truth.

    The same seed gives the same replicas as a card in the workflow does.

    Args:
        problem: The data, the forward maps and the truth.
        model: What is fitted, such as `Linear()` or `Network()`.
        lam: λ, or several for a scan. The `inconsistent` datasets have no fault at 1, and the whole of it at 0.
        fits: The number of universes at each λ.
        replicas: The number of replicas of each.
        seed: The origin of every random draw.
        cores: How many cores to use, if not all.
        keys: Other keys of a card, such as `repair=True`, `device="cpu"` or `estimators={"bootstrap": 500}`.
    """
    _require_types(problem, model)
    if problem.measured:
        raise StudyError(
            "A closure test needs a truth, and this problem has none. `fit` and `flag` take measured data."
        )
    arguments = {"lambdas": _as_list(lam), "fits": fits, "replicas": replicas, "seed": seed}
    return _results(_fit(_study(problem, model, arguments, keys), problem, cores))


def flag(
    problem: Problem,
    model: Model,
    lam: float | Iterable[float] | None = None,
    *,
    datasets: Iterable[str] | None = None,
    fits: int | None = None,
    replicas: int = 100,
    seed: int = 1,
    alpha: float = 0.05,
    null_fits: int | None = None,
    cores: int | None = None,
    **keys: Any,
) -> Results:
    """Test which datasets are inconsistent with the others, with calibrated p-values.

    A problem with no truth is diagnosed and repaired: see `tables["diagnosis"]`. One with a truth gets a closure test,
    in each of whose universes the datasets are tested: see `flags()`.

    Args:
        problem: The data and the forward maps, with measured values or with a truth.
        model: What is fitted.
        lam: With a truth, the λ of the closure test, or several. The default is 0.
        datasets: The datasets to refit with a weight. The default is all, if there are at most 20. With `[]` the joint
            likelihood alone tests them, which is far quicker.
        fits: With a truth, the number of universes, by default 25. In a diagnosis it can only raise `null_fits`.
        replicas: The number of replicas of each fit.
        seed: The origin of every random draw.
        alpha: The chance that consistent data have any dataset flagged.
        null_fits: The number of null universes. The default is 2/alpha − 1, or 0 if nothing is refitted.
        cores: How many cores to use, if not all.
        keys: Other keys of a card. `flagging` may hold those of that section, as in `flagging={"replicas": 20}`.
    """
    _require_types(problem, model)
    arguments: dict[str, Any] = {"replicas": replicas, "seed": seed}
    flagging: dict[str, Any] = {"alpha": alpha}
    if lam is not None or not problem.measured:
        arguments["lambdas"] = flagging["lambdas"] = _as_list(0.0 if lam is None else lam)
    if fits is not None:
        arguments["fits"] = fits
    if null_fits is not None:
        flagging["null_fits"] = null_fits
    if datasets is not None:
        flagging["datasets"] = [datasets] if isinstance(datasets, str) else list(datasets)
    further = dict(keys.pop("flagging", None) or {})
    if twice := further.keys() & {"lambdas", "datasets", "alpha", "null_fits"}:
        key = min(twice)
        raise StudyError(f"Give flagging.{key} as the argument `{'lam' if key == 'lambdas' else key}`.")
    arguments["flagging"] = flagging | further
    return _results(_fit(_study(problem, model, arguments, keys), problem, cores))


def repair(
    problem: Problem,
    model: Model,
    lam: float | Iterable[float] | None = None,
    *,
    fits: int | None = None,
    replicas: int = 100,
    seed: int = 1,
    cores: int | None = None,
    **keys: Any,
) -> Results:
    """Fit, find the uncertainties that the data lack, and fit again with those. The truth plays no part in that.

    For measured data, `ensemble(repaired=True)` is the repaired fit, `remedies()` is what was added, and printing the
    results says whether that was enough. A problem with a truth gets a closure test of the repair: see
    `verdict(repaired=True)`.

    Args:
        problem: The data and the forward maps, with measured values or with a truth.
        model: What is fitted.
        lam: With a truth, the λ of the closure test, or several. The default is 0.
        fits: With a truth, the number of universes, by default 25.
        replicas: The number of replicas of each fit.
        seed: The origin of every random draw.
        cores: How many cores to use, if not all.
        keys: Other keys of a card.
    """
    _require_types(problem, model)
    keys = keys | {"replicas": replicas, "seed": seed, "cores": cores, "repair": True}
    if problem.measured:
        return flag(problem, model, lam, datasets=[], fits=fits, **keys)
    return closure(problem, model, 0.0 if lam is None else lam, fits=25 if fits is None else fits, **keys)


def fit(
    problem: Problem,
    model: Model,
    *,
    replicas: int = 100,
    seed: int = 1,
    t0_iterations: int = 2,
    device: str = "auto",
    cores: int | None = None,
) -> Ensemble:
    """Fit the measured values. Any truth of the problem, and any fault that it injects, is not used.

    The replicas are those of the plain fit of a diagnosis with the same seed.

    Args:
        problem: The data and the forward maps.
        model: What is fitted.
        replicas: The number of replicas.
        seed: The origin of every random draw.
        t0_iterations: How many fits come first, to settle the t0 that multiplicative uncertainties scale with.
        device: `cpu`, `cuda`, or `auto` for a GPU if torch can use one.
        cores: How many cores to use, if not all.
    """
    _require_types(problem, model)
    with threadpool_limits(1):
        measured = problem.as_measured()
    arguments = {"replicas": replicas, "seed": seed, "device": device, "t0_iterations": t0_iterations, "flagging": None}
    study = _study(measured, model, arguments, {})
    return _fit(study, measured, cores).ensembles_of(Scenario(1.0))[0]


def _as_list(lam: float | Iterable[float]) -> list[float]:
    return list(lam) if isinstance(lam, Iterable) else [lam]


def _require_types(problem: object, model: object) -> None:
    if not isinstance(problem, Problem):
        raise StudyError(f"Expected a Problem, from Problem.from_card or Problem.from_arrays, and not {problem!r:.60}.")
    if not isinstance(model, Model):
        raise StudyError(f"Expected a model, such as Linear(), Network() or Custom(MyModule), and not {model!r:.60}.")


def _study(problem: Problem, model: Model, arguments: Mapping[str, Any], keys: Mapping[str, Any]) -> Study:
    """The study that a card with the problem's keys, this model, and these `arguments` and `keys` describes."""
    for key in keys:
        if key in OF_THE_PROBLEM:
            raise StudyError(f"'{key}' belongs to the problem. Give it to Problem.from_card.")
        if key == "lambdas":
            raise StudyError("Give the values of λ as `lam`.")
    content = {key: getattr(problem.card, key) for key in ("name", "measure", *OF_THE_PROBLEM)}
    content["datasets"] = problem.card.datasets_as_written
    if not model.is_trained:  # it has no use for the problem's constraints, which a card could not even list
        content |= {"positivity": None, "positivity_cuts": {}, "integrability": None}
    try:
        return Study.model_validate({**content, "model": model, **arguments, **keys}, context=IN_MEMORY)
    except ValidationError as error:
        raise StudyError(explain(Study, error)) from None


def _fit(study: Study, problem: Problem, cores: int | None) -> FittedStudy:
    if cores is not None and not (isinstance(cores, int) and cores >= 1):
        raise StudyError(f"cores is {cores!r}, and must be a whole number from 1 on.")
    study = study.resolved(devices.choose(study))
    tests_of(study)  # an unknown test is refused before anything is fitted
    with threadpool_limits(1):  # as in the workflow: the last bits of a matrix product depend on the threads
        problem = study.prepared(problem)
        check_problem(study, problem)
        return fit_study(study, problem, cores)


def _results(fitted: FittedStudy) -> Results:
    study = fitted.study
    tables = Tables(products.tables_of(study), Analysis(fitted).table)
    return Results(study, tables, lambda: fitted.problem, fitted.ensembles_of, study.model_dump(mode="json"))
