"""The likelihood tests of one λ: on the judged universes, on the null ones, and on toys for their power."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy.special import ndtr

from multiclosure import plan
from multiclosure.arrays import FloatArray
from multiclosure.data.covariance import Covariance, is_theory
from multiclosure.data.streams import Streams
from multiclosure.estimators.quantiles import ONE_SIGMA
from multiclosure.flagging import calibration, limits, power
from multiclosure.flagging.likelihood import Form, Likelihood
from multiclosure.flagging.marginal import Marginal
from multiclosure.jobs import anchors
from multiclosure.jobs.inputs import Inputs
from multiclosure.jobs.universes import Universes
from multiclosure.rows import Row, columns_to_rows
from multiclosure.storage import parquet, schemas
from multiclosure.storage.layout import Layout

LEVELS = {"68": ONE_SIGMA, "95": 0.95}


def tested_datasets(flagging: Mapping[str, Any], inputs: Inputs) -> list[str]:
    """These tests need no refits, so a diagnosis leaves no fitted dataset out."""
    return inputs.names("in", "inconsistent") if inputs.measured else list(flagging["datasets"])


def tested_groups(flagging: Mapping[str, Any], inputs: Inputs) -> dict[str, list[str]]:
    """Each tested dataset, and the card's groups or else those that share a systematic with a tested dataset."""
    groups, tested = flagging["groups"], tested_datasets(flagging, inputs)
    if groups is None:
        groups = {}
        for members in inputs.covariance.experimental_groups():
            if len(members) > 1 and not set(members).isdisjoint(tested):
                name = "+".join(members if inputs.parameters else dict.fromkeys(each.split("_")[0] for each in members))
                groups[name if name not in {*groups, *inputs.t0} else f"{name} {len(groups) + 1}"] = members
    return {name: [name] for name in tested} | groups


