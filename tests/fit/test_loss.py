"""Both back ends against the plain loss, all with the same tolerances."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from fit_checks import (
    NNPDF40,
    assert_close,
    assert_exact_when_untrained,
    assert_same_tensors,
    changed,
    exact,
    with_one_penalty,
)

from multiclosure.data.metric import Metric
from multiclosure.fit import network, schedule
from multiclosure.fit.devices import CPU
from multiclosure.fit.forms import Forms, LargeForms
from multiclosure.fit.plain import PlainLoss

ADAM = changed(NNPDF40, name="adam", beta1=0.8, beta2=0.9, epsilon=1e-3, clip_norm=1e20, learning_rate=1e-4)


def test_fitted_replicas_have_the_exact_loss_and_gradient(fitted, back_end):
    for draw, _ in fitted.at_their_best():
        case = fitted.example.compression, fitted.fitter, draw, 8000
        found = back_end.evaluate(*case)
        expected = exact(*case)
        assert found.chi2 == pytest.approx(expected.chi2, abs=0.1)
        assert found.penalties == pytest.approx(expected.penalties, abs=1e-8)
        assert_same_tensors(found.gradient, expected.gradient, fitted.fitter.layers, 1e-2)


def test_what_is_recorded_of_a_replica_is_exact(fitted):
    for draw, replica in fitted.at_their_best():
        plain = PlainLoss(fitted.example.inputs, draw, fitted.fitter.settings)
        architecture = fitted.fitter.architecture(fitted.example.inputs)
        pdf = plain.network_pdf(architecture, torch.tensor(replica.parameters, dtype=torch.float64))
        assert replica.pdf == pytest.approx(pdf.numpy(), rel=1e-6)
        recorded = replica.chi2_training * draw.training.sum(), replica.chi2_validation * (~draw.training).sum()
        assert recorded == pytest.approx(exact(fitted.example.compression, fitted.fitter, draw, 8000).chi2, abs=1e-2)


@pytest.mark.parametrize(("replica", "epoch"), [(0, 0), (1, 16_900)])
def test_untrained_replicas_have_the_exact_penalties_and_gradient(dis, back_end, replica, epoch):
    case = dis.compression, NNPDF40, dis.draw(0, replica), epoch
    assert_exact_when_untrained(back_end, *case)
    assert exact(*case).penalties.max() > 1


def test_inputs_may_have_no_ratio_and_no_constraint(bare, back_end):
    assert_exact_when_untrained(back_end, bare.compression, ADAM, bare.draw(), 0)


@pytest.fixture(scope="module")
def few_points(dis):
    return dis.rows["HERA_NC_318GEV_EP-SIGMARED"][-70:]


@pytest.fixture(scope="module")
def vague(bare, few_points):
    """The compression of a few points that say almost nothing."""
    covariance = Metric.of([(np.arange(70), np.eye(70))])
    return NNPDF40.compress(replace(bare.inputs, tables=bare.inputs.tables[few_points] * 1e-4, covariance=covariance))


@pytest.mark.parametrize("kind", ["linear", "products", "integrability"])
def test_each_penalty_has_the_exact_gradient_where_it_dominates(dis, vague, few_points, torch_back_end, kind):
    """`test_stages.py` does the same for the kernel."""
    constraints = with_one_penalty(dis.inputs, kind)
    compression = copy.copy(vague)
    compression.inputs = replace(
        vague.inputs, positivity=constraints.positivity, integrability=constraints.integrability
    )
    draw = replace(dis.draw(), data=np.zeros(70), training=dis.draw().training[few_points])
    case = compression, NNPDF40, draw, 5000
    assert_same_tensors(torch_back_end.evaluate(*case).gradient, exact(*case).gradient, NNPDF40.layers, 1e-3)


@pytest.mark.parametrize("hidden_layers", [(), (1,), (33, 7, 16)], ids=str)
def test_any_layers_have_the_exact_loss_and_gradient(bare, torch_back_end, hidden_layers):
    """`test_stages.py` does the same for the kernel."""
    fitter = changed(NNPDF40, hidden_layers=hidden_layers)
    parameters = np.random.default_rng(0).uniform(-0.1, 0.3, sum(network.sizes(fitter.layers)))
    assert_exact_when_untrained(
        torch_back_end, bare.compression, fitter, replace(bare.draw(), parameters=parameters), 0
    )


@pytest.mark.parametrize("activation", ["sigmoid", "relu"])
def test_other_activations_have_the_exact_loss_and_gradient(bare, torch_back_end, activation):
    """`test_stages.py` does the same for the kernel."""
    fitter = changed(NNPDF40, activation=activation)
    draw = bare.draw()
    assert_exact_when_untrained(torch_back_end, bare.compression, fitter, draw, 0)
    plain = PlainLoss(bare.inputs, draw, fitter.settings)
    expected = plain.network_pdf(fitter.architecture(bare.inputs), torch.tensor(draw.parameters)).numpy()
    assert fitter.pdfs(bare.inputs, [draw], draw.parameters[None])[0] == pytest.approx(expected)


def test_adam_takes_the_steps_of_torchs(bare, back_end):
    draw = bare.draw()
    steps = back_end.steps(bare.compression, ADAM, draw)
    parameters = torch.tensor(draw.parameters)
    optimiser = torch.optim.Adam([parameters], lr=1e-4, betas=(0.8, 0.9), eps=1e-3)
    for _ in range(4):
        assert next(steps) == pytest.approx(parameters.numpy(), abs=2e-6)
        gradient = exact(bare.compression, ADAM, replace(draw, parameters=parameters.numpy()), 0).gradient
        parameters.grad = torch.tensor(gradient)
        optimiser.step()


def test_the_first_steps_follow_the_stated_formulas(dis, back_end):
    """Clipping per tensor and Keras's Nadam are written out here, on the plain loss."""
    draw = dis.draw()
    steps = back_end.steps(dis.compression, NNPDF40, draw)
    m = v = 0
    product = 1
    weights = next(steps)
    for t in 1, 2, 3:
        gradient = exact(dis.compression, NNPDF40, replace(draw, parameters=weights), t - 1).gradient
        tensors = np.split(gradient, np.cumsum([50, 25, 500, 20, 160]))
        g = np.concatenate([tensor * 6.073e-6 / max(np.linalg.norm(tensor), 6.073e-6) for tensor in tensors])
        mu = 0.9 * (1 - 0.96**t / 2)
        mu_next = 0.9 * (1 - 0.96 ** (t + 1) / 2)
        product *= mu
        m = 0.9 * m + 0.1 * g
        v = 0.999 * v + 0.001 * g**2
        m_hat = mu_next * m / (1 - product * mu_next) + (1 - mu) * g / (1 - product)
        expected = weights - 2.621e-3 * m_hat / (np.sqrt(v / (1 - 0.999**t)) + 1e-7)
        weights = next(steps)
        assert weights == pytest.approx(expected, abs=2e-6)


