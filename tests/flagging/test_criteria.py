import numpy as np
import pandas as pd
import pytest
from scipy import stats

from multiclosure.card.study import Study
from multiclosure.flagging.criteria import rate
from multiclosure.flagging.methods.refits import RefitTest
from multiclosure.flagging.rates import flag_rates


@pytest.fixture
def table():
    # By fit: n_σ of A, B and C, before and after A is weighted.
    values = [
        [(1.0, 0.9), (0, 0.1), (0, -2)],
        [(1.0, 0.2), (0, 0.1), (3, 3.4)],
        [(-1.0, 0.2), (-2, -1), (0, 0.1)],
        [(1.0, 0.5), (0, 0.5), (0, 0.6)],
    ]
    rows = [
        {"lambda": 0.0, "weighted_dataset": "A", "fit": fit, "dataset": name, "n_sigma": a, "n_sigma_weighted": b}
        for fit, pairs in enumerate(values)
        for name, (a, b) in zip("ABC", pairs, strict=True)
    ]
    study = Study(name="a", datasets=[{"dataset": name} for name in "ABC"], flagging={"datasets": ["A"]})
    return RefitTest(study).values(lambda _: pd.DataFrame(rows), of_nulls=False)


def test_each_criterion_by_hand(table):
    assert table["max_shift"].tolist() == pytest.approx([0.1, 0.4, 1.0, 0.6])
    assert table["max_shift_dataset"].tolist() == list("BCBC")
    assert table[["S1", "S2", "S3", "C1", "C2", "C3"]].astype(int).to_numpy().tolist() == [
        [1, 1, 0, 1, 1, 1],
        [1, 0, 0, 1, 0, 0],
        [0, 0, 1, 0, 0, 1],
        [1, 0, 1, 1, 1, 1],
    ]


@pytest.mark.parametrize(
    ("inconsistent", "lam", "kind", "expected"),
    [(["A"], 0.0, "true_positive", 0.75), (["B"], 0.0, "true_negative", 0.25), (["A"], 1.0, "true_negative", 0.25)],
)
def test_rates(table, inconsistent, lam, kind, expected):
    faults = pd.DataFrame({"lambda": 0.0, "dataset": inconsistent, "inconsistent": True})
    rates = flag_rates(table.assign(**{"lambda": lam}), faults, 0.55)
    (row,) = (row for row in rates if (row["criterion"], row["threshold"]) == ("C3", 0.55))
    assert (row["kind"], row["rate"], row["n_fits"]) == (kind, expected, 4)


@pytest.mark.parametrize("k", [0, 4, 11])
def test_the_interval_is_clopper_and_pearsons(k):
    assert rate(np.arange(11) < k) == pytest.approx((k / 11, *stats.binomtest(k, 11).proportion_ci(0.6827)))
