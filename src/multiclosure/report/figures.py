"""The report's figures, each drawn from the tables alone."""

import io
import math
from collections.abc import Callable, Mapping
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from multiclosure.data.catalogue import label as dataset_label

Tables = Mapping[str, pd.DataFrame]

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ["#0072B2", "#E69F00", "#D55E00", "#009E73", "#CC79A7", "#56B4E9"]
GREY = "#666666"
STYLE: dict[Any, Any] = {
    "figure.constrained_layout.use": True,
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "savefig.dpi": 150,
}
WIDTH = 10.0
MAX_PANELS = 30


def render(name: str, tables: Tables) -> bytes:
    """The figure of this name, as PNG."""
    with mpl.rc_context(STYLE):
        stream = io.BytesIO()
        FIGURES[name](tables).savefig(stream, format="png")
    return stream.getvalue()


def _panels(count: int, columns: int, height: float, **shared: Any) -> tuple[Figure, list[Axes]]:
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(WIDTH if columns > 1 else WIDTH / 1.6, height * rows + 0.5))
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def _legend(figure: Figure, axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(
        handles, labels, loc="outside upper center", ncols=min(len(labels), 7 if figure.get_figwidth() == WIDTH else 3)
    )


def _some_lambdas(table: pd.DataFrame, count: int) -> list[float]:
    """Up to `count` of the table's λ, from the largest to the smallest."""
    lambdas = np.unique(table["lambda"])[::-1]
    return lambdas[np.unique(np.linspace(0, len(lambdas) - 1, count).round().astype(int))].tolist()


def estimators(tables: Tables) -> Figure:
    table = tables["estimators"].sort_values("lambda")
    figure, axes = _panels(2, 2, 3.4)
    groups = {
        "total": ("all data", "o", 0.0),
        "in_sample": ("in sample", "s", 1),
        "out_of_sample": ("out of sample", "^", -1),
    }
    if "out_of_sample" not in set(table["group"]):
        groups = {"total": groups["total"]}
    panels = (("R_b", "normalised bias $R_b$", 1), ("xi_1sigma", r"share within one sigma, $\xi_{1\sigma}$", 0.683))
    for ax, (name, label, ideal) in zip(axes, panels, strict=True):
        for colour, (group, (legend, marker, nudge)) in zip(COLOURS, groups.items(), strict=False):
            rows = table[(table["estimator"] == name) & (table["group"] == group)]
            line = "-" if group == "total" else "none"
            ax.errorbar(
                rows["lambda"] + 0.015 * nudge,
                rows["value"],
                rows["error"],
                color=colour,
                marker=marker,
                ls=line,
                label=legend,
            )
        rows = table[(table["estimator"] == f"{name}_faithful") & (table["group"] == "total")]
        # Padded, so that a single λ still has a band.
        lambdas = np.concatenate([rows["lambda"][:1] - 0.04, rows["lambda"], rows["lambda"][-1:] + 0.04])
        low, high = (np.pad(rows["value"] + sign * rows["error"], 1, mode="edge") for sign in (-1, 1))
        ax.fill_between(lambdas, low, high, color=GREY, alpha=0.2, lw=0, label="exact uncertainties, this sample size")
        ax.axhline(ideal, color=GREY, ls=":", label="exact, unlimited sample")
        ax.set(xlabel="λ, the factor on the inconsistent data's systematics", ylabel=label)
        ax.invert_xaxis()
    _legend(figure, axes[0])
    return figure


def deltas(tables: Tables) -> Figure:
    table = tables["deltas"]
    lambdas = _some_lambdas(table, 6)
    figure, axes = _panels(len(lambdas), 3, 2.7, sharey=True)
    edges, fine = np.linspace(-6, 6, 37), np.linspace(-6, 6, 200)
    for ax, lam in zip(axes, lambdas, strict=True):
        delta = table.loc[table["lambda"] == lam, "delta"].to_numpy()
        ax.hist(
            np.clip(delta, -6, 6),
            edges.tolist(),
            density=True,
            color=COLOURS[0],
            alpha=0.6,
            label="all fits and components",
        )
        ax.plot(fine, np.exp(-(fine**2) / 2) / np.sqrt(2 * np.pi), color="black", label="unit normal")
        ax.set(title=f"λ = {lam:g}, rms {np.sqrt(np.mean(delta**2)):.2f}", xlabel="δ = (prediction − truth)/σ")
    for ax in axes[::3]:
        ax.set_ylabel("probability density")
    _legend(figure, axes[0])
    return figure


def pdfs(tables: Tables) -> Figure:
    table = tables["pdfs"]
    table = table[(table["fit"] == 0) & table["x"].between(1e-4, 0.8)]
    figure, axes = _panels(table["flavour"].nunique(), 4, 2.6)
    for ax, (flavour, rows) in zip(axes, table.groupby("flavour", sort=False), strict=True):
        reach = []
        for colour, line, lam in zip(COLOURS, ("-", "--", "-."), _some_lambdas(table, 3), strict=False):
            x, truth, mean, std = rows.loc[rows["lambda"] == lam, ["x", "truth", "mean", "std"]].to_numpy().T
            truth = np.where(np.abs(truth) > 0.05 * np.abs(truth).max(), truth, np.nan)  # no ratio to nearly nothing
            ax.fill_between(x, (mean - std) / truth, (mean + std) / truth, color=colour, alpha=0.22, lw=0)
            ax.plot(x, mean / truth, color=colour, ls=line, label=f"λ = {lam:g}")
            reach += list((np.abs(mean / truth - 1) + np.abs(std / truth))[np.isfinite(truth)])
        span = min(1.4 * float(np.percentile(reach or [1], 85)), 1)
        ax.axhline(1, color="black", lw=0.8)
        ax.set(title=f"{flavour} at 1.65 GeV", xscale="log", xlabel="$x$", xlim=(1e-4, 1), ylim=(1 - span, 1 + span))
    for ax in axes[::4]:
        ax.set_ylabel("ratio to the truth")
    _legend(figure, axes[0])
    return figure


def fits(tables: Tables) -> Figure:
    table = tables["replicas"]
    table = table[table["weighted_dataset"].isna() & (table["status"] == "ok")]
    figure, axes = _panels(2, 2, 2.7)
    panels = {"best_epoch": "best epoch", "chi2_level1": "χ²/N of a replica against its level-1 data"}
    for ax, (column, label) in zip(axes, panels.items(), strict=True):
        edges = np.histogram_bin_edges(table[column], 30).tolist()
        for colour, line, lam in zip(COLOURS, ("-", "--", "-."), _some_lambdas(table, 3), strict=False):
            values = table.loc[table["lambda"] == lam, column]
            ax.hist(values, edges, histtype="step", color=colour, ls=line, lw=1.5, label=f"λ = {lam:g}")
        ax.set(xlabel=label, ylabel="replicas")
    _legend(figure, axes[0])
    return figure


def flag_rates(tables: Tables) -> Figure:
    cases = [rows for _, rows in tables["flag_rates"].groupby(["lambda", "dataset"], sort=False)][:MAX_PANELS]
    figure, axes = _panels(len(cases), 3, 3.0)
    styles = {
        "C1": ("C1 = S1", COLOURS[0], "-"),
        "C2": ("C2 = S1 and (S2 or S3)", COLOURS[1], "--"),
        "C3": ("C3 = S2 or S3", COLOURS[2], "-"),
        "S2": ("S2", COLOURS[3], ":"),
        "S3": ("S3", GREY, ":"),
    }
    for ax, case in zip(axes, cases, strict=True):
        for criterion, (label, colour, line) in styles.items():
            rows = case[case["criterion"] == criterion]
            ax.plot(
                rows["threshold"],
                rows["rate"],
                color=colour,
                ls=line,
                lw=2 if criterion[0] == "C" else 1.5,
                label=label,
            )
            if criterion == "C3":
                ax.fill_between(rows["threshold"], rows["low"], rows["high"], color=colour, alpha=0.15, lw=0)
        first = case.iloc[0]
        positive = first["kind"] == "true_positive"
        role = "made inconsistent" if positive else "consistent"
        ax.set(
            title=f"{dataset_label(first['dataset'])}\n{role}, λ = {first['lambda']:g}",
            xlabel="threshold Z",
            ylabel="true positives: share flagged" if positive else "true negatives: share not flagged",
            ylim=(-0.03, 1.03),
        )
    _legend(figure, axes[0])
    return figure


FIGURES: dict[str, Callable[[Tables], Figure]] = {
    draw.__name__: draw for draw in (estimators, deltas, pdfs, fits, flag_rates)
}
