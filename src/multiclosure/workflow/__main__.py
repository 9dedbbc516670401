"""Run one job of the workflow: python -m multiclosure.workflow RULE VIEW [SCENARIO [BLOCK]]."""

import gc
import sys

from multiclosure.workflow.job import main

status = main(*sys.argv[1:])
gc.freeze()  # collecting the libraries' objects on the way out would take a fifth of a second
sys.exit(status)
