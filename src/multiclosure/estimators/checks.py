"""The checks behind a verdict. Each measures true errors over quoted ones, in this study and in exact ones.

The total R_b looks only along the leading components of the replicas' covariance. It misses a bias outside their span,
a direction that the cut drops, and a bias in one region that the other components dilute. So each dataset's R_b and
R_bv, and the pull of each parameter or PDF region, are checked as well.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import erf, erfinv

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.estimators import holdout
from multiclosure.estimators.bias import Components, whitening_of
from multiclosure.estimators.data_space import DataSpace
from multiclosure.estimators.exact import Batch, ExactStudies
from multiclosure.estimators.reduced import ReducedFits
from multiclosure.estimators.summary import Estimate


def true_over_quoted(excess: FloatArray | float, noise_of_mean: float) -> FloatArray:
    """The true errors over the quoted uncertainties, given a mean squared pull over what exact studies give.

    A fit's mean has a noise of its own, of variance 1/N_rep, which would keep the ratio above 1/√N_rep.

    >>> true_over_quoted(np.array([1.0, 0.03 / 1.02]), noise_of_mean=1 / 50).round(3).tolist()
    [1.0, 0.1]
    """
    return np.sqrt(np.maximum(np.asarray(excess) * (1 + noise_of_mean) - noise_of_mean, 0))


def inverse_ratio(ratio: float, error: float) -> tuple[float, float]:
    """The quoted uncertainties over the true errors, and the error of that, given the `ratio` and its `error`.

    >>> inverse_ratio(0.5, 0.1)
    (2.0, 0.4)
    """
    return 1 / ratio, error / ratio**2


@dataclass
class Check:
    """The `estimator` R_b or R_bv of a group of data, or the `pull` of a region.

    `squares` (fits,) is each fit's mean squared pull. `exact` (batches, studies) is the mean of those in each exact
    study. A region also has its squared mean pull over fits, `common`, in which a bias of all universes shows soonest.
    """

    name: str
    estimator: str
    squares: FloatArray
    noise_of_mean: float
    common: float | None = None
    exact: list[FloatArray] = field(default_factory=list)
    exact_common: list[FloatArray] = field(default_factory=list)

    @property
    def excess(self) -> float:
        return float(self.squares.mean() / np.mean(self.exact))

    @property
    def ratio(self) -> float:
        return float(true_over_quoted(self.excess, self.noise_of_mean))

    @property
    def ratio_error(self) -> float:
        """From the scatter between fits, and from the sampling noise of the uncertainty itself.

        A few fits can scatter too little by luck, so exact studies set a floor.
        """
        exact, excess = np.array(self.exact) / np.mean(self.exact), self.excess
        if not np.isfinite(excess):
            return np.nan
        of_fits = self.squares.var(ddof=1) / len(self.squares) / np.mean(self.exact) ** 2
        of_uncertainty = max(exact.mean(axis=1).var(ddof=1) - exact.var(axis=1, ddof=1).mean() / exact.shape[1], 0)
        error = max(np.sqrt(of_fits + excess**2 * of_uncertainty), min(excess, 1) * exact.std())
        low, high = true_over_quoted(excess + np.array([-error, error]), self.noise_of_mean)
        return float(high - low) / 2


@dataclass(frozen=True)
class Checked:
    """The `checks`, and by group what exact uncertainties would give for R_b and ξ_1σ."""

    checks: list[Check]
    faithful: dict[str, dict[str, Estimate]]
    replica_correlation: float


def run_checks(
    groups: Mapping[str, DataSpace],
    places: ReducedFits,
    regions: Mapping[str, IntArray],
    generator: np.random.Generator,
    *,
    explained_variance: float,
    may_share_seeds: bool = False,
) -> Checked:
    """Check each of the `groups` of data, among which is the `total`, and each of the `regions`.

    `places` is the ensemble of the parameters, or of the PDFs on their grid, and a region is some of its rows.
    """
    total = groups["total"]
    correlation = holdout.replica_correlation(total.ensemble, total.gram) if may_share_seeds else 0.0
    studies = ExactStudies([total.ensemble, places], correlation)
    of_data = [_OfData(name, data, studies, explained_variance) for name, data in groups.items()]
    of_places = _OfPlaces(places, regions, studies)
    for batch in studies.batches(generator):
        of_places.add(batch)
        for group in of_data:
            group.add(batch)
    if folds := holdout.choose_folds(total.ensemble, total.gram, correlation, generator):
        for group in of_data:
            group.calibrate(folds, generator)
    checks = [check for group in of_data for check in group.checks] + of_places.checks
    return Checked(checks, {group.name: group.faithful() for group in of_data}, correlation)


class _OfData:
    """R_b and R_bv of one group of data."""

    def __init__(self, name: str, data: DataSpace, studies: ExactStudies, explained_variance: float) -> None:
        self.name, self.data, self.explained_variance = name, data, explained_variance
        self.loading = studies.loading(data.ensemble)
        observed = data.ensemble.observed()
        deltas = Components(data.ensemble, observed, explained_variance).deltas()
        over_variance = data.by_fit(observed)["bias"] / np.sum(data.gram * observed.spread)
        self.r_b = Check(name, "R_b", np.mean(deltas**2, axis=1), studies.noise_of_mean)
        self.r_bv = Check(name, "R_bv", over_variance, studies.noise_of_mean)
        self.checks = [self.r_b, self.r_bv]
        self.exact_xi = list[FloatArray]()

    def add(self, batch: Batch) -> None:
        own, gram = batch.through(self.loading), self.data.gram
        deltas = own.offsets @ whitening_of(self.data.ensemble, own.spread, self.explained_variance)
        self.r_b.exact.append(np.mean(deltas**2, axis=(1, 2)))
        self.exact_xi.append(np.mean(np.abs(deltas) < 1, axis=(1, 2)))
        bias = np.sum(own.offsets @ gram * own.offsets, axis=2)
        self.r_bv.exact.append(bias.mean(axis=1) / np.sum(gram * own.spread))

    def calibrate(self, folds: Sequence[holdout.Fold], generator: np.random.Generator) -> None:
        """Scale the simulated δ to the size that held-out replicas have, and widen them by that size's error."""
        inflation, error = holdout.inflation(self.data.ensemble, folds, self.explained_variance)
        factor = inflation * (1 + self.r_b.noise_of_mean) / np.mean(self.r_b.exact)
        factors = factor * np.exp(error * generator.standard_normal(len(self.r_b.exact)) - error**2 / 2)
        self.r_b.exact = [squares * each for squares, each in zip(self.r_b.exact, factors, strict=True)]
        self.exact_xi = [erf(erfinv(xi) / np.sqrt(each)) for xi, each in zip(self.exact_xi, factors, strict=True)]

    def faithful(self) -> dict[str, Estimate]:
        simulated = {"R_b_faithful": np.sqrt(self.r_b.exact), "xi_1sigma_faithful": np.array(self.exact_xi)}
        return {name: Estimate(values.mean(), values.std(ddof=1)) for name, values in simulated.items()}


