"""The verdict of one λ, as rows of the tables `verdicts`, `checks` and `pulls`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.card.values import TOTALS
from multiclosure.data.streams import Streams
from multiclosure.estimators import checks, reduced
from multiclosure.estimators.data_space import DataSpace
from multiclosure.estimators.verdict import Judged, Verdict, judge
from multiclosure.jobs import shapes
from multiclosure.jobs.inputs import Inputs
from multiclosure.jobs.regions import regions
from multiclosure.jobs.summaries import FittedArm
from multiclosure.rows import Row, columns_to_rows

ROUNDING = 1e-6
"""A place with no uncertainty is at its true value if it is off by no more than this share, as in single precision."""


class Judgement:
    """The checks of an arm's plain fits. `groups` are its datasets and totals."""

    def __init__(self, inputs: Inputs, fitted: FittedArm, groups: Mapping[str, DataSpace]) -> None:
        self.inputs, self.fitted, self.card = inputs, fitted, fitted.layout.card
        self.places = self._places()
        self.regions = {region.name: region for region in regions(inputs)}
        self.checked = checks.run_checks(
            groups,
            self.places,
            {name: region.places for name, region in self.regions.items()},
            Streams(self.card["seed"], 0).generator("exact studies"),
            explained_variance=self.card["estimators"]["explained_variance"],
            may_share_seeds=bool(self.card["sets"]),
        )

    def _values(self) -> Iterator[FloatArray]:
        return (shapes.flatten(self.inputs, self.fitted.pdfs(fit)) for fit in range(self.card["fits"]))

    def _places(self) -> reduced.ReducedFits:
        truth = shapes.flatten(self.inputs, self.inputs.truth)
        every = {"places": (np.arange(len(truth)), True)}
        places = reduced.reduce(self._values, truth, every, reduced.NEGLIGIBLE_VARIANCE)["places"]
        is_exact = (places.sigma() == 0) & (np.abs(places.offsets) <= ROUNDING * np.abs(truth))
        return replace(places, offsets=np.where(is_exact, 0, places.offsets))

    def tables(self) -> dict[str, list[Row]]:
        verdict = judge(self.checked.checks)
        pulls = checks.pulls(self.places.offsets, self.places.sigma())
        covered = np.abs(self.places.offsets) <= [values.std(axis=0, ddof=1) for values in self._values()]
        by_place = {"pull": pulls.mean(axis=0), "rms_pull": np.sqrt(np.mean(pulls**2, axis=0))}
        by_place["coverage"] = covered.mean(axis=0)
        judged = np.zeros(pulls.shape[1], dtype=bool)
        for region in self.regions.values():
            judged[region.places] = True
        return {
            "verdicts": [self._verdict(verdict)],
            "checks": [self._check(each, by_place) for each in (verdict.overall, *verdict.others)],
            "pulls": columns_to_rows(shapes.places(self.inputs) | by_place | {"judged": judged}),
        }

    def _verdict(self, verdict: Verdict) -> Row:
        total = verdict.overall.check
        row: Row = {"faithful": verdict.faithful, "verdict": verdict.kind, "ratio": total.ratio}
        row |= {"ratio_error": total.ratio_error, "replica_correlation": self.checked.replica_correlation}
        of_places = [each for each in verdict.others if each.check.estimator == "pull"]
        of_datasets = [each for each in verdict.others if _kind(each) == "dataset"]
        candidates = {"worst": of_places + of_datasets, "worst_dataset": of_datasets, "worst_place": of_places}
        for column, among in candidates.items():
            if worst := verdict.worst(among):
                row |= {column: worst.check.name, f"{column}_ratio": worst.check.ratio}
        return row

    def _check(self, judged: Judged, by_place: Mapping[str, FloatArray]) -> Row:
        check = judged.check
        row: Row = {"kind": _kind(judged), "name": check.name, "estimator": check.estimator}
        row |= {"failure": judged.failure, "ratio": check.ratio, "ratio_error": check.ratio_error}
        row["p_value"] = judged.p_too_small if check.ratio > 1 else judged.p_too_large
        if check.estimator != "pull":
            return row
        region = self.regions[check.name]
        worst = region.places[np.nanargmax(by_place["rms_pull"][region.places])]
        row |= {key: value for key, value in vars(region).items() if key != "places"}
        row |= {"pull": by_place["pull"][worst], "coverage": by_place["coverage"][worst]}
        return row | ({} if region.parameter else {"x": shapes.places(self.inputs)["x"][worst]})


def _kind(judged: Judged) -> str:
    if judged.check.estimator == "pull":
        return "place"
    return "total" if judged.check.name in TOTALS else "dataset"
