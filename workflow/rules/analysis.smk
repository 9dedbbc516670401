"""Reduce each scenario's blocks to a summary, and those to pieces of the tables."""


def summary_inputs(wildcards):
    plan = plan_of(wildcards)
    folder = plan.scenarios[wildcards.scenario].folder.removeprefix(f"{plan.fits}/")
    return blocks_of(plan, wildcards.scenario) + repairs_in(plan, folder)


rule summarise_arm:
    input:
        summary_inputs,
    output:
        VIEW + "/summaries/{scenario}.parquet",
    log:
        VIEW + "/logs/summaries/{scenario}.log",
    params:
        view=view_of,
    localrule: True
    run:
        job(log, "summarise_arm", params.view, wildcards.scenario)


def inputs_of(name):
    def inputs(wildcards):
        plan = plan_of(wildcards)
        return plan.step(name).jobs[wildcards.scenario] + [ancient(path) for path in plan.anchors[-1:]]

    return inputs


def resources_of(name):
    return {
        "runtime": lambda wildcards, attempt: minutes(plan_of(wildcards).step(name).seconds, attempt),
        "mem_mb": lambda wildcards, attempt: doubled(plan_of(wildcards).analysis_megabytes, attempt),
        **slurm(),
    }


# One rule for each step of multiclosure.api.steps, those of the flagging tests included. docs/architecture.md has them.
STEPS = {step.name: (plan, step) for plan in PLANS for step in plan.steps}
for plan, step in STEPS.values():
    is_light = all(each.step(step.name).is_light for each in PLANS if step in each.steps)
    if is_light:
        workflow.localrules(step.name)

    rule:
        name:
            step.name
        input:
            inputs_of(step.name),
        output:
            [VIEW + path.removeprefix(plan.view) for path in step.outputs("{scenario}")],
        log:
            f"{VIEW}/logs/{step.name}/" + "{scenario}.log",
        params:
            view=view_of,
        resources:
            **({} if is_light else resources_of(step.name)),
        run:
            job(log, rule, params.view, wildcards.scenario)
