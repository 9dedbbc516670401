"""The results of a study, whether it was fitted in memory or by the workflow."""

import functools
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from multiclosure.arrays import FloatArray
from multiclosure.card.card import Card
from multiclosure.closure import residuals, scenarios
from multiclosure.closure.problem import Problem
from multiclosure.closure.scenarios import OWN, REPAIRED, Scenario
from multiclosure.errors import StudyError, nearest
from multiclosure.models.ensemble import Ensemble
from multiclosure.report import catalogue, choices, repair, verdict
from multiclosure.storage import schemas
from multiclosure.theory import bases, grid

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Tables(MutableMapping[str, pd.DataFrame]):
    """A study's tables by name, as in a dictionary. Each is read or computed when it is first asked for."""

    def __init__(self, names: Sequence[str], make: Callable[[str], pd.DataFrame]) -> None:
        self._make = make
        self._tables: dict[str, pd.DataFrame | None] = dict.fromkeys(names)

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._tables:
            raise KeyError(f"This study has no table '{name}'. It has: {', '.join(self)}.")
        table = self._tables[name]
        if table is None:
            table = self._tables[name] = self._make(name)
        return table

    def __setitem__(self, name: str, table: pd.DataFrame) -> None:
        self._tables[name] = table

    def __delitem__(self, name: str) -> None:
        del self._tables[name]

    def __contains__(self, name: object) -> bool:
        return name in self._tables

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)

    def __repr__(self) -> str:
        return f"Tables: {', '.join(self)}"


