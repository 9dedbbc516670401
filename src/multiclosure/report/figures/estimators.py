"""Figures of the closure test's estimators."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import stats

from multiclosure.estimators.quantiles import ONE_SIGMA
from multiclosure.report.choices import MAX_PANELS, Card, Tables, featured, named, shown_role, some_lambdas
from multiclosure.report.figures.style import (
    COLOURS,
    GREY,
    MARKERS,
    Drawer,
    Drawing,
    histogram,
    legend,
    panels,
    styled,
    text,
    unit_normal,
)

AXES = {
    "R_b": ("normalised bias $R_b$", 1),
    "xi_1sigma": (r"share within one sigma, $\xi_{1\sigma}$", ONE_SIGMA),
    "R_bv": ("bias-variance ratio $R_{bv}$", 1),
}


def _against_lambda(axes: Axes, tables: Tables, estimator: str, groups: dict[str, str]) -> pd.DataFrame:
    """The first group has a line, its band of exact uncertainties, and its forecast."""

    def rows(table: str, name: str, group: str) -> pd.DataFrame:
        found = tables[table]
        return found[(found["estimator"] == name) & (found["group"] == group)].sort_values("lambda").assign(table=table)

    drawn, first = [], next(iter(groups))
    for k, (group, label) in enumerate(groups.items()):
        drawn.append(own := rows("estimators", estimator, group))
        lambdas, line = own["lambda"] + 0.015 * (0, 1, -1)[k], "none" if k else "-"
        axes.errorbar(
            lambdas, own["value"], own["error"], color=COLOURS[k], marker=MARKERS[k], ms=5, ls=line, label=label
        )
    if "forecast" in tables:
        drawn.append(own := rows("forecast", estimator, first))
        axes.plot(own["lambda"], own["value"], "x--", color=COLOURS[3], label="linear forecast")
    if len(own := rows("estimators", f"{estimator}_faithful", first)):
        # Padded, so that a single λ still has a band.
        padded = np.concatenate([own["lambda"][:1] - 0.04, own["lambda"], own["lambda"][-1:] + 0.04])
        low, high = (np.pad(own["value"] + sign * own["error"], 1, mode="edge") for sign in (-1, 1))
        axes.fill_between(padded, low, high, color=GREY, alpha=0.2, lw=0, label="exact, at this sample size")
        drawn.append(own)
    axes.axhline(AXES[estimator][1], color=GREY, ls=":", label="exact, unlimited sample")
    axes.set_xlabel("λ")
    axes.invert_xaxis()
    return pd.concat(drawn)[["table", "group", "estimator", "lambda", "value", "error"]]


def estimators(card: Card, tables: Tables) -> Drawing:
    figure, axes = panels(3, 3, 3.3)
    groups = {"total": "all data"} | (
        {"in_sample": "in sample", "out_of_sample": "out of sample"} if named(card, "out") else {}
    )
    drawn = [_against_lambda(each, tables, name, groups) for each, name in zip(axes, AXES, strict=True)]
    for each, (label, _) in zip(axes, AXES.values(), strict=True):
        each.set_ylabel(label)
    legend(figure)
    return figure, pd.concat(drawn)


def datasets(card: Card, tables: Tables) -> Drawing:
    """Inconsistent datasets first, then those with the largest R_b."""
    rows = tables["estimators"].query("estimator == 'R_b' and role != 'total'")
    rows = rows.assign(role=shown_role(rows, "group", tables["faults"]))
    rows = rows.assign(made=rows["role"] == "inconsistent").sort_values(["made", "value"], ascending=False)
    roles = dict(list(dict(zip(rows["group"], rows["role"], strict=True)).items())[:MAX_PANELS])
    figure, axes = panels(len(roles), 4, 2.2, sharey=True)
    drawn = [_against_lambda(each, tables, "R_b", {name: "this study"}) for each, name in zip(axes, roles, strict=True)]
    for each, (name, role) in zip(axes, roles.items(), strict=True):
        each.set_title(f"{text(name)}\n({ {'in': 'in sample', 'out': 'out of sample'}.get(role, role) })")
    for each in axes[::4]:
        each.set_ylabel("$R_b$")
    legend(figure)
    return figure, pd.concat(drawn)


def deltas(card: Card, tables: Tables) -> Drawing:
    table, drawn = tables["deltas"], []
    figure, axes = panels(len(lambdas := some_lambdas(table, 6)), 3, 2.6, sharey=True)
    for each, lam in zip(axes, lambdas, strict=True):
        delta = table.loc[table["lambda"] == lam, "delta"].to_numpy()
        style = {"color": COLOURS[0], "alpha": 0.6, "fill": True, "label": "all fits and components"}
        drawn.append(histogram(each, delta, np.linspace(-6, 6, 37), **style).assign(**{"lambda": lam}))
        unit_normal(each, -6, 6)
        each.set(title=f"λ = {lam:g}, rms {np.sqrt(np.mean(delta**2)):.2f}", xlabel="δ = (prediction − truth)/σ")
    for each in axes[::3]:
        each.set_ylabel("probability density")
    legend(figure)
    return figure, pd.concat(drawn)


def bias_variance(card: Card, tables: Tables) -> Drawing:
    group, drawn = tables["variances"]["group"].iloc[0], []
    figure, axes = panels(len(lambdas := some_lambdas(tables["variances"], 3)), 3, 2.8)
    for each, lam in zip(axes, lambdas, strict=True):
        both = {
            "bias of each fit": tables["universes"].query("group == @group and `lambda` == @lam")["bias"],
            "variance of each replica": tables["variances"].query("`lambda` == @lam")["variance"],
        }
        edges = np.linspace(0, 1.1 * max(values.quantile(0.99) for values in both.values()), 26)
        for k, (label, values) in enumerate(both.items()):
            found = histogram(each, values, edges, color=COLOURS[k], alpha=0.55, fill=True, label=label)
            drawn.append(found.assign(**{"lambda": lam, "group": group, "of": label}))
            each.axvline(values.mean(), **styled(k))
        each.set(title=f"{text(group)}, λ = {lam:g}", xlabel="squared distance per point, in units of C")
    axes[0].set_ylabel("probability density")
    legend(figure)
    return figure, pd.concat(drawn)


def spreads(card: Card, tables: Tables) -> Drawing:
    table, drawn = tables["deltas"], []
    figure, axes = panels(len(lambdas := some_lambdas(table, 3)), 3, 2.6, sharey=True)
    count = int(tables["parameters" if "parameters" in tables else "pdfs"]["n_replicas"].median()) - 1
    edges = np.linspace(max(1 - 6 * np.sqrt(2 / count), 0), 1 + 8 * np.sqrt(2 / count), 36)
    for each, lam in zip(axes, lambdas, strict=True):
        ratios = table.loc[table["lambda"] == lam, "variance_ratio"]
        style = {"color": COLOURS[0], "alpha": 0.6, "fill": True, "label": "all fits and components"}
        drawn.append(histogram(each, ratios, edges, **style).assign(**{"lambda": lam}))
        fine = np.linspace(edges[0], edges[-1], 200)[1:]
        each.plot(fine, count * stats.chi2.pdf(count * fine, count), color="black", lw=1, label="equal covariances")
        each.set(
            title=f"λ = {lam:g}: spread {ratios.std():.2f}, expected {np.sqrt(2 / count):.2f}",
            xlabel="a fit's variance over the mean one",
        )
    axes[0].set_ylabel("probability density")
    legend(figure)
    return figure, pd.concat(drawn)


def conditioning(card: Card, tables: Tables) -> Drawing:
    table, groups = tables["conditioning"], [*featured(card, tables), "total"]
    table = table[
        (table["lambda"] == some_lambdas(table, 1)[0])
        & table["group"].isin(groups)
        & (table["explained_variance"] < 1 - 1e-6)
    ]
    figure, (axes,) = panels(1, 1, 3.2)
    for k, (group, rows) in enumerate(table.groupby("group", sort=False)):
        axes.plot(
            1 - rows["explained_variance"], rows["condition_number"], marker=".", label=text(group, 40), **styled(k)
        )
    axes.axvline(1 - card["estimators"]["explained_variance"], color=GREY, ls=":", label="the cut")
    axes.set(
        xlim=(1, 1e-6),
        ylim=(0.8, 1e7),
        xscale="log",
        yscale="log",
        xlabel="share of the variance that is dropped",
        ylabel="condition number",
    )
    legend(figure)
    return figure, table


FIGURES: dict[str, Drawer] = {
    each.__name__: each for each in (estimators, datasets, deltas, bias_variance, spreads, conditioning)
}
