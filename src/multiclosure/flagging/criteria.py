"""The conditions S1 to S3 and the criteria C1 to C3 of arXiv:2503.17447, Sect. 4, and their rates."""

from scipy.special import betaincinv

from multiclosure.arrays import BoolArray, FloatArray
from multiclosure.estimators.quantiles import ONE_SIGMA


def criteria(plain: FloatArray, weighted: FloatArray, max_shift: FloatArray, z: float) -> dict[str, BoolArray]:
    """By name, whether each condition and criterion holds for one dataset in each fit (fits,).

    Args:
        plain: (fits,). The dataset's n_σ in the plain fit.
        weighted: (fits,). Its n_σ in the fit where it is weighted.
        max_shift: (fits,). The largest rise that the weight causes in the n_σ of any other fitted dataset.
        z: The threshold Z.
    """
    s1 = plain > z
    s2 = weighted > z
    s3 = max_shift > z
    return {"S1": s1, "S2": s2, "S3": s3, "C1": s1, "C2": s1 & (s2 | s3), "C3": s2 | s3}


def rate(outcomes: BoolArray) -> tuple[float, float, float]:
    """The share of the `outcomes` (trials,) that are true, and the ends of its 68% Clopper-Pearson interval."""
    successes = int(outcomes.sum())
    failures = len(outcomes) - successes
    tail = (1 - ONE_SIGMA) / 2
    low = betaincinv(successes, failures + 1, tail) if successes else 0.0
    high = betaincinv(successes + 1, failures, 1 - tail) if failures else 1.0
    return successes / len(outcomes), float(low), float(high)
