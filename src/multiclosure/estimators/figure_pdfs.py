"""What the report shows of the fitted PDFs or parameters: ratios, pulls, distances and uncertainties."""

import numpy as np
import pandas as pd

SMALLEST_TRUTH = 0.05
"""No ratio is taken where the truth is below this share of its largest size."""


def ratio_to_truth(curve: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """A fit's mean over the truth, and the uncertainty of that ratio. Both are NaN where the truth is nearly zero.

    Args:
        curve: The rows of the table `pdfs` for one flavour of one fit.
    """
    size = curve["truth"].abs()
    truth = curve["truth"].where(size > SMALLEST_TRUTH * size.max())
    return curve["mean"] / truth, curve["std"] / truth.abs()


def pull_scatter(pulls: pd.DataFrame) -> pd.Series:
    """The standard deviation of the pull between universes, for each of these rows of the table `pulls`."""
    variance = pulls["rms_pull"] ** 2 - pulls["pull"] ** 2
    return variance.clip(lower=0).transform(np.sqrt)


def parameter_pulls(parameters: pd.DataFrame) -> pd.DataFrame:
    """The `mean` and `std` over fits of (fit − truth)/uncertainty, indexed by `lambda` and `parameter`.

    Args:
        parameters: Rows of the table `parameters` that have an uncertainty.
    """
    with_pulls = parameters.assign(pull=(parameters["mean"] - parameters["truth"]) / parameters["std"])
    return with_pulls.groupby(["lambda", "parameter"])["pull"].agg(["mean", "std"])


def distances(pdfs: pd.DataFrame, reference: pd.DataFrame) -> pd.DataFrame:
    """The difference between the means of two fits of the same universe, over its statistical error.

    Args:
        pdfs: Rows of the table `pdfs`, at any values of λ.
        reference: Its rows at the one λ from which the distances are taken.

    Returns:
        For each `lambda`, `flavour` and `x`, the root-mean-square `distance` over fits, and `distance_fit_0`.
    """
    pairs = pdfs.merge(reference, on=["fit", "flavour", "x"], suffixes=("", "_reference"))
    variance_of_mean = pairs["std"] ** 2 / pairs["n_replicas"]
    variance_of_reference = pairs["std_reference"] ** 2 / pairs["n_replicas_reference"]
    pairs["square"] = (pairs["mean"] - pairs["mean_reference"]) ** 2 / (variance_of_mean + variance_of_reference)
    by_place = pairs.groupby(["lambda", "flavour", "x"])["square"]
    squares = pd.DataFrame({"distance": by_place.mean(), "distance_fit_0": by_place.first(skipna=False)})
    return squares.pow(0.5).reset_index()


def distance_of_one_sigma(n_replicas: int) -> float:
    """The distance between two fits of this many replicas whose means differ by one standard deviation.

    >>> distance_of_one_sigma(50)
    5.0
    """
    return (n_replicas / 2) ** 0.5


def relative_uncertainty(places: pd.DataFrame) -> pd.Series:
    """The `std` of each row over the size of its `mean`."""
    return places["std"] / places["mean"].abs()


def mean_uncertainty(curves: pd.DataFrame) -> pd.DataFrame:
    """The mean `std` over fits at each `x`, from the rows of the table `pdfs` for one flavour at one λ."""
    return curves.groupby("x", as_index=False)[["std"]].mean()
