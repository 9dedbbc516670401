"""What a run shows: one line of progress, and at the end its verdicts or its failures. Standard library only.

Jobs tell how far they are through their files and logs, so this works for a cluster as it does for a laptop.
"""

import html
import re
import shutil
import sys
import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from multiclosure.progress import duration
from multiclosure.workflow import logs

SECONDS_BETWEEN_LINES = 30
"""In a file, where a line cannot be written over."""
TRUST_IN_ESTIMATES = 5
"""The estimated speed counts as much as so many seconds of measuring it."""
BAR_WIDTH = 20
FAILURES_SHOWN = 3
CLEAR_LINE = "\r\x1b[K"


@dataclass(frozen=True)
class Work:
    """A job that is still to do: its `output` appears when it is done. `seconds` are an estimate for one core."""

    output: Path
    log: Path
    seconds: float
    replicas: int = 0


def say(*lines: str) -> None:
    print(CLEAR_LINE if sys.stderr.isatty() else "", "\n".join(lines), sep="", file=sys.stderr, flush=True)


def seconds_left(to_do: float, done: float, elapsed: float, cores: int) -> float:
    """The time for work that is estimated at `to_do` seconds of one core, if such work of `done` took `elapsed`.

    >>> seconds_left(100, done=0, elapsed=0, cores=2), round(seconds_left(100, done=1000, elapsed=2000, cores=2))
    (50.0, 199)
    """
    return to_do * (elapsed + TRUST_IN_ESTIMATES) / (done + TRUST_IN_ESTIMATES * cores)


class Display:
    """The progress of a run, which a thread shows until `stop` is called.

    Args:
        preparing: The jobs that read the data and build the theory. How long they take is not known.
        work: All other jobs.
        cores: How many jobs run at once.
    """

    def __init__(self, preparing: Sequence[Work], work: Sequence[Work], cores: int) -> None:
        self._preparing = preparing
        self._waiting = work
        self._cores = cores
        self._seconds = sum(job.seconds for job in work)
        self._replicas = sum(job.replicas for job in work)
        self.started = time.time() - 1  # a file's time may lag behind the clock
        self._working_since = time.monotonic()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._show, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _show(self) -> None:
        is_live = sys.stderr.isatty()
        interval = 0.5 if is_live else SECONDS_BETWEEN_LINES
        # Asking a shared file system about many files is not free.
        while not self._stopped.wait(interval + len(self._waiting) / 100):
            line = self.line()
            if is_live:
                print(CLEAR_LINE + line[: shutil.get_terminal_size().columns - 1], end="", file=sys.stderr, flush=True)
            else:
                say(line)
        if is_live:
            print(CLEAR_LINE, end="", file=sys.stderr, flush=True)

    def line(self) -> str:
        """Look at the jobs' files, and say how far the run has come."""
        self._waiting = [job for job in self._waiting if not job.output.exists()]
        left = [(job, 1 - logs.share_done(logs.last_line(job.log, self.started))) for job in self._waiting]
        to_do = sum(job.seconds * share for job, share in left)
        to_fit = round(sum(job.replicas * share for job, share in left))
        done = self._seconds - to_do
        unprepared = [job for job in self._preparing if not job.output.exists()]
        if unprepared and not done:
            self._working_since = time.monotonic()
            news = (logs.last_line(job.log, self.started) for job in unprepared)
            return next(filter(logs.share_done, news), "Preparing the data and the theory")
        filled = int(BAR_WIDTH * done / self._seconds) if self._seconds else BAR_WIDTH
        stage = f"Fitted {self._replicas - to_fit:,} of {self._replicas:,} replicas" if to_fit else "Analysing the fits"
        remaining = seconds_left(to_do, done, time.monotonic() - self._working_since, self._cores)
        return f"[{'#' * filled:-<{BAR_WIDTH}}] {stage}, about {duration(max(remaining, 1))} left"


def show_results(report: Path) -> None:
    """Print the headlines of a report, and its path."""
    marked = re.findall(r'<span class="headline">(.*?)</span>', report.read_text(), re.DOTALL)
    headlines = [" ".join(html.unescape(re.sub("<[^>]*>", "", text.replace("<sub>", "_"))).split()) for text in marked]
    say(*headlines, f"The report is {report}")


def show_failures(of_jobs: Iterable[Path], since: float) -> bool:
    """Print why the jobs with these logs have failed since this time, and say whether any has."""
    logs_by_cause: dict[str, Path] = {}
    for log in of_jobs:
        if logs.last_line(log, since) and (cause := logs.failure(log, running=False)):
            logs_by_cause.setdefault(cause, log)
    for cause, log in list(logs_by_cause.items())[:FAILURES_SHOWN]:
        say(cause if cause.startswith(logs.ERROR) else f"A job failed. {cause}", f"  Its log is {log}")
    return bool(logs_by_cause)
