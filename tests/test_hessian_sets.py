"""Hessian fits of PDFs as LHAPDF sets, and Hessian sets as fits."""

import in_process
import numpy as np
import pytest
import torch
from lhapdf_sets import ask_lhapdf, write_set
from studies import CARD, Workspace

from multiclosure import Hessian
from multiclosure.closure.scenarios import Scenario
from multiclosure.closure.universe import draw_universes
from multiclosure.errors import StudyError
from multiclosure.storage.blocks import Block
from multiclosure.theory import grid, lhapdf, pdfs
from multiclosure.theory.members import Members
from multiclosure.workflow.jobs import fit_block, prepare_fit_inputs

GLUON = grid.FLAVOURS.index("g")
UNCERTAINTIES = (
    "import json, sys, lhapdf; lhapdf.setVerbosity(0); name, xs = json.load(sys.stdin)\n"
    "found = lhapdf.getPDFSet(name); members = found.mkPDFs()\n"
    "each = [found.uncertainty([m.xfxQ(21, x, 1.65) for m in members]) for x in xs]\n"
    "print(json.dumps([[u.central for u in each], [u.errsymm for u in each]]))"
)


def test_an_exported_hessian_fit_has_our_uncertainties_in_lhapdf_itself(tmp_path):
    model = {"kind": "hessian", "tolerance": "dynamic", "chebyshev_degree": 0}
    card = {"name": "hessian", "datasets": CARD["datasets"], "model": model, "lambdas": [1.0], "fits": 2, "replicas": 2}
    study = Workspace(tmp_path).write(card)
    layout = study.layout()
    prepare_fit_inputs(layout)
    fit_block(layout, Scenario(1.0), Block(range(1), range(2)))
    assert "the best fit, and 5 eigenvectors" in study.multiclosure("export", "--out", "sets/ours")
    study.multiclosure("export", "--asymmetric", "--out", "sets/pairs")

    (universe,) = draw_universes(layout.study.load_problem(), Scenario(1.0), [0])
    ours = layout.study.model.fit_universe(universe)
    central, shifts = (values.reshape(-1, 8, grid.NODES)[:, GLUON] for values in (ours.central, ours.shifts))
    # LHAPDF's `errsymm` is the mean of its two one-sided errors, and its `errsymm_pdf` is from each pair's difference.
    for name, error, error_type in ("ours", "errsymm", "symmhessian"), ("pairs", "errsymm_pdf", "hessian"):
        theirs = ask_lhapdf(UNCERTAINTIES.replace("errsymm", error), [name, grid.X.tolist()], tmp_path / "sets")
        assert pdfs.error_set(str(tmp_path / "sets" / name)).error_type == error_type
        assert theirs[0] == pytest.approx(central[0], rel=1e-4, abs=1e-7)
        assert theirs[1] == pytest.approx(np.linalg.norm(shifts, axis=0), rel=1e-3, abs=1e-7)


def test_a_module_that_rescales_the_best_fit_finds_it_again(tmp_path):
    study = Workspace(tmp_path).write({"name": "form", "datasets": CARD["datasets"], "model": {"kind": "hessian"}})
    (universe,) = draw_universes(study.layout().study.load_problem(), Scenario(1.0), [0])
    form = Hessian(chebyshev_degree=0).fit_universe(universe)

    class Rescaled(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.factors = torch.nn.Parameter(1 + 0.1 * torch.randn(8))

        def forward(self, x):
            return self.factors[:, None] * torch.tensor(form.central).view(8, -1)

    module = Hessian(Rescaled).fit_universe(universe)
    assert len(module.shifts) == 4  # the sum rules undo the other factors
    assert module.central == pytest.approx(form.central, rel=1e-5)


def hessian_set(folder, **keys):
    truth = pdfs.builtin_truth()
    write_set(folder, truth * np.random.default_rng(0).normal(1, 0.05, (6, len(truth), 1)), truth, **keys)
    return str(folder)


@pytest.mark.parametrize(
    "keys",
    [
        {"ErrorType": "hessian"},
        {"ErrorType": "hessian", "ErrorConfLevel": 90},
        {"ErrorType": "symmhessian", "ErrorConfLevel": 68},
        {"ErrorType": "symmhessian+as", "ErrorConfLevel": "9.5e1"},
    ],
)
def test_a_hessian_set_is_read_at_its_confidence_level_as_lhapdf_reads_it(tmp_path, keys):
    found = pdfs.error_set(hessian_set(tmp_path / "theirs", **keys))
    members = Members(lhapdf.read(found.files), found.error_type, found.confidence)
    script = UNCERTAINTIES.replace("errsymm", "errsymm_pdf")
    _, theirs = ask_lhapdf(script, ["theirs", grid.X.tolist()], tmp_path)
    assert np.linalg.norm(members.shifts[:, GLUON], axis=0) == pytest.approx(theirs, rel=1e-6)


def test_samples_of_a_hessian_set_stand_for_its_replicas(tmp_path):
    names = [hessian_set(tmp_path / name, ErrorType="hessian", ErrorConfLevel=90) for name in "ab"]
    study = Workspace(tmp_path).write({"name": "sets", "datasets": CARD["datasets"], "sets": {1.0: names}})
    assert study.layout().study.replicas == 100
    rows = in_process.analyse(study.layout(replicas=1000).study)["pdfs"].query("flavour == 'g'")
    values = lhapdf.read(pdfs.error_set(names[0]).files)[:, GLUON]
    expected = np.linalg.norm(values[1::2] - values[2::2], axis=0) / 2 / 1.645
    assert rows["std"].to_numpy() == pytest.approx(np.tile(expected, 2), rel=0.07)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"ErrorType": "hessian", "NumMembers": 6}, "come in pairs, and it counts 5"),
        ({"ErrorType": "symmhessian", "NumMembers": 9}, "lacks member 7"),
        ({"ErrorType": "symmhessian", "NumMembers": 1}, "no member but its central one"),
        ({"ErrorType": "hessian", "ErrorConfLevel": 0.9}, "must be in per cent"),
        ({"ErrorType": "hessian", "ErrorConfLevel": -1}, "must be in per cent"),
    ],
)
def test_a_hessian_set_whose_uncertainty_is_in_doubt_is_refused(tmp_path, keys, cause):
    with pytest.raises(StudyError, match=cause):
        pdfs.error_set(hessian_set(tmp_path / "set", **keys))
