"""Two studies side by side."""

from collections.abc import Callable, Mapping

import matplotlib as mpl
import numpy as np
import pandas as pd

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.estimators.checks import true_over_quoted
from multiclosure.report import figures
from multiclosure.report.choices import Tables, label
from multiclosure.report.figures import estimators as estimator_figures
from multiclosure.report.figures import fits, pdfs, style
from multiclosure.report.typeset import Table, number, with_error

ESTIMATORS: dict[str, Callable[[Callable[[str, int], FloatArray]], FloatArray]] = {
    "R_b": lambda mean: np.sqrt(mean("R_b", 2)),
    "xi_1sigma": lambda mean: mean("xi_1sigma", 1),
    "R_bv": lambda mean: np.sqrt(mean("bias", 1) / mean("variance", 1)),
    "bias": lambda mean: mean("bias", 1),
    "variance": lambda mean: mean("variance", 1),
    "chi2": lambda mean: mean("chi2", 1),
}
"""Each from the means over fits of powers of the columns of `universes`."""

SAMPLES = 1000

AXES = {"ratio": ("true error over quoted one, from $R_b$", 1)} | {
    name: estimator_figures.AXES[name] for name in ("xi_1sigma", "R_bv")
}


def compare(first: Tables, second: Tables) -> pd.DataFrame:
    """For each λ and group that two studies share: both values, and B − A with its bootstrap error.

    R_b depends on a study's size and is best at its exact value, not at its lowest. So each comes with that value,
    `R_b_faithful`, and with the `ratio` of true errors to quoted ones that follows. Fits are `paired` if their level-1
    noise is the same. The fits that both have are then resampled together.
    """
    generator, rows = np.random.default_rng(0), []
    others = dict(list(second["universes"].groupby(["lambda", "group"])))
    for key, a in first["universes"].groupby(["lambda", "group"], sort=False):
        if key not in others:
            continue
        both = [each.sort_values("fit") for each in (a, others[key])]
        common = [each[: min(map(len, both))] for each in both]
        paired = bool(np.allclose(common[0]["noise"], common[1]["noise"], rtol=1e-6) and common[0]["noise"].any())
        both = common if paired else both
        picks = [
            np.vstack([np.arange(len(each)), generator.integers(len(each), size=(SAMPLES, len(each)))]) for each in both
        ]
        of_a = _estimators(first, both[0], picks[0])
        of_b = _estimators(second, both[1], picks[0] if paired else picks[1])
        for name in of_a:
            row = {"lambda": key[0], "group": key[1], "estimator": name}
            for column, samples in ("a", of_a[name]), ("b", of_b[name]), ("difference", of_b[name] - of_a[name]):
                row |= {column: samples[0], f"{column}_error": samples[1:].std(ddof=1)}
            rows.append(row | {"paired": paired})
    return pd.DataFrame(rows)


def _estimators(study: Tables, universes: pd.DataFrame, picks: IntArray) -> dict[str, FloatArray]:
    """Of one group at one λ, for each row of `picks` among its `universes`."""
    found = {name: _resampled(formula, universes, picks) for name, formula in ESTIMATORS.items()}
    lam, group = universes.iloc[0][["lambda", "group"]]
    estimators, places = study["estimators"], study["pdfs" if "pdfs" in study else "parameters"]
    own = estimators[(estimators["lambda"] == lam) & (estimators["group"] == group)].set_index("estimator")
    exact, spread = own.loc["R_b_faithful"][["value", "error"]]
    noise_of_mean = (1 / places.loc[places["lambda"] == lam, "n_replicas"]).mean()
    ratio = true_over_quoted(found["R_b"] ** 2 / (exact**2 + spread**2), noise_of_mean)
    return {"ratio": ratio, "R_b": found["R_b"], "R_b_faithful": np.full(len(picks), exact)} | found


def _resampled(
    formula: Callable[[Callable[[str, int], FloatArray]], FloatArray], table: pd.DataFrame, picks: IntArray
) -> FloatArray:
    return formula(lambda column, power: (table[column].to_numpy() ** power)[picks].mean(axis=1))


def summary(table: pd.DataFrame) -> Table:
    """The totals."""
    shown = Table(["Data", "λ", "Estimator", "A", "B", "B − A", "Paired"], (0, 2))
    for row in table[table["group"].isin(["total", "out_of_sample"])].to_dict("records"):
        cells = (
            number(row[key], 3)
            if row["estimator"] == "R_b_faithful"
            else with_error(row[key], row[f"{key}_error"], 4 if row["a"] < 0.1 else 3)
            for key in ("a", "b", "difference")
        )
        shown.rows.append(
            [
                label(row["group"]),
                number(row["lambda"], 3, "g"),
                row["estimator"],
                *cells,
                "yes" if row["paired"] else "no",
            ]
        )
    return shown


def render(table: pd.DataFrame, studies: Mapping[str, Tables]) -> dict[str, bytes]:
    """The estimators against λ, and where both studies have them, the gluon's uncertainty and the training."""
    total = table[table["group"] == "total"].sort_values("lambda")
    extras = [name for name in ("pdfs", "history") if all(name in each for each in studies.values())]
    with mpl.rc_context(style.STYLE):
        figure, axes = style.panels(len(AXES) + len(extras), 3, 3.0)
        drawn = [total]
        for k, (name, own) in enumerate(studies.items()):
            side, words = "ab"[k], style.text(name, 60)
            for each, (estimator, (title, exact)) in zip(axes, AXES.items(), strict=False):
                rows = total[total["estimator"] == estimator]
                each.errorbar(
                    rows["lambda"] - 0.01 * k,
                    rows[side],
                    rows[f"{side}_error"],
                    marker=style.MARKERS[k],
                    label=words,
                    **style.styled(k),
                )
                each.axhline(exact, color=style.GREY, ls=":", label="exact")
                each.set(xlabel="λ", ylabel=title, xlim=(total["lambda"].max() + 0.1, total["lambda"].min() - 0.1))
            for each, extra in zip(axes[len(AXES) :], extras, strict=True):
                rows = own[extra][own[extra]["lambda"] == total["lambda"].max()]
                if extra == "history":
                    fits.descent(each, rows := rows[rows["level"] == rows["level"].max()], k, words)
                else:
                    rows = pdfs.shown(rows.query("flavour == 'g'")).groupby("x", as_index=False)[["std"]].mean()
                    each.plot(rows["x"], rows["std"], **style.styled(k))
                    each.set(yscale="log", ylabel="uncertainty of $xg$ at 1.65 GeV")
                    pdfs.along_x(each, "")
                drawn.append(rows.assign(study=side, of=extra))
        style.legend(figure)
        return figures.saved((figure, pd.concat(drawn)))
