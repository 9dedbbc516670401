"""The joint likelihood against a plain one, and the repair against the truth that it never sees."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from repair_problems import POINTS, POSITIVE, THROUGH_ZERO, bumps, datasets, problem, steps, tilts
from scipy.linalg import null_space
from scipy.optimize import minimize
from studies import HERA, SLAC

import multiclosure as mc
from multiclosure.closure.experiments import experiments
from multiclosure.data.measurement import Source
from multiclosure.data.terms import Term
from multiclosure.estimators.tables.repairs import effects
from multiclosure.fit.linear import Gaussian
from multiclosure.flagging.joint import candidates
from multiclosure.flagging.joint.evidence import Evidence
from multiclosure.flagging.joint.repair import find_repair
from multiclosure.flagging.joint.search import Search

QUICK = {"replicas": 20, "cores": 1, "estimators": {"bootstrap": 2}}
B = slice(POINTS, 2 * POINTS)


def measured(values, remedies=None, **keys_of_b):
    """The four experiments as measured data. B is told of no systematic, unless `keys_of_b` say otherwise."""
    described = datasets(lambda x: {}, **{"role": "in"} | keys_of_b)
    own_values = dict(zip(described, values.reshape(4, -1), strict=True))
    return mc.Problem.from_arrays(
        {
            name: mc.Dataset(**keys, values=own_values[name], remedy=(remedies or {}).get(name))
            for name, keys in described.items()
        }
    )


def consistent_values(fit=0):
    return problem(lambda x: {}, role="in").level1(1, fit)


def test_gains_and_joint_sizes_are_those_of_the_plain_likelihood():
    ensemble = mc.closure(problem(), mc.Linear(), 0.0, fits=2, **QUICK).ensemble()
    universe = ensemble.universe
    evidence = Evidence.of(universe, ensemble.pdfs(), may_tie_parameters=False)
    unfitted = null_space(universe.problem.linearise(universe.problem.truth)[1].T)

    def cost(terms):
        """−2 ln L of what no parameters can fit."""
        covariance = unfitted.T @ evidence.forms.add(universe.covariance, terms, "test").matrix() @ unfitted
        data = unfitted.T @ universe.data
        return np.linalg.slogdet(covariance)[1] + data @ np.linalg.solve(covariance, data)

    search = Search(evidence)
    of_b = [candidate for candidate in candidates.of_dataset(evidence.forms, "B") if not candidate.members]
    for finding in search.findings(of_b):
        assert finding.gain == pytest.approx(cost([]) - cost([finding.term]) if finding.gain else 0, abs=1e-6)

    terms = [Term("B", ("B",), "smooth", 0.02, length=0.7), Term("B", ("B",), "normalisation", 0.02)]
    search.add(terms)
    best = minimize(
        lambda sizes: cost([replace(t, size=s) for t, s in zip(terms, sizes, strict=True)]),
        [0.02, 0.02],
        method="Nelder-Mead",
    )
    assert cost(search.terms) == pytest.approx(best.fun, abs=0.5)
    assert best.fun < cost([]) - 50
    further = search.findings(list(candidates.of_dataset(evidence.forms, "C"))[-2:])
    for finding in [*further, *search.findings(of_b)]:
        expected = cost(search.terms) - cost([*search.terms, finding.term]) if finding.gain else 0
        assert finding.gain == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("missing", "truth"), [(steps, POSITIVE), (bumps, POSITIVE), (tilts, THROUGH_ZERO)])
def test_the_repair_makes_uncertainties_faithful_at_a_small_cost(missing, truth):
    results = mc.repair(problem(missing, truth), mc.Linear(), [1, 0], fits=60, **QUICK)
    assert results.verdict(0)["ratio"] > 2.5
    assert results.verdict(0, repaired=True)["ratio"] < 1.25
    changes = effects(results.tables)
    assert changes["uncertainty"][1.0] < 1.12
    assert changes["true_error"][0.0] < 0.6


def test_ratios_do_not_count_in_the_effects_unless_all_data_are_ratios():
    def tables(*is_ratio):
        def estimators(variances):
            rows = zip("ABC", (10, 30, 5), variances, strict=True)
            return pd.DataFrame(
                {"lambda": 1.0, "group": group, "n_points": n, "estimator": name, "value": value}
                for group, n, variance in rows
                for name, value in (("variance", variance), ("bias", 1.0))
            )

        points = pd.DataFrame({"dataset": list("ABC"), "is_ratio": is_ratio})
        return {"points": points, "estimators": estimators([1, 1, 1]), "repaired_estimators": estimators([1, 5, 49])}

    assert effects(tables(False, False, True)).loc[1.0].tolist() == pytest.approx([2, 1])
    assert effects(tables(True, True, True)).loc[1.0].tolist() == pytest.approx([3, 1])


def test_of_two_datasets_that_disagree_neither_is_trusted():
    x = np.linspace(-1, 1, 30)
    line = {"forward": np.column_stack([np.ones_like(x), x]), "x": x, "stat": 0.1}
    pair = {"A": mc.Dataset(**line), "B": mc.Dataset(**line, systematics={"level": 0.5}, role="inconsistent")}
    results = mc.flag(mc.Problem.from_arrays(pair, [3, 1]), mc.Linear(), datasets=[], fits=60, repair=True, **QUICK)
    flagged = results.flags().groupby("dataset")["flagged"].mean()
    assert flagged["A"] == pytest.approx(flagged["B"], abs=0.1)
    assert flagged["B"] > 0.7
    assert results.verdict()["ratio"] > 5
    assert results.verdict(repaired=True)["ratio"] < 1.25


def test_the_repair_of_a_table_is_the_same_with_no_truth_roles_or_withheld_systematics():
    results = mc.repair(problem(), mc.Linear(), 0.0, fits=3, **QUICK)
    for fit in range(3):
        ensemble = results.ensemble(fit=fit)
        blind = mc.fit(measured(ensemble.universe.data), mc.Linear(), replicas=2).universe
        found = find_repair(blind, ensemble.pdfs(), may_tie_parameters=False)
        assert found.terms
        assert found.terms == results.ensemble(fit=fit, repaired=True).universe.repair.terms


def test_the_repair_of_pdfs_is_the_same_with_no_truth_roles_or_withheld_systematics():
    other = "HERA_NC_251GEV_EP-SIGMARED"
    entries = [{"dataset": name, "variant": "legacy", "role": "inconsistent"} for name in (HERA, other)]
    whole = mc.Problem.from_card("dis", datasets=[*entries, {"dataset": SLAC, "variant": "legacy"}], flagging=None)
    ensemble = mc.closure(whole, mc.Linear(), 0.0, fits=2, **QUICK).ensemble()
    universe = ensemble.universe

    def as_told(measurement):
        part = universe.covariance.parts[measurement.name]
        moves = part.systematics.any(axis=0)
        sources = [
            Source("stat", "ADD", "UNCORR"),
            *(Source(label, "ADD", label) for label in np.array(part.labels)[moves]),
        ]
        sizes = np.column_stack([part.sigma, part.systematics[:, moves]])
        return replace(measurement, values=np.ones(len(sizes)), sources=tuple(sources), sizes=sizes)

    known = universe.problem
    blind = replace(
        known,
        truth=np.full_like(known.truth, np.nan),
        entries=[entry.model_copy(update={"role": "in"}) for entry in known.entries],
        measurements=[as_told(measurement) for measurement in known.measurements],
    )
    seen = find_repair(universe, ensemble.pdfs(), may_tie_parameters=False)
    found = find_repair(
        replace(universe, problem=blind, covariance=blind.covariance), ensemble.pdfs(), may_tie_parameters=False
    )
    assert seen.terms
    assert found.terms == seen.terms


def test_withheld_systematics_do_not_join_datasets_into_an_experiment():
    sharing = problem(lambda x: {"level of A": np.full(len(x), 0.3)})
    assert experiments(sharing, 0.5) == {"A+B": ["A", "B"]}
    assert experiments(sharing, 0.0) == {}


def test_the_joint_test_blames_the_culprit_and_has_its_size():
    fits = 200
    flags = mc.flag(problem(), mc.Linear(), [1, 0], datasets=[], fits=fits, replicas=2, cores=1).flags()
    rates = flags.query("`lambda` == 0").groupby("dataset")["flagged"].mean()
    assert rates["B"] > 0.9
    assert rates.drop("B").max() < 0.1
    assert flags["p_global"].min() == pytest.approx(1e-4)

    smallest = flags.query("`lambda` == 1").groupby("fit")["p_global"].min()
    for alpha in 0.05, 0.5:
        assert (smallest <= alpha).mean() == pytest.approx(alpha, abs=3 * np.sqrt(alpha * (1 - alpha) / fits))


def test_toys_have_the_covariance_of_the_residuals_of_fits_with_a_prior():
    """The prior of PDFs has no mean to measure from, so the test measures from the fit itself."""
    entries = [{"dataset": name, "variant": "legacy"} for name in (HERA, SLAC)]
    results = mc.closure(mc.Problem.from_card("dis", datasets=entries, flagging=None), mc.Linear(), fits=2, **QUICK)
    ensemble = results.ensemble()
    evidence = Evidence.of(ensemble.universe, ensemble.pdfs(), may_tie_parameters=False)
    fitted = ensemble.universe.problem
    design = fitted.linearise(ensemble.mean())[1] @ fitted.prior.root
    noise = ensemble.universe.covariance.matrix()
    precision = np.linalg.inv(noise + design @ design.T)
    expected = precision @ noise @ precision @ noise @ precision
    variances, directions = np.linalg.eigh(expected)
    kept = variances > 1e-8 * variances[-1]
    white = (directions[:, kept] / np.sqrt(variances[kept])).T @ evidence.toys(np.random.default_rng(0), 20_000)
    assert np.cov(white) == pytest.approx(np.eye(kept.sum()), abs=0.05)


EXCESSES = {
    "outlier": (lambda: 1.0 * (np.arange(POINTS) == 7), {"form": "statistical", "points": [7]}),
    "systematic": (lambda: 8 * JAGGED, {"form": "systematics", "systematics": ["jagged"]}),
    "scatter": (lambda: np.random.default_rng(1).normal(0, 0.25, POINTS), {"form": "statistical"}),
}
JAGGED = 0.03 * np.resize([1.0, -1.0], POINTS)


@pytest.mark.parametrize("excess", EXCESSES)
def test_a_diagnosis_names_the_form_and_its_remedies_are_what_it_checked(excess):
    make, expected = EXCESSES[excess]
    values = consistent_values()
    values[B] += make()
    told = {"systematics": {"jagged": JAGGED}}
    results = mc.repair(measured(values, **told), mc.Linear(), replicas=200, cores=1)
    assert results.tables["diagnosis"].query("flagged")["dataset"].tolist() == ["B"]
    first = results.remedies()["B"]["add"][0]
    first["form"] = first["form"].replace("scatter", "statistical")  # the values hardly vary, so the two are alike
    assert {key: value for key, value in first.items() if key != "size"} == expected
    assert "every dataset passes" in repr(results)

    again = mc.repair(measured(values, results.remedies(), **told), mc.Linear(), replicas=200, cores=1)
    assert not again.tables["diagnosis"]["flagged"].any()
    checked = results.ensemble(repaired=True).universe.covariance.matrix()
    assert again.ensemble().universe.covariance.matrix() == pytest.approx(checked, rel=0.02, abs=1e-6)


class Stiff(torch.nn.Module):
    """It frees only the first `free` of the curve's coefficients."""

    def __init__(self, free):
        super().__init__()
        self.weights = torch.nn.Parameter(torch.zeros(free))

    def forward(self):
        return torch.nn.functional.pad(self.weights, (0, len(POSITIVE) - len(self.weights)))


def test_a_custom_model_is_repaired():
    results = mc.repair(problem(), mc.Custom(Stiff, free=6), 0.0, fits=12, **QUICK)
    assert results.verdict()["ratio"] > 3
    assert results.verdict(repaired=True)["ratio"] < 1.5


def test_what_the_model_cannot_follow_is_not_called_a_cure():
    wide = Gaussian.of(POSITIVE, 100 * np.eye(len(POSITIVE)))
    results = mc.repair(measured(consistent_values()), mc.Custom(Stiff, free=4, prior=wide), replicas=20, cores=1)
    assert results.tables["repaired_diagnosis"]["flagged"].any()
    assert "That is no cure" in repr(results)
