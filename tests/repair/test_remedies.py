"""Remedies by hand give the covariance that their definitions say, and leave the data alone."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from repair_problems import POINTS, POSITIVE, STAT, datasets, problem, tilts

import multiclosure as mc
from multiclosure.closure.faults import faults
from multiclosure.data.covariance import pivoted_root

B = slice(POINTS, 2 * POINTS)
X = np.linspace(-0.7, 0.9, POINTS)
TRUE = problem().level0[B]
SOURCES = {name: np.outer(shift, shift) for name, shift in tilts(X).items()}
UNIT = np.eye(POINTS)
PUBLISHED = STAT**2 * UNIT + sum(SOURCES.values())
HALVES = np.equal.outer(X < 0.1, X < 0.1)


def kernel(x, length=0.7):
    return 0.5 + 0.5 * np.exp(-((np.subtract.outer(x, x) / x.std() / length) ** 2) / 2)


CASES = [
    ({"scale": 2}, 3 * sum(SOURCES.values())),
    ({"scale": {"tilt": 3, "bend": 0}}, 8 * SOURCES["tilt"] - SOURCES["bend"]),
    ({"decorrelate": ["tilt"]}, -SOURCES["tilt"] * (1 - UNIT)),
    ({"decorrelate": {"variable": "x", "bins": 2, "share": 0.5}}, -0.5 * sum(SOURCES.values()) * ~HALVES),
    ({"weight": 4}, -0.75 * PUBLISHED),
    ({"add": {"form": "normalisation", "size": 0.1}}, 0.01 * np.outer(TRUE, TRUE)),
    ({"add": {"form": "smooth", "size": 0.01}}, 1e-4 * np.outer(TRUE, TRUE) * kernel(X)),
    ({"add": {"form": "additive", "size": 0.1, "length": 0.2}}, 0.01 * kernel(X, 0.2)),
    ({"add": {"form": "scatter", "size": 0.1}}, np.diag(0.01 * TRUE**2)),
    ({"add": {"form": "statistical", "size": 2, "points": [3]}}, np.diag(4 * STAT**2 * UNIT[3])),
    ({"add": {"form": "systematics", "size": 2, "systematics": ["level"]}}, 4 * SOURCES["level"]),
]


@pytest.mark.parametrize(("remedy", "change"), CASES)
def test_a_remedy_changes_only_what_the_fit_is_told(remedy, change):
    remedied = problem(remedy=remedy)
    assert remedied.told(1.0).matrix()[B, B] == pytest.approx(PUBLISHED + change, abs=2e-7)
    assert np.array_equal(remedied.level1(1, 0), problem().level1(1, 0))


def test_datasets_share_an_added_source_by_its_name():
    def with_sizes(*sizes):
        described = datasets()
        for name, size in zip("AB", sizes, strict=True):
            described[name]["remedy"] = {"add": {"form": "additive", "size": size, "shared": "both"}}
        return mc.Problem.from_arrays({name: mc.Dataset(**keys) for name, keys in described.items()}, POSITIVE)

    shared = with_sizes(0.1, 0.1)
    added = (shared.told(1.0).matrix() - shared.covariance.matrix())[: 2 * POINTS, : 2 * POINTS]
    assert added == pytest.approx(0.01 * kernel(shared.kinematics["x"].to_numpy()[: 2 * POINTS]), abs=2e-7)
    with pytest.raises(mc.StudyError, match="must give it the same keys"):
        with_sizes(0.1, 0.2).told(1.0)


def test_a_remedy_that_undoes_the_fault_gives_the_fits_of_consistent_data():
    remedied = problem(remedy={"scale": 2})
    assert [row["fault"] for lam in (0.5, 1.0) for row in faults(remedied, lam) if row["inconsistent"]] == [
        "overstated systematics"
    ]
    found = mc.closure(remedied, mc.Linear(), 0.5, fits=2, replicas=5).pdfs()
    assert found == pytest.approx(mc.closure(problem(), mc.Linear(), 1.0, fits=2, replicas=5).pdfs())


def test_dropped_points_are_gone_from_a_table():
    fewer = problem(drop=[0, 5])
    kept = np.delete(np.arange(4 * POINTS), [POINTS, POINTS + 5])
    assert list(fewer.points) == list(problem().points[kept])
    assert fewer.level0 == pytest.approx(problem().level0[kept])
    assert fewer.covariance.matrix() == pytest.approx(problem().covariance.matrix()[np.ix_(kept, kept)])
    with pytest.raises(mc.StudyError, match="B has no row 40"):
        problem(drop=[40])


@pytest.mark.parametrize(
    ("remedy", "message"),
    [
        ({"scale": {"tlit": 2}}, "B has no correlated systematic 'tlit'"),
        ({"add": {"form": "scatter", "size": 1, "length": 2}}, "'length' does nothing for the form 'scatter'"),
        ({"add": {"form": "file", "size": 1}}, "needs the key 'file'"),
        ({"weight": 0}, "weight"),
    ],
)
def test_a_bad_remedy_is_refused(remedy, message):
    with pytest.raises(mc.StudyError, match=message):
        mc.closure(problem(remedy=remedy), mc.Linear())


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.integers(1, 12), st.integers(1, 12))
def test_a_pivoted_root_is_a_root_and_rounding_does_not_change_it(seed, points, rank):
    generator = np.random.default_rng(seed)
    shifts = generator.standard_normal((points, rank)) * 10.0 ** generator.integers(-6, 6, (points, 1))
    matrix = shifts @ shifts.T
    unit = np.sqrt(matrix.diagonal())[:, None]
    root = pivoted_root(matrix, 1e-10) / unit
    assert root @ root.T == pytest.approx(matrix / unit / unit.T, abs=1e-9)
    rounded = matrix * (1 + 1e-15 * generator.standard_normal(matrix.shape))
    assert pivoted_root(rounded, 1e-10) / unit == pytest.approx(root, abs=1e-8)
