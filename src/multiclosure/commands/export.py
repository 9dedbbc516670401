"""`multiclosure export`: a fit as an LHAPDF set, and its universe's level-1 data."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from multiclosure.commands import output
from multiclosure.errors import StudyError
from multiclosure.fit import network, vetoes
from multiclosure.jobs import prepare, replicas
from multiclosure.jobs.inputs import Inputs
from multiclosure.jobs.resolve import study_of
from multiclosure.jobs.summaries import describe, require_fit, vetoed_fits
from multiclosure.plan import Arm
from multiclosure.storage import parquet
from multiclosure.storage.layout import Layout
from multiclosure.theory import evolution, grid


def export(
    layout: Layout,
    fit: int,
    lam: float | None,
    weighted: str | None,
    out: Path | None,
    data: Path | None,
    *,
    as_stored: bool,
) -> None:
    """With `as_stored`, the data come from the study's folder, and the card's own files are not read."""
    if out is None and data is None:
        raise StudyError("Say what to write: --out DIR for an LHAPDF set, or --data FILE for the level-1 data.")
    arm = Arm(layout.card["lambdas"][0] if lam is None else lam + 0.0, weighted)
    require_fit(layout, arm, fit)
    if data is not None:
        output.check_name(data)
        if layout.measured:
            raise StudyError("A diagnosis fits the measured values, so it has no level-1 data to export.")
    if out is not None:
        _export_set(layout, arm, fit, out)
    if data is not None:
        _export_data(layout, _inputs(layout, as_stored=as_stored), arm, fit, data)


def _export_set(layout: Layout, arm: Arm, fit: int, out: Path) -> None:
    if layout.card["sets"]:
        raise StudyError("This study's fits are LHAPDF sets already.")
    if layout.card["theory"] == "tables":
        raise StudyError("An LHAPDF set holds PDFs, and this study fits a table's parameters.")
    if out.exists():
        raise StudyError(f"{out} already exists, and export overwrites no set. Name a new folder.")
    finished, missing = ([block for block in blocks if fit in block.fits] for blocks in layout.blocks(arm))
    if missing:
        raise StudyError(f"Fit {fit} at {describe(arm)} is not finished. Run the study first.")
    rows = next(rows for rows in vetoed_fits(layout, arm, finished) if rows[0]["fit"] == fit)
    stored = {
        (str(block), row["replica"]): row
        for block in finished
        for row in parquet.rows(parquet.read(layout.block(arm, block)))
        if row["fit"] == fit
    }
    chosen = [stored[row["block"], row["replica"]] for row in rows if row["status"] == vetoes.OK]
    if not chosen:
        raise StudyError(f"No replica of fit {fit} at {describe(arm)} passes the vetoes.")
    if layout.card["model"]["kind"] == "network":
        settings, rule = replicas.settings_of(layout.spec["model"]), (grid.X, grid.QUADRATURE)
        pdfs = [
            network.evaluate(
                settings.layers, row["parameters"], (row["alpha"], row["beta"]), rule, evolution.X, settings.activation
            )
            for row in chosen
        ]
    else:
        pdfs = [row["pdf"].reshape(-1, grid.NODES) @ grid.interpolation(evolution.X).T for row in chosen]
    description = f"multiclosure study {layout.key}, {arm}, fit {fit}. Member 0 is the mean of the replicas."
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".partial-") as scratch:
        (folder := Path(scratch) / out.name).mkdir()
        evolution.write_set(folder, out.name, np.array(pdfs), evolution.Qcd.of(layout.card["theory"]), description)
        folder.rename(out)
    print(f"Wrote {out}: the mean, and {len(chosen)} replicas.")


def _inputs(layout: Layout, *, as_stored: bool) -> Inputs:
    if as_stored:
        return Inputs.read(layout.view / "inputs.parquet")
    prepare.check_data(layout)
    study = study_of(layout)
    return prepare.assemble(study, study.datasets)


def _export_data(layout: Layout, inputs: Inputs, arm: Arm, fit: int, path: Path) -> None:
    """The uncertainties are those that this arm's fits are given, and the true ones out of sample."""
    level1 = inputs.level1(layout.card["seed"], fit, layout.card["level"])
    parts = {**inputs.covariance.parts, **inputs.given_covariance(arm).parts}
    frames = []
    for entry, data in zip(inputs.entries, inputs.data, strict=True):
        rows, part = inputs.covariance.rows[data.name], parts[data.name]
        about = {"dataset": data.name, "index": data.index, "role": entry.role}
        own = pd.DataFrame(about | {"level0": inputs.level0[rows], "level1": level1[rows], "stat": part.sigma})
        frames.append(own.join(pd.DataFrame(part.systematics, columns=[f"sys_{label}" for label in part.labels])))
    output.write(path, pd.concat(frames, ignore_index=True).fillna(0), layout.view_hash)
    print(f"Wrote {path}: {len(level1)} points.")
