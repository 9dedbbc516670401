"""Smooth factors that stand for the orders which a hadronic set's calculation lacks, fitted to its measured values."""

from dataclasses import dataclass, replace

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.card.data import DatasetInput
from multiclosure.data import catalogue
from multiclosure.data.commondata import load_dataset
from multiclosure.data.covariance import Covariance
from multiclosure.data.measurement import Measurement
from multiclosure.theory.builtin import bins
from multiclosure.theory.builtin.phase_space import Region
from multiclosure.theory.forward import Observable

RAPIDITY_LENGTH = 1.5
"""The distance in rapidity over which missing orders change. In the scale's logarithm it is 1."""


@dataclass(frozen=True)
class Prior:
    """The covariances (points, points) of what leading order misses in a hadronic set.

    They are covariances of the prediction's logarithm, or for an asymmetry of the prediction itself.

    Attributes:
        level: The normalisation, with the acceptance of the lepton cuts in each mass window.
        shape: What varies smoothly with the rapidity and with the scale's logarithm.
        scatter: What varies from point to point. It is left out of the factor.
    """

    level: FloatArray
    shape: FloatArray
    scatter: FloatArray


def prior(observable: Observable) -> Prior:
    """Return the prior of the missing orders at the points of a hadronic set."""
    all_bins = bins.of(observable.name)
    terms = [all_bins[row].numerator[0] for row in observable.index]
    y = np.abs([_rapidity_or_angle(term.region) for term in terms])
    log_scale = np.log([term.scale for term in terms])
    near_in_rapidity = np.exp(-(np.subtract.outer(y, y) ** 2) / (2 * RAPIDITY_LENGTH**2))
    smooth = near_in_rapidity * np.exp(-(np.subtract.outer(log_scale, log_scale) ** 2) / 2)
    independent = np.eye(len(terms))
    if observable.denominator is not None:  # most of a correction cancels in a ratio
        return Prior(level=np.zeros_like(smooth), shape=0.02**2 * smooth, scatter=0.005**2 * independent)

    level = np.ones_like(smooth)
    has_lepton_cuts = "_Z0_" in observable.name and terms[0].region.cut is not None
    if has_lepton_cuts:
        in_same_mass_window = np.equal.outer(log_scale, log_scale)
        level += np.where(in_same_mass_window, 0.3**2 * near_in_rapidity, 0)
    return Prior(level=level, shape=0.1**2 * smooth, scatter=0.02**2 * independent)


def _rapidity_or_angle(region: Region) -> float:
    """Return the centre of a bin in rapidity. If that is zero, as for all of ATLAS's dijets, return that in angle."""
    rapidity = float(np.mean(region.rapidity))
    return rapidity if rapidity != 0 else float(np.mean(region.angle))


def is_asymmetry(observable: Observable) -> bool:
    """Say whether a set is an asymmetry, which may cross zero and is therefore shifted and not multiplied."""
    return observable.name.endswith("ASY")


def applied(observable: Observable, predictions: FloatArray, *, with_shape: bool = True) -> Observable:
    """Return a hadronic set's forward map with the factor that brings some predictions to the measured values.

    The factor's logarithm is the posterior mean of the Gaussian process that `prior` gives. An asymmetry gets that mean
    as a shift.

    Args:
        observable: The forward map as it is computed.
        predictions: The set's predictions (points,) without a factor, from this forward map or another.
        with_shape: Whether the factor has the prior's `shape`, or only its `level`.
    """
    measurement = _measurement(observable.name)
    missing = prior(observable)
    # Correlations are left out: taken relative to values that fluctuate, they would pull the factor far off.
    variances = Covariance.of([measurement]).total ** 2

    def posterior_mean(residuals: FloatArray, noise_variances: FloatArray) -> FloatArray:
        total = missing.level + missing.shape + missing.scatter + np.diag(noise_variances)
        in_factor = missing.level + missing.shape if with_shape else missing.level
        return in_factor @ np.linalg.solve(total, residuals)

    if is_asymmetry(observable):
        return _shifted(observable, posterior_mean(measurement.values - predictions, variances))
    log_factors = posterior_mean(np.log(measurement.values / predictions), variances / measurement.values**2)
    return observable.times(np.exp(log_factors))


def _shifted(ratio: Observable, shifts: FloatArray) -> Observable:
    """Add `shifts` (points,) to a hadronic ratio N/D, as (N + shift·D)/D."""
    _, denominator = ratio.parts
    added = replace(ratio, numerator=denominator).times(shifts)
    return replace(ratio, numerator=np.concatenate([ratio.numerator, added.numerator]))


def _measurement(name: str) -> Measurement:
    """Return a dataset's measurement after NNPDF4.0's cuts, in the variant `legacy` if it has that."""
    variants = catalogue.metadata(DatasetInput(dataset=name)).get("variants") or {}
    return load_dataset(DatasetInput(dataset=name, variant="legacy" if "legacy" in variants else None))
