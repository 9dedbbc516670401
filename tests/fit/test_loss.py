"""The torch trainer and the kernel against the plain loss, all with the same tolerances."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from fit_checks import assert_exact_when_untrained, assert_same_tensors, exact

from multiclosure.fit import network, schedule
from multiclosure.fit.forms import Forms
from multiclosure.fit.inputs import Settings
from multiclosure.fit.plain import PlainLoss


def test_fitted_replicas_have_the_exact_loss_and_gradient(fitted, engine):
    for drawn, row in zip(fitted.drawn, fitted.rows, strict=True):
        case = fitted.compression, replace(drawn, parameters=row["parameters"]), fitted.settings, 8000
        fast, slow = engine.evaluate(*case), exact(*case)
        assert fast[:2] == pytest.approx(slow[:2], abs=0.1)
        assert fast[2] == pytest.approx(slow[2], abs=1e-8)
        assert_same_tensors(fast[3], slow[3], fitted.settings.layers, 1e-2)


def test_what_is_recorded_of_a_replica_is_exact(fitted):
    for drawn, row in zip(fitted.drawn, fitted.rows, strict=True):
        plain = PlainLoss(fitted.compression.problem, drawn, fitted.settings)
        pdf = plain.pdf(torch.tensor(row["parameters"], dtype=torch.float64))
        assert row["pdf"] == pytest.approx(pdf.numpy(), rel=1e-6)
        for column, part in ("chi2_training", True), ("chi2_validation", False):
            count = np.count_nonzero(drawn.training == part)
            assert row[column] * count == pytest.approx(plain.chi2(pdf, training=part).item(), abs=1e-2)


@pytest.mark.parametrize(("replica", "epoch"), [(0, 0), (1, 16_900)])
def test_untrained_replicas_have_the_exact_penalties_and_gradient(consistent, engine, replica, epoch):
    (drawn,), _ = consistent.fitter.draw([(0, replica)])
    assert max(assert_exact_when_untrained(engine, consistent.compression, drawn, Settings(), epoch)[2]) > 1


@pytest.mark.parametrize("kept", ["linear", "products", "integrability"])
def test_each_penalty_has_the_exact_gradient_where_it_dominates(consistent, engine, kept):
    problem, ((drawn,), _) = consistent.compression.problem, consistent.fitter.draw([(0, 0)])
    vague = replace(
        problem,
        tables=problem.tables[-70:] * 1e-4,
        ratios=np.empty(0, int),
        denominators=problem.denominators[:0],
        covariance=[(np.arange(70), np.eye(70))],
        positivity=[each for each in problem.positivity if len(each.tables) == {"linear": 1, "products": 4}.get(kept)],
        integrability=problem.integrability[: 2 * (kept == "integrability")],
    )
    drawn = replace(drawn, data=np.zeros(70), training=drawn.training[-70:])
    case = type(consistent.compression)(vague), drawn, Settings(), 5000
    assert_same_tensors(engine.evaluate(*case)[3], exact(*case)[3], Settings.layers, 1e-3)


@pytest.mark.parametrize("layers", [(2, 8), (2, 1, 8), (2, 33, 7, 16, 8)], ids=str)
def test_any_layers_work_and_so_does_a_problem_with_no_ratio_or_constraint(consistent, bare, engine, layers):
    (drawn,), _ = consistent.fitter.draw([(0, 0)])
    parameters = np.random.default_rng(0).uniform(-0.1, 0.3, sum(network.sizes(layers)))
    assert_exact_when_untrained(engine, bare, replace(drawn, parameters=parameters), Settings(layers=layers), 0)


@pytest.mark.parametrize("activation", ["sigmoid", "relu"])
def test_other_activations_have_the_exact_loss_and_gradient(consistent, bare, engine, activation):
    (drawn,), _ = consistent.fitter.draw([(0, 0)])
    settings, rule = Settings(activation=activation), (bare.problem.x, bare.problem.quadrature)
    assert_exact_when_untrained(engine, bare, drawn, settings, 0)
    pdf = network.evaluate(settings.layers, drawn.parameters, (drawn.alpha, drawn.beta), rule, rule[0], activation)
    assert pdf.ravel() == pytest.approx(
        PlainLoss(bare.problem, drawn, settings).pdf(torch.tensor(drawn.parameters)).numpy()
    )


def test_adam_takes_the_steps_of_torchs(consistent, bare, engine):
    (drawn,), _ = consistent.fitter.draw([(0, 0)])
    settings = Settings(optimiser="adam", beta1=0.8, beta2=0.9, epsilon=1e-3, clip_norm=1e20, learning_rate=1e-4)
    steps, point = engine.steps(bare, drawn, settings), torch.tensor(drawn.parameters, requires_grad=True)
    optimiser = torch.optim.Adam([point], 1e-4, (0.8, 0.9), 1e-3)
    for _ in range(4):
        assert next(steps) == pytest.approx(point.detach().numpy(), abs=2e-6)
        optimiser.zero_grad()
        PlainLoss(bare.problem, drawn, settings).training(point, 0).backward()
        optimiser.step()


def test_the_first_steps_follow_the_stated_formulas(consistent, engine):
    """Clipping per tensor and Keras's Nadam, written out on the plain loss."""
    (replica,), _ = consistent.fitter.draw([(0, 0)])
    steps = engine.steps(consistent.compression, replica, Settings())
    m, v, product, before = 0, 0, 1, next(steps)
    for t in 1, 2, 3:
        gradient = exact(consistent.compression, replace(replica, parameters=before), Settings(), t - 1)[3]
        tensors = np.split(gradient, np.cumsum([50, 25, 500, 20, 160]))
        g = np.concatenate([tensor * 6.073e-6 / max(np.linalg.norm(tensor), 6.073e-6) for tensor in tensors])
        mu, mu_next = 0.9 * (1 - 0.96**t / 2), 0.9 * (1 - 0.96 ** (t + 1) / 2)
        product *= mu
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
        m_hat = mu_next * m / (1 - product * mu_next) + (1 - mu) * g / (1 - product)
        expected = before - 2.621e-3 * m_hat / (np.sqrt(v / (1 - 0.999**t)) + 1e-7)
        before = next(steps)
        assert before == pytest.approx(expected, abs=2e-6)


def test_a_gradient_whose_square_overflows_still_moves_the_replica(consistent, bare, engine):
    (drawn,), _ = consistent.fitter.draw([(0, 0)])
    steps = engine.steps(bare, replace(drawn, data=1e16 * drawn.data), Settings())
    assert np.abs(next(steps) - next(steps)).max() > 1e-3


def test_forms_set_up_together_equal_those_set_up_alone(consistent):
    """A GPU sets up many at once, and their validation sets need not be of one size."""
    drawn, _ = consistent.fitter.draw((0, k) for k in range(3))
    drawn[1] = replace(drawn[1], training=drawn[1].training | (np.arange(2576) % 7 == 0))
    forms = Forms(consistent.compression, torch.device("cpu"))
    alone = [torch.cat(part) for part in zip(*forms.of(drawn), strict=True)]
    forms.chunk = 3
    torch.testing.assert_close(list(next(forms.of(drawn))), alone, rtol=1e-7, atol=1e-6)


def test_multipliers_reach_their_maximum_at_the_last_epoch():
    assert schedule.stages(184.8, 1e6, 17_000)[[0, 85, -1]] == pytest.approx([184.8, np.sqrt(184.8e6), 1e6])
