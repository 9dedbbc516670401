"""From prepared inputs to the trainer's problem and draws, and from trained weights to a replica's record."""

import json
import math
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.card.model import Flavour, Model
from multiclosure.data.covariance import Covariance
from multiclosure.fit import network, schedule, vetoes
from multiclosure.fit.chi2 import Metric
from multiclosure.fit.inputs import Constraint, FitInputs, Hadronic, ReplicaDraws, Settings
from multiclosure.fit.quadratic import Compression
from multiclosure.jobs.inputs import Inputs
from multiclosure.jobs.universes import Universes, training_sum
from multiclosure.plan import Arm
from multiclosure.rows import Row
from multiclosure.theory import grid


def settings_of(model: Mapping[str, Any]) -> Settings:
    """The trainer's settings for a card's `model`."""
    chosen = Model(**{key: value for key, value in model.items() if key not in ("source", "imports", "prior")})
    chosen = chosen.completed(has_tables=False)
    given = (chosen.preprocessing.get(flavour) for flavour in typing.get_args(Flavour))
    exponents = tuple(
        (each.alpha, each.beta) if each else usual for each, usual in zip(given, network.EXPONENTS, strict=True)
    )
    same_keys = {field.name for field in fields(Settings)} - {"layers", "module", "options"}
    shared = chosen.model_dump(include=same_keys, exclude_none=True)
    own: dict[str, Any] = {
        "chi2_threshold_vetoes": chosen.chi2_threshold is not None,
        "source": model.get("source", ""),
        "module": (chosen.module or "").rpartition(":")[2],
        "options": json.dumps(chosen.options),
    }
    return Settings(**shared, **own, layers=(2, *chosen.layers, len(exponents)), exponents=exponents)


def problem(inputs: Inputs, covariance: Covariance, positivity_end: Mapping[str, float] | None = None) -> FitInputs:
    """The trainer's view of inputs that are all in sample. It holds nothing of the truth but t0 in `covariance`."""
    none, rows = np.empty((0, inputs.truth.size)), covariance.rows
    tables, ratios, denominators, hadronic = np.zeros((covariance.n_points, inputs.truth.size)), [], [none], []
    collisions = {each.name for each in inputs.observables if each.is_hadronic}
    tied = {name for group in covariance.groups() if collisions.intersection(group) for name in group}
    for each in inputs.observables:
        if each.is_hadronic or (each.name in tied and each.denominator is not None):
            hadronic.append(Hadronic(rows[each.name], each))
            continue
        tables[rows[each.name]] = each.numerator[0]
        if each.denominator is not None:
            ratios += rows[each.name].tolist()
            denominators.append(np.broadcast_to(each.denominator[0], each.numerator[0].shape))
    ends = {each.name: strongest(each.name) for each in inputs.positivity} | dict(positivity_end or {})
    return FitInputs(
        x=np.zeros(0) if inputs.parameters else grid.X,
        quadrature=np.zeros(0) if inputs.parameters else grid.QUADRATURE,
        tables=tables,
        ratios=np.array(ratios, dtype=int),
        denominators=np.vstack(denominators),
        covariance=covariance.submatrices(),
        positivity=[Constraint(each.on_grid(each.numerator), ends[each.name]) for each in inputs.positivity],
        integrability=np.vstack([none, *(each.numerator[0] for each in inputs.integrability)]),
        hadronic=hadronic,
    )


def strongest(positivity_set: str) -> float:
    """NNPDF4.0's last multiplier."""
    return schedule.DRELL_YAN_END if "_DY" in positivity_set else schedule.POSITIVITY_END


