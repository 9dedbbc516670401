"""Carry over a runcard's theory covariance."""

from multiclosure.card.runcards.notes import Notes
from multiclosure.card.runcards.reading import Settings, section
from multiclosure.theory.sources import variations

PRESCRIPTIONS = {"3 point": 3, "7 point": 7, "9 point": 9}
USES = ("use_thcovmat_in_fitting", "use_thcovmat_in_sampling")


def take_theory_covariance(runcard: Settings, card: Settings, notes: Notes) -> None:
    """Move scale variations from the runcard to the card. Any other theory covariance stays, and gets a note."""
    settings = section(runcard, "theorycovmatconfig")
    listed = settings.get("point_prescriptions") or [settings.get("point_prescription")]
    points = PRESCRIPTIONS.get(listed[0]) if len(listed) == 1 else None
    is_plain = all(settings.get(use, True) for use in USES) and settings.keys() <= {
        *USES,
        "point_prescriptions",
        "point_prescription",
        "pdf",
        "theoryids",
    }
    if points and is_plain and variations.has_scales(card["theory"], points):
        card["theory_covariance"] = {"scales": points}
        del runcard["theorycovmatconfig"]
        if "pdf" in settings:
            notes.add(
                f"theorycovmatconfig.pdf = {settings['pdf']!r}", "The scales are varied for the PDF that gives t0"
            )
