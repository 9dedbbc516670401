"""The stopping rule in both back ends. The losses follow a script, and the weights of each epoch are noted."""

from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
import torch
from fit_checks import NNPDF40, changed, compiled, weights_of_each_epoch

from multiclosure.fit.devices import CPU
from multiclosure.fit.llvm import trainer
from multiclosure.fit.loss import LossPlan
from multiclosure.fit.stopping import StoppingRule

FITTER = changed(NNPDF40, epochs=1700)


class Script(NamedTuple):
    chi2: Callable
    """The validation χ² per point, by epoch."""
    breaks_positivity: Callable
    best: int
    stop: int

    def penalties(self, epoch):
        return [0.0, 2e-6 if self.breaks_positivity(epoch) else 0.0]


SCRIPTS = {
    "a minimum": Script(lambda e: 2 + abs(e - 400) / 1e4, lambda e: False, 400, 570),
    "the warm-up": Script(lambda e: 2 + e / 1e4, lambda e: False, 101, 271),
    "better to the end": Script(lambda e: 3 - e / 1e4, lambda e: False, 1700, 1700),
    "positivity lost for too long": Script(lambda e: 3 - e / 1e4, lambda e: 300 < e < 472, 300, 470),
    "positivity back in time": Script(lambda e: 3 - e / 1e4, lambda e: 300 < e < 470, 1700, 1700),
    "always above the threshold": Script(lambda e: 3.6 + abs(e - 400) / 1e4, lambda e: False, 400, 1700),
    "below the threshold at last": Script(lambda e: 3.6 - abs(e - 150) / 5e3, lambda e: e > 800, 800, 970),
    "never accepted": Script(lambda e: 2.0, lambda e: True, 0, 1700),
}


@pytest.fixture(scope="module")
def in_torch(dis):
    """Train one batch that has a replica for each script. Return the outcome, and the weights by replica and epoch."""
    scripts = list(SCRIPTS.values())
    draw = dis.draw()
    n_validation = int(np.count_nonzero(~draw.training))
    descent = FITTER.start(LossPlan.of(dis.compression, FITTER.settings), [draw] * len(scripts), CPU)
    seen = {}

    def scripted_loss():
        epoch = int(descent.epoch)
        training = descent.positions.tolist()
        seen.update(
            {(k, epoch): weights for k, weights in zip(training, descent.parameters.numpy().copy(), strict=True)}
        )
        chi2 = torch.tensor([[[0.0, n_validation * scripts[k].chi2(epoch)]] for k in training])
        penalties = torch.tensor([[scripts[k].penalties(epoch)] for k in training])
        return SimpleNamespace(chi2=chi2, penalties=penalties), [torch.ones_like(descent.parameters)]

    descent.evaluate = scripted_loss
    return descent.train(), seen


@pytest.mark.parametrize("name", SCRIPTS)
def test_the_rule_in_torch(in_torch, name):
    trained, seen = in_torch
    script = SCRIPTS[name]
    k = list(SCRIPTS).index(name)
    assert (trained.best_epoch[k], trained.stop_epoch[k]) == (script.best, script.stop)
    assert np.array_equal(trained.parameters[k], seen[k, script.best or script.stop])


@pytest.mark.parametrize("name", SCRIPTS)
def test_the_rule_in_the_kernel(dis, monkeypatch, name):
    script = SCRIPTS[name]
    kernel = compiled(dis.compression, FITTER)
    kernel.load(dis.draw())
    n_validation = np.count_nonzero(~kernel.draw.training)
    run = kernel.run
    seen = {}

    def scripted_run(first, count):
        stretch = run(first, count)
        at_end = kernel.snapshot()
        kernel.restore(stretch.state)
        seen.update(weights_of_each_epoch(kernel, first, count))
        kernel.restore(at_end)
        epochs = np.arange(first, first + count)
        chi2 = np.array([n_validation * script.chi2(epoch) for epoch in epochs])
        penalties = np.array([script.penalties(epoch) for epoch in epochs])
        return replace(stretch, candidates=epochs, chi2_validation=chi2, penalties=penalties)

    monkeypatch.setattr(kernel, "run", scripted_run)
    outcome = trainer.train_loaded(kernel, StoppingRule(FITTER.settings))
    assert (outcome.best_epoch, outcome.stop_epoch) == (script.best, script.stop)
    assert np.array_equal(kernel.parameters, seen[script.best or script.stop])


def test_the_kernel_skips_only_epochs_that_break_positivity(dis, record_every_epoch):
    kernel = compiled(dis.compression, NNPDF40)

    def candidates_and_positive_epochs():
        kernel.load(dis.draw())
        stretches = [kernel.run(first, 100) for first in range(0, 12_000, 100)]
        candidates = np.concatenate([stretch.candidates for stretch in stretches])
        penalties = np.concatenate([stretch.penalties for stretch in stretches])
        return len(candidates), candidates[(penalties < 1e-6).all(axis=1)].tolist()

    n_candidates, positive = candidates_and_positive_epochs()
    record_every_epoch(kernel)
    assert candidates_and_positive_epochs() == (12_000, positive)
    assert 0 < len(positive) <= n_candidates < 12_000
