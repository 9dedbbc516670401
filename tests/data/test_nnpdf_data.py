"""Every unpolarised dataset of nnpdf-data that has a theory, against its files and against validphys's cuts."""

import functools

import numpy as np
import pytest
import yaml

from multiclosure.card.data import Cuts, DatasetInput
from multiclosure.card.study import Study
from multiclosure.data import catalogue, cuts
from multiclosure.data.commondata import garbage_collection_paused, kept_rows, load_dataset
from multiclosure.data.covariance import Covariance
from multiclosure.data.measurement import Measurement, Source
from multiclosure.errors import StudyError
from multiclosure.theory import sources

FOLDERS = sorted(path.parent for path in catalogue.package().glob("commondata/*/metadata.yaml"))
UNCUT = cuts.Conditions(q2min=0, w2min=-1)
LHCB = "LHCB_Z0_13TEV_DIMUON-Y"


def variants_in(folder):
    """Yield each usable dataset and variant of a folder, with its files of uncertainties."""
    metadata = yaml.load((folder / "metadata.yaml").read_bytes(), yaml.CBaseLoader)
    for observable in metadata["implemented_observables"]:
        name = f"{metadata['setname']}_{observable['observable_name']}"
        is_polarised = "POL" in observable["process_type"] or name.startswith(("STAR", "PHENIX"))
        for variant, changes in ({None: {}} | (observable.get("variants") or {})).items():
            about = observable | changes
            if "theory" in about and about.get("data_uncertainties") and not is_polarised:
                yield name, variant, about["data_uncertainties"]


def covariance_from(files):
    """The covariance of parsed files of uncertainties. Each source adds its outer product, or only its diagonal."""
    total = 0
    for content in files:
        defined = list(content["definitions"])
        rows = []
        for row in content["bins"]:
            only_defined = [name for name in defined if name not in row]
            only_in_row = [name for name in row if name not in content["definitions"]]
            aliases = dict(zip(only_defined, only_in_row, strict=True))
            rows.append([float(row[aliases.get(key, key)]) for key in defined])
        sizes = np.array(rows)
        kinds = np.array([definition["type"] for definition in content["definitions"].values()])
        alone = np.isin(kinds, ["UNCORR", "THEORYUNCORR"])
        together = sizes[:, ~alone & (kinds != "SKIP")]
        total = total + np.diag((sizes[:, alone] ** 2).sum(axis=1)) + together @ together.T
    return total


@garbage_collection_paused()
def test_every_dataset_and_variant_has_the_covariance_of_its_files(monkeypatch):
    # Parsing 80 MB of YAML takes most of the time, so the reader and this test share the parsed text.
    parsed = functools.lru_cache(maxsize=12)(catalogue.read_yaml)
    monkeypatch.setattr(catalogue, "read_yaml", parsed)
    checked = 0
    for folder in FOLDERS:
        for name, variant, files in variants_in(folder):
            entry = DatasetInput(dataset=name, variant=variant, nnpdf_cuts=False)
            catalogue.require_unpolarised(entry)
            found = Covariance.of([load_dataset(entry, UNCUT)]).matrix()
            expected = covariance_from(parsed(folder / file) for file in files)
            assert np.allclose(found, expected, rtol=1e-9, atol=1e-12 * expected.max()), entry
            checked += 1
    assert checked > 300


def test_uncertainties_listed_in_another_order_are_matched_by_name():
    jets = load_dataset(DatasetInput(dataset="CMS_1JET_8TEV_PTY"))
    luminosity = jets.sizes[:, jets.systematics()["CMSLUMI12"]]
    assert np.median(luminosity / jets.values) == pytest.approx(0.026, abs=5e-4)
    jets = load_dataset(DatasetInput(dataset="CMS_1JET_7TEV_R07-PTY"))
    first_bin = {source.name: size for source, size in zip(jets.sources, jets.sizes[0], strict=True)}
    assert (first_bin["stat"], first_bin["sys"]) == pytest.approx((37.79, 176.55), abs=0.005)


