"""Read one FK table from a PineAPPL file, and the C-factors that correct it."""

import contextlib
import functools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.errors import StudyError
from multiclosure.theory import grid

SUFFIX = ".pineappl.lz4"

ALL_PARTONS = (22, -6, -5, -4, -3, -2, -1, 21, 1, 2, 3, 4, 5, 6)
"""The PDG codes of the partons that a real FK table may take: those of the fit's grid, the photon, and top."""

PROTON = 2212


@dataclass(frozen=True)
class FkTable:
    """The FK table of one file, with every factor applied.

    Attributes:
        rows: The rows (rows,) of its dataset that it predicts, which are consecutive.
        x: Its own x nodes (x,).
        channels: The combination of partons (channels, hadrons, ALL_PARTONS) that each channel takes from each hadron.
        values: The weights (rows, channels, x) of x·f for one hadron, or (rows, channels, x, x) for two.
    """

    rows: IntArray
    x: FloatArray
    channels: FloatArray
    values: FloatArray

    @property
    def n_hadrons(self) -> int:
        """The number of hadrons in the collision, which is 1 or 2."""
        return self.values.ndim - 2

    def convolve(self, partons: FloatArray) -> FloatArray:
        """Return the predictions (members, rows) for x·f (members, ALL_PARTONS, x) at Q0 on this table's nodes."""
        by_hadron = np.einsum("chp,mpx->hmcx", self.channels, partons)
        luminosity = by_hadron[0]
        if self.n_hadrons == 2:
            luminosity = by_hadron[0][..., None] * by_hadron[1][..., None, :]
        return luminosity.reshape(len(partons), -1) @ self.values.reshape(len(self.rows), -1).T


def read(path: Path, cfactors: Sequence[Path], first_row: int, factor: float) -> FkTable:
    """Read an FK table, and refuse one that is not for the unpolarised PDFs of protons at the fit's Q0.

    Args:
        path: The PineAPPL file.
        cfactors: Files with a factor for each of its bins.
        first_row: The row of its dataset that its first bin predicts.
        factor: A factor on all its bins, such as a conversion of units.
    """
    from pineappl import fk_table

    try:
        with _no_stderr():
            content = fk_table.FkTable.read(str(path))
            values = content.table()
            x = content.x_grid()
            q0 = np.sqrt(content.fac0())
    except KeyboardInterrupt:
        raise
    except BaseException:  # a Rust panic is not an Exception
        raise StudyError(f"{path} is cut short, or is not a PineAPPL FK table.") from None
    if not np.isclose(q0, grid.Q0, rtol=1e-4):
        raise StudyError(f"{path} is for PDFs at Q0 = {q0:.4g} GeV, and the fit's Q0 is {grid.Q0} GeV.")
    hadrons = content.convolutions
    are_protons = all(
        hadron.pid == PROTON and not hadron.convolution_types.polarized and not hadron.convolution_types.time_like
        for hadron in hadrons
    )
    if len(hadrons) not in (1, 2) or not are_protons:
        raise StudyError(f"{path} is not a table for the unpolarised PDFs of one proton or two.")

    corrections = np.prod([_read_cfactor(cfactor, len(values)) for cfactor in cfactors], axis=0)
    bin_factors = factor / content.bin_normalizations() * corrections
    values = (values.T * bin_factors).T  # the bins are the first axis, and broadcasting needs them last
    values = values / (x if len(hadrons) == 1 else np.outer(x, x))  # PineAPPL's weights multiply f, and not x·f
    if not np.isfinite(values).all():
        raise StudyError(f"{path}, or a C-factor of it, has values that are not finite.")
    combinations = _partons_by_code()
    channels = np.array([[combinations[code] for code in channel] for channel in content.channels()])
    return FkTable(first_row + np.arange(len(values)), x, channels, values)


@functools.cache
def _partons_by_code() -> dict[int, FloatArray]:
    """Return the combination (ALL_PARTONS,) for each code in a channel: a PDG code, or one of the evolution basis.

    In that basis 100 is Σ, and 103, 108, … are T3, T8, …, all made of q + q̄. Likewise 200 is V, and 203, 208, … are
    V3, V8, …, made of q − q̄. With the quarks in the order u, d, s, c, b, t, the combination with the number n² − 1 is
    the sum of the first n − 1 quarks, minus n − 1 times the n-th.
    """
    parton = dict(zip(ALL_PARTONS, np.eye(len(ALL_PARTONS)), strict=True))
    combinations = dict(parton)
    for code_of_sum, antiquark_sign in (100, 1), (200, -1):
        quarks = np.array([parton[code] + antiquark_sign * parton[-code] for code in (2, 1, 3, 4, 5, 6)])
        combinations[code_of_sum] = quarks.sum(axis=0)
        for n in range(2, 7):
            combinations[code_of_sum + n**2 - 1] = quarks[: n - 1].sum(axis=0) - (n - 1) * quarks[n - 1]
    return combinations


def _read_cfactor(path: Path, n_bins: int) -> FloatArray:
    """Return the factors (bins,) in a C-factor file.

    After a header between two lines of stars, each of its lines has a factor and that factor's uncertainty.
    """
    after_header = path.read_bytes().rpartition(b"**")[2].lstrip(b"*")
    try:
        factors = np.array([line.split()[0] for line in after_header.splitlines() if line.strip()], dtype=float)
    except ValueError as error:
        raise StudyError(f"{path} is not a C-factor file: {error}.") from None
    if len(factors) != n_bins:
        raise StudyError(f"{path} has {len(factors)} factors, and its FK table has {n_bins} bins.")
    return factors


@contextlib.contextmanager
def _no_stderr() -> Iterator[None]:
    """Silence the standard error of the process, on which Rust prints a panic before Python can catch it."""
    stderr = 2
    saved = os.dup(stderr)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), stderr)
        try:
            yield
        finally:
            os.dup2(saved, stderr)
            os.close(saved)
