"""Smooth factors that stand for the orders which a set's calculation lacks, fitted to its measured values."""

from dataclasses import dataclass, replace

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.card.data import DatasetInput
from multiclosure.data import catalogue, labels
from multiclosure.data.commondata import load_dataset, load_points
from multiclosure.data.covariance import Covariance
from multiclosure.data.measurement import Measurement
from multiclosure.theory.builtin import bins
from multiclosure.theory.forward import Observable

BOTTOM = "HERA_NC_318GEV_EAVG_BOTTOM-SIGMARED"
"""It rests on the massive calculation, which is of order αs only."""


@dataclass(frozen=True)
class Prior:
    """Covariances (points, points) of what leading order misses in a hadronic set: in the logarithm, or for an
    asymmetry in the value.

    `level` is the normalisation, with the lepton cuts' acceptance in each mass window. `shape` is smooth in rapidity
    and in the scale's logarithm. `scatter` is from point to point, and is left out of the factor.
    """

    level: FloatArray
    shape: FloatArray
    scatter: FloatArray


def prior(observable: Observable) -> Prior:
    every = bins.of(observable.name)
    terms = [every[row].above[0] for row in observable.index]
    y = np.abs([np.mean(term.region.rapidity) or np.mean(term.region.angle) for term in terms])
    scale = np.log([term.scale for term in terms])
    near = np.exp(-(np.subtract.outer(y, y) ** 2) / (2 * 1.5**2))
    smooth = near * np.exp(-(np.subtract.outer(scale, scale) ** 2) / 2)
    if observable.denominator is not None:  # most of a correction cancels in a ratio
        return Prior(0 * smooth, 0.02**2 * smooth, 0.005**2 * np.eye(len(y)))
    of_leptons = "_Z0_" in observable.name and terms[0].region.cut is not None
    windows = 0.3**2 * near * np.equal.outer(scale, scale) * of_leptons
    return Prior(1 + windows, 0.1**2 * smooth, 0.02**2 * np.eye(len(y)))


def is_asymmetry(observable: Observable) -> bool:
    return observable.name.endswith("ASY")


def applied(observable: Observable, pdf: FloatArray, *, with_shape: bool = True) -> Observable:
    """A set with the factor that brings this PDF's predictions to the data. Those at NNLO have none.

    For a hadronic set, its logarithm is the posterior mean of the Gaussian process that `prior` gives. An asymmetry
    gets that mean as a shift.
    """
    if observable.name == BOTTOM:
        return observable.times(_missing_order(observable, pdf))
    if observable.name not in labels.HADRONIC:
        return observable
    data, missing, predictions = _measured(observable), prior(observable), observable.predict(pdf)
    # Without correlations: taken relative to values that fluctuate, they would pull the factor far off.
    variances = Covariance.of([data]).matrix().diagonal()

    def smoothed(gaps: FloatArray, noise: FloatArray) -> FloatArray:
        pulls = np.linalg.solve(missing.level + missing.shape + missing.scatter + np.diag(noise), gaps)
        return (missing.level + with_shape * missing.shape) @ pulls

    if is_asymmetry(observable):
        shift = replace(observable, numerator=observable.parts[1]).times(smoothed(data.values - predictions, variances))
        return replace(observable, numerator=np.concatenate([observable.numerator, shift.numerator]))
    return observable.times(np.exp(smoothed(np.log(data.values / predictions), variances / data.values**2)))


def _measured(observable: Observable) -> Measurement:
    variants = catalogue.metadata(DatasetInput(dataset=observable.name)).get("variants") or {}
    return load_dataset(DatasetInput(dataset=observable.name, variant="legacy" if "legacy" in variants else None))


def _missing_order(observable: Observable, pdf: FloatArray) -> FloatArray:
    """The a + b/ln(Q²/Λ²) that best fits the data."""
    data, q2 = _measured(observable), load_points(DatasetInput(dataset=observable.name))["Q2"][observable.index]
    shapes = np.column_stack([np.ones_like(q2), 1 / np.log(q2 / 0.25**2)])
    design = (shapes * observable.predict(pdf)[:, None])[np.isin(observable.index, data.index)]
    weighted = np.linalg.solve(Covariance.of([data]).matrix(), design).T
    return shapes @ np.linalg.solve(weighted @ design, weighted @ data.values)
