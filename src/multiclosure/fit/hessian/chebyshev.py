"""MSHT's form, x·f = x^(1−α) (1−x)^β Σ aₖ Tₖ(1 − 2√x), for each flavour of the evolution basis.

The gluon has a second term, a·x^(1−α) (1−x)^β, which a large β confines to small x. The sum rules fix a₀ of g, V, V3
and V8, so that with the exponents held the PDF is linear in the weights.
"""

import numpy as np

from multiclosure.arrays import BoolArray, FloatArray
from multiclosure.fit import network, sum_rules
from multiclosure.fit.hessian.parametrisation import Parametrisation
from multiclosure.fit.sum_rules import GLUON, N_FLAVOURS, SINGLET, T8, T15

SECOND_GLUON_EXPONENTS = 1.2, 20.0
"""The α and β from which the gluon's second term starts. The others start in the middle of NNPDF4.0's ranges."""
ALPHA_WIDTH = 0.3
"""A weak penalty keeps an exponent finite where no data see it. Its width is this for α, and for β its own start."""
FIRST_MOMENTA = {SINGLET: 0.6, T8: 0.4, T15: 0.6}
"""The shares of the momentum with which these flavours start, so that no cross section starts at zero."""
COMPLEX_STEP = 1e-30


class Chebyshev(Parametrisation):
    """The form with polynomials up to this `degree`, on the nodes `x` whose `quadrature` integrates over ln x.

    The weights are all α, all β, the factor of the gluon's second term, and the aₖ that are free, flavour by flavour.
    """

    def __init__(self, degree: int, x: FloatArray, quadrature: FloatArray) -> None:
        self.x = x
        self.polynomials = np.polynomial.chebyshev.chebvander(1 - 2 * np.sqrt(x), degree).T
        self.rule_weights = sum_rules.weights(x, quadrature)
        is_free = np.ones((N_FLAVOURS, degree + 1), dtype=bool)
        is_free[[rule.flavour for rule in sum_rules.rules_of(N_FLAVOURS)], 0] = False
        self.is_free = is_free

        alpha, beta = np.vstack([np.mean(network.EXPONENTS, axis=2), SECOND_GLUON_EXPONENTS]).T
        momenta = network.preprocessing(alpha, beta, x) @ (x * quadrature)
        coefficients = np.zeros(is_free.shape)
        for flavour, momentum in FIRST_MOMENTA.items():
            coefficients[flavour, 0] = momentum / momenta[flavour]
        self.starts = np.concatenate([alpha, beta, [0.0], coefficients[is_free]])[None]
        self.exponent_widths = np.concatenate([np.full(len(alpha), ALPHA_WIDTH), beta])

    @property
    def widths(self) -> FloatArray:
        widths = super().widths
        widths[: len(self.exponent_widths)] = self.exponent_widths
        return widths

    @property
    def is_held(self) -> BoolArray:
        """The polynomials can nearly undo a change of an exponent, so χ² is far from quadratic along such a change."""
        return np.isfinite(self.widths)

    def values(self, weights: FloatArray) -> FloatArray:
        n_terms = N_FLAVOURS + 1
        alpha, beta, second_factor, free = np.split(weights, [n_terms, 2 * n_terms, 2 * n_terms + 1], axis=-1)
        powers = network.preprocessing(alpha, beta, self.x)
        coefficients = np.zeros((*weights.shape[:-1], *self.is_free.shape), dtype=weights.dtype)
        coefficients[..., self.is_free] = free
        pdf = powers[..., :N_FLAVOURS, :] * (coefficients @ self.polynomials)
        pdf[..., GLUON, :] += second_factor * powers[..., N_FLAVOURS, :]

        for rule in sum_rules.rules_of(N_FLAVOURS):
            rule_weights = self.rule_weights[rule.flavour]
            missing = rule.total - pdf[..., list(rule.flavours), :].sum(axis=-2) @ rule_weights
            power = powers[..., rule.flavour, :]
            pdf[..., rule.flavour, :] += (missing / (power @ rule_weights))[..., None] * power
        return pdf.reshape(*weights.shape[:-1], -1)

    def jacobian(self, weights: FloatArray) -> FloatArray:
        """The form is analytic, so a tiny imaginary step gives each slope to full precision."""
        stepped = weights + 1j * COMPLEX_STEP * np.eye(len(weights))
        return self.values(stepped).imag.T / COMPLEX_STEP  # type: ignore[arg-type]
