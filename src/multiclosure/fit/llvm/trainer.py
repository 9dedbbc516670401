"""Train replicas one after another with the compiled step.

The validation loss steers nothing but the stop, so it is found afterwards, for up to a hundred epochs in one matrix
product. The step is deterministic, so the best parameters come from repeating part of their stretch.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.fit import network, schedule
from multiclosure.fit.forms import Forms
from multiclosure.fit.inputs import ReplicaDraws
from multiclosure.fit.llvm import surrogate
from multiclosure.fit.llvm.jit import Machine
from multiclosure.fit.llvm.step import Step
from multiclosure.fit.llvm.surrogate import JITTER, Expansion, Form
from multiclosure.fit.loss import ELU_ALPHA, LossPlan
from multiclosure.fit.settings import Optimiser
from multiclosure.fit.stopping import StoppingRule
from multiclosure.fit.trained import Progress, Trained


class Kernel:
    def __init__(
        self, plan: LossPlan, architecture: network.Architecture, optimiser: Optimiser, machine: Machine | None = None
    ) -> None:
        compression, settings = plan.compression, plan.settings
        self.architecture, self.rule = architecture, StoppingRule(settings)
        self.compression, self.settings = compression, settings
        self.step = Step(plan, architecture, optimiser, machine or Machine.host())
        self.forms = Forms(compression, torch.device("cpu"))
        self.linear = torch.tensor(compression.linear[:, compression.columns])
        self.sets = self.step.positivity.sets.astype(np.float32)
        self.surrogate = None
        if compression.inputs.hadronic:
            self.surrogate = surrogate.Surrogate(compression, self.step.first_ratio, self.step.f.machine)

    @property
    def parameters(self) -> np.typing.NDArray[np.float32]:
        return self.step.state[0, self.step.layers.places]

    def load(self, replica: ReplicaDraws) -> None:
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
            constants = (root[:-1, -1] - root[:-1, :-1] @ centres[0]).numpy()
            both.append(Form(matrix, constants, np.zeros(step.size), root[-1, -1].item() ** 2))
        seen = np.concatenate([np.ones(size, bool), ~replica.training[self.compression.inputs.ratios]])
        both[1] = replace(both[1], matrix=matrix[seen], constants=constants[seen])
        if self.surrogate:
            self.surrogate.load(replica, both)
        else:
            validation = replace(both[1], matrix=both[1].matrix.astype(np.float32))
            self.use(Expansion(both[0], lambda: validation))
        self.exponents = replica.alpha, replica.beta
        step.preprocessing[:] = network.preprocessing(replica.alpha, replica.beta, step.problem.x).ravel()
        self.chi2_limit = self.rule.chi2_limit(replica.training)
        step.state[:] = 0
        step.state[0, step.layers.places] = replica.parameters

    def use(self, expansion: Expansion) -> None:
        self.current, training = expansion, expansion.training
        if expansion.quotients is not None:
            self.step.load_quotients(expansion.quotients)
        self.step.residuals.load(training.matrix, training.constants, training.tilt)

    def stretch(self, first: int) -> int:
        """Make the forms hold from this epoch on, and say for how many."""
        if not self.surrogate:
            return schedule.RAISE_EVERY
        rule = self.step.problem.x, self.step.problem.quadrature
        pdf = network.evaluate(
            self.architecture.layers,
            self.parameters.astype(float),
            self.exponents,
            rule,
            rule[0],
            self.architecture.activation,
        )
        self.use(self.surrogate.at(pdf.ravel(), first))
        return (length := surrogate.interval(first)) - first % length

    def advance(self, first: int, count: int) -> tuple[IntArray, FloatArray, FloatArray]:
        """Take steps. For the epochs that may obey positivity, give each one's number,
        validation χ² and sets' penalties."""
        rows = self.step.history[: self.step.advance(first, count)]
        return first + rows[:, -1].astype(int), *self.validate(rows)

    def validate(self, rows: np.typing.NDArray[np.float32]) -> tuple[FloatArray, FloatArray]:
        if not len(rows):
            return np.zeros(0), np.zeros((0, self.sets.shape[1]))
        size, form = self.step.size, self.current.validation()
        residuals = rows[:, :size] @ form.matrix.T + form.constants.astype(np.float32)
        against = -self.settings.positivity_start * rows[:, size : size + len(self.sets)]
        elu = np.maximum(against, 0) + ELU_ALPHA * (np.exp(against.clip(-60, 0)) - 1)
        chi2 = np.einsum("ek,ek->e", residuals, residuals) + 2 * (rows[:, :size] @ form.tilt.astype(np.float32))
        return chi2 + form.remainder, elu @ self.sets

    def training_chi2(self) -> float:
        """That of the last epoch that `advance` evaluated."""
        step, form = self.step, self.current.training
        u = step.history[int(step.last_row[0]), : step.size]
        return float(np.sum(step.residuals.values.astype(float) ** 2) + 2 * form.tilt @ u + form.remainder)

    def train(self, longest: int = schedule.RAISE_EVERY) -> tuple[int, int]:
        """Leave the best parameters in place, or the last if none is accepted. Returns the best and stop epochs.

        A stretch whose expansion fails is repeated in shorter ones. If it is the best epoch that was misjudged, the
        whole training is. Stretches of one epoch are exact.
        """
        settings, limit, checkpoints = (
            self.settings,
            self.chi2_limit,
            set(schedule.checkpoints(self.settings.epochs).tolist()),
        )
        self.history: list[float] = []
        first, best, best_loss, stop = 0, 0, np.inf, settings.epochs
        start, holds, trusted = self.step.state.copy(), self.stretch(0), longest
        while first <= stop:
            count, before = min(holds, trusted, settings.epochs + 1 - first), self.step.state.copy()
            used, (epochs, chi2, penalties) = self.current, self.advance(first, count)
            noted = [self.training_chi2()] if first + count - 1 in checkpoints else []
            holds = self.stretch(first + count)
            # Validation χ² steers nothing while it is too large for the training to stop.
            lowest = chi2.min(initial=self.surrogate.exact[1] if self.surrogate else np.inf)
            decides = first + count > self.rule.warmup_epochs and lowest < min(best_loss, limit)
            if count > 1 and self._went_back(used, first, before, validation=decides):
                holds, trusted = self.stretch(first), count // 2
                if self.surrogate and self.surrogate.gives_up():
                    stop = first - 1
                continue
            losses = chi2 + penalties.sum(axis=1)
            for k in np.flatnonzero((losses < best_loss) & (penalties < settings.positivity_threshold).all(axis=1)):
                if losses[k] < best_loss and self.rule.warmup_epochs < epochs[k] <= stop:
                    best, best_loss, saved = int(epochs[k]), losses[k], (first, before, used)
                    if best_loss < limit:
                        stop = min(best + self.rule.patience_epochs, settings.epochs)
            first, trusted = first + count, min(trusted + 1 + trusted // 8, longest)
            self.history += noted
            if not np.isfinite(self.step.state[0]).all():
                stop = min(stop, first - 1)
        if best:
            first, self.step.state[:], used = saved
            self.use(used)
            self.step.advance(first, best - first)
            self.stretch(best)
            if best > first and best_loss < limit and self._went_back(used, first, start, validation=True):
                return self.train(max(longest // 4, 1))
        return best, stop

    def _went_back(
        self, used: Expansion, first: int, state: np.typing.NDArray[np.float32], *, validation: bool
    ) -> bool:
        """If the expansion about epoch `first` has failed, return to this state, and doubt the curvature."""
        if not self.surrogate or self.surrogate.bears_out(used, first, validation=validation):
            return False
        self.step.state[:], self.surrogate.lasts = state, surrogate.AFTER_A_FAILURE
        return True


def train(
    plan: LossPlan,
    architecture: network.Architecture,
    optimiser: Optimiser,
    replicas: Sequence[ReplicaDraws],
    progress: Progress,
) -> Trained:
    """Train every replica to its stop."""
    kernel, results = (
        Kernel(plan, architecture, optimiser),
        Trained.empty(replicas, len(schedule.checkpoints(plan.settings.epochs))),
    )
    with np.errstate(all="ignore"):  # a replica that diverges is vetoed later
        for k, replica in enumerate(replicas):
            kernel.load(replica)
            results.best_epoch[k], results.stop_epoch[k] = kernel.train()
            results.parameters[k], results.history[k, : len(kernel.history)] = kernel.parameters, kernel.history
            progress(k + 1.0)
    return results
