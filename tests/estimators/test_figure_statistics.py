"""The numbers that the report draws, against values worked out by hand and against scipy."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from multiclosure.estimators import figure_fits, figure_histograms, figure_pdfs


def test_the_expected_densities_are_scipys():
    values = np.array([0.3, 1.0, 2.5])
    variance_ratio = stats.gamma(a=9 / 2, scale=2 / 9)
    assert figure_histograms.unit_normal_density(values) == pytest.approx(stats.norm.pdf(values))
    assert figure_histograms.variance_ratio_density(values, degrees=9) == pytest.approx(variance_ratio.pdf(values))
    assert figure_histograms.variance_ratio_spread(9) == pytest.approx(variance_ratio.std())


def test_no_ratio_is_taken_to_a_truth_that_is_nearly_zero():
    curve = pd.DataFrame({"truth": [-2.0, 0.05], "mean": [-3.0, 1.0], "std": [1.0, 1.0]})
    ratio, error = figure_pdfs.ratio_to_truth(curve)
    assert [*ratio, *error] == pytest.approx([1.5, np.nan, 0.5, np.nan], nan_ok=True)


def test_the_scatter_of_pulls_is_their_standard_deviation():
    pulls = np.array([0.5, 2.0, -1.0, 3.0])
    row = pd.DataFrame({"pull": [pulls.mean()], "rms_pull": [np.sqrt(np.mean(pulls**2))]})
    assert figure_pdfs.pull_scatter(row).item() == pytest.approx(pulls.std())


def test_the_distance_is_the_rms_over_fits_in_errors_of_the_means():
    reference = pd.DataFrame(
        {"lambda": 1.0, "fit": [0, 1], "flavour": "g", "x": 0.1, "mean": 0.0, "std": 2.0, "n_replicas": 50}
    )
    shifted = reference.assign(**{"lambda": 0.0}, mean=[2.0, 14.0])
    (row,) = figure_pdfs.distances(shifted, reference).to_dict("records")
    assert (row["distance_fit_0"], row["distance"]) == pytest.approx((figure_pdfs.distance_of_one_sigma(50), 25))


def test_the_distance_of_fit_0_is_never_that_of_another_fit():
    reference = pd.DataFrame(
        {"lambda": 1.0, "fit": [0, 1], "flavour": "g", "x": 0.1, "mean": 1.0, "std": [0.0, 1.0], "n_replicas": 2}
    )
    assert figure_pdfs.distances(reference.assign(mean=[1.0, 2.0]), reference)["distance_fit_0"].isna().all()


def test_medians_of_training_leave_out_vetoed_replicas():
    replicas = pd.DataFrame({"status": ["ok", "ok", "chi2"], "best_epoch": [10, 20, 900], "chi2_validation": np.nan})
    medians = figure_fits.training_medians(replicas.assign(chi2_training=[1.0, 2.0, 50.0], chi2_level1=1.0))
    assert medians.tolist() == pytest.approx([15, 1.5, np.nan, 1], nan_ok=True)
