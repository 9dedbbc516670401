"""Blocks: the replicas that one job fits and one file holds. Standard library only: every cluster job loads this.

File names decide what runs. A block's path says all that its replicas depend on, so a block never goes stale.
"""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

NAME = re.compile(r"f(\d+)-(\d+)_r(\d+)-(\d+)")
REPAIRS = "repairs"
"""The folder of a repaired scenario's repairs, among its blocks. Their files are named as blocks of one replica."""


@dataclass(frozen=True)
class Block:
    """The same `replicas` of each of some `fits`. Iterating gives the (fit, replica) of each of its rows."""

    fits: range
    replicas: range

    def __str__(self) -> str:
        return f"f{self.fits[0]}-{self.fits[-1]}_r{self.replicas[0]}-{self.replicas[-1]}"

    def __len__(self) -> int:
        return len(self.fits) * len(self.replicas)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return itertools.product(self.fits, self.replicas)

    def row_of(self, fit: int, replica: int) -> int:
        return self.fits.index(fit) * len(self.replicas) + self.replicas.index(replica)

    @classmethod
    def parse(cls, name: str) -> Self:
        first_fit, last_fit, first_replica, last_replica = map(int, re.findall(r"\d+", name))
        return cls(range(first_fit, last_fit + 1), range(first_replica, last_replica + 1))


class Cover(NamedTuple):
    """The `finished` blocks that a scenario needs, and the `missing` ones that are still to fit."""

    finished: list[Block]
    missing: list[Block]


def finished_blocks(folder: Path) -> list[Block]:
    names = sorted(path.stem for path in folder.glob("*.parquet"))
    return [Block.parse(name) for name in names if NAME.fullmatch(name)]


def cover(finished: Iterable[Block], fits: int, replicas: int, per_job: int) -> Cover:
    """The finished blocks that `fits` × `replicas` needs, and new blocks of at most `per_job` replicas for the rest.

    New blocks are cut on a fixed grid, so an interrupted run plans the same ones again.
    """
    missing = [set(range(replicas)) for _ in range(fits)]
    needed = []
    for block in finished:
        of_its_fits = missing[block.fits.start : block.fits.stop]
        if any(not of_fit.isdisjoint(block.replicas) for of_fit in of_its_fits):
            needed.append(block)
            for of_fit in of_its_fits:
                of_fit.difference_update(block.replicas)

    width = min(replicas, per_job)
    height = per_job // width
    new = []
    for first_fit, first_replica in itertools.product(range(0, fits, height), range(0, replicas, width)):
        # Within one cell of the grid, neighbouring fits that lack the same run of replicas make one block.
        fits_by_run: dict[range, list[int]] = {}
        for fit in range(first_fit, min(first_fit + height, fits)):
            lacking = [replica for replica in range(first_replica, first_replica + width) if replica in missing[fit]]
            for run in _runs(lacking):
                fits_by_run.setdefault(run, []).append(fit)
        for run, fits_that_lack_it in fits_by_run.items():
            new += [Block(neighbours, run) for neighbours in _runs(fits_that_lack_it)]
    return Cover(needed, new)


def _runs(numbers: Iterable[int]) -> list[range]:
    """Rising numbers as runs of consecutive ones.

    >>> _runs([1, 2, 3, 7])
    [range(1, 4), range(7, 8)]
    """
    runs: list[range] = []
    for number in numbers:
        if runs and runs[-1].stop == number:
            runs[-1] = range(runs[-1].start, number + 1)
        else:
            runs.append(range(number, number + 1))
    return runs
