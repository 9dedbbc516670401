"""The interface of every model that is trained, and the steps that all of them share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from multiclosure.arrays import BoolArray, FloatArray
from multiclosure.fit import network, vetoes
from multiclosure.fit.compression import Compression
from multiclosure.fit.devices import open_device, training_arithmetic
from multiclosure.fit.forms import ReplicaForms
from multiclosure.fit.inputs import FitInputs, ReplicaDraws
from multiclosure.fit.replica import Replica, training_sum
from multiclosure.fit.stopping import NO_EPOCH
from multiclosure.fit.trained import Progress, Trained, ignore_progress
from multiclosure.theory import grid


@dataclass(frozen=True)
class _Curves:
    """One replica's flattened PDF, and what the vetoes measure of its shape."""

    pdf: FloatArray
    arc_lengths: FloatArray
    small_x_sums: FloatArray


class Fitter(ABC):
    """A way to train replicas.

    Callers use `draw`, `fit` and `benchmark`. A new kind of model provides the abstract methods.
    """

    exponents: network.Exponents
    """The ranges from which each replica draws its preprocessing. They also shape the compression."""

    benchmark_size: int = 100
    """The number of replicas to draw for `benchmark`."""

    def draw(
        self, data: FloatArray, training: BoolArray, generator: Callable[[str], np.random.Generator]
    ) -> ReplicaDraws:
        """Complete a replica's pseudodata `data` (points,) and `training` mask (points,) with its random start.

        `generator` gives the replica's random stream for a purpose: "exponents" or "weights".
        """
        alpha, beta = network.draw_exponents(self.exponents, generator("exponents"))
        return ReplicaDraws(data, training, alpha, beta, self.draw_parameters(generator("weights")))

    def fit(
        self,
        inputs: FitInputs,
        draws: Sequence[ReplicaDraws],
        level1: Sequence[FloatArray],
        device: str = "cpu",
        progress: Progress = ignore_progress,
    ) -> list[Replica]:
        """Train one replica for each of the `draws`, and return their records. Every χ² in them is exact.

        `level1` has the data (points,) of each replica's universe. `device` is "cpu" or "cuda". `progress` is called
        from time to time with the number of replicas that are done.
        """
        return self.fit_compressed(self.compress(inputs), draws, level1, device, progress)

    def compress(self, inputs: FitInputs) -> Compression:
        """Find the directions in which χ² is quadratic, for `fit_compressed`."""
        return Compression(inputs, self.exponents)

    def fit_compressed(
        self,
        compression: Compression,
        draws: Sequence[ReplicaDraws],
        level1: Sequence[FloatArray],
        device: str = "cpu",
        progress: Progress = ignore_progress,
    ) -> list[Replica]:
        """Do as `fit`, with the result of `compress`. That saves its cost where the same inputs are fitted often."""
        opened = open_device(device)
        with training_arithmetic():
            trained = self.train(compression, draws, opened, progress)
        with np.errstate(all="ignore"):  # A replica that diverged is recorded as such.
            return self._record(compression, draws, level1, trained, opened)

    @abstractmethod
    def benchmark(self, inputs: FitInputs, draws: Sequence[ReplicaDraws]) -> dict[str, object]:
        """Time the training of `draws` on the CPU, and return the figures by name."""

    @abstractmethod
    def draw_parameters(self, generator: np.random.Generator) -> FloatArray:
        """Draw the flat weights (parameters,) from which one replica starts."""

    @abstractmethod
    def train(
        self, compression: Compression, draws: Sequence[ReplicaDraws], device: torch.device, progress: Progress
    ) -> Trained:
        """Train every replica to its stop."""

    @abstractmethod
    def pdfs(
        self, inputs: FitInputs, draws: Sequence[ReplicaDraws], parameters: np.typing.NDArray[np.float32]
    ) -> FloatArray:
        """Return the model's values (replicas, columns) for the weights `parameters` (replicas, parameters)."""

    def pdfs_at(
        self, inputs: FitInputs, draws: Sequence[ReplicaDraws], parameters: np.typing.NDArray[np.float32], x: FloatArray
    ) -> list[FloatArray]:
        """Return each replica's x·f (flavours, len(x)). Unless a model knows better, it is interpolated."""
        interpolation = grid.interpolation(x).T
        return [pdf.reshape(-1, len(inputs.x)) @ interpolation for pdf in self.pdfs(inputs, draws, parameters)]

    def misses_threshold(self, draw: ReplicaDraws, chi2_validation: float) -> bool:
        """Say whether a replica is vetoed for ending with this validation χ², which is not divided by the points."""
        return False

    def _record(
        self,
        compression: Compression,
        draws: Sequence[ReplicaDraws],
        level1: Sequence[FloatArray],
        trained: Trained,
        device: torch.device,
    ) -> list[Replica]:
        inputs = compression.inputs
        all_curves = self._curves(inputs, draws, trained.parameters)
        predictions = inputs.predict(np.array([curves.pdf for curves in all_curves]))
        forms = ReplicaForms(compression, device)
        split_chi2 = np.empty((len(draws), 2))
        chi2_level1 = np.empty(len(draws))
        for own, run in inputs.by_covariance(draws):
            split_chi2[run] = forms.under(own).exact_chi2(draws[run], predictions[run], own.metric)
            chi2_level1[run] = own.metric.chi2_per_point((predictions[run] - level1[run]).T)

        replicas = []
        for k, (draw, curves) in enumerate(zip(draws, all_curves, strict=True)):
            chi2_training, chi2_validation = split_chi2[k]
            was_accepted = trained.best_epoch[k] != NO_EPOCH
            if not np.isfinite([chi2_level1[k], *curves.arc_lengths, *curves.small_x_sums]).all():
                status = vetoes.NOT_FINITE
            elif not was_accepted or self.misses_threshold(draw, chi2_validation):
                status = vetoes.NEVER_ACCEPTED
            else:
                status = vetoes.OK
            replica = Replica(
                pdf=curves.pdf,
                status=status,
                chi2_level1=float(chi2_level1[k]),
                chi2_training=_per_point(chi2_training, draw.training),
                chi2_validation=_per_point(chi2_validation, ~draw.training),
                training_sum=training_sum(draw.data, draw.training),
                best_epoch=int(trained.best_epoch[k]) if was_accepted else None,
                stop_epoch=int(trained.stop_epoch[k]),
                history=trained.history[k] / draw.training.sum(),
                arc_lengths=curves.arc_lengths,
                small_x_sums=curves.small_x_sums,
                alpha=draw.alpha,
                beta=draw.beta,
                parameters=trained.parameters[k],
            )
            replicas.append(replica)
        return replicas

    def _curves(
        self, inputs: FitInputs, draws: Sequence[ReplicaDraws], parameters: np.typing.NDArray[np.float32]
    ) -> list[_Curves]:
        if not inputs.has_pdfs:
            return [_Curves(values, np.zeros(0), np.zeros(0)) for values in self.pdfs(inputs, draws, parameters)]
        x = np.concatenate([inputs.x, vetoes.SMALL_X, vetoes.ARC_X])
        cuts = np.cumsum([len(inputs.x), len(vetoes.SMALL_X)])
        all_curves = []
        for values in self.pdfs_at(inputs, draws, parameters, x):
            on_grid, at_small_x, along_arc = np.split(values, cuts, axis=1)
            pdf = on_grid.astype(np.float32).astype(float).ravel()  # The training's precision halves the files.
            all_curves.append(_Curves(pdf, vetoes.arc_lengths(along_arc), vetoes.small_x_sums(at_small_x)))
        return all_curves


def _per_point(chi2: float, points: BoolArray) -> float | None:
    return float(chi2 / points.sum()) if points.any() else None
