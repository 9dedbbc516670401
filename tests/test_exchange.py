"""A study on real FK tables, its fits as LHAPDF sets, and those sets as a study."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from lhapdf_sets import ask_lhapdf
from neopdf.pdf import PDF
from studies import CARD, HERA, NMC, QUICK, Workspace

from multiclosure import open_results
from multiclosure.card.constraints import NNPDF40_POSITIVITY
from multiclosure.closure.scenarios import Scenario
from multiclosure.closure.universe import draw_universes
from multiclosure.data.metric import Metric
from multiclosure.fit.devices import CPU
from multiclosure.fit.forms import TRAINING
from multiclosure.fit.llvm.jit import Machine
from multiclosure.fit.llvm.kernel import Kernel
from multiclosure.fit.loss import LossPlan
from multiclosure.fit.plain import PlainLoss
from multiclosure.storage import problems
from multiclosure.storage.blocks import Block
from multiclosure.theory import grid, lhapdf, pdfs
from multiclosure.theory.evolution import sets
from multiclosure.theory.evolution.qcd import Qcd
from multiclosure.theory.members import Members
from multiclosure.workflow.jobs import fit_block, prepare_fit_inputs

HADRONIC = [
    {"dataset": "LHCB_Z0_8TEV_DIELECTRON_Y"},
    {"dataset": "DYE906_Z0_120GEV_DW_PDXSECRATIO", "variant": "legacy", "cfac": ["ACC"]},
]


@pytest.fixture(scope="module")
def card(reference):
    held = [name for name in NNPDF40_POSITIVITY if not name.endswith(("DYU", "DYD"))]
    changes = {"theory": str(reference / "theory_sample"), "datasets": CARD["datasets"] + HADRONIC, "positivity": held}
    return CARD | changes | {"lambdas": [0.0], "replicas": 4, "flagging": None, "estimators": QUICK["estimators"]}


@pytest.fixture(scope="module")
def study(tmp_path_factory, card):
    workspace = Workspace(tmp_path_factory.mktemp("exchange")).write(card)
    workspace.multiclosure("run")
    for fit in 0, 1:
        workspace.multiclosure("export", "--fit", fit, "--out", f"sets/fit{fit}", "--data", f"data{fit}.csv")
    return workspace


def test_a_study_runs_on_real_dis_and_hadronic_tables(study):
    replicas = study.table("replicas").query("status == 'ok'")
    assert len(replicas) >= 6
    assert replicas["chi2_level1"].max() < 1.6
    assert "FK tables of theory_sample" in (study.root / "report.html").read_text()


def test_hadronic_data_and_positivity_have_the_exact_loss(study):
    layout = study.layout()
    universes = draw_universes(problems.read(layout.fit_problem, layout.study), Scenario(0.0), [0])
    fitter, inputs, (draw,) = layout.study.model.set_up(universes, range(1))
    every_row, epoch = np.arange(len(draw.data)), 5000

    def exact(inputs):
        plain = PlainLoss(inputs, draw, fitter.settings)
        parameters = torch.tensor(draw.parameters, requires_grad=True)
        pdf = plain.network_pdf(fitter.architecture(inputs), parameters)
        (gradient,) = torch.autograd.grad(plain.training(pdf, epoch), parameters)
        return plain.chi2(pdf, training=True).item(), gradient.numpy()

    def plan(inputs):
        return LossPlan.of(fitter.compress(inputs), fitter.settings)

    # Only the hadronic rows carry weight, so that their part of the gradient is what is tested.
    variances = np.where(np.isin(every_row, inputs.hadronic_rows), 1e-4 * draw.data**2, 1e12)
    only_hadronic = replace(inputs, covariance=Metric.of([(every_row, np.diag(variances))]), positivity=[])
    descent = fitter.start(plan(only_hadronic), [draw], CPU)
    descent.epoch.fill_(epoch)
    values, by_tensor = descent.evaluate()
    chi2, gradient = exact(only_hadronic)
    assert values.chi2[0, 0, TRAINING].item() == pytest.approx(chi2, rel=1e-3)
    assert np.linalg.norm(torch.cat(by_tensor, dim=1)[0].numpy() - gradient) < 1e-3 * np.linalg.norm(gradient)

    products = [constraint for constraint in inputs.positivity if len(constraint.tables) > 4]
    weightless = Metric.of([(every_row, 1e12 * np.eye(len(every_row)))])
    only_positivity = replace(inputs, hadronic=(), positivity=products, covariance=weightless)
    _, gradient = exact(only_positivity)
    kernel = Kernel(plan(only_positivity), fitter.architecture(inputs), fitter.optimiser, Machine.host())
    kernel.load(draw)
    kernel.step.advance(epoch, 1)
    compiled = kernel.step.descent.weights.gradient[kernel.step.weight_layout.positions]
    assert np.linalg.norm(gradient) > 1e3
    assert np.linalg.norm(compiled - gradient) < 1e-3 * np.linalg.norm(gradient)


def test_exported_data_are_the_universes(study):
    table = pd.read_csv(study.folder / "data1.csv").set_index(["dataset", "index"])
    assert table["level1"].to_numpy() == pytest.approx(
        open_results(study.root).pseudodata(0, 1, 0)["level1"].to_numpy(), rel=1e-12
    )
    systematics = table.filter(like="sys_")
    assert (systematics.loc[HERA].any(axis=None), systematics.loc[NMC].any(axis=None)) == (False, True)  # λ = 0


def test_an_exported_set_loads_in_lhapdf_itself(study):
    script = (
        "import json, sys, lhapdf; lhapdf.setVerbosity(0); codes, xs = json.load(sys.stdin)\n"
        "members = lhapdf.mkPDFs('fit0')\n"
        "values = [[[m.xfxQ(c, x, 1.65) for x in xs] for c in codes] for m in members]\n"
        "print(json.dumps([members[0].alphasQ(91.2), values]))"
    )
    alpha_s, partons = ask_lhapdf(script, [grid.PARTONS, grid.X.tolist()], study.folder / "sets")
    fitted = open_results(study.root).pdfs(0, 0)
    assert alpha_s == pytest.approx(0.118, rel=1e-4)
    assert grid.FROM_PARTONS @ partons == pytest.approx(np.array([fitted.mean(axis=0), *fitted]), rel=1e-4, abs=1e-7)


def test_evolution_reproduces_the_reference_set(reference, tmp_path):
    central = pdfs.members(str(reference / "NNPDF40_nnlo_as_01180"))[0]
    start = grid.FROM_PARTONS @ lhapdf.read_partons([central], grid.PARTONS, sets.X)
    (folder := tmp_path / "evolved").mkdir()
    sets.write_set(folder, "evolved", Members.of_replicas(start), Qcd.of_nnpdf_theory(200), "a test")
    ours, theirs = (PDF.mkPDF_lhapdf_file(str(path)) for path in (folder / "evolved_0001.dat", central))
    ratios = [
        ours.xfxQ2(code, x, 1e4) / theirs.xfxQ2(code, x, 1e4)
        for code in (21, 1, 2, 3, -1, -2, -3)
        for x in np.geomspace(1e-4, 0.5, 40)
    ]
    print("Largest difference at 100 GeV:", np.abs(np.array(ratios) - 1).max())
    assert ratios == pytest.approx(np.ones(len(ratios)), abs=0.01)


def test_exported_fits_read_back_give_the_same_estimators(study, card):
    again = {key: value for key, value in card.items() if key not in ("fits", "replicas", "lambdas")}
    (study.folder / "again.yaml").write_text(
        json.dumps(again | {"name": "again", "sets": {"0.0": ["sets/fit0", "sets/fit1"]}})
    )
    study.call("multiclosure", "run", "again.yaml")
    read, fitted = (open_results(study.folder / "results" / name).tables["estimators"] for name in ("again", "small"))
    measured = ~fitted["estimator"].str.endswith("_faithful")  # the others are simulated
    assert read["value"][measured].to_numpy() == pytest.approx(fitted["value"][measured].to_numpy(), rel=0.01)
    assert "existing LHAPDF sets" in (study.folder / "results/again/report.html").read_text()
    assert "already exists" in study.multiclosure("export", "--out", "sets/fit0", fails=True)


@pytest.mark.parametrize("datasets", [HADRONIC, [{"dataset": NMC, "variant": "legacy"}]], ids=["hadronic", "a ratio"])
def test_a_study_with_no_linear_data_is_fitted(tmp_path, card, datasets):
    study = Workspace(tmp_path).write(QUICK, theory=card["theory"], datasets=datasets, model={})
    layout = study.layout()
    prepare_fit_inputs(layout)
    fit_block(layout, Scenario(1.0), block := Block(range(1), range(4)))
    assert pd.read_parquet(layout.block(Scenario(1.0), block))["chi2_level1"].max() < 4
