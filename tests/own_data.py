"""Write a measurement in the commondata format, and PineAPPL tables for it."""

import numpy as np
import yaml
from pineappl.boc import BinsWithFillLimits, Channel, Kinematics, Order, ScaleFuncForm, Scales
from pineappl.convolutions import Conv, ConvType
from pineappl.fk_table import FkTable
from pineappl.grid import Grid
from pineappl.interpolation import Interp
from pineappl.pids import PidBasis
from pineappl.subgrid import ImportSubgridV1


def uncertainties(count, stat=0.1):
    kinds = {"stat": ("ADD", "UNCORR"), "scale": ("ADD", "CORR"), "lumi": ("MULT", "MY_LUMI")}
    return {
        "definitions": {name: {"treatment": treatment, "type": kind} for name, (treatment, kind) in kinds.items()},
        "bins": [{"stat": stat, "scale": 0.01 * row, "lumi": 0.05} for row in range(count)],
    }


def write_dataset(parent, count, theory):
    """The dataset MY_SET_OBS."""
    folder = parent / "my data"
    folder.mkdir()
    observable = {"observable_name": "OBS", "ndata": count, "kinematics": {"file": "kin.yaml"}, "theory": theory}
    observable |= {"process_type": "DY_Z_Y", "data_central": "data.yaml", "data_uncertainties": ["unc.yaml"]}
    contents = {
        "metadata": {"setname": "MY_SET", "implemented_observables": [observable]},
        "kin": {"bins": [{"y": {"min": row, "mid": None, "max": row + 1}} for row in range(count)]},
        "data": {"data_central": [1.0 + row for row in range(count)]},
        "unc": uncertainties(count),
    }
    for name, content in contents.items():
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
    return folder


def write_table(stem, table, x, q0=1.65, width=1.0):
    """`table` is (rows, 2, x) for the channels Σ and g, or (rows, 2, x, x) for Σg and gg."""
    hadrons = table.ndim - 2
    grid = Grid(
        PidBasis.Evol,
        [Channel([([code, 21][:hadrons], 1.0)]) for code in (100, 21)],
        [Order(0, 0, 0, 0, 0)],
        BinsWithFillLimits.from_fill_limits((width * np.arange(len(table) + 1)).tolist()),
        [Conv(ConvType(False, False), 2212)] * hadrons,
        [Interp(1.0, 1e8), *[Interp(1e-9, 1.0)] * hadrons],
        [Kinematics.Scale(0), *map(Kinematics.X, range(hadrons))],
        Scales(ScaleFuncForm.NoScale(0), ScaleFuncForm.Scale(0), ScaleFuncForm.NoScale(0)),
    )
    values = width * table + 1e-300 * (not table.any())  # PineAPPL keeps no nodes for a table of zeros
    if not table.any():
        values[1:] = 0
    for row, channel in np.ndindex(table.shape[:2]):
        subgrid = ImportSubgridV1(np.ascontiguousarray(values[row, channel][None]), [[q0**2], *[list(x)] * hadrons])
        grid.set_subgrid(0, row, channel, subgrid.into())
    FkTable(grid).write_lz4(f"{stem}.pineappl.lz4")
