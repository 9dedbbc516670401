"""Set the studies of a scan side by side, and name all that a run is to make."""

OF_SCAN = control.scan_outputs(PLANS)

if SCAN:

    rule write_scan_report:
        input:
            [plan.in_view("tables/") for plan in PLANS],
        output:
            OF_SCAN,
        log:
            f"{SCAN}/report.log",
        params:
            folder=str(SCAN),
        localrule: True
        run:
            job(log, "write_scan_report", params.folder)


def everything(wildcards):
    return [path for plan in PLANS for path in plan.files()] + OF_SCAN
