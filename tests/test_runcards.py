import copy

import numpy as np
import pytest
import yaml
from studies import HERA, NMC, SLAC, Workspace
from typer_app import invoke

from multiclosure import Network
from multiclosure.card.constraints import INTEGRABILITY, NNPDF40_POSITIVITY, NNPDF41_POSITIVITY
from multiclosure.card.data import DatasetInput
from multiclosure.card.study import read_study
from multiclosure.cli.import_runcard import convert
from multiclosure.data.commondata import kept_rows, load_dataset, load_points
from multiclosure.errors import StudyError
from multiclosure.fit.network import EXPONENTS
from multiclosure.theory import sources

RUNCARD = {
    "description": "NNPDF4.0's settings",
    "dataset_inputs": [{"dataset": name, "variant": "legacy", "frac": 0.75} for name in (NMC, SLAC, HERA)],
    "datacuts": {"t0pdfset": "Some_t0_set", "q2min": 3.49, "w2min": 12.5},
    "theory": {"theoryid": 40_000_000},
    "trvlseed": 1,
    "genrep": True,
    "diagonal_basis": False,
    "parameters": {
        "nodes_per_layer": [25, 20, 8],
        "activation_per_layer": ["tanh", "tanh", "linear"],
        "initializer": "glorot_normal",
        "optimizer": {"clipnorm": 6.073e-6, "learning_rate": 2.621e-3, "optimizer_name": "Nadam"},
        "epochs": 17_000,
        "positivity": {"initial": 184.8, "multiplier": None},
        "integrability": {"initial": 10, "multiplier": None},
        "stopping_patience": 0.1,
        "layer_type": "dense",
        "dropout": 0.0,
        "threshold_chi2": 3.5,
    },
    "fitting": {
        "fitbasis": "EVOL",
        "basis": [
            {"fl": name, "trainable": False, "smallx": list(alpha), "largex": list(beta)}
            for name, (alpha, beta) in zip(["sng", "g", "v", "v3", "v8", "t3", "t8", "t15"], EXPONENTS, strict=True)
        ],
    },
    "positivity": {
        "posdatasets": [
            {"dataset": name, "maxlambda": "1e10" if "_DY" in name else "1e6"} for name in NNPDF40_POSITIVITY
        ]
    },
    "added_filter_rules": [
        {"dataset": "NNPDF_POS_2P24GEV_FLL", "rule": "x > 5.0e-7"},
        {"dataset": "NNPDF_POS_2P24GEV_F2C", "rule": "x < 0.74"},
        {"process_type": "POS_XPDF", "rule": "x > 0.1"},
    ],
    "integrability": {"integdatasets": [{"dataset": name, "maxlambda": 100} for name in INTEGRABILITY]},
}
CLOSURE = {"fakedata": True, "fakenoise": True, "fakepdf": "A_truth", "filterseed": 7}
LHCB = "LHCB_Z0_13TEV_DIMUON-Y"


def rows_of(study):
    entries = *study.datasets, *sources.theory_of(study).constraint_entries
    return {entry.dataset: kept_rows(entry, sources.theory_of(study).conditions).tolist() for entry in entries}


@pytest.fixture
def imported(tmp_path):
    """A function that imports a runcard, and returns the workspace, the study, and the notes at the card's top."""

    def run(runcard):
        (tmp_path / "a runcard.yml").write_text(runcard if isinstance(runcard, str) else yaml.safe_dump(runcard))
        workspace = Workspace(tmp_path)
        workspace.card.unlink(missing_ok=True)
        convert(tmp_path / "a runcard.yml", workspace.card)
        comments = [line[1:] for line in workspace.card.read_text().splitlines() if line.startswith("#")]
        notes = [" ".join(note.split()) for note in "\n".join(comments).split("\n - ")[1:]]
        return workspace, read_study(workspace.card), notes

    return run


def test_nnpdf40_imports_as_our_defaults_and_passes_check(imported, reference_datasets):
    inputs = [
        {"dataset": row["name"], "variant": row["variant"] or None, "cfac": row["cfac"].split(), "frac": 0.75}
        for row in reference_datasets
    ]
    workspace, study, notes = imported(RUNCARD | {"dataset_inputs": inputs})
    assert study.model.key() == Network().with_defaults(fits_pdfs=True).key()
    assert (study.theory, study.model.positivity_end, study.positivity) == (40_000_000, {}, NNPDF40_POSITIVITY)
    assert [note.split()[0] for note in notes] == ["The", "datacuts.t0pdfset", "description", "trvlseed"]
    assert study.positivity_cuts == {}
    output = invoke(workspace, "check")
    assert "4615 in sample" in output
    assert "A run downloads it" in output


