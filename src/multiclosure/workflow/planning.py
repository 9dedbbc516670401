"""From a study to its place in the results, and to the plan of its jobs. Only a run's main process does this."""

import contextlib
import copy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from multiclosure.api import devices, products
from multiclosure.card.study import Study, read_study
from multiclosure.card.yaml_text import parse_changes
from multiclosure.closure import scenarios
from multiclosure.errors import StudyError
from multiclosure.storage import copies, keys
from multiclosure.storage.layout import Layout
from multiclosure.theory.sources import theory_of
from multiclosure.workflow import scan
from multiclosure.workflow.plan import Plan, PlannedFits, PlannedStep

if TYPE_CHECKING:
    from multiclosure.workflow.resources import Extent

MAX_JOBS = 100_000


def studies_of(
    card: Path, overrides: Mapping[str, object], varied: Sequence[str], results: Path
) -> tuple[list[Study], Path]:
    """The card's study, or those of its scan if some keys are `varied`, and the folder that holds their results."""
    if not varied:
        return [read_study(card, overrides)], results
    settings = scan.settings_of(varied)
    if twice := overrides.keys() & scan.keys_of(settings):
        raise StudyError(f"{min(twice)} is both set and varied. Leave one of the two out.")
    studies = []
    for setting in settings:
        try:
            studies.append(read_study(card, {**copy.deepcopy(dict(overrides)), **parse_changes(setting.changes)}))
        except StudyError as error:
            raise StudyError(f"With {' and '.join(setting.changes[:-1])}: {error}") from None
        if "verdicts" not in products.tables_of(studies[-1]):
            raise StudyError(
                "A scan sets faithfulness against precision, so it needs closure tests at 'level: 2'. Run other "
                "studies one by one, and use `multiclosure compare`."
            )
    of_first_setting = {**overrides, **parse_changes(settings[0].changes[:-1])}
    return studies, scan.folder_of(results, read_study(card, of_first_setting).name, settings)


def download(study: Study) -> None:
    """Fetch the theory and the LHAPDF sets that are not on this machine yet."""
    theory = theory_of(study)
    theory.check_usable()
    theory.download()
    study.fitted_model.download()


def resolve(study: Study, results: Path, where: devices.Where = "here", *, planning_only: bool = False) -> Layout:
    """Check the card's names, and find its folders under `results`, where nothing is written.

    A key depends on the theory's and the truth's files. For `planning_only`, they may still be missing.
    """
    theory_of(study).check_usable()
    if study.flagging and study.flagging.extra_tests:
        from multiclosure.flagging.methods import tests_of  # slow to import

        tests_of(study)  # which refuses a name that no plug-in defines
    if "{" in str(results) or "}" in str(results):
        raise StudyError(f"The results folder {results} has braces in its path, which Snakemake takes for a pattern.")
    study = study.resolved(devices.choose(study, where))
    spec = keys.fit_spec(study, planning_only=planning_only)
    view_hash = keys.view_hash(study, spec, planning_only=planning_only)
    layout = Layout(results / study.name, keys.resolved_card(study), spec, view_hash)

    jobs = sum(size.fits * size.replicas for size in layout.scenarios.values()) // (study.replicas_per_job or 1)
    if jobs > MAX_JOBS:
        raise StudyError(f"The study needs {jobs:,} jobs, and the limit is {MAX_JOBS:,}. Raise replicas_per_job.")
    _refuse_to_overwrite(keys.named_files(study), layout.root)
    return layout


def _refuse_to_overwrite(inputs: list[Path], root: Path) -> None:
    """Resolving a path is slow. Only a link, or a file that has an input's name, can turn out to be an input."""
    names = {path.name for path in inputs}
    published = [root / name for name in products.files_of_any_study()] if inputs else []
    suspects = {path.resolve() for path in published if path.name in names or path.is_symlink()}
    if clash := suspects.intersection(inputs):
        raise StudyError(f"{min(clash)} is an input, and the results would be written over it. Use another --results.")


def checked_extent(layout: Layout, *, dry: bool = False) -> Extent:
    """Check a study's data, unless a run of this very view has done so, and give their size.

    A `dry` run reads no data, and plans as for a small study.
    """
    from multiclosure.api.preflight import check_files
    from multiclosure.workflow.resources import Extent

    with contextlib.suppress(FileNotFoundError, ValueError, TypeError, LookupError):
        return Extent(**Plan.load(layout.view).extent)
    return Extent() if dry else Extent.of(*check_files(layout.study))


def plan_of(layout: Layout, extent: Extent) -> Plan:
    """Every job of the study, with the files that it reads and what it asks a cluster for."""
    # These are slow to import, and most commands need no plan.
    from multiclosure.api.steps import Step, steps_of
    from multiclosure.workflow.resources import Costs

    study = layout.study
    costs = Costs(study, extent)
    anchors = [str(layout.anchor(iteration)) for iteration in scenarios.t0_iterations(study)]

    def pieces(step: Step) -> Path:
        return layout.pieces(step.name, is_test=step.is_test)

    def planned(step: Step) -> PlannedStep:
        earlier = [f"{pieces(other)}/{scenario}/{other.tables[0]}.parquet" for other, scenario in step.after]
        jobs = {
            str(scenario): [str(layout.whole_problem), *earlier, *(str(layout.summary(read)) for read in reads)]
            for scenario, reads in step.jobs.items()
        }
        return PlannedStep(
            step.name, str(pieces(step)), list(step.tables), jobs, costs.seconds_of(step), costs.is_light(step)
        )

    published = products.files_of(study)
    return Plan(
        root=str(layout.root),
        fits=str(layout.fits),
        view=str(layout.view),
        stamp=str(layout.stamp),
        scenarios={
            str(scenario): PlannedFits(str(layout.folder(scenario)), size.fits, size.replicas)
            for scenario, size in layout.scenarios.items()
        },
        anchors=anchors,
        first_fits={
            layout.folder(scenario).relative_to(layout.fits).as_posix(): str(scenario.baseline)
            for scenario in scenarios.repaired(study)
        },
        seconds_per_repair=costs.seconds_per_repair,
        steps=[planned(step) for step in steps_of(study)],
        products=published,
        editable=[name for name in published if copies.is_editable(name)],
        device=study.device,
        replicas_per_job=study.replicas_per_job or 1,
        seconds_per_replica=costs.seconds_per_replica,
        seconds_to_set_up=costs.seconds_to_set_up,
        fit_megabytes=costs.fit_megabytes,
        analysis_megabytes=costs.analysis_megabytes,
        extent=vars(extent),
    )
