"""Run a batch of replicas through their epochs, on a CPU or a GPU, and stop each one by the stopping rule."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor

from multiclosure.fit import schedule
from multiclosure.fit.devices import single
from multiclosure.fit.forms import TRAINING, VALIDATION
from multiclosure.fit.inputs import ReplicaDraws
from multiclosure.fit.loss import LossPlan
from multiclosure.fit.stopping import NO_EPOCH, StoppingRule
from multiclosure.fit.torch.loss import BatchLoss, LossValues
from multiclosure.fit.trained import Progress, Trained, ignore_progress

LOOK_EVERY = 50
"""The epochs between two looks at which replicas have stopped. Only those looks make the host wait for a GPU. It must
divide `schedule.RAISE_EVERY`, because checkpoints are recorded only at a look."""

WORTH_A_NEW_GRAPH = 8
"""A smaller batch needs a new CUDA graph, so it is made only when more than one replica in this many has stopped."""


class Trainer(ABC):
    """The state of the replicas that are still training. Each tensor but `epoch` has them on its first axis."""

    can_be_graphed = True

    def __init__(self, plan: LossPlan, draws: Sequence[ReplicaDraws], device: torch.device) -> None:
        self.draws = draws
        self.device = device
        self.rule = StoppingRule(plan.settings)
        self.loss = BatchLoss(plan, draws, device)
        self.graph: torch.cuda.CUDAGraph | None = None
        self.epoch = torch.zeros(1, dtype=torch.int64, device=device)
        self.positions = torch.arange(len(draws), device=device)  # Each remaining replica's index in `draws`.
        self.parameters = single([draw.parameters for draw in draws], device)
        self.chi2_limit = single([self.rule.chi2_limit(draw.training) for draw in draws], device)
        self.chi2_training = torch.zeros(len(draws), device=device)
        self.best_parameters = self.parameters.clone()
        self.best_loss = torch.full((len(draws),), torch.inf, device=device)
        self.best_epoch = torch.full_like(self.positions, NO_EPOCH)

    @abstractmethod
    def step(self) -> None:
        """Judge the present epoch and move to the next one.

        A step must change tensors in place, and never bring a value to the host or send one to the device. Then a CUDA
        graph of one step serves for every step.
        """

    def keep(self, kept: Tensor) -> None:
        """Drop the replicas for which `kept` (replicas,) is False."""
        self.graph = None
        self.loss.keep(kept)
        self.positions = self.positions[kept]
        self.parameters = self.parameters[kept]
        self.chi2_limit = self.chi2_limit[kept]
        self.chi2_training = self.chi2_training[kept]
        self.best_parameters = self.best_parameters[kept]
        self.best_loss = self.best_loss[kept]
        self.best_epoch = self.best_epoch[kept]

    def judge(self, values: LossValues) -> None:
        """Keep the present parameters wherever the rule accepts them. They must be the first member in `values`."""
        penalties = values.penalties[:, 0]
        loss = self.rule.validation_loss(values.chi2[:, 0, VALIDATION], penalties)
        is_positive = self.rule.obeys_positivity(penalties)
        accepted = self.rule.accepts(self.epoch, loss, is_positive, self.best_loss, self._stop_epochs())
        torch.where(accepted, loss, self.best_loss, out=self.best_loss)
        torch.where(accepted, self.epoch, self.best_epoch, out=self.best_epoch)
        torch.where(accepted[:, None], self.parameters, self.best_parameters, out=self.best_parameters)
        self.chi2_training.copy_(values.chi2[:, 0, TRAINING])

    @torch.no_grad()
    def advance(self, n_steps: int) -> None:
        """Take this many steps, through a CUDA graph where that is possible."""
        if n_steps and self.graph is None and self.can_be_graphed and self.device.type == "cuda":
            self._step_and_record_graph()
            n_steps -= 1
        step = self.step if self.graph is None else self.graph.replay
        for _ in range(n_steps):
            step()

    def train(self, progress: Progress = ignore_progress) -> Trained:
        """Train every replica to its stop."""
        epochs = self.rule.epochs
        checkpoints = schedule.checkpoints(epochs).tolist()
        trained = Trained.empty(self.draws, len(checkpoints))
        last_judged = -1
        while len(self.positions):
            n_steps = min(LOOK_EVERY, epochs - last_judged)
            self.advance(n_steps)
            last_judged += n_steps
            if last_judged in checkpoints:
                positions = self.positions.cpu().numpy()
                trained.history[positions, checkpoints.index(last_judged)] = self.chi2_training.cpu().numpy()
            self._retire(trained, last_judged)
            progress(len(self.draws) - len(self.positions) * (1 - last_judged / epochs))
        return trained

    def _stop_epochs(self) -> Tensor:
        return self.rule.stop_epoch(self.best_epoch, self.best_loss, self.chi2_limit)

    def _step_and_record_graph(self) -> None:
        # Libraries set themselves up in a first, ordinary step, which must be on a side stream.
        side = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            self.step()
        torch.cuda.current_stream().wait_stream(side)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):  # This records the step, and does not take it.
            self.step()

    def _retire(self, trained: Trained, last_judged: int) -> None:
        """Move the replicas that have stopped or diverged from the batch into `trained`.

        One that has stopped may also wait in the batch, because the rule accepts no later epoch of it.
        """
        stop_epochs = self._stop_epochs()
        finished = (stop_epochs <= last_judged) | ~self.parameters.isfinite().all(dim=1)
        may_wait = 0 if self.graph is None else len(finished) // WORTH_A_NEW_GRAPH
        if int(finished.sum()) <= may_wait:
            return
        was_accepted = self.best_epoch != NO_EPOCH
        parameters = torch.where(was_accepted[:, None], self.best_parameters, self.parameters)
        positions = self.positions[finished].cpu().numpy()
        trained.parameters[positions] = parameters[finished].cpu().numpy()
        trained.best_epoch[positions] = self.best_epoch[finished].cpu().numpy()
        trained.stop_epoch[positions] = stop_epochs.clamp(max=last_judged)[finished].cpu().numpy()
        self.keep(~finished)
