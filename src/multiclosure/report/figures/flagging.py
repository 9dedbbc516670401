"""Figures of the tests that name an inconsistent dataset."""

from typing import Any

import numpy as np
import pandas as pd

from multiclosure.report.choices import MAX_PANELS, TESTS, Card, Tables, faulty, named
from multiclosure.report.figures.style import (
    COLOURS,
    GREY,
    MARKERS,
    Drawer,
    Drawing,
    histogram,
    legend,
    panels,
    plain_ticks,
    styled,
    text,
    unit_normal,
)

CRITERIA = {"C1": "C1 = S1", "C2": "C2 = S1 and (S2 or S3)", "C3": "C3 = S2 or S3", "S2": "S2", "S3": "S3"}
FORMS = {"scale": "factor s on the systematics", "missing_source": "size τ of a missing systematic"}
MAX_ROWS = 40


def _cases(table: pd.DataFrame, *keys: str) -> list[tuple[Any, pd.DataFrame]]:
    return list(table.groupby(list(keys), sort=False))[:MAX_PANELS]


def n_sigma(card: Card, tables: Tables) -> Drawing:
    inconsistent = faulty(tables["faults"], min(card["lambdas"]))
    fitted = [*named(card, "inconsistent"), *named(card, "in")]
    order = sorted(fitted, key=lambda name: name not in inconsistent)[:MAX_PANELS]
    table, drawn = tables["universes"][tables["universes"]["lambda"] == min(card["lambdas"])], []
    figure, axes = panels(len(order), 4, 2.1)
    for each, name in zip(axes, order, strict=True):
        values, made = table.loc[table["group"] == name, "n_sigma"], name in inconsistent
        low, high = min(values.min(), -3.5), max(values.quantile(0.95), 4.5)
        style = {
            "color": COLOURS[made],
            "alpha": 0.6,
            "fill": True,
            "label": "made inconsistent" if made else "consistent",
        }
        drawn.append(histogram(each, values, np.linspace(low, high, 15), **style).assign(dataset=name))
        unit_normal(each, low, high)
        each.axvline(1.645, color=GREY, ls=":", label="its 95% quantile")
        each.set(title=text(name), xlabel=rf"$n_\sigma$ at λ = {min(card['lambdas']):g}")
    legend(figure)
    return figure, pd.concat(drawn)


def flag_rates(card: Card, tables: Tables) -> Drawing:
    figure, axes = panels(len(cases := _cases(tables["flag_rates"], "lambda", "dataset")), 4, 2.5, sharey=True)
    for each, ((lam, name), case) in zip(axes, cases, strict=True):
        for k, (criterion, label) in enumerate(CRITERIA.items()):
            rows = case[case["criterion"] == criterion]
            style: dict[str, Any] = styled(k) | (
                {"ls": "-"} if criterion == "C3" else {"ls": ":"} if criterion[0] == "S" else {}
            )
            each.plot(rows["threshold"], rows["rate"], label=label, **style)
            if criterion == "C3":
                each.fill_between(rows["threshold"], rows["low"], rows["high"], color=COLOURS[k], alpha=0.15, lw=0)
        positive = case["kind"].iloc[0] == "true_positive"
        each.set(
            title=f"{text(name)}\nλ = {lam:g}, true {'positives' if positive else 'negatives'}",
            xlabel="threshold Z",
            ylim=(-0.03, 1.03),
        )
    for each in axes[::4]:
        each.set_ylabel("share of fits")
    legend(figure)
    return figure, pd.concat(case for _, case in cases)


def _rates(table: pd.DataFrame, along: str) -> Drawing:
    """A panel for each dataset or group, with the oracle in those of the inconsistent ones."""
    oracle, table = table[table["test"] == "oracle"], table[table["group"] != "total"]
    table = table.assign(made=(table["kind"] == "detection").groupby(table["group"]).transform("any"))
    figure, axes = panels(
        len(cases := _cases(table.sort_values("made", ascending=False, kind="stable"), "group")), 4, 2.5, sharey=True
    )
    for each, ((name,), case) in zip(axes, cases, strict=True):
        made = case["made"].iloc[0]
        for k, (test, label) in enumerate(TESTS.items()):
            rows = (oracle if test == "oracle" and made else case[case["test"] == test]).sort_values(along)
            if len(rows):
                errors = np.abs([rows["low"] - rows["rate"], rows["high"] - rows["rate"]])
                each.errorbar(
                    rows[along], rows["rate"], errors, marker=MARKERS[k], ms=4, elinewidth=0.7, label=label, **styled(k)
                )
        each.set(title=f"{text(name)}\n{'made inconsistent' if made else 'consistent'}", ylim=(-0.03, 1.03))
    for each in axes[::4]:
        each.set_ylabel("share with p ≤ α")
    return figure, pd.concat([*(case.drop(columns="made") for _, case in cases), oracle])


def power(card: Card, tables: Tables) -> Drawing:
    figure, drawn = _rates(tables["power"], "lambda")
    for each in figure.axes:
        each.axhline(card["flagging"]["alpha"], color=GREY, lw=0.8, label=f"α = {card['flagging']['alpha']:g}")
        each.set(xlabel="λ", xlim=(max(drawn["lambda"]) + 0.07, min(drawn["lambda"]) - 0.07))
    legend(figure)
    return figure, drawn


