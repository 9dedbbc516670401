"""Run one job of the workflow: python -m multiclosure.jobs MODULE.FUNCTION VIEW [ARM [BLOCK]]."""

import importlib
import sys
import traceback
from pathlib import Path

from multiclosure.errors import StudyError
from multiclosure.jobs.logs import FAILED, FINISHED
from multiclosure.layout import Layout
from multiclosure.plan import Arm, Block


def main(job: str, view: str, *where: str) -> int:
    """Standard error is the job's log. A user's mistake goes to standard output too, where it is seen."""
    module, function = job.split(".")
    print("Started:", job, *where, file=sys.stderr, flush=True)
    try:
        arguments = [parse(text) for parse, text in zip((Arm.parse, Block.parse), where, strict=False)]
        getattr(importlib.import_module(f"multiclosure.jobs.{module}"), function)(Layout.load(Path(view)), *arguments)
    except StudyError as error:
        print(f"Error: {error}", flush=True)
        print(f"Error: {error}", FAILED, sep="\n", file=sys.stderr)
        return 1
    except Exception:
        print(traceback.format_exc(), FAILED, sep="", file=sys.stderr)
        return 1
    print(FINISHED, file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
