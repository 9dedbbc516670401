"""The verdict of one λ, as rows of the tables `verdicts`, `checks` and `pulls`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.card.values import TOTALS
from multiclosure.closure.streams import Streams
from multiclosure.estimators import checks, places, reduced
from multiclosure.estimators.data_space import DataSpace
from multiclosure.estimators.fitted_study import FittedStudy
from multiclosure.estimators.verdict import Judged, Verdict, judge
from multiclosure.models.ensemble import Ensemble
from multiclosure.rows import Row, columns_to_rows

ROUNDING = 1e-6
"""A place with no uncertainty is at its true value if it is off by no more than this share, as in single precision."""


class Judgement:
    """The checks of the plain fits at one λ. `groups` are their datasets and totals."""

    def __init__(self, fitted: FittedStudy, ensembles: Sequence[Ensemble], groups: Mapping[str, DataSpace]) -> None:
        study = fitted.study
        self.problem = fitted.problem
        self.ensembles = ensembles
        self.at_places = self._reduced_at_places()
        self.regions = {region.name: region for region in places.regions(self.problem)}
        self.checked = checks.run_checks(
            groups,
            self.at_places,
            {name: region.places for name, region in self.regions.items()},
            Streams(study.seed, 0).generator("exact studies"),
            explained_variance=study.estimators.explained_variance,
            may_share_seeds=study.replica_seeds == "shared" or study.fitted_model.may_share_seeds,
        )

    def _values(self) -> Iterator[FloatArray]:
        """For each fit, its replicas' values (replicas, places)."""
        return (places.values(self.problem, ensemble.pdfs()) for ensemble in self.ensembles)

    def _reduced_at_places(self) -> reduced.ReducedFits:
        truth = places.values(self.problem, self.problem.truth)
        standardise = True  # flavours and parameters differ in size by orders of magnitude
        one_group = {"places": (np.arange(len(truth)), standardise)}
        fits = reduced.reduce(self._values, truth, one_group, reduced.NEGLIGIBLE_VARIANCE)["places"]
        is_exact = (fits.sigma() == 0) & (np.abs(fits.offsets) <= ROUNDING * np.abs(truth))
        return replace(fits, offsets=np.where(is_exact, 0, fits.offsets))

    def tables(self) -> dict[str, list[Row]]:
        verdict = judge(self.checked.checks)
        pulls = checks.pulls(self.at_places.offsets, self.at_places.sigma())
        is_covered = np.abs(self.at_places.offsets) <= [values.std(axis=0, ddof=1) for values in self._values()]
        by_place = {
            "pull": pulls.mean(axis=0),
            "rms_pull": np.sqrt(np.mean(pulls**2, axis=0)),
            "coverage": is_covered.mean(axis=0),
        }
        is_judged = np.zeros(pulls.shape[1], dtype=bool)
        for region in self.regions.values():
            is_judged[region.places] = True
        return {
            "verdicts": [self._verdict_row(verdict)],
            "checks": [self._check_row(judged, by_place) for judged in (verdict.overall, *verdict.others)],
            "pulls": columns_to_rows(places.columns(self.problem) | by_place | {"judged": is_judged}),
        }

    def _verdict_row(self, verdict: Verdict) -> Row:
        total = verdict.overall.check
        row: Row = {
            "faithful": verdict.faithful,
            "verdict": verdict.kind,
            "ratio": total.ratio,
            "ratio_error": total.ratio_error,
            "replica_correlation": self.checked.replica_correlation,
        }
        of_places = [judged for judged in verdict.others if _kind(judged) == "place"]
        of_datasets = [judged for judged in verdict.others if _kind(judged) == "dataset"]
        candidates = {"worst": of_places + of_datasets, "worst_dataset": of_datasets, "worst_place": of_places}
        for column, among in candidates.items():
            if worst := verdict.worst(among):
                row |= {column: worst.check.name, f"{column}_ratio": worst.check.ratio}
        return row

    def _check_row(self, judged: Judged, by_place: Mapping[str, FloatArray]) -> Row:
        check = judged.check
        row: Row = {
            "kind": _kind(judged),
            "name": check.name,
            "estimator": check.estimator,
            "failure": judged.failure,
            "ratio": check.ratio,
            "ratio_error": check.ratio_error,
            "p_value": judged.p_too_small if check.ratio > 1 else judged.p_too_large,
        }
        if row["kind"] != "place":
            return row
        region = self.regions[check.name]
        worst = region.places[np.nanargmax(by_place["rms_pull"][region.places])]
        row |= {
            "parameter": region.parameter,
            "flavour": region.flavour,
            "x_low": region.x_low,
            "x_high": region.x_high,
        }
        row |= {"pull": by_place["pull"][worst], "coverage": by_place["coverage"][worst]}
        if region.flavour:
            row["x"] = places.columns(self.problem)["x"][worst]
        return row


def _kind(judged: Judged) -> str:
    if judged.check.estimator == "pull":
        return "place"
    return "total" if judged.check.name in TOTALS else "dataset"
