"""Start a job's process. Standard library only.

Importing the numerical libraries takes longer than most jobs do. So a run has one *parent* process that imports them
while the run is being planned, and each local job is a fork of that. A cluster job starts a Python of its own.
"""

import atexit
import functools
import os
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from multiprocessing.connection import Pipe
from multiprocessing.reduction import send_handle
from pathlib import Path

ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)
"""The numerical libraries read these when they are first imported."""
CORES = "MULTICLOSURE_CORES"
"""This variable tells a job how many processes it may use."""

OF_EVERY_RUN = (
    "multiclosure.workflow.job",
    "multiclosure.workflow.drawing",
    "multiclosure.report.page",
    "matplotlib.backends.backend_pdf",
)
OF_TRAINING = ("multiclosure.fit.network_fitter", "multiclosure.fit.llvm.trainer")


class Parent:
    """The run's end of the connection to the parent process, which begins its imports at once."""

    def __init__(self) -> None:
        self._connection, its_end = Pipe()
        self._turn = threading.Lock()
        with its_end:
            command = [sys.executable, "-m", "multiclosure.workflow.parent"]
            self._process = subprocess.Popen(command, stdin=its_end.fileno(), env=os.environ | ONE_THREAD)
        atexit.register(self._process.wait)
        atexit.register(self._process.kill)
        self.load(OF_EVERY_RUN)

    def load(self, modules: Sequence[str]) -> None:
        """Have these modules imported, and do not wait for that."""
        with self._turn:
            self._connection.send((modules, None))

    def run(self, arguments: Sequence[str], log: str, environment: Mapping[str, str]) -> bool:
        """Wait for a fork to do a job, and say whether it succeeded. One that is killed gives no answer."""
        answer, its_end = os.pipe()
        with self._turn:
            self._connection.send(((), (arguments, log, environment)))
            send_handle(self._connection, its_end, self._process.pid)
        os.close(its_end)
        with os.fdopen(answer, "rb") as stream:
            return stream.read(1) == bytes([0])


parent = functools.cache(Parent)
"""The one parent of this run's jobs, which is started when it is first asked for."""


def run(arguments: Sequence[str], log: str, cores: int, *, is_local: bool) -> None:
    """Do the job that has these `arguments` of `job.main`, with its standard error in the `log`."""
    environment = os.environ | ONE_THREAD | {CORES: str(cores)}
    if is_local:
        succeeded = parent().run(arguments, log, environment)
    else:
        with Path(log).open("w") as stream:
            command = [sys.executable, "-m", "multiclosure.workflow", *arguments]
            succeeded = subprocess.run(command, stderr=stream, env=environment, check=False).returncode == 0
    if not succeeded:
        raise ChildProcessError(f"The job failed. Its log is {log}.")
