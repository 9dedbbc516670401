"""The `multiclosure` command. Each command imports what it needs, so that the others start quickly."""

import json
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from multiclosure import files
from multiclosure.card.sections import parse_changes
from multiclosure.card.study import Study, find_card, paths_in, read_study
from multiclosure.errors import StudyError
from multiclosure.storage.layout import SHARE, Layout, views_on_show

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

Card = Annotated[str, typer.Argument(metavar="STUDY", help="A card's path, or a shipped card's name, such as demo.")]
Results = Annotated[Path, typer.Option(metavar="DIR", help="The folder that holds each study's results.")]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Replace a value of the card, as in model.epochs=5000."),
]
Cores = Annotated[int | None, typer.Option(min=1, metavar="N", help="Cores to use.  [default: all]")]
Passed = Annotated[list[str] | None, typer.Argument(metavar="[-- SNAKEMAKE OPTIONS]")]
Out = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the whole table: .csv or .parquet.")]
RESULTS = Path("results")


def _show_version(wanted: bool) -> None:
    if wanted:
        print("multiclosure", version("multiclosure"))
        raise typer.Exit


@app.callback()
def about(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Closure tests that show whether PDF uncertainties can be trusted, and which dataset is to blame."""


@app.command()
def run(
    study: Card, options: Passed = None, cores: Cores = None, results: Results = RESULTS, changes: Changes = None
) -> None:
    """Fit what is missing, and write the study's tables, figures and report."""
    from multiclosure.jobs import control
    from multiclosure.jobs.prepare import check_data

    dry = not {"-n", "--dry-run", "--dryrun"}.isdisjoint(options or ())
    # Here a mistake is one line, with none of Snakemake's around it.
    check_data(_layout(study, changes, results, download=not dry, planning_only=dry))
    request = {"card": str(find_card(study).resolve()), "results": str(results), "set": changes or []}
    os.environ[control.REQUEST] = json.dumps(request)
    command = [sys.executable, "-m", "snakemake", "--quiet", "rules", "host", "--snakefile", str(SHARE / "Snakefile")]
    command += ["--workflow-profile", str(SHARE / "profiles/default")]  # not that of some other workflow here
    os.execv(sys.executable, [*command, "--cores", str(cores or "all"), *(options or [])])


@app.command()
def diagnose(
    study: Card, options: Passed = None, cores: Cores = None, results: Results = RESULTS, changes: Changes = None
) -> None:
    """Fit the card's measured data, and rank its datasets by how inconsistent they are."""
    run(study, options, cores, results, [*(changes or ()), "truth=measured"])


@app.command()
def forecast(study: Card, out: Out = None, changes: Changes = None) -> None:
    """Show the estimators that a linear model expects against λ, in closed form. Nothing is fitted."""
    from multiclosure.commands import forecast

    forecast.forecast(_layout(study, changes, RESULTS, download=True, writes=[out]), out, _console())


@app.command()
def likelihood(study: Card, out: Out = None, changes: Changes = None) -> None:
    """Run the likelihood tests on the study's universes, and show their power. Nothing is fitted."""
    from multiclosure.commands import forecast

    forecast.likelihood(_layout(study, changes, RESULTS, download=True, writes=[out]), out, _console())


@app.command()
def compare(
    first: Annotated[
        str, typer.Argument(metavar="A", help="A finished study: its folder, its card, or a shipped name.")
    ],
    second: Annotated[str, typer.Argument(metavar="B", help="Another.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Also write the tables and a figure here.")] = None,
    results: Results = RESULTS,
    changes: Changes = None,
) -> None:
    """Show two studies side by side, with errors that use the pairing of their universes."""
    from multiclosure.commands import compare

    if _is_folder(first) and _is_folder(second):
        _refuse_changes(changes)
    writes = [out / name for name in compare.WRITTEN] if out else []
    a, b = (_finished(each, changes, results, writes) for each in (first, second))
    compare.compare(a, b, out, _console())


@app.command()
def check(
    study: Card,
    systematics: Annotated[bool, typer.Option("--systematics", help="List those of every dataset.")] = False,
    results: Results = RESULTS,
    changes: Changes = None,
) -> None:
    """Validate a card, and show its datasets, jobs and estimated cost. Nothing is fitted."""
    from multiclosure.commands import check

    check.check(_layout(study, changes, results, planning_only=True), _console(), systematics=systematics)


@app.command()
def predict(
    study: Card,
    pdf: Annotated[str, typer.Option(metavar="SET", help="An LHAPDF set's name or folder. It is read at Q0.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The table to write: .csv or .parquet.")],
    changes: Changes = None,
) -> None:
    """Predict the study's datasets for every member of a PDF set."""
    from multiclosure.commands import output, predict
    from multiclosure.jobs.resolve import named_files

    card = _study(study, changes)
    output.protect_inputs([out], [find_card(study), *named_files(card)])
    predict.predict(card, pdf, out)


@app.command()
def benchmark(
    study: Card,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write inputs for the CUDA tests.")] = None,
    changes: Changes = None,
) -> None:
    """Time the study's training step on one core."""
    # The numerical libraries read these when they are first imported.
    for library in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[library] = "1"
    from multiclosure.commands import benchmark

    figures = benchmark.benchmark(_layout(study, changes, RESULTS, download=True, writes=[save]), save)
    print(json.dumps(figures) if as_json else "\n".join(f"{key}: {value}" for key, value in figures.items()))


@app.command()
def status(study: Card, results: Results = RESULTS, changes: Changes = None) -> None:
    """Show the fits that are done, vetoed and missing, the time used and left, and the jobs that failed."""
    from multiclosure.commands import status

    status.status(_layout(study, changes, results), _console())


@app.command()
def clean(
    study: Card,
    delete: Annotated[bool, typer.Option("--delete", help="Delete what is listed, for good.")] = False,
    results: Results = RESULTS,
    changes: Changes = None,
) -> None:
    """List the results that the card no longer uses."""
    from multiclosure.commands import clean

    clean.clean(_layout(study, changes, results), find_card(study), _console(), delete=delete)


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Write a working folder, with a Snakefile, the shipped cards and the profiles."""
    from multiclosure.commands import init

    init.init(folder, _console())


@app.command("import")
def import_runcard(
    runcard: Annotated[Path, typer.Argument(metavar="RUNCARD")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the card here, and not to the screen.")
    ] = None,
) -> None:
    """Turn an n3fit runcard into a card, and name each setting that the card cannot honour."""
    from multiclosure.commands import runcards

    runcards.convert(runcard, out)


@app.command()
def export(
    study: Annotated[str, typer.Argument(metavar="STUDY", help="A card, or the folder of a finished study.")],
    fit: Annotated[int, typer.Option(min=0, metavar="N", help="The fit, counted from 0.")] = 0,
    lam: Annotated[float | None, typer.Option("--lambda", metavar="λ", help="[default: the card's first]")] = None,
    weighted: Annotated[str | None, typer.Option(metavar="DATASET", help="Take the refit with this weighted.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The LHAPDF set to write, named as DIR.")] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The level-1 data to write: .csv or .parquet.")
    ] = None,
    results: Results = RESULTS,
    changes: Changes = None,
) -> None:
    """Write a fit as an evolved LHAPDF set, or its universe's level-1 data, or both."""
    from multiclosure.commands import export

    if as_stored := _is_folder(study):
        _refuse_changes(changes)
        layout = _on_show(study, [out, data])
    else:
        layout = _layout(study, changes, results, download=True, writes=[out, data])
    export.export(layout, fit, lam, weighted, out, data, as_stored=as_stored)


def _study(study: str, changes: list[str] | None) -> Study:
    return read_study(find_card(study), parse_changes(changes or ()))


def _layout(
    study: str,
    changes: list[str] | None,
    results: Path,
    *,
    download: bool = False,
    planning_only: bool = False,
    writes: Sequence[Path | None] = (),
) -> Layout:
    """The place of a card's results. `writes` are the command's outputs, none of which may be an input."""
    from multiclosure.jobs import resolve

    card = _study(study, changes)
    if download:
        resolve.download(card)
    layout = resolve.resolve(card, results, planning_only=planning_only)
    if any(writes):
        from multiclosure.commands import output

        output.protect_inputs(writes, [find_card(study), *resolve.input_files(card)])
    return layout


def _is_folder(study: str) -> bool:
    """A folder with no results in it does not hide the shipped card of its name."""
    is_shipped = (SHARE / "config" / f"{study}.yaml").is_file()
    return Path(study).is_dir() and (bool(views_on_show(Path(study))) or not is_shipped)


def _refuse_changes(changes: list[str] | None) -> None:
    if changes:
        raise StudyError("--set changes a card, and does nothing to a folder of results.")


def _on_show(folder: str, writes: Sequence[Path | None]) -> Layout:
    from multiclosure.commands import output

    layout = Layout.on_show(Path(folder))
    output.protect_inputs(writes, paths_in(layout.card))
    return layout


def _finished(study: str, changes: list[str] | None, results: Path, writes: Sequence[Path]) -> Layout:
    """What a folder shows, or a card's own results, whichever card of that name ran last."""
    if _is_folder(study):
        return _on_show(study, writes)
    layout = _layout(study, changes, results, writes=writes)
    if not all((layout.view / "tables" / f"{name}.parquet").exists() for name in layout.tables):
        raise StudyError(
            f"{study} has no finished results as it is now, with this version of multiclosure. Run it first, or name "
            f"the folder {layout.root} for whatever ran there last."
        )
    return layout


def _console() -> Console:
    """Users' text stays text, and no name is cut to fit."""
    return Console(markup=False, highlight=False, emoji=False, width=200, soft_wrap=True)


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # for λ in an ASCII terminal
    try:
        app(prog_name="multiclosure")
    except (StudyError, OSError) as error:
        sys.exit(f"Error: {files.explain(error)}")
