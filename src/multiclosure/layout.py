"""Where the installed package keeps the files that ship with it.

The Snakefile that `multiclosure init` writes into a user's folder imports `SHARE` from here.
"""

from pathlib import Path

SHARE = Path(__file__).parent / "share"
"""The folder of the Snakefile, the rules, the cards and the profiles."""


def shipped_cards() -> dict[str, Path]:
    """The cards that ship with the package, by name."""
    return {card.stem: card for card in (SHARE / "config").glob("*.yaml")}
