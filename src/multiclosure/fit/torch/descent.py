"""Gradient descent for a batch of replicas: clipping, then Nadam or Adam."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from multiclosure.fit import schedule
from multiclosure.fit.devices import single
from multiclosure.fit.inputs import ReplicaDraws
from multiclosure.fit.loss import LossPlan
from multiclosure.fit.settings import Optimiser
from multiclosure.fit.torch.loss import LossValues
from multiclosure.fit.torch.trainer import Trainer

Backward = Callable[[Tensor], list[Tensor]]
"""A function that takes the gradient by the PDFs, and may overwrite it. It returns the gradient (replicas, entries) by
each of the model's tensors, such as one layer's biases. They are kept apart because each is clipped by itself."""


class Parametrisation(ABC):
    """A differentiable map from the weights of a batch of replicas to their PDFs."""

    can_be_graphed: bool
    """Whether it is certain never to copy between the host and the device, as a CUDA graph requires."""

    @abstractmethod
    def forward(self, parameters: Tensor) -> tuple[Tensor, Backward]:
        """Return the PDFs (replicas, 1, columns) of `parameters` (replicas, parameters), and their `Backward`."""

    @abstractmethod
    def keep(self, kept: Tensor) -> None:
        """Drop the replicas for which `kept` (replicas,) is False."""


class Descent(Trainer):
    """A trainer in which an epoch is one step down the gradient."""

    def __init__(
        self,
        plan: LossPlan,
        draws: Sequence[ReplicaDraws],
        device: torch.device,
        model: Parametrisation,
        optimiser: Optimiser,
    ) -> None:
        super().__init__(plan, draws, device)
        self.model = model
        self.can_be_graphed = model.can_be_graphed
        self.optimiser = optimiser
        self.coefficients = single(schedule.coefficients(optimiser, plan.settings.epochs), device)
        self.mean = torch.zeros_like(self.parameters)
        self.mean_square = torch.zeros_like(self.parameters)

    def evaluate(self) -> tuple[LossValues, list[Tensor]]:
        """Return the loss at the present parameters, and its gradient (replicas, entries) by each tensor."""
        pdfs, backward = self.model.forward(self.parameters)
        values = self.loss(pdfs, self.epoch)
        return values, backward(values.gradient())

    def step(self) -> None:
        values, gradients = self.evaluate()
        self.judge(values)
        self._descend(torch.cat([self._clip(gradient) for gradient in gradients], dim=1))
        self.epoch.add_(1)

    def keep(self, kept: Tensor) -> None:
        super().keep(kept)
        self.model.keep(kept)
        self.mean = self.mean[kept]
        self.mean_square = self.mean_square[kept]

    def _clip(self, gradient: Tensor) -> Tensor:
        limit = self.optimiser.clip_norm
        # An untrained ratio can have a gradient whose square overflows single precision, and it would never move.
        norm = torch.linalg.vector_norm(gradient, dim=1, keepdim=True, dtype=torch.float64)
        return gradient * (limit / norm.clamp(min=limit)).float()

    def _descend(self, gradient: Tensor) -> None:
        optimiser = self.optimiser
        of_mean, of_gradient, of_root = self.coefficients.index_select(0, self.epoch)[0].unbind()
        self.mean.lerp_(gradient, 1 - optimiser.beta1)
        self.mean_square.mul_(optimiser.beta2).addcmul_(gradient, gradient, value=1 - optimiser.beta2)
        direction = gradient.mul_(of_gradient).addcmul_(self.mean, of_mean)
        scale = self.mean_square.sqrt().mul_(of_root).add_(optimiser.epsilon)
        self.parameters.addcdiv_(direction, scale, value=-1)
