"""Draw a view's figures and report, and show the view in the study's folder."""

import json

import pandas as pd

from multiclosure import files, products, provenance
from multiclosure.jobs import copies
from multiclosure.storage import parquet
from multiclosure.storage.layout import Layout


def _tables(layout: Layout) -> dict[str, pd.DataFrame]:
    return {name: parquet.read(layout.view / "tables" / f"{name}.parquet").to_pandas() for name in layout.tables}


def draw_figures(layout: Layout) -> None:
    from multiclosure.report import figures

    tables = _tables(layout)
    for name in products.chosen(products.FIGURES, layout.card):
        for suffix, content in figures.render(name, layout.card, tables).items():
            files.write(layout.view / "figures" / f"{name}.{suffix}", content)


def write_report(layout: Layout) -> None:
    from multiclosure.report import page, summaries, typeset

    images = {
        name: (layout.view / "figures" / f"{name}.png").read_bytes()
        for name in products.chosen(products.FIGURES, layout.card)
    }
    tables = _tables(layout)
    shown = {
        name: summaries.SUMMARIES[name](layout.card, tables)
        for name in products.chosen(products.SUMMARIES, layout.card)
    }
    for name, table in shown.items():
        files.write(layout.view / "latex" / f"{name}.tex", typeset.latex(table))
    notes = (parquet.notes(parquet.read(layout.summary(arm), ["fit"])) for arm in layout.arms)
    machines = sorted({machine for note in notes for machine in json.loads(note["provenance"])})
    made = {"key": layout.key, "fits": list(map(json.loads, machines)), "analysis": provenance.here()}
    files.write(layout.view / "provenance.json", json.dumps(made, indent=1))
    files.write(layout.view / "report.html", page.render(layout.card, tables, shown, images, made))


def publish(layout: Layout) -> None:
    """Copy the view out, in place of another view's products. Nothing that a user wrote there is lost."""
    left_alone = set()
    for name in products.files(None):
        if copies.is_edited(layout.root, name):
            if copies.edit_still_applies(layout, name):
                left_alone.add(name)
            else:
                copies.keep_edit(layout.root / name)
    for stamp in layout.root.glob(".shown-*"):
        stamp.unlink()
    for name in set(products.files(None)) - set(layout.products):
        (layout.root / name).unlink(missing_ok=True)
    for name in set(layout.products) - left_alone:
        files.write(layout.root / name, (layout.view / name).read_bytes())
    checksums = {name: copies.checksum(layout.view / name) for name in [*layout.products, "provenance.json"]}
    files.write(layout.stamp, json.dumps(checksums))
