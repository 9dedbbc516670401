"""The genetic fit and users' modules."""

import functools
import runpy

import numpy as np
import pytest
import torch
from fit_checks import GENETIC, NNPDF40, assert_close, changed
from scipy import stats
from studies import ROOT

from multiclosure.data.metric import Metric
from multiclosure.errors import StudyError
from multiclosure.fit import network, vetoes
from multiclosure.fit.devices import CPU
from multiclosure.fit.inputs import FitInputs
from multiclosure.fit.linear import posterior
from multiclosure.fit.loss import LossPlan
from multiclosure.fit.plain import PlainLoss
from multiclosure.fit.torch import custom, least_squares
from multiclosure.fit.torch.custom import ModuleFitter
from multiclosure.fit.torch.least_squares import LeastSquaresFitter
from multiclosure.theory import grid


def start(example, fitter, draws):
    return fitter.start(LossPlan.of(example.compression, fitter.settings), draws, CPU)


def parents(breeder):
    return breeder.model.pdfs(breeder.parameters[:, None])


def test_the_genetic_networks_are_as_stated_and_have_the_plain_loss(dis):
    draws = dis.draws(2, GENETIC)
    breeder = start(dis, GENETIC, draws)
    pdfs = parents(breeder)
    first, second, third = np.split(draws[1].parameters.reshape(8, 37)[5], [15, 33])
    values = np.array([grid.X, np.log(grid.X)])
    for layer in first.reshape(5, 3), second.reshape(3, 6):
        values = 1 / (1 + np.exp(-layer[:, :-1] @ values - layer[:, -1:]))
    t3 = (third[:3] @ values + third[3]) * network.preprocessing(draws[1].alpha, draws[1].beta, grid.X)[5]
    pdf = pdfs[1, 0].double().numpy().reshape(8, -1)
    assert pdf[5] == pytest.approx(t3, rel=1e-4)
    integrals = [(pdf[0] + pdf[1]) * grid.X @ grid.QUADRATURE, *pdf[2:5] @ grid.QUADRATURE]
    assert integrals == pytest.approx([1, 3, 1, 3], rel=1e-4)
    expected = PlainLoss(dis.inputs, draws[1], GENETIC.settings).training(pdfs[1, 0].double(), 500)
    assert breeder.loss(pdfs, torch.tensor([500])).training()[1, 0].item() == pytest.approx(expected.item(), rel=1e-3)


def test_mutations_have_the_stated_rate_and_size_in_any_batch(dis):
    fitter = changed(GENETIC, mutants=1000)
    draws = dis.draws(2, fitter)
    breeder = start(dis, fitter, draws)
    first = breeder.mutations()
    assert torch.equal(first[1], start(dis, fitter, draws[1:]).mutations()[0])
    by_unit = (first != 0).view(-1, 37)[:, :15].view(-1, 5, 3)
    assert torch.equal(by_unit.all(dim=2), by_unit.any(dim=2))
    assert by_unit.float().mean().item() == pytest.approx(0.05, abs=0.003)
    assert stats.kstest(first[first != 0], stats.uniform(-15, 30).cdf).pvalue > 1e-3
    breeder.epoch.fill_(99)
    later = breeder.mutations()
    assert later[later != 0].abs().log().mean().item() == pytest.approx(np.log(15) - 1 - np.log(100) / 2, abs=0.06)
    breeder.keep(torch.tensor([False, True]))
    assert torch.equal(breeder.mutations()[0], later[1])


def test_breeding_never_raises_the_loss(dis):
    breeder = start(dis, GENETIC, dis.draws(2, GENETIC))
    losses = []
    for _ in range(60):
        losses.append(breeder.loss(parents(breeder), breeder.epoch).training()[:, 0])
        breeder.advance(1)
    losses = torch.stack(losses)
    assert (losses[1:] <= losses[:-1] * (1 + 1e-4)).all()
    assert (losses[-1] < losses[0] / 10).all()


