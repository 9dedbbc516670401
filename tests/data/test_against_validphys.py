"""Cuts and covariances against numbers computed with validphys 4.1.5."""

import json

import numpy as np
import pytest

from multiclosure.data import catalogue
from multiclosure.data.covariance import Covariance
from multiclosure.data.datasets import load_dataset, load_kinematics


@pytest.fixture(scope="module")
def data(reference_datasets):
    return [load_dataset(row["name"], row["variant"]) for row in reference_datasets]


@pytest.fixture(scope="module")
def expected(reference):
    return json.loads((reference / "validphys/covariance.json").read_text())


def assert_matches(covariance, datasets, numbers):
    matrix, values = covariance.matrix(), np.concatenate([each.values for each in datasets])
    found = np.linalg.slogdet(matrix)[1], np.trace(matrix), values @ np.linalg.solve(matrix, values)
    assert len(matrix) == numbers["ndata"]
    assert found == pytest.approx((numbers["logdet"], numbers["trace"], numbers["quad"]), rel=1e-9)


def t0_of(datasets):
    return {each.name: each.values * (1 + 0.05 * np.sin(np.arange(len(each.values)))) for each in datasets}


def test_kept_rows(reference, reference_datasets, data):
    cuts = json.loads((reference / "validphys/cuts.json").read_text())
    assert {each.name: each.index.tolist() for each in data} == {n: cuts["datasets"][n] for n in catalogue.DATASETS}
    constraints = catalogue.POSITIVITY + catalogue.INTEGRABILITY
    assert {name: load_kinematics(name).index.tolist() for name in constraints} == cuts["constraints"]
    out = sum(len(each.index) for each, row in zip(data, reference_datasets, strict=True) if row["dis"] == "out")
    assert (sum(len(each.index) for each in data) - out, out) == (2576, 513)


def test_each_dataset(data, expected):
    for each in data:
        assert_matches(Covariance.of([each]), [each], expected["datasets"][each.name]["exp"])
        assert_matches(Covariance.of([each], t0_of([each])), [each], expected["datasets"][each.name]["t0"])


def test_all_datasets_together(data, expected):
    assert_matches(Covariance.of(data), data, expected["groups"]["dis"]["exp"])
    assert_matches(Covariance.of(data, t0_of(data)), data, expected["groups"]["dis"]["t0"])


def test_rescaled(data, expected):
    cases = [case for case in expected["rescaled"] if case["group"] == "dis"]
    assert len(cases) == 4
    for case in cases:
        assert_matches(Covariance.of(data).rescaled(case["lambda"], case["inconsistent"]), data, case)
