"""Hessian fits: their minimum, their errors and their tolerances."""

import functools

import numpy as np
import pytest
import torch
from iminuit import Minuit
from scipy.stats import chi2 as chi2_distribution

import multiclosure as mc
from multiclosure.fit import sum_rules
from multiclosure.fit.hessian.chebyshev import Chebyshev
from multiclosure.fit.linear import posterior
from multiclosure.theory import grid

X = np.linspace(0, 2, 30)
QUICK = {"cores": 1, "estimators": {"bootstrap": 50}}


def linear_problem(units=1.0):
    generator = np.random.default_rng(0)
    datasets = {
        name: mc.Dataset(forward=generator.normal(size=(30, 5)) / units, stat=0.5, systematics={"shared": 0.3})
        for name in "ABC"
    }
    return mc.Problem.from_arrays(datasets, np.ones(5) * units)


def first_universe(problem):
    return mc.closure(problem, mc.Linear(), fits=2, replicas=2, **QUICK).ensemble(1, 0).universe


class Decay(torch.nn.Module):
    """A·exp(−x/τ) + B at each point."""

    def __init__(self):
        super().__init__()
        self.weights = torch.nn.Parameter(0.5 + torch.rand(3))

    def forward(self):
        height, lifetime, floor = self.weights
        return height * torch.exp(-torch.linspace(0, 2, 30) / lifetime) + floor


def decay(height, lifetime, floor):
    return height * np.exp(-X / lifetime) + floor


@pytest.mark.parametrize("tolerance", [1, 3])
def test_on_a_linear_problem_the_ratio_is_one_over_the_tolerance(tolerance):
    results = mc.closure(linear_problem(), mc.Hessian(tolerance=tolerance), fits=100, replicas=100, **QUICK)
    (row,) = results.estimators().query("group == 'total' and estimator == 'R_bv'").to_dict("records")
    print(f"R_bv = {row['value']:.3f} ± {row['error']:.3f}")
    assert row["error"] < 0.05 * row["value"]
    assert row["value"] == pytest.approx(1 / tolerance, abs=3 * row["error"])


@pytest.mark.parametrize("units", [1.0, np.array([1e-6, 1e-3, 1, 1e3, 1e6])])
def test_a_linear_fit_is_the_exact_posterior_in_any_units(units):
    universe = first_universe(linear_problem(units))
    members = mc.Hessian(tolerance=2).fit_universe(universe)
    exact = posterior(
        universe.problem.linearise(universe.problem.truth)[1], universe.data, universe.covariance.matrix()
    )
    assert members.central / units == pytest.approx(exact.mean / units, rel=1e-7)
    shifts, root = members.shifts / units, exact.root.T / units
    assert shifts.T @ shifts == pytest.approx(4 * root.T @ root, abs=1e-8)


def test_the_minimum_and_the_errors_are_those_of_minuit():
    dataset = mc.Dataset(forward=np.eye(30), stat=0.02, systematics={"tilt": 0.01 * X})
    universe = first_universe(mc.Problem.from_arrays({"A": dataset}, decay(2.0, 0.7, 0.3)))
    precision = np.linalg.inv(universe.covariance.matrix())

    def chi2(height, lifetime, floor):
        residuals = decay(height, lifetime, floor) - universe.data
        return residuals @ precision @ residuals

    minuit = Minuit(chi2, 1.0, 1.0, 0.0)
    minuit.tol, minuit.strategy = 1e-5, 2
    minuit.migrad().hesse()
    height, lifetime, _ = minuit.values
    slopes = np.column_stack([np.exp(-X / lifetime), height * X / lifetime**2 * np.exp(-X / lifetime), np.ones(30)])
    errors = np.sqrt(np.diag(slopes @ np.array(minuit.covariance) @ slopes.T))

    members = mc.Hessian(Decay).fit_universe(universe)
    assert (members.central - decay(*minuit.values)) / errors == pytest.approx(0, abs=1e-3)
    assert np.linalg.norm(members.shifts, axis=0) == pytest.approx(errors, rel=0.01)


