"""Reduce each scenario's blocks to a summary, those to pieces of the tables, and the pieces to the tables."""

LAST_ANCHOR = [ancient(path) for path in PLAN.anchors[-1:]]


rule summarise_arm:
    input:
        lambda wildcards: blocks_of(wildcards.scenario),
        lambda wildcards: repairs_in(PLAN.scenarios[wildcards.scenario].folder.removeprefix(f"{FITS}/")),
    output:
        VIEW + "/summaries/{scenario}.parquet",
    log:
        VIEW + "/logs/summaries/{scenario}.log",
    localrule: True
    shell:
        "{JOB:q} summarise_arm {VIEW:q} {wildcards.scenario:q} 2> {log:q}"


def inputs_of(step):
    return lambda wildcards: step.jobs[wildcards.scenario] + LAST_ANCHOR


def resources_of(step):
    """A light step runs on the login node, and asks for nothing."""
    if step.seconds is None:
        return {}
    return {
        "runtime": lambda wildcards, attempt: minutes(step.seconds, attempt),
        "mem_mb": lambda wildcards, attempt: doubled(PLAN.analysis_megabytes, attempt),
        **slurm(),
    }


# One rule for each step of multiclosure.api.steps, those of the flagging tests included. docs/architecture.md has them.
for step in PLAN.steps:
    if step.seconds is None:
        workflow.localrules(step.name)

    rule:
        name:
            step.name
        input:
            inputs_of(step),
        output:
            step.outputs("{scenario}"),
        log:
            f"{VIEW}/logs/{step.name}/" + "{scenario}.log",
        resources:
            **resources_of(step),
        shell:
            "{JOB:q} {rule} {VIEW:q} {wildcards.scenario:q} 2> {log:q}"


rule write_tables:
    input:
        rules.prepare_analysis_inputs.output,
        [f"{VIEW}/summaries/{scenario}.parquet" for scenario in PLAN.scenarios],
        [path for step in PLAN.steps for scenario in step.jobs for path in step.outputs(scenario)],
    output:
        [f"{VIEW}/{name}" for name in PLAN.products if name.startswith("tables/")],
    log:
        f"{VIEW}/logs/tables.log",
    localrule: True
    shell:
        "{JOB:q} write_tables {VIEW:q} 2> {log:q}"
