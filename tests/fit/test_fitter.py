from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import integrate, stats
from torch.fx.experimental.proxy_tensor import make_fx

from multiclosure import plan
from multiclosure.fit import engine, network, vetoes
from multiclosure.fit.batched import Evaluation
from multiclosure.fit.inputs import Settings
from multiclosure.fit.kernel.trainer import Kernel
from multiclosure.fit.objective import CPU
from multiclosure.fit.plain import PlainLoss
from multiclosure.fit.trainer import Trainer
from multiclosure.jobs import replicas
from multiclosure.theory import grid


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


def test_the_history_is_the_training_chi2(consistent, either):
    drawn, _ = consistent.fitter.draw([(0, 0)])
    trained = engine.train(
        consistent.compression, drawn, replace(LENIENT, epochs=200, learning_rate=0, patience=1), CPU
    )
    plain = PlainLoss(consistent.compression.problem, drawn[0], LENIENT)
    expected = plain.chi2(plain.pdf(torch.tensor(drawn[0].parameters)), training=True).item()
    assert trained.history[0, 0] == pytest.approx(expected, rel=1e-3)


def test_a_level_0_fit_reproduces_the_truth(consistent, dis_inputs):
    drawn, _ = consistent.fitter.draw((0, k) for k in range(3))
    drawn = [replace(replica, data=dis_inputs.level0) for replica in drawn]
    rows = replicas.fit(consistent.compression, drawn, [dis_inputs.level0] * 3, Settings())
    print("Level-0 χ²/N:", [row["chi2_level1"] for row in rows])
    assert all(row["status"] == vetoes.OK and row["chi2_level1"] < 0.02 for row in rows)


LENIENT = Settings(epochs=100, warmup=0, chi2_threshold=np.inf, positivity_threshold=1e30)


@pytest.fixture(params=["kernel", "torch"])
def either(request, monkeypatch):
    """Make the engine choose this one."""
    monkeypatch.setattr(engine, "has_kernel", lambda *_: request.param == "kernel")
    return request.param


def test_a_replica_that_diverges_does_not_hurt_its_batch(consistent, either):
    drawn, level1 = consistent.fitter.draw((0, k) for k in range(3))
    broken = replace(drawn[1], parameters=np.zeros(763))  # its sum rules divide by zero
    rows = replicas.fit(consistent.compression, [drawn[0], broken, drawn[2]], level1, LENIENT)
    assert [row["status"] for row in rows] == [vetoes.OK, vetoes.NOT_FINITE, vetoes.OK]
    for row, clean in zip(rows[::2], replicas.fit(consistent.compression, drawn, level1, LENIENT)[::2], strict=True):
        assert row["chi2_training"] == pytest.approx(clean["chi2_training"], rel=0.05)


def test_the_kernel_gives_a_replica_the_same_bits_in_any_job(consistent):
    drawn, _ = consistent.fitter.draw((0, k) for k in range(3))
    among, alone = (engine.train(consistent.compression, each, LENIENT, CPU) for each in (drawn, drawn[2:]))
    assert np.array_equal(among.parameters[2], alone.parameters[0])


def test_a_job_larger_than_a_batch_keeps_its_order(consistent, monkeypatch):
    drawn, _ = consistent.fitter.draw((0, k) for k in range(3))
    monkeypatch.setattr(engine, "has_kernel", lambda *_: False)
    monkeypatch.setattr(engine, "CPU_BATCH", 2)
    trained = engine.train(consistent.compression, drawn, replace(LENIENT, learning_rate=0), CPU)
    assert np.array_equal(trained.parameters, np.float32([each.parameters for each in drawn]))


def test_a_batch_is_sized_to_the_free_memory(consistent):
    drawn, _ = consistent.fitter.draw([(0, 0)])
    held = 2 * Trainer(consistent.compression, drawn, Settings()).loss.objective.matrices.nbytes
    assert 0.5 < engine.batch_size(consistent.compression, Settings(), 16 * 2**30) * held / (16 * 2**30) < 0.8
    assert engine.batch_size(consistent.compression, Settings(), 0) == 1


@torch.no_grad()
def test_one_recorded_step_serves_for_every_step(consistent):
    """What a CUDA graph needs. Tracing fails if a step reads a tensor's value, and the trace goes wrong if a step
    keeps anything outside its tensors, across the end of the warm-up and a rise of the multipliers."""
    drawn, _ = consistent.fitter.draw((0, k) for k in range(2))
    eager, traced = (Trainer(consistent.compression, drawn, replace(LENIENT, epochs=200, warmup=0.1)) for _ in range(2))
    graph = make_fx(lambda: traced.step())()
    for _ in range(119):
        graph()
    eager.advance(120)
    assert eager.best_epoch.min() > 20
    for name in "epoch", "parameters", "best", "best_epoch":
        assert torch.equal(getattr(eager, name), getattr(traced, name)), name


