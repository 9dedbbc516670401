import pytest
import yaml

from multiclosure.card.reading import find_card
from multiclosure.card.study import read_study
from multiclosure.card.yaml_text import parse_changes
from multiclosure.data import catalogue
from multiclosure.errors import StudyError
from multiclosure.workflow import control
from multiclosure.workflow.planning import resolve

SLAC, HERA = "SLAC_NC_NOTFIXED_P_EM-F2", "HERA_NC_300GEV_EP-SIGMARED"
CARD = f"""name: tiny
datasets:
  - {{dataset: {SLAC}, variant: legacy}}
  - {{dataset: {HERA}, variant: legacy, role: inconsistent}}
"""


@pytest.fixture
def card(tmp_path):
    path = tmp_path / "card.yaml"
    path.write_text(CARD)
    return path


def test_defaults(card):
    study = read_study(card)
    assert (study.lambdas, study.fits, study.replicas, study.seed) == ((1.0, 0.4, 0.0), 25, 100, 1)
    assert (study.model.epochs, study.flagging, study.truth.lhapdf) == (17_000, None, None)


def test_every_key_of_the_documented_card_is_accepted(card):
    card.write_text(
        CARD + "theory: builtin\ntruth: builtin\nmodel: {kind: network, positivity_threshold: 1e-6}\n"
        "flagging: {lambdas: [0.0], datasets: all, threshold: 0.5}\npositivity: []\n"
    )
    study = read_study(card)
    assert study.refitted == (SLAC, HERA)
    assert study.positivity == ()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"replica": 5}, "unknown key 'replica'. Did you mean 'replicas'?"),
        ({"model.epoch": 5}, "unknown key 'model.epoch'. Did you mean 'epochs'?"),
        ({"flagging.treshold": 1}, "Did you mean 'threshold'?"),
        ({"datasets.0.varaint": "x"}, "Did you mean 'variant'?"),
        ({"datasets.0.role": "inconsistant"}, "Did you mean 'inconsistent'?"),
        ({"datasets.0.dataset": "SLAC_NC_NOTFIXED_P_EM_F2"}, f"Did you mean '{SLAC}'?"),
        ({"datasets.0.variant": "legacy-dw"}, "no variant 'legacy-dw'. Did you mean 'legacy_dw'?"),
        ({"datasets.0.variant": None}, "only with a variant. Choose from: legacy, legacy_dw"),
        ({"datasets.0.cfac": ["MAS"]}, "no cfac 'MAS'"),
        ({"datasets.0.dataset": HERA}, f"{HERA} is listed 2 times"),
        ({"datasets.0.role": "out", "datasets.1.role": "out"}, "nothing to fit"),
        ({"datasets.5.role": "out"}, "no place called '5'"),
        ({"lambdas": [1, -0.4]}, "lambdas.1: should be greater than or equal to 0, and is -0.4"),
        ({"lambdas": [float("nan")]}, "finite"),
        ({"lambdas": [0, -0.0]}, "listed 2 times"),
        ({"lambdas": 0.4}, "should be a list"),
        ({"lambdas": []}, "should not be empty"),
        ({"fits": 1}, "fits: should be greater than or equal to 2"),
        ({"replicas": 1}, "replicas: should be greater than or equal to 2"),
        ({"seed": True}, "expected a number"),
        ({"fits": 10**9}, "less than or equal to 10000"),
        ({"fits": 10_000, "replicas": 10_000}, "the limit is 5,000,000"),
        ({"fits": 10_000, "replicas_per_job": 1}, "Raise replicas_per_job"),
        ({"name": "a/b"}, "cannot name a results folder"),
        ({"name": ".."}, "cannot name a results folder"),
        ({"name": "a..b"}, "cannot name a results folder"),
        ({"truth": "NNPDF40"}, "expected 'builtin', 'measured' or"),
        ({"datasets.0": {"dataset": "CMS_1JET_13TEV_DIF_PT-Y-R07", "cuts": {}}}, "needs a real theory"),
        ({"datasets.0.inconsistency": {}}, "needs 'role: inconsistent'"),
        ({"datasets.1.inconsistency.treatments": ["MUL"]}, "Did you mean 'MULT'?"),
        ({"model.preprocessing.t4": {"alpha": [0, 1], "beta": [1, 2]}}, "model.preprocessing.t4: unknown value 't4'"),
        ({"cuts.q2min": 2}, "the built-in theory starts at 2.7225"),
        ({"theory": "nowhere"}, "nowhere is not a folder"),
        ({"sets": {1: ["a", "b"]}, "fits": 3}, "fits is 3, and 'sets' has 2"),
        ({"truth.lhapdf": "nowhere"}, "LHAPDF_DATA_PATH"),
        ({"positivity": ["NNPDF_POS_2P24GEV_F2V"]}, "Unknown positivity set"),
        ({"flagging.datasets": [HERA[:-1]]}, f"Did you mean '{HERA}'?"),
        ({"flagging.fits": 26}, "flagging.fits exceeds fits"),
        ({"t0_iterations": 3}, "'t0_iterations' does nothing here"),
        ({"truth.member": 3}, "it needs truth.lhapdf"),
        ({"model.kind": "linear", "positivity": ["NNPDF_POS_2P24GEV_F2U"]}, "'positivity' does nothing here"),
        ({"flagging.abc": {"max": 1, "digests": {}}}, "unknown key 'flagging.abc.digests'"),
        ({"theory": 1, "truth": "measured", "lambdas": [1, 0.4, 0]}, "'lambdas' does nothing here: measured"),
        ({"theory": 1, "truth": "measured", "datasets.0.shift": 0.1}, f"'shift' of {SLAC} does nothing here"),
        ({"theory": 1, "truth": "measured", "flagging": None, "report.fit": 1}, "'report.fit' does nothing here"),
        ({"theory": 1, "truth": "measured", "flagging.datasets": "all"}, "Leave one of the two out"),
        ({"flagging": {}, "datasets.0.role": "out"}, "there is only one"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(card, tmp_path, overrides, message):
    with pytest.raises(StudyError) as caught:
        resolve(read_study(card, overrides), tmp_path)
    assert message in str(caught.value)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CARD + "fits: 3\nfits: 4\n", 'line 6 is not valid YAML: found duplicate key "fits"'),
        (CARD.replace("datasets:", "dataset:"), "unknown key 'dataset'. Did you mean 'datasets'?"),
        ("", "the key 'name' is missing"),
        ("- a", "should hold keys"),
        ("#" * 1_000_001, "too large"),
    ],
    ids=["repeated key", "misspelt required key", "empty", "a list", "huge"],
)
def test_a_bad_file_is_refused(card, content, message):
    card.write_text(content)
    with pytest.raises(StudyError) as caught:
        read_study(card)
    assert message in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_card_saved_on_windows_reads_the_same(card, encoding):
    clean = read_study(card)
    card.write_text("# λ scan\n" + CARD, encoding=encoding, newline="\r\n")
    assert read_study(card) == clean


