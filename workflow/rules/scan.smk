"""Set the studies of a scan side by side, and name all that a run is to make."""

OF_SCAN = control.scan_outputs(PLANS)

if SCAN:

    rule write_scan_report:
        input:
            [made_in_view(plan, "tables/") for plan in PLANS],
        output:
            OF_SCAN,
        log:
            f"{SCAN}/report.log",
        params:
            folder=str(SCAN),
        localrule: True
        shell:
            "{JOB:q} write_scan_report {params.folder:q} 2> {log:q}"


def everything(wildcards):
    return [path for plan in PLANS for path in files_of(plan)] + OF_SCAN
