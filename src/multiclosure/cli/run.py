"""`multiclosure run` and `scan`: check a card, and hand it to Snakemake."""

import contextlib
import io
import json
import os
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from multiclosure.layout import SHARE
from multiclosure.workflow import control, terminal, workers

LINES_OF_A_FAILURE = 30
"""So many of Snakemake's last lines are shown if it fails for a reason of its own."""


def run(
    study: str, options: list[str], cores: int | None, results: Path, changes: list[str], varied: Sequence[str] = ()
) -> None:
    """Snakemake is given the `options`. If keys are `varied`, it runs their scan."""
    is_dry = not {"-n", "--dry-run", "--dryrun"}.isdisjoint(options)
    if not is_dry:
        workers.parent()
    from multiclosure.card.reading import find_card  # not above: the parent's imports are to start first

    card = find_card(study).resolve()
    request = {"card": str(card), "results": str(results), "set": changes, "vary": varied}
    os.environ[control.REQUEST] = json.dumps(request)
    if not options:  # with any, only Snakemake knows where the jobs will run, and whether there is work
        planned = control.requested_run([], {}, card, "here")
        if planned.is_finished():
            planned.show_results()
            return

    arguments = ["--quiet", "host", "--snakefile", str(SHARE / "Snakefile"), "--cores", str(cores or "all")]
    arguments += ["--workflow-profile", str(SHARE / "profiles/default")]  # not that of some other workflow here
    if is_dry:
        sys.exit(_snakemake([*arguments, "--quiet", "rules", "host", *options]))
    # Snakemake keeps the stream that it starts with, and the Snakefile then takes `sys.stderr` back for our own lines.
    with contextlib.redirect_stderr(io.StringIO()) as its_stream:
        status = _snakemake([*arguments, *options])
    its_lines = its_stream.getvalue().splitlines()
    runs = [each for _, each in control.planned]
    if status and status != control.EXPLAINED and not any(each.has_shown_failures for each in runs):
        terminal.say(*its_lines[-LINES_OF_A_FAILURE:])
    elif not status and its_lines and not any(each.display for each in runs):  # as for --list-rules, nothing was run
        terminal.say(*its_lines)
    sys.exit(1 if status else 0)


def _snakemake(arguments: list[str]) -> int:
    """Run Snakemake in this process, and give its exit status."""
    import snakemake.cli

    try:
        snakemake.cli.main(arguments)
    except SystemExit as stop:
        return int(stop.code or 0)
    finally:
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer):  # its scheduler leaves some, and Python would wait for them
                thread.cancel()
    return 0
