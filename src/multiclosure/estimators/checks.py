"""The checks behind a verdict. Each measures true errors over quoted ones, in this study and in exact ones.

The total R_b looks only along the leading components of the replicas' covariance. It misses a bias outside their span,
a direction that the cut drops, and a bias in one region that the other components dilute. So each dataset's R_b and
R_bv, and the pull of each parameter or PDF region, are checked as well.

An *exact* study is a simulated one whose uncertainties are exactly right: see `exact.py`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import erf, erfinv

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.estimators import holdout
from multiclosure.estimators.bias import Components, r_b, whitening_of, xi
from multiclosure.estimators.data_space import DataSpace
from multiclosure.estimators.exact import Batch, ExactStudies
from multiclosure.estimators.reduced import ReducedFits
from multiclosure.estimators.summary import Estimate


def true_over_quoted(excess: FloatArray | float, noise_of_mean: float) -> FloatArray:
    """The true errors over the quoted uncertainties.

    A fit's mean has a noise of its own, which would keep the ratio above 1/√N_rep if it were not taken out.

    Args:
        excess: A mean squared pull over what exact studies give, in any shape.
        noise_of_mean: The variance of a fit's mean over that of its replicas, which is 1/N_rep.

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


def pulls(offsets: FloatArray, sigma: FloatArray) -> FloatArray:
    """The `offsets` (..., places) from the truth, over their uncertainty `sigma` (places,).

    Where there is no uncertainty, a pull is infinite, or NaN if there is no offset either.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        return offsets / sigma


@dataclass
class Check:
    """One comparison of true errors with quoted uncertainties.

    Attributes:
        name: The group of data, or the region, that is checked.
        estimator: `R_b` or `R_bv` for a group of data, and `pull` for a region.
        squares: (fits,). Each fit's mean squared pull.
        noise_of_mean: The variance of a fit's mean over that of its replicas.
        common: For a region, the square of the mean pull over fits, in which a bias of all universes shows soonest.
        exact: For each batch of exact studies, the mean of `squares` in each study (studies,).
        exact_common: The same for `common`.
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
        """The mean squared pull, over that of exact studies."""
        return float(self.squares.mean() / np.mean(self.exact))

    @property
    def ratio(self) -> float:
        """The true errors over the quoted uncertainties."""
        return float(true_over_quoted(self.excess, self.noise_of_mean))

    @property
    def ratio_error(self) -> float:
        """The error of `ratio`, from the scatter between fits and the sampling noise of the uncertainty itself."""
        excess = self.excess
        if not np.isfinite(excess):
            return np.nan
        exact_mean = np.mean(self.exact)
        variance_from_fits = self.squares.var(ddof=1) / len(self.squares) / exact_mean**2
        # The studies of a batch share their replicas. So if the batches' means scatter by more than the studies within
        # them explain, the rest is the sampling noise of the replicas.
        exact_excess = np.array(self.exact) / exact_mean
        between_batches = exact_excess.mean(axis=1).var(ddof=1)
        within_batches = exact_excess.var(axis=1, ddof=1).mean() / exact_excess.shape[1]
        variance_from_replicas = excess**2 * max(between_batches - within_batches, 0)
        # A few fits can scatter too little by luck, so exact studies set a floor.
        floor = min(excess, 1) * exact_excess.std()
        error = max(np.sqrt(variance_from_fits + variance_from_replicas), floor)
        low, high = true_over_quoted(excess + np.array([-error, error]), self.noise_of_mean)
        return float(high - low) / 2


@dataclass(frozen=True)
class Checked:
    """All the checks of some fits.

    Attributes:
        checks: Those of the groups of data, and then those of the regions.
        faithful: By group, the `R_b_faithful` and `xi_1sigma_faithful` that exact uncertainties would give.
        replica_correlation: The correlation between replicas that different fits made from the same seed.
    """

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
    """Check each group of data and each region against exact studies.

    Args:
        groups: The fits' predictions for each group of data, by name. One of them is the `total`.
        places: The same fits' parameters, or their PDFs on the grid.
        regions: By name, the positions of each region's places.
        generator: The source of the exact studies, and of the replicas that are held out.
        explained_variance: The share of the trace that the kept principal components hold.
        may_share_seeds: Whether to look for a correlation between the replicas of different fits, and allow for it.
    """
    total = groups["total"]
    correlation = holdout.replica_correlation(total.reduced, total.gram) if may_share_seeds else 0.0
    studies = ExactStudies([total.reduced, places], correlation)
    of_groups = {name: _GroupChecks(name, data, studies, explained_variance) for name, data in groups.items()}
    of_regions = _RegionChecks(places, regions, studies)
    for batch in studies.batches(generator):
        of_regions.add(batch)
        for group in of_groups.values():
            group.add(batch)
    folds = holdout.choose_folds(total.reduced, total.gram, correlation, generator)
    if folds:
        for group in of_groups.values():
            group.calibrate(folds, generator)
    checks = [check for group in of_groups.values() for check in (group.r_b, group.r_bv)]
    faithful = {name: group.faithful() for name, group in of_groups.items()}
    return Checked(checks + of_regions.checks, faithful, correlation)


