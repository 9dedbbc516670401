"""Fit blocks of replicas, settle t0 for measured data, and find the repairs."""

import functools

from multiclosure.closure.scenarios import Scenario
from multiclosure.workflow.plan import BLOCKS_IN_A_BUNDLE

if WHERE == "here" and any(plan.device == "cuda" for plan in PLANS):
    workflow.register_resource("turns", 1)  # one job at a time: each sizes its batch to the whole GPU
elif WHERE != "here":
    workflow.register_resource("turns", 1)  # the blocks of a bundle are fitted one after another
    workflow.resource_scopes["turns"] = "local"

blocks_of = functools.cache(Plan.blocks)
repairs_in = functools.cache(Plan.repairs)


def unless_finished(rule, output, inputs):
    """A finished file has no input, so that nothing makes it again but a request to.

    ancient() is not enough: Snakemake reruns whatever depends on a file that it makes again.
    """
    is_forced = workflow.dag_settings.forceall or not {rule, output}.isdisjoint(workflow.dag_settings.forcerun)
    if Path(output).exists() and not is_forced:
        return []
    return [ancient(path) for path in inputs]


def block_inputs(wildcards):
    plan = plan_of(wildcards)
    inputs = plan.problem_of(wildcards.scenario) + of_same_fits(repairs_in(plan, wildcards.scenario), wildcards.block)
    return unless_finished("fit_block", f"{plan.fits}/{wildcards.scenario}/{wildcards.block}.parquet", inputs)


def repair_inputs(wildcards):
    plan = plan_of(wildcards)
    first_fits = of_same_fits(blocks_of(plan, plan.first_fits[wildcards.scenario]), wildcards.block)
    output = f"{plan.fits}/{wildcards.scenario}/repairs/{wildcards.block}.parquet"
    return unless_finished("find_repairs", output, plan.problem_of(wildcards.scenario) + first_fits)


def bundle_of(wildcards):
    """Fits of one kind never wait for each other, so any of them can share a cluster job."""
    if WHERE == "here" or not plan_of(wildcards).is_bundled(wildcards.block):
        return None
    bundle = f"{Scenario.parse(wildcards.scenario).kind or 'plain'}_fits"
    workflow.group_settings.group_components[bundle] = BLOCKS_IN_A_BUNDLE
    return bundle


rule fit_block:
    group:
        bundle_of
    input:
        block_inputs,
    output:
        FITS + "/{scenario}/{block}.parquet",
    log:
        FITS + "/logs/{scenario}/{block}.log",
    resources:
        runtime=lambda wildcards, attempt: plan_of(wildcards).fit_minutes(wildcards.block, attempt),
        mem_mb=lambda wildcards, attempt: plan_of(wildcards).megabytes_of_block(wildcards.block, attempt),
        turns=1,
        **slurm(gpu=WHERE == "gpu cluster"),
    params:
        view=view_of,
    run:
        job(log, "fit_block", params.view, wildcards.scenario, wildcards.block)


rule find_repairs:
    input:
        repair_inputs,
    output:
        FITS + "/{scenario}/repairs/{block}.parquet",
    log:
        FITS + "/logs/{scenario}/repairs/{block}.log",
    resources:
        runtime=lambda wildcards, attempt: plan_of(wildcards).repair_minutes(wildcards.block, attempt),
        mem_mb=lambda wildcards, attempt: doubled(plan_of(wildcards).analysis_megabytes, attempt),
        **slurm(),
    params:
        view=view_of,
    run:
        job(log, "find_repairs", params.view, wildcards.scenario, wildcards.block)


rule write_anchor:
    input:
        lambda wildcards: [ancient(path) for path in blocks_of(plan_of(wildcards), f"1.0/{wildcards.start}")],
    output:
        FITS + "/{start}.parquet",
    log:
        FITS + "/logs/{start}.log",
    params:
        view=view_of,
    localrule: True
    run:
        job(log, "write_anchor", params.view, f"1.0/{wildcards.start}")
