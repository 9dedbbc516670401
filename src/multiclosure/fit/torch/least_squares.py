"""Fit a user's module by Levenberg and Marquardt's method, which needs no learning rate. It is not for PDFs.

Each weight is measured in units of its own effect on χ². So the fit is the same in any units of the data, the
parameters or the weights, and a module that is linear in its weights gives the linear solution.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from multiclosure.arrays import FloatArray
from multiclosure.errors import StudyError
from multiclosure.fit import network, schedule
from multiclosure.fit.compression import Compression
from multiclosure.fit.devices import single
from multiclosure.fit.fitter import Fitter
from multiclosure.fit.forms import TRAINING, ReplicaForms
from multiclosure.fit.inputs import FitInputs, ReplicaDraws
from multiclosure.fit.torch import batches, modules
from multiclosure.fit.torch.modules import MakeModule, StackedModule
from multiclosure.fit.trained import Progress, Trained

CONVERGED = 1e-6
"""A replica stops when a full Gauss-Newton step would lower its χ² by less than this."""

FIRST_DAMPING = 1.0

EASING = 3.0
"""Each step that succeeds divides the damping by this. So the best determined directions are fitted first, and
validation points can choose how far to go."""

NEGLIGIBLE_CURVATURE = 1e-14
"""No step is taken along a direction in which the scaled JᵀJ is below this."""

FALLBACK_DAMPINGS = np.geomspace(NEGLIGIBLE_CURVATURE, 1e12, 27)
"""Where a step fails, all of these are tried. If none helps, the replica is at a minimum in single precision."""

BATCH_BYTES = 2**29
LARGEST_BATCH = 1000


@dataclass(frozen=True)
class LeastSquaresFitter(Fitter):
    """Take the module that `make_module` makes to the minimum of χ², in at most `steps` steps.

    An epoch is one step. A replica with validation points keeps the epoch at which their χ² is lowest.
    """

    make_module: MakeModule
    steps: int

    exponents = network.EXPONENTS  # Every replica draws and records exponents, though these go unused.

    benchmark_size = 0

    def benchmark(self, inputs: FitInputs, draws: Sequence[ReplicaDraws]) -> dict[str, object]:
        raise StudyError("This study's replicas are solved or read, and not trained, so it has no epochs to time.")

    def draw_parameters(self, generator: np.random.Generator) -> FloatArray:
        return modules.draw_weights(self.make_module, generator)

    def pdfs(
        self, inputs: FitInputs, draws: Sequence[ReplicaDraws], parameters: np.typing.NDArray[np.float32]
    ) -> FloatArray:
        return modules.evaluate(self.make_module, inputs, parameters)

    def train(
        self, compression: Compression, draws: Sequence[ReplicaDraws], device: torch.device, progress: Progress
    ) -> Trained:
        def train_batch(batch: Sequence[ReplicaDraws], batch_progress: Progress) -> Trained:
            trained = self._minimise(compression, batch, device)
            batch_progress(float(len(batch)))
            return trained

        size = _batch_size(compression, len(draws[0].parameters))
        return batches.train_in_batches(train_batch, draws, size, progress)

    @torch.no_grad()
    def _minimise(self, compression: Compression, draws: Sequence[ReplicaDraws], device: torch.device) -> Trained:
        residuals = _Residuals(self.make_module, compression, draws, device)
        minimiser = _Minimiser(residuals, single([draw.parameters for draw in draws], device))
        checkpoints = schedule.least_squares_checkpoints(self.steps)
        trained = Trained.empty(draws, len(checkpoints))
        best_chi2 = np.full(len(draws), np.inf)
        has_validation = np.array([not draw.training.all() for draw in draws])
        for epoch in range(1, self.steps + 1):
            was_moving = minimiser.is_moving.cpu().numpy()
            if not was_moving.any():
                break
            minimiser.step()
            training, validation = minimiser.chi2.cpu().numpy().T
            judged = np.asarray(np.where(has_validation, validation, training))
            is_best = judged < best_chi2
            best_chi2[is_best] = judged[is_best]
            trained.parameters[is_best] = minimiser.weights.cpu().numpy()[is_best]
            trained.best_epoch[is_best] = epoch
            trained.stop_epoch[was_moving] = epoch
            # Later checkpoints are filled too, so that a replica which stops before the next has its last χ² there.
            trained.history[:, checkpoints >= epoch] = training[:, None]
        return trained


def _batch_size(compression: Compression, n_weights: int) -> int:
    """Return how many replicas to fit at once. Each has a few copies of its forms and its Jacobian, in doubles."""
    n_directions, n_columns = compression.linear.shape
    replica_bytes = 8 * (6 * (n_directions + 1) ** 2 + 4 * n_columns * n_weights)
    return min(max(BATCH_BYTES // replica_bytes, 1), LARGEST_BATCH)


class _Residuals:
    """Vectors in the compression's directions, whose squared lengths are the training and the validation χ²."""

    def __init__(
        self, make_module: MakeModule, compression: Compression, draws: Sequence[ReplicaDraws], device: torch.device
    ) -> None:
        self.model = StackedModule(make_module, compression.inputs.x, device)
        self.linear = torch.tensor(compression.linear, device=device)
        chunks = list(ReplicaForms(compression, device).of(draws))
        self.centres = torch.cat([centres for centres, _ in chunks])
        matrices = torch.cat([matrices for _, matrices in chunks])
        eigenvalues, eigenvectors = torch.linalg.eigh((matrices + matrices.mT) / 2)
        self.roots = (eigenvectors * eigenvalues.clamp(min=0).sqrt()[..., None, :]).mT

    def __call__(self, weights: Tensor) -> Tensor:
        """Return the residuals (replicas, 2, directions + 1) at `weights` (replicas, weights)."""
        deltas = self.model(weights).double() @ self.linear.T - self.centres
        return torch.einsum("rpij,rj->rpi", self.roots, torch.nn.functional.pad(deltas, (0, 1), value=1))

    def jacobian(self, weights: Tensor) -> Tensor:
        """Return the slopes (replicas, directions + 1, weights) of the training residuals."""
        of_model = self.model.jacobian(weights).double().nan_to_num(0, 0, 0)
        return self.roots[:, TRAINING, :, :-1] @ self.linear @ of_model


