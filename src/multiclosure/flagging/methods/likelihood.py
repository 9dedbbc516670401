"""The likelihood tests of one λ: on the judged universes, on the null ones, and on toys for their power."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtr

from multiclosure.arrays import FloatArray
from multiclosure.card.study import Study
from multiclosure.closure import scenarios
from multiclosure.closure.problem import Problem
from multiclosure.closure.pseudodata import Level1
from multiclosure.closure.scenarios import NULL, OWN, Scenario
from multiclosure.closure.streams import Streams
from multiclosure.closure.universe import draw_universes
from multiclosure.data.covariance import Covariance, is_theory
from multiclosure.estimators.fitted_study import FittedStudy
from multiclosure.estimators.quantiles import ONE_SIGMA
from multiclosure.flagging import calibration, limits, power
from multiclosure.flagging.likelihood import Form, Likelihood
from multiclosure.flagging.marginal import Marginal
from multiclosure.flagging.methods.interface import ROW_COLUMNS, FlaggingTest, Joined, StatisticColumn
from multiclosure.progress import Progress
from multiclosure.rows import Row, columns_to_rows

if TYPE_CHECKING:
    import pandas as pd

FORMS = ("scale", "missing_source")
CONFIDENCE_LEVELS = {"68": ONE_SIGMA, "95": 0.95}
BAND_COLUMNS = ("minus2", "minus1", "median", "plus1", "plus2")
SECONDS_PER_DATASET = 10


class LikelihoodTest(FlaggingTest):
    """Likelihood-ratio tests for too small a scale of a dataset's systematics, and for a missing systematic.

    They expand the model about the truth or the anchor, and so read no fit. They give intervals and limits, and have
    no say in the flags: each dataset is tested as if the others were right, so one in mere tension often fails them.
    """

    name = "likelihood"

    @property
    def rule(self) -> str:
        return "test_lambda"

    @property
    def tables(self) -> Sequence[str]:
        return ["likelihood", "null_likelihood", "expected", "roc_of_toys"]

    @property
    def columns(self) -> Sequence[StatisticColumn]:
        return []

    def jobs(self) -> dict[Scenario, list[Scenario]]:
        return {Scenario(lam): [] for lam in scenarios.lambdas(self.study)} if self.study.with_intervals else {}

    def seconds(self) -> float:
        return SECONDS_PER_DATASET * len(self.study.with_intervals)

    def run(self, fitted: FittedStudy, scenario: Scenario) -> dict[str, list[Row]]:
        nulls = self.flagging.null_fits if scenario.lam in self.flagging.lambdas else 0
        return self.at_lambdas(fitted.problem, [scenario.lam], nulls or 0)

    def at_lambdas(self, problem: Problem, lambdas: Sequence[float], nulls: int = 0) -> dict[str, list[Row]]:
        """The rows of its `tables` at these λ, for the judged universes and for so many null ones."""
        per_lambda = len(FORMS) * len(tested_groups(self.study, problem.in_sample.covariance))
        progress = Progress("Likelihood tests", per_lambda * len(lambdas), interval=2)
        tables: dict[str, list[Row]] = {name: [] for name in self.tables}
        for number, lam in enumerate(lambdas):

            def on_progress(done: int, before: int = number * per_lambda) -> None:
                progress.update(before + done)

            for name, rows in self._at_lambda(problem, lam, nulls, on_progress).items():
                tables[name] += rows
        return tables

    def _at_lambda(
        self, problem: Problem, lam: float, nulls: int, on_progress: Callable[[int], None]
    ) -> dict[str, list[Row]]:
        linearised = _Linearised(self.study, problem.in_sample, lam)
        observed = linearised.white_residuals(OWN, self.study.refit_size.fits)
        null = linearised.white_residuals(NULL, nulls)
        toys = linearised.simulate(linearised.drawn) + linearised.bias[:, None]
        white_toys = linearised.marginal.whiten(toys)
        excess = linearised.excess()

        tables: dict[str, list[Row]] = {name: [] for name in self.tables}
        for done, (group, name, form) in enumerate(linearised.forms()):
            on_progress(done)
            z, z_null, z_toys = (residuals.T @ form.basis for residuals in (observed, null, white_toys))
            likelihood = Likelihood(form, np.vstack([z, z_null, z_toys]))
            simulated = limits.Toys(likelihood, linearised.generator)
            about = {"group": group, "form": name}

            ratios = likelihood.ratios(likelihood.curves(z))
            tables["likelihood"] += columns_to_rows(about | _results(likelihood, simulated, ratios))
            tables["null_likelihood"] += columns_to_rows(
                about | {"fit": np.arange(nulls), "q0": _q0(likelihood, z_null)}
            )

            if problem.measured:  # what to expect if the best fit were true
                expectation = form.covariance(likelihood.theta[ratios[0].argmin()])
                z_toys = linearised.generator.standard_normal(z_toys.shape) @ np.linalg.cholesky(expectation).T
            else:
                plus, minus = (form.basis.T @ directions for directions in excess)
                expectation = np.eye(len(plus)) + plus @ plus.T - minus @ minus.T
            q0 = _q0(likelihood, z_toys)
            tables["expected"] += [about | row for row in _expected(likelihood, simulated, expectation, q0)]
            p_values = calibration.p_values(q0, simulated.null_q0)
            tables["roc_of_toys"] += self._rates(p_values, group, name)
        if not (problem.measured or linearised.drawn.outliers):  # the oracle is that of Gaussian data
            tables["roc_of_toys"] += self._rates(linearised.oracle(toys), "total", "oracle")
        return {name: [row | {"lambda": lam} for row in rows] for name, rows in tables.items()}

    def _rates(self, p_values: FloatArray, group: str, test: str) -> list[Row]:
        return [row | {"group": group, "test": test} for row in power.roc(p_values, self.flagging.alpha)]

    def values(self, joined: Joined, *, of_nulls: bool) -> pd.DataFrame | None:
        """√q0 of each form."""
        if not self.study.with_intervals:
            return None
        table = joined("null_likelihood" if of_nulls else "likelihood").rename(columns={"group": "dataset"})
        q0 = table.pivot(index=ROW_COLUMNS, columns="form", values="q0").reindex(columns=list(FORMS))
        return q0.astype(float).transform(np.sqrt).add_prefix("z_").reset_index()


def tested_groups(study: Study, covariance: Covariance) -> dict[str, list[str]]:
    """Each tested dataset, and the card's groups or else those that share a systematic with a tested dataset.

    `covariance` is that of the fitted datasets.
    """
    tested = study.with_intervals
    alone = {name: [name] for name in tested}
    if study.flagging and study.flagging.groups is not None:
        return alone | {name: list(members) for name, members in study.flagging.groups.items()}
    groups: dict[str, list[str]] = {}
    for members in covariance.experimental_groups():
        if len(members) > 1 and not set(members).isdisjoint(tested):
            # NNPDF's names start with the experiment's, which is enough to name a group.
            short_names = [name.split("_")[0] if study.fits_pdfs else name for name in members]
            name = "+".join(dict.fromkeys(short_names))
            if name in groups or name in covariance.parts:
                name = f"{name} {len(groups) + 1}"
            groups[name] = members
    return alone | groups


def _q0(likelihood: Likelihood, z: FloatArray) -> FloatArray:
    return likelihood.q0(likelihood.curves(z))


def _results(likelihood: Likelihood, simulated: limits.Toys, ratios: FloatArray) -> dict[str, object]:
    """The columns (universes,) of `likelihood`."""
    columns: dict[str, object] = {
        **likelihood.summary(ratios),
        "fit": np.arange(len(ratios)),
        "upper_limit": simulated.upper_limits(ratios),
        "p_value": calibration.p_values(ratios[:, 0], simulated.null_q0),
    }
    for label, level in CONFIDENCE_LEVELS.items():
        columns[f"low{label}"], columns[f"high{label}"] = simulated.neyman(ratios, level)
    return columns


def _expected(likelihood: Likelihood, simulated: limits.Toys, expectation: FloatArray, q0: FloatArray) -> Iterator[Row]:
    """The rows of `expected`, for residuals whose z·zᵀ has this `expectation`, and whose toys gave these `q0`."""
    bands = {
        ("significance", "asimov"): limits.asimov_significances(likelihood, expectation),
        ("significance", "monte_carlo"): np.quantile(np.sqrt(q0), ndtr(limits.BANDS)),
        ("upper_limit", "asimov"): limits.asimov_limits(likelihood),
        ("upper_limit", "monte_carlo"): simulated.expected_limits(),
    }
    for (quantity, method), values in bands.items():
        yield {"quantity": quantity, "method": method} | dict(zip(BAND_COLUMNS, values, strict=True))


class _Linearised:
    """The fitted datasets at one λ, with the model expanded about the truth and integrated over its prior.

    Residuals are (points, universes): the data minus the prediction of the prior's mean.
    """

    def __init__(self, study: Study, problem: Problem, lam: float) -> None:
        self.study = study
        self.problem = problem
        self.lam = lam
        self.prior = problem.require_prior()
        self.given = problem.given_covariance(Scenario(lam))
        self.predictions, self.jacobian = problem.linearise(problem.truth)
        self.design = self.jacobian @ self.prior.root
        self.has_fixed_prior = not (self.prior.flat or problem.prior_is_drawn)
        self.marginal = Marginal(self.given.metric(), self.design, flat=self.prior.flat)
        self.generator = Streams(study.seed, 0).generator("toys")
        self.drawn = problem.distribution(lam)
        self.bias = self.drawn.centre - self._predict(problem.prior_centre())
        """The mean of the residuals (points,), which a theory error, an offset or a fixed prior moves from zero."""

    def _predict(self, values: FloatArray) -> FloatArray:
        return self.predictions + (values - self.problem.truth.ravel()) @ self.jacobian.T

    def white_residuals(self, kind: str, count: int) -> FloatArray:
        """The whitened residuals of the first universes of this kind."""
        residuals = []
        for universe in draw_universes(self.problem, Scenario(self.lam, kind=kind), range(count)):
            mean = universe.prior_mean(is_fitted_with_prior=self.study.model.is_fitted_with_prior)
            residuals.append(universe.data - self._predict(mean))
        return self.marginal.whiten(np.reshape(residuals, (count, self.given.n_points)).T)

    def simulate(self, distribution: Level1) -> FloatArray:
        """The random part of the residuals of toy universes whose data have this distribution."""
        of_prior = np.zeros((self.given.n_points, limits.TOYS))
        if self.problem.prior_is_drawn:
            of_prior = self.design @ self.generator.standard_normal((self.design.shape[1], limits.TOYS))
        return distribution.fluctuations(self.generator, limits.TOYS) + of_prior

    def forms(self) -> Iterator[tuple[str, str, Form]]:
        """Each group's name, with the name and the form of each kind of missing uncertainty that data can show."""
        given = self.given
        for group, members in tested_groups(self.study, self.problem.covariance).items():
            labels = sorted({label for name in members for label in given.parts[name].labels if not is_theory(label)})
            if scale := Form.scale(self.marginal, given.systematics(labels, members), given.systematics(labels)):
                yield group, "scale", scale
            templates = [self.problem.on_all_points(name, self.problem.template(name)) for name in members]
            if missing := Form.missing_source(self.marginal, np.hstack(templates)):
                yield group, "missing_source", missing

    def excess(self) -> tuple[FloatArray, FloatArray]:
        """Whitened directions P and M, such that the true residuals' r·rᵀ has the expectation 1 + P·Pᵀ − M·Mᵀ."""
        drawn = self.drawn.covariance
        labels = sorted({*self.given.labels, *drawn.labels})
        true = drawn.systematics(labels)
        given = self.given.systematics(labels)
        differs = (true != given).any(axis=0)
        missing_variance = drawn.sigma**2 - self.given.sigma**2
        scattered = np.flatnonzero(missing_variance)
        missing_variance = missing_variance[scattered]
        scatter = np.zeros((drawn.n_points, len(scattered)))
        scatter[scattered, np.arange(len(scattered))] = np.sqrt(np.abs(missing_variance))
        plus = np.column_stack([true[:, differs], self.bias, scatter[:, missing_variance > 0]])
        minus = np.column_stack([given[:, differs], scatter[:, missing_variance < 0]])
        if self.has_fixed_prior:
            minus = np.hstack([minus, self.design])
        return self.marginal.whiten(plus), self.marginal.whiten(minus)

    def oracle(self, toys: FloatArray) -> FloatArray:
        """The p-values of these toys in the Neyman-Pearson test, which knows what the fit was denied."""
        # The oracle also knows how far a fixed prior is from the truth.
        design = np.zeros_like(self.design) if self.has_fixed_prior else self.design
        given = Marginal(self.marginal.metric, design, flat=self.prior.flat)
        true = Marginal(self.drawn.noise.metric(), design, flat=self.prior.flat)
        theory_error = self.drawn.centre - self.predictions

        def statistic(residuals: FloatArray) -> FloatArray:
            """Ties are broken at random, which leaves the size of the test exact."""
            values = power.neyman_pearson(given, true, theory_error, residuals)
            return values + 1e-7 * self.generator.random(len(values))

        about_the_truth = toys - (self.bias - theory_error)[:, None]
        consistent = self.simulate(Level1(self.predictions, self.given))
        return calibration.p_values(statistic(about_the_truth), statistic(consistent))
