"""Two studies compared, from made-up terms of single fits."""

import numpy as np
import pandas as pd
import pytest

from multiclosure.estimators.comparison import compare

N_FITS = 200


def study(noise_seed, extra_bias=0.0, n_fits=N_FITS):
    """The tables of one group at one λ. The seed fixes every term, so the fits of equal seeds move together."""
    terms = np.random.default_rng(noise_seed).uniform(0.5, 1.5, (N_FITS, 6))[:n_fits]
    universes = pd.DataFrame(terms, columns=["noise", "R_b", "xi_1sigma", "bias", "variance", "chi2"])
    universes["bias"] += extra_bias
    about = {"lambda": 1.0, "group": "total"}
    return {
        "universes": universes.assign(**about, fit=range(n_fits)),
        "estimators": pd.DataFrame([about | {"estimator": "R_b_faithful", "value": 1.2, "error": 0.5}]),
        "parameters": pd.DataFrame([{"lambda": 1.0, "n_replicas": 10}]),
    }


def test_the_values_are_those_of_the_definitions():
    first = study(1)
    values = compare(first, study(2)).set_index("estimator")["a"]
    fits = first["universes"]
    mean_square = (fits["R_b"] ** 2).mean()
    expected = {
        "ratio": (mean_square / 1.3**2 * 1.1 - 0.1) ** 0.5,
        "R_b": mean_square**0.5,
        "R_b_faithful": 1.2,
        "R_bv": (fits["bias"].sum() / fits["variance"].sum()) ** 0.5,
        **fits[["xi_1sigma", "bias", "variance", "chi2"]].mean(),
    }
    assert values.to_dict() == pytest.approx(expected, rel=1e-12)


def test_the_errors_of_independent_studies_add_in_quadrature():
    bias = compare(study(1), study(2)).set_index("estimator").loc["bias"]
    error_of_a_mean = np.sqrt(1 / 12 / N_FITS)  # a uniform variable of unit width has the variance 1/12
    assert not bias["paired"]
    assert bias["a_error"] == pytest.approx(error_of_a_mean, rel=0.1)
    assert bias["difference_error"] == pytest.approx(np.sqrt(2) * error_of_a_mean, rel=0.1)


def test_paired_studies_use_the_fits_that_both_have_and_their_noise_cancels():
    bias = compare(study(1), study(1, extra_bias=0.01, n_fits=50)).set_index("estimator").loc["bias"]
    assert bias["paired"]
    assert (bias["difference"], bias["difference_error"]) == pytest.approx((0.01, 0), abs=1e-12)
