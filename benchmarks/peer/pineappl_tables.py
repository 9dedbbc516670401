"""In n3fit's environment: turn the arrays that `problem.py` wrote into PineAPPL FK tables."""

import sys
from pathlib import Path

import numpy as np
from pineappl.boc import BinsWithFillLimits, Channel, Kinematics, Order, ScaleFuncForm, Scales
from pineappl.convolutions import Conv, ConvType
from pineappl.fk_table import FkTable
from pineappl.grid import Grid
from pineappl.interpolation import Interp
from pineappl.pids import PidBasis
from pineappl.subgrid import ImportSubgridV1


def convert(source: Path, target: Path) -> None:
    with np.load(source) as arrays:
        table, x, channels = arrays["table"], arrays["x"].tolist(), arrays["channels"].tolist()
    hadrons = len(channels[0])
    grid = Grid(
        pid_basis=PidBasis.Evol,
        channels=[Channel([(ids, 1.0)]) for ids in channels],
        orders=[Order(0, 0, 0, 0, 0)],
        bins=BinsWithFillLimits.from_fill_limits(np.arange(len(table) + 1.0).tolist()),
        convolutions=[Conv(ConvType(polarized=False, time_like=False), 2212)] * hadrons,
        interpolations=[Interp(1.0, 1e8), *[Interp(1e-9, 1.0)] * hadrons],
        kinematics=[Kinematics.Scale(0), *map(Kinematics.X, range(hadrons))],
        scale_funcs=Scales(ScaleFuncForm.NoScale(0), ScaleFuncForm.Scale(0), ScaleFuncForm.NoScale(0)),
    )
    for row, channel in np.ndindex(table.shape[:2]):
        values = np.ascontiguousarray(table[row, channel][None])
        grid.set_subgrid(0, row, channel, ImportSubgridV1(values, [[1.65**2], *[x] * hadrons]).into())
    target.parent.mkdir(parents=True, exist_ok=True)
    FkTable(grid).write_lz4(str(target))


if __name__ == "__main__":
    for path in Path(sys.argv[1]).glob("*.npz"):
        convert(path, Path(sys.argv[2]) / f"{path.stem}.pineappl.lz4")
