"""Run one job of the workflow: python -m multiclosure.jobs MODULE.FUNCTION VIEW [ARM [BLOCK]]."""

import contextlib
import importlib
import os
import sys
import traceback
from pathlib import Path

from multiclosure import files
from multiclosure.errors import StudyError
from multiclosure.workflow.control import CODE
from multiclosure.workflow.logs import FAILED
from multiclosure.workflow.logs import FINISHED
from multiclosure.closure.scenarios import Scenario
from multiclosure.storage.blocks import Block
from multiclosure.provenance import code_hash
from multiclosure.storage.layout import Layout

FITTING = ("blocks", "anchors")
"""These jobs write under the fits' key. All others write into a view, whose hash covers the code."""


def main(job: str, view: str, *where: str) -> int:
    """Standard error is the job's log. A user's mistake goes to standard output too, where it is seen."""
    module, function = job.split(".")
    try:
        print("Started:", job, *where, file=sys.stderr, flush=True)
        if module not in FITTING and os.environ.get(CODE, code_hash()) != code_hash():
            raise StudyError("multiclosure changed during the run. Run the study again: its fits are kept.")
        arguments = [parse(text) for parse, text in zip((Scenario.parse, Block.parse), where, strict=False)]
        getattr(importlib.import_module(f"multiclosure.jobs.{module}"), function)(Layout.load(Path(view)), *arguments)
        print(FINISHED, file=sys.stderr, flush=True)
    except (StudyError, OSError) as error:
        print(f"Error: {files.explain(error)}", flush=True)
        with contextlib.suppress(OSError):  # the log is on the same disk
            print(f"Error: {files.explain(error)}", FAILED, sep="\n", file=sys.stderr, flush=True)
        return 1
    except Exception:
        print(traceback.format_exc(), FAILED, sep="", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
