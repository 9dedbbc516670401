"""Join the pieces into tables, draw the figures, write the report, and copy the view to the top of the study's folder."""

import tempfile

# Newer than anything published: as an input, it makes `publish_view` replace another view's files.
NOW = tempfile.NamedTemporaryFile()


def is_on_show(plan):
    return Path(plan.stamp).exists() and all(Path(plan.root, name).exists() for name in plan.products)


def made_in_view(plan, folder):
    return [f"{plan.view}/{name}" for name in plan.products if name.startswith(folder)]


def pieces_of(plan):
    return [
        f"{plan.view}/inputs.parquet",
        *(f"{plan.view}/summaries/{scenario}.parquet" for scenario in plan.scenarios),
        *(path for step in plan.steps for scenario in step.jobs for path in step.outputs(scenario)),
    ]


def report_of(plan):
    return [f"{plan.view}/{name}" for name in ("report.html", "provenance.json", *plan.editable)]


def published(plan):
    """Snakemake deletes a rule's outputs before it runs, and the editable files may hold a user's edits."""
    return [f"{plan.root}/{name}" for name in plan.products if name not in plan.editable] + [plan.stamp]


# The studies of a scan need not have the same tables and figures, so each has these rules for itself, with its number.
for number, plan in enumerate(PLANS, start=1):
    suffix = f"_{number}" if SCAN else ""

    rule:
        name:
            f"write_tables{suffix}"
        input:
            pieces_of(plan),
        output:
            made_in_view(plan, "tables/"),
        log:
            f"{plan.view}/logs/tables.log",
        params:
            view=plan.view,
        localrule: True
        shell:
            "{JOB:q} write_tables {params.view:q} 2> {log:q}"

    rule:
        name:
            f"draw_figures{suffix}"
        input:
            made_in_view(plan, "tables/"),
        output:
            made_in_view(plan, "figures/"),
        log:
            f"{plan.view}/logs/figures.log",
        params:
            view=plan.view,
        localrule: True
        shell:
            "{JOB:q} draw_figures {params.view:q} 2> {log:q}"

    rule:
        name:
            f"write_report{suffix}"
        input:
            made_in_view(plan, "tables/"),
            made_in_view(plan, "figures/"),
        output:
            report_of(plan),
        log:
            f"{plan.view}/logs/report.log",
        params:
            view=plan.view,
        localrule: True
        shell:
            "{JOB:q} write_report {params.view:q} 2> {log:q}"

    rule:
        name:
            f"publish_view{suffix}"
        input:
            made_in_view(plan, ""),
            f"{plan.view}/provenance.json",
            [] if is_on_show(plan) else NOW.name,
        output:
            published(plan),
        log:
            f"{plan.view}/logs/publish.log",
        params:
            view=plan.view,
        localrule: True
        shell:
            "{JOB:q} publish_view {params.view:q} 2> {log:q}"


def files_of(plan):
    """The blocks and summaries are named too, or Snakemake would not miss a lost one while the report is there."""
    return [
        *published(plan),
        *report_of(plan),
        *pieces_of(plan),
        f"{plan.fits}/inputs.parquet",
        *(path for scenario in plan.scenarios for path in blocks_of(plan, scenario)),
        *(path for folder in plan.first_fits for path in repairs_in(plan, folder)),
        *plan.anchors,
    ]
