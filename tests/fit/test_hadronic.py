"""Hadronic data in the torch trainer, which is exact, and in the kernel, which expands them."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from fit_checks import assert_exact_when_untrained, assert_same_tensors, exact
from multiclosure.fit.kernel import surrogate
from multiclosure.fit.kernel.trainer import Kernel
from multiclosure.jobs import prepare, replicas
from multiclosure.jobs.replicas import Fitter

from multiclosure.card.study import Study
from multiclosure.closure.scenarios import Scenario
from multiclosure.fit import engine as engines
from multiclosure.fit import portable, vetoes

DATASETS = {
    "HERA_NC_318GEV_EP-SIGMARED": "legacy",
    "BCDMS_NC_NOTFIXED_P_EM-F2": "legacy_dw",
    "NUTEV_CC_NOTFIXED_FE_NB-SIGMARED": "legacy_dw",  # linear, and shares nuclear systematics with E605
    "DYE605_Z0_38P8GEV_DW_PXSEC": "legacy",
    "NMC_NC_NOTFIXED_EM-F2": "legacy_dw",  # a DIS ratio, which is given a systematic in common with E866
    "DYE866_Z0_800GEV_DW_RATIO_PDXSECRATIO": "legacy",
    "DYE906_Z0_120GEV_DW_PDXSECRATIO": "legacy",
    "D0_Z0_1P96TEV_ZRAP": "legacy",  # one denominator for all points
    "CMS_WPWM_7TEV_MUON_ASY": "legacy",
    "CMS_TTBAR_7TEV_TOT_X-SEC": "legacy",
    "CMS_2JET_7TEV_M12-Y": "legacy",
}


@pytest.fixture(scope="module")
def mixed():
    entries = [{"dataset": name, "variant": variant} for name, variant in DATASETS.items()]
    entries[-1] |= {"role": "inconsistent", "inconsistency": {"treatments": ["MULT"]}}
    study = Study(name="mixed", datasets=entries)
    fitter = Fitter({"seed": 1, "model": {}}, prepare.assemble(study, study.datasets), Scenario(0.2))
    fitter.universes.covariance = fitter.universes.covariance.plus(
        list(DATASETS)[4:6], np.full((136, 136), 1e-4), "deuteron"
    )
    compression, (drawn, level1) = fitter.compression(), fitter.draw((fit, 0) for fit in range(4))
    rows = replicas.fit(compression, drawn, level1, fitter.settings)
    return SimpleNamespace(compression=compression, drawn=drawn, rows=rows, settings=fitter.settings)


def test_the_problem_has_every_kind_of_point(mixed):
    problem = mixed.compression.problem
    assert {each.observable.name[:6] for each in surrogate.divided(problem)} == {"NMC_NC", "DYE866", "DYE906"}
    assert any(0 < np.isin(rows, problem.hadronic_rows).mean() < 1 for rows, _ in problem.covariance)


def test_untrained_replicas_have_the_exact_loss_and_gradient(mixed, engine):
    assert_exact_when_untrained(engine, mixed.compression, mixed.drawn[0], mixed.settings, 0)


def test_fitted_replicas_have_the_exact_loss_and_gradient(mixed, engine):
    for drawn, row in zip(mixed.drawn, mixed.rows, strict=True):
        assert row["status"] == vetoes.OK
        case = mixed.compression, replace(drawn, parameters=row["parameters"]), mixed.settings, 8000
        fast, slow = engine.evaluate(*case), exact(*case)
        assert fast[:2] == pytest.approx(slow[:2], abs=0.1)
        assert row["chi2_training"] * drawn.training.sum() == pytest.approx(slow[0], abs=1e-2)
        assert_same_tensors(fast[3], slow[3], mixed.settings.layers, 1e-2)


@engines.arithmetic()
def test_the_expansion_holds_until_its_next_correction(mixed):
    """Its error in the validation χ² is far below the changes that decide the best epoch."""
    kernel, errors, values = Kernel(mixed.compression, mixed.settings), [], []
    for drawn in mixed.drawn:
        kernel.load(drawn)
        kernel.step.floor[0], epoch = -np.inf, 0
        while epoch < 5000:
            count = kernel.stretch(epoch)
            kernel.advance(epoch, count - 1)
            at_the_end = replace(drawn, parameters=kernel.parameters)
            (expanded,) = kernel.advance((epoch := epoch + count) - 1, 1)[1]
            if epoch > 3000:
                values.append(exact(mixed.compression, at_the_end, mixed.settings, epoch)[1])
                errors.append(expanded - values[-1])
    assert np.median(np.abs(errors)) < 0.1 < np.reshape(values, (len(mixed.drawn), -1)).std(axis=1).min()


def test_the_best_parameters_are_those_that_were_judged(mixed, monkeypatch):
    """They are found by repeating a stretch, which must have the expansion that it had the first time."""
    kernel, seen, advance = (
        Kernel(mixed.compression, replace(mixed.settings, epochs=2500, positivity_threshold=1e30)),
        {},
        Kernel.advance,
    )

    def noting(self, first, count):
        state = self.step.state.copy()
        for epoch in range(first, first + count):
            seen[epoch] = self.parameters
            self.step.advance(epoch, 1)
        self.step.state[:] = state
        return advance(self, first, count)

    monkeypatch.setattr(Kernel, "advance", noting)
    kernel.load(mixed.drawn[0])
    best, stop = kernel.train()
    assert 0 < best < stop
    assert np.array_equal(kernel.parameters, seen[best])


@engines.arithmetic()
@pytest.mark.parametrize("guarded", [True, False])
def test_stretches_whose_expansion_fails_are_repeated_in_shorter_ones(mixed, monkeypatch, guarded):
    """The first forms do not hold to 1% for a hundred epochs."""
    monkeypatch.setattr(surrogate, "INTERVALS", {0: 100})
    monkeypatch.setattr(surrogate, "TOLERANCES", {0: 0.01})
    if not guarded:
        monkeypatch.setattr(surrogate.Surrogate, "bears_out", lambda *_, validation: True)
    kernel, errors, advance = Kernel(mixed.compression, replace(mixed.settings, epochs=200)), {}, Kernel.advance

    def noting(self, first, count):
        state = self.step.state.copy()
        errors[k, first] = 0  # a single epoch is exact. A repeated stretch replaces its first attempt
        if count > 1:
            self.step.advance(first, count)
            after = replace(drawn, parameters=self.parameters)
            self.step.advance(first + count, 1)
            errors[k, first] = self.training_chi2() / exact(mixed.compression, after, self.settings, 0)[0] - 1
        self.step.state[:] = state
        return advance(self, first, count)

    monkeypatch.setattr(Kernel, "advance", noting)
    for k in range(len(mixed.drawn)):
        kernel.load(drawn := mixed.drawn[k])
        with np.errstate(all="ignore"):
            kernel.train()
    assert (np.abs(list(errors.values())).max() < 0.012) == guarded


@engines.arithmetic()
def test_a_replica_is_given_up_only_while_it_is_far_from_the_data(mixed, monkeypatch):
    monkeypatch.setattr(surrogate.Surrogate, "bears_out", lambda *_, validation: False)
    monkeypatch.setattr(surrogate, "LOST", 5)
    kernel, stops = Kernel(mixed.compression, replace(mixed.settings, epochs=100)), []
    for parameters in mixed.drawn[0].parameters, mixed.rows[0]["parameters"]:
        kernel.load(replace(mixed.drawn[0], parameters=parameters))
        kernel.chi2_limit = 0  # so that no epoch is accepted
        stops.append(kernel.train()[1])
    assert stops[0] < 20
    assert stops[1] == 100


def test_a_saved_problem_predicts_the_same(mixed, tmp_path):
    portable.save(tmp_path / "inputs.npz", mixed.compression.problem, mixed.drawn)
    pdf = mixed.rows[0]["pdf"]
    loaded = portable.load(tmp_path / "inputs.npz")[0]
    assert loaded.predict(pdf) == pytest.approx(mixed.compression.problem.predict(pdf), rel=1e-11)
