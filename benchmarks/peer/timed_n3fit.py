"""In n3fit's environment: run n3fit unchanged, and write its CPU time at each epoch to the first argument."""

import json
import resource
import sys
import time
from pathlib import Path

ends = []

from n3fit.scripts.n3fit_exec import main  # noqa: E402
from n3fit.stopping import Stopping  # noqa: E402

monitor = Stopping.monitor_chi2


def timed(*arguments, **keywords):
    result = monitor(*arguments, **keywords)
    ends.append(time.process_time())
    return result


Stopping.monitor_chi2 = timed
target = Path(sys.argv.pop(1))
main()
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
target.write_text(json.dumps({"seconds": time.process_time(), "epoch_ends": ends, "peak_mb": peak}))
