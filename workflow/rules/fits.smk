"""Fit blocks of replicas, plain or weighted."""


SPEC, DEVICE = LAYOUT.spec, LAYOUT.card["device"]

if WHERE == "here" and DEVICE == "cuda":
    workflow.register_resource("turns", 1)  # one job at a time: each sizes its batch to the whole GPU


def block_inputs(wildcards):
    """A finished block has no input, so that nothing refits it but a request to.

    ancient() is not enough: Snakemake reruns whatever depends on a file that it makes again.
    """
    block, dag = f"{FITS}/{wildcards.arm}/{wildcards.block}.parquet", workflow.dag_settings
    forced = dag.forceall or not {"fit_block", block}.isdisjoint(dag.forcerun)
    return ancient(rules.prepare_fit_inputs.output) if forced or not Path(block).exists() else []


def block_size(wildcards):
    return len(plan.Block.parse(wildcards.block))


rule fit_block:
    input:
        block_inputs,
    output:
        FITS + "/{arm}/{block}.parquet",
    log:
        FITS + "/logs/{arm}/{block}.log",
    resources:
        runtime=lambda wildcards, attempt: resources.fit_minutes(block_size(wildcards), SPEC, attempt),
        mem_mb=lambda wildcards, attempt: resources.fit_megabytes(block_size(wildcards), SPEC, DEVICE, attempt),
        turns=1,
        **slurm(gpu=WHERE == "gpu cluster"),
    shell:
        "{JOB:q} blocks.fit_block {VIEW:q} {wildcards.arm:q} {wildcards.block:q} 2> {log:q}"
