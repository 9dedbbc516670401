"""Reduce blocks to per-fit summaries, and those to the pieces of the tables."""


def summary_of(arm):
    return str(LAYOUT.summary(arm))


def compared_arms(wildcards):
    arm = plan.Arm.parse(wildcards.arm)
    return [summary_of(arm), summary_of(LAYOUT.baseline(arm)), *anchor_of(wildcards.arm)]


def analysis_megabytes(wildcards, attempt):
    return resources.estimate_megabytes(LAYOUT.card, LAYOUT.spec, attempt)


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


if not LAYOUT.measured:

    rule estimate_lambda:
        input:
            rules.prepare_analysis_inputs.output,
            VIEW + "/summaries/{lam}/plain.parquet",
        output:
            list(map(str, LAYOUT.pieces("{lam}").values())),
        log:
            VIEW + "/logs/estimates/{lam}.log",
        resources:
            runtime=lambda wildcards, attempt: resources.estimate_minutes(LAYOUT.card, attempt),
            mem_mb=analysis_megabytes,
            **slurm(),
        shell:
            "{JOB:q} estimates.estimate_lambda {VIEW:q} {wildcards.lam:q}/plain 2> {log:q}"

    rule write_details:
        input:
            rules.prepare_analysis_inputs.output,
            str(LAYOUT.pieces(min(LAYOUT.card["lambdas"]))["estimators"]),
            [summary_of(arm) for arm in LAYOUT.arms if arm.lam == LAYOUT.reference and not arm.dataset],
        output:
            list(map(str, LAYOUT.details.values())),
        log:
            f"{VIEW}/logs/details.log",
        localrule: True
        shell:
            "{JOB:q} details.write_details {VIEW:q} 2> {log:q}"


rule write_forecast:
    input:
        rules.prepare_analysis_inputs.output,
    output:
        str(LAYOUT.piece("forecast")),
    log:
        f"{VIEW}/logs/forecast.log",
    localrule: True
    shell:
        "{JOB:q} forecasts.write_forecast {VIEW:q} 2> {log:q}"


rule test_lambda:
    input:
        rules.prepare_analysis_inputs.output,
        anchor_of("1.0/plain"),
    output:
        list(map(str, LAYOUT.tests("{lam}").values())),
    log:
        VIEW + "/logs/tests/{lam}.log",
    resources:
        runtime=lambda wildcards, attempt: resources.test_minutes(LAYOUT.card, attempt),
        mem_mb=analysis_megabytes,
        **slurm(),
    shell:
        "{JOB:q} likelihoods.test_lambda {VIEW:q} {wildcards.lam:q}/plain 2> {log:q}"


rule compare_refit:
    input:
        rules.prepare_analysis_inputs.output,
        compared_arms,
    output:
        VIEW + "/comparisons/{arm}.parquet",
    log:
        VIEW + "/logs/comparisons/{arm}.log",
    wildcard_constraints:
        arm=r"[^/]+/(null-)?w-[^/]+",
    localrule: True
    shell:
        "{JOB:q} refits.compare_refit {VIEW:q} {wildcards.arm:q} 2> {log:q}"


rule write_posterior:
    input:
        rules.prepare_analysis_inputs.output,
        compared_arms,
    output:
        VIEW + "/comparisons/{arm}.parquet",
    log:
        VIEW + "/logs/comparisons/{arm}.log",
    wildcard_constraints:
        arm=r"[^/]+/abc-[^/]+",
    localrule: True
    shell:
        "{JOB:q} posteriors.write_posterior {VIEW:q} {wildcards.arm:q} 2> {log:q}"


rule write_tables:
    input:
        [str(path) for lam in LAYOUT.card["lambdas"] for path in LAYOUT.pieces(lam).values()],
        [str(path) for lam in LAYOUT.lambdas for path in LAYOUT.tests(lam).values() if LAYOUT.card["flagging"]],
        list(map(str, LAYOUT.details.values())),
        [str(LAYOUT.piece("forecast"))] * ("forecast" in LAYOUT.tables),
        list(map(summary_of, LAYOUT.arms)),
        rules.prepare_analysis_inputs.output,
        [str(LAYOUT.comparison(arm)) for arm in LAYOUT.compared],
    output:
        [f"{VIEW}/{name}" for name in LAYOUT.products if name.startswith("tables/")],
    log:
        f"{VIEW}/logs/tables.log",
    localrule: True
    shell:
        "{JOB:q} tables.write_tables {VIEW:q} 2> {log:q}"
