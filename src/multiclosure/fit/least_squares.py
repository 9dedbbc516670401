"""Fit a custom module of a table's parameters by Levenberg and Marquardt's method, which needs no learning rate.

Each weight is measured in units of its own effect on χ². So the fit is the same in any units of the data, the
parameters or the weights, and a module that is linear in its weights gives the linear solution.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from multiclosure.fit.custom import Stacked
from multiclosure.fit.forms import Forms
from multiclosure.fit.inputs import ReplicaDraws, Settings, Trained
from multiclosure.fit.objective import single
from multiclosure.fit.quadratic import Compression

CONVERGED = 1e-6
"""A replica stops when a full Gauss-Newton step would lower its χ² by less than this."""

FIRST_DAMPING, EASING = 1.0, 3.0
"""Each step that succeeds divides the damping by `EASING`. So the best determined directions are fitted first, and
validation points can choose how far to go."""

NEGLIGIBLE_CURVATURE = 1e-14
FALLBACK_DAMPINGS = np.geomspace(NEGLIGIBLE_CURVATURE, 1e12, 27)
"""Where a step fails, all of these are tried. If none helps, the replica is at a minimum in single precision."""

BATCH_BYTES = 2**29


def batch_size(compression: Compression, weights: int) -> int:
    """How many replicas to fit at once. Each has two forms, and a few copies of its Jacobian."""
    directions, parameters = compression.linear.shape
    return max(BATCH_BYTES // (8 * (6 * (directions + 1) ** 2 + 4 * parameters * weights)), 1)


class _Loss:
    """Training and validation χ² of a batch, as the squared lengths of residuals in the compression's directions."""

    def __init__(
        self, compression: Compression, replicas: Sequence[ReplicaDraws], settings: Settings, device: torch.device
    ) -> None:
        self.model = Stacked(settings, compression.problem.x, device)
        self.linear = torch.tensor(compression.linear, device=device)
        self.centres, matrices = map(torch.cat, zip(*Forms(compression, device).of(replicas), strict=True))
        variances, vectors = torch.linalg.eigh((matrices + matrices.mT) / 2)
        self.roots = (vectors * variances.clamp(min=0).sqrt()[..., None, :]).mT

    def residuals(self, weights: Tensor) -> Tensor:
        """(replicas, 2, directions + 1), of the training points and of the validation points."""
        deltas = self.model(weights).double() @ self.linear.T - self.centres
        return torch.einsum("rpij,rj->rpi", self.roots, torch.nn.functional.pad(deltas, (0, 1), value=1))

    def jacobian(self, weights: Tensor) -> Tensor:
        """The slopes (replicas, directions + 1, weights) of the training residuals."""
        return self.roots[:, 0, :, :-1] @ self.linear @ self.model.jacobian(weights).double().nan_to_num(0, 0, 0)


class _Descent:
    """The weights of a batch on their way down. A replica is `moving` until it has converged."""

    def __init__(self, loss: _Loss, weights: Tensor) -> None:
        self.loss = loss
        self.weights = weights
        self.residuals = loss.residuals(weights)
        self.damping = torch.full_like(self.residuals[:, 0, 0], FIRST_DAMPING)
        self.scales = torch.zeros_like(weights, dtype=torch.float64)
        self.moving = torch.ones_like(self.damping, dtype=torch.bool)

    @property
    def chi2(self) -> Tensor:
        """(replicas, 2), of the training points and of the validation points."""
        return (self.residuals**2).sum(dim=2)

    def step(self) -> None:
        """Move by −(JᵀJ + damping)⁻¹ Jᵀr, where each column of J is divided by the largest norm that it has had."""
        jacobian, start = self.loss.jacobian(self.weights), self.weights.clone()
        self.scales = torch.maximum(self.scales, jacobian.norm(dim=1))
        units = torch.where(self.scales > 0, self.scales, 1)
        left, singular, right = torch.linalg.svd(jacobian / units[:, None], full_matrices=False)
        pulls = torch.einsum("rik,ri->rk", left, self.residuals[:, 0]) * (singular**2 > NEGLIGIBLE_CURVATURE)

        def attempt(damping: Tensor, candidates: Tensor) -> Tensor:
            """Take the step with this damping wherever it lowers χ², and say for which of the candidates it did."""
            steps = torch.einsum("rkw,rk->rw", right, pulls * singular / (singular**2 + damping[:, None]))
            weights = (start - steps / units).float()
            residuals = self.loss.residuals(weights)
            better = candidates & ((residuals[:, 0] ** 2).sum(dim=1) < self.chi2[:, 0])
            self.weights[better] = weights[better]
            self.residuals[better] = residuals[better]
            self.damping[better] = damping[better] / EASING
            return better

        moved = attempt(self.damping.clone(), self.moving)
        if (failed := self.moving & ~moved).any():
            for damping in FALLBACK_DAMPINGS:
                moved |= attempt(torch.full_like(self.damping, damping), failed)
        self.moving = moved & ((pulls**2).sum(dim=1) > CONVERGED)


@torch.no_grad()
def train(
    compression: Compression, replicas: Sequence[ReplicaDraws], settings: Settings, device: torch.device
) -> Trained:
    """An epoch is one step. A replica with validation points keeps the epoch at which their χ² is lowest."""
    first_weights = single([replica.parameters for replica in replicas], device)
    descent = _Descent(_Loss(compression, replicas, settings, device), first_weights)
    results = Trained.empty(replicas, settings)
    best_chi2 = np.full(len(replicas), np.inf)
    validates = np.array([not replica.training.all() for replica in replicas])
    for epoch in range(1, settings.epochs + 1):
        moving = descent.moving.cpu().numpy()
        if not moving.any():
            break
        descent.step()
        training, validation = descent.chi2.cpu().numpy().T
        judged = np.asarray(np.where(validates, validation, training))
        is_best = judged < best_chi2
        best_chi2[is_best] = judged[is_best]
        results.parameters[is_best] = descent.weights.cpu().numpy()[is_best]
        results.best_epoch[is_best] = epoch
        results.stop_epoch[moving] = epoch
        # Later checkpoints are filled too, so that a replica which stops before the next one has its last χ² there.
        results.history[:, settings.checkpoints >= epoch] = training[:, None]
    return results
