"""The text of a file that a user has saved."""

from pathlib import Path

import charset_normalizer

ENCODINGS = ["utf_16", "utf_8", "cp1252", "latin_1"]
"""Those that Excel and Notepad write. The first that fits is taken: these files have too little prose to judge by."""


def read_text(path: Path) -> str:
    """Without any byte-order mark. What is read from a file that is not text has null characters."""
    matches = charset_normalizer.from_path(
        path, cp_isolation=ENCODINGS, threshold=float("inf"), preemptive_behaviour=False
    )
    not_text = "\0"
    best = min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=not_text)
    return str(best).removeprefix("\ufeff")
