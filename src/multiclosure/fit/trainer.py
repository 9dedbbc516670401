"""Train a batch of replicas with Nadam, and stop each at its own best epoch."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from multiclosure.fit import schedule
from multiclosure.fit.batched import BatchedLoss, Evaluation, single
from multiclosure.fit.problem import Replica, Settings, Trained
from multiclosure.fit.quadratic import Compression


class Trainer:
    """The state of the replicas that are still training. Epoch e is the parameters after e steps."""

    def __init__(self, compression: Compression, replicas: Sequence[Replica], settings: Settings) -> None:
        self.settings = settings
        self.loss = BatchedLoss(compression, replicas, settings)
        self.coefficients = schedule.nadam(settings).tolist()
        self.epoch = 0
        self.parameters = single([replica.parameters for replica in replicas])
        self.m, self.v = torch.zeros_like(self.parameters), torch.zeros_like(self.parameters)
        self.positions = torch.arange(len(replicas))
        self.best = self.parameters.clone()
        self.best_loss = torch.full((len(replicas),), torch.inf)
        self.best_epoch = torch.zeros(len(replicas), dtype=torch.int64)
        self.chi2_limit = single([settings.chi2_threshold * np.count_nonzero(~r.training) for r in replicas])

    def step(self) -> None:
        """Judge this epoch and move to the next. One forward pass serves both."""
        if self.epoch % schedule.RAISE_EVERY == 0:
            self.loss.set_epoch(self.epoch)
        evaluation = self.loss(self.parameters)
        if self.epoch > self.settings.warmup_epochs:
            self._judge(evaluation)
        if self.epoch < self.settings.epochs:
            self._descend(evaluation.gradients)
        self.epoch += 1

    def _judge(self, evaluation: Evaluation) -> None:
        loss = evaluation.chi2_validation + evaluation.positivity.sum(dim=1)
        waiting = self.best_epoch >= self.epoch - self.settings.patience_epochs
        eligible = torch.where(self.best_epoch > 0, waiting, evaluation.chi2_validation < self.chi2_limit)
        positive = (evaluation.positivity < self.settings.positivity_threshold).all(dim=1)
        accepted = eligible & positive & (loss < self.best_loss)
        self.best_loss = torch.where(accepted, loss, self.best_loss)
        self.best_epoch.masked_fill_(accepted, self.epoch)
        self.best = torch.where(accepted[:, None], self.parameters, self.best)

    def _descend(self, gradients: list[Tensor]) -> None:
        limit = self.settings.clip_norm
        clipped = [
            g.mul_(limit / torch.linalg.vector_norm(g, dim=1, keepdim=True).clamp_(min=limit)) for g in gradients
        ]
        gradient = torch.cat(clipped, dim=1)
        a, b, c = self.coefficients[self.epoch]
        self.m.lerp_(gradient, 1 - schedule.BETA1)
        self.v.mul_(schedule.BETA2).addcmul_(gradient, gradient, value=1 - schedule.BETA2)
        direction = gradient.mul_(b).add_(self.m, alpha=a)
        self.parameters.addcdiv_(direction, self.v.sqrt().mul_(c).add_(schedule.EPSILON), value=-1)

    def retire(self, results: Trained) -> None:
        """Move the replicas that have stopped or diverged from the batch into `results`."""
        last = self.epoch - 1
        accepted = self.best_epoch > 0
        stop = torch.where(accepted, self.best_epoch + self.settings.patience_epochs, self.settings.epochs)
        stop.clamp_(max=self.settings.epochs)
        finished = (stop <= last) | ~self.parameters.isfinite().all(dim=1)
        if finished.any():
            places = self.positions[finished].numpy()
            results.parameters[places] = torch.where(accepted[:, None], self.best, self.parameters)[finished].numpy()
            results.best_epoch[places] = self.best_epoch[finished].numpy()
            results.stop_epoch[places] = stop.clamp(max=last)[finished].numpy()
            self.loss.keep(~finished)
            for name in ("parameters", "m", "v", "positions", "best", "best_loss", "best_epoch", "chi2_limit"):
                setattr(self, name, getattr(self, name)[~finished])


@torch.inference_mode()
def train(
    compression: Compression,
    replicas: Sequence[Replica],
    settings: Settings,
    progress: Callable[[int], None] = lambda done: None,
) -> Trained:
    """Train every replica to its stop. `progress` gets the replica-epochs that are done or no longer needed."""
    trainer = Trainer(compression, replicas, settings)
    results = Trained(trainer.parameters.numpy().copy(), *np.zeros((2, len(replicas)), dtype=np.int64))
    while active := len(trainer.positions):
        trainer.step()
        if trainer.epoch % 50 == 1 or trainer.epoch > settings.epochs:
            trainer.retire(results)
            progress(len(replicas) * settings.epochs - active * (settings.epochs + 1 - trainer.epoch))
    return results
