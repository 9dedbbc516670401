"""`multiclosure benchmark`: the cost of a study's fits on one core."""

from pathlib import Path

from multiclosure import provenance
from multiclosure.api.preflight import check_files
from multiclosure.closure.scenarios import Scenario
from multiclosure.closure.universe import draw_universes
from multiclosure.errors import StudyError
from multiclosure.fit import portable
from multiclosure.models.trained import TrainedModel
from multiclosure.storage.layout import Layout

SAVED_REPLICAS = 12


def benchmark(layout: Layout, save: Path | None = None) -> dict[str, object]:
    """Time replicas of the card's first λ. The caller has limited the process to one thread."""
    study = layout.study
    model = study.fitted_model
    if not isinstance(model, TrainedModel):
        raise StudyError("This study's replicas are solved or read, and not trained, so it has no epochs to time.")
    check_files(study)
    problem = study.load_problem(study.in_sample_by_name)
    universes = draw_universes(problem, Scenario(study.lambdas[0]), [0])
    fitter, inputs, draws = model.set_up(universes, range(model.fitter(model.settings()).benchmark_size))
    if save is not None:
        portable.save(save, inputs, draws[:SAVED_REPLICAS], fitter)
    about = {"points": problem.covariance.n_points, "threads": 1, "hardware": provenance.processor()}
    return fitter.benchmark(inputs, draws) | about
