"""What a job's log says, and how to read it back. Standard library only."""

import re
from pathlib import Path

FINISHED, FAILED = "The job finished.", "The job failed."
"""A log's last line. The log of a job that was killed has neither."""

FITTED = "Thousandths fitted"
STEPS_OF_A_JOB = 1000


def failure(log: Path, *, running: bool) -> str | None:
    """Why this job failed, if it did."""
    *_, before, last = ["", "", *log.read_text(errors="replace").splitlines()]
    if last == FAILED:
        return before
    if last == FINISHED or running:
        return None
    return "It was interrupted or killed, as by Ctrl-C or a limit on time or memory."


def share_fitted(log: Path, since: float) -> float:
    """How far a fit job has come, if it has written since this time."""
    try:
        text = log.read_text(errors="replace") if log.stat().st_mtime >= since else ""
    except FileNotFoundError:
        return 0
    found = re.findall(rf"{FITTED}: (\d+) of (\d+) ", text.replace(",", ""))
    return int(found[-1][0]) / int(found[-1][1]) if found else 0
