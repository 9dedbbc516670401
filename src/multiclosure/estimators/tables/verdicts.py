"""The verdict of one λ, as rows of the tables `verdicts`, `checks`, `pulls` and `luminosity_pulls`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.card.values import TOTALS
from multiclosure.closure.streams import Streams
from multiclosure.estimators import checks, places, reduced
from multiclosure.estimators.data_space import DataSpace
from multiclosure.estimators.fitted_study import FittedStudy
from multiclosure.estimators.tables.derived import Luminosities
from multiclosure.estimators.verdict import Judged, Verdict, judge
from multiclosure.models.ensemble import Ensemble
from multiclosure.rows import Row, columns_to_rows

ROUNDING = 1e-6
"""A place with no uncertainty is at its true value if it is off by no more than this share, as in single precision."""


class Judgement:
    """The checks of the plain fits at one λ. `groups` are their datasets and totals.

    Any `luminosities` are checked as further places, after those of the PDFs.
    """

    def __init__(
        self,
        fitted: FittedStudy,
        ensembles: Sequence[Ensemble],
        groups: Mapping[str, DataSpace],
        luminosities: Luminosities | None,
    ) -> None:
        study = fitted.study
        self.problem = fitted.problem
        self.ensembles = ensembles
        self.luminosities = luminosities
        self.n_places = len(places.values(self.problem, self.problem.truth))
        self.at_places = self._reduced_at_places()
        self.regions = {region.name: region for region in places.regions(self.problem, luminosities)}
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
        for fit, ensemble in enumerate(self.ensembles):
            values = places.values(self.problem, ensemble.pdfs())
            yield np.hstack([values, self.luminosities.of_fits[fit]]) if self.luminosities else values

    def _reduced_at_places(self) -> reduced.ReducedFits:
        truth = places.values(self.problem, self.problem.truth)
        if self.luminosities:
            truth = np.append(truth, self.luminosities.truth)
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
        by_place["judged"] = np.zeros(pulls.shape[1], dtype=bool)
        for region in self.regions.values():
            by_place["judged"][region.places] = True
        of_pdfs = {name: values[: self.n_places] for name, values in by_place.items()}
        of_luminosities = {name: values[self.n_places :] for name, values in by_place.items()}
        return {
            "verdicts": [self._verdict_row(verdict)],
            "checks": [self._check_row(judged, by_place) for judged in (verdict.overall, *verdict.others)],
            "pulls": columns_to_rows(places.columns(self.problem) | of_pdfs),
            "luminosity_pulls": columns_to_rows(self.luminosities.columns | of_luminosities)
            if self.luminosities
            else [],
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
        candidates = {"worst": [judged for judged in verdict.others if self._kind(judged) != "total"]}
        for kind in "dataset", "place", "luminosity":
            candidates[f"worst_{kind}"] = [judged for judged in verdict.others if self._kind(judged) == kind]
        for column, among in candidates.items():
            if worst := verdict.worst(among):
                row |= {column: worst.check.name, f"{column}_ratio": worst.check.ratio}
        return row

    def _check_row(self, judged: Judged, by_place: Mapping[str, FloatArray]) -> Row:
        check = judged.check
        row: Row = {
            "kind": self._kind(judged),
            "name": check.name,
            "estimator": check.estimator,
            "failure": judged.failure,
            "ratio": check.ratio,
            "ratio_error": check.ratio_error,
            "p_value": judged.p_too_small if check.ratio > 1 else judged.p_too_large,
        }
        if check.estimator != "pull":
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
        if region.channel and self.luminosities:
            row |= {"channel": region.channel, "mass": self.luminosities.columns["mass"][worst - self.n_places]}
        return row

    def _kind(self, judged: Judged) -> str:
        if judged.check.estimator == "pull":
            return "luminosity" if self.regions[judged.check.name].channel else "place"
        return "total" if judged.check.name in TOTALS else "dataset"
