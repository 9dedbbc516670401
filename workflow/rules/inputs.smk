"""Freeze the data, the theory and the truth. The first study on a machine also fills the shared cache here."""


rule prepare_fit_inputs:
    output:
        f"{FITS}/inputs.parquet",
    log:
        f"{FITS}/logs/inputs.log",
    params:
        view=view_of,
    localrule: True
    run:
        job(log, "prepare_fit_inputs", params.view)


rule prepare_analysis_inputs:
    input:
        # Not read: waiting for it keeps a second job from idling while the first fills the cache.
        lambda wildcards: ancient(f"{plan_of(wildcards).fits}/inputs.parquet"),
    output:
        f"{VIEW}/inputs.parquet",
    log:
        f"{VIEW}/logs/inputs.log",
    params:
        view=view_of,
    localrule: True
    run:
        job(log, "prepare_analysis_inputs", params.view)
