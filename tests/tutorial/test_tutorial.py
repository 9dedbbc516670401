"""The tutorial runs in a real Jupyter kernel, and shows what its text says."""

import os
from pathlib import Path

import nbclient
import nbformat

NOTEBOOK = Path(__file__).parents[2] / "docs/tutorial.ipynb"


def test_the_tutorial_goes_from_arrays_to_a_verdict_and_from_dis_data_to_a_figure(tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    nbclient.execute(notebook, cwd=tmp_path)
    if kept := os.environ.get("MULTICLOSURE_EXECUTED_TUTORIAL"):
        nbformat.write(notebook, kept)

    def shown(code):
        (cell,) = (cell for cell in notebook.cells if cell.cell_type == "code" and code in cell.source)
        return cell.outputs[-1]["data"]

    assert "At λ = 1: The uncertainties are faithful" in shown("closure = mc.closure")["text/plain"]
    assert "At λ = 0: The uncertainties are too small" in shown("closure = mc.closure")["text/plain"]
    assert shown("diagnosis = ")["text/plain"].splitlines()[1].split()[1:3] == ["B", "True"]
    assert "too small" in shown("too_simple = ")["text/plain"]
    assert "image/png" in shown('plot("deltas")')
    assert "image/png" in shown('plot("pdfs")')
    assert list(tmp_path.iterdir()) == []