def roc(card: Card, tables: Tables) -> Drawing:
    figure, drawn = _rates(tables["roc"][tables["roc"]["lambda"] == (lam := min(card["flagging"]["lambdas"]))], "alpha")
    for each in figure.axes:
        each.plot([0, 1], [0, 1], color=GREY, lw=0.8, label="chance")
        each.set_xlabel(f"α, at λ = {lam:g}")
    legend(figure)
    return figure, drawn


def limits(card: Card, tables: Tables) -> Drawing:
    lam = min(card["flagging"]["lambdas"])
    expected = tables["expected"].query("quantity == 'upper_limit' and method == 'monte_carlo'")
    observed = tables["likelihood"][(tables["likelihood"]["fit"] == 0) & (tables["likelihood"]["lambda"] == lam)]
    table = observed[["lambda", "group", "form", "estimate", "low68", "high68", "upper_limit"]].merge(expected)
    names = list(dict.fromkeys(table["group"]))[:MAX_ROWS]
    table = table[table["group"].isin(names)]
    figure, axes = panels(2, 2, 1.2 + 0.3 * len(names), sharey=True)
    for each, (form, label) in zip(axes, FORMS.items(), strict=True):
        rows = table[table["form"] == form].replace(np.inf, np.nan)
        y = list(map(names.index, rows["group"]))
        for (low, high), colour, words in (("minus2", "plus2"), 1, "95%"), (("minus1", "plus1"), 3, "68%"):
            each.barh(
                y,
                rows[high] - rows[low],
                0.7,
                rows[low],
                color=COLOURS[colour],
                alpha=0.5,
                label=f"expected limit, {words}",
            )
        each.plot(rows["upper_limit"], y, "<", color="black", label="95% CLs limit")
        each.hlines(y, rows["low68"], rows["high68"], color=COLOURS[0])
        each.plot(rows["estimate"], y, "o", ms=4, color=COLOURS[0], label="maximum, 68% interval")
        floor = 0.9 if form == "scale" else rows["minus2"].min() / 5
        each.set(xlabel=label, **{"xscale": "log", "xlim": (floor, None)} if len(rows) and floor > 0 else {})
        if each.get_xscale() == "log":
            plain_ticks(each.xaxis)
    axes[0].set_yticks(range(len(names)), [text(name, 45) for name in names])
    axes[0].set_ylim(len(names) - 0.4, -0.6)
    legend(figure)
    return figure, table


def abc(card: Card, tables: Tables) -> Drawing:
    table, form = tables["abc"].query("fit < 30"), card["flagging"]["abc"]["form"]
    exact = tables["likelihood"].query("form == @form").rename(columns={"group": "dataset"})
    table = table.merge(exact[["lambda", "fit", "dataset", "estimate", "low68", "high68"]], how="left")
    figure, axes = panels(len(cases := _cases(table, "lambda", "dataset")), 2, 2.6)
    for each, ((lam, name), rows) in zip(axes, cases, strict=True):
        for k, (label, columns) in enumerate(
            {"ABC posterior": ["median", "low", "high"], "likelihood": ["estimate", "low68", "high68"]}.items()
        ):
            middle, low, high = rows[columns].replace(np.inf, np.nan).to_numpy().T
            each.vlines(rows["fit"] + 0.25 * k, low, high, color=COLOURS[k])
            each.plot(rows["fit"] + 0.25 * k, middle, MARKERS[k], ms=4, color=COLOURS[k], label=label)
        each.set(title=f"{text(name, 40)}, λ = {lam:g}", xlabel="universe", ylabel=FORMS[form], xlim=(-1, len(rows)))
    legend(figure)
    return figure, table


def significance(card: Card, tables: Tables) -> Drawing:
    names = list(tables["diagnosis"]["dataset"][:MAX_ROWS])
    columns = {
        "statistic": "C3's statistic",
        "z_scale": r"scale, $\sqrt{q_0}$",
        "z_missing_source": r"missing source, $\sqrt{q_0}$",
    }
    table = pd.concat([tables["nulls"].assign(of="null"), tables["flags"].assign(of="measured")])
    table = table.loc[table["dataset"].isin(names), ["of", "fit", "dataset", *columns]]
    figure, axes = panels(3, 3, 1.2 + 0.3 * len(names), sharey=True)
    for each, (column, label) in zip(axes, columns.items(), strict=True):
        for of, marker, colour in ("null", "|", GREY), ("measured", "o", COLOURS[2]):
            rows = table[table["of"] == of]
            each.plot(
                rows[column],
                list(map(names.index, rows["dataset"])),
                marker,
                color=colour,
                label="null universes" if of == "null" else "measured data",
            )
        each.set_xlabel(label)
    axes[0].set_yticks(range(len(names)), [text(name, 45) for name in names])
    axes[0].set_ylim(len(names) - 0.4, -0.6)
    legend(figure)
    return figure, table


FIGURES: dict[str, Drawer] = {
    each.__name__: each for each in (n_sigma, flag_rates, power, roc, limits, abc, significance)
}
