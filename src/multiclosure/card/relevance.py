"""The keys that would do nothing in some kinds of study, and are refused there."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from multiclosure.card.model import STEP_KEYS
from multiclosure.card.tables import TableKeys

AS_PUBLISHED = "a diagnosis takes the measured data as they are published, and has no truth"


@dataclass(frozen=True)
class Idle:
    """Keys that have no effect, and why. `keys` and their exceptions, `but`, are patterns with spaces between them."""

    keys: str
    reason: str
    but: str = ""


IDLE_KEYS = {
    "tables": Idle(
        "datasets.variant datasets.cfac datasets.cuts datasets.folder datasets.uncertainties truth.lhapdf truth.theory "
        "datasets.nnpdf_cuts datasets.drop positivity_cuts.* "
        "cuts.* positivity integrability sets.* model.prior.kernel model.prior.length model.prior.amplitude "
        "model.positivity_* model.integrability_* model.veto_arc_length_sigmas model.veto_integrability",
        "it is for PDFs, and not for 'theory: tables'",
    ),
    "pdfs": Idle(
        "".join(f"datasets.{key} " for key in TableKeys.model_fields)
        + "truth.parameters model.parameters model.prior.file",
        "it needs 'theory: tables'",
    ),
    "diagnosis": Idle(
        "datasets.inconsistency datasets.shift datasets.true_forward truth.* level components flagging.fits report.* "
        "estimators.explained_variance estimators.sigmas",
        AS_PUBLISHED,
        but="truth.measured",
    ),
    "closure": Idle("t0_iterations", "in a closure test t0 is the truth"),
    "sets": Idle("model.* positivity_cuts.* device", "a card with 'sets' fits nothing", but="model.prior.*"),
    "linear": Idle(
        "model.veto_* positivity positivity_cuts.* integrability device",
        "a linear model is solved exactly on the CPU, with no penalties and no vetoes",
    ),
    "least squares": Idle(
        " ".join(f"model.{key}" for key in STEP_KEYS), "a least-squares fit chooses its own steps, and when to stop"
    ),
    "no truth set": Idle("truth.member", "it needs truth.lhapdf"),
    "no positivity": Idle("model.positivity_* positivity_cuts.*", "the card has no positivity sets"),
    "no integrability": Idle("model.integrability_*", "the card has no integrability sets"),
    "no hidden layer": Idle("model.activation", "the network has no hidden layer"),
    "white kernel": Idle("model.prior.length", "the white kernel has no length"),
    "below level 2": Idle("model.prior.* datasets.template", "the forecast and the likelihood tests need 'level: 2'"),
    "role out": Idle("datasets.frac datasets.template", "a dataset with the role 'out' is neither fitted nor tested"),
}
"""By circumstance."""


@dataclass(frozen=True)
class GivenKey:
    """A dotted key that a card sets. One of a dataset has that dataset's name and role."""

    key: str
    dataset: str | None = None
    role: str | None = None


def changed_keys(values: Mapping[Any, Any], defaults: Mapping[Any, Any], prefix: str) -> list[str]:
    """The dotted keys whose values are neither null nor the default.

    >>> changed_keys({"a": 1, "b": {"c": 2, "d": 3}}, {"a": 1, "b": {"c": 2}}, "top")
    ['top.b.d']
    """
    found = []
    for key, value in values.items():
        dotted = f"{prefix}.{key}".removeprefix(".")
        if isinstance(value, dict) and value:
            found += changed_keys(value, defaults.get(key) or {}, dotted)
        elif value is not None and value != defaults.get(key):
            found.append(dotted)
    return found


def refuse_idle_keys(given: Iterable[GivenKey], circumstances: Collection[str]) -> None:
    for entry in given:
        for circumstance, idle in IDLE_KEYS.items():
            applies = circumstance in circumstances or circumstance == f"role {entry.role}"
            if applies and _matches(entry.key, idle.keys) and not _matches(entry.key, idle.but):
                name = (
                    f"'{entry.key.removeprefix('datasets.')}' of {entry.dataset}" if entry.dataset else f"'{entry.key}'"
                )
                raise ValueError(f"{name} does nothing here: {idle.reason}. Leave it out")


def _matches(key: str, patterns: str) -> bool:
    return any(fnmatchcase(key, pattern) for pattern in patterns.split())
