import shutil
import sys

import numpy as np
import pytest
from lhapdf_sets import write_set

from multiclosure.card.data import Truth
from multiclosure.card.reading import find_card
from multiclosure.card.study import read_study
from multiclosure.errors import StudyError
from multiclosure.theory import grid, lhapdf, locations, pdfs

NAME = "NNPDF40_nnlo_as_01180"


def test_a_member_matches_lhapdfs_own_values(reference):
    with np.load(reference / "validphys/predictions_inputs.npz") as archive:
        x, expected = (archive["NMC_NC_EM_P_F2/x"], archive[f"NMC_NC_EM_P_F2/{NAME}/1"][[1, 2, 3, 4, 5, 9, 10, 11]])
    member = pdfs.load_truth(Truth(lhapdf=str(reference / NAME), member=1))
    assert member @ grid.interpolation(x).T == pytest.approx(expected, abs=2e-3)


def test_a_set_is_found_by_name_and_has_only_the_members_that_are_there(reference, monkeypatch):
    monkeypatch.setenv("LHAPDF_DATA_PATH", str(reference))
    assert list(pdfs.members(NAME)) == [0, 1, 2]
    with pytest.raises(StudyError, match="no member 3: it holds 3, from 0 to 2"):
        pdfs.load_truth(Truth(lhapdf=NAME, member=3))
    with pytest.raises(StudyError, match=f"Did you mean '{NAME}'"):
        pdfs.members(NAME[:-1])


@pytest.mark.parametrize("share", [0.0, 0.2])
def test_a_truncated_member_is_named(reference, tmp_path, share):
    folder = shutil.copytree(reference / NAME, tmp_path / NAME, copy_function=shutil.copyfile)
    path = pdfs.members(str(folder))[1]
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(StudyError, match=path.name):
        lhapdf.read(list(pdfs.members(str(folder)).values()))


def test_a_set_needs_no_index(reference, tmp_path):
    folder = shutil.copytree(reference / NAME, tmp_path / NAME, copy_function=shutil.copyfile)
    info = folder / f"{NAME}.info"
    info.write_text("".join(line for line in info.read_text().splitlines(True) if not line.startswith("Set")))
    without, whole = (pdfs.load_truth(Truth(lhapdf=str(path))) for path in (folder, reference / NAME))
    assert np.array_equal(without, whole)


def small_set(folder, replicas=2):
    """Member k is k times the built-in truth."""
    write_set(folder, [member * pdfs.builtin_truth() for member in range(1, replicas + 1)])
    return folder


def add_to_info(folder, text):
    with (folder / f"{folder.name}.info").open("a") as info:
        info.write(text + "\n")


@pytest.mark.parametrize("variable", ["LHAPDF_DATA_PATH", "LHAPATH"])
@pytest.mark.parametrize("name", ["007", "1.10", "1e5", "α, β"])
def test_a_set_is_found_on_a_relative_path_under_its_name_as_typed(tmp_path, monkeypatch, variable, name):
    small_set(tmp_path / "sets" / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LHAPDF_DATA_PATH", raising=False)
    monkeypatch.setenv(variable, "nowhere:sets")
    (tmp_path / "card.yaml").write_text(
        f"name: a\ndatasets: [{{dataset: NMC_NC_NOTFIXED_EM-F2}}]\ntruth:\n  lhapdf: {name}\n", encoding="utf-8"
    )
    truth = read_study(find_card("card.yaml")).truth
    assert pdfs.member_file(truth) == tmp_path / "sets" / name / f"{name}_0001.dat"
    assert pdfs.load_truth(truth) == pytest.approx(pdfs.builtin_truth(), rel=1e-6, abs=1e-6)


def test_sets_are_looked_for_in_lhapdfs_order(tmp_path, monkeypatch):
    first, second, old, installed = (small_set(tmp_path / parent / "S") for parent in ("a", "b", "c", "share/LHAPDF"))
    (tmp_path / "empty/S").mkdir(parents=True)
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setenv("LHAPATH", str(old.parent))
    monkeypatch.setenv("LHAPDF_DATA_PATH", f"{tmp_path / 'empty'}:{first.parent}:{second.parent}")
    assert locations.set_folder("S") == first
    monkeypatch.setenv("LHAPDF_DATA_PATH", "")
    assert locations.set_folder("S") == installed
    monkeypatch.setenv("LHAPDF_DATA_PATH", f"{tmp_path / 'empty'}::")
    with pytest.raises(locations.NotHereError):
        locations.set_folder("S")


def test_a_set_may_be_a_link_to_a_folder_of_another_name(tmp_path):
    (tmp_path / "S").symlink_to(small_set(tmp_path / "store/S").rename(tmp_path / "store/version2"))
    assert [path.name for path in pdfs.error_set(str(tmp_path / "S")).files] == ["S_0001.dat", "S_0002.dat"]


@pytest.mark.parametrize(
    ("keys", "count"),
    [
        ("ErrorType: Replicas", 7),
        ("ErrorType: replicas+as", 5),
        ("ErrorType: 'replicas+as+$mb'", 4),
        ("ErrorType: replicas+mur*muf", 3),
        ("NumMembers: 5", 4),
        ("NumMembers: 103\nErrorType: replicas+as", 7),
        ("NumMembers:\nErrorType: replicas+as", 5),
    ],
)
def test_only_the_replicas_of_a_set_count_as_such(tmp_path, keys, count):
    add_to_info(folder := small_set(tmp_path / "S", replicas=7), keys)
    assert pdfs.error_set(str(folder)).files == [folder / f"S_{member:04}.dat" for member in range(1, count + 1)]


@pytest.mark.parametrize(
    ("keys", "reason"),
    [("ErrorType: unknown", "has the ErrorType 'unknown"), ("NumMembers: 2", "counts only the members below 2")],
)
def test_a_set_without_replicas_is_refused_as_a_fit(tmp_path, keys, reason):
    add_to_info(folder := small_set(tmp_path / "S"), keys)
    with pytest.raises(StudyError, match=reason):
        pdfs.error_set(str(folder))


def test_compressed_members_are_named_as_the_cause(tmp_path):
    for member in list(small_set(tmp_path / "S").glob("*.dat")):
        member.rename(f"{member}.gz")
    with pytest.raises(StudyError, match="no compressed members"):
        pdfs.members(str(tmp_path / "S"))