def test_a_custom_module_has_the_plain_gradient(dis):
    polynomial = functools.partial(runpy.run_path(ROOT / "config/polynomial.py")["Polynomial"], degree=3)
    fitter = ModuleFitter(polynomial, NNPDF40.settings, NNPDF40.optimiser)
    draws = dis.draws(2, fitter)
    assert len(draws[0].parameters) == 8 * (2 + 4)
    assert not np.array_equal(draws[0].parameters, draws[1].parameters)
    descent = start(dis, fitter, draws)
    parameters = descent.parameters.clone().requires_grad_()
    PlainLoss(dis.inputs, draws[1], fitter.settings).training(
        descent.model.pdfs(parameters)[1, 0].double(), 0
    ).backward()
    _, gradients = descent.evaluate()
    assert_close(torch.cat(gradients, dim=1)[1].numpy(), parameters.grad[1].numpy(), 1e-3)


class Powers(torch.nn.Module):
    def __init__(self, n_flavours=8):
        super().__init__()
        self.size = torch.nn.Parameter(torch.ones(n_flavours, 1))
        self.register_buffer("power", 3 + torch.rand(n_flavours, 1))

    def forward(self, x):
        return self.size * x**0.5 * (1 - x) ** self.power


def test_a_buffer_is_drawn_for_each_replica_and_not_trained(dis):
    fitter = ModuleFitter(Powers, changed(NNPDF40, epochs=100).settings, NNPDF40.optimiser)
    draws = dis.draws(2, fitter)
    first = np.float32([draw.parameters for draw in draws])
    trained = np.array([replica.parameters for replica in dis.fit(fitter, draws)])
    assert np.array_equal(trained[:, 8:], first[:, 8:])
    assert (first[0, 8:] != first[1, 8:]).all()
    assert (trained[:, 0] != 1).all()


class TakesNoX(Powers):
    def forward(self):
        return self.size


class KeepsAPlainNumber(Powers):
    def __init__(self):
        super().__init__()
        self.scale = 1 + torch.rand(1).item()

    def forward(self, x):
        return self.scale * super().forward(x)


class DropsOut(Powers):
    def forward(self, x):
        return torch.nn.functional.dropout(super().forward(x), training=self.training)


def cannot_be_loaded():
    raise SyntaxError("invalid syntax")


@pytest.mark.parametrize(
    ("make_module", "message"),
    [
        (functools.partial(Powers, n_flavours=7), r"Mine gives the shape \(7, 64\)"),
        (functools.partial(getattr, torch, "Mine"), "the model Mine fails with AttributeError: .* no attribute 'Mine'"),
        (TakesNoX, "the model Mine fails with TypeError"),
        (cannot_be_loaded, "the model Mine fails with SyntaxError"),
        (KeepsAPlainNumber, "Mine draws a value that is neither a parameter nor"),
        (DropsOut, "Mine behaves differently in training mode"),
    ],
)
def test_a_faulty_module_is_named(make_module, message):
    with pytest.raises(StudyError, match=rf"^mine\.py: {message}"):
        custom.check(make_module, grid.X, (8, grid.NODES), "mine.py: Mine")


class Identity(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.values = torch.nn.Parameter(torch.randn(4))

    def forward(self):
        return self.values


def test_least_squares_of_a_linear_module_is_the_linear_solution_in_any_batches(monkeypatch):
    monkeypatch.setattr(least_squares, "LARGEST_BATCH", 2)
    generator = np.random.default_rng(0)
    forward = generator.random((20, 4))
    covariance = 0.01 * np.eye(20) + 0.002
    none = np.zeros((0, 4))
    inputs = FitInputs(
        np.zeros(0), np.zeros(0), forward, np.zeros(0, int), none, Metric.of([(np.arange(20), covariance)]), [], none
    )
    level1 = forward @ [1, 2, 3, 4]
    fitter = LeastSquaresFitter(Identity, steps=100)
    draws = [fitter.draw(generator.normal(level1, 0.1), np.ones(20, bool), lambda _: generator) for _ in range(3)]
    done = []
    replicas = fitter.fit(inputs, draws, [level1] * 3, progress=done.append)
    assert done == [2, 3]
    for draw, replica in zip(draws, replicas, strict=True):
        assert replica.pdf == pytest.approx(posterior(forward, draw.data, covariance).mean, abs=1e-4)
        assert (replica.status, replica.chi2_validation) == (vetoes.OK, None)
    with pytest.raises(StudyError, match="no epochs to time"):
        fitter.benchmark(inputs, draws)
