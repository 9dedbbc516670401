"""Keys that would do nothing in the study at hand are refused. Models and theories add their own rules to these."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from multiclosure.card.card import Card
from multiclosure.card.prior import Prior

AS_PUBLISHED = "measured data are taken as they are published, and have no truth"


@dataclass(frozen=True)
class GivenKey:
    """A dotted key that a card sets. A key of a dataset comes with that dataset's name and role."""

    key: str
    dataset: str | None = None
    role: str | None = None


@dataclass(frozen=True)
class Idle:
    """Keys that have no effect, and the `reason`.

    `keys` and their exceptions, `but`, are patterns with spaces between them. With a `role`, the rule holds only for
    the datasets of that role.
    """

    keys: str
    reason: str
    but: str = ""
    role: str | None = None

    def covers(self, given: GivenKey) -> bool:
        if self.role not in (None, given.role):
            return False
        return _matches(given.key, self.keys) and not _matches(given.key, self.but)


def idle_keys(card: Card, prior: Prior | None) -> list[Idle]:
    """The rules that follow from the card alone, whatever its model and theory are."""
    rules = []
    if card.truth.measured:
        of_closure_tests = (
            "datasets.inconsistency datasets.shift datasets.true_forward truth.* level components flagging.fits "
            "report.fit estimators.explained_variance estimators.sigmas"
        )
        rules.append(Idle(of_closure_tests, AS_PUBLISHED, but="truth.measured"))
    else:
        rules.append(Idle("t0_iterations", "in a closure test t0 is the truth"))
    if card.truth.measured and not (card.flagging and card.flagging.null_fits):
        rules.append(Idle("replica_seeds", "there is only one universe"))
    if card.flagging and not card.refitted:
        rules.append(Idle("flagging.threshold", "no dataset gets a weighted refit"))
    if card.truth.measured and not card.refitted:
        rules.append(Idle("estimators.bootstrap", "no dataset is left out in a refit"))
    if card.truth.lhapdf is None:
        rules.append(Idle("truth.member", "it needs truth.lhapdf"))
    if not (card.scale_prescription or card.measure):
        rules.append(Idle("variations", "it needs 'theory_covariance: {scales: N}' or 'measure: [alpha_s]'"))
    if card.sets:
        rules.append(Idle("measure", "the coupling is measured by fits, which a card with 'sets' does not make"))
    if card.positivity == ():
        rules.append(Idle("model.positivity_* positivity_cuts.*", "the card has no positivity sets"))
    if card.integrability == ():
        rules.append(Idle("model.integrability_*", "the card has no integrability sets"))
    if prior and prior.kernel == "white":
        rules.append(Idle("model.prior.length", "the white kernel has no length"))
    if card.level < 2:
        rules.append(Idle("model.prior.* datasets.template", "the forecast and the likelihood tests need 'level: 2'"))
        rules.append(Idle("model.noise", "replicas have noise of their own only at 'level: 2'"))
    unfitted = "a dataset with the role 'out' is neither fitted nor tested"
    return [*rules, Idle("datasets.frac datasets.template datasets.remedy", unfitted, role="out")]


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


def refuse_idle_keys(given_keys: Iterable[GivenKey], rules: Sequence[Idle]) -> None:
    """Raise ValueError for the first key that a rule covers."""
    for given in given_keys:
        for rule in rules:
            if rule.covers(given):
                name = f"'{given.key}'"
                if given.dataset:
                    name = f"'{given.key.removeprefix('datasets.')}' of {given.dataset}"
                raise ValueError(f"{name} does nothing here: {rule.reason}. Leave it out")


@functools.cache
def _matches(key: str, patterns: str) -> bool:
    return any(fnmatchcase(key, pattern) for pattern in patterns.split())
