import csv
import os
from pathlib import Path

import pytest

from multiclosure.card.reading import find_card
from multiclosure.card.study import read_study
from multiclosure.theory.sources import theory_of

ROOT = Path(__file__).parents[1]
SLOWEST = [
    "tests/test_keys.py",
    "tests/tables/test_closure.py",  # it needs no theory, and so does not wait while the other worker builds that
    "tests/test_reruns.py",
    "tests/test_manual.py",
    "tests/theory/test_builtin.py",
    "tests/data/test_nnpdf_data.py",
    "tests/test_workflow.py",
    "tests/test_cli.py",
    "tests/tables/test_models.py",
    "tests/tables/test_verdicts.py",
    "tests/test_library.py",
    "tests/test_exchange.py",
    "tests/test_plugins.py",
]


def pytest_collection_modifyitems(items):
    """Workers take whole files in this order. With the slowest first, they finish at about the same time."""
    places = {ROOT / name: place for place, name in enumerate(SLOWEST)}
    items.sort(key=lambda item: places.get(item.path, len(places)))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests build the theory anew, leave the user's files alone, and know of no server.

    The workers of one run share a cache. To keep it between runs, name a folder in MULTICLOSURE_TEST_CACHE.
    """
    home = tmp_path_factory.mktemp("home")
    (home / "nnprofile.yaml").write_text("theory_urls: []\nlhapdf_urls: []\nnnpdf_pdfs_urls: []\n")
    of_this_run = home.parents[1] if "PYTEST_XDIST_WORKER" in os.environ else home
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MULTICLOSURE_CACHE", os.environ.get("MULTICLOSURE_TEST_CACHE", str(of_this_run / "cache")))
        patch.setenv("MULTICLOSURE_DOWNLOADS", str(home / "downloads"))
        patch.setenv("NNPDF_PROFILE_PATH", str(home / "nnprofile.yaml"))
        yield


@pytest.fixture(scope="session")
def reference():
    folder = Path(os.environ.get("MULTICLOSURE_REFERENCE", ROOT.parent / "shared/reference")).resolve()
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"no reference data in {folder}; set MULTICLOSURE_REFERENCE")
    return folder


@pytest.fixture(scope="session")
def reference_datasets(reference):
    with (reference / "validphys/datasets.csv").open() as stream:
        return list(csv.DictReader(stream))


@pytest.fixture(scope="session")
def theory():
    """By name, the built-in forward map of each dataset and constraint set of the `dis` card, after cuts."""
    study = read_study(find_card("dis"))
    builtin = theory_of(study)
    return builtin.after_cuts([*study.datasets, *builtin.constraint_entries])


@pytest.fixture(scope="session")
def dis_inputs():
    """The problem of the in-sample datasets of the `dis` card."""
    study = read_study(find_card("dis"))
    return study.load_problem(study.in_sample)
