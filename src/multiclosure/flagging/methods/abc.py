"""The ABC posterior of one dataset's missing uncertainty, in each judged universe."""

from collections.abc import Sequence

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.closure import scenarios
from multiclosure.closure.scenarios import Scenario
from multiclosure.closure.universe import missing_uncertainty
from multiclosure.errors import StudyError
from multiclosure.estimators.fitted_study import FittedStudy
from multiclosure.flagging import abc
from multiclosure.flagging.methods.interface import FlaggingTest, Joined, StatisticColumn
from multiclosure.models.ensemble import Ensemble
from multiclosure.rows import Row, columns_to_rows

QUANTILES = {"low": 0.1587, "median": 0.5, "high": 0.8413, "upper_limit": 0.95}


class AbcTest(FlaggingTest):
    """Approximate Bayesian computation of how much uncertainty a dataset lacks. It has no say in the flags."""

    name = "abc"

    @property
    def rule(self) -> str:
        return "write_posterior"

    @property
    def tables(self) -> Sequence[str]:
        return ["abc"]

    @property
    def columns(self) -> Sequence[StatisticColumn]:
        return []

    def jobs(self) -> dict[Scenario, list[Scenario]]:
        return {scenario: [scenario, scenario.baseline] for scenario in scenarios.for_abc(self.study)}

    def run(self, fitted: FittedStudy, scenario: Scenario) -> dict[str, list[Row]]:
        settings = self.flagging.abc
        assert settings is not None
        problem = fitted.problem.in_sample
        dataset = str(scenario.dataset)
        given = problem.given_covariance(scenario)
        metric = given.metric()

        # Only the residuals along the directions that the missing uncertainty moves can tell its size.
        shapes = given.parts[dataset].systematics if settings.form == "scale" else problem.template(dataset)
        directions = problem.on_all_points(dataset, shapes)
        basis, singular, _ = np.linalg.svd(metric.whiten(directions), full_matrices=False)
        basis = basis[:, singular > 1e-7 * singular.max(initial=0)]
        if not basis.size:
            raise StudyError(f"flagging.abc: at λ = {scenario.lam:g}, {dataset} has no correlated systematic to scale.")

        def projected(ensembles: Sequence[Ensemble]) -> FloatArray:
            residuals = [ensemble.residuals(self.first_replicas(ensemble.survivors)) for ensemble in ensembles]
            return metric.whiten(np.transpose(residuals)).T @ basis

        simulated = fitted.ensembles_of(scenario)
        judged = fitted.ensembles_of(scenario.baseline)[: self.study.refit_size.fits]
        sizes = np.array([missing_uncertainty(settings, ensemble.universe.streams) for ensemble in simulated])
        samples = abc.posteriors(sizes, projected(simulated), projected(judged), settings.keep)
        about = {"lambda": scenario.lam, "fit": np.arange(len(judged)), "dataset": dataset, "form": settings.form}
        quantiles = {column: np.quantile(samples, share, axis=1) for column, share in QUANTILES.items()}
        return {"abc": columns_to_rows(about | quantiles | {"n_kept": samples.shape[1]})}

    def values(self, joined: Joined, *, of_nulls: bool) -> None:
        return None
