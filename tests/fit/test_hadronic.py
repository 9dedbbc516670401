"""Hadronic data in the torch back end, which is exact, and in the kernel, which expands them."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from fit_checks import (
    NNPDF40,
    assert_exact_when_untrained,
    assert_same_tensors,
    changed,
    compiled,
    exact,
    weights_of_each_epoch,
)
from scipy import linalg

from multiclosure.arrays import merged
from multiclosure.data.metric import LowRank, Metric
from multiclosure.fit import conditioning, portable, vetoes
from multiclosure.fit.devices import CPU, training_arithmetic
from multiclosure.fit.llvm import rollback, trainer
from multiclosure.fit.llvm.arguments import is_fixed_target_ratio
from multiclosure.fit.llvm.best_epoch import BestEpoch
from multiclosure.fit.llvm.rollback import Rollback
from multiclosure.fit.loss import LossPlan
from multiclosure.fit.plain import PlainLoss
from multiclosure.fit.stopping import StoppingRule

SHORT = changed(NNPDF40, epochs=200)
ALWAYS_POSITIVE = changed(NNPDF40, epochs=2500, positivity_threshold=1e30)


def exact_chi2(inputs, draw, all_weights, *, training):
    """Return the exact training or validation χ² for each of many weights of one replica, all at once."""
    plain = PlainLoss(inputs, draw, NNPDF40.settings)
    architecture = NNPDF40.architecture(inputs)
    pdfs = [plain.network_pdf(architecture, torch.tensor(weights).double()).numpy() for weights in all_weights]
    residuals = (inputs.predict(np.array(pdfs)) - draw.data).T
    total = 0
    for rows, covariance in inputs.covariance.submatrices():
        kept = draw.training[rows] == training
        factor = np.linalg.cholesky(covariance[np.ix_(kept, kept)])
        total += (linalg.solve_triangular(factor, residuals[rows[kept]], lower=True, check_finite=False) ** 2).sum(0)
    return total


def test_the_example_has_every_kind_of_point(mixed):
    inputs = mixed.inputs
    ratios = {dataset.observable.name[:6] for dataset in inputs.hadronic if is_fixed_target_ratio(inputs, dataset)}
    assert ratios == {"NMC_NC", "DYE866", "DYE906"}
    assert any(0 < np.isin(rows, inputs.hadronic_rows).mean() < 1 for rows, _ in inputs.covariance.blocks)


def test_untrained_replicas_have_the_exact_loss_and_gradient(mixed, back_end):
    assert_exact_when_untrained(back_end, mixed.compression, NNPDF40, mixed.draw(), 0)


def test_fitted_replicas_have_the_exact_loss_and_gradient(mixed, fitted_mixed, back_end):
    for draw, replica in fitted_mixed.at_their_best():
        assert replica.status == vetoes.OK
        found = back_end.evaluate(mixed.compression, NNPDF40, draw, 8000)
        expected = exact(mixed.compression, NNPDF40, draw, 8000)
        assert found.chi2 == pytest.approx(expected.chi2, abs=0.1)
        assert replica.chi2_training * draw.training.sum() == pytest.approx(expected.chi2[0], abs=1e-2)
        assert_same_tensors(found.gradient, expected.gradient, NNPDF40.layers, 1e-2)


@training_arithmetic()
def test_the_expansion_holds_until_its_next_correction(mixed, record_every_epoch):
    """Its error in the validation χ² is far below the changes that decide the best epoch."""
    kernel = compiled(mixed.compression, NNPDF40)
    record_every_epoch(kernel)
    errors = []
    spreads = []
    for fit in range(4):
        kernel.load(mixed.draw(fit))
        stretch_length = Rollback(kernel, kernel.surrogate).stretch_length
        believed = []
        weights = []
        first = 0
        while first < 8000:
            last = first + stretch_length(first) - 1
            kernel.run(first, last - first)
            if last >= 3000:
                weights.append(kernel.parameters)
                believed.extend(kernel.run(last, 1).chi2_validation)
            else:
                kernel.step.advance(last, 1)
            first = last + 1
            kernel.correct(first)
        chi2 = exact_chi2(mixed.inputs, kernel.draw, weights, training=False)
        errors.extend(believed - chi2)
        spreads.append(chi2.std())
    assert np.median(np.abs(errors)) < 0.1 < min(spreads)


@training_arithmetic()
def test_the_best_parameters_are_those_that_were_judged(mixed, monkeypatch):
    """They are found by replaying a stretch, which must have the expansion that it had the first time."""
    kernel = compiled(mixed.compression, ALWAYS_POSITIVE)
    run = kernel.run
    seen = {}

    def noting_run(first, count):
        seen.update(weights_of_each_epoch(kernel, first, count))
        return run(first, count)

    monkeypatch.setattr(kernel, "run", noting_run)
    kernel.load(mixed.draw())
    outcome = trainer.train_loaded(kernel, StoppingRule(ALWAYS_POSITIVE.settings))
    assert 0 < outcome.best_epoch < outcome.stop_epoch
    assert np.array_equal(kernel.parameters, seen[outcome.best_epoch])


@training_arithmetic()
@pytest.mark.parametrize("guarded", [True, False])
def test_stretches_whose_expansion_fails_are_repeated_in_shorter_ones(mixed, monkeypatch, guarded):
    """The first forms do not hold to 1% for a hundred epochs."""
    monkeypatch.setattr(rollback, "INTERVALS", {0: 100})
    monkeypatch.setattr(rollback, "TOLERANCES", {0: 0.01})
    if not guarded:
        monkeypatch.setattr(Rollback, "bears_out", lambda *_, check_validation: True)
    kernel = compiled(mixed.compression, SHORT)
    run = kernel.run
    ends = {}

    def noting_run(first, count):
        ends.pop(first, None)  # A repeated stretch replaces its first attempt.
        if count > 1:  # A single epoch is exact.
            state = kernel.snapshot()
            kernel.step.advance(first, count)
            weights = kernel.parameters
            ends[first] = weights, kernel.expansion.training.at(kernel.step.arguments.u.values)
            kernel.restore(state)
        return run(first, count)

    monkeypatch.setattr(kernel, "run", noting_run)
    errors = []
    for fit in range(4):
        ends.clear()
        kernel.load(mixed.draw(fit))
        with np.errstate(all="ignore"):
            trainer.train_loaded(kernel, StoppingRule(SHORT.settings))
        weights, believed = zip(*ends.values(), strict=True)
        errors.extend(believed / exact_chi2(mixed.inputs, kernel.draw, weights, training=True) - 1)
    assert (np.abs(errors).max() < 0.012) == guarded


@training_arithmetic()
@pytest.mark.parametrize(("tolerance", "restarts"), [(0, True), (1e30, False)])
def test_a_training_whose_best_epoch_was_misjudged_starts_again(mixed, monkeypatch, tolerance, restarts):
    monkeypatch.setattr(rollback, "TOLERANCES", {0: tolerance})
    kernel = compiled(mixed.compression, ALWAYS_POSITIVE)
    kernel.load(mixed.draw())
    first_weights = kernel.parameters
    checks = Rollback(kernel, kernel.surrogate)
    rule = StoppingRule(changed(ALWAYS_POSITIVE, warmup=0, chi2_threshold=np.inf).settings)
    best = BestEpoch(rule, kernel.draw.training)
    best.consider(kernel.run(0, 100))
    kernel.replay(best.stretch, best.epoch)
    assert checks.restarts(best) == restarts
    assert np.array_equal(kernel.parameters, first_weights) == restarts
    assert checks.stretch_length(2000) == (125 if restarts else 500)


@training_arithmetic()
def test_a_replica_is_given_up_only_while_it_is_far_from_the_data(mixed, fitted_mixed, monkeypatch):
    monkeypatch.setattr(Rollback, "bears_out", lambda *_, check_validation: False)
    monkeypatch.setattr(rollback, "MOST_FAILURES", 5)
    kernel = compiled(mixed.compression, SHORT)
    never_stops_early = StoppingRule(changed(SHORT, epochs=100, chi2_threshold=0).settings)
    near, _ = next(fitted_mixed.at_their_best())
    kernel.load(mixed.draw())
    assert trainer.train_loaded(kernel, never_stops_early).stop_epoch < 20
    kernel.load(near)
    assert trainer.train_loaded(kernel, never_stops_early).stop_epoch == 100


def test_saved_inputs_predict_the_same_and_keep_their_fitter(mixed, fitted_mixed, tmp_path):
    fitter = changed(NNPDF40, chi2_threshold=np.inf)
    portable.save(tmp_path / "inputs.npz", mixed.inputs, fitted_mixed.draws, fitter)
    inputs, draws, loaded_fitter = portable.load(tmp_path / "inputs.npz")
    pdf = fitted_mixed.replicas[0].pdf
    assert inputs.predict(pdf) == pytest.approx(mixed.inputs.predict(pdf), rel=1e-11)
    assert loaded_fitter == fitter
    for field, values in vars(fitted_mixed.draws[3]).items():
        assert np.array_equal(getattr(draws[3], field), values), field


def test_replicas_with_covariances_of_their_own_have_the_exact_loss_in_one_batch(mixed):
    """That is how repaired universes are fitted. The second one ties two hadronic datasets together."""
    rows = np.concatenate([mixed.rows[name] for name in ("D0_Z0_1P96TEV_ZRAP", "CMS_2JET_7TEV_M12-Y")])
    hera = mixed.rows["HERA_NC_318GEV_EP-SIGMARED"]

    def with_normalisation(points):
        groups = merged([points, *(own for own, _ in mixed.inputs.covariance.blocks)], len(mixed.level0))
        shift = 0.2 * mixed.level0 * np.isin(np.arange(len(mixed.level0)), points)
        metric = Metric.of(
            (own, mixed.inputs.covariance.covariance_of(own) + np.outer(*[shift[own]] * 2)) for own in groups
        )
        return lambda: metric

    covariances = [with_normalisation(hera), with_normalisation(rows), None]
    draws = [
        replace(mixed.draw(fit), own_covariance=own, data=mixed.draw(fit).data.copy())
        for fit, own in enumerate(covariances)
    ]
    for draw, points in zip(draws, [hera, rows], strict=False):
        draw.data[points] *= 1.2
    fitter = ALWAYS_POSITIVE
    replicas = mixed.fit(fitter, draws)
    trained = [replace(draw, parameters=replica.parameters) for draw, replica in zip(draws, replicas, strict=True)]
    in_torch, _ = fitter.start(LossPlan.of(mixed.compression, fitter.settings), trained, CPU).evaluate()
    kernel = compiled(mixed.compression, fitter)
    for k, (draw, replica) in enumerate(zip(trained, replicas, strict=True)):
        own = replace(mixed.inputs, covariance=draw.own_covariance()) if draw.own_covariance else mixed.inputs
        expected = [exact_chi2(own, draw, [draw.parameters], training=side)[0] for side in (True, False)]
        kernel.load(draw)
        assert kernel.expansion.exact == pytest.approx(expected, rel=1e-3)
        assert in_torch.chi2[k, 0].tolist() == pytest.approx(expected, rel=1e-3)
        assert replica.chi2_training * draw.training.sum() == pytest.approx(expected[0], rel=1e-4)
        if draw.own_covariance:
            assert expected[0] < exact_chi2(mixed.inputs, draw, [draw.parameters], training=True)[0] * 0.99


def test_a_very_large_block_is_conditioned_to_the_same_chi2_without_its_matrix(mixed, fitted_mixed, monkeypatch):
    """A theory uncertainty ties all points together."""
    everything = np.arange(len(mixed.level0))
    tied = Metric([(everything, LowRank(mixed.inputs.covariance, 0.03 * mixed.level0[:, None]))])
    inputs = replace(mixed.inputs, covariance=tied)
    draw, replica = next(fitted_mixed.at_their_best())
    predictions = inputs.predict(replica.pdf)

    def chi2():
        (block,) = conditioning.condition(inputs, [draw], CPU, torch.float64)
        residuals = predictions[block.rows] - block.shifts[0].numpy() @ replica.pdf - block.data[0].numpy()
        squares = (block.whiteners[0].numpy() @ residuals) ** 2
        return [squares[draw.training[block.rows] == side].sum() for side in (True, False)]

    expected = chi2()
    monkeypatch.setattr(conditioning, "LARGEST_MATRIX", 0)
    monkeypatch.delattr(conditioning, "_condition_submatrix")
    assert chi2() == pytest.approx(expected, rel=1e-7)