class Results:
    """A fitted study: its tables and figures, and each fit's PDFs, predictions and pseudodata.

    `closure`, `flag`, `repair` and `open_results` all give this. A fit is named by `lam`, by its number `fit`, and for
    a weighted refit by the `weighted` dataset. `lam` may be left out if the study has only one λ. Printing the results
    shows the verdict at every λ, so it computes the estimators if nothing has yet.
    """

    x = grid.X
    """The nodes at which PDFs are given. They mean nothing in a fit of parameters."""

    def __init__(
        self,
        card: Card,
        tables: Tables,
        load_problem: Callable[[], Problem],
        ensembles_of: Callable[[Scenario], Sequence[Ensemble]],
        resolved: dict[str, Any],
        view: str | None = None,
    ) -> None:
        self._card = card
        self._load_problem = load_problem
        self._ensembles_of = ensembles_of
        self.flavours = bases.chosen(charm_asymmetry=card.has_charm_asymmetry).flavours
        """The evolution basis, in which PDFs are given."""
        self.tables = tables
        """Each table by name, as a pandas DataFrame."""
        self.card = resolved
        """The card, with every default written out."""
        self.view = view
        """The hash under which the results are stored, or None if they are only in memory."""

    def __repr__(self) -> str:
        card = self._card
        if card.truth.measured:
            return "\n  ".join(self._lines_of_measured_data())
        lines = [f"Closure test '{card.name}': {card.fits} fits of {card.replicas} replicas"]
        for judged in card.lambdas if "verdicts" in self.tables else ():
            lines.append(f"At λ = {judged:g}: {verdict.sentence(judged, self.tables)}")
            if card.repair:
                lines.append(f"  Repaired: {verdict.sentence(judged, choices.of_repaired_fits(self.tables))}")
        if "flags" in self.tables:
            for (lam, dataset), fits in self.tables["flags"].groupby(["lambda", "dataset"], sort=False):
                if fits["flagged"].any() or (dataset in card.refitted and fits["flagged"].notna().all()):
                    lines.append(
                        f"At λ = {lam:g}, {dataset} is flagged in {fits['flagged'].sum()} of {len(fits)} fits."
                    )
        return "\n  ".join(lines)

    def _lines_of_measured_data(self) -> list[str]:
        card = self._card
        kind = "Diagnosis" if card.is_diagnosis else "Fit"
        lines = [f"{kind} '{card.name}' of {len(card.in_sample)} datasets, with {card.replicas} replicas"]
        if card.is_diagnosis:
            flagged = self.tables["diagnosis"].query("flagged")["dataset"]
            lines.append(
                f"Flagged as inconsistent: {', '.join(flagged)}." if len(flagged) else "No dataset is flagged."
            )
        else:
            lines.append(f"χ²/N = {self.tables['chi2'].set_index('group')['chi2']['total']:.3g}.")
        if card.measure:
            lines.append("α_s = {:.5f} ± {:.5f}.".format(*self.tables["measurements"].loc[0, ["value", "error"]]))
        if card.repair:
            lines += [*repair.explanations(self.tables), repair.outcome(self.tables)]
        return lines

    @functools.cached_property
    def problem(self) -> Problem:
        """The data, the forward maps and the truth."""
        return self._load_problem()

    @property
    def truth(self) -> FloatArray:
        """x·f (flavours, x) at Q0. For tables it is one row of `parameters`. Measured data have their anchor."""
        return self.problem.truth

    @property
    def parameters(self) -> list[str]:
        """The names of the fitted parameters. There are none in a fit of PDFs."""
        return list(self.problem.parameters)

    @property
    def kinematics(self) -> pd.DataFrame:
        """For each (dataset, index): `x`, the other hadron's `x_other`, and `Q2` in GeV²."""
        return self.problem.kinematics

    @property
    def figures(self) -> list[str]:
        """The names of the figures that `plot` can draw."""
        return catalogue.figures(self._card, list(self.tables))

    def covariance(self, lam: float = 1.0) -> pd.DataFrame:
        """The covariance of all points, with a row and a column for each (dataset, index).

        Args:
            lam: The λ at which a fit is told this covariance. At 1, and with no remedy, it is the published one.
        """
        return pd.DataFrame(self.problem.told(lam).matrix(), self.problem.points, self.problem.points)

    def estimators(self, *, repaired: bool = False) -> pd.DataFrame:
        """The table `estimators` or `repaired_estimators`: a row for each λ, dataset or total, and estimator."""
        return self._table("repaired_estimators" if repaired else "estimators")

    def verdict(self, lam: float | None = None, *, repaired: bool = False) -> "pd.Series[Any]":
        """The verdict on the plain or `repaired` fits at this λ. `faithful` says whether to trust the uncertainties.

        `ratio` is the true errors over the quoted ones, and `worst` is the dataset or place where they differ most.
        """
        verdicts = self._table("repaired_verdicts" if repaired else "verdicts")
        rows = verdicts[verdicts["lambda"] == self._lambda(lam)]
        if rows.empty:
            raise StudyError(f"The study has no verdict at λ = {lam:g}. It has them at {list(self._card.lambdas)}.")
        return rows.iloc[0].rename("verdict")

    def flags(self) -> pd.DataFrame:
        """The table `flags`: for each λ, universe and tested dataset, its p-values and whether it is `flagged`."""
        return self._table("flags")

    def remedies(self, lam: float | None = None, fit: int = 0) -> dict[str, dict[str, Any]]:
        """By dataset, the `remedy` that does what the repair of this fit did. A card or a `Dataset` can take it."""
        found = self.ensemble(lam, fit, repaired=True).universe.repair
        assert found is not None
        return found.as_remedies(self.problem)

    def plot(self, name: str, lam: float | None = None, fit: int | None = None) -> "Figure":
        """One of the report's figures, as a matplotlib figure. A notebook shows it, and its `savefig` writes it.

        Args:
            name: One of `figures`, such as "deltas".
            lam: For a figure that sets one fit against its data, the λ, if not the smallest.
            fit: For such a figure, the universe, if not the card's `report.fit`.
        """
        from multiclosure.report import figures  # matplotlib is slow to import

        if name not in self.figures:
            hint = "" if name in catalogue.FIGURES else f" {nearest(name, self.figures)}"
            raise StudyError(f"This study has no figure '{name}'. It has: {', '.join(self.figures)}.{hint}")
        if lam is None and fit is None:
            return figures.draw(name, self._card, self.tables)
        if catalogue.FIGURES[name].section != catalogue.RESIDUALS:
            raise StudyError(f"The figure '{name}' is not of one fit, so it takes neither `lam` nor `fit`.")
        lam = min(self._card.lambdas) if lam is None else lam
        fit = self._card.report.fit if fit is None else fit
        shown = self._card.model_copy(
            update={"lambdas": (lam,), "report": self._card.report.model_copy(update={"fit": fit})}
        )

        def of_this_fit(table: str) -> pd.DataFrame:
            plain_name = table.removeprefix(schemas.REPAIRED)
            if plain_name not in residuals.TABLES:
                return self.tables[table]
            rows = self.ensemble(lam, fit, repaired=table != plain_name).against_data.table(plain_name)
            return schemas.typed_table(table, rows).to_pandas()

        require_fit(self._card, Scenario(self._lambda(lam)), fit)
        return figures.draw(name, shown, Tables(list(self.tables), of_this_fit))

    def ensemble(
        self, lam: float | None = None, fit: int = 0, weighted: str | None = None, *, repaired: bool = False
    ) -> Ensemble:
        """The replicas of one fit, or of its `repaired` fit, with the universe that they were fitted to."""
        scenario = Scenario(self._lambda(lam), weighted, REPAIRED if repaired else OWN)
        require_fit(self._card, scenario, fit)
        return self._ensembles_of(scenario)[fit]

    def replicas(
        self, lam: float | None = None, fit: int = 0, weighted: str | None = None, *, vetoed: bool = False
    ) -> list[int]:
        """The numbers of a fit's replicas that pass the vetoes. With `vetoed=True`, the vetoed ones are included."""
        return self.ensemble(lam, fit, weighted).replicas(vetoed=vetoed)

    def pdfs(
        self, lam: float | None = None, fit: int = 0, weighted: str | None = None, *, vetoed: bool = False
    ) -> FloatArray:
        """x·f (replicas, flavours, x) at Q0, or the values (replicas, 1, parameters), in the order of `replicas`."""
        ensemble = self.ensemble(lam, fit, weighted)
        return ensemble.pdfs(ensemble.replicas(vetoed=vetoed))

    def predictions(
        self, lam: float | None = None, fit: int = 0, weighted: str | None = None, *, vetoed: bool = False
    ) -> pd.DataFrame:
        """A row for each (dataset, index), in sample or out, and a column for each of a fit's `replicas`."""
        return self.ensemble(lam, fit, weighted).predictions(vetoed=vetoed)

    def evolved(self, q: float, lam: float | None = None, fit: int = 0, *, repaired: bool = False) -> pd.DataFrame:
        """x·f at the scale `q` in GeV, with a row for each (flavour, x) and a column for each of a fit's `replicas`."""
        return self.ensemble(lam, fit, repaired=repaired).evolved(q)

    def pseudodata(
        self, lam: float | None = None, fit: int = 0, replica: int = 0, weighted: str | None = None
    ) -> pd.DataFrame:
        """`level0`, `level1`, a replica's `level2` and its mask `training`, for each (dataset, index)."""
        return self.ensemble(lam, fit, weighted).pseudodata(replica)

    def _table(self, name: str) -> pd.DataFrame:
        if name not in self.tables:
            raise StudyError(f"This study has no table '{name}'. It has: {', '.join(self.tables)}.")
        return self.tables[name].copy()

    def _lambda(self, lam: float | None) -> float:
        if lam is not None:
            return float(lam) + 0.0  # adding zero turns -0.0 into 0.0
        if len(self._card.lambdas) > 1:
            raise StudyError(
                f"The study has the λ {list(self._card.lambdas)}. Name one, as in lam={self._card.lambdas[0]}."
            )
        return self._card.lambdas[0]


def require_fit(card: Card, scenario: Scenario, fit: int) -> None:
    """Refuse a fit that the study does not have, and say which it has."""
    sizes = scenarios.sizes(card)
    if scenario not in sizes:
        known = "; ".join(other.describe() for other in sizes if other.kind in (OWN, REPAIRED))
        raise StudyError(f"The study has no fits at {scenario.describe()}. It has: {known}.")
    if fit not in range(sizes[scenario].fits):
        raise StudyError(f"At {scenario.describe()} there are fits 0 to {sizes[scenario].fits - 1}, and no fit {fit}.")
