"""Cuts and covariances against numbers computed with validphys 4.1.5."""

import json

import numpy as np
import pytest

from multiclosure.card.constraints import INTEGRABILITY, NNPDF40_POSITIVITY
from multiclosure.card.data import DatasetInput
from multiclosure.closure.inconsistency import scaling_masks
from multiclosure.data.commondata import kept_rows, load_dataset
from multiclosure.data.covariance import Covariance
from multiclosure.errors import StudyError

SIZES = {"dis": 19, "global": 82}


@pytest.fixture(scope="module")
def measurements(reference_datasets):
    return [
        load_dataset(DatasetInput(dataset=row["name"], variant=row["variant"] or None)) for row in reference_datasets
    ]


@pytest.fixture(scope="module")
def expected(reference):
    return json.loads((reference / "validphys/covariance.json").read_text())


def assert_matches(covariance, measurements, numbers):
    """Compare ln det C, the trace of C, and d·C⁻¹·d for the measured values d. Each is a sum over submatrices."""
    values = np.concatenate([measurement.values for measurement in measurements])
    terms = [
        (np.linalg.slogdet(submatrix)[1], np.trace(submatrix), values[rows] @ np.linalg.solve(submatrix, values[rows]))
        for rows, submatrix in covariance.metric().submatrices()
    ]
    found = np.sum(terms, axis=0)
    assert covariance.n_points == numbers["ndata"]
    assert found == pytest.approx((numbers["logdet"], numbers["trace"], numbers["quad"]), rel=1e-9)


def t0_of(measurements):
    return {
        measurement.name: measurement.values * (1 + 0.05 * np.sin(np.arange(len(measurement.values))))
        for measurement in measurements
    }


def test_kept_rows(reference, measurements):
    cuts = json.loads((reference / "validphys/cuts.json").read_text())
    assert {measurement.name: measurement.index.tolist() for measurement in measurements} == cuts["datasets"]
    constraints = NNPDF40_POSITIVITY + INTEGRABILITY
    assert {name: kept_rows(DatasetInput(dataset=name)).tolist() for name in constraints} == cuts["constraints"]


@pytest.mark.parametrize(("scenario", "fitted", "out"), [("dis", 2576, 513), ("dy", 3771, 734), ("jets", 3792, 823)])
def test_points_in_and_out_of_sample(reference_datasets, measurements, scenario, fitted, out):
    def points(*roles):
        return sum(
            len(measurement.index)
            for measurement, row in zip(measurements, reference_datasets, strict=True)
            if row[scenario] in roles
        )

    assert (points("in", "inconsistent"), points("out")) == (fitted, out)


def test_each_dataset(measurements, expected):
    for measurement in measurements:
        assert_matches(Covariance.of([measurement]), [measurement], expected["datasets"][measurement.name]["exp"])
        assert_matches(
            Covariance.of([measurement], t0_of([measurement])),
            [measurement],
            expected["datasets"][measurement.name]["t0"],
        )


@pytest.mark.parametrize("group", SIZES)
def test_all_datasets_together(measurements, expected, group):
    members = measurements[: SIZES[group]]
    assert_matches(Covariance.of(members), members, expected["groups"][group]["exp"])
    assert_matches(Covariance.of(members, t0_of(members)), members, expected["groups"][group]["t0"])


def test_rescaled(measurements, expected):
    assert {case["group"] for case in expected["rescaled"]} == SIZES.keys()
    for case in expected["rescaled"]:
        group = measurements[: SIZES[case["group"]]]
        choice = {"role": "inconsistent", "inconsistency": {"treatments": case["treatments"]}}
        entries = [
            DatasetInput(dataset=measurement.name, **(choice if measurement.name in case["inconsistent"] else {}))
            for measurement in group
        ]
        assert_matches(Covariance.of(group).rescaled(case["lambda"], scaling_masks(entries, group)), group, case)


def test_a_dataset_with_only_correlated_sources_cannot_lose_them(measurements):
    (measurement,) = (measurement for measurement in measurements if measurement.name == "CMS_Z0_7TEV_DIMUON_2D")
    with pytest.raises(StudyError, match="110 of its points have no uncorrelated uncertainty"):
        Covariance.of([measurement]).rescaled(0, {measurement.name: True}).require_positive_definite("at λ = 0")
