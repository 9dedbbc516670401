"""One small study, trained in full, from card to report, with no shortcut for any job."""

import re
import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from browser import visit
from studies import CARD, HERA, NMC, OUT, SLAC, Workspace, planned

from multiclosure import open_results
from multiclosure.card.data import DatasetInput
from multiclosure.data.commondata import load_dataset
from multiclosure.data.covariance import Covariance
from multiclosure.estimators import normalised_bias


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("workflow") / "a folder", draws=True, forks=False).write(CARD)
    workspace.multiclosure("run", "--cores", 2)
    return workspace


@pytest.fixture(scope="module")
def results(study):
    return open_results(study.root)


def covariance(results, names):
    truth = results.pseudodata(1.0, 0, 0)["level0"]
    data = [load_dataset(DatasetInput(**each)) for each in CARD["datasets"] if each["dataset"] in names]
    return Covariance.of(data, {name: truth[name].to_numpy() for name in names})


def test_tables_have_their_rows_in_both_formats(study):
    estimators, flags, replicas = map(study.table, ("estimators", "flags", "replicas"))
    assert set(estimators["group"]) == {SLAC, NMC, HERA, OUT, "in_sample", "out_of_sample", "total"}
    assert len(estimators) == 2 * (7 * 15 + 2)
    assert np.isfinite(estimators[["value", "error"]]).all(axis=None)
    assert flags.groupby("dataset")["p_joint"].count().to_dict() == dict.fromkeys([HERA, NMC, SLAC], 2)
    refitted = flags.dropna(subset="statistic")
    assert refitted[["lambda", "fit", "dataset"]].to_numpy().tolist() == [[0.0, 0, HERA], [0.0, 1, HERA]]
    assert len(replicas.drop_duplicates(["lambda", "weighted_dataset", "fit", "replica"])) == len(replicas) == 48
    pd.testing.assert_frame_equal(pd.read_csv(study.root / "tables/estimators.csv"), estimators)


def test_estimators_follow_from_the_replicas(study, results):
    table = study.table("estimators").set_index(["lambda", "group", "estimator"]).sort_index()
    fits = [results.predictions(0.0, fit) for fit in range(2)]
    data = [results.pseudodata(0.0, fit, 0) for fit in range(2)]
    truth, inverse = data[0]["level0"], np.linalg.inv(covariance(results, [SLAC, NMC, OUT, HERA]).matrix())
    for group, names in (HERA, [HERA]), ("total", [SLAC, NMC, OUT, HERA]):
        predictions = [fit.loc[names].T for fit in fits]
        bias = normalised_bias(predictions, truth[names], standardise=group == "total")
        assert table.loc[(0.0, group, "R_b"), ["value", "n_components"]].tolist() == pytest.approx(
            [bias.value, bias.n_components], rel=1e-5
        )

    def chi2(residual):
        return residual.to_numpy() @ inverse @ residual.to_numpy() / len(residual)

    delta = [
        chi2(fit.mean(axis=1) - d["level1"]) - chi2(truth - d["level1"]) for fit, d in zip(fits, data, strict=True)
    ]
    assert table.loc[(0.0, "total", "delta_chi2"), "value"] == pytest.approx(np.mean(delta), rel=1e-6)


def test_flags_follow_from_the_replicas(study, results):
    level1 = results.pseudodata(0.0, 1, 0)["level1"]
    both = [results.predictions(0.0, 1, weighted) for weighted in (None, HERA)]
    common = both[0].columns.intersection(both[1].columns)

    def n_sigma(name):
        matrix = covariance(results, [name]).rescaled(0, {HERA: True}).matrix()
        residuals = [(each.loc[name, common].mean(axis=1) - level1[name]).to_numpy() for each in both]
        return np.array([r @ np.linalg.solve(matrix, r) - len(r) for r in residuals]) / np.sqrt(2 * len(matrix))

    row = study.table("flags").set_index(["dataset", "fit"]).loc[HERA, 1]
    assert [row["n_sigma"], row["n_sigma_weighted"]] == pytest.approx(n_sigma(HERA))
    assert row["max_shift"] == pytest.approx(max(np.diff(n_sigma(name))[0] for name in (SLAC, NMC)))


def test_a_replicas_pseudodata_are_those_that_it_was_fitted_to(study, results):
    points = results.pseudodata(0.0, 1, 3, HERA).loc[[SLAC, NMC, HERA]]
    residual = (results.predictions(0.0, 1, HERA, vetoed=True)[3][points.index] - points["level2"]).to_numpy()
    matrix = covariance(results, [SLAC, NMC, HERA]).rescaled(0, {HERA: True}).weighted(HERA).matrix()
    mask = points["training"].to_numpy(bool)
    chi2 = residual[mask] @ np.linalg.solve(matrix[np.ix_(mask, mask)], residual[mask]) / mask.sum()
    (stored,) = study.table("replicas").query("weighted_dataset == @HERA and fit == 1 and replica == 3")[
        "chi2_training"
    ]
    assert chi2 == pytest.approx(stored, rel=1e-6)
    assert points["level1"].equals(results.pseudodata(1.0, 1, 0)["level1"][points.index])
    assert results.pdfs(1.0, 0, vetoed=True).shape == (8, len(results.flavours), len(results.x))


def test_the_report_is_self_contained_and_opens_with_the_verdict(study):
    page, links = (study.root / "report.html").read_text(), []

    class Links(HTMLParser):
        def handle_starttag(self, tag, attrs):
            links.extend(value for key, value in attrs if key in ("src", "href"))

    Links().feed(page)
    assert sum(link.startswith("data:image") for link in links) == len(list(study.root.glob("figures/*.png"))) > 0
    assert all(link.startswith(("data:", "#")) for link in links)
    total = study.table("estimators").query("group == 'total' and estimator == 'R_b'").iloc[0]
    assert f"{total['value']:.2f} ± {total['error']:.2f}" in page.split("<h2")[0]
    assert not re.search(r"\bnan\b", re.sub(r"data:[^\"]*", "", page))


def test_the_report_shows_whole_in_a_browser(study):
    assert "Closure test: small" in visit(study.root / "report.html")


def test_each_figure_comes_as_pdf_and_png_with_its_numbers(study):
    for path in study.root.glob("figures/*.png"):
        assert path.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
        assert len(pd.read_csv(path.with_suffix(".csv"))) > 0, path


def test_every_job_has_a_log(study):
    logs = list(study.root.glob("*/*/logs/**/*.log"))
    assert len(logs) == 2 + 3 + 3 + 2 + 2 + 2 + 2 + 1 + 1 + 6
    assert all(log.read_text().endswith("The job finished.\n") for log in logs)


def test_a_second_run_does_nothing(study):
    before = study.blocks()
    assert planned(study.snakemake()) == {}
    assert study.blocks() == before


def test_snakemakes_own_config_overrides_the_card(study):
    assert planned(study.snakemake("-n", "--config", "fits=3"))["fit_block"] == 3


def test_planning_imports_neither_torch_nor_pandas(study):
    script = (
        "import pathlib, sys; from multiclosure.workflow import control, plan\n"
        "print(sorted({'numpy', 'pydantic'} & set(sys.modules)))\n"  # all that a cluster job's Snakefile loads
        "from multiclosure.workflow import cluster\n"
        "control.requested_run([], {}, pathlib.Path(sys.argv[1]), 'here').layouts[0].missing()\n"
        "print(sorted({'torch', 'pandas'} & set(sys.modules)))"
    )
    assert study.call(sys.executable, "-c", script, study.card) == "[]\n[]\n"
