"""The arguments of every command. Each command imports what it needs, so that the others start quickly."""

import json
import os
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from multiclosure.errors import StudyError
from multiclosure.workflow.workers import ONE_THREAD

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
    from multiclosure.cli import run

    run.run(study, options or [], cores, results, changes or [])


@app.command()
def fit(
    study: Card, options: Passed = None, cores: Cores = None, results: Results = RESULTS, changes: Changes = None
) -> None:
    """Fit the card's measured data, and report χ², pulls and the fitted values. Nothing is tested or repaired."""
    plain = ["truth=measured", "lambdas=[1]", "flagging=null", "repair=false", "estimators={}"]
    run(study, options, cores, results, [*plain, *(changes or ())])


@app.command()
def diagnose(
    study: Card, options: Passed = None, cores: Cores = None, results: Results = RESULTS, changes: Changes = None
) -> None:
    """Fit the card's measured data, rank its datasets by how inconsistent they are, and repair them."""
    from multiclosure.cli import studies

    changes = [*(changes or ()), "truth=measured"]
    if studies.read(study, changes).flagging is None:
        raise StudyError("'flagging: null' leaves a diagnosis nothing to do. Leave it out, or use `multiclosure fit`.")
    run(study, options, cores, results, changes)


@app.command()
def scan(
    study: Card,
    varied: Annotated[
        list[str],
        typer.Option(
            "--vary",
            metavar="KEY=V1,V2,…",
            help="A key and its values, or whole settings as {KEY: V, …},{…}. Repeat it for all combinations.",
        ),
    ],
    options: Passed = None,
    cores: Cores = None,
    results: Results = RESULTS,
    changes: Changes = None,
) -> None:
    """Run the closure test for each value of a key, and name the most precise setting that is still faithful."""
    from multiclosure.cli import run

    run.run(study, options or [], cores, results, changes or [], varied)


@app.command()
def forecast(study: Card, out: Out = None, changes: Changes = None) -> None:
    """Show the estimators that a linear model expects against λ, in closed form. Nothing is fitted."""
    from multiclosure.cli import forecast, studies

    forecast.forecast(studies.of_card(study, changes, RESULTS, download=True, writes=[out]), out, _console())


@app.command()
def likelihood(study: Card, out: Out = None, changes: Changes = None) -> None:
    """Run the likelihood tests on the study's universes, and show their power. Nothing is fitted."""
    from multiclosure.cli import likelihood, studies

    likelihood.likelihood(studies.of_card(study, changes, RESULTS, download=True, writes=[out]), out, _console())


@app.command()
def compare(
    named: Annotated[
        list[str],
        typer.Argument(metavar="A B [C …]", help="Finished studies: their folders, their cards, or shipped names."),
    ],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Also write the tables and a figure here.")] = None,
    results: Results = RESULTS,
    changes: Changes = None,
) -> None:
    """Show closure tests side by side, or fits of measured data as before and after."""
    from multiclosure.cli import compare, studies

    if len(named) < 2:
        raise StudyError("A comparison needs at least two studies.")
    if all(studies.is_folder(study) for study in named):
        studies.refuse_changes(changes)
    writes = [out / name for name in compare.WRITTEN] if out else []
    layouts = [studies.finished(study, changes, results, writes) for study in named]
    compare.compare(layouts, out, _console())


@app.command()
def check(
    study: Card,
    datasets: Annotated[bool, typer.Option("--datasets", help="List them all, however many there are.")] = False,
    systematics: Annotated[bool, typer.Option("--systematics", help="List those of every dataset.")] = False,
    results: Results = RESULTS,
    changes: Changes = None,
) -> None:
    """Validate a card, and show its datasets, jobs and estimated cost. Nothing is fitted."""
    from multiclosure.cli import check, studies

    layout = studies.of_card(study, changes, results, planning_only=True)
    check.check(layout, _console(), whole=datasets or systematics, systematics=systematics)


