"""Fit a study's scenarios in memory, on the machine's cores."""

import math
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import joblib
from threadpoolctl import threadpool_limits

from multiclosure.arrays import FloatArray
from multiclosure.card.card import Size
from multiclosure.card.study import Study
from multiclosure.closure import scenarios
from multiclosure.closure.problem import Problem
from multiclosure.closure.repair import Repair
from multiclosure.closure.scenarios import Scenario
from multiclosure.closure.universe import draw_universes
from multiclosure.estimators.fitted_study import FittedStudy
from multiclosure.fit.replica import Replica
from multiclosure.models.ensemble import Ensemble, after_vetoes, require_survivors
from multiclosure.models.model import Dimensions, Model, OnProgress
from multiclosure.progress import Progress, track
from multiclosure.storage.blocks import Block, cover
from multiclosure.theory.sources import theory_of

SECONDS_TO_START_WORKERS = 4
"""Less work than this is done in the calling process."""
Repairs = Mapping[Scenario, Mapping[int, Repair]]
"""By repaired scenario and by universe."""


def fit_block(
    model: Model,
    problem: Problem,
    scenario: Scenario,
    block: Block,
    device: str,
    repairs: Mapping[int, Repair] | None = None,
    on_progress: OnProgress = lambda done: None,
) -> list[Replica]:
    """The replicas of a block, in its order. A job of the workflow and a worker of a notebook both call this.

    A repaired scenario needs the `repairs` of the block's universes.
    """
    with threadpool_limits(1):  # the last bits of a matrix product depend on the threads, and a training on those
        fitted = model.fit(draw_universes(problem, scenario, block.fits, repairs), block.replicas, device, on_progress)
    return [replica for of_universe in fitted for replica in of_universe]


def find_repairs(model: Model, problem: Problem, lam: float, replicas: Mapping[int, FloatArray]) -> dict[int, Repair]:
    """By universe, its repair, given the surviving `replicas` of its plain fit at this λ."""
    from multiclosure.flagging.joint.repair import find_repair  # slow to import, and a fit job does not need it

    with threadpool_limits(1):
        universes = draw_universes(problem, Scenario(lam), replicas)
        return {
            universe.fit: find_repair(universe, replicas[universe.fit], may_tie_parameters=model.may_tie_parameters)
            for universe in track(universes, "Universes repaired")
        }


def seconds_per_repair(study: Study) -> float:
    """The typical time to find one universe's repair, on one core."""
    return len(study.in_sample) * (0.15 if study.fits_pdfs else 0.02)


def fit_study(study: Study, problem: Problem, cores: int | None = None) -> FittedStudy:
    """Fit every scenario of a resolved study, on so many cores or on all.

    For measured data, the t0 iterations come first, one after the other. Any repaired fits come last.
    """
    sizes = scenarios.sizes(study)
    problem = problem.anchored(None)
    fits: dict[Scenario, list[Ensemble]] = {}
    for iteration in scenarios.t0_iterations(study):
        fits |= _fit_scenarios(study, problem, {iteration: sizes.pop(iteration)}, cores)
        anchor = fits[iteration][0].mean()
        problem = problem.anchored(anchor, problem.shifts_at(anchor))
    repaired = {scenario: sizes.pop(scenario) for scenario in scenarios.repaired(study)}
    fits |= _fit_scenarios(study, problem, sizes, cores)
    if repaired:
        plain = {scenarios.fitted_as(study, scenario): fits[scenario.baseline] for scenario in repaired}
        repairs = {scenario: _repairs_of(study, problem, ensembles, cores) for scenario, ensembles in plain.items()}
        fits |= _fit_scenarios(study, problem, repaired, cores, repairs)
    return FittedStudy(study, problem, fits.__getitem__)


def _repairs_of(study: Study, problem: Problem, plain: Sequence[Ensemble], cores: int | None) -> dict[int, Repair]:
    workers = min(_workers(cores, len(plain) * seconds_per_repair(study)), len(plain))
    shares = [
        {ensemble.universe.fit: ensemble.pdfs() for ensemble in plain[first::workers]} for first in range(workers)
    ]
    about = study.model, problem.in_sample, plain[0].universe.scenario.lam
    found = joblib.Parallel(workers, max_nbytes=None)(joblib.delayed(find_repairs)(*about, share) for share in shares)
    return {fit: repair for of_share in found for fit, repair in of_share.items()}


