"""χ² as a small quadratic form, so that training never touches the data points.

Linear predictions move in far fewer directions than there are points, and each DIS ratio is one more direction. With
all these as the columns of G (points, directions), the predictions are G·z. Here z holds linear functions of the PDF,
and then the ratios. So χ² of any subset of these points is a quadratic form in z. Hadronic data are left out.

The directions come from the forward map, the covariance and a fixed sample of random networks. No data enter. The
sample is the same for every model. For smooth fitted PDFs, χ² is right to well within 0.1. The kinks of a relu network
and the steps of a genetic fit put it off by up to a few tenths: see `tests/fit/test_compression.py`.
"""

import copy
import functools

import numpy as np

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.fit import network
from multiclosure.fit.inputs import FitInputs

N_SAMPLES = 1000
SAMPLE_UNITS = 25, 20
"""The hidden layers of the random networks."""

THRESHOLD = 5e-4
"""A direction is dropped if the sample moves along it by fewer standard deviations of the data than this."""

PARAMETER_RANGE = 1e6
"""In a fit that is not of PDFs, each parameter is taken to move by this many times its own uncertainty."""


class Compression:
    """The directions in which the predictions of these `inputs` can move.

    `exponents` are the ranges from which the random networks draw their preprocessing.
    """

    columns: IntArray
    """The columns of the PDF on which the data depend."""
    linear: FloatArray
    """The matrix (linear directions, columns) that takes the PDF to the first entries of z. It is upper triangular in
    the `columns`, and zero in the others."""
    sample: FloatArray
    """Typical changes (columns, members) of the PDF, whose squares add up to its variance between random networks."""
    directions: FloatArray
    """G (points, directions)."""
    weighed: FloatArray
    """C⁻¹G (points, directions)."""
    gram: FloatArray
    """GᵀC⁻¹G (directions, directions)."""

    def __init__(self, inputs: FitInputs, exponents: network.Exponents) -> None:
        self.inputs = inputs
        self.metric = inputs.non_hadronic_metric()
        fk_table = inputs.tables.copy()
        fk_table[inputs.ratios] = 0
        whitened = self.metric.whiten(fk_table)
        sensitivity = np.linalg.norm(whitened, axis=0)
        if inputs.has_pdfs:
            sample = _random_pdfs(tuple(inputs.x), exponents) / np.sqrt(N_SAMPLES)
        else:
            sample = np.diag(PARAMETER_RANGE / np.maximum(sensitivity, 1e-100))

        self.sample = sample

        if inputs.splits_diagonally and inputs.hadronic:  # Linear data that the metric leaves out need columns too.
            sensitivity = np.linalg.norm(inputs.metric.whiten(fk_table), axis=0)
        self.columns = _needed_columns(inputs, effects=sensitivity * np.linalg.norm(sample, axis=1))
        triangle, pdf_directions = principal_directions(whitened[:, self.columns], sample[self.columns], THRESHOLD)
        self.linear = np.zeros((len(triangle), inputs.n_columns))
        self.linear[:, self.columns] = triangle

        ratio_directions = np.zeros((len(fk_table), len(inputs.ratios)))
        ratio_directions[inputs.ratios, np.arange(len(inputs.ratios))] = 1
        self.directions = np.hstack([fk_table[:, self.columns] @ pdf_directions, ratio_directions])
        self._weigh()

    def _weigh(self) -> None:
        self.weighed = self.metric.weigh(self.directions)
        self.gram = self.directions.T @ self.weighed

    def under(self, inputs: FitInputs) -> Compression:
        """The same directions for `inputs` that have further uncertainties. What was negligible stays so."""
        if inputs is self.inputs:
            return self
        other = copy.copy(self)
        other.inputs = inputs
        other.metric = inputs.non_hadronic_metric()
        other._weigh()
        return other

    @property
    def n_directions(self) -> int:
        return len(self.gram)


def _needed_columns(inputs: FitInputs, effects: FloatArray) -> IntArray:
    """Return the columns that matter, given how far (columns,) each moves the linear data, in standard deviations."""
    is_needed = effects > THRESHOLD / 10
    for dataset in inputs.hadronic:
        is_needed[dataset.observable.columns] = True
    return np.flatnonzero(is_needed)


def principal_directions(whitened: FloatArray, sample: FloatArray, threshold: float) -> tuple[FloatArray, FloatArray]:
    """Find the singular vectors of the whitened predictions (points, columns) of a `sample` (columns, members).

    Return the triangular matrix (directions, columns) that takes a PDF to z, and the PDF (columns, directions) of each
    unit z, for the singular values above the `threshold`. Leaving points out never raises a χ², so what is negligible
    for all the points is negligible for any training set.
    """
    root = np.linalg.qr(whitened, mode="r")
    left, singular, right = np.linalg.svd(root @ sample, full_matrices=False)
    kept = singular > threshold
    rotation, triangle = np.linalg.qr(left[:, kept].T @ root)
    return triangle, sample @ (right[kept].T / singular[kept]) @ rotation


@functools.lru_cache(maxsize=1)
def _random_pdfs(nodes: tuple[float, ...], exponents: network.Exponents) -> FloatArray:
    """Return the PDFs (columns, N_SAMPLES) of random networks, with weights a few times those of trained ones."""
    x = np.array(nodes)
    generator = np.random.default_rng(0)

    def normal(n_out: int, n_in: int) -> FloatArray:
        return generator.standard_normal((N_SAMPLES, n_out, n_in))

    first, second = SAMPLE_UNITS
    # The first layer's weights are unit normals, so its inputs carry the scales. The constant input acts as a bias.
    scaled_inputs = np.array([2 * x, 1.2 * np.log(x), np.full_like(x, 2)])
    layers = [
        network.Layer(normal(first, len(scaled_inputs)), 0),
        network.Layer(0.6 * normal(second, first), 2 * normal(second, 1)),
        network.Layer(0.5 * normal(len(exponents), second), 0),
    ]
    outputs = network.forward(layers, scaled_inputs, np.tanh)[-1]
    factors = [network.preprocessing(*network.draw_exponents(exponents, generator), x) for _ in range(N_SAMPLES)]
    return (outputs * factors).reshape(N_SAMPLES, -1).T
