"""Which epoch of a training is kept, and when the training stops.

Epoch e means the parameters after e steps. The rule uses only operators, and never branches on a value. So it judges
one replica in plain Python, many epochs in numpy, or a batch of replicas inside a CUDA graph.
"""

from typing import Any

import numpy as np

from multiclosure.arrays import BoolArray
from multiclosure.fit.settings import Settings

Number = Any
"""A number, or a numpy array or torch tensor of them."""

NO_EPOCH = 0
"""The best epoch of a replica that has had none accepted. Epoch 0 itself can never be."""


class StoppingRule:
    """Keep the epoch of lowest validation loss that obeys positivity, and stop when it has long gone unbeaten."""

    def __init__(self, settings: Settings) -> None:
        self.epochs = settings.epochs
        self.patience_epochs = max(round(settings.patience * settings.epochs), 1)
        self.warmup_epochs = round(settings.warmup * settings.epochs)
        self.positivity_threshold = settings.positivity_threshold
        self.chi2_threshold = settings.chi2_threshold

    def chi2_limit(self, training: BoolArray) -> float:
        """Return the validation χ² below which a replica with this mask (points,) may stop early."""
        return self.chi2_threshold * max(int(np.count_nonzero(~training)), 1)

    def validation_loss(self, chi2: Number, penalties: Number) -> Number:
        """Add the positivity sets' `penalties` (..., sets) to the validation `chi2` (...).

        As in n3fit, these penalties keep their first multiplier, so that all epochs are judged alike.
        """
        return chi2 + penalties.sum(-1)

    def obeys_positivity(self, penalties: Number) -> Number:
        """Say whether all the `penalties` (..., sets) are small enough."""
        return (penalties < self.positivity_threshold).all(-1)

    def accepts(self, epoch: Number, loss: Number, is_positive: Number, best_loss: Number, stop: Number) -> Number:
        """Say whether `epoch` becomes the best one.

        `loss` is its `validation_loss`, and `is_positive` whether it `obeys_positivity`. `best_loss` is the loss of the
        best epoch so far, and `stop` is the `stop_epoch` that follows from that one.
        """
        return is_positive & (loss < best_loss) & (epoch > self.warmup_epochs) & (epoch <= stop)

    def stop_epoch(self, best_epoch: Number, best_loss: Number, chi2_limit: Number) -> Number:
        """Return the last epoch of the training, unless a better one comes before it.

        That is `best_epoch` plus the patience if `best_loss` is below `chi2_limit`, and otherwise the full length. It
        is never more than the full length.
        """
        epochs_to_spare = self.epochs - self.patience_epochs - best_epoch
        stops_early = (best_loss < chi2_limit) & (epochs_to_spare > 0)
        return self.epochs - stops_early * epochs_to_spare
