"""Paths, keys, and the blocks still to fit. Standard library only.

File names decide what runs: a block's path says all that its replicas depend on, so a block never goes stale.
"""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

METHOD = 6
"""Raise this whenever a change to the code, the built-in theory or the built-in truth alters fitted values."""

NULL, WITHOUT, ABC, START, LEVELS = "null", "without", "abc", "start", ("level0", "level1")
BLOCK_NAME = r"f(\d+)-(\d+)_r(\d+)-(\d+)"


@dataclass(frozen=True)
class Arm:
    """The fits at one λ, of the study's own universes or of another `kind`.

    The kinds are null universes, levels 0 and 1, the t0 iterations `start0` onwards, fits without a `dataset`, and ABC
    universes for one. In any other arm, a `dataset` is weighted.
    """

    lam: float
    dataset: str | None = None
    kind: str = ""

    @property
    def weighted(self) -> str | None:
        return None if self.kind in (WITHOUT, ABC) else self.dataset

    def __str__(self) -> str:
        parts = [self.kind, self.weighted and "w", self.dataset]
        return f"{self.lam!r}/{'-'.join(filter(None, parts)) or 'plain'}"

    @classmethod
    def parse(cls, text: str) -> Self:
        """
        >>> Arm.parse("0.4/w-HERA"), Arm.parse("1.0/without-w-A")
        (Arm(lam=0.4, dataset='HERA', kind=''), Arm(lam=1.0, dataset='w-A', kind='without'))
        """
        lam, name = text.split("/")
        kind, _, rest = name.partition("-")
        dataset = rest.removeprefix("w-") if kind == NULL else rest
        return cls(float(lam), dataset or None, "" if kind in ("plain", "w") else kind.partition(".")[0])


@dataclass(frozen=True)
class Block:
    """The replicas that one job fits and one file holds."""

    fits: range
    replicas: range

    def __str__(self) -> str:
        return f"f{self.fits[0]}-{self.fits[-1]}_r{self.replicas[0]}-{self.replicas[-1]}"

    def __len__(self) -> int:
        return len(self.fits) * len(self.replicas)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return itertools.product(self.fits, self.replicas)

    @classmethod
    def parse(cls, text: str) -> Self:
        a, b, c, d = map(int, re.findall(r"\d+", text))
        return cls(range(a, b + 1), range(c, d + 1))


def finished_blocks(folder: Path) -> list[Block]:
    names = sorted(path.stem for path in folder.glob("*.parquet"))
    return [Block.parse(name) for name in names if re.fullmatch(BLOCK_NAME, name)]


def cover(finished: Iterable[Block], fits: int, replicas: int, per_job: int) -> tuple[list[Block], list[Block]]:
    """The finished blocks that fits × replicas needs, and new blocks for the rest.

    New blocks are cut on a fixed grid, so an interrupted run plans the same ones again.
    """
    missing = [set(range(replicas)) for _ in range(fits)]
    needed = []
    for block in finished:
        rows = missing[block.fits.start : block.fits.stop]
        if any(not row.isdisjoint(block.replicas) for row in rows):
            needed.append(block)
            for row in rows:
                row.difference_update(block.replicas)
    width = min(replicas, per_job)
    height = per_job // width
    new = []
    for top, left in itertools.product(range(0, fits, height), range(0, replicas, width)):
        fits_by_span: dict[range, list[int]] = {}
        for fit in range(top, min(top + height, fits)):
            for span in _spans(r for r in range(left, left + width) if r in missing[fit]):
                fits_by_span.setdefault(span, []).append(fit)
        new += [Block(rows, span) for span, same in fits_by_span.items() for rows in _spans(same)]
    return needed, new


def _spans(numbers: Iterable[int]) -> Iterator[range]:
    """
    >>> list(_spans([1, 2, 3, 7]))
    [range(1, 4), range(7, 8)]
    """
    for _, pairs in itertools.groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0]):
        run = [number for _, number in pairs]
        yield range(run[0], run[-1] + 1)