def test_an_inconsistent_closure_test_imports_and_passes_check(imported):
    settings = {"treatment_names": ["ADD", "MULT"], "names_uncertainties": ["SPECIAL"], "sys_rescaling_factor": 0.4}
    closure = CLOSURE | {"inconsistent_fakedata": True}
    inputs = [{"dataset": name, "frac": 0.75} for name in ("HERACOMBNCEP920", "NMCPD_dw_ite")]
    settings["inconsistent_datasets"] = ["HERACOMBNCEP920", NMC]
    workspace, study, _ = imported(
        RUNCARD | {"dataset_inputs": inputs, "closuretest": closure, "inconsistent_data_settings": settings}
    )
    assert (study.lambdas, study.seed, study.truth.lhapdf, study.truth.member) == ((0.4,), 7, "A_truth", 0)
    hera, nmc = study.datasets
    assert (hera.dataset, hera.variant, hera.role) == ("HERA_NC_318GEV_EP-SIGMARED", "legacy", "inconsistent")
    assert (hera.inconsistency.systematics, len(nmc.inconsistency.systematics)) == (None, 100)  # not NMC's own five
    assert "The card is valid" in invoke(workspace, "check")


def test_every_setting_is_honoured_or_named(imported):
    runcard = copy.deepcopy(RUNCARD)
    runcard["parameters"] |= {"nodes_per_layer": [10, 8], "activation_per_layer": ["sigmoid", "linear"], "dropout": 0.1}
    runcard["parameters"]["optimizer"] = {"optimizer_name": "Adam"}
    runcard["fitting"]["basis"][1] = {"fl": "g", "smallx": [0.5, 1], "largex": [3, 4]}
    runcard["dataset_inputs"][1] |= {"weight": 2, "frac": 1.0}
    runcard["positivity"]["posdatasets"] = [{"dataset": "POSF2U", "maxlambda": 5}]
    runcard["theorycovmatconfig"] = {"point_prescriptions": ["7 point"]}
    _, study, notes = imported(runcard)
    settings = study.model
    assert (settings.layers, settings.learning_rate, settings.clip_norm) == ((10,), 0.01, 1)
    assert settings.exponents[:2] == (EXPONENTS[0], ((0.5, 1), (3, 4)))
    assert study.model.positivity_end == {"NNPDF_POS_2P24GEV_F2U": 5}
    assert study.model.activation == "sigmoid"
    assert [study.frac_of(entry) for entry in study.datasets] == [0.75, 1, 0.75]
    for named in ("dropout", "Trainable exponents of g.", f"weight = 2 of {SLAC}", "theorycovmatconfig"):
        assert any(named in note for note in notes), named


def test_the_rate_of_another_optimiser_is_not_given_to_nadam(imported):
    parameters = RUNCARD["parameters"] | {"optimizer": {"optimizer_name": "Adadelta", "learning_rate": 1.0}}
    _, study, notes = imported(RUNCARD | {"parameters": parameters})
    assert study.model.key() == Network().with_defaults(fits_pdfs=True).key()
    assert sum("Adadelta" in note for note in notes) == 1


def test_a_nuclear_name_keeps_its_uncertainties_and_variants_may_be_a_list(imported):
    inputs = [
        {"dataset": "NMC_NC_NOTFIXED_DW_EM-F2", "variant": "legacy", "frac": 0.75},
        {"dataset": "ATLAS_1JET_8TEV_R06_PTY", "variant": ["legacy_theory", "decorrelated"]},
    ]
    workspace, study, _ = imported(RUNCARD | {"dataset_inputs": inputs})
    nmc, jets = study.datasets
    assert "decorrelated" in invoke(workspace, "check")
    assert (nmc.variant, len(load_dataset(nmc).systematics())) == ("legacy_dw", 105)
    assert (jets.variants, jets.frac) == (("legacy_theory", "decorrelated"), 1)


@pytest.mark.parametrize(
    ("fakenoise", "genrep", "level"), [(True, True, 2), (True, False, 1), (False, False, 0), (False, True, 2)]
)
def test_the_level_and_the_truths_theory(imported, fakenoise, genrep, level):
    closure = CLOSURE | {"fakenoise": fakenoise, "faketheoryid": 708}
    _, study, notes = imported(RUNCARD | {"closuretest": closure, "genrep": genrep})
    assert (study.level, study.truth.theory) == (level, 708)
    assert any("fakenoise" in note for note in notes) == (genrep and not fakenoise)


