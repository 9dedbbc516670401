"""The joint likelihood test, which ranks every fitted dataset from the plain fit alone."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from multiclosure.closure import residuals
from multiclosure.closure.scenarios import NULL, Scenario
from multiclosure.closure.streams import Streams
from multiclosure.estimators.fitted_study import FittedStudy
from multiclosure.flagging import calibration
from multiclosure.flagging.joint import ranking
from multiclosure.flagging.joint.evidence import Evidence
from multiclosure.flagging.methods.interface import FlaggingTest, Joined, StatisticColumn
from multiclosure.models.ensemble import Ensemble
from multiclosure.progress import track
from multiclosure.rows import Row

if TYPE_CHECKING:
    import pandas as pd

SECONDS_PER_DATASET = 0.15
"""In one universe. The toys cost about as much as four more universes."""


class JointTest(FlaggingTest):
    """How much likelier the data become if a dataset has one more uncertainty, given what others lack."""

    name = "joint"

    @property
    def rule(self) -> str:
        return "test_jointly"

    @property
    def tables(self) -> Sequence[str]:
        return ["joint"]

    @property
    def columns(self) -> Sequence[StatisticColumn]:
        return [StatisticColumn("z_joint", is_significance=True, toys_column="p_joint", label="joint")]

    def jobs(self) -> dict[Scenario, list[Scenario]]:
        return super().jobs() if self.study.flagging else {}

    def seconds(self) -> float:
        universes = max(self.study.refit_size.fits, self.flagging.null_fits or 0)
        return SECONDS_PER_DATASET * len(self.study.in_sample) * (universes + 4)

    def run(self, fitted: FittedStudy, scenario: Scenario) -> dict[str, list[Row]]:
        return {"joint": list(self.rows(self.tested_fits(fitted, scenario)))}

    def rows(self, ensembles: Sequence[Ensemble]) -> Iterator[Row]:
        """A row for each of these fits, which were given one covariance, and each fitted dataset.

        The toys hardly depend on where the model is expanded, so those of the first fit serve all. Null universes
        need none: only their largest gain is used, and that is the first to be found.
        """
        scenario = ensembles[0].universe.scenario
        covariance = ensembles[0].universe.covariance
        metric = covariance.metric()
        own_metrics = {name: covariance.select([name]).metric() for name in covariance.parts}
        of_toys = np.zeros(0)
        for ensemble in track(ensembles, "Universes tested"):
            universe = ensemble.universe
            replicas = self.first_replicas(ensemble.survivors)
            evidence = Evidence.of(
                universe, ensemble.pdfs(replicas), metric, may_tie_parameters=self.study.model.may_tie_parameters
            )
            if scenario.kind != NULL and not len(of_toys):
                of_toys = ranking.largest_gains_of_toys(evidence, Streams(self.study.seed, 0).generator("joint toys"))
            findings = ranking.rank(evidence, calibration.threshold(of_toys, self.flagging.alpha))
            by_dataset = universe.problem.by_dataset(ensemble.residuals(replicas))
            for name, finding in findings.items():
                chi2 = residuals.chi2_of(by_dataset[name], own_metrics[name])
                yield {
                    "lambda": scenario.lam,
                    "fit": universe.fit,
                    "dataset": name,
                    "is_null": scenario.kind == NULL,
                    **chi2,
                    "z_joint": np.sqrt(finding.gain),
                    "p_joint": float(calibration.p_values(np.array(finding.gain), of_toys)),
                    "form": finding.term.form if finding.gain else None,
                }

    def values(self, joined: Joined, *, of_nulls: bool) -> pd.DataFrame:
        table = joined("joint")
        return table[table["is_null"] == of_nulls].reset_index(drop=True)