def test_the_fitting_method_is_pinned(consistent, dis_inputs):
    """If a change moves these numbers, it changes fits: raise plan.METHOD, then write the new numbers here."""
    drawn, level1 = consistent.fitter.draw([(0, 0)])
    (row,) = replicas.fit(consistent.compression, drawn, level1, replace(LENIENT, epochs=10))
    found = dis_inputs.level0.sum(), np.abs(drawn[0].data[drawn[0].training]).sum(), row["chi2_training"]
    assert (plan.METHOD, found) == (6, pytest.approx((2120.422, 1668.120, 26.6173), rel=1e-4))
    pinned = {"epochs": 17_000, "patience": 0.1, "warmup": 1 / 17, "chi2_threshold": 3.5, "positivity_threshold": 1e-6}
    pinned |= {"layers": (2, 25, 20, 8), "learning_rate": 2.621e-3, "clip_norm": 6.073e-6, "positivity_start": 184.8}
    assert replicas.settings_of({}) == Settings() == Settings(**pinned, integrability_start=10, integrability_end=100)


@pytest.mark.parametrize(
    ("chi2", "penalty", "best", "stop"),
    [
        (lambda e: 2 + abs(e - 400) / 1e4, lambda e: 0, 400, 570),
        (lambda e: 2 + e / 1e4, lambda e: 0, 101, 271),  # the warm-up
        (lambda e: 3 - e / 1e4, lambda e: 0, 1700, 1700),
        (lambda e: 3 - e / 1e4, lambda e: 2e-6 * (300 < e < 472), 300, 470),  # positivity is lost for too long
        (lambda e: 3 - e / 1e4, lambda e: 2e-6 * (300 < e < 470), 1700, 1700),
        (lambda e: 3.6 + abs(e - 400) / 1e4, lambda e: 0, 400, 1700),  # above the threshold, so it never stops early
        (lambda e: 3.6 - abs(e - 150) / 5e3, lambda e: 2e-6 * (e > 800), 800, 970),  # below it at last
        (lambda e: 2.0, lambda e: 2e-6, 0, 1700),  # never accepted
    ],
)
def test_the_stopping_rule(consistent, either, monkeypatch, chi2, penalty, best, stop):
    """The losses follow a script, and each epoch's parameters are noted."""
    drawn, _ = consistent.fitter.draw([(0, 0)])
    count, seen = np.count_nonzero(~drawn[0].training), {}

    def scripted_loss(_, parameters, epoch):
        seen[e := int(epoch)] = parameters[0].numpy().copy()
        value = torch.tensor([count * chi2(e)])
        return Evaluation(value, value, torch.tensor([[0.0, penalty(e)]]), [torch.ones(1, 763)])

    def scripted_advance(kernel, first, steps):
        for e in range(first, first + steps):
            seen[e] = kernel.parameters
            kernel.step.advance(e, 1)
        epochs = np.arange(first, first + steps)
        return epochs, np.array([count * chi2(e) for e in epochs]), np.array([[0.0, penalty(e)] for e in epochs])

    monkeypatch.setattr("multiclosure.fit.batched.NetworkBatch.__call__", scripted_loss)
    monkeypatch.setattr("multiclosure.fit.kernel.trainer.Kernel.advance", scripted_advance)
    trained = engine.train(consistent.compression, drawn, Settings(epochs=1700), CPU)
    assert (trained.best_epoch[0], trained.stop_epoch[0]) == (best, stop)
    assert np.array_equal(trained.parameters[0], seen[best or stop])


def test_the_kernel_skips_only_epochs_that_break_positivity(consistent):
    (drawn,), _ = consistent.fitter.draw([(0, 0)])
    kernel, found = Kernel(consistent.compression, Settings()), []
    for floor in kernel.step.floor[0], -np.inf:
        kernel.step.floor[0] = floor
        kernel.load(drawn)
        epochs, _, penalties = map(
            np.concatenate, zip(*(kernel.advance(e, 100) for e in range(0, 12_000, 100)), strict=True)
        )
        found.append((len(epochs), epochs[(penalties < 1e-6).all(axis=1)].tolist()))
    assert found[0][1] == found[1][1] != []
    assert found[0][0] < found[1][0] == 12_000