def test_the_diagonal_split_is_kept_with_its_share(imported):
    runcard = {key: value for key, value in RUNCARD.items() if key != "diagonal_basis"}
    _, study, notes = imported(runcard | {"diagonal_frac": 0.5})
    assert study.splits_diagonally
    assert {study.frac_of(entry) for entry in study.datasets} == {0.5}
    assert not any("split" in note for note in notes)
    _, study, notes = imported(runcard)  # it has only `frac`, as older runcards do
    assert not study.splits_diagonally
    assert sum("diagonal split" in note for note in notes) == 1


def test_nnpdf41_imports_as_its_preset(imported, reference):
    _, study, notes = imported((reference / "runcards/example-nnpdf41.yml").read_text())
    preset = Network(preset="nnpdf41").with_defaults(fits_pdfs=True)
    assert study.model.fitter(study.model.settings()) == preset.fitter(preset.settings())
    assert (study.splits_diagonally, study.has_charm_asymmetry, study.usual_frac) == (True, True, 0.75)
    assert (study.positivity, study.positivity_cuts) == (NNPDF41_POSITIVITY, {})
    lifted = {entry.dataset for entry in study.datasets if not entry.nnpdf_cuts}
    assert {LHCB, "CMS_Z0J_8TEV_PT-Y", "D0_WPWM_1P96TEV_ASY"} <= lifted
    assert [entry.cuts["pT"].min for entry in study.datasets if entry.cuts] == [30, 30]
    left_out = [note.split()[0].rstrip(".") for note in notes]
    assert left_out == ["The", "theorycovmatconfig.pdf", "description", "datacuts.t0pdfset", "trvlseed", "trial_specs"]
    assert study.scale_prescription == 7


def test_a_runcard_with_no_validation_points_gets_some(imported):
    _, study, notes = imported(RUNCARD | {"dataset_inputs": [{"dataset": NMC, "variant": "legacy"}]})
    assert {study.frac_of(entry) for entry in study.datasets} == {0.75}
    assert sum("every point" in note for note in notes) == 1


def test_feature_scaling_needs_no_large_x_exponents(imported):
    fitting = {"fitbasis": "EVOL", "basis": [{"fl": "g", "trainable": False, "smallx": [0.8, 1.0]}]}
    _, study, notes = imported(RUNCARD | {"fitting": fitting, "parameters": {"feature_scaling_points": 5}})
    assert study.model.exponents[1] == ((0.8, 1.0), (0, 0))
    assert study.model.feature_scaling
    assert not any("feature_scaling_points" in note for note in notes)


@pytest.mark.parametrize(
    ("given", "first", "last"),
    [({}, 1, 1e6), ({"multiplier": 2}, 1e6 / 1024, 1e6), ({"initial": 3, "multiplier": 2}, 3, 3 * 1024)],
)
def test_the_multipliers_of_positivity_rise_as_in_n3fit(imported, given, first, last):
    positivity = {"posdatasets": [{"dataset": "POSF2U", "poslambda": 1e6}]}
    _, study, notes = imported(
        RUNCARD | {"positivity": positivity, "parameters": {"epochs": 1000, "positivity": given}}
    )
    assert (study.model.positivity_start, study.model.positivity_end.get(study.positivity[0], 1e6)) == (first, last)
    assert not any("multiplier" in note for note in notes)


@pytest.mark.parametrize(
    ("rule", "keeps"),
    [
        ({"dataset": HERA, "rule": "Q2 >= 10"}, lambda points: points["Q2"] >= 10),
        (
            {"dataset": "HERACOMBNCEP820", "rule": "Q2 > 10 and idat < 100"},
            lambda points: (points["Q2"] > 10) & (points["index"] < 100),
        ),
        (
            {"process_type": "DIS_ALL", "local_variables": {"Q": "sqrt(Q2)"}, "rule": "Q > 5 or fabs(log(x)) < 3"},
            lambda points: (points["Q2"] > 25) | (points["x"] > np.exp(-3)),
        ),
        (
            {"dataset": HERA, "PTO": "NNLO+", "IC": True, "rule": "central_value < 1"},
            lambda points: points["value"] < 1,
        ),
        ({"dataset": HERA, "PTO": "NNLO-", "rule": "Q2 > 10"}, lambda points: points["x"] > 0),
        ({"dataset": HERA, "FNS": "FONLL-B", "rule": "Q2 > 10"}, lambda points: points["x"] > 0),
    ],
)
def test_a_filter_rule_keeps_the_rows_that_it_says(imported, rule, keeps):
    _, study, notes = imported(RUNCARD | {"added_filter_rules": [rule]})
    plain = DatasetInput(dataset=HERA, variant="legacy")
    usual = kept_rows(plain)
    assert rows_of(study)[HERA] == usual[keeps(load_points(plain))[usual]].tolist()
    assert not any("rule" in note for note in notes)