def test_a_name_has_one_folder_however_its_accents_are_composed(card):
    assert read_study(card, {"name": "e\u0301tude"}).name == "\u00e9tude"


@pytest.mark.parametrize("name", ["1.10", "007", "1e3", "1_000", "0x1F", "2027-01-02"])
def test_a_name_that_looks_like_a_number_stays_as_typed(card, name):
    assert read_study(card, parse_changes([f"name={name}"])).name == name
    from_snakemake = control.with_spellings({"name": 1.1, "fits": 3}, [f"name={name}", "fits=3"])
    assert (read_study(card, from_snakemake).name, read_study(card, from_snakemake).fits) == (name, 3)
    card.write_text(CARD.replace("tiny", name) + f"flagging: {{groups: {{{name}: [{SLAC}, {HERA}]}}}}")
    assert (read_study(card).name, list(read_study(card).flagging.groups)) == (name, [name])


def test_paths_are_relative_to_the_card(card):
    (card.parent / "set").mkdir()
    assert read_study(card, {"truth.lhapdf": "set"}).truth.lhapdf == str(card.parent.resolve() / "set")


@pytest.mark.parametrize("name", ["demo", "dis", "dy", "jets"])
def test_shipped_cards_have_the_papers_datasets_and_full_training(name, reference_datasets):
    study = read_study(find_card(name))
    rows = ((row["name"], row["variant"], row["cfac"], row[name.replace("demo", "dis")]) for row in reference_datasets)
    expected = {row for row in rows if row[-1] in ("in", "out", "inconsistent")}
    assert {(each.dataset, each.variant or "", "".join(each.cfac), each.role) for each in study.datasets} == expected
    assert study.model == type(study.model)().with_defaults(fits_pdfs=True)


def test_the_unseen_card_fits_the_data_of_nnpdfs_closure_runcard_with_its_shares(reference):
    runcard = yaml.safe_load((reference / "runcards/NNPDF40_closure_test.yml").read_text())
    expected = {catalogue.renamed(each["dataset"])["dataset"]: each["frac"] for each in runcard["dataset_inputs"]}
    study = read_study(find_card("unseen"))
    fitted = {entry.dataset: study.frac_of(entry) for entry in study.in_sample}
    in_both = fitted.keys() & expected.keys()  # nnpdf-data has renamed or split the others
    assert len(in_both) == 29
    assert {name: fitted[name] for name in in_both} == {name: expected[name] for name in in_both}
    of_jets_and_atlas_w_and_z = [frac for name, frac in fitted.items() if "1JET_7TEV" in name or "46FB_CC" in name]
    assert of_jets_and_atlas_w_and_z == [0.5] * 4
    assert study.model == type(study.model)(frac=0.5).with_defaults(fits_pdfs=True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_card_is_the_same_however_it_is_saved(tmp_path, encoding):
    text = "# Q² in GeV²\r\nname:\N{NO-BREAK SPACE}Müller\r\ndatasets:\r\n  - {dataset: CMS_1JET_8TEV_PTY}\r\n"
    (tmp_path / "card.yaml").write_bytes(text.encode(encoding))
    assert read_study(tmp_path / "card.yaml").name == "Müller"
