"""Train a batch of replicas in torch, on a CPU or a GPU, and stop each at its own best epoch."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from multiclosure.fit import schedule
from multiclosure.fit.batched import Batch, Evaluation, NetworkBatch
from multiclosure.fit.inputs import ReplicaDraws, Settings, Trained
from multiclosure.fit.objective import CPU, single
from multiclosure.fit.quadratic import Compression

LOOK_EVERY = 50
"""Epochs between two looks at which replicas have stopped. Only those make the host wait for a GPU."""


class Trainer:
    """The state of the replicas that are still training. Epoch e is the parameters after e steps."""

    def __init__(
        self,
        compression: Compression,
        replicas: Sequence[ReplicaDraws],
        settings: Settings,
        device: torch.device = CPU,
        batch: type[Batch] = NetworkBatch,
    ) -> None:
        self.settings, self.device = settings, device
        self.loss = batch(compression, replicas, settings, device)
        self.coefficients = single(schedule.coefficients(settings), device)
        self.epoch = torch.zeros(1, dtype=torch.int64, device=device)
        self.parameters = single([replica.parameters for replica in replicas], device)
        self.m, self.v = torch.zeros_like(self.parameters), torch.zeros_like(self.parameters)
        self.positions = torch.arange(len(replicas), device=device)
        self.best = self.parameters.clone()
        self.best_loss = torch.full((len(replicas),), torch.inf, device=device)
        self.chi2 = torch.zeros_like(self.best_loss)
        self.best_epoch = torch.zeros_like(self.positions)
        self.chi2_limit = single([settings.chi2_limit(replica) for replica in replicas], device)
        self.graph: torch.cuda.CUDAGraph | None = None

    def step(self) -> None:
        """Judge this epoch and move to the next. One forward pass serves both.

        It changes tensors in place and reads none of them, so a CUDA graph of one step serves for every step.
        """
        evaluation = self.loss(self.parameters, self.epoch)
        self.judge(evaluation)
        self._descend(evaluation.gradients)
        self.epoch.add_(1)

    def advance(self, steps: int) -> None:
        if self.device.type == "cuda" and self.loss.can_be_graphed and self.graph is None and steps:
            # Libraries set themselves up in a first, ordinary step, which must be on a side stream.
            side = torch.cuda.Stream()  # type: ignore[no-untyped-call]
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                self.step()
            torch.cuda.current_stream().wait_stream(side)
            self.graph, steps = torch.cuda.CUDAGraph(), steps - 1
            with torch.cuda.graph(self.graph):  # records, and does not run
                self.step()
        for _ in range(steps):
            self.step() if self.graph is None else self.graph.replay()

    def judge(self, evaluation: Evaluation) -> None:
        self.chi2.copy_(evaluation.chi2_training)
        loss = evaluation.chi2_validation + evaluation.positivity.sum(dim=1)
        waiting = self.best_epoch >= self.epoch - self.settings.patience_epochs
        eligible = waiting | (self.best_loss >= self.chi2_limit)
        positive = (evaluation.positivity < self.settings.positivity_threshold).all(dim=1)
        accepted = eligible & positive & (loss < self.best_loss) & (self.epoch > self.settings.warmup_epochs)
        self.best_loss.copy_(torch.where(accepted, loss, self.best_loss))
        self.best_epoch.copy_(torch.where(accepted, self.epoch, self.best_epoch))
        self.best.copy_(torch.where(accepted[:, None], self.parameters, self.best))

    def _descend(self, gradients: list[Tensor]) -> None:
        limit = self.settings.clip_norm
        # An untrained ratio can have a gradient whose square overflows single precision, and it would never move.
        norms = (torch.linalg.vector_norm(g, dim=1, keepdim=True, dtype=torch.float64) for g in gradients)
        gradient = torch.cat(
            [g * (limit / n.clamp(min=limit)).float() for g, n in zip(gradients, norms, strict=True)], 1
        )
        a, b, c = self.coefficients.index_select(0, self.epoch)[0].unbind()
        self.m.lerp_(gradient, 1 - self.settings.beta1)
        self.v.mul_(self.settings.beta2).addcmul_(gradient, gradient, value=1 - self.settings.beta2)
        direction = gradient.mul_(b).addcmul_(self.m, a)
        self.parameters.addcdiv_(direction, self.v.sqrt().mul_(c).add_(self.settings.epsilon), value=-1)

    def retire(self, results: Trained, last: int) -> None:
        """Move the replicas that have stopped or diverged by epoch `last` from the batch into `results`."""
        accepted = self.best_epoch > 0
        may_stop = self.best_loss < self.chi2_limit
        stop = torch.where(may_stop, self.best_epoch + self.settings.patience_epochs, self.settings.epochs)
        stop.clamp_(max=self.settings.epochs)
        finished = (stop <= last) | ~self.parameters.isfinite().all(dim=1)
        # A new batch needs a new graph, which is worth it only for many. Those that wait can no longer change.
        if int(finished.sum()) > (0 if self.graph is None else len(finished) // 8):
            places = self.positions[finished].cpu().numpy()
            kept = torch.where(accepted[:, None], self.best, self.parameters)
            results.parameters[places] = kept[finished].cpu().numpy()
            results.best_epoch[places] = self.best_epoch[finished].cpu().numpy()
            results.stop_epoch[places] = stop.clamp(max=last)[finished].cpu().numpy()
            self.graph = None
            self.loss.keep(~finished)
            for name in ("parameters", "m", "v", "positions", "best", "best_loss", "best_epoch", "chi2_limit", "chi2"):
                setattr(self, name, getattr(self, name)[~finished])


@torch.no_grad()
def train(
    trainer: Trainer, replicas: Sequence[ReplicaDraws], progress: Callable[[int], None] = lambda done: None
) -> Trained:
    """Train every replica to its stop. `progress` gets the replica-epochs that are done or no longer needed."""
    settings, last = trainer.settings, -1
    results = Trained.empty(replicas, settings)
    while len(trainer.positions):
        steps = min(LOOK_EVERY, settings.epochs - last)
        trainer.advance(steps)
        last += steps
        for column in np.flatnonzero(settings.checkpoints == last):
            results.history[trainer.positions.cpu().numpy(), column] = trainer.chi2.cpu().numpy()
        trainer.retire(results, last)
        progress(len(replicas) * settings.epochs - len(trainer.positions) * (settings.epochs - last))
    return results
