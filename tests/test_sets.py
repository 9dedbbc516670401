"""Fits of other codes, read as LHAPDF sets."""

import in_process
import numpy as np
import pytest
from lhapdf_sets import write_set
from studies import CARD, NMC, Workspace

from multiclosure.models import linear

FITS, REPLICAS = 12, 20


def test_shared_seeds_and_independent_ones_give_the_same_ratio(tmp_path):
    """The method is exact. Its replicas are mostly their seed's, and each fit loses two of them to vetoes."""
    linear_data = [each for each in CARD["datasets"] if each["dataset"] != NMC]  # for a ratio it would not be exact
    card = {"name": "sets", "datasets": linear_data, "estimators": {"bootstrap": 2}}
    study = Workspace(tmp_path).write(card).layout().study
    problem = study.load_problem(study.in_sample)
    root = linear.solver(problem, problem.linearise(problem.truth)[1], problem.covariance.metric()).root
    generator, tables = np.random.default_rng(0), {}
    errors, seeds = (generator.normal(size=(count, root.shape[1])) for count in (FITS, REPLICAS))
    for shared in 0.0, 0.9:
        for fit, error in enumerate(errors):
            normals = error + np.sqrt(shared) * seeds + np.sqrt(1 - shared) * generator.normal(size=seeds.shape)
            kept = np.delete(normals, generator.choice(REPLICAS, 2, replace=False), axis=0)
            offsets = (kept @ root.T).reshape(-1, *problem.truth.shape)
            write_set(tmp_path / f"{shared}/fit{fit}", problem.truth + offsets)
        sets = {1.0: [f"{shared}/fit{fit}" for fit in range(FITS)]}
        tables[shared] = in_process.analyse_stored(layout := Workspace(tmp_path).write(card, sets=sets).layout())
    independent, shared = (each["verdicts"].iloc[0] for each in tables.values())
    r_b = [
        each["estimators"].query("group == 'total' and estimator == 'R_b'")["value"].item() for each in tables.values()
    ]
    assert r_b[1] > 1.25 * r_b[0]
    assert (independent["replica_correlation"], shared["replica_correlation"]) == (0, pytest.approx(0.9, abs=0.15))
    error = np.hypot(shared["ratio_error"], independent["ratio_error"])
    print(f"Ratios: {independent['ratio']:.2f} and {shared['ratio']:.2f}, whose difference has the error {error:.2f}")
    assert shared["ratio"] == pytest.approx(independent["ratio"], abs=2 * error)
    assert (independent["faithful"], shared["faithful"]) == (True, True)
    assert "The fits share their replicas' seeds" in in_process.report(layout, tables[0.9])
