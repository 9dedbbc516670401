"""The `multiclosure` command. `app.py` declares its arguments, and each command's work is in a module of its own."""

import atexit
import gc
import sys

from multiclosure import files
from multiclosure.errors import StudyError

OBJECTS_BETWEEN_COLLECTIONS = 50_000
"""With Python's usual 700, searching for garbage takes a fifth of the time of the imports and of reading tables."""


def main() -> None:
    """Run the command. A user's mistake is one line, with no traceback."""
    atexit.register(gc.freeze)  # collecting the libraries' objects on the way out would take a fifth of a second
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    from multiclosure.cli.app import app

    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # for λ in an ASCII terminal
    try:
        app(prog_name="multiclosure")
    except (StudyError, OSError) as error:
        sys.exit(f"Error: {files.explain(error)}")