def test_with_a_dynamic_tolerance_each_member_is_at_the_limit_of_one_dataset():
    universe = first_universe(linear_problem())
    members = mc.Hessian(tolerance="dynamic").fit_universe(universe)
    residuals = universe.problem.predict(members.values[:, None]) - universe.data
    matrix = universe.covariance.matrix()
    chi2 = np.array(
        [
            [each[rows] @ np.linalg.solve(matrix[np.ix_(rows, rows)], each[rows]) for each in residuals]
            for rows in universe.covariance.rows.values()
        ]
    )
    limits = chi2[:, :1] * chi2_distribution.ppf(0.6826895, 30) / chi2_distribution.median(30)
    assert (chi2[:, 1:] / limits).max(axis=0) == pytest.approx(1, abs=1e-6)


def test_a_dataset_that_is_left_out_does_not_limit_the_tolerance():
    line = np.column_stack([np.ones(30), X])
    values = 1 + X + np.random.default_rng(0).normal(0, 0.1, (3, 30))
    sigmas = {"A": 0.1, "B": 0.1, "precise": 0.001}
    datasets = {
        name: mc.Dataset(forward=line, stat=sigma, values=1 + X + (row - 1 - X) * sigma / 0.1)
        for (name, sigma), row in zip(sigmas.items(), values, strict=True)
    }
    model, sizes = mc.Hessian(tolerance="dynamic"), {"replicas": 50, "cores": 1}
    keys = {"datasets": ["precise"], "null_fits": 0, "repair": False}
    without = mc.flag(mc.Problem.from_arrays(datasets), model, **keys, **sizes).tables["removals"]["std_without"]
    others = mc.fit(mc.Problem.from_arrays({name: datasets[name] for name in "AB"}), model, **sizes)
    assert without.to_numpy() == pytest.approx(others.pdfs().std(axis=0, ddof=1).ravel(), rel=1e-3)


def test_the_chebyshev_form_obeys_the_sum_rules_and_has_the_right_slopes():
    form = Chebyshev(4, grid.X, grid.QUADRATURE)
    weights = form.starts[0] + np.random.default_rng(0).normal(0, 0.05, form.starts.shape[1])
    assert sum_rules.as_matrix(grid.X, grid.QUADRATURE) @ form.values(weights) == pytest.approx([1, 3, 1, 3])
    steps = 1e-6 * np.eye(len(weights))
    by_differences = (form.values(weights + steps) - form.values(weights - steps)).T / 2e-6
    assert form.jacobian(weights) == pytest.approx(by_differences, rel=1e-5, abs=1e-6)


def test_a_weight_that_changes_nothing_gets_no_eigenvector():
    class Redundant(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weights, self.factor = torch.nn.Parameter(torch.randn(5)), torch.nn.Parameter(torch.ones(()))

        def forward(self):
            return self.factor * self.weights

    universe = first_universe(linear_problem())
    plain, redundant = (model.fit_universe(universe) for model in (mc.Hessian(), mc.Hessian(Redundant)))
    assert len(redundant.shifts) == 5
    assert np.linalg.norm(redundant.shifts, axis=0) == pytest.approx(np.linalg.norm(plain.shifts, axis=0), rel=0.01)


def test_what_a_hessian_fit_cannot_do_is_refused_with_its_cause():
    run = functools.partial(mc.closure, fits=2, replicas=2, **QUICK)
    free = mc.Problem.from_arrays({"A": mc.Dataset(forward=np.ones((9, 2)), stat=1.0)}, [1, 2])
    with pytest.raises(mc.StudyError, match=r"Fit 0 at λ = 1: .* leave a combination .* free"):
        run(free, mc.Hessian())
    with pytest.raises(mc.StudyError, match=r"Decay gives the shape \(30,\), and must give \(5,\)"):
        run(linear_problem(), mc.Hessian(Decay))
    with pytest.raises(mc.StudyError, match="takes all points"):
        run(linear_problem(), mc.Hessian(frac=0.5))
    with pytest.raises(mc.StudyError, match="a number above zero or 'dynamic', not 'Dynamic'"):
        mc.Hessian(tolerance="Dynamic")