class Tests:
    """Residuals are (points, universes): the data minus the prediction of the prior's mean."""

    def __init__(self, card: Mapping[str, Any], spec: Mapping[str, Any], inputs: Inputs, lam: float) -> None:
        self.card, self.spec, self.inputs, self.lam = card, spec, inputs, lam
        self.prior, self.given = inputs.require_prior(), inputs.given_covariance(plan.Arm(lam))
        self.predictions, self.jacobian = inputs.linearise(inputs.truth)
        self.design = self.jacobian @ self.prior.root
        self.has_fixed_prior = not (self.prior.flat or inputs.prior_is_drawn)
        self.drawn_design = self.design if inputs.prior_is_drawn else self.design[:, :0]
        self.marginal = Marginal(self.given.submatrices(), self.design, flat=self.prior.flat)
        self.generator = Streams(spec["seed"], 0).generator("toys")
        self.shift = inputs.level0 - self._predict(inputs.prior_centre())

    def _predict(self, pdfs: FloatArray) -> FloatArray:
        return self.predictions + (pdfs - self.inputs.truth.ravel()) @ self.jacobian.T

    def residuals(self, kind: str, count: int) -> FloatArray:
        universes = Universes(self.spec, self.inputs, plan.Arm(self.lam, kind=kind))
        found = [universes.level1(fit) - self._predict(universes.prior_mean(fit)) for fit in range(count)]
        return np.reshape(found, (count, self.given.n_points)).T

    def simulate(self, covariance: Covariance) -> FloatArray:
        """The random part of the residuals of toy universes with this noise."""
        of_prior = self.drawn_design @ self.generator.standard_normal((self.drawn_design.shape[1], limits.TOYS))
        return covariance.draw(self.generator, limits.TOYS) + of_prior

    def forms(self) -> Iterator[tuple[str, str, Form]]:
        for group, members in tested_groups(self.card["flagging"], self.inputs).items():
            labels = sorted(
                {label for name in members for label in self.given.parts[name].labels if not is_theory(label)}
            )
            templates = [np.zeros((self.given.n_points, self.inputs.template(name).shape[1])) for name in members]
            for name, template in zip(members, templates, strict=True):
                template[self.given.rows[name]] = self.inputs.template(name)
            scale = Form.scale(self.marginal, self.given.systematics(labels, members), self.given.systematics(labels))
            missing = Form.missing_source(self.marginal, np.hstack(templates))
            yield from ((group, name, form) for name, form in [("scale", scale), ("missing_source", missing)] if form)

    def excess(self) -> tuple[FloatArray, FloatArray]:
        """Whitened directions P and M, such that the true residuals' r·rᵀ has the expectation 1 + P·Pᵀ − M·Mᵀ."""
        true, given = (each.systematics(self.given.labels) for each in (self.inputs.noise, self.given))
        changed = (true != given).any(axis=0)
        plus, minus = np.column_stack([true[:, changed], self.shift]), given[:, changed]
        if self.has_fixed_prior:
            minus = np.hstack([minus, self.design])
        return self.marginal.whiten(plus), self.marginal.whiten(minus)

    def run(self, fits: int, nulls: int) -> dict[str, list[Row]]:
        """Rows of `likelihood`, `expected` and `roc`, and the null universes' q0."""
        measured, alpha = self.inputs.measured, self.card["flagging"]["alpha"]
        tables = {name: list[Row]() for name in ("likelihood", "null_likelihood", "expected", "roc")}
        observed, null = (self.marginal.whiten(self.residuals(*each)) for each in [("", fits), (plan.NULL, nulls)])
        toys = self.simulate(self.inputs.noise) + self.shift[:, None]
        white_toys, (plus, minus) = self.marginal.whiten(toys), self.excess()
        for group, name, form in self.forms():
            about = {"group": group, "form": name}
            z, z_null, z_true = (each.T @ form.basis for each in (observed, null, white_toys))
            likelihood = Likelihood(form, np.vstack([z, z_null, z_true]))
            simulated, ratios = limits.Toys(likelihood, self.generator), likelihood.ratios(likelihood.curves(z))
            columns = likelihood.summary(ratios) | {
                "fit": np.arange(fits),
                "upper_limit": simulated.upper_limits(ratios),
            }
            columns["p_value"] = calibration.p_values(ratios[:, 0], simulated.null_ratios[:, 0])
            for label, level in LEVELS.items():
                columns[f"low{label}"], columns[f"high{label}"] = simulated.neyman(ratios, level)
            tables["likelihood"] += columns_to_rows(about | columns)
            q0 = likelihood.ratios(likelihood.curves(z_null))[:, 0]
            tables["null_likelihood"] += columns_to_rows(about | {"fit": np.arange(nulls), "q0": q0})

            if measured:  # what to expect if the best fit were true
                expectation = form.covariance(likelihood.theta[ratios[0].argmin()])
                z_true = self.generator.standard_normal(z_true.shape) @ np.linalg.cholesky(expectation).T
            else:
                p, m = form.basis.T @ plus, form.basis.T @ minus
                expectation = np.eye(len(p)) + p @ p.T - m @ m.T
            q0 = likelihood.ratios(likelihood.curves(z_true))[:, 0]
            bands = {
                ("significance", "asimov"): limits.asimov_significances(likelihood, expectation),
                ("significance", "monte_carlo"): np.quantile(np.sqrt(q0), ndtr(limits.BANDS)),
                ("upper_limit", "asimov"): limits.asimov_limits(likelihood),
                ("upper_limit", "monte_carlo"): simulated.expected_limits(),
            }
            for (quantity, method), values in bands.items():
                tables["expected"].append(
                    about | {"quantity": quantity, "method": method} | dict(zip(schemas.BANDS, values, strict=True))
                )
            p_values = calibration.p_values(q0, simulated.null_ratios[:, 0])
            tables["roc"] += [row | {"group": group, "test": name} for row in power.roc(p_values, alpha)]
        if not measured:
            tables["roc"] += [
                row | {"group": "total", "test": "oracle"} for row in power.roc(self._oracle(toys), alpha)
            ]
        return {name: [row | {"lambda": self.lam} for row in rows] for name, rows in tables.items()}

    def _oracle(self, toys: FloatArray) -> FloatArray:
        """The Neyman-Pearson test's p-values of the toys. Ties are broken at random, which leaves its size exact."""
        design = self.design * (not self.has_fixed_prior)  # the oracle knows how far such a prior is from the truth
        given, true = (
            Marginal(each.submatrices(), design, flat=self.prior.flat) for each in (self.given, self.inputs.covariance)
        )
        theory_error = self.inputs.level0 - self.predictions
        about_the_truth = toys - (self.shift - theory_error)[:, None], self.simulate(self.given)
        both = (power.neyman_pearson(given, true, theory_error, each) for each in about_the_truth)
        found, null = (each + 1e-7 * self.generator.random(len(each)) for each in both)
        return calibration.p_values(found, null)


def test_lambda(layout: Layout, arm: plan.Arm) -> None:
    inputs, flagging = anchors.load(layout, arm, whole=True).fitted(), layout.card["flagging"]
    nulls = flagging["null_fits"] if arm.lam in flagging["lambdas"] else 0
    tables = Tests(layout.card, layout.spec, inputs, arm.lam).run(1 if inputs.measured else flagging["fits"], nulls)
    for name, path in layout.tests(arm.lam).items():
        parquet.write(path, tables[name], schemas.PIECES[name], made_from=layout.view_hash)
