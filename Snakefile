include: "workflow/rules/study.smk"
include: "workflow/rules/inputs.smk"
include: "workflow/rules/fits.smk"
include: "workflow/rules/analysis.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/scan.smk"


# Snakemake takes no default target from an included file.
rule all:
    input:
        everything,
