"""`replica_seeds`, `model.frac` and `model.noise`."""

import numpy as np
import pytest
from linear_problem import Problem

import multiclosure as mc

QUICK = {"cores": 1, "estimators": {"bootstrap": 20}}


@pytest.fixture(scope="module")
def problem():
    forward = np.random.default_rng(0).normal(size=(400, 8))
    return mc.Problem.from_arrays({"A": mc.Dataset(forward=forward, stat=1.0)}, np.ones(8))


@pytest.mark.parametrize("seeds", ["independent", "shared"])
def test_shared_seeds_give_a_replica_the_same_noise_and_split_in_every_universe(problem, seeds):
    results = mc.closure(problem, mc.Linear(frac=0.75), fits=12, replicas=10, replica_seeds=seeds, **QUICK)
    first, second = (results.ensemble(1, fit).pseudodata(3) for fit in (0, 7))
    noises = [each["level2"] - each["level1"] for each in (first, second)]
    assert not np.allclose(first["level1"], second["level1"])
    assert np.allclose(*noises) == first["training"].equals(second["training"]) == (seeds == "shared")
    assert (results.verdict()["replica_correlation"] > 0.5) == (seeds == "shared")


def test_the_noise_scales_the_uncertainty_of_a_linear_fit(problem):
    plain, halved = (mc.closure(problem, mc.Linear(noise=noise), fits=2, replicas=5, **QUICK) for noise in (1, 0.5))
    assert halved.pdfs(1).std(axis=0) == pytest.approx(plain.pdfs(1).std(axis=0) / 2, rel=1e-9)


def test_less_noise_undoes_the_widening_of_a_split(problem):
    """With a share p of the points, a factor √(2p − 1) on the noise gives the uncertainty of a fit of all points."""

    def variance(**keys):
        estimators = mc.closure(problem, mc.Linear(**keys), fits=4, replicas=100, **QUICK).estimators()
        return estimators.query("group == 'total' and estimator == 'variance'")["value"].item()

    exact = 8 / 400
    assert variance(frac=0.75) == pytest.approx(exact * (2 / 0.75 - 1), rel=0.1)
    assert variance(frac=0.75, noise=0.5**0.5) == pytest.approx(exact, rel=0.1)


def test_the_key_changes_only_with_the_fits(tmp_path):
    study = Problem(tmp_path).describe()
    plain = study.layout().key
    assert study.layout(**{"model.noise": 1, "model.frac": 1, "replica_seeds": "independent"}).key == plain
    assert plain != study.layout(**{"model.noise": 0.9}).key != study.layout(replica_seeds="shared").key != plain
    each = {f"datasets.{position}.frac": 0.5 for position in range(3)}
    assert study.layout(**{"model.frac": 0.5}).key == study.layout(**each).key != plain
    with pytest.raises(mc.StudyError, match="every fitted dataset has its own frac"):
        study.layout(**each, **{"model.frac": 0.7})
