"""The process that imports the libraries once, and forks for each local job. `workers.py` starts it and talks to it."""

import gc
import importlib
import os
import signal
import sys
import warnings
from collections.abc import Mapping, Sequence
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from pathlib import Path
from typing import NoReturn


def serve(connection: Connection) -> None:
    """Do as the run asks until it ends."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # The only other thread is that of Arrow's memory allocator, which has its own handlers for a fork.
    warnings.filterwarnings("ignore", ".*multi-threaded, use of fork", DeprecationWarning)
    while True:
        try:
            modules, job = connection.recv()
        except EOFError:
            return
        gc.disable()  # the libraries' objects stay to the end, and searching them for garbage only takes time
        for name in modules:
            importlib.import_module(name)
        gc.freeze()
        gc.enable()
        if job:
            answer = recv_handle(connection)
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # finished forks then need no waiting for
            if os.fork() == 0:
                _do_job(answer, *job)
            os.close(answer)


def _do_job(answer: int, arguments: Sequence[str], log: str, environment: Mapping[str, str]) -> NoReturn:
    from multiclosure.workflow import job

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.environ.update(environment)
    with Path(os.devnull).open() as nothing, Path(log).open("w") as stream:
        os.dup2(nothing.fileno(), sys.stdin.fileno())
        os.dup2(stream.fileno(), sys.stderr.fileno())
    status = job.main(*arguments)
    sys.stdout.flush()
    os.write(answer, bytes([status]))
    os._exit(status)


if __name__ == "__main__":
    serve(Connection(sys.stdin.fileno()))
