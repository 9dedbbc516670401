"""Fit blocks of replicas, settle t0 for measured data, and find the repairs."""

import functools

if WHERE == "here" and PLAN.device == "cuda":
    workflow.register_resource("turns", 1)  # one job at a time: each sizes its batch to the whole GPU

blocks_of = functools.cache(PLAN.blocks)
repairs_in = functools.cache(PLAN.repairs)


def unless_finished(rule, output, inputs):
    """A finished file has no input, so that nothing makes it again but a request to.

    ancient() is not enough: Snakemake reruns whatever depends on a file that it makes again.
    """
    is_forced = workflow.dag_settings.forceall or not {rule, output}.isdisjoint(workflow.dag_settings.forcerun)
    if Path(output).exists() and not is_forced:
        return []
    return [ancient(path) for path in inputs]


def block_inputs(wildcards):
    inputs = PLAN.problem_of(wildcards.scenario) + of_same_fits(repairs_in(wildcards.scenario), wildcards.block)
    return unless_finished("fit_block", f"{FITS}/{wildcards.scenario}/{wildcards.block}.parquet", inputs)


def repair_inputs(wildcards):
    first_fits = of_same_fits(blocks_of(PLAN.first_fits[wildcards.scenario]), wildcards.block)
    output = f"{FITS}/{wildcards.scenario}/repairs/{wildcards.block}.parquet"
    return unless_finished("find_repairs", output, PLAN.problem_of(wildcards.scenario) + first_fits)


rule fit_block:
    input:
        block_inputs,
    output:
        FITS + "/{scenario}/{block}.parquet",
    log:
        FITS + "/logs/{scenario}/{block}.log",
    resources:
        runtime=lambda wildcards, attempt: PLAN.fit_minutes(wildcards.block, attempt),
        mem_mb=lambda wildcards, attempt: PLAN.megabytes_of_block(wildcards.block, attempt),
        turns=1,
        **slurm(gpu=WHERE == "gpu cluster"),
    shell:
        "{JOB:q} fit_block {VIEW:q} {wildcards.scenario:q} {wildcards.block:q} 2> {log:q}"


rule find_repairs:
    input:
        repair_inputs,
    output:
        FITS + "/{scenario}/repairs/{block}.parquet",
    log:
        FITS + "/logs/{scenario}/repairs/{block}.log",
    resources:
        runtime=lambda wildcards, attempt: PLAN.repair_minutes(wildcards.block, attempt),
        mem_mb=lambda wildcards, attempt: doubled(PLAN.analysis_megabytes, attempt),
        **slurm(),
    shell:
        "{JOB:q} find_repairs {VIEW:q} {wildcards.scenario:q} {wildcards.block:q} 2> {log:q}"


rule write_anchor:
    input:
        lambda wildcards: [ancient(path) for path in blocks_of(f"1.0/{wildcards.start}")],
    output:
        FITS + "/{start}.parquet",
    log:
        FITS + "/logs/{start}.log",
    localrule: True
    shell:
        "{JOB:q} write_anchor {VIEW:q} 1.0/{wildcards.start:q} 2> {log:q}"
