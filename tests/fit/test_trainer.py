from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import integrate, stats

from multiclosure.fit import network, vetoes
from multiclosure.fit.batched import Evaluation
from multiclosure.fit.plain import PlainLoss
from multiclosure.fit.problem import Settings
from multiclosure.fit.trainer import Trainer, train
from multiclosure.jobs import replicas
from multiclosure.theory import grid


def test_the_first_steps_follow_the_stated_formulas(consistent):
    """Clipping per tensor and Keras's Nadam, written out on the plain loss."""
    (replica, other), _ = consistent.fitter.draw([(0, 0), (0, 1)])
    trainer = Trainer(consistent.compression, [replica, other], Settings())
    plain = PlainLoss(consistent.compression.problem, replica, Settings())
    m, v, product = 0, 0, 1
    for t in 1, 2, 3:
        before = trainer.parameters[0].double().requires_grad_()
        tensors = torch.autograd.grad(plain.training(before, t - 1), before)[0].split([50, 25, 500, 20, 160, 8])
        g = torch.cat([tensor * 6.073e-6 / max(tensor.norm(), 6.073e-6) for tensor in tensors]).numpy()
        mu, mu_next = 0.9 * (1 - 0.96**t / 2), 0.9 * (1 - 0.96 ** (t + 1) / 2)
        product *= mu
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
        m_hat = mu_next * m / (1 - product * mu_next) + (1 - mu) * g / (1 - product)
        expected = -2.621e-3 * m_hat / (np.sqrt(v / (1 - 0.999**t)) + 1e-7)
        trainer.step()
        assert (trainer.parameters[0] - before.detach()).numpy() == pytest.approx(expected, abs=2e-6)


def test_draws_do_not_depend_on_the_batch(consistent):
    (alone,), _ = consistent.fitter.draw([(3, 7)])
    (_, among, _), _ = consistent.fitter.draw([(0, 7), (3, 7), (3, 0)])
    for field, values in vars(alone).items():
        assert np.array_equal(values, getattr(among, field)), field


def test_first_weights_are_a_cut_normal():
    generator = np.random.default_rng(0)
    drawn = np.array([network.draw_parameters((2, 25, 20, 8), generator) for _ in range(100)])
    tensors = np.split(drawn, np.cumsum([50, 25, 500, 20, 160]), axis=1)
    for weights, fan in zip(tensors[::2], (27, 45, 28), strict=True):
        assert stats.kstest(weights.ravel() * 0.87963 / np.sqrt(2 / fan), stats.truncnorm(-2, 2).cdf).pvalue > 1e-3
    assert not np.hstack(tensors[1::2]).any()


def test_fitted_pdfs_obey_the_sum_rules_under_another_quadrature(fitted):
    for row in fitted.rows:

        def integrands(lnx, row=row):
            x, rule = np.exp([lnx]), (grid.X, grid.QUADRATURE)
            xf = network.evaluate(Settings.layers, row["parameters"], (row["alpha"], row["beta"]), rule, x)[:, 0]
            return np.array([x[0] * (xf[0] + xf[1]), *xf[2:5]])

        assert integrate.quad_vec(integrands, np.log(1e-9), 0, epsabs=1e-6)[0] == pytest.approx([1, 3, 1, 3], abs=1e-3)


def test_fitted_replicas_are_accepted_and_stop_by_the_rule(fitted):
    for row in fitted.rows:
        assert row["status"] == vetoes.OK
        assert row["best_epoch"] > 1000
        assert row["stop_epoch"] == min(row["best_epoch"] + 1700, 17_000)
        if fitted.arm.lam == 1:
            assert row["chi2_level1"] == pytest.approx(1, abs=0.12)


def test_a_level_0_fit_reproduces_the_truth(consistent, dis_inputs):
    drawn, _ = consistent.fitter.draw((0, k) for k in range(3))
    drawn = [replace(replica, data=dis_inputs.level0) for replica in drawn]
    rows = replicas.fit(consistent.compression, drawn, [dis_inputs.level0] * 3, Settings())
    print("Level-0 χ²/N:", [row["chi2_level1"] for row in rows])
    assert all(row["status"] == vetoes.OK and row["chi2_level1"] < 0.02 for row in rows)


def test_a_replica_that_diverges_does_not_hurt_its_batch(consistent):
    drawn, level1 = consistent.fitter.draw((0, k) for k in range(3))
    settings = Settings(epochs=100, warmup=0, chi2_threshold=np.inf, positivity_threshold=np.inf)
    broken = replace(drawn[1], parameters=np.zeros(763))  # its sum rules divide by zero
    rows = replicas.fit(consistent.compression, [drawn[0], broken, drawn[2]], level1, settings)
    assert [row["status"] for row in rows] == [vetoes.OK, vetoes.NOT_FINITE, vetoes.OK]
    for row, clean in zip(rows[::2], replicas.fit(consistent.compression, drawn, level1, settings)[::2], strict=True):
        assert row["chi2_training"] == pytest.approx(clean["chi2_training"], rel=0.05)


@pytest.mark.parametrize(
    ("chi2", "penalty", "best", "stop"),
    [
        (lambda e: 2 + abs(e - 400) / 1e4, lambda e: 0, 400, 570),
        (lambda e: 2 + e / 1e4, lambda e: 0, 101, 271),  # the warm-up
        (lambda e: 3 - e / 1e4, lambda e: 0, 1700, 1700),
        (lambda e: 3 - e / 1e4, lambda e: 2e-6 * (300 < e < 472), 300, 470),  # positivity is lost for too long
        (lambda e: 3 - e / 1e4, lambda e: 2e-6 * (300 < e < 470), 1700, 1700),
        (lambda e: 3.6, lambda e: 0, 0, 1700),  # never accepted
    ],
)
def test_the_stopping_rule(consistent, monkeypatch, chi2, penalty, best, stop):
    drawn, _ = consistent.fitter.draw([(0, 0)])
    count, seen = np.count_nonzero(~drawn[0].training), []

    def scripted(_, parameters):
        seen.append(parameters.clone())
        value, penalties = (torch.tensor([count * chi2(len(seen) - 1)]), torch.tensor([[0.0, penalty(len(seen) - 1)]]))
        return Evaluation(value, value, penalties, [torch.ones(1, 763)])

    monkeypatch.setattr("multiclosure.fit.batched.BatchedLoss.__call__", scripted)
    trained = train(consistent.compression, drawn, Settings(epochs=1700))
    assert (trained.best_epoch[0], trained.stop_epoch[0]) == (best, stop)
    assert np.array_equal(trained.parameters, seen[best or -1])