def test_a_dataset_that_the_rules_empty_is_left_out(imported):
    _, study, notes = imported(RUNCARD | {"added_filter_rules": [{"dataset": SLAC, "rule": "Q2 > 1000"}]})
    assert [entry.dataset for entry in study.datasets] == [NMC, HERA]
    assert any(SLAC in note for note in notes)


def test_positivity_has_only_the_cuts_that_the_runcard_gives(imported):
    rules = [{"dataset": "NNPDF_POS_2P24GEV_XGL", "rule": "x > 0.5"}]
    rows = rows_of(imported(RUNCARD | {"added_filter_rules": rules})[1])
    x = load_points(DatasetInput(dataset="NNPDF_POS_2P24GEV_XGL"))["x"]
    assert rows["NNPDF_POS_2P24GEV_XGL"] == np.flatnonzero(x > 0.5).tolist()
    assert rows["NNPDF_POS_2P24GEV_XUQ"] == list(range(20))


@pytest.mark.parametrize(
    ("changes", "lhcb", "hera"),
    [
        ({}, 16, 377),
        ({"drop_internal_rules": [LHCB]}, 18, 377),
        ({"theory": {"theoryid": 40_000_001}}, 18, 377),
        ({"datacuts": {"use_cuts": "nocuts"}}, 18, 485),
        (
            {
                "theory": {"theoryid": 40_000_001},
                "datacuts": {
                    "use_cuts": "fromintersection",
                    "cuts_intersection_spec": [{"theoryid": 40_000_000}, {"theoryid": 40_000_001}],
                },
            },
            16,
            377,
        ),
    ],
)
def test_cuts_are_lifted_or_intersected(imported, changes, lhcb, hera):
    inputs = [{"dataset": name, "frac": 0.75} for name in (LHCB, "HERACOMBNCEP920")]
    rows = rows_of(imported(RUNCARD | {"dataset_inputs": inputs} | changes)[1])
    assert (len(rows[LHCB]), len(rows["HERA_NC_318GEV_EP-SIGMARED"])) == (lhcb, hera)


@pytest.mark.parametrize("name", ["240701", "007", "1.10", "1e5", "2024-07-01"])
def test_names_that_look_like_numbers_stay_as_typed(imported, name):
    text = yaml.safe_dump(RUNCARD | {"closuretest": CLOSURE}).replace("A_truth", name).replace("Some_t0_set", name)
    _, study, notes = imported(text)
    assert study.truth.lhapdf == name
    assert not any("t0" in note for note in notes)


def test_an_unknown_activation_is_named(imported):
    parameters = RUNCARD["parameters"] | {"activation_per_layer": ["elu", "elu", "linear"]}
    assert any("activation_per_layer" in note for note in imported(RUNCARD | {"parameters": parameters})[2])


@pytest.mark.parametrize(
    ("runcard", "message"),
    [
        ({"name": "a card"}, "not an n3fit runcard"),
        (RUNCARD | {"theory": {}}, "theoryid"),
        (RUNCARD | {"dataset_inputs": [{"dataset": NMC[:-1]}]}, "Did you mean"),
        (RUNCARD | {"dataset_inputs": [{"dataset": "E143_NC_NOTFIXED_EP_G1"}]}, "E143_NC_NOTFIXED_EP_G1 is polarised"),
        (RUNCARD | {"fitting": {"fitbasis": "POLARIZED_EVOL"}}, "POLARIZED_EVOL is polarised"),
        (RUNCARD | {"theory": {"theoryid": 200}}, "old format"),
        (RUNCARD | {"closuretest": CLOSURE | {"faketheoryid": 200}}, "old format"),
        (RUNCARD | {"added_filter_rules": [{"dataset": NMC, "rule": "pT > 1"}]}, "'pT' is not defined.*x, Q2"),
        (RUNCARD | {"added_filter_rules": [{"dataset": NMC, "rule": "open('f', 'w')"}]}, "cannot be applied"),
    ],
)
def test_a_bad_runcard_is_refused(imported, runcard, message):
    with pytest.raises(StudyError, match=message):
        imported(runcard)
