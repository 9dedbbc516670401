"""Run a study's jobs in this process, in the workflow's order. That saves the seconds which each job takes to start."""

import pandas as pd
from multiclosure.jobs import (
    anchors,
    blocks,
    details,
    estimates,
    forecasts,
    likelihoods,
    posteriors,
    prepare,
    refits,
    summaries,
    tables,
)
from multiclosure.products import SUMMARIES as NEEDS
from multiclosure.products import chosen

from multiclosure import plan
from multiclosure.report import page
from multiclosure.report.summaries import SUMMARIES


def fit(layout):
    layout.freeze()
    prepare.prepare_fit_inputs(layout)
    prepare.prepare_analysis_inputs(layout)
    for arm in layout.scenarios:
        for block in layout.blocks(arm)[1]:
            blocks.fit_block(layout, arm, block)
        if arm in layout.starts:
            anchors.write_anchor(layout, arm)
        summaries.summarise(layout, arm)


def analyse(layout):
    """Fit what is missing, and give the study's tables."""
    prepare.check_data(layout)
    fit(layout)
    if not layout.measured:
        for lam in layout.card["lambdas"]:
            estimates.estimate_lambda(layout, plan.Scenario(lam))
        details.write_details(layout)
    if "forecast" in layout.tables:
        forecasts.write_forecast(layout)
    for lam in layout.lambdas if layout.card["flagging"] else ():
        likelihoods.test_lambda(layout, plan.Scenario(lam))
    for arm in layout.compared:
        (posteriors.write_posterior if arm.kind == plan.ABC else refits.compare_refit)(layout, arm)
    tables.write_tables(layout)
    return {name: pd.read_parquet(layout.view / f"tables/{name}.parquet") for name in layout.tables}


def report(layout, found):
    """The report's page for these tables, without its figures."""
    shown = {name: SUMMARIES[name](layout.card, found) for name in chosen(NEEDS, layout.card)}
    return page.render(layout.card, found, shown, {}, {"key": layout.key, "fits": [], "analysis": {}})
