"""Results that version 0.1.0 stored, in format 1, open whole.

The archive holds three small studies without their logs, figures and CSV copies. Beside each, `NAME.npz` has what
version 0.1.0 itself read from it. Never make the archive again with newer code.
"""

import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from studies import Workspace

from multiclosure import open_results
from multiclosure.theory import lhapdf, pdfs

FITS = {
    "network": [(1.0, 0, None), (0.0, 1, None)],
    "tables": [(1.0, 0, None), (0.0, 3, "middle")],
    "diagnosis": [(1.0, 0, None), (1.0, 0, "early")],
}


@pytest.fixture
def released(tmp_path):
    with tarfile.open(Path(__file__).parent / "released/format1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return Workspace(tmp_path)


@pytest.mark.parametrize("name", FITS)
def test_a_released_study_has_the_same_tables_pdfs_and_pseudodata(released, name):
    results = open_results(released.folder / "results" / name)
    found = {"truth": results.truth}
    for k, (lam, fit, weighted) in enumerate(FITS[name]):
        found[f"pdfs{k}"] = results.pdfs(lam, fit, weighted)
        found[f"predictions{k}"] = results.predictions(lam, fit, weighted).to_numpy()
        found[f"pseudodata{k}"] = results.pseudodata(lam, fit, 2, weighted).astype(float).to_numpy()
    for table, rows in results.tables.items():
        total = np.nan_to_num(rows.select_dtypes("number").to_numpy(float), posinf=0).sum()
        found[f"table_{table}"] = np.array([*rows.shape, total])
    with np.load(released.folder / f"{name}.npz") as expected:
        assert found.keys() == expected.keys()
        for key, values in found.items():
            assert values == pytest.approx(expected[key], rel=1e-10, nan_ok=True), key


def test_a_released_study_exports_and_compares(released):
    released.call(
        "multiclosure", "export", "results/network", "--lambda", 0, "--fit", 1, "--out", "set", "--data", "d.csv"
    )
    with np.load(released.folder / "network.npz") as expected:
        assert pd.read_csv(released.folder / "d.csv")["level1"].to_numpy() == pytest.approx(
            expected["pseudodata1"][:, 1]
        )
        assert lhapdf.read(pdfs.error_set(str(released.folder / "set")).files) == pytest.approx(
            expected["pdfs1"], rel=1e-4, abs=1e-6
        )
    released.call("multiclosure", "compare", "results/tables", "results/tables", "--out", "both")
    assert (pd.read_csv(released.folder / "both/comparison.csv")["difference"] == 0).all()


def test_cleaning_after_an_upgrade_deletes_nothing_of_a_released_study(released):
    before = set(released.folder.glob("results/tables/*/*/**/*.parquet"))
    assert "which is on show" in released.call("multiclosure", "clean", "tables.yaml", "--delete")
    assert set(released.folder.glob("results/tables/*/*/**/*.parquet")) == before
