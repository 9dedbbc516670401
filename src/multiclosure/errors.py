"""The error that a user can mend, and help in wording it."""

import difflib
from collections.abc import Iterable


class StudyError(Exception):
    """A fault in the user's input or results. Commands print its message and no traceback."""


def nearest(name: str, valid: Iterable[str]) -> str:
    """Suggest the valid name that is closest to a wrong one.

    >>> nearest("REPLICA", ["fits", "replicas"])
    "Did you mean 'replicas'?"
    """
    lowered = {option.lower(): option for option in valid}
    match = difflib.get_close_matches(name.lower(), lowered, n=1, cutoff=0)
    return f"Did you mean '{lowered[match[0]]}'?" if match else ""
