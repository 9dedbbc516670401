"""Run a study in the test's own process. That saves the seconds which each job of the workflow takes to start."""

from multiclosure.api import products
from multiclosure.api.analysis import Analysis
from multiclosure.api.descriptions import descriptions_of
from multiclosure.api.fitting import fit_study
from multiclosure.api.preflight import check_files
from multiclosure.api.results import Tables
from multiclosure.closure import scenarios
from multiclosure.report import page
from multiclosure.storage.blocks import Block
from multiclosure.storage.results import StoredAnalysis
from multiclosure.workflow import jobs


def analyse(study):
    """Fit a resolved study in memory, and give its tables. Each is computed when it is first read."""
    check_files(study)
    fitted = fit_study(study, study.load_problem(), cores=1)
    return Tables(products.tables_of(study), Analysis(fitted).table)


def report(layout, tables):
    """The report's page for these tables, without its figures."""
    provenance = {"key": layout.key, "fits": [], "analysis": {}}
    return page.render(layout.card, tables, {}, provenance, descriptions_of(layout.study, layout.resolved))


def fit(layout):
    """Do the workflow's jobs up to the summaries, and write their files. What is under the key is not made again."""
    layout.freeze()
    if not layout.fit_problem.exists():
        jobs.prepare_fit_inputs(layout)
    jobs.prepare_analysis_inputs(layout)
    for scenario in layout.scenarios:
        if scenario.kind == scenarios.REPAIRED and layout.blocks(scenario).missing:
            jobs.find_repairs(layout, scenario, Block(range(layout.scenarios[scenario].fits), range(1)))
        for block in layout.blocks(scenario)[1]:
            jobs.fit_block(layout, scenario, block)
        if scenario in scenarios.t0_iterations(layout.card):
            jobs.write_anchor(layout, scenario)
        jobs.summarise_arm(layout, scenario)


class AnalysisOnDemand(StoredAnalysis):
    """It reads the stored fits, and computes the pieces that the workflow's other jobs would have written."""

    piece = Analysis.piece


def analyse_stored(layout):
    """As `analyse`, but the problem and the fits go through the workflow's files, and stored fits are used again."""
    check_files(layout.study)
    fit(layout)
    return Tables(products.tables_of(layout.study), AnalysisOnDemand(layout).table)
