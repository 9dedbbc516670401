"""Join the pieces into tables, draw the figures, write the report, and copy the view to the top of the study's folder."""

import tempfile

# Newer than anything published: as an input, it makes `publish_view` replace another view's files.
NOW = tempfile.NamedTemporaryFile()
DRAWING_CORES = 8  # Snakemake lowers this to the cores that it has


# The studies of a scan need not have the same tables and figures, so each has these rules for itself, with its number.
for number, plan in enumerate(PLANS, start=1):
    suffix = f"_{number}" if SCAN else ""

    rule:
        name:
            f"write_tables{suffix}"
        input:
            plan.pieces(),
        output:
            plan.in_view("tables/"),
        log:
            f"{plan.view}/logs/tables.log",
        params:
            view=plan.view,
        localrule: True
        run:
            job(log, "write_tables", params.view)

    rule:
        name:
            f"draw_figures{suffix}"
        input:
            plan.in_view("tables/"),
        output:
            plan.in_view("figures/"),
        log:
            f"{plan.view}/logs/figures.log",
        threads: DRAWING_CORES
        params:
            view=plan.view,
        localrule: True
        run:
            job(log, "draw_figures", params.view, cores=threads)

    rule:
        name:
            f"write_report{suffix}"
        input:
            plan.in_view("tables/"),
            plan.in_view("figures/"),
        output:
            plan.report(),
        log:
            f"{plan.view}/logs/report.log",
        params:
            view=plan.view,
        localrule: True
        run:
            job(log, "write_report", params.view)

    rule:
        name:
            f"publish_view{suffix}"
        input:
            plan.in_view(),
            f"{plan.view}/provenance.json",
            [] if plan.is_on_show() else NOW.name,
        output:
            plan.published(),
        log:
            f"{plan.view}/logs/publish.log",
        params:
            view=plan.view,
        localrule: True
        run:
            job(log, "publish_view", params.view)
