"""What a study's jobs cost. docs/performance.md has the measurements behind these numbers."""

import math

from multiclosure.card.study import Study
from multiclosure.theory.sources import theory_of

BASE_MEGABYTES = 1200
MEGABYTES_PER_HADRONIC_ROW = 0.4
CUDA_MEGABYTES = 4000
"""Of the host, for the libraries."""


def seconds_per_replica(study: Study) -> float:
    """The typical time to fit one replica on one core."""
    return study.fitted_model.cost(theory_of(study).hadronic_cost()).seconds


def fit_megabytes(study: Study) -> int:
    """The memory of a fit job, besides that of its replicas."""
    hadronic_rows = theory_of(study).hadronic_cost()
    of_theory = math.ceil(hadronic_rows * MEGABYTES_PER_HADRONIC_ROW)
    of_device = CUDA_MEGABYTES if study.device == "cuda" else 0
    return BASE_MEGABYTES + of_theory + study.fitted_model.cost(hadronic_rows).megabytes + of_device


def analysis_megabytes(study: Study) -> int:
    of_theory = 2 * theory_of(study).hadronic_cost() * MEGABYTES_PER_HADRONIC_ROW  # the out-of-sample data too
    return math.ceil(BASE_MEGABYTES + of_theory + study.fits * (0.5 + 0.03 * study.replicas))
