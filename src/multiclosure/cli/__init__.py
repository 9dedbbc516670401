"""The `multiclosure` command. `app.py` declares its arguments, and each command's work is in a module of its own."""

import sys

from multiclosure import files
from multiclosure.errors import StudyError


def main() -> None:
    """Run the command. A user's mistake is one line, with no traceback."""
    from multiclosure.cli.app import app

    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # for λ in an ASCII terminal
    try:
        app(prog_name="multiclosure")
    except (StudyError, OSError) as error:
        sys.exit(f"Error: {files.explain(error)}")
