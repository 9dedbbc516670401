"""Reduce blocks to per-fit summaries, and those to tables."""

import functools

ESTIMATES = ["estimators", "deltas", "pdfs"]


@functools.cache
def blocks_of(arm):
    arm = plan.Arm.parse(arm)
    finished, missing = LAYOUT.blocks(arm)
    return [str(LAYOUT.block(arm, block)) for block in finished + missing]


rule summarise_arm:
    input:
        lambda wildcards: blocks_of(wildcards.arm),
    output:
        VIEW + "/summaries/{arm}.parquet",
    log:
        VIEW + "/logs/summaries/{arm}.log",
    localrule: True
    shell:
        "{JOB:q} summaries.summarise {VIEW:q} {wildcards.arm:q} 2> {log:q}"


rule estimate_lambda:
    input:
        rules.prepare_analysis_inputs.output,
        VIEW + "/summaries/{lam}/plain.parquet",
    output:
        [f"{VIEW}/estimates/{{lam}}/{table}.parquet" for table in ESTIMATES],
    log:
        VIEW + "/logs/estimates/{lam}.log",
    resources:
        runtime=lambda wildcards, attempt: resources.estimate_minutes(LAYOUT.card, attempt),
        mem_mb=lambda wildcards, attempt: resources.estimate_megabytes(LAYOUT.card, LAYOUT.spec, attempt),
        **slurm(),
    shell:
        "{JOB:q} estimates.estimate_lambda {VIEW:q} {wildcards.lam:q}/plain 2> {log:q}"


rule compare_refit:
    input:
        ancient(rules.prepare_fit_inputs.output),
        VIEW + "/summaries/{arm}.parquet",
        lambda wildcards: str(LAYOUT.summary(plan.Arm(plan.Arm.parse(wildcards.arm).lam))),
    output:
        VIEW + "/comparisons/{arm}.parquet",
    log:
        VIEW + "/logs/comparisons/{arm}.log",
    localrule: True
    shell:
        "{JOB:q} refits.compare_refit {VIEW:q} {wildcards.arm:q} 2> {log:q}"


rule write_tables:
    input:
        [str(LAYOUT.estimates(lam, table)) for lam in LAYOUT.card["lambdas"] for table in ESTIMATES],
        [str(LAYOUT.summary(arm)) for arm in LAYOUT.arms],
        [str(LAYOUT.comparison(arm)) for arm in LAYOUT.refits],
    output:
        [f"{VIEW}/{name}" for name in LAYOUT.products if name.startswith("tables/")],
    log:
        f"{VIEW}/logs/tables.log",
    localrule: True
    shell:
        "{JOB:q} tables.write_tables {VIEW:q} 2> {log:q}"
