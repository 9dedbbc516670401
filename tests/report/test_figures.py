"""Figures as files, and in a notebook."""

import io

import matplotlib as mpl
import pandas as pd
import pytest

from multiclosure.report import figures

PNG_SIGNATURE = b"\x89PNG"


def test_a_figure_comes_with_its_numbers_and_is_the_same_every_time(card, closure_tables):
    files = figures.render("history", card, closure_tables)
    assert (files["png"][:4], files["pdf"][:4]) == (PNG_SIGNATURE, b"%PDF")
    pd.testing.assert_frame_equal(pd.read_csv(io.BytesIO(files["csv"])), closure_tables["history"])
    assert figures.render("history", card, closure_tables) == files


def test_a_drawn_figure_shows_itself_and_keeps_its_style_without_global_state(card, closure_tables):
    settings = mpl.rcParams.copy()
    figure = figures.draw("history", card, closure_tables)
    saved = io.BytesIO()
    figure.savefig(saved, format="png")
    assert saved.getvalue() == figures.render("history", card, closure_tables)["png"]
    assert figure._repr_png_().startswith(PNG_SIGNATURE)
    assert figure.canvas.manager is None  # pyplot gives each of its figures one
    assert mpl.rcParams.copy() == settings


@pytest.mark.parametrize("name", ["power", "roc"])
def test_any_number_of_plug_in_tests_are_drawn_under_their_own_names(card, closure_tables, name):
    rates = closure_tables[name]
    tests = ["my_test", "second", "third", "in $ and $"]
    tables = {name: pd.concat([rates[rates["test"] == "C3"].assign(test=test) for test in ["C3", *tests]])}
    figure = figures.draw(name, card, tables)
    curves = [curve.get_label() for curve in figure.axes[0].containers]
    assert curves == ["C3, calibrated", "my_test", "second", "third", r"in \$ and \$"]
    assert set(curves) <= {text.get_text() for text in figure.legends[0].get_texts()}