def _workers(cores: int | None, seconds: float) -> int:
    return 1 if seconds < SECONDS_TO_START_WORKERS else cores or joblib.cpu_count()


def _fit_scenarios(
    study: Study, problem: Problem, sizes: Mapping[Scenario, Size], cores: int | None, repairs: Repairs | None = None
) -> dict[Scenario, list[Ensemble]]:
    repairs = repairs or {}
    to_fit: dict[Scenario, Size] = {}
    for scenario, size in sizes.items():
        serving = scenarios.fitted_as(study, scenario)
        to_fit[serving] = max(size, to_fit.get(serving, size))
    replicas: dict[Scenario, dict[tuple[int, int], Replica]] = defaultdict(dict)
    for scenario, block, fitted in _fit_blocks(study, problem.in_sample, to_fit, cores, repairs):
        replicas[scenario].update(zip(block, fitted, strict=True))

    model = study.fitted_model
    dimensions = None
    if problem.parameters:
        dimensions = Dimensions(problem.in_sample.covariance.n_points, len(problem.parameters))
    ensembles: dict[Scenario, list[Ensemble]] = {scenario: [] for scenario in sizes}
    for scenario, size in sizes.items():
        serving = scenarios.fitted_as(study, scenario)
        for universe in draw_universes(problem, scenario, range(size.fits), repairs.get(serving)):
            of_fit = {number: replicas[serving][universe.fit, number] for number in range(size.replicas)}
            of_fit = after_vetoes(model, of_fit, dimensions)
            require_survivors(model, of_fit, scenario, universe.fit)
            ensembles[scenario].append(Ensemble.of(problem, universe, of_fit))
    return ensembles


def _fit_blocks(
    study: Study, problem: Problem, sizes: Mapping[Scenario, Size], cores: int | None, repairs: Repairs
) -> Iterator[tuple[Scenario, Block, list[Replica]]]:
    """Cut the scenarios into blocks, so that every core has some, and fit those while showing the progress."""
    model = study.fitted_model
    total = sum(size.fits * size.replicas for size in sizes.values())
    seconds = total * model.cost(theory_of(study).hadronic_cost()).seconds
    if repairs:  # each universe then has its own set-up, which takes about as long as finding its repair did
        seconds += sum(size.fits for size in sizes.values()) * seconds_per_repair(study)
    workers = 1 if study.device == "cuda" else _workers(cores, seconds)
    per_block = min(study.replicas_per_job or total, math.ceil(total / workers))
    jobs = [(scenario, block) for scenario, size in sizes.items() for block in cover([], *size, per_block).missing]
    if seconds > SECONDS_TO_START_WORKERS:
        where = "the GPU" if study.device == "cuda" else "one core" if workers == 1 else f"{workers} cores"
        print(f"Fitting {total:,} replicas on {where}.", file=sys.stderr, flush=True)

    progress = Progress("Replicas fitted", total)
    done = 0

    def on_progress(done_in_block: float) -> None:
        progress.update(done + int(done_in_block))

    arguments = [(model, problem, scenario, block, study.device, repairs.get(scenario)) for scenario, block in jobs]
    if workers == 1:
        fitted = (fit_block(*of_job, on_progress) for of_job in arguments)
    else:
        in_parallel = joblib.Parallel(workers, return_as="generator", batch_size=1, max_nbytes=None)
        fitted = in_parallel(joblib.delayed(fit_block)(*of_job) for of_job in arguments)
    with warnings.catch_warnings():
        # joblib replaces a worker whose memory has grown, as it does when torch is loaded. No work is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs were given to the executor")
        for (scenario, block), replicas in zip(jobs, fitted, strict=True):
            done += len(block)
            if done < total:
                progress.update(done)
            yield scenario, block, replicas
