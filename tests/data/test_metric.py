"""Every product with a covariance equals that with its dense matrix, however the covariance is taken apart."""

import numpy as np
import pytest

from multiclosure.data.covariance import SMALL_BLOCK, Covariance, Part
from multiclosure.data.metric import Dense, LowRank
from multiclosure.errors import StudyError


def random_covariance(generator):
    """Datasets of very different units, with systematics of their own, of some, and of all."""
    parts = {}
    for number in range(generator.integers(1, 6)):
        size = generator.choice([3, 40, SMALL_BLOCK + 20])
        has_sigma = size > 40 or generator.random() < 0.7
        own = [f"own {number} {k}" for k in range(generator.integers(4) if has_sigma else 2 * size)]
        shared = [
            label for label, chance in {"all": 0.9, "some": 0.5, "few": 0.3}.items() if generator.random() < chance
        ]
        unit = 10.0 ** generator.uniform(-6, 6)
        sigma = unit * has_sigma * generator.uniform(0.1, 1, size)
        labels = (*shared, *own)
        parts[f"set {number}"] = Part(sigma, labels, unit * generator.standard_normal((size, len(labels))))
    return Covariance(parts)


@pytest.mark.parametrize("seed", range(25))
def test_products_equal_those_of_the_dense_matrix(seed):
    generator = np.random.default_rng(seed)
    covariance = random_covariance(generator)
    total = covariance.total
    shifts = covariance.systematics(covariance.labels) / total[:, None]
    correlation = np.diag((covariance.sigma / total) ** 2) + shifts @ shifts.T
    precision = np.linalg.inv(correlation)
    metric = covariance.metric()
    pulls = generator.standard_normal((len(total), 3))
    vectors = total[:, None] * pulls
    close = {"rel": 1e-8, "abs": 1e-8}

    assert np.allclose(covariance.matrix() / np.outer(total, total), correlation, atol=1e-12)
    assert total[:, None] * metric.weigh(vectors) == pytest.approx(precision @ pulls, **close)
    assert metric.multiply(pulls[:, 0] / total) / total == pytest.approx(correlation @ pulls[:, 0], **close)
    white = metric.whiten(vectors)
    assert white.T @ white == pytest.approx(pulls.T @ precision @ pulls, **close)

    some = generator.permutation(len(total))[:20]
    found = metric.precision_of(some) * np.outer(total[some], total[some])
    assert found == pytest.approx(precision[np.ix_(some, some)], **close)

    kept = generator.random(len(total)) < 0.7
    expected = pulls[kept, 0] @ np.linalg.solve(correlation[np.ix_(kept, kept)], pulls[kept, 0])
    assert np.sum(metric.restricted(kept).whiten(vectors[:, 0]) ** 2) == pytest.approx(expected)


def normalised(sigma):
    return Covariance({"A": Part(sigma, ("lumi",), np.ones((len(sigma), 1)))})


def test_a_large_covariance_is_never_written_out():
    size = 1_000_000
    covariance = normalised(np.full(size, 2.0))
    covariance.require_positive_definite("as published")
    metric = covariance.metric()
    assert isinstance(metric.blocks[0][1], LowRank)
    assert metric.chi2_per_point(np.ones(size)) == pytest.approx(1 / (4 + size))


def test_points_with_no_uncertainty_of_their_own_keep_the_dense_matrix():
    sigma = np.ones(2 * SMALL_BLOCK)
    sigma[0] = 0
    metric = normalised(sigma).metric()
    assert isinstance(metric.blocks[0][1], Dense)
    assert np.sum(metric.whiten(np.ones(len(sigma))) ** 2) == pytest.approx(1)
    sigma[1] = 0
    with pytest.raises(StudyError, match="2 of its points have no uncorrelated uncertainty"):
        normalised(sigma).require_positive_definite("as published")
