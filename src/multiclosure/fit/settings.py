"""How a replica is trained. The card holds the default values, and there are none here."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """The length of a training, its stopping rule, and the strength of its penalties."""

    epochs: int
    """The longest training, in steps."""
    patience: float
    """Training stops this share of `epochs` after the best epoch."""
    warmup: float
    """No epoch in this first share of `epochs` is accepted."""
    chi2_threshold: float
    """Training does not stop early while the best validation χ² per point is above this."""
    chi2_threshold_vetoes: bool
    """Whether a replica that ends above `chi2_threshold` is vetoed."""
    positivity_threshold: float
    """An epoch is accepted only if the penalty of each positivity set is below this."""
    positivity_start: float
    """The first multiplier of the positivity penalties. Each set has its last one in `Constraint.strongest`."""
    integrability_start: float
    """The first multiplier of the integrability penalty."""
    integrability_end: float
    """The last multiplier of the integrability penalty."""


@dataclass(frozen=True)
class Optimiser:
    """The rule by which a gradient moves the weights."""

    name: str
    """`nadam` or `adam`."""
    learning_rate: float
    beta1: float
    """The decay of the running mean of the gradient."""
    beta2: float
    """The decay of the running mean of its square."""
    epsilon: float
    """What is added to the root of that mean square."""
    clip_norm: float
    """The norm to which the gradient of each tensor is clipped."""
