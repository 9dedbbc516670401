"""Train replicas one after another with the compiled step.

The validation loss steers nothing but the stop, so it is found afterwards, for a hundred epochs in one matrix
product. The step is deterministic, so the best parameters come from repeating part of their hundred.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.fit import network, schedule
from multiclosure.fit.forms import Forms
from multiclosure.fit.kernel.jit import Machine
from multiclosure.fit.kernel.step import Step
from multiclosure.fit.problem import Replica, Settings, Trained
from multiclosure.fit.quadratic import Compression

JITTER = 1e-10
"""A form has directions that none of its points sees. This share of the diagonal lets it be factorised."""


class Kernel:
    def __init__(self, compression: Compression, settings: Settings, machine: Machine | None = None) -> None:
        self.compression, self.settings = compression, settings
        self.step = Step(compression, settings, machine or Machine.host())
        self.forms = Forms(compression, torch.device("cpu"))
        self.linear = torch.tensor(compression.linear[:, compression.columns])
        self.sets = self.step.positivity.sets.astype(np.float32)

    @property
    def parameters(self) -> np.typing.NDArray[np.float32]:
        return self.step.state[0, self.step.layers.places]

    def load(self, replica: Replica) -> None:
        """Start on a replica. With RᵀR as a form's matrix, χ² = |R·δ|² = |M·u + c|² + a remainder."""
        ((centres, forms),) = self.forms.of([replica])
        step, size, both = self.step, len(self.linear), []
        jitter = JITTER * (forms[0, 0].diag() + forms[0, 1].diag() + 1)
        for form in forms[0]:
            form.diagonal().add_(jitter)
            root = torch.linalg.cholesky(form).mT
            matrix = np.zeros((len(root) - 1, step.size))
            matrix[:size, : self.linear.shape[1]] = (root[:size, :size] @ self.linear).numpy()
            matrix[:, step.first_ratio :][:, : len(root) - 1 - size] = root[:-1, size:-1].numpy()
            both.append((matrix, (root[:-1, -1] - root[:-1, :-1] @ centres[0]).numpy(), root[-1, -1].item() ** 2))
        (*training, self.training_remainder), (matrix, constants, self.validation_remainder) = both
        step.residuals.load(*training)
        seen = np.concatenate([np.ones(size, bool), ~replica.training[self.compression.problem.ratios]])
        self.validation = matrix[seen].astype(np.float32).T, constants[seen].astype(np.float32)
        step.preprocessing[:] = network.preprocessing(replica.alpha, replica.beta, step.problem.x).ravel()
        self.chi2_limit = self.settings.chi2_limit(replica)
        step.state[:] = 0
        step.state[0, step.layers.places] = replica.parameters

    def advance(self, first: int, count: int) -> tuple[IntArray, FloatArray, FloatArray]:
        """Take steps. For the epochs that may obey positivity, give each one's number,
        validation χ² and sets' penalties."""
        rows = self.step.history[: self.step.advance(first, count)]
        return first + rows[:, -1].astype(int), *self.validate(rows)

    def validate(self, rows: np.typing.NDArray[np.float32]) -> tuple[FloatArray, FloatArray]:
        size = self.step.size
        residuals = rows[:, :size] @ self.validation[0] + self.validation[1]
        against = -self.settings.positivity_start * rows[:, size : size + len(self.sets)]
        elu = np.maximum(against, 0) + schedule.ELU_ALPHA * (np.exp(against.clip(-60, 0)) - 1)
        return np.einsum("ek,ek->e", residuals, residuals) + self.validation_remainder, elu @ self.sets

    def train(self) -> tuple[int, int]:
        """Leave the best parameters in place, or the last if none is accepted. Returns the best and stop epochs."""
        settings, limit = self.settings, self.chi2_limit
        first, best, best_loss, stop, saved = 0, 0, np.inf, settings.epochs, self.step.state.copy()
        while first <= stop:
            count, before = min(schedule.RAISE_EVERY, settings.epochs + 1 - first), self.step.state.copy()
            epochs, chi2, penalties = self.advance(first, count)
            losses = chi2 + penalties.sum(axis=1)
            for k in np.flatnonzero((losses < best_loss) & (penalties < settings.positivity_threshold).all(axis=1)):
                if losses[k] < best_loss and settings.warmup_epochs < epochs[k] <= stop and (best or chi2[k] < limit):
                    best, best_loss, saved = int(epochs[k]), losses[k], before
                    stop = min(best + settings.patience_epochs, settings.epochs)
            first += count
            if not np.isfinite(self.step.state[0]).all():
                stop = min(stop, first - 1)
        if best:
            self.step.state[:] = saved
            self.step.advance(best - best % schedule.RAISE_EVERY, best % schedule.RAISE_EVERY)
        return best, stop


def train(
    compression: Compression,
    replicas: Sequence[Replica],
    settings: Settings,
    progress: Callable[[int], None] = lambda done: None,
) -> Trained:
    """Train every replica to its stop. `progress` gets the replica-epochs that are done or no longer needed."""
    kernel, results = Kernel(compression, settings), Trained.empty(replicas)
    with np.errstate(all="ignore"):  # a replica that diverges is vetoed later
        for k, replica in enumerate(replicas):
            kernel.load(replica)
            results.best_epoch[k], results.stop_epoch[k] = kernel.train()
            results.parameters[k] = kernel.parameters
            progress((k + 1) * settings.epochs)
    return results
