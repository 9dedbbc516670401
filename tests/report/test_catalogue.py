"""Which figures and summaries a study has, and that each is made from only the tables that it declares."""

import subprocess
import sys
from collections.abc import Mapping

import pytest

from multiclosure.errors import StudyError
from multiclosure.report import catalogue, figures, summaries


class WatchedTables(Mapping):
    """Tables that record which of them are asked for."""

    def __init__(self, tables):
        self.tables = tables
        self.read = set()

    def __getitem__(self, name):
        self.read.add(name)
        return self.tables[name]

    def __iter__(self):
        return iter(self.tables)

    def __len__(self):
        return len(self.tables)


@pytest.mark.parametrize("entry", catalogue.CONTENTS, ids=lambda entry: entry.name)
def test_each_entry_is_made_from_the_tables_that_it_declares(
    entry, card, diagnosis_card, closure_tables, diagnosis_tables, repair_tables, parameters_table
):
    if "diagnosis" in entry.needs or entry.name in ("fitted_parameters", "fitted_luminosities"):
        card = diagnosis_card
    tables = WatchedTables(diagnosis_tables | closure_tables | repair_tables | {"parameters": parameters_table})
    if entry.kind == "figure":
        assert any(panel.has_data() for panel in figures.draw(entry.name, card, tables).axes)
    else:
        table = summaries.make(entry.name, card, tables)
        assert {len(row) for row in table.rows} == {len(table.headings)}
    assert set(entry.needs) <= tables.read <= {*entry.needs, *entry.optional}


def test_a_study_of_parameters_has_no_figure_of_pdfs_or_of_training(card):
    tables = [
        "verdicts",
        "checks",
        "pulls",
        "faults",
        "estimators",
        "universes",
        "variances",
        "deltas",
        "conditioning",
        "points",
        "ellipses",
    ]
    tables += ["parameters", "replicas"]
    expected = "estimators deltas bias_variance datasets ellipses parameters n_sigma spreads conditioning"
    assert catalogue.figures(card, tables) == expected.split()
    assert catalogue.summaries(card, tables) == ["faithfulness", "setup", "totals", "bias", "quantiles", "training"]


def test_a_diagnosis_has_nothing_that_needs_a_truth(diagnosis_card, diagnosis_tables):
    expected = ["residuals", "bins", "nuisances", "significance", "limits", "abc", "removals", "fits", "history"]
    assert catalogue.figures(diagnosis_card, diagnosis_tables) == expected
    assert catalogue.summaries(diagnosis_card, diagnosis_tables) == ["chi2", "ranking", "sizes", "training"]


def test_distances_need_two_lambdas(card):
    assert "distances" in catalogue.figures(card, ["pdfs"])
    assert "distances" not in catalogue.figures(card.model_copy(update={"lambdas": (1.0,)}), ["pdfs"])


@pytest.mark.parametrize(
    ("name", "message"),
    [("delta", "no figure called 'delta'. Did you mean 'deltas'"), ("pdfs", "does not apply .* which has: ellipses")],
)
def test_a_figure_that_the_study_lacks_is_refused(card, closure_tables, name, message):
    with pytest.raises(StudyError, match=message):
        figures.draw(name, card, {"ellipses": closure_tables["ellipses"]})


def test_the_catalogue_and_the_estimators_load_neither_pandas_nor_matplotlib():
    program = """
import sys
import multiclosure.report.catalogue
print(sorted({"numpy", "pydantic"} & set(sys.modules)))
import multiclosure.estimators
print(sorted({"pandas", "matplotlib"} & set(sys.modules)))
"""
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert loaded.split() == ["[]", "[]"]
