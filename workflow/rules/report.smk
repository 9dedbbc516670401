"""Draw the figures, write the report, and copy the view to the top of the study's folder."""

import tempfile

from multiclosure.jobs import copies

# Newer than anything published: as an input, it makes `publish_view` replace another view's files.
NOW = tempfile.NamedTemporaryFile()


rule draw_figures:
    input:
        rules.write_tables.output,
    output:
        [f"{VIEW}/{name}" for name in LAYOUT.products if name.startswith("figures/")],
    log:
        f"{VIEW}/logs/figures.log",
    localrule: True
    shell:
        "{JOB:q} publish.draw_figures {VIEW:q} 2> {log:q}"


rule write_report:
    input:
        rules.write_tables.output,
        rules.draw_figures.output,
    output:
        f"{VIEW}/report.html",
        f"{VIEW}/provenance.json",
        [f"{VIEW}/{name}" for name in LAYOUT.products if name.startswith("latex/")],
    log:
        f"{VIEW}/logs/report.log",
    localrule: True
    shell:
        "{JOB:q} publish.write_report {VIEW:q} 2> {log:q}"


rule publish_view:
    input:
        [f"{VIEW}/{name}" for name in LAYOUT.products],
        f"{VIEW}/provenance.json",
        [] if all(path.exists() for path in [LAYOUT.stamp, *map(LAYOUT.root.joinpath, LAYOUT.products)]) else NOW.name,
    output:
        # Snakemake deletes a rule's outputs before it runs, and the LaTeX tables may hold a user's edits.
        [str(LAYOUT.root / name) for name in LAYOUT.products if not copies.is_latex(name)],
        str(LAYOUT.stamp),
    log:
        f"{VIEW}/logs/publish.log",
    localrule: True
    shell:
        "{JOB:q} publish.publish {VIEW:q} 2> {log:q}"


def everything(wildcards):
    """The blocks and summaries are named too, or Snakemake would not miss a lost one while the report is there."""
    blocks = [path for arm in LAYOUT.arms for path in blocks_of(str(arm))]
    inputs = [*rules.prepare_fit_inputs.output, *rules.prepare_analysis_inputs.output]
    return [*rules.publish_view.output, *rules.write_report.output, *rules.write_tables.input, *inputs, *blocks, *map(str, map(LAYOUT.anchor, LAYOUT.starts))]
