"""Find the study or the scan, and what every rule needs of it."""

import contextlib
import sys
from pathlib import Path

from snakemake.utils import min_version

from multiclosure import files
from multiclosure.errors import StudyError
from multiclosure.layout import SHARE
from multiclosure.workflow import control, terminal, workers
from multiclosure.workflow.plan import Plan, doubled, minutes, of_same_fits

min_version("9.0")
sys.stderr = sys.__stderr__  # `multiclosure run` has pointed it elsewhere, to hide Snakemake's own lines


@contextlib.contextmanager
def plain_errors():
    try:
        yield
    except (StudyError, OSError) as error:
        terminal.say(f"Error: {files.explain(error)}")
        sys.exit(control.EXPLAINED)


def slurm(*, gpu=False):
    """The account and partition of a cluster job. Only the process that submits it needs them."""
    if not workflow.is_main_process:
        return {}
    from multiclosure.workflow.cluster import slurm_resources

    with plain_errors():
        return slurm_resources(own("profiles/cluster.yaml"), gpu=gpu)


def own(name):
    """The working folder's file of this name, or else the one that ships with the package."""
    return Path(name) if Path(name).exists() else SHARE / name


# The executor is not known yet, so the profiles tell through the resources that they set.
GIVEN = workflow.resource_settings.overwrite_resources.get("fit_block", {})
WHERE = "gpu cluster" if "gpu" in GIVEN else "cluster" if "on_cluster" in GIVEN else "here"

with plain_errors():
    if workflow.is_main_process:
        cards = workflow.overwrite_configfiles or []
        overrides = control.with_spellings(workflow.config_settings.config, workflow.config_settings.config_args)
        RUN = control.requested_run(cards, overrides, own("config/demo.yaml"), WHERE, dry=workflow.output_settings.dryrun)
        PLANS = RUN.plans
    else:
        PLANS = control.inherited_plans()

# A scan runs several studies at once. Its paths then have wildcards, so that one rule serves them all.
SCAN = control.scan_folder()
FITS = f"{SCAN}/{{study}}/fits/{{key}}" if SCAN else PLANS[0].fits
VIEW = f"{SCAN}/{{study}}/views/{{view}}" if SCAN else PLANS[0].view
BY_NAME = {Path(plan.root).name: plan for plan in PLANS}


def plan_of(wildcards):
    return BY_NAME[wildcards.study] if SCAN else PLANS[0]


def view_of(wildcards):
    return plan_of(wildcards).view


def job(log, *arguments, cores=1):
    workers.run(arguments, log[0], cores, is_local=workflow.is_main_process)


onstart:
    with plain_errors():
        RUN.start(workflow.resource_settings.cores if WHERE == "here" else workflow.resource_settings.nodes)


onsuccess:
    RUN.show_results()


onerror:
    RUN.show_failures()


wildcard_constraints:
    study=r"[^/]+",
    key=r"[0-9a-f]+",
    view=r"[0-9a-f]+",
    scenario=r"[^/]+/[^/]+",
    start=r"start\d",
    block=r"f\d+-\d+_r\d+-\d+",
