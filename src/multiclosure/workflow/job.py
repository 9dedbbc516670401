"""One job of the workflow, in a process of its own."""

import os
import signal
import sys
import traceback
from collections.abc import Callable
from pathlib import Path

from multiclosure import files
from multiclosure.closure.scenarios import Scenario
from multiclosure.errors import StudyError
from multiclosure.storage import keys
from multiclosure.storage.blocks import Block
from multiclosure.storage.layout import Layout
from multiclosure.workflow import jobs, scan_report
from multiclosure.workflow.control import CODE
from multiclosure.workflow.logs import ERROR, FAILED, FINISHED

JOBS: dict[str, Callable[..., None]] = {
    "prepare_fit_inputs": jobs.prepare_fit_inputs,
    "prepare_analysis_inputs": jobs.prepare_analysis_inputs,
    "fit_block": jobs.fit_block,
    "find_repairs": jobs.find_repairs,
    "write_anchor": jobs.write_anchor,
    "summarise_arm": jobs.summarise_arm,
    "write_tables": jobs.write_tables,
    "draw_figures": jobs.draw_figures,
    "write_report": jobs.write_report,
    "publish_view": jobs.publish_view,
}
"""The function of each rule. The rules that are not here are the steps of the analysis, in `api/steps.py`."""
UNDER_THE_KEY = ("fit_block", "find_repairs", "write_anchor")
"""These rules write under the fits' key. The results of all others are named by a hash that covers the code."""


def run_job(rule: str, layout: Layout, scenario: str | None = None, block: str | None = None) -> None:
    """Do one job of a rule. `scenario` and `block` are its wildcards."""
    if rule not in UNDER_THE_KEY and CODE in os.environ and keys.code_hash(layout.card.plugins) not in os.environ[CODE]:
        raise StudyError(
            "multiclosure changed during the run, or a plug-in did. Run the study again: its fits are kept."
        )
    arguments: list[Scenario | Block] = []
    if scenario is not None:
        arguments.append(Scenario.parse(scenario))
    if block is not None:
        arguments.append(Block.parse(block))
    if rule in JOBS:
        JOBS[rule](layout, *arguments)
    else:
        jobs.write_pieces(layout, rule, Scenario.parse(str(scenario)))


def main(rule: str, view: str, *where: str) -> int:
    """Standard error is the job's log, whose last lines say how the job ended."""
    # Ctrl-C ends the job at once. As an exception it can be swallowed by an import, and the job would go on or fail.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        print("Started:", rule, *where, file=sys.stderr, flush=True)
        if rule == "write_scan_report":  # it is given the scan's folder, and reads the views of all its studies
            scan_report.write(Path(view))
        else:
            run_job(rule, Layout.load(Path(view)), *where)
        print(FINISHED, file=sys.stderr, flush=True)
    except (StudyError, OSError) as error:
        message = ERROR + files.explain(error)
        try:
            print(message, FAILED, sep="\n", file=sys.stderr, flush=True)
        except OSError:  # the log is on the same disk, which may be full
            print(message, flush=True)
        return 1
    except Exception:
        print(traceback.format_exc(), FAILED, sep="", file=sys.stderr)
        return 1
    return 0
