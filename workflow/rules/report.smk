"""Draw the figures, write the report, and copy the view to the top of the study's folder."""

import tempfile

# Newer than anything published: as an input, it makes `publish_view` replace another view's files.
NOW = tempfile.NamedTemporaryFile()
IS_ON_SHOW = Path(PLAN.stamp).exists() and all(Path(PLAN.root, name).exists() for name in PLAN.products)


rule draw_figures:
    input:
        rules.write_tables.output,
    output:
        [f"{VIEW}/{name}" for name in PLAN.products if name.startswith("figures/")],
    log:
        f"{VIEW}/logs/figures.log",
    localrule: True
    shell:
        "{JOB:q} draw_figures {VIEW:q} 2> {log:q}"


rule write_report:
    input:
        rules.write_tables.output,
        rules.draw_figures.output,
    output:
        f"{VIEW}/report.html",
        f"{VIEW}/provenance.json",
        [f"{VIEW}/{name}" for name in PLAN.products if name in PLAN.editable],
    log:
        f"{VIEW}/logs/report.log",
    localrule: True
    shell:
        "{JOB:q} write_report {VIEW:q} 2> {log:q}"


rule publish_view:
    input:
        [f"{VIEW}/{name}" for name in PLAN.products],
        f"{VIEW}/provenance.json",
        [] if IS_ON_SHOW else NOW.name,
    output:
        # Snakemake deletes a rule's outputs before it runs, and the editable files may hold a user's edits.
        [f"{PLAN.root}/{name}" for name in PLAN.products if name not in PLAN.editable],
        PLAN.stamp,
    log:
        f"{VIEW}/logs/publish.log",
    localrule: True
    shell:
        "{JOB:q} publish_view {VIEW:q} 2> {log:q}"


def everything(wildcards):
    """The blocks and summaries are named too, or Snakemake would not miss a lost one while the report is there."""
    return [
        *rules.publish_view.output,
        *rules.write_report.output,
        *rules.write_tables.input,
        *rules.prepare_fit_inputs.output,
        *(path for scenario in PLAN.scenarios for path in blocks_of(scenario)),
        *(path for folder in PLAN.first_fits for path in repairs_in(folder)),
        *PLAN.anchors,
    ]
