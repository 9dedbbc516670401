"""Fit blocks of replicas, and settle t0 for measured data."""

import functools

if WHERE == "here" and PLAN.device == "cuda":
    workflow.register_resource("turns", 1)  # one job at a time: each sizes its batch to the whole GPU

blocks_of = functools.cache(PLAN.blocks)


def block_inputs(wildcards):
    """A finished block has no input, so that nothing refits it but a request to.

    ancient() is not enough: Snakemake reruns whatever depends on a file that it makes again.
    """
    block = f"{FITS}/{wildcards.scenario}/{wildcards.block}.parquet"
    is_forced = workflow.dag_settings.forceall or not {"fit_block", block}.isdisjoint(workflow.dag_settings.forcerun)
    if Path(block).exists() and not is_forced:
        return []
    return [ancient(path) for path in PLAN.inputs_of_block(wildcards.scenario)]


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
