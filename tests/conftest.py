import csv
import os
from pathlib import Path

import pytest

from multiclosure.data import catalogue
from multiclosure.jobs.inputs import Inputs
from multiclosure.study import find_card, read_study
from multiclosure.theory import pdfs
from multiclosure.theory.builtin import tables

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests build the theory anew, and leave the user's cache alone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MULTICLOSURE_CACHE", str(tmp_path_factory.mktemp("cache")))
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
        return [row for row in csv.DictReader(stream) if row["dis"] != "absent"]


@pytest.fixture(scope="session")
def theory():
    return tables.load()


@pytest.fixture(scope="session")
def dis_inputs(theory):
    """The in-sample part of the `dis` card."""
    study = read_study(find_card("dis"))
    return Inputs.assemble(study.in_sample, catalogue.constraints(study), theory, pdfs.builtin_truth())
