"""Tell from a theory's card and from its folder's listing whether a study can use it, without reading an FK table."""

import math
import re
from pathlib import Path

from multiclosure.data import catalogue
from multiclosure.errors import StudyError
from multiclosure.theory import grid

FIRST_PINEAPPL_THEORY = 390
"""No key of a card gives the format of the tables, but its id does. NNPDF's theories before this one are `FK_*.dat`."""

ADVICE = f"Use a theory of PineAPPL tables for unpolarised PDFs at Q0 = {grid.Q0} GeV, such as 40000000."


def require(theory: int | str, folder: Path | None) -> None:
    """Raise StudyError with every reason that is known against a theory. `folder` is None if it is not downloaded."""
    card = catalogue.theory_card(theory)
    # The files decide where there are any, because a user may have converted an old theory's tables.
    if folder is not None:
        is_old = _holds_old_tables(folder)
    else:
        is_old = card is not None and int(card["ID"]) < FIRST_PINEAPPL_THEORY
    reasons = []
    if is_old:
        reasons.append("its FK tables have the old format, FK_*.dat")
    if card is not None:
        # A card has no key for polarisation either, but each polarised theory says so in its comment.
        if re.search(r"\bpolari[sz]ed|NNPDFpol", card.get("Comments", ""), re.IGNORECASE):
            reasons.append("it is for polarised PDFs")
        if not math.isclose(float(card["Q0"]), grid.Q0, rel_tol=1e-4):
            reasons.append(f"its card has Q0 = {float(card['Q0']):g} GeV")
    if reasons:
        raise StudyError(f"The theory {theory} cannot be used: {', and '.join(reasons)}. {ADVICE}")


def _holds_old_tables(folder: Path) -> bool:
    """Say whether a theory's folder has FK tables in the old format, and none in PineAPPL's."""

    def holds(pattern: str) -> bool:
        return any(any(searched.glob(pattern)) for searched in (folder / "fastkernel", folder))

    return not holds("*.pineappl.lz4") and holds("FK_*.dat")
