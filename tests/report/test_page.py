"""The page, its summaries, and the verdict in words."""

import dataclasses
import re

import pytest

from multiclosure.errors import StudyError
from multiclosure.report import catalogue, page, summaries, typeset, verdict

PROVENANCE = {"key": "abc123", "fits": [], "analysis": {}}


def render(card, tables, descriptions):
    images = dict.fromkeys(catalogue.figures(card, tables), b"")
    return page.render(card, tables, images, PROVENANCE, descriptions)


def test_a_closure_test_shows_all_that_it_has_and_links_to_each_section(card, closure_tables, descriptions):
    html = render(card, closure_tables, descriptions)
    assert sorted(re.findall('id="figure-(.*?)"', html)) == sorted(catalogue.figures(card, closure_tables))
    assert sorted(re.findall('id="table-(.*?)"', html)) == sorted(catalogue.summaries(card, closure_tables))
    sections = [
        "verdicts",
        "lhc",
        "setup",
        "theory",
        "estimators",
        "datasets",
        "model",
        "residuals",
        "blame",
        "fits",
        "made",
    ]
    assert re.findall('<h2 id="(.*?)"', html) == re.findall('href="#(.*?)"', html) == sections
    assert "Training lasts at most 700 epochs" in html
    assert "a linear fit of all points, with a flat prior." in html


def test_a_diagnosis_has_sections_of_its_own(diagnosis_card, diagnosis_tables, descriptions):
    html = render(diagnosis_card, diagnosis_tables, descriptions)
    found = re.findall('<(?:h2|figure) id="(.*?)"', html)
    assert found[:3] == ["ranking", "figure-significance", "residuals"]
    assert found[6:10] == ["sizes", "figure-limits", "figure-abc", "figure-removals"]
    assert html.count("What a flag means") == 1


def test_descriptions_stay_text_and_only_alpha_s_gets_a_subscript(card, closure_tables, descriptions):
    words = "<b>{{ 6 * 7 }}</b> in my_file.csv at order α_s"
    fields = dict.fromkeys(["model", "theory", "truth", "prior", "card_text"], words)
    html = render(card, closure_tables, dataclasses.replace(descriptions, **fields))
    assert "<b>" not in html
    escaped = "&lt;b&gt;{{ 6 * 7 }}&lt;/b&gt; in my_file.csv at order α"
    assert html.count(escaped) == 6  # the prior is in two captions
    assert html.count(f"{escaped}<sub>s</sub>") == 3


def test_the_ranking_has_a_column_for_a_plug_in_test(diagnosis_card, diagnosis_tables, descriptions):
    table = summaries.make("ranking", diagnosis_card, diagnosis_tables)
    column = table.headings.index("p, my_test")
    assert [row[column] for row in table.rows] == ["0.012", "0.5"]
    assert r"p, my\_test & n\textsubscript{$\sigma$}" in typeset.latex(table)
    assert "<th>p, my_test</th>" in render(diagnosis_card, diagnosis_tables, descriptions)


def test_the_detections_have_a_row_for_a_plug_in_test(card, closure_tables):
    table = summaries.make("detection", card, closure_tables)
    assert [row[:2] for row in table.rows] == [["faulty", "C3, calibrated"], ["faulty", "my_test"]]


@pytest.mark.parametrize(
    ("lam", "finding"),
    [(0.0, "too small:"), (1.0, "too small in places, although in total")],
    ids=["the total fails", "only a dataset fails"],
)
def test_the_verdict_in_one_sentence(closure_tables, lam, finding):
    tables = {name: closure_tables[name] for name in ("verdicts", "checks")}
    expected = f"The uncertainties are {finding} the true errors are 1.50 ± 0.10 times as large."
    assert verdict.sentence(lam, tables) == expected


def test_a_lambda_without_a_verdict_is_refused(closure_tables):
    with pytest.raises(StudyError, match=r"no verdict at λ = 0\.5\. The study has one at λ = 1, 0\."):
        verdict.sentence(0.5, closure_tables)
