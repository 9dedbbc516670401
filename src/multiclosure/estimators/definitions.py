"""The estimators that are shown or compared: what each is called, and what it should be."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from multiclosure.arrays import FloatArray
from multiclosure.estimators.bias import r_b, r_bv
from multiclosure.estimators.quantiles import ONE_SIGMA

PerFitTerms = Mapping[str, FloatArray]
"""Columns of the table `universes` by name, each as (samples, fits)."""


@dataclass(frozen=True)
class Estimator:
    """One estimator.

    Attributes:
        name: Its name in the column `estimator` of the tables.
        words: What a sentence calls it.
        text: Its symbol in plain text, where X_y has a subscript.
        mathtext: Its symbol for matplotlib.
        axis_label: Its words and symbol for matplotlib, if it is ever drawn along an axis.
        faithful: Its value for faithful uncertainties in an unlimited study, if that is the same for all studies.
        from_fits: Its value (samples,) in each sample of fits, if it follows from the terms of single fits.
    """

    name: str
    words: str
    text: str
    mathtext: str
    axis_label: str | None = None
    faithful: float | None = None
    from_fits: Callable[[PerFitTerms], FloatArray] | None = None


def _mean_over_fits(column: str) -> Callable[[PerFitTerms], FloatArray]:
    return lambda terms: terms[column].mean(axis=1)


R_B = Estimator(
    name="R_b",
    words="normalised bias",
    text="R_b",
    mathtext="$R_b$",
    axis_label="normalised bias $R_b$",
    faithful=1,
    from_fits=lambda terms: r_b(terms["R_b"] ** 2, axis=1),
)
XI = Estimator(
    name="xi_1sigma",
    words="share within one sigma",
    text="ξ_1σ",
    mathtext=r"$\xi_{1\sigma}$",
    axis_label=r"share within one sigma, $\xi_{1\sigma}$",
    faithful=ONE_SIGMA,
    from_fits=_mean_over_fits("xi_1sigma"),
)
R_BV = Estimator(
    name="R_bv",
    words="bias-variance ratio",
    text="R_bv",
    mathtext="$R_{bv}$",
    axis_label="bias-variance ratio $R_{bv}$",
    faithful=1,
    from_fits=lambda terms: r_bv(terms["bias"].mean(axis=1), terms["variance"].mean(axis=1)),
)
BIAS = Estimator(name="bias", words="bias", text="Bias", mathtext="bias", from_fits=_mean_over_fits("bias"))
VARIANCE = Estimator(
    name="variance", words="variance", text="Variance", mathtext="variance", from_fits=_mean_over_fits("variance")
)
CHI2 = Estimator(
    name="chi2", words="χ² per point", text="χ²/N", mathtext=r"$\chi^2/N$", from_fits=_mean_over_fits("chi2")
)
DELTA_CHI2 = Estimator(
    name="delta_chi2", words="χ² per point less that of the truth", text="Δχ²", mathtext=r"$\Delta\chi^2$"
)
XI_OF_DATA = Estimator(
    name="xi_1sigma_data",
    words="share within one sigma, in the eigenbasis of the data's covariance",
    text="ξ_1σ of data",
    mathtext=r"$\xi_{1\sigma}$ of data",
    faithful=ONE_SIGMA,
)
XI_FROM_R_BV = Estimator(
    name="xi_1sigma_expected",
    words="share within one sigma that the bias-variance ratio predicts",
    text="from R_bv",
    mathtext="from $R_{bv}$",
    faithful=ONE_SIGMA,
)
R_B_IF_EXACT = Estimator(
    name="R_b_faithful",
    words="normalised bias of exact uncertainties, with the study's numbers of fits and replicas",
    text="if exact",
    mathtext="$R_b$ if exact",
    faithful=1,
)
RATIO = Estimator(
    name="ratio",
    words="true error over quoted one",
    text="ratio",
    mathtext="ratio",
    axis_label="true error over quoted one, from $R_b$",
    faithful=1,
)

ESTIMATORS = {
    estimator.name: estimator
    for estimator in (R_B, XI, R_BV, BIAS, VARIANCE, CHI2, DELTA_CHI2, XI_OF_DATA, XI_FROM_R_BV, R_B_IF_EXACT, RATIO)
}
"""All of them, by name."""
