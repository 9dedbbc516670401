"""Progress and time left, as plain lines that read as well in a log as in a terminal."""

import sys
import time
from collections.abc import Iterator, Sequence


def duration(seconds: float) -> str:
    """
    >>> duration(42), duration(600), duration(9000)
    ('42 s', '10 min', '2.5 h')
    """
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


class Progress:
    """Prints how much of `total` is done, at most once in `interval` seconds."""

    def __init__(self, label: str, total: int, interval: float = 5.0) -> None:
        self.label, self.total, self.interval = label, total, interval
        self.start = self.shown = time.monotonic()

    def update(self, done: int) -> None:
        now = time.monotonic()
        if done and now - self.shown >= self.interval:
            self.shown = now
            left = duration((now - self.start) * (self.total - done) / done)
            print(f"{self.label}: {done:,} of {self.total:,}, about {left} left", file=sys.stderr, flush=True)


def track[T](items: Sequence[T], label: str) -> Iterator[T]:
    progress = Progress(label, len(items))
    for done, item in enumerate(items):
        progress.update(done)
        yield item