class _OfPlaces:
    """The pull of each region. One that has no uncertainty and misses the truth has an infinite pull."""

    def __init__(self, places: ReducedFits, regions: Mapping[str, IntArray], studies: ExactStudies) -> None:
        self.loading = studies.loading(places) @ places.basis.T
        observed = pulls(places.offsets, places.sigma())
        self.regions = {name: rows for name, rows in regions.items() if not np.isnan(observed[:, rows]).all()}
        self.checks = []
        for name, rows in self.regions.items():
            squares, common = _mean_squares(observed[:, rows])
            self.checks.append(Check(name, "pull", squares, studies.noise_of_mean, float(common)))

    def add(self, batch: Batch) -> None:
        sigma = np.sqrt(np.sum(batch.spread @ self.loading * self.loading, axis=0))
        # A place with no spread takes the pulls of some variable that has one, so that it has a yardstick too.
        simulated = np.where(sigma > 0, pulls(batch.offsets @ self.loading, sigma), batch.offsets[..., :1])
        for check, rows in zip(self.checks, self.regions.values(), strict=True):
            squares, common = _mean_squares(simulated[..., rows])
            check.exact.append(squares.mean(axis=1))
            check.exact_common.append(common)


def pulls(offsets: FloatArray, sigma: FloatArray) -> FloatArray:
    """Offsets over their uncertainty. With none, a pull is infinite, or NaN if there is no offset either."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return offsets / sigma


def _mean_squares(of_region: FloatArray) -> Sequence[FloatArray]:
    """For pulls (..., fits, places): each fit's mean square, and the mean square of the fits' mean."""
    of_region = np.where(np.isnan(of_region), 0, of_region)
    with np.errstate(invalid="ignore"):  # infinite pulls may have both signs
        common = np.nan_to_num(of_region.mean(axis=-2), nan=np.inf, posinf=np.inf, neginf=np.inf)
    return np.mean(of_region**2, axis=-1), np.mean(common**2, axis=-1)
