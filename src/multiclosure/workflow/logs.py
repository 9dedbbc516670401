"""What a job's log says, and how to read it back. Standard library only."""

import re
from pathlib import Path

FINISHED, FAILED = "The job finished.", "The job failed."
"""A log's last line. The log of a job that was killed has neither."""

ERROR = "Error: "
"""The start of the message for a user's mistake, which may have several lines."""

FITTED = "Thousandths fitted"
STEPS_OF_A_JOB = 1000


def failure(log: Path, *, running: bool) -> str | None:
    """Why this job failed, if it did."""
    text = log.read_text(errors="replace")
    *_, before, last = ["", "", *text.splitlines()]
    if last == FAILED:
        _, is_mistake, message = text.rpartition(f"\n{ERROR}")
        return ERROR + message.removesuffix(f"\n{FAILED}\n") if is_mistake else before
    if last == FINISHED or running:
        return None
    return "It was interrupted or killed, as by Ctrl-C or a limit on time or memory."


def last_line(log: Path, since: float) -> str:
    """The latest line of a job's log, if the job has written since this time."""
    try:
        text = log.read_text(errors="replace") if log.stat().st_mtime >= since else ""
    except FileNotFoundError:
        return ""
    return text.rstrip().rpartition("\n")[2]


def share_done(line: str) -> float:
    """How far a job has come, if this `line` of its log tells."""
    found = re.search(r": (\d+) of (\d+) about ", line.replace(",", ""))
    return int(found[1]) / int(found[2]) if found else 0