class _GroupChecks:
    """The checks of R_b and R_bv for one group of data."""

    def __init__(self, name: str, data: DataSpace, studies: ExactStudies, explained_variance: float) -> None:
        self.data = data
        self.explained_variance = explained_variance
        self.loading = studies.loading(data.reduced)
        observed = data.reduced.observed()
        deltas = Components(data.reduced, observed, explained_variance).deltas()
        self.r_b = Check(name, "R_b", np.mean(deltas**2, axis=1), studies.noise_of_mean)
        bias_over_variance = data.by_fit(observed)["bias"] / data.variance(observed.spread)
        self.r_bv = Check(name, "R_bv", bias_over_variance, studies.noise_of_mean)
        self.exact_xi: list[FloatArray] = []

    def add(self, batch: Batch) -> None:
        """Record what a batch of exact studies gives."""
        studies = batch.through(self.loading)
        deltas = studies.offsets @ whitening_of(self.data.reduced, studies.spread, self.explained_variance)
        self.r_b.exact.append(np.mean(deltas**2, axis=(1, 2)))
        self.exact_xi.append(xi(deltas, axis=(1, 2)))
        bias = np.sum(studies.offsets @ self.data.gram * studies.offsets, axis=2)
        self.r_bv.exact.append(bias.mean(axis=1) / self.data.variance(studies.spread))

    def calibrate(self, folds: Sequence[holdout.Fold], generator: np.random.Generator) -> None:
        """Scale the simulated δ to the size that held-out replicas have, and widen them by that size's error."""
        inflation, error = holdout.inflation(self.data.reduced, folds, self.explained_variance)
        # A central prediction has the δ² of a new replica, plus that of the noise of the replicas' mean.
        mean_factor = inflation * (1 + self.r_b.noise_of_mean) / np.mean(self.r_b.exact)
        # Each batch's factor on δ² is log-normal about that mean.
        factors = mean_factor * np.exp(error * generator.standard_normal(len(self.r_b.exact)) - error**2 / 2)
        self.r_b.exact = [squares * factor for squares, factor in zip(self.r_b.exact, factors, strict=True)]
        # For normal δ of the width σ, ξ is erf(1/(√2 σ)). The factor multiplies σ².
        self.exact_xi = [
            erf(erfinv(shares) / np.sqrt(factor)) for shares, factor in zip(self.exact_xi, factors, strict=True)
        ]

    def faithful(self) -> dict[str, Estimate]:
        """The mean and the spread of R_b and of ξ_1σ over the exact studies."""
        # A study's mean δ² stands in for all its δ², along a last axis of one entry.
        mean_squares = np.array(self.r_b.exact)[..., np.newaxis]
        simulated = {"R_b_faithful": r_b(mean_squares, axis=-1), "xi_1sigma_faithful": np.array(self.exact_xi)}
        return {name: Estimate(values.mean(), values.std(ddof=1)) for name, values in simulated.items()}


class _RegionChecks:
    """The check of each region's pull. A region that has no uncertainty, and misses the truth, has an infinite pull."""

    def __init__(self, places: ReducedFits, regions: Mapping[str, IntArray], studies: ExactStudies) -> None:
        self.loading = studies.loading(places) @ places.basis.T
        observed = pulls(places.offsets, places.sigma())
        self.regions = {name: region for name, region in regions.items() if not np.isnan(observed[:, region]).all()}
        self.checks = []
        for name, region in self.regions.items():
            squares, common = _mean_squares(observed[:, region])
            self.checks.append(Check(name, "pull", squares, studies.noise_of_mean, float(common)))

    def add(self, batch: Batch) -> None:
        """Record what a batch of exact studies gives."""
        sigma = np.sqrt(np.sum(batch.spread @ self.loading * self.loading, axis=0))
        # A place with no uncertainty has no simulated pull to be compared with. It borrows the offsets of the first
        # variable, which have about the distribution of any exact pull.
        borrowed_pulls = batch.offsets[..., :1]
        simulated = np.where(sigma > 0, pulls(batch.offsets @ self.loading, sigma), borrowed_pulls)
        for check, region in zip(self.checks, self.regions.values(), strict=True):
            squares, common = _mean_squares(simulated[..., region])
            check.exact.append(squares.mean(axis=1))
            check.exact_common.append(common)


def _mean_squares(region_pulls: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The `squares` (..., fits) and the `common` (...) of a region's `Check`, from its pulls (..., fits, places).

    Both are means over the places: of each fit's squared pull, and of the square of the pull's mean over fits.
    """
    region_pulls = np.where(np.isnan(region_pulls), 0, region_pulls)
    with np.errstate(invalid="ignore"):  # infinite pulls may have both signs
        mean_pulls = np.nan_to_num(region_pulls.mean(axis=-2), nan=np.inf, posinf=np.inf, neginf=np.inf)
    return np.mean(region_pulls**2, axis=-1), np.mean(mean_pulls**2, axis=-1)
