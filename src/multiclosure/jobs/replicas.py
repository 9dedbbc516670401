"""From prepared inputs to the trainer's problem and draws, and from trained weights to a replica's record."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from multiclosure import store
from multiclosure.arrays import FloatArray
from multiclosure.data import pseudodata
from multiclosure.data.covariance import Covariance
from multiclosure.data.streams import Streams
from multiclosure.fit import network, schedule, vetoes
from multiclosure.fit.problem import Constraint, Problem, Replica, Settings
from multiclosure.fit.quadratic import Compression
from multiclosure.jobs.inputs import Inputs
from multiclosure.theory import grid


def problem(inputs: Inputs, covariance: Covariance) -> Problem:
    """The trainer's view of inputs that are all in sample. It holds nothing of the truth but t0 in `covariance`."""
    none = np.empty((0, inputs.truth.size))
    ratios = [each for each in inputs.observables if each.operation == "ratio"]
    strongest = {"linear": schedule.POSITIVITY_END, "products": schedule.DRELL_YAN_END}
    return Problem(
        x=grid.X,
        quadrature=grid.QUADRATURE,
        tables=np.vstack([each.tables[0] for each in inputs.observables]),
        ratios=np.concatenate([np.empty(0, int), *(covariance.rows[each.name] for each in ratios)]),
        denominators=np.vstack([none, *(each.tables[1] for each in ratios)]),
        covariance=covariance.blocks(),
        positivity=[Constraint(each.tables, strongest[each.operation]) for each in inputs.positivity],
        integrability=np.vstack([none, *(each.tables[0] for each in inputs.integrability)]),
    )


def draw(
    data: FloatArray, covariance: Covariance, fractions: Mapping[str, float], settings: Settings, streams: Streams
) -> Replica:
    """All that is random in one replica of the level-1 `data`."""
    return Replica(
        pseudodata.level2(data, covariance, streams),
        pseudodata.training_mask(covariance, fractions, streams),
        *network.draw_exponents(streams.generator("exponents")),
        network.draw_parameters(settings.layers, streams.generator("weights")),
    )


def fit(
    compression: Compression,
    replicas: Sequence[Replica],
    level1: Sequence[FloatArray],
    settings: Settings,
    device: str = "cpu",
    progress: Callable[[int], None] = lambda done: None,
) -> list[store.Row]:
    """Train replicas, and give each one's record. Its χ² values are exact, and per point."""
    # Not above: reading results needs this module's draws, and no torch.
    from multiclosure.fit import engine, forms

    opened = engine.open_device(device)
    trained = engine.train(compression, replicas, settings, opened, progress)
    with np.errstate(all="ignore"):  # a replica that diverged is recorded as such
        rows = [_shape(replica, each, settings) for replica, each in zip(replicas, trained.parameters, strict=True)]
        predictions = compression.problem.predict(np.array([row["pdf"] for row in rows]))
        split = forms.Forms(compression, opened).chi2(replicas, predictions)
        whole = (compression.metric.whiten((predictions - level1).T) ** 2).mean(axis=0)
        for k, (row, replica) in enumerate(zip(rows, replicas, strict=True)):
            row["chi2_training"], row["chi2_validation"] = split[k] / np.bincount(~replica.training, minlength=2)
            row.update(chi2_level1=whole[k], best_epoch=trained.best_epoch[k] or None, stop_epoch=trained.stop_epoch[k])
            if not np.isfinite([whole[k], *row["arc_lengths"], *row["small_x_sums"]]).all():
                row["status"] = vetoes.NOT_FINITE
            else:
                row["status"] = vetoes.OK if row["best_epoch"] else vetoes.NEVER_ACCEPTED
    return rows


def _shape(replica: Replica, parameters: FloatArray, settings: Settings) -> store.Row:
    x, exponents = np.concatenate([grid.X, vetoes.SMALL_X, vetoes.ARC_X]), (replica.alpha, replica.beta)
    values = network.evaluate(settings.layers, parameters, exponents, (grid.X, grid.QUADRATURE), x)
    pdf, small_x, along_arc = np.split(values, np.cumsum([grid.NODES, len(vetoes.SMALL_X)]), axis=1)
    return {
        "arc_lengths": vetoes.arc_lengths(along_arc),
        "small_x_sums": vetoes.small_x_sums(small_x),
        "alpha": replica.alpha,
        "beta": replica.beta,
        "parameters": parameters,
        "pdf": pdf.astype(np.float32).astype(float).ravel(),  # rounded as it is stored
    }
