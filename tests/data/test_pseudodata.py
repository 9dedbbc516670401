import numpy as np
import pytest
from scipy import stats

from multiclosure.closure import pseudodata
from multiclosure.closure.streams import Streams
from multiclosure.data.covariance import Covariance
from multiclosure.data.measurement import Measurement, Source
from multiclosure.errors import StudyError


def dataset(name, sizes, types):
    sizes = np.array(sizes, dtype=float)
    sources = tuple(Source(f"s{k}", "ADD", kind) for k, kind in enumerate(types))
    return Measurement(
        name, np.arange(len(sizes)), np.ones(len(sizes)), sources, sizes, np.full((len(sizes), 3), np.nan)
    )


A = dataset("A", [[1, 2, 1, 9], [2, -1, 1, 9], [1, 0, 2, 9]], ["UNCORR", "CORR", "LUMI", "SKIP"])
B = dataset("B", [[3, 1, 1], [1, 2, 1]], ["LUMI", "CORR", "UNCORR"])
LONE = dataset("LONE", [[1]], ["UNCORR"])
COVARIANCE = Covariance.of([A, LONE, B])


def test_the_matrix_by_hand():
    own_a, own_b, lumi = np.array([[2, -1, 0, 0, 0, 0], [0, 0, 0, 0, 1, 2], [0.5, 0.5, 1, 0, 3, 1]])
    expected = np.diag([1, 4, 1, 1, 1, 1]) + sum(np.outer(s, s) for s in (own_a / 2, own_b, lumi))
    assert COVARIANCE.rescaled(0.5, {"A": True}).matrix() == pytest.approx(expected)
    assert [rows.tolist() for rows, _ in COVARIANCE.metric().blocks] == [[0, 1, 2, 4, 5], [3]]


def test_weighting_divides_by_the_root_of_both_weights():
    w = np.array([1, 1, 1, 1, 3, 3])
    assert COVARIANCE.weighted("B").matrix() == pytest.approx(COVARIANCE.matrix() / np.sqrt(np.outer(w, w)))


def test_a_singular_covariance_names_its_dataset():
    covariance = Covariance.of([A, dataset("BARE", [[1, 1], [1, 2]], ["LUMI", "CORR"])])
    covariance.require_positive_definite("as published")
    with pytest.raises(StudyError, match="BARE is not positive definite at λ = 0: 2 of its points"):
        covariance.rescaled(0, {"BARE": True}).require_positive_definite("at λ = 0")


def test_noise_has_the_covariance_and_is_not_clipped():
    n = 6000
    draws = np.array([pseudodata.Level1(np.zeros(6), COVARIANCE).draw(Streams(1, fit)) for fit in range(n)])
    white = np.linalg.solve(np.linalg.cholesky(COVARIANCE.matrix()), draws.T)
    assert np.abs(white.mean(axis=1)).max() < 4 / np.sqrt(n)
    assert np.abs(np.cov(white) - np.eye(6)).max() < 4 * np.sqrt(2 / n)


def test_named_normals_are_normal_and_keyed_by_name():
    names = [f"s{k}" for k in range(20_000)]
    normals = Streams(1, 0).named_normals("p", names)
    assert stats.kstest(normals, "norm").pvalue > 1e-3
    assert Streams(1, 0).named_normals("p", names[:5:-1]).tolist() == normals[:5:-1].tolist()


def test_draws_are_paired_across_lambda_weight_and_other_datasets():
    def noise(covariance):
        return pseudodata.level2(np.zeros(covariance.n_points), covariance, Streams(1, 3, 7))

    full, none, half = (noise(COVARIANCE.rescaled(lam, {"A": True})) for lam in (1, 0, 0.5))
    assert half == pytest.approx((full + none) / 2)
    assert noise(COVARIANCE.weighted("B")) == pytest.approx(full / np.sqrt([1, 1, 1, 1, 3, 3]))
    assert noise(Covariance.of([B, A])).tolist() == full[[4, 5, 0, 1, 2]].tolist()


def test_no_two_labels_share_a_stream():
    streams = [Streams(1, 0), Streams(1, 0, 0), Streams(1, 1, 0), Streams(1, 0, 1), Streams(2, 0, 0)]
    values = [s.generator(purpose, name).random() for s in streams for purpose in "pq" for name in (None, "A", "B")]
    values += [s.named_normals(purpose, ["A"])[0] for s in streams for purpose in "pq"]
    assert len(set(values)) == len(values)


def test_the_split():
    fractions = dict.fromkeys(COVARIANCE.parts, 0.75)
    masks = np.array([pseudodata.training_mask(COVARIANCE, fractions, Streams(1, 0, k)) for k in range(2000)])
    assert set(masks[:, :3].sum(axis=1)) == {2}
    assert set(masks[:, 4:].sum(axis=1)) == {1}
    assert masks.mean(axis=0) == pytest.approx([2 / 3, 2 / 3, 2 / 3, 0.75, 0.5, 0.5], abs=0.045)
