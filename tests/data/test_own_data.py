"""A user's own measurement or uncertainties, and the choice of what λ multiplies."""

import numpy as np
import pytest
import yaml
from own_data import uncertainties, write_dataset, write_table
from studies import HERA, QUICK, SLAC, Workspace
from typer_app import invoke

from multiclosure.card.data import DatasetInput
from multiclosure.closure.inconsistency import scaling_masks
from multiclosure.data.commondata import load_dataset
from multiclosure.data.covariance import Covariance
from multiclosure.errors import StudyError


@pytest.fixture
def folder(tmp_path):
    return write_dataset(tmp_path, 3, {"FK_tables": [["T"]]})


def load(folder):
    return load_dataset(DatasetInput(dataset="MY_SET_OBS", folder=str(folder)))


def test_sources_match_by_name_and_an_edit_is_noticed(folder):
    assert load(folder).sizes.tolist() == [[0.1, 0, 0.05], [0.1, 0.01, 0.05], [0.1, 0.02, 0.05]]
    content = uncertainties(3, stat=0.2)
    content["bins"][1] = dict(reversed(content["bins"][1].items()))
    (folder / "unc.yaml").write_text(yaml.safe_dump(content, sort_keys=False), encoding="utf-8-sig", newline="\r\n")
    assert load(folder).sizes[1].tolist() == [0.2, 0.01, 0.05]


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("unc", "scale: 0.01", "skale: 0.01", "'scale' is in only one of the definitions and bin 1"),
        ("unc", "scale: 0.01", "scale: 0,01", "0,01"),
        ("unc", "scale: 0.01", "scale: nan", "not finite"),
        ("unc", "MULT", "Mult", "must be ADD or MULT"),
        ("unc", "UNCORR", "uncorr", "write UNCORR"),
        ("unc", "definitions", "defs", "lacks the key 'definitions'"),
        ("data", "- 3.0", "", "has 2 bins, and the dataset's ndata is 3"),
        ("kin", "bins:", "bins: [", "not valid YAML"),
        ("metadata", "name: OBS", "name: OBZ", "Did you mean 'MY_SET_OBZ'"),
        ("metadata", "ndata", "points", "lacks the key 'ndata'"),
    ],
)
def test_a_bad_file_is_named(folder, name, old, new, message):
    path = folder / f"{name}.yaml"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(StudyError, match=message) as caught:
        load(folder)
    assert path.name in str(caught.value)


def test_the_key_follows_the_content_of_own_files_and_not_their_folder(tmp_path, folder):
    write_table(folder / "T", np.ones((3, 2, 2)), [0.1, 0.2])
    study = Workspace(tmp_path).write(QUICK, theory=".", datasets=[{"dataset": "MY_SET_OBS", "folder": folder.name}])
    keys = [study.layout().key]
    folder = folder.rename(tmp_path / "moved")
    study.write(QUICK, theory=".", datasets=[{"dataset": "MY_SET_OBS", "folder": "moved"}])
    assert study.layout().key == keys[0]
    write_table(folder / "T", 2 * np.ones((3, 2, 2)), [0.1, 0.2])
    keys.append(study.layout().key)
    (folder / "unc.yaml").write_text(yaml.safe_dump(uncertainties(3, stat=0.2)))
    assert len({*keys, study.layout().key}) == 3


def test_replaced_uncertainties_and_the_list_of_systematics(tmp_path):
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(uncertainties(211)))
    choice = {"systematics": ["MY_LUMI"]}
    entry = {"dataset": SLAC, "uncertainties": ["mine.yaml"], "role": "inconsistent", "inconsistency": choice}
    printed = invoke(Workspace(tmp_path).write(QUICK, datasets=[entry]), "check", "--systematics")
    lines = [line.split() for line in printed.splitlines()]
    (lumi,) = [line for line in lines if line[:1] == ["MY_LUMI"]]
    (scale,) = [line for line in lines if line[:1] == ["scale"]]
    assert (lumi[1], lumi[3:], scale[1], scale[3:]) == ("MULT", ["33", "points"], "ADD", [])


@pytest.mark.parametrize("shared", ["own", "everywhere"])
def test_lambda_multiplies_only_what_is_chosen(shared):
    entries = [DatasetInput(dataset=name, variant="legacy") for name in (HERA, "HERA_CC_318GEV_EP-SIGMARED", SLAC)]
    measurements = [load_dataset(entry) for entry in entries]
    neutral, charged, _ = measurements
    name = list(neutral.systematics())[5]
    choice = {"systematics": [name], "points": neutral.index[:10].tolist(), "shared": shared}
    entries[0] = DatasetInput(dataset=HERA, role="inconsistent", inconsistency=choice)
    whole = Covariance.of(measurements)
    in_hera = [measurement.sizes[:, measurement.systematics()[name]] for measurement in (neutral, charged)]
    shift = np.concatenate([*in_hera, np.zeros(33)])
    factor = np.repeat([0.3, 1, 0.3 if shared == "everywhere" else 1, 1], [10, 60, 39, 33])
    expected = whole.matrix() - np.outer(shift, shift) + np.outer(factor * shift, factor * shift)
    rescaled = whole.rescaled(0.3, scaling_masks(entries, measurements))
    assert rescaled.matrix() == pytest.approx(expected, rel=1e-9, abs=1e-18)


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"systematics": ["HC_delta1"]}, "Did you mean"),
        ({"points": [0]}, "no point 0"),
        ({"treatments": ["ADD"]}, "of the kind chosen"),
    ],
)
def test_a_choice_that_selects_nothing_is_refused(choice, message):
    entry = DatasetInput(dataset=HERA, variant="legacy", role="inconsistent", inconsistency=choice)
    with pytest.raises(StudyError, match=message):
        scaling_masks([entry], [load_dataset(entry)])
