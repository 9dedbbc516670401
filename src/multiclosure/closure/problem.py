"""A problem: the data, the forward maps, and the truth."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ValidationError
from threadpoolctl import threadpool_limits

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.card.card import Card
from multiclosure.card.data import DatasetInput, Truth
from multiclosure.card.reading import find_card, read_card
from multiclosure.card.sections import explain
from multiclosure.card.values import TOTALS
from multiclosure.closure.columns import Columns, read_columns, read_templates
from multiclosure.closure.inconsistency import Faults
from multiclosure.closure.pseudodata import Level1
from multiclosure.closure.remedies import Remedies
from multiclosure.closure.scenarios import WITHOUT, Scenario
from multiclosure.closure.streams import Streams
from multiclosure.data import catalogue, templates
from multiclosure.data.covariance import Covariance
from multiclosure.data.dataset import Dataset
from multiclosure.data.measurement import Measurement
from multiclosure.data.sheets import Notes
from multiclosure.data.terms import Forms
from multiclosure.errors import StudyError
from multiclosure.fit.linear import Gaussian
from multiclosure.theory import bases, forward, pdfs
from multiclosure.theory.forward import Observable
from multiclosure.theory.shifts import ALPHA_S_LABEL, ALPHA_S_PRIOR, DERIVATIVES, Shifts
from multiclosure.theory.sources import THEORIES, Arrays, Loaded, PdfTheory, theory_of
from multiclosure.theory.sources.loaded import require_values

if TYPE_CHECKING:
    import pandas as pd

ROUNDING = 1e-6
"""A theory error of fewer standard deviations than this is none."""
NEGLIGIBLE_IN_ALPHA_S = 0.05
"""The same where α_s is measured. Predictions are then taken to be quadratic in it, which they are only nearly."""


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """Datasets with their forward maps, and either a truth or measured values.

    Make one with `from_card` or `from_arrays`. Every array over its points is in the order of `points`, which is
    the order in which the datasets were given.
    """

    card: Card
    """The card that the problem was read from, or one that describes its arrays."""
    entries: Sequence[DatasetInput]
    """What the card says of each dataset."""
    measurements: Sequence[Measurement]
    observables: Sequence[Observable]
    truth: FloatArray
    """x·f (flavours, nodes), or the values (1, parameters). Measured data have no truth: for them this is a first
    guess, which each t0 iteration of a fit replaces by its mean."""
    parameters: Sequence[str] = ()
    """The names of the fitted parameters. There are none in a fit of PDFs."""
    overridden_values: Mapping[str, FloatArray] = field(default_factory=dict)
    """By dataset, the true values that are not the predictions of the truth."""
    positivity: Sequence[Observable] = ()
    integrability: Sequence[Observable] = ()
    templates: Mapping[str, FloatArray] = field(default_factory=dict)
    """By dataset, the shapes (points, shapes) of a missing systematic, where the card gives them."""
    prior: Gaussian | None = None
    """The prior of the linear model, which the forecast and the likelihood tests use too. A study sets it."""
    columns: Columns = field(default_factory=dict)
    """By dataset, the variables and the shapes from files that its fault and its remedy name."""
    derivatives: Mapping[str, FloatArray] = field(default_factory=dict)
    """By dataset, the first and second derivative (2, points) of its predictions by α_s, if that is measured."""

    @classmethod
    def from_card(cls, card: str | Path, **changes: object) -> Self:
        """Read the data, the theory and the truth of a card, after downloading whatever they need.

        Only the keys that describe the problem are taken: `datasets`, `theory`, `truth`, `qcd`, `theory_covariance`,
        `measure`, `variations`, the cuts and the constraints. The others, such as `model`, `lambdas` and `level`, are
        arguments of `closure` or `flag`.

        Args:
            card: A card's path, or the name of a shipped one, such as "dis".
            changes: Values in place of the card's, as in `truth="measured"`. Dotted keys work as they do for `--set`,
                as in `**{"datasets.0.role": "out"}`.
        """
        written = read_card(Card, find_card(card), changes, THEORIES.classes)
        theory = theory_of(written)
        try:
            theory.check_card()
        except ValueError as error:
            raise StudyError(f"{card}: {error}.") from None
        theory.check_usable()
        theory.download()
        with threadpool_limits(1):  # as in the workflow: the last bits of a matrix product depend on the threads
            return cls.load(written)

    @classmethod
    def from_arrays(cls, datasets: Mapping[str, Dataset], truth: ArrayLike | Mapping[str, float] | None = None) -> Self:
        """A problem that is linear in its parameters.

        Args:
            datasets: The datasets, by name.
            truth: The true parameters, in the order of the forward maps' columns: an array (parameters,), or a mapping
                that also names them. With None there is no truth, and the datasets' `values` are fitted.
        """
        loaded = Loaded.from_arrays(datasets, truth)
        entries = [{"dataset": name} | data.card_keys for name, data in datasets.items()]
        keys = {"name": "arrays", "datasets": entries, "theory": Arrays.name, "truth": {"measured": truth is None}}
        try:
            card = Card.model_validate(keys)
        except ValidationError as error:
            raise StudyError(explain(Card, error)) from None
        if [entry.dataset for entry in card.datasets] != list(datasets):
            raise StudyError("The names of the datasets must be text, with no spaces around it and composed accents.")
        problem = cls._of(card, card.datasets, loaded, [])
        return problem.as_measured() if truth is None else problem

    @classmethod
    def load(cls, card: Card, entries: Sequence[DatasetInput] | None = None, notes: Notes | None = None) -> Self:
        """Read these datasets of a card, or all. A sentence is added to `notes` for each column that is left out."""
        entries = card.datasets if entries is None else entries
        notes = [] if notes is None else notes
        theory = theory_of(card)
        problem = cls._of(card, entries, theory.load(entries, notes), notes)
        return problem.with_shifts(theory.shifts(entries, problem.truth))

    @classmethod
    def _of(cls, card: Card, entries: Sequence[DatasetInput], loaded: Loaded, notes: Notes) -> Self:
        """Arrays are laid out in memory as they are when read from a file, because rounding depends on that."""

        def laid_out(observables: Sequence[Observable]) -> list[Observable]:
            return [forward.from_row(forward.to_row(observable)) for observable in observables]

        if loaded.parameters:  # the readers of PDF data apply all cuts themselves
            loaded = loaded.without_dropped_points(entries)
        return cls(
            card,
            entries,
            [replace(data, sizes=np.ascontiguousarray(data.sizes)) for data in loaded.measurements],
            laid_out(loaded.observables),
            np.ascontiguousarray(loaded.truth),
            loaded.parameters,
            loaded.overridden_values,
            laid_out(loaded.positivity),
            laid_out(loaded.integrability),
            read_templates(entries, loaded.measurements, notes),
            columns=read_columns(entries, loaded.measurements, notes, of_pdfs=not loaded.parameters),
        )

    def __repr__(self) -> str:
        fitted = f"{len(self.parameters)} parameters" if self.parameters else "PDFs"
        source = "measured values" if self.measured else "a known truth"
        lines = [f"Problem '{self.card.name}': {fitted} from {self.covariance.n_points:,} points, with {source}"]
        width = max(len(entry.dataset) for entry in self.entries)
        for entry in self.entries:
            part = self.covariance.parts[entry.dataset]
            sizes = f"{len(part.sigma):5} points {len(part.labels):4} correlated systematics"
            lines.append(f"  {entry.dataset:{width}}  {entry.role:12} {sizes}")
        return "\n".join(lines)

    @property
    def measured(self) -> bool:
        """Whether the measured values are fitted, so that there is no truth."""
        return self.card.truth.measured

    @property
    def points(self) -> "pd.MultiIndex":
        """The `dataset` and `index` of every point. The index is its row in the uncut dataset."""
        import pandas as pd  # not above: planning loads this module, and must start quickly

        pairs = [(measurement.name, index) for measurement in self.measurements for index in measurement.index]
        return pd.MultiIndex.from_tuples(pairs, names=["dataset", "index"])

    @property
    def kinematics(self) -> "pd.DataFrame":
        """For each point: `x`, the other hadron's `x_other`, and `Q2` in GeV². What is unknown is NaN."""
        import pandas as pd

        values = np.vstack([measurement.kinematics for measurement in self.measurements])
        return pd.DataFrame(values, self.points, ["x", "x_other", "Q2"])

    @functools.cached_property
    def covariance(self) -> Covariance:
        """The published covariance C, with the true values as t0. Its `matrix()` is (points, points)."""
        return Covariance.of(self.measurements, self.t0)

    def predict(self, values: FloatArray) -> FloatArray:
        """The predictions (..., points) of PDFs (..., flavours, nodes), or of parameters (..., 1, parameters)."""
        return forward.predict(list(self.observables), values)

    def linearise(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The predictions (points,) of one PDF or set of parameters, and their Jacobian (points, values)."""
        predictions, slopes = [], []
        for observable in self.observables:
            prediction, slope = observable.linearise(values)
            predictions.append(prediction)
            slopes.append(observable.on_grid(slope))
        return np.concatenate(predictions), np.vstack(slopes)

    def names(self, *roles: str) -> list[str]:
        """The datasets that have one of these roles."""
        return [entry.dataset for entry in self.entries if entry.role in roles]

    @property
    def fitted_names(self) -> list[str]:
        return self.names(*TOTALS["in_sample"])

    @property
    def roles(self) -> dict[str, str]:
        return {entry.dataset: entry.role for entry in self.entries}

    @functools.cached_property
    def groups(self) -> dict[str, list[str]]:
        """The datasets of each group for which there are estimators: every dataset alone, and the totals."""
        members = {name: [name] for name in self.roles}
        members |= {total: self.names(*roles) for total, roles in TOTALS.items()}
        return {group: names for group, names in members.items() if names}

    def rows_of(self, names: Sequence[str]) -> IntArray:
        """The positions of these datasets' points among all points."""
        return np.concatenate([self.covariance.rows[name] for name in names])

    def measurement(self, name: str) -> Measurement:
        return next(measurement for measurement in self.measurements if measurement.name == name)

    def observable(self, name: str) -> Observable:
        return next(observable for observable in self.observables if observable.name == name)

    @functools.cached_property
    def in_sample(self) -> Self:
        """The fitted datasets alone, in the order of their names, which is that of a replica's points."""
        entries = sorted((entry for entry in self.entries if entry.role != "out"), key=lambda entry: entry.dataset)
        return replace(
            self,
            entries=entries,
            measurements=[self.measurement(entry.dataset) for entry in entries],
            observables=[self.observable(entry.dataset) for entry in entries],
        )

    @property
    def basis(self) -> bases.Basis:
        """The flavours of a problem of PDFs."""
        return bases.of_size(self.truth.size)

    def with_shifts(self, shifts: Shifts) -> Self:
        """With these systematics from scale variations and these derivatives, in place of any that it has."""
        measurements = []
        derivatives = dict(self.derivatives)
        for measurement in self.measurements:
            systematics = dict(shifts.get(measurement.name, {}))
            if DERIVATIVES[0] in systematics:
                derivatives[measurement.name] = np.array([systematics.pop(name) for name in DERIVATIVES])
            measurements.append(measurement.with_systematics(systematics))
        return replace(self, measurements=measurements, derivatives=derivatives)

    def shifts_at(self, pdf: FloatArray) -> Shifts:
        """How the fitted datasets' predictions move with the scales and the coupling, for this PDF."""
        return theory_of(self.card).shifts(self.card.in_sample_by_name, pdf.reshape(self.truth.shape))

    def with_theory_for(self, study: Card) -> Self:
        """The problem itself, or the same with the flavours, constraints and derivatives that this study needs."""
        if self.parameters:
            return self
        positivity, integrability = catalogue.constraints(study)
        loaded = {observable.name for observable in (*self.positivity, *self.integrability)}
        has_flavours = self.basis is bases.chosen(charm_asymmetry=study.has_charm_asymmetry)
        if (
            has_flavours
            and loaded.issuperset(positivity + integrability)
            and bool(self.derivatives) == bool(study.measure)
        ):
            return self
        whole_entries = {entry.dataset: entry for entry in study.datasets}  # a stored problem keeps only a few keys
        return self.load(study, [whole_entries[entry.dataset] for entry in self.entries])

    def for_study(self, study: Card, prior: Gaussian) -> Self:
        """With this study's training shares and constraints, and its model's prior."""
        fracs = {entry.dataset: study.frac_of(entry) for entry in study.datasets}
        loaded = {observable.name: observable for observable in (*self.positivity, *self.integrability)}
        positivity, integrability = catalogue.constraints(study)
        return replace(
            self,
            card=study,
            entries=[entry.model_copy(update={"frac": fracs[entry.dataset]}) for entry in self.entries],
            positivity=[loaded[name] for name in positivity],
            integrability=[loaded[name] for name in integrability],
            prior=replace(prior, root=np.ascontiguousarray(prior.root)),
        )

    def as_measured(self) -> Self:
        """The problem of the same datasets' measured values. It knows nothing of the truth or of any injected fault."""
        no_faults = {"inconsistency": None, "shift": 0.0, "true_forward": None}
        datasets = tuple(entry.model_copy(update=no_faults) for entry in self.card.datasets)
        card = self.card.model_copy(update={"truth": Truth(measured=True), "datasets": datasets})
        entries = [entry.model_copy(update=no_faults) for entry in self.entries]
        first_guess = np.zeros_like(self.truth) if self.parameters else pdfs.builtin_truth(self.basis)
        first_guess = np.ascontiguousarray(first_guess)
        measured = replace(self, card=card, entries=entries, truth=first_guess, overridden_values={})
        if theory_of(card).data_depend_on_truth and not self.measured:
            read_again = self.load(card)
            measured = replace(measured, measurements=[read_again.measurement(entry.dataset) for entry in entries])
        require_values(measured.in_sample.measurements)
        return measured.with_shifts(theory_of(card).shifts(datasets, first_guess))

    def anchored(self, anchor: FloatArray | None, shifts: Shifts | None = None) -> Self:
        """Measured data have no truth, so an earlier fit of them, the `anchor`, stands for it.

        It gives t0 and the theory's `shifts`, and is the truth of the null universes. Before the first fit, t0 is the
        measured values.
        """
        if not self.measured:
            return self
        if anchor is None:
            return replace(self, overridden_values={data.name: data.values for data in self.measurements})
        return replace(self, truth=anchor.reshape(self.truth.shape), overridden_values={}).with_shifts(shifts or {})

    @functools.cached_property
    def t0(self) -> dict[str, FloatArray]:
        """By dataset, the true values. Multiplicative uncertainties are shares of these."""
        predicted = {observable.name: observable.predict(self.truth) for observable in self.observables}
        return {name: self.overridden_values.get(name, values) for name, values in predicted.items()}

    @functools.cached_property
    def level0(self) -> FloatArray:
        """The true values (points,)."""
        return np.concatenate(list(self.t0.values()))

    @functools.cached_property
    def without_theory_error(self) -> dict[str, FloatArray]:
        """By dataset, what the fit's theory predicts for the truth, at the true α_s if the fit measures that."""
        predicted = {observable.name: observable.predict(self.truth) for observable in self.observables}
        if not self.derivatives:
            return predicted
        centre, true = self.alpha_s
        taylor = np.array([true - centre, (true - centre) ** 2 / 2])
        return {name: values + taylor @ self.derivatives[name] for name, values in predicted.items()}

    def theory_error(self, name: str) -> float:
        """The rms of a dataset's true values minus those `without_theory_error`, in its standard deviations."""
        if name not in self.overridden_values:
            return 0.0
        errors = (self.t0[name] - self.without_theory_error[name]) / self.covariance.parts[name].total
        size = float(np.sqrt(np.mean(errors**2)))
        return size if size > (NEGLIGIBLE_IN_ALPHA_S if self.derivatives else ROUNDING) else 0.0

    @functools.cached_property
    def targets(self) -> FloatArray:
        """What the estimators compare predictions with (points,). Usually these are the true values.

        If a whole theory of PDFs is wrong, the fitted PDF is judged alone, through the fit's theory. Else a fit would
        score better for bending the PDF to make up for the theory, and worse for having a theory covariance.
        """
        theory = theory_of(self.card)
        if not (isinstance(theory, PdfTheory) and theory.truth_theory):
            return self.level0
        shifts = {entry.dataset: entry.shift for entry in self.card.datasets}
        return np.concatenate([(1 + shifts[name]) * values for name, values in self.without_theory_error.items()])

    @property
    def pdf_theory(self) -> PdfTheory:
        """The theory of a problem of PDFs."""
        theory = theory_of(self.card)
        if self.parameters or not isinstance(theory, PdfTheory):
            raise StudyError("This problem fits a list of parameters, and not PDFs.")
        return theory

    @property
    def alpha_s(self) -> tuple[float, float]:
        """The strong coupling of the fit's theory, and that of the truth."""
        theory = self.pdf_theory
        return theory.alpha_s, (theory.truth_theory or theory).alpha_s

    def slope(self) -> FloatArray:
        """The derivative (points,) of the predictions with respect to α_s, in a problem that measures it."""
        return np.concatenate([self.derivatives[entry.dataset][0] for entry in self.entries])

    def level1(self, seed: int, fit: int, level: int = 2, lam: float = 1.0) -> FloatArray:
        """The data (points,) of universe number `fit`. In a study at `level` 0 they have no noise.

        They depend on λ only if a fault changes how they are drawn.
        """
        if self.measured:
            return np.concatenate([measurement.values for measurement in self.measurements])
        distribution = self.distribution(lam)
        return distribution.centre if level == 0 else distribution.draw(Streams(seed, fit))

    def distribution(self, lam: float) -> Level1:
        """What the universes are drawn from. If the fitted data have an actual theory error, no random one is added."""
        if lam not in self._distributions:
            has_theory_error = any(self.theory_error(name) for name in self.fitted_names)
            noise = self.covariance.experimental() if has_theory_error else self.covariance
            self._distributions[lam] = self._faults.level1(self.t0, noise, lam)
        return self._distributions[lam]

    @functools.cached_property
    def _distributions(self) -> dict[float, Level1]:
        return {}

    @property
    def _faults(self) -> Faults:
        return Faults.of(self.card, self.entries, self.measurements, self.columns)

    def told(self, lam: float) -> Covariance:
        """The covariance of all datasets as a fit is told it: C^λ after any remedies, and C out of sample."""
        return self._remedies.applied(self._faults.told(self.covariance, lam), self.t0)

    def forms(self, lam: float, predictions: Mapping[str, FloatArray]) -> Forms:
        """The shapes of the terms that a repair can add at this λ. Relative sizes are shares of the `predictions`."""
        return self._remedies.forms(self._faults.told(self.covariance, lam), predictions, self.templates)

    @property
    def _remedies(self) -> Remedies:
        return Remedies(self.entries, self.measurements, self.columns)

    def given_covariance(self, scenario: Scenario) -> Covariance:
        """The covariance of the fitted datasets that the fits of this scenario are given, before any repair.

        If α_s is measured, it is one more systematic, which no weight or remedy changes.
        """
        given = self.told(scenario.lam).select(self.fitted_names)
        if scenario.kind == WITHOUT:
            given = given.without(str(scenario.dataset))
        elif scenario.weighted:
            given = given.weighted(scenario.weighted)
        if not self.derivatives:
            return given
        slope = np.concatenate([self.derivatives[name][0] for name in self.fitted_names])
        return given.plus_labelled(self.fitted_names, ALPHA_S_PRIOR * slope[:, None], (ALPHA_S_LABEL,))

    def by_dataset(self, values: FloatArray) -> dict[str, FloatArray]:
        """An array (points, ...) cut into those of the datasets."""
        return {name: values[rows] for name, rows in self.covariance.rows.items()}

    def template(self, name: str) -> FloatArray:
        """The shapes (points of the dataset, shapes) of a systematic that this dataset may lack."""
        if name in self.templates:
            return self.templates[name]
        return templates.smooth(self.measurement(name).kinematics, self.t0[name])

    def on_all_points(self, name: str, shapes: FloatArray) -> FloatArray:
        """One dataset's shapes (its points, shapes) as (points, shapes), with zeros on the other datasets."""
        padded = np.zeros((self.covariance.n_points, shapes.shape[1]))
        padded[self.covariance.rows[name]] = shapes
        return padded

    def level1_noise(self, fits: int, lam: float) -> FloatArray:
        """The data minus the `targets` (fits, points), in the first universes of the card's seed."""
        return np.array([self.level1(self.card.seed, fit, self.card.level, lam) - self.targets for fit in range(fits)])

    def require_prior(self) -> Gaussian:
        if self.prior is None:
            raise ValueError("This problem has not been given the prior of a model.")
        return self.prior

    @property
    def prior_is_drawn(self) -> bool:
        """Whether each universe has its own mean of the prior.

        The prior of PDFs has no mean that a user chose, and one centred on the truth would make any method look
        faithful. So its mean counts as one more measurement. A user's prior is tested as it is written.
        """
        return not (self.parameters or self.measured)

    def prior_centre(self) -> FloatArray:
        """The mean of the prior, averaged over the universes."""
        return self.truth.ravel() if self.prior_is_drawn else self.require_prior().mean
