"""The estimators of several studies, and their differences from the first with bootstrap errors."""

import string
from collections.abc import Mapping

import numpy as np
import pandas as pd

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.errors import StudyError
from multiclosure.estimators.checks import true_over_quoted
from multiclosure.estimators.definitions import ESTIMATORS, R_B, R_B_IF_EXACT, RATIO
from multiclosure.rows import Row

Tables = Mapping[str, pd.DataFrame]

BOOTSTRAP_SAMPLES = 1000


def letter(position: int) -> str:
    """What stands for a study in the names of a comparison's columns.

    >>> [letter(position) for position in (0, 1, 25, 26)]
    ['a', 'b', 'z', 'aa']
    """
    return (letter(position // 26 - 1) if position >= 26 else "") + string.ascii_lowercase[position % 26]


def column_of(name: str, position: int) -> str:
    """The column that has the `difference` of a study from the first, or says whether the two are `paired`.

    >>> column_of("difference", 1), column_of("difference", 2)
    ('difference', 'difference_c')
    """
    return name if position == 1 else f"{name}_{letter(position)}"


def compare(first: Tables, *others: Tables) -> pd.DataFrame:
    """Compare each of the `others` with the first study, as `compare_two` does.

    A third study has the columns `c`, `difference_c` and `paired_c`, and so on. `a` is the first study's value on the
    fits that it was first compared on.
    """
    table = pd.DataFrame()
    for position, other in enumerate(others, start=1):
        names = {"b": letter(position)} | {name: column_of(name, position) for name in ("difference", "paired")}
        names |= {f"{old}_error": f"{new}_error" for old, new in names.items()}
        of_pair = compare_two(first, other).rename(columns=names)
        if of_pair.empty:
            raise StudyError(f"The studies A and {letter(position).upper()} have no λ in common.")
        of_pair = of_pair.set_index(["lambda", "group", "estimator"])
        if position == 1:
            table = of_pair
            continue
        of_first = ["a", "a_error"]
        table = pd.concat([table, of_pair.drop(columns=of_first)], axis=1).fillna(of_pair[of_first])
    return table.reset_index()


def compare_two(first: Tables, second: Tables) -> pd.DataFrame:
    """Compare the estimators of two studies, A and B, for each λ and group of data that they share.

    The lower R_b is not the better one: the best is what exact uncertainties would give, which depends on the study's
    size. So R_b comes with that value, `R_b_faithful`, and with the `ratio` of true errors to quoted ones.

    Args:
        first: The tables of A, of which `universes`, `estimators`, and `pdfs` or `parameters` are read.
        second: Those of B.

    Returns:
        A row for each `lambda`, `group` and `estimator`, with the values `a` and `b` and their `difference` B − A. Each
        has a column `…_error`, from resampling fits. The studies are `paired` if their level-1 noise is the same. Only
        the fits that both have are then used, and they are resampled together.
    """
    generator = np.random.default_rng(0)
    groups_of_second = dict(list(second["universes"].groupby(["lambda", "group"])))
    rows = []
    for (lam, group), universes in first["universes"].groupby(["lambda", "group"], sort=False):
        if (lam, group) not in groups_of_second:
            continue
        first_fits = universes.sort_values("fit")
        second_fits = groups_of_second[lam, group].sort_values("fit")
        n_common = min(len(first_fits), len(second_fits))
        paired = _have_the_same_noise(first_fits[:n_common], second_fits[:n_common])
        if paired:
            first_fits = first_fits[:n_common]
            second_fits = second_fits[:n_common]
        # Both are always drawn, so that whether one group is paired does not change the errors of the next.
        first_picks = bootstrap_picks(len(first_fits), generator)
        second_picks = bootstrap_picks(len(second_fits), generator)
        of_first = _estimators(first, first_fits, first_picks)
        of_second = _estimators(second, second_fits, first_picks if paired else second_picks)
        for name in of_first:
            values = _values_and_errors(of_first[name], of_second[name])
            rows.append({"lambda": lam, "group": group, "estimator": name, **values, "paired": paired})
    return pd.DataFrame(rows)


def _have_the_same_noise(first_fits: pd.DataFrame, second_fits: pd.DataFrame) -> bool:
    """Hadronic tables are compressed anew for a ninth flavour, so the same noise can differ in its last digits."""
    has_noise = first_fits["noise"].any()
    return bool(has_noise and np.allclose(first_fits["noise"], second_fits["noise"], rtol=1e-4))


def bootstrap_picks(n_fits: int, generator: np.random.Generator) -> IntArray:
    """The positions (1 + samples, fits) of the fits in the study itself, and then in each bootstrap sample."""
    return np.vstack([np.arange(n_fits), generator.integers(n_fits, size=(BOOTSTRAP_SAMPLES, n_fits))])


def _estimators(study: Tables, fits: pd.DataFrame, picks: IntArray) -> dict[str, FloatArray]:
    """Each estimator for each row of `picks`. `fits` are the rows of `universes` for one group at one λ."""
    terms = {str(column): values.to_numpy()[picks] for column, values in fits.select_dtypes("number").items()}
    resampled = {name: estimator.from_fits(terms) for name, estimator in ESTIMATORS.items() if estimator.from_fits}

    lam, group = fits.iloc[0][["lambda", "group"]]
    estimators = study["estimators"]
    of_group = estimators[(estimators["lambda"] == lam) & (estimators["group"] == group)].set_index("estimator")
    exact, exact_spread = of_group.loc[R_B_IF_EXACT.name][["value", "error"]]
    places = study["pdfs" if "pdfs" in study else "parameters"]
    noise_of_mean = (1 / places.loc[places["lambda"] == lam, "n_replicas"]).mean()
    mean_square_if_exact = exact**2 + exact_spread**2
    excess = resampled[R_B.name] ** 2 / mean_square_if_exact
    listed_first = {
        RATIO.name: true_over_quoted(excess, noise_of_mean),
        R_B.name: resampled[R_B.name],
        R_B_IF_EXACT.name: np.full(len(picks), exact),
    }
    return listed_first | resampled


def _values_and_errors(of_first: FloatArray, of_second: FloatArray) -> Row:
    """The columns of one estimator, from its values (1 + samples,) in each study."""
    row = {}
    for column, values in {"a": of_first, "b": of_second, "difference": of_second - of_first}.items():
        row[column] = values[0]
        row[f"{column}_error"] = values[1:].std(ddof=1)
    return row