class _Minimiser:
    """The weights of a batch on their way down. A replica is moving until it has converged."""

    def __init__(self, residuals_at: _Residuals, weights: Tensor) -> None:
        self.residuals_at = residuals_at
        self.weights = weights
        self.residuals = residuals_at(weights)
        self.damping = self.residuals.new_full((len(weights),), FIRST_DAMPING)
        self.scales = torch.zeros_like(weights, dtype=torch.float64)
        self.is_moving = torch.ones_like(self.damping, dtype=torch.bool)

    @property
    def chi2(self) -> Tensor:
        """The training and validation χ² (replicas, 2)."""
        return (self.residuals**2).sum(dim=2)

    def step(self) -> None:
        """Move by −(JᵀJ + damping)⁻¹ Jᵀr, where each column of J is divided by the largest norm that it has had."""
        start = self.weights.clone()
        jacobian = self.residuals_at.jacobian(start)
        self.scales = torch.maximum(self.scales, jacobian.norm(dim=1))
        units = torch.where(self.scales > 0, self.scales, 1)
        left, singular, right = torch.linalg.svd(jacobian / units[:, None], full_matrices=False)
        # The residuals along each singular direction. A full Gauss-Newton step lowers χ² by the sum of their squares.
        pulls = torch.einsum("rik,ri->rk", left, self.residuals[:, TRAINING]) * (singular**2 > NEGLIGIBLE_CURVATURE)

        def attempt(damping: Tensor, candidates: Tensor) -> Tensor:
            """Take the step with this damping wherever it lowers χ², and say for which of the candidates it did."""
            steps = torch.einsum("rkw,rk->rw", right, pulls * singular / (singular**2 + damping[:, None]))
            weights = (start - steps / units).float()
            residuals = self.residuals_at(weights)
            is_better = candidates & ((residuals[:, TRAINING] ** 2).sum(dim=1) < self.chi2[:, TRAINING])
            self.weights[is_better] = weights[is_better]
            self.residuals[is_better] = residuals[is_better]
            self.damping[is_better] = damping[is_better] / EASING
            return is_better

        moved = attempt(self.damping.clone(), self.is_moving)
        failed = self.is_moving & ~moved
        if failed.any():
            for damping in FALLBACK_DAMPINGS:
                moved |= attempt(torch.full_like(self.damping, damping), failed)
        self.is_moving = moved & ((pulls**2).sum(dim=1) > CONVERGED)
