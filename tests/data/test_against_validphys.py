"""Cuts and covariances against numbers computed with validphys 4.1.5."""

import json

import numpy as np
import pytest

from multiclosure.card.data import DatasetInput
from multiclosure.closure.inconsistency import scaled_entries
from multiclosure.data import catalogue
from multiclosure.data.commondata import kept_rows, load_dataset
from multiclosure.data.covariance import Covariance
from multiclosure.errors import StudyError

SIZES = {"dis": 19, "global": 82}


@pytest.fixture(scope="module")
def data(reference_datasets):
    return [
        load_dataset(DatasetInput(dataset=row["name"], variant=row["variant"] or None)) for row in reference_datasets
    ]


@pytest.fixture(scope="module")
def expected(reference):
    return json.loads((reference / "validphys/covariance.json").read_text())


def assert_matches(covariance, datasets, numbers):
    blocks, values = covariance.submatrices(), np.concatenate([each.values for each in datasets])
    terms = [
        (np.linalg.slogdet(c)[1], np.trace(c), values[rows] @ np.linalg.solve(c, values[rows])) for rows, c in blocks
    ]
    found = np.sum(terms, axis=0)
    assert covariance.n_points == numbers["ndata"]
    assert found == pytest.approx((numbers["logdet"], numbers["trace"], numbers["quad"]), rel=1e-9)


def t0_of(datasets):
    return {each.name: each.values * (1 + 0.05 * np.sin(np.arange(len(each.values)))) for each in datasets}


def test_kept_rows(reference, data):
    cuts = json.loads((reference / "validphys/cuts.json").read_text())
    assert {each.name: each.index.tolist() for each in data} == cuts["datasets"]
    constraints = catalogue.POSITIVITY + catalogue.INTEGRABILITY
    assert {name: kept_rows(DatasetInput(dataset=name)).tolist() for name in constraints} == cuts["constraints"]


@pytest.mark.parametrize(("scenario", "fitted", "out"), [("dis", 2576, 513), ("dy", 3771, 734), ("jets", 3792, 823)])
def test_points_in_and_out_of_sample(reference_datasets, data, scenario, fitted, out):
    def points(*roles):
        return sum(
            len(each.index) for each, row in zip(data, reference_datasets, strict=True) if row[scenario] in roles
        )

    assert (points("in", "inconsistent"), points("out")) == (fitted, out)


def test_each_dataset(data, expected):
    for each in data:
        assert_matches(Covariance.of([each]), [each], expected["datasets"][each.name]["exp"])
        assert_matches(Covariance.of([each], t0_of([each])), [each], expected["datasets"][each.name]["t0"])


@pytest.mark.parametrize("group", SIZES)
def test_all_datasets_together(data, expected, group):
    data = data[: SIZES[group]]
    assert_matches(Covariance.of(data), data, expected["groups"][group]["exp"])
    assert_matches(Covariance.of(data, t0_of(data)), data, expected["groups"][group]["t0"])


def test_rescaled(data, expected):
    assert {case["group"] for case in expected["rescaled"]} == SIZES.keys()
    for case in expected["rescaled"]:
        group, choice = (
            data[: SIZES[case["group"]]],
            {"role": "inconsistent", "inconsistency": {"treatments": case["treatments"]}},
        )
        entries = [
            DatasetInput(dataset=each.name, **(choice if each.name in case["inconsistent"] else {})) for each in group
        ]
        assert_matches(Covariance.of(group).rescaled(case["lambda"], scaled_entries(entries, group)), group, case)


def test_a_dataset_with_only_correlated_sources_cannot_lose_them(data):
    (dataset,) = (each for each in data if each.name == "CMS_Z0_7TEV_DIMUON_2D")
    with pytest.raises(StudyError, match="110 of its points have no uncorrelated uncertainty"):
        Covariance.of([dataset]).rescaled(0, {dataset.name: True}).require_positive_definite("at λ = 0")