def test_variants_are_applied_in_turn():
    def about(variant):
        return catalogue.metadata(DatasetInput(dataset="ATLAS_1JET_8TEV_R06_PTY", variant=variant))

    both = about(["legacy_theory", "decorrelated"])
    assert both["theory"] == about("legacy_theory")["theory"] != about(None)["theory"]
    assert (
        both["data_uncertainties"] == about("decorrelated")["data_uncertainties"] != about(None)["data_uncertainties"]
    )


def test_a_shared_name_means_the_same_in_any_column():
    def dataset(name, types):
        sources = tuple(Source(f"s{k}", "ADD", kind) for k, kind in enumerate(types))
        return Measurement(name, np.arange(1), np.ones(1), sources, np.ones((1, len(types))), np.ones((1, 3)))

    first = dataset("first", ["UNCORR", "SCALE", "SCALE"])
    for types in ["UNCORR", "SCALE", "SCALE"], ["SCALE", "SCALE", "UNCORR"], ["SCALE", "UNCORR", "SCALE"]:
        assert Covariance.of([first, dataset("second", types)]).matrix().tolist() == [[3, 2], [2, 3]]


@pytest.mark.parametrize(
    ("name", "at_nlo", "at_nnlo"),
    [
        (cuts.CHARM, 47, 37),
        ("CMS_Z0_7TEV_DIMUON_2D", 88, 110),
        ("ATLAS_Z0_7TEV_LOMASS_M", 4, 6),
        (LHCB, 18, 16),
        ("D0_WPWM_1P96TEV_ASY", 10, 9),
        ("CMS_TTBAR_13TEV_LJ_DIF_YT-NORM", 10, 10),
        ("H1_1JET_319GEV_290PB-1_DIF_PTQ2", 37, 37),
    ],
)
def test_cuts_follow_the_order_of_the_theory(name, at_nlo, at_nnlo):
    def count(of_study, **keys):
        return len(kept_rows(DatasetInput(dataset=name), cuts.Conditions.of(Cuts(**keys), of_study)))

    assert count(40_000_001) == count("some/theory_40000001") == count("my_tables", theory=40_000_001) == at_nlo
    assert count(40_000_000) == count("builtin") == at_nnlo


def test_the_truth_of_another_order_has_the_cuts_of_the_fit():
    for theory, truth, count in (40_000_001, 40_000_000, 18), ("builtin", 40_000_001, 16):
        study = Study(name="a", theory=theory, truth={"theory": truth}, datasets=[{"dataset": LHCB}])
        assert len(kept_rows(study.datasets[0], sources.theory_of(study).truth_theory.conditions)) == count


def test_a_card_lifts_cuts_and_drops_rows():
    assert kept_rows(DatasetInput(dataset=LHCB, nnpdf_cuts=False)).tolist() == list(range(18))
    assert kept_rows(DatasetInput(dataset=LHCB, drop=[17, 3])).tolist() == [2, *range(4, 17)]
    with pytest.raises(StudyError, match="has no row 18"):
        kept_rows(DatasetInput(dataset=LHCB, drop=[18]))


@pytest.mark.parametrize(("entry", "card"), [({"nnpdf_cuts": False}, {}), ({}, {"cuts": {"theory": 40_000_001}})])
def test_rows_that_the_builtin_theory_lacks_are_refused(entry, card):
    study = Study(name="a", datasets=[{"dataset": LHCB, **entry}], **card)
    with pytest.raises(StudyError, match=f"keeps row 0 of {LHCB}"):
        sources.theory_of(study).fingerprint(study.datasets)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("HERACOMBNCEP920", "old name of HERA_NC_318GEV_EP-SIGMARED, with the variant legacy"),
        ("E143_NC_NOTFIXED_EP_G1", "is polarised"),
        ("STAR_WMWP_510GEV_WP-AL", "is polarised"),
        ("H1_1JET_319GEV_290PB-1_DIF_HIGH-PTQ2-NORM", "names no FK tables"),
    ],
)
def test_a_dataset_that_cannot_be_used_is_refused_with_the_reason(name, message):
    with pytest.raises(StudyError, match=message):
        catalogue.check_names(Study(name="a", datasets=[{"dataset": name}]))
