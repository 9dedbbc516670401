"""Whole fits of the network, through the interface that every fitter has."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from fit_checks import GENETIC, LENIENT, NNPDF40, changed, exact
from scipy import integrate, stats
from torch.fx.experimental.proxy_tensor import make_fx

from multiclosure import Network
from multiclosure.errors import StudyError
from multiclosure.fit import network, portable, vetoes
from multiclosure.fit.devices import CPU
from multiclosure.fit.loss import LossPlan
from multiclosure.fit.torch import batches

either_back_end = pytest.mark.parametrize("use_kernel", [True, False], ids=["kernel", "torch"])

FROZEN = changed(LENIENT, epochs=200, learning_rate=0, patience=1)


def test_planning_and_analysis_can_import_their_part_without_torch():
    light = "settings inputs replica vetoes chi2 linear functions network schedule sum_rules stopping"
    imports = "; ".join(f"import multiclosure.fit.{name}" for name in light.split())
    script = f"import sys; {imports}; print(sorted({{'torch', 'llvmlite', 'pydantic', 'scipy'}} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


def test_exponents_and_weights_each_come_from_their_own_stream():
    seeds = {"exponents": 1, "weights": 2}
    draw = NNPDF40.draw(np.ones(3), np.ones(3, bool), lambda purpose: np.random.default_rng(seeds[purpose]))
    assert np.array_equal([draw.alpha, draw.beta], network.draw_exponents(network.EXPONENTS, np.random.default_rng(1)))
    assert np.array_equal(draw.parameters, network.draw_parameters((2, 25, 20, 8), np.random.default_rng(2)))


def test_draws_do_not_depend_on_the_batch(dis):
    alone = dis.draw(3, 7)
    _, among, _ = (dis.draw(fit, replica) for fit, replica in [(0, 7), (3, 7), (3, 0)])
    for field, values in vars(alone).items():
        assert np.array_equal(values, getattr(among, field)), field


def test_first_weights_are_a_cut_normal():
    generator = np.random.default_rng(0)
    drawn = np.array([NNPDF40.draw_parameters(generator) for _ in range(100)])
    tensors = np.split(drawn, np.cumsum([50, 25, 500, 20, 160]), axis=1)
    for weights, fan in zip(tensors[::2], (27, 45, 28), strict=True):
        assert stats.kstest(weights.ravel() * 0.87963 / np.sqrt(2 / fan), stats.truncnorm(-2, 2).cdf).pvalue > 1e-3
    assert not np.hstack(tensors[1::2]).any()


def test_fitted_pdfs_obey_the_sum_rules_under_another_quadrature(fitted):
    for draw, _ in fitted.at_their_best():

        def integrands(lnx, draw=draw):
            x = np.exp([lnx])
            xf = fitted.fitter.pdfs_at(fitted.example.inputs, [draw], draw.parameters[None], x)[0][:, 0]
            return np.array([x[0] * (xf[0] + xf[1]), *xf[2:5]])

        assert integrate.quad_vec(integrands, np.log(1e-9), 0, epsabs=1e-6)[0] == pytest.approx([1, 3, 1, 3], abs=1e-3)


def test_fitted_replicas_are_accepted_and_stop_by_the_rule(fitted):
    for replica in fitted.replicas:
        assert replica.status == vetoes.OK
        assert replica.best_epoch > 1000
        assert replica.stop_epoch == min(replica.best_epoch + 1700, 17_000)


def test_replicas_of_consistent_data_fit_them(fitted_dis):
    assert [replica.chi2_level1 for replica in fitted_dis.replicas] == pytest.approx([1] * 4, abs=0.12)


def test_a_level_0_fit_reproduces_the_truth(dis):
    draws = [replace(draw, data=dis.level0) for draw in dis.draws(3)]
    for replica in dis.fit(NNPDF40, draws, [dis.level0] * 3):
        assert replica.status == vetoes.OK
        assert replica.chi2_level1 < 0.02


@either_back_end
def test_the_history_is_the_training_chi2(dis, use_kernel):
    draw = dis.draw()
    (replica,) = dis.fit(changed(FROZEN, use_kernel=use_kernel), [draw])
    expected, _ = exact(dis.compression, NNPDF40, draw, 0).chi2
    assert replica.history * draw.training.sum() == pytest.approx([expected] * 2, rel=1e-3)


@either_back_end
def test_a_replica_that_diverges_does_not_hurt_its_batch(dis, use_kernel):
    fitter = changed(LENIENT, use_kernel=use_kernel)
    draws = dis.draws(3)
    broken = replace(draws[1], parameters=np.zeros(763))  # Its sum rules divide by zero.
    done = []
    replicas = dis.fit(fitter, [draws[0], broken, draws[2]], progress=done.append)
    assert [replica.status for replica in replicas] == [vetoes.OK, vetoes.NOT_FINITE, vetoes.OK]
    assert done == sorted(done)
    assert done[0] < done[-1] == 3
    for replica, clean in zip(replicas[::2], dis.fit(fitter, draws)[::2], strict=True):
        assert replica.chi2_training == pytest.approx(clean.chi2_training, rel=0.05)


@pytest.mark.parametrize(("vetoes_replicas", "status"), [(True, vetoes.NEVER_ACCEPTED), (False, vetoes.OK)])
def test_a_replica_above_the_threshold_is_vetoed_only_if_the_settings_say_so(dis, vetoes_replicas, status):
    fitter = changed(LENIENT, epochs=5, chi2_threshold=3.5, chi2_threshold_vetoes=vetoes_replicas, use_kernel=False)
    (replica,) = dis.fit(fitter, dis.draws(1))
    assert replica.chi2_validation > 3.5
    assert replica.status == status


def test_the_kernel_gives_a_replica_the_same_bits_in_any_job(dis):
    draws = dis.draws(3)
    *_, among = dis.fit(LENIENT, draws)
    (alone,) = LENIENT.fit(dis.inputs, draws[2:], [dis.level1(0)])  # This makes its own compression and kernel.
    assert np.array_equal(among.parameters, alone.parameters)


def test_a_job_larger_than_a_batch_keeps_its_order(dis, monkeypatch):
    monkeypatch.setattr(batches, "CPU_BATCH", 2)
    draws = dis.draws(3)
    done = []
    replicas = dis.fit(changed(LENIENT, learning_rate=0, use_kernel=False), draws, progress=done.append)
    assert np.array_equal([replica.parameters for replica in replicas], np.float32([draw.parameters for draw in draws]))
    assert done == [2, 3]


def test_a_batch_is_sized_to_the_free_memory(dis):
    trainer = NNPDF40.start(LossPlan.of(dis.compression, NNPDF40.settings), dis.draws(1), CPU)
    held = 2 * trainer.loss.matrices.nbytes
    floats = NNPDF40.working_floats(dis.inputs)
    assert 0.5 < batches.size_for_memory(dis.compression, dis.draws, floats, 16 * 2**30) * held / (16 * 2**30) < 0.8
    assert batches.size_for_memory(dis.compression, dis.draws, floats, 0) == 1


SHORT = changed(LENIENT, epochs=200, warmup=0.1)


@pytest.mark.parametrize(
    ("example", "fitter"),
    [
        ("dis", SHORT),
        ("mixed", SHORT),
        ("mixed41", replace(SHORT, exponents=Network(preset="nnpdf41").exponents, scaling_points=5)),
        ("dis", replace(GENETIC, settings=SHORT.settings, mutants=3)),
    ],
    ids=["dis", "hadronic", "nnpdf41", "genetic"],
)
@torch.no_grad()
def test_one_recorded_step_serves_for_every_step(request, example, fitter):
    """This is what a CUDA graph needs.

    Tracing fails if a step reads a tensor's value. The trace goes wrong if a step keeps anything outside its tensors,
    across the end of the warm-up and a rise of the multipliers. A tensor made from the host's data would show in it.
    """
    example = request.getfixturevalue(example)
    plan = LossPlan.of(example.compression, fitter.settings)
    eager, traced = (fitter.start(plan, example.draws(2, fitter), CPU) for _ in range(2))
    graph = make_fx(lambda: traced.step())()
    assert "lift_fresh" not in graph.code
    for _ in range(119):
        graph()
    eager.advance(120)
    assert eager.best_epoch.min() > 20
    for name in "epoch", "parameters", "best_parameters", "best_epoch":
        assert torch.equal(getattr(eager, name), getattr(traced, name)), name


def test_the_fitting_method_is_pinned(dis, default_fitter, method):
    """If a change moves these numbers, it changes fits: raise METHOD, then write the new numbers here."""
    (replica,) = dis.fit(changed(LENIENT, epochs=10), dis.draws(1))
    found = dis.level0.sum(), replica.training_sum, replica.chi2_training
    assert (method, found) == (7, pytest.approx((2152.523, 1692.287, 24.8737), rel=1e-4))
    assert default_fitter == NNPDF40


def test_only_a_network_is_saved_for_the_selftest(dis, tmp_path):
    with pytest.raises(StudyError, match="starts from a network"):
        portable.save(tmp_path / "inputs.npz", dis.inputs, dis.draws(1, GENETIC), GENETIC)