@app.command()
def predict(
    study: Card,
    pdf: Annotated[str, typer.Option(metavar="SET", help="An LHAPDF set's name or folder. It is read at Q0.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The table to write: .csv or .parquet.")],
    changes: Changes = None,
) -> None:
    """Predict the study's datasets for every member of a PDF set."""
    from multiclosure.card.reading import find_card
    from multiclosure.cli import predict, studies

    predict.predict(studies.read(study, changes), find_card(study), pdf, out)


@app.command()
def benchmark(
    study: Card,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write inputs for the CUDA tests.")] = None,
    changes: Changes = None,
) -> None:
    """Time the study's training step on one core."""
    os.environ.update(ONE_THREAD)
    from multiclosure.cli import benchmark, studies

    figures = benchmark.benchmark(studies.of_card(study, changes, RESULTS, download=True, writes=[save]), save)
    print(json.dumps(figures) if as_json else "\n".join(f"{key}: {value}" for key, value in figures.items()))


@app.command()
def status(study: Card, results: Results = RESULTS, changes: Changes = None) -> None:
    """Show the fits that are done, vetoed and missing, the time used and left, and the jobs that failed."""
    from multiclosure.cli import status, studies

    status.status(studies.of_card(study, changes, results), _console())


@app.command()
def clean(
    study: Card,
    delete: Annotated[bool, typer.Option("--delete", help="Delete what is listed, for good.")] = False,
    results: Results = RESULTS,
    changes: Changes = None,
) -> None:
    """List the results that the card no longer uses."""
    from multiclosure.card.reading import find_card
    from multiclosure.cli import clean, studies

    clean.clean(studies.of_card(study, changes, results), find_card(study), _console(), delete=delete)


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Write a working folder, with a Snakefile, the shipped cards and the profiles."""
    from multiclosure.cli import init

    init.init(folder, _console())


@app.command("import")
def import_runcard(
    runcard: Annotated[Path, typer.Argument(metavar="RUNCARD")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the card here, and not to the screen.")
    ] = None,
) -> None:
    """Turn an n3fit runcard into a card, and name each setting that the card cannot honour."""
    from multiclosure.cli import import_runcard

    import_runcard.convert(runcard, out)


@app.command()
def export(
    study: Annotated[str, typer.Argument(metavar="STUDY", help="A card, or the folder of a finished study.")],
    fit: Annotated[int | None, typer.Option(min=0, metavar="N", help="The fit, counted from 0. [default: 0]")] = None,
    all_fits: Annotated[
        bool, typer.Option("--all", help="Take every fit at this λ. DIR then holds a set for each, and the truth's.")
    ] = False,
    truth: Annotated[bool, typer.Option("--truth", help="Write the truth in place of a fit.")] = False,
    lam: Annotated[float | None, typer.Option("--lambda", metavar="λ", help="[default: the card's first]")] = None,
    weighted: Annotated[str | None, typer.Option(metavar="DATASET", help="Take the refit with this weighted.")] = None,
    repaired: Annotated[bool, typer.Option("--repaired", help="Take the repaired fit.")] = False,
    asymmetric: Annotated[
        bool, typer.Option("--asymmetric", help="Write both members along each eigenvector of a Hessian fit.")
    ] = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The LHAPDF set to write, named as DIR.")] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The level-1 data to write: .csv or .parquet.")
    ] = None,
    results: Results = RESULTS,
    changes: Changes = None,
) -> None:
    """Write fits or the truth as evolved LHAPDF sets, or the universes' level-1 data, or both."""
    from multiclosure.cli import export, studies

    is_stored = studies.is_folder(study)
    if is_stored:
        studies.refuse_changes(changes)
        layout = studies.on_show(study, [out, data])
    else:
        layout = studies.of_card(study, changes, results, download=True, writes=[out, data])
    choice = export.Choice(fit, lam, weighted, repaired, asymmetric, truth, all_fits)
    export.export(layout, choice, out, data, is_stored=is_stored)


def _console() -> Console:
    """Users' text stays text, and no name is cut to fit."""
    return Console(markup=False, highlight=False, emoji=False, width=200, soft_wrap=True)
