"""The parameters of QCD on which an evolution depends."""

from dataclasses import dataclass
from typing import Self

from multiclosure.card.theory import ORDERS, QcdKeys
from multiclosure.data import catalogue
from multiclosure.theory.builtin import parameters as sm

_SUPPORTED_SETTINGS = {"QED": 0, "XIF": 1, "kcThr": 1, "kbThr": 1}
"""What an NNPDF theory's card must have: no QED, no scale variation, and thresholds at the quarks' masses."""


@dataclass(frozen=True)
class Qcd:
    """The defaults are those of NNPDF4.0.

    Attributes:
        loops: The number of loops in the evolution, which is 1 at LO and 3 at NNLO.
        alpha_s: The strong coupling at `scale`.
        scale: The scale at which the coupling is given, in GeV.
        charm: The charm quark's pole mass, in GeV.
        bottom: The bottom quark's pole mass, in GeV.
    """

    loops: int = 3
    alpha_s: float = sm.ALPHA_S
    scale: float = sm.ALPHA_S_SCALE
    charm: float = sm.CHARM_MASS
    bottom: float = sm.BOTTOM_MASS

    @classmethod
    def of_keys(cls, keys: QcdKeys) -> Self:
        """Return the parameters that a card's `qcd` states."""
        return cls(ORDERS.index(keys.order) + 1, keys.alpha_s)

    @classmethod
    def of_nnpdf_theory(cls, theory: int | str) -> Self | None:
        """Return the parameters in an NNPDF theory's card, or None if its evolution is not one that we can repeat."""
        card = catalogue.theory_card(theory)
        assert card is not None
        is_supported = all(float(card.get(key, value)) == value for key, value in _SUPPORTED_SETTINGS.items())
        if not is_supported or int(card["PTO"]) > 2 or card.get("HQ", "POLE") != "POLE":
            return None
        return cls(
            loops=int(card["PTO"]) + 1,
            alpha_s=float(card["alphas"]),
            scale=float(card["Qref"]),
            charm=float(card["mc"]),
            bottom=float(card["mb"]),
        )

    @property
    def order(self) -> str:
        """LO, NLO, NNLO or N3LO."""
        return ORDERS[self.loops - 1].upper()

    def describe(self) -> str:
        """
        >>> Qcd(loops=2).describe()
        'NLO with α_s = 0.118'
        """
        return f"{self.order} with α_s = {self.alpha_s:g}"


DEFAULT_QCD = Qcd()
