"""The last job of a scan: read its studies' tables, and write its table, figure and report."""

from pathlib import Path

from multiclosure import files, hashing
from multiclosure.storage import parquet
from multiclosure.storage.layout import Layout
from multiclosure.workflow import control, scan


def write(folder: Path) -> None:
    import pyarrow as pa

    from multiclosure.estimators.scan import scan_table
    from multiclosure.report import scan as presentation
    from multiclosure.report import typeset
    from multiclosure.storage.results import results_of

    views = control.inherited_views()
    settings = scan.settings_of(control.request()["vary"])
    tables = {
        setting.name: results_of(Layout.load(Path(view))).tables for setting, view in zip(settings, views, strict=True)
    }
    values = {setting.name: setting.values for setting in settings}
    table = scan_table(tables, values)

    for earlier in folder.glob(".scanned-*"):
        earlier.unlink()
    schema = pa.Schema.from_pandas(table, preserve_index=False)
    parquet.write(folder / "scan.parquet", table, schema, made_from=hashing.digest([Path(view).name for view in views]))
    files.write(folder / "scan.csv", table.to_csv(index=False))
    files.write(folder / "scan.tex", typeset.latex(presentation.summary(table)))
    figure = presentation.render(table)
    for suffix, content in figure.items():
        files.write(folder / f"figure.{suffix}", content)
    files.write(folder / "report.html", presentation.page(folder.parents[1].name, table, figure["png"]))
    files.write(scan.stamp(folder, views), "")
