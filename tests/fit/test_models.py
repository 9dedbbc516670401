"""The genetic fit and custom modules, on the network's loss."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from multiclosure.fit.objective import CPU, single
from multiclosure.jobs import replicas
from scipy import stats
from studies import ROOT

from multiclosure.closure.scenarios import Scenario
from multiclosure.errors import StudyError
from multiclosure.fit import custom, engine, genetic, network
from multiclosure.fit.plain import PlainLoss
from multiclosure.theory import grid

POLYNOMIAL = {"kind": "custom", "module": "model.py:Polynomial", "source": (ROOT / "config/polynomial.py").read_text()}


def drawn_for(model, inputs, count=2):
    fitter = replicas.Fitter({"seed": 1, "model": model}, inputs, Scenario(1.0))
    return fitter.draw((0, k) for k in range(count))[0], fitter.settings


class Given(PlainLoss):
    """The plain loss of a PDF, in place of a network's parameters."""

    def pdf(self, parameters):
        return parameters


def test_the_genetic_networks_are_as_stated_and_have_the_plain_loss(consistent, dis_inputs):
    drawn, settings = drawn_for({"kind": "genetic"}, dis_inputs)
    batch = genetic.GeneticBatch(consistent.compression, drawn, settings)
    pdfs = batch.pdfs(single([each.parameters for each in drawn]))
    first, second, third = np.split(drawn[1].parameters.reshape(8, 37)[5], [15, 33])
    values = np.array([grid.X, np.log(grid.X)])
    for layer in first.reshape(5, 3), second.reshape(3, 6):
        values = 1 / (1 + np.exp(-layer[:, :-1] @ values - layer[:, -1:]))
    t3 = (third[:3] @ values + third[3]) * network.preprocessing(drawn[1].alpha, drawn[1].beta, grid.X)[5]
    pdf = pdfs[1, 0].double().numpy().reshape(8, -1)
    assert pdf[5] == pytest.approx(t3, rel=1e-4)
    assert [(pdf[0] + pdf[1]) * grid.X @ grid.QUADRATURE, *pdf[2:5] @ grid.QUADRATURE] == pytest.approx(
        [1, 3, 1, 3], rel=1e-4
    )
    exact = Given(consistent.compression.problem, drawn[1], settings).training(pdfs[1, 0].double(), 500)
    assert batch.objective(pdfs, torch.tensor([500])).training()[1, 0].item() == pytest.approx(exact.item(), rel=1e-3)


@torch.no_grad()
def test_mutations_have_the_stated_rate_and_size_in_any_batch(consistent, dis_inputs):
    drawn, settings = drawn_for({"kind": "genetic", "mutants": 1000}, dis_inputs)
    breeder = genetic.Breeder(consistent.compression, drawn, settings)
    first = breeder.mutations()
    assert torch.equal(first[1], genetic.Breeder(consistent.compression, drawn[1:], settings).mutations()[0])
    by_node = (first != 0).view(-1, 37)[:, :15].view(-1, 5, 3)
    assert torch.equal(by_node.all(dim=2), by_node.any(dim=2))
    assert by_node.float().mean().item() == pytest.approx(0.05, abs=0.003)
    assert stats.kstest(first[first != 0], stats.uniform(-15, 30).cdf).pvalue > 1e-3
    breeder.epoch.fill_(99)
    later = breeder.mutations()
    assert later[later != 0].abs().log().mean().item() == pytest.approx(np.log(15) - 1 - np.log(100) / 2, abs=0.06)


@torch.no_grad()
def test_breeding_never_raises_the_loss(consistent, dis_inputs):
    drawn, settings = drawn_for({"kind": "genetic"}, dis_inputs)
    breeder, losses = genetic.Breeder(consistent.compression, drawn, settings), []
    for _ in range(60):
        losses.append(breeder.loss.objective(breeder.loss.pdfs(breeder.parameters), breeder.epoch).training()[:, 0])
        breeder.advance(1)
    losses = torch.stack(losses)
    assert (losses[1:] <= losses[:-1] * (1 + 1e-4)).all()
    assert (losses[-1] < losses[0] / 10).all()


def test_a_custom_module_has_the_plain_gradient(consistent, dis_inputs):
    drawn, settings = drawn_for(POLYNOMIAL | {"options": {"degree": 3}}, dis_inputs)
    assert len(drawn[0].parameters) == 8 * (2 + 4)
    assert not np.array_equal(drawn[0].parameters, drawn[1].parameters)
    batch = custom.CustomBatch(consistent.compression, drawn, settings)
    point = single([each.parameters for each in drawn]).requires_grad_()
    Given(consistent.compression.problem, drawn[1], settings).training(batch.pdfs(point)[1, 0].double(), 0).backward()
    found = torch.cat(batch(point, torch.tensor([0])).gradients, dim=1)
    assert (found[1] - point.grad[1]).norm() < 1e-3 * point.grad[1].norm()


FROZEN = """
import torch
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.size = torch.nn.Parameter(torch.ones(8, 1))
        self.register_buffer("power", 3 + torch.rand(8, 1))
    def forward(self, x):
        return self.size * x ** 0.5 * (1 - x) ** self.power
"""


def test_a_buffer_is_drawn_for_each_replica_and_not_trained(consistent, dis_inputs):
    drawn, settings = drawn_for({"kind": "custom", "module": "m.py:Model", "source": FROZEN, "epochs": 100}, dis_inputs)
    trained, start = (
        engine.train(consistent.compression, drawn, settings, CPU),
        np.float32([each.parameters for each in drawn]),
    )
    assert np.array_equal(trained.parameters[:, 8:], start[:, 8:])
    assert (start[0, 8:] != start[1, 8:]).all()
    assert (trained.parameters[:, 0] != 1).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("(8, 1)", "(7, 1)"), r"the shape \(7, 64\)"),
        (("class Model", "class Other"), "no attribute 'Model'"),
        (("def forward(self, x)", "def forward(self)"), "TypeError"),
        (("import torch", "import torch +"), "SyntaxError"),
    ],
)
def test_a_faulty_module_is_named(change, message):
    settings = replace(replicas.settings_of({}), kind="custom", module="Model", source=FROZEN.replace(*change))
    with pytest.raises(StudyError, match=f"mine.py.*{message}"):
        custom.check(settings, grid.X, (8, grid.NODES), "mine.py")
