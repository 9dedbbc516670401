"""How the training χ² falls, over the replicas of the plain fits."""

import numpy as np
import pandas as pd

from multiclosure.card.study import Study
from multiclosure.closure.scenarios import LEVELS, OWN
from multiclosure.fit import vetoes
from multiclosure.rows import Row, columns_to_rows


def history_rows(study: Study, outcomes: pd.DataFrame) -> list[Row]:
    """Quantiles of the training χ²/N at each checkpoint. A replica that has stopped keeps its last value.

    `outcomes` has a row for each replica of every scenario, with its `history`.
    """
    is_plain = outcomes["weighted_dataset"].isna() & outcomes["kind"].isin([OWN, *LEVELS])
    survivors = outcomes[is_plain & (outcomes["status"] == vetoes.OK)]
    rows = []
    for (lam, kind), replicas in survivors.groupby(["lambda", "kind"], sort=False):
        chi2 = pd.DataFrame(np.vstack(list(replicas["history"]))).ffill(axis=1).to_numpy()
        low, median, high = np.quantile(chi2, [0.16, 0.5, 0.84], axis=0)
        about = {"lambda": lam, "level": LEVELS.get(str(kind), study.level), "epoch": study.model.checkpoints}
        rows += columns_to_rows(about | {"low": low, "median": median, "high": high})
    return rows
