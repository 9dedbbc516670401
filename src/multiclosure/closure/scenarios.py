"""Scenarios: the ways in which sets of universes are drawn and fitted, and those that a card asks for.

Standard library only, because every cluster job's Snakefile loads this.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from multiclosure.card.card import Card, Size

OWN = ""
"""The study's own universes."""
NULL = "null"
"""Simulated universes that have exactly the covariance which their fits are given."""
WITHOUT = "without"
"""The study's own universes, fitted without one dataset."""
ABC = "abc"
"""Simulated universes in which one dataset has a missing uncertainty of random size."""
REPAIRED = "repaired"
"""The study's own universes, each fitted again with the covariance that its plain fit has shown it to need."""
START = "start"
"""The kinds `start0`, `start1` and so on are the fits of measured data that settle t0."""
LEVELS = {"level0": 0, "level1": 1}
"""The kinds that fit the first universe with less noise, and their levels."""


@dataclass(frozen=True)
class Scenario:
    """How a set of universes is drawn and fitted: at one λ, and as one of the kinds above.

    `dataset` is the one that is left out, or that an ABC scenario is about. In any other kind it is weighted.
    """

    lam: float
    dataset: str | None = None
    kind: str = OWN

    @property
    def weighted(self) -> str | None:
        """The dataset that is given as much weight as all data together, if there is one."""
        return None if self.kind in (WITHOUT, ABC) else self.dataset

    @property
    def may_fit_badly(self) -> bool:
        """A bad χ² is what a weighted refit, a fit without a dataset, or an ABC universe is there to show."""
        return self.dataset is not None

    @property
    def needs_templates(self) -> bool:
        """Whether its fits read the problem of the analysis, whose templates and prior are not in the fits' key."""
        return self.kind in (ABC, REPAIRED)

    @property
    def baseline(self) -> Scenario:
        """The plain scenario with which a weighted, a repaired or an ABC one is compared."""
        return Scenario(self.lam, kind=NULL if self.kind == NULL else OWN)

    def __str__(self) -> str:
        """The name of its folders."""
        words = [self.kind, "w" if self.weighted else None, self.dataset]
        name = "-".join(word for word in words if word)
        return f"{self.lam!r}/{name or 'plain'}"

    @classmethod
    def parse(cls, text: str) -> Self:
        """The scenario that a folder is named after. A hash after its kind is ignored.

        >>> Scenario.parse("0.4/w-HERA")
        Scenario(lam=0.4, dataset='HERA', kind='')
        >>> Scenario.parse("1.0/without-w-A")
        Scenario(lam=1.0, dataset='w-A', kind='without')
        """
        lam, name = text.split("/")
        kind, _, dataset = name.partition("-")
        if kind == NULL:
            dataset = dataset.removeprefix("w-")
        if kind in ("plain", "w"):
            kind = OWN
        return cls(float(lam), dataset or None, kind.partition(".")[0])

    def describe(self) -> str:
        """Its name in a message, such as "λ = 0 with HERA weighted"."""
        words = f"λ = {self.lam:g}"
        if self.weighted:
            words += f" with {self.dataset} weighted"
        elif self.dataset:
            words += f" for {self.dataset}"
        return f"{words} ({self.kind})" if self.kind else words


def lambdas(card: Card) -> list[float]:
    """The λ of the scan, and any others at which datasets are flagged."""
    flagged = card.flagging.lambdas if card.flagging else ()
    return list(dict.fromkeys([*card.lambdas, *flagged]))


def reference_lambda(card: Card) -> float:
    """The λ of the scan that is nearest to consistent data."""
    return min(card.lambdas, key=lambda lam: abs(lam - 1))


def t0_iterations(card: Card) -> list[Scenario]:
    """The fits that settle t0 for measured data, in their order. A closure test has none."""
    if not card.truth.measured:
        return []
    return [Scenario(1.0, kind=f"{START}{number}") for number in range(card.t0_iterations)]


def anchor_of(scenario: Scenario, iterations: list[Scenario]) -> Scenario | None:
    """The t0 iteration whose mean stands for the truth in this scenario. The first iteration has none."""
    earlier = iterations[: iterations.index(scenario)] if scenario in iterations else iterations
    return earlier[-1] if earlier else None


def weighted(card: Card) -> list[Scenario]:
    """The weighted refits of the study's own universes, and then those of any null universes."""
    if card.flagging is None:
        return []
    kinds = [OWN, NULL] if card.flagging.null_fits else [OWN]
    return [Scenario(lam, name, kind) for kind in kinds for lam in card.flagging.lambdas for name in card.refitted]


def for_abc(card: Card) -> list[Scenario]:
    """The simulated universes of each ABC posterior."""
    if card.flagging is None:
        return []
    return [Scenario(lam, name, ABC) for lam in card.flagging.lambdas for name in card.with_abc]


def lower_levels(card: Card) -> list[Scenario]:
    """The fits at levels 0 and 1, if the card asks for the components of the uncertainty."""
    return [Scenario(reference_lambda(card), kind=kind) for kind in LEVELS] if card.components else []


def left_out(card: Card) -> list[Scenario]:
    """The fits of a diagnosis that each lack one dataset."""
    return [Scenario(1.0, name, WITHOUT) for name in card.refitted] if card.truth.measured else []


def repaired(card: Card) -> list[Scenario]:
    """The repaired fits at each λ of the scan."""
    return [Scenario(lam, kind=REPAIRED) for lam in card.lambdas] if card.repair else []


def nulls(card: Card) -> list[Scenario]:
    """The plain fits of the null universes at each flagged λ."""
    flagging = card.flagging
    return [Scenario(lam, kind=NULL) for lam in flagging.lambdas] if flagging and flagging.null_fits else []


def sizes(card: Card) -> dict[Scenario, Size]:
    """Every scenario that the card needs, with its size. Any t0 iterations come first, and any repaired fits last."""
    compared = weighted(card) + for_abc(card)
    plain = [Scenario(lam) for lam in lambdas(card)]
    every = [
        *t0_iterations(card),
        *plain,
        *nulls(card),
        *compared,
        *lower_levels(card),
        *left_out(card),
        *repaired(card),
    ]
    return {scenario: size(card, scenario) for scenario in every}


def size(card: Card, scenario: Scenario) -> Size:
    """How many fits and replicas the card wants of a scenario."""
    flagging = card.flagging
    refits = card.refit_size
    if flagging and scenario.kind == NULL:
        return refits._replace(fits=flagging.null_fits or 0)
    if flagging and flagging.abc and scenario.kind == ABC:
        return refits._replace(fits=flagging.abc.universes)
    if scenario.dataset is not None or scenario.lam not in card.lambdas:
        return refits
    has_one_universe = card.truth.measured or scenario.kind in LEVELS
    return refits._replace(fits=1 if has_one_universe else card.fits, replicas=card.replicas)


def fitted_as(card: Card, scenario: Scenario) -> Scenario:
    """The scenario whose replicas serve this one. With no inconsistent dataset, every λ has the same fits."""
    depends_on_lambda = card.sets or any(entry.role == "inconsistent" for entry in card.datasets)
    return scenario if depends_on_lambda else replace(scenario, lam=1.0)