def test_a_gradient_whose_square_overflows_still_moves_the_replica(dis, back_end):
    draw = replace(dis.draw(), data=1e16 * dis.draw().data)
    assert np.abs(exact(dis.compression, NNPDF40, draw, 0).gradient).max() ** 2 > float(np.finfo(np.float32).max)
    steps = back_end.steps(dis.compression, NNPDF40, draw)
    assert np.abs(next(steps) - next(steps)).max() > 1e-3


def test_forms_set_up_together_equal_those_set_up_alone(dis):
    """A GPU sets up many at once, and their validation sets need not be of one size, or have any point."""
    draws = dis.draws(3)
    draws[1] = replace(draws[1], training=draws[1].training | (np.arange(2576) % 7 == 0))
    rows, _ = dis.inputs.covariance.blocks[0]
    draws = [replace(draw, training=draw.training | np.isin(np.arange(2576), rows)) for draw in draws]
    forms = Forms(dis.compression, CPU)
    alone = [torch.cat(part) for part in zip(*forms.of(draws), strict=True)]
    forms.chunk_size = 3
    torch.testing.assert_close(list(next(forms.of(draws))), alone, rtol=1e-7, atol=1e-6)


def test_multipliers_reach_their_maximum_at_the_last_epoch():
    assert schedule.stages(184.8, 1e6, 17_000)[[0, 85, -1]] == pytest.approx([184.8, np.sqrt(184.8e6), 1e6])


def test_very_large_blocks_have_the_same_forms_without_their_matrices(dis):
    draws = dis.draws(1)
    usual, large = (maker(dis.compression, CPU) for maker in (Forms, LargeForms))
    ((_, expected),), ((_, found),) = usual.of(draws), large.of(draws)
    assert_close(found.numpy(), expected.numpy(), 1e-9)
    assert found[0, :, -1, -1].numpy() == pytest.approx(expected[0, :, -1, -1].numpy(), rel=1e-8)
    about = draws, dis.level0[None], dis.inputs.metric
    assert large.exact_chi2(*about) == pytest.approx(usual.exact_chi2(*about), rel=1e-8)
