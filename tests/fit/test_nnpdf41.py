"""NNPDF4.1's network, basis and split, in both back ends against the plain loss, at the tolerances of NNPDF4.0's."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from fit_checks import Fitted, assert_close, assert_same_tensors, changed, exact

from multiclosure.data.metric import Metric
from multiclosure.fit import network, portable, vetoes
from multiclosure.fit.chi2 import along_eigenvectors
from multiclosure.fit.devices import CPU
from multiclosure.fit.feature_scaling import FeatureScaling
from multiclosure.fit.forms import ReplicaForms
from multiclosure.fit.loss import LossPlan
from multiclosure.theory import grid


@pytest.fixture(scope="module", params=["dis41", "mixed41"])
def fitted41(request):
    example = request.getfixturevalue(request.param)
    return Fitted.of(example, example.fitter, [(0, 0), (1, 1)])


def assert_same_gradient(found, expected, layers, tolerance):
    """The last biases cancel in NN(x) − NN(1), so their gradient is zero but for rounding."""
    n_flavours = layers[-1]
    assert np.linalg.norm(found[-n_flavours:]) < tolerance * np.linalg.norm(expected)
    ones = np.ones(n_flavours)
    found, expected = (np.append(gradient[:-n_flavours], ones) for gradient in (found, expected))
    assert_same_tensors(found, expected, layers, tolerance)


def test_untrained_replicas_have_the_exact_loss_and_gradient(fitted41, back_end):
    case = fitted41.example.compression, fitted41.fitter, fitted41.draws[0], 0
    found, expected = back_end.evaluate(*case), exact(*case)
    assert found.chi2 == pytest.approx(expected.chi2, rel=1e-3)
    assert found.penalties == pytest.approx(expected.penalties, rel=1e-3, abs=1e-8)
    assert_same_gradient(found.gradient, expected.gradient, fitted41.fitter.layers, 1e-3)


def test_fitted_replicas_have_the_exact_loss_and_gradient(fitted41, back_end):
    for draw, replica in fitted41.at_their_best():
        case = fitted41.example.compression, fitted41.fitter, draw, 8000
        found, expected = back_end.evaluate(*case), exact(*case)
        assert replica.status == vetoes.OK
        assert found.chi2 == pytest.approx(expected.chi2, abs=0.1)
        recorded = replica.chi2_training * draw.training.sum(), replica.chi2_validation * (~draw.training).sum()
        assert recorded == pytest.approx(expected.chi2, abs=1e-2)
        assert_same_gradient(found.gradient, expected.gradient, fitted41.fitter.layers, 1e-2)


def test_a_fitted_replica_has_nine_flavours_that_obey_the_sum_rules_and_vanish_at_one(fitted41):
    inputs = fitted41.example.inputs
    assert fitted41.fitter.layers == (1, 25, 20, 9)
    assert len(inputs.positivity) == 9
    for draw, replica in fitted41.at_their_best():
        singlet, gluon, v, v3, v8, _, _, _, v15 = replica.pdf.reshape(9, grid.NODES)
        integrals = np.array([grid.X * (singlet + gluon), v, v3, v8, v15]) @ grid.QUADRATURE
        assert integrals == pytest.approx([1, 3, 1, 3, 3], rel=1e-6)
        assert not np.allclose(v, v15, atol=1e-3)
        assert not draw.beta.any()
        (at_one,) = fitted41.fitter.pdfs_at(inputs, [draw], replica.parameters[None], np.ones(1))
        assert at_one == pytest.approx(0, abs=1e-12)


def test_the_diagonal_split_serves_hadronic_data_whose_submatrix_has_all_points(mixed41, back_end):
    """A theory covariance ties every point to every other, and so leaves nothing to compress."""
    inputs = mixed41.inputs
    matrix = np.outer(0.01 * mixed41.level0, 0.01 * mixed41.level0)
    for rows, submatrix in inputs.covariance.submatrices():
        matrix[np.ix_(rows, rows)] += submatrix
    fitter = changed(mixed41.fitter, hidden_layers=(5,))
    compression = fitter.compress(replace(inputs, covariance=Metric.of([(np.arange(len(matrix)), matrix)])))
    assert compression.n_directions == 0
    case = compression, fitter, mixed41.draw(fitter=fitter), 0
    found, expected = back_end.evaluate(*case), exact(*case)
    assert found.chi2 == pytest.approx(expected.chi2, rel=1e-3)
    assert_close(found.gradient, expected.gradient, 1e-3)


def test_forms_set_up_together_equal_those_set_up_alone(dis41):
    """A GPU sets up many at once."""
    draws = dis41.draws(3, dis41.fitter)
    forms = ReplicaForms(dis41.compression, CPU).under(dis41.compression.inputs)
    alone = [torch.cat(part) for part in zip(*forms.of(draws), strict=True)]
    forms.chunk_size = 3
    torch.testing.assert_close(list(next(forms.of(draws))), alone, rtol=1e-7, atol=1e-6)


def test_a_batch_that_drops_a_replica_keeps_the_loss_of_the_others(mixed41):
    fitter = mixed41.fitter
    descent = fitter.start(LossPlan.of(mixed41.compression, fitter.settings), mixed41.draws(3, fitter), CPU)
    before, _ = descent.evaluate()
    descent.keep(torch.tensor([True, False, True]))
    after, _ = descent.evaluate()
    torch.testing.assert_close(after.chi2, before.chi2[[0, 2]], rtol=1e-4, atol=0)


def test_the_portable_file_keeps_the_method(dis41, tmp_path):
    portable.save(tmp_path / "inputs.npz", dis41.inputs, dis41.draws(1, dis41.fitter), dis41.fitter)
    inputs, _, fitter = portable.load(tmp_path / "inputs.npz")
    assert fitter == dis41.fitter
    assert inputs.splits_diagonally
    assert np.array_equal(inputs.node_uses, dis41.inputs.node_uses)


def test_the_diagonal_split_is_along_the_eigenvectors_of_the_correlation_matrix(dis41):
    for _, block in dis41.inputs.metric.blocks:
        matrix, whitener = block.matrix, block.whitener
        sigma = np.sqrt(matrix.diagonal())
        vectors = whitener * sigma
        eigenvalues = 1 / (vectors**2).sum(axis=1)
        assert_close(vectors @ (matrix / np.outer(sigma, sigma)), eigenvalues[:, None] * vectors, 1e-6)
        assert_close(whitener @ matrix @ whitener.T, np.eye(len(matrix)), 1e-8)
    assert dis41.draw(fitter=dis41.fitter).training.sum() == 2576 * 3 // 4


@pytest.mark.parametrize("correlation", [0, 0.3])
def test_rounding_does_not_choose_among_equal_eigenvalues(correlation):
    generator = np.random.default_rng(0)
    sigma = generator.uniform(1, 2, 30)
    matrix = np.outer(sigma, sigma) * (np.eye(30) + correlation)
    rounding = 1e-15 * generator.standard_normal((30, 30))
    residuals = generator.standard_normal(30)
    first, second = (
        along_eigenvectors(Metric.of([(np.arange(30), each)])).whiten(residuals) ** 2
        for each in (matrix, matrix + rounding + rounding.T)
    )
    assert first == pytest.approx(second, rel=1e-8)
    assert first.sum() == pytest.approx((Metric.of([(np.arange(30), matrix)]).whiten(residuals) ** 2).sum())
    assert np.allclose(first, (residuals / sigma) ** 2) == (correlation == 0)


def test_feature_scaling_spreads_the_nodes_that_are_used_evenly():
    uses = 10 * (grid.X > 1e-4)
    scaling = FeatureScaling.of(grid.X, uses, 5)
    x = np.geomspace(grid.X_MIN, 1, 1000)
    assert (np.diff(scaling(x)) >= 0).all()
    assert scaling(x[[0, -1]]) == pytest.approx([-1, 1])
    used = scaling(np.append(grid.X[uses > 0], 1))
    assert used == pytest.approx(np.linspace(-1, 1, len(used) + 1)[1:], abs=0.05)


def test_the_first_weights_have_one_input(dis41):
    assert len(dis41.draw(fitter=dis41.fitter).parameters) == sum(network.sizes((1, 25, 20, 9))) == 759
