"""The fast loss against the plain one."""

import numpy as np
import pytest
import torch

from multiclosure.fit import network, schedule
from multiclosure.fit.batched import BatchedLoss, single
from multiclosure.fit.plain import PlainLoss


def plain_gradient(plain, parameters, epoch):
    point = torch.tensor(parameters, dtype=torch.float64, requires_grad=True)
    return torch.autograd.grad(plain.training(point, epoch), point)[0].numpy()


def assert_same_tensors(fast, exact, layers, tolerance):
    cuts = np.cumsum(network.sizes(layers))[:-1]
    for ours, theirs in zip(np.split(fast, cuts), np.split(exact, cuts), strict=True):
        assert np.linalg.norm(ours - theirs) < tolerance * np.linalg.norm(theirs)


def test_fitted_replicas_have_the_exact_loss_and_gradient(fitted):
    parameters = np.array([row["parameters"] for row in fitted.rows])
    loss = BatchedLoss(fitted.compression, fitted.drawn, fitted.settings)
    loss.set_epoch(8000)
    fast = loss(single(parameters))
    for k, (replica, row) in enumerate(zip(fitted.drawn, fitted.rows, strict=True)):
        plain = PlainLoss(fitted.compression.problem, replica, fitted.settings)
        pdf = plain.pdf(torch.tensor(parameters[k], dtype=torch.float64))
        training, validation = (plain.chi2(pdf, training=part).item() for part in (True, False))
        assert fast.chi2_training[k].item() == pytest.approx(training, abs=0.1)
        assert fast.chi2_validation[k].item() == pytest.approx(validation, abs=0.1)
        assert fast.positivity[k].tolist() == pytest.approx([p.item() for p in plain.positivity(pdf, 0)], abs=1e-8)
        gradient = torch.cat(fast.gradients, dim=1)[k].numpy()
        assert_same_tensors(gradient, plain_gradient(plain, parameters[k], 8000), fitted.settings.layers, 1e-2)
        assert row["pdf"] == pytest.approx(pdf.numpy(), rel=1e-6)
        assert row["chi2_training"] * replica.training.sum() == pytest.approx(training, abs=1e-2)
        assert row["chi2_validation"] * (~replica.training).sum() == pytest.approx(validation, abs=1e-2)


@pytest.mark.parametrize("epoch", [0, 16_900])
def test_untrained_replicas_have_the_exact_penalties_and_gradient(consistent, epoch):
    """These break positivity and integrability, so that every term of the gradient is at work."""
    drawn, _ = consistent.fitter.draw((0, k) for k in range(3))
    settings = consistent.fitter.settings
    loss = BatchedLoss(consistent.compression, drawn, settings)
    loss.set_epoch(epoch)
    fast = loss(single([replica.parameters for replica in drawn]))
    for k, replica in enumerate(drawn):
        plain = PlainLoss(consistent.compression.problem, replica, settings)
        validation = plain.validation(torch.tensor(replica.parameters)).item()
        penalties = [p.item() for p in plain.positivity(plain.pdf(torch.tensor(replica.parameters)), 0)]
        assert max(penalties) > 1
        assert sorted(fast.positivity[k].tolist()) == pytest.approx(sorted(penalties), rel=1e-3, abs=1e-8)
        assert (fast.chi2_validation[k] + fast.positivity[k].sum()).item() == pytest.approx(validation, rel=1e-3)
        gradient = torch.cat(fast.gradients, dim=1)[k].numpy()
        assert_same_tensors(gradient, plain_gradient(plain, replica.parameters, epoch), settings.layers, 1e-3)


def test_multipliers_reach_their_maximum_at_the_last_epoch():
    values = [float(schedule.multiplier(184.8, 1e6, epoch, 17_000)) for epoch in (0, 99, 8500, 17_000)]
    assert values == pytest.approx([184.8, 184.8, np.sqrt(184.8e6), 1e6])
