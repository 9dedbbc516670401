"""Closure tests that show whether PDF uncertainties can be trusted, and which dataset is to blame."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from multiclosure.results import Results


def open_results(folder: str | Path) -> "Results":
    """Open a finished study, given the folder of its report, such as `results/demo`."""
    from multiclosure.results import Results  # not above: importing the package must not load pandas
    from multiclosure.storage.layout import Layout

    return Results(Layout.on_show(Path(folder).resolve()))
