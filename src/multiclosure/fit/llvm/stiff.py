"""The few directions in which the curvature of χ² matters during one stretch of epochs.

Each stretch starts from the exact value and gradient of χ². A hundred epochs then move the PDF by some five standard
deviations of the data, and nearly all of that is along the directions that the data see best. Along the others, the
gradient hardly changes. So the kernel keeps the curvature of the first alone, and reads half as much in an epoch.
"""

import numpy as np
from scipy.linalg import blas, lapack

from multiclosure.arrays import FloatArray
from multiclosure.fit.compression import Compression, principal_directions
from multiclosure.fit.llvm.arguments import ArgumentLayout, is_fixed_target_ratio
from multiclosure.fit.llvm.memory import Buffer
from multiclosure.theory import bases, grid

STIFF = 0.7
"""A direction is kept if random networks move along it by more standard deviations of the data than this. In the `dis`
study, the gradient's error at the end of a stretch is then worth about 0.1 in χ²."""

STIFF_IF_HADRONIC = 0.1
"""With hadronic data the validation χ² rests on the curvature too, so more directions are kept."""

JITTER = 1e-10
"""A curvature has directions that none of its points sees. Adding this share of its diagonal lets it be factorised."""


class StiffDirections:
    """The *stiff coordinates* of a change of u: first some combinations of its columns, and then all its ratios.

    Attributes:
        project: The upper triangular matrix (combinations, columns of u) that gives those combinations.
        lift: The typical change (columns of u, combinations) that goes with each.
        ratios: The positions of the ratios in u.
        first_columns: For each row of a `root`, the first entry of u that it may use.
    """

    def __init__(self, compression: Compression, layout: ArgumentLayout) -> None:
        whitened = np.vstack([compression.linear, _of_hadronic_data(compression)])[:, layout.columns]
        threshold = STIFF_IF_HADRONIC if compression.inputs.hadronic else STIFF
        project, self.lift = principal_directions(whitened, compression.sample[layout.columns], threshold)
        self.project = project.astype(np.float32)
        self.ratios = np.concatenate([layout.dis_ratios, layout.fixed_target_ratios])
        self.first_columns = np.concatenate([np.arange(len(project)), self.ratios])
        self._n_arguments = layout.size

    @property
    def size(self) -> int:
        return len(self.first_columns)

    def root(self, curvature: FloatArray, slopes: Buffer | None = None) -> Buffer:
        """Return a matrix M (size, arguments) for which |M·δu|² is a quadratic function of the stiff coordinates.

        That function has the matrix `curvature` (size, size), plus the squares of any `slopes` (residuals, size). The
        result for a replica that has diverged means nothing.
        """
        total = curvature + np.diag(JITTER * (curvature.diagonal() + 1))
        if slopes is not None and len(slopes):
            squares = blas.dsyrk(1.0, slopes.astype(float).T)
            total += squares + np.diag(JITTER * squares.diagonal())
        upper = _triangular_root(total).astype(np.float32)
        n_combinations, n_columns = self.project.shape
        matrix = np.zeros((self.size, self._n_arguments), dtype=np.float32)
        matrix[:n_combinations, :n_columns] = upper[:n_combinations, :n_combinations] @ self.project
        matrix[:, self.ratios] = upper[:, n_combinations:]
        return matrix


def _triangular_root(matrix: FloatArray) -> FloatArray:
    """Return an upper triangular U with Uᵀ·U = `matrix`, of which only the upper triangle is read.

    Where rounding has left the matrix a negative eigenvalue, that counts as zero.
    """
    upper, failed_row = lapack.dpotrf(matrix)
    if not failed_row or not np.isfinite(matrix).all():
        return upper
    scale = np.sqrt(np.abs(matrix.diagonal()) + 1)
    eigenvalues, eigenvectors = np.linalg.eigh(matrix / np.outer(scale, scale), UPLO="U")
    return np.asarray(np.linalg.qr(np.sqrt(eigenvalues.clip(min=0))[:, None] * eigenvectors.T, mode="r")) * scale


def _of_hadronic_data(compression: Compression) -> FloatArray:
    """Return the whitened slopes (residuals, columns) of the hadronic data, for a PDF of the usual rough shape."""
    inputs = compression.inputs
    if not inputs.hadronic:
        return np.zeros((0, inputs.n_columns))
    # In the diagonal split, the compression leaves out the linear data that share systematics with hadronic ones.
    slopes = inputs.tables.copy() if inputs.splits_diagonally else np.zeros_like(inputs.tables)
    slopes[inputs.ratios] = 0
    slopes[compression.metric.rows] = 0
    pdf = bases.of_size(inputs.n_columns).from_partons @ _rough_partons(inputs.x)
    for dataset in inputs.hadronic:
        if not is_fixed_target_ratio(inputs, dataset):
            slopes[dataset.rows] = dataset.observable.on_grid(dataset.observable.linearise(pdf)[1])
    whitened = inputs.metric.whiten(slopes)
    return whitened[whitened.any(axis=1)]


def _rough_partons(x: FloatArray) -> FloatArray:
    """Return x·f (partons, nodes) of the Les Houches benchmark, hep-ph/0204316. It owes nothing to any truth."""
    d_bar = 0.1939875 * x**-0.1 * (1 - x) ** 6
    u_bar = (1 - x) * d_bar
    strange = 0.2 * (u_bar + d_bar)
    by_code = {
        21: 1.7 * x**-0.1 * (1 - x) ** 5,
        2: u_bar + 5.1072 * x**0.8 * (1 - x) ** 3,
        1: d_bar + 3.06432 * x**0.8 * (1 - x) ** 4,
        -2: u_bar,
        -1: d_bar,
        3: strange,
        -3: strange,
    }
    return np.array([by_code.get(code, 0 * x) for code in grid.PARTONS])
