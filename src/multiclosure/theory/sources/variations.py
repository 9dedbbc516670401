"""Which FK theories are a card's own with other scales or another coupling."""

import functools
import math
from collections.abc import Mapping

from multiclosure.card.card import Card
from multiclosure.data import catalogue
from multiclosure.theory.shifts import ALPHA_S_STEP, CENTRAL, ScalePoint, varied_points

TheoryName = int | str

_NOT_COMPARED = ("ID", "Comments", "XIF", "XIR", "ModSV", "alphas")
"""The keys of an NNPDF theory's card in which its variations may differ from it."""

_ADVICE = "List the varied theories under `variations`"


def of_scales(card: Card, alpha_s: float) -> dict[ScalePoint, TheoryName]:
    """The theory at each varied point of the card's prescription. `alpha_s` is that of the card's own theory."""
    listed = [(ScalePoint(each.mu_f, each.mu_r), each.theory) for each in card.variations if each.alpha_s is None]
    needed = varied_points(card.scale_prescription) if card.scale_prescription else []
    for point, theory in listed:
        if point not in needed:
            raise ValueError(f"variations: {theory} is at {_in_words(point)}, which theory_covariance does not use")
    if len(dict(listed)) < len(listed):
        raise ValueError("variations: two theories have the same scales")
    relatives = _relatives(card.theory) if needed else {}
    found = {point: theory for (point, coupling), theory in relatives.items() if coupling == alpha_s} | dict(listed)
    for point in needed:
        if point not in found:
            raise ValueError(f"theory_covariance needs {card.theory} at {_in_words(point)}. {_ADVICE}")
    return {point: found[point] for point in needed}


def has_scales(theory: TheoryName, prescription: int) -> bool:
    """Say whether NNPDF has this theory at every point of a prescription."""
    card = catalogue.theory_card(theory)
    return card is not None and all(
        (point, float(card["alphas"])) in _relatives(theory) for point in varied_points(prescription)
    )


def of_coupling(card: Card, alpha_s: float) -> dict[float, TheoryName]:
    """By their α_s, a theory below the card's own `alpha_s` and one as far above it, if the card measures α_s."""
    listed = [(each.alpha_s, each.theory) for each in card.variations if each.alpha_s is not None]
    if not card.measure:
        if listed:
            raise ValueError(f"variations: {listed[0][1]} has another alpha_s, which needs 'measure: [alpha_s]'")
        return {}
    if listed:
        couplings = sorted(coupling for coupling, _ in listed)
        if len(couplings) != 2 or not _lie_on_either_side(couplings[0], couplings[1], alpha_s):
            raise ValueError(f"variations: list one alpha_s below the theory's {alpha_s:g}, and one as far above it")
        return dict(sorted(listed))
    found = {coupling: theory for (point, coupling), theory in _relatives(card.theory).items() if point == CENTRAL}
    pairs = [(below, above) for below in found for above in found if _lie_on_either_side(below, above, alpha_s)]
    if not pairs:
        raise ValueError(f"measure needs {card.theory} with an alpha_s on either side of {alpha_s:g}. {_ADVICE}")
    nearest = min(pairs, key=lambda pair: abs(pair[1] - alpha_s - ALPHA_S_STEP))
    return {coupling: found[coupling] for coupling in nearest}


def _lie_on_either_side(below: float, above: float, centre: float) -> bool:
    return below < centre and math.isclose(centre - below, above - centre)


def _in_words(point: ScalePoint) -> str:
    return f"mu_f = {point.mu_f:g} and mu_r = {point.mu_r:g}"


@functools.cache
def _relatives(theory: TheoryName) -> dict[tuple[ScalePoint, float], int]:
    """By their scales and coupling, the NNPDF theories whose cards are otherwise that of this one.

    Of several with the same card, the one whose id is nearest was made together with it.
    """
    own_id = catalogue.theory_id(theory)
    own = catalogue.theory_card(theory)
    if own_id is None or own is None:
        return {}
    found = {}
    for other_id in sorted(catalogue.theory_ids(), key=lambda other: abs(other - own_id), reverse=True):
        other = catalogue.theory_card(other_id)
        if other and _settings(other) == _settings(own):
            found[ScalePoint(float(other["XIF"]), float(other["XIR"])), float(other["alphas"])] = other_id
    return found


def _settings(card: Mapping[str, str]) -> dict[str, str]:
    """Cards write the same number as 1 and as 1.0."""
    return {key: str(value).removesuffix(".0") for key, value in card.items() if key not in _NOT_COMPARED}