class Fitter:
    """The trained replicas of one arm."""

    def __init__(self, spec: Mapping[str, Any], inputs: Inputs, arm: Arm, abc: Mapping[str, Any] | None = None) -> None:
        self.inputs, self.universes = inputs, Universes(spec, inputs, arm, abc)
        self.settings, self.positivity_end = settings_of(spec["model"]), spec["model"].get("positivity_end")
        if arm.dataset is not None:  # a bad χ² is what a weighted refit or an ABC universe is there to show
            self.settings = replace(self.settings, chi2_threshold=math.inf)

    def compression(self) -> Compression:
        return Compression(
            problem(self.inputs, self.universes.covariance, self.positivity_end), self.settings.exponents
        )

    def draw(self, cells: Iterable[tuple[int, int]]) -> tuple[list[ReplicaDraws], list[FloatArray]]:
        """All that is random in each (fit, replica), and its level-1 data."""
        from multiclosure.fit import engine  # not above: the analysis needs this module, and no torch

        cells, drawn = list(cells), []
        level1 = {fit: self.universes.level1(fit) for fit in {fit for fit, _ in cells}}
        for fit, replica in cells:
            generator = self.universes.streams(fit, replica).generator
            alpha, beta = network.draw_exponents(self.settings.exponents, generator("exponents"))
            parameters = engine.draw_parameters(self.settings, generator("weights"))
            drawn.append(ReplicaDraws(*self.universes.replica(level1[fit], fit, replica), alpha, beta, parameters))
        return drawn, [level1[fit] for fit, _ in cells]


def fit(
    compression: Compression,
    replicas: Sequence[ReplicaDraws],
    level1: Sequence[FloatArray],
    settings: Settings,
    device: str = "cpu",
    progress: Callable[[int], None] = lambda done: None,
) -> list[Row]:
    """Train replicas, and give each one's record. Its χ² values are exact, and per point."""
    from multiclosure.fit import engine, forms

    opened = engine.open_device(device)
    trained = engine.train(compression, replicas, settings, opened, progress)
    with np.errstate(all="ignore"):  # a replica that diverged is recorded as such
        on_grid = None if settings.kind == "network" else engine.on_grid(compression, replicas, settings, trained)
        rows = [
            _shape(
                replica,
                trained.parameters[k],
                settings,
                None if on_grid is None else on_grid[k],
                len(compression.problem.x),
            )
            for k, replica in enumerate(replicas)
        ]
        predictions = compression.problem.predict(np.array([row["pdf"] for row in rows]))
        metric = Metric(compression.problem.covariance)
        split = forms.Forms(compression, opened).chi2(replicas, predictions, metric)
        whole = (metric.whiten((predictions - level1).T) ** 2).mean(axis=0)
        for k, (row, replica) in enumerate(zip(rows, replicas, strict=True)):
            row["chi2_training"], row["chi2_validation"] = (
                chi2 / count if count else None
                for chi2, count in zip(split[k], np.bincount(~replica.training, minlength=2), strict=True)
            )
            row.update(chi2_level1=whole[k], best_epoch=trained.best_epoch[k] or None, stop_epoch=trained.stop_epoch[k])
            row.update(
                history=trained.history[k] / replica.training.sum(),
                training_sum=training_sum(replica.data, replica.training),
            )
            if not np.isfinite([whole[k], *row["arc_lengths"], *row["small_x_sums"]]).all():
                row["status"] = vetoes.NOT_FINITE
            elif not row["best_epoch"] or (
                settings.chi2_threshold_vetoes and split[k, 1] >= settings.chi2_limit(replica)
            ):
                row["status"] = vetoes.NEVER_ACCEPTED
            else:
                row["status"] = vetoes.OK
    return rows


def _shape(
    replica: ReplicaDraws, parameters: FloatArray, settings: Settings, on_grid: FloatArray | None, nodes: int
) -> Row:
    """The network is evaluated wherever the vetoes look. Other models are interpolated there."""
    row: Row = {"alpha": replica.alpha, "beta": replica.beta, "parameters": parameters}
    if not nodes:
        return row | {"pdf": on_grid, "arc_lengths": [], "small_x_sums": []}
    x, exponents = np.concatenate([grid.X, vetoes.SMALL_X, vetoes.ARC_X]), (replica.alpha, replica.beta)
    if on_grid is None:
        values = network.evaluate(
            settings.layers, parameters, exponents, (grid.X, grid.QUADRATURE), x, settings.activation
        )
    else:
        values = on_grid.reshape(-1, nodes) @ grid.interpolation(x).T
    pdf, small_x, along_arc = np.split(values, np.cumsum([nodes, len(vetoes.SMALL_X)]), axis=1)
    pdf = pdf.astype(np.float32).astype(float).ravel()  # the training's precision, which halves the files
    return row | {
        "pdf": pdf,
        "arc_lengths": vetoes.arc_lengths(along_arc),
        "small_x_sums": vetoes.small_x_sums(small_x),
    }
