"""A Python process that has done the slow imports, and that forks to run a command, Snakemake, or a job.

Starting Python takes longer than most jobs of a small study do. A process that finds this server's address in its
environment hands its work over, in undrawn/sitecustomize.py. The work still has a process of its own, with the caller's
folder, environment and streams. But it gets no signal that the caller gets, and variables that act when a library is
imported do nothing. Tests of those need real processes.
"""

import atexit
import contextlib
import functools
import gc
import importlib
import json
import os
import pkgutil
import runpy
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

SHORTCUTS = Path(__file__).parent / "undrawn"
LIBRARIES = (
    "matplotlib.backends.backend_agg",
    "matplotlib.backends.backend_pdf",
    "snakemake.api",
    "snakemake.cli",
    "snakemake.executors.dryrun",
    "snakemake.executors.local",
    "snakemake.utils",
    "snakemake.workflow",
)


@functools.cache
def address():
    """The socket of this process's server, which is started when it is first asked for, and ends with the process."""
    folder = tempfile.mkdtemp(prefix="forks-")  # only its owner may enter it, and its path is short enough for a socket
    path = f"{folder}/socket"
    paths = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(SHORTCUTS)]))
    environment = os.environ | {"PYTHONPATH": paths, "OMP_NUM_THREADS": "1", "TMPDIR": folder}
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path)
        listener.listen()
        command = [sys.executable, "-P", __file__, str(listener.fileno())]
        server = subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, pass_fds=[listener.fileno()])
    atexit.register(shutil.rmtree, folder)
    atexit.register(server.communicate)  # closes its input, and waits
    return path


def import_everything():
    import multiclosure

    own = [module.name for module in pkgutil.walk_packages(multiclosure.__path__, "multiclosure.")]
    for name in (*own, *LIBRARIES):
        if not name.endswith(("__main__", ".parent")):
            importlib.import_module(name)
    gc.freeze()  # or each fork's collector would copy all this memory


def serve(listener):
    """Fork for each caller, until standard input is closed. Only a fork returns, with its caller's connection."""
    callers = {}
    wake_up, on_signal = socket.socketpair()
    on_signal.setblocking(False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(on_signal.fileno())
    while sys.stdin not in (ready := select.select([sys.stdin, listener, wake_up], [], [])[0]):
        if wake_up in ready:
            wake_up.recv(1024)
            answer_finished(callers)
        if listener in ready:
            caller, _ = listener.accept()
            if (pid := os.fork()) == 0:
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                for inherited in listener, wake_up, on_signal, *callers.values():
                    inherited.close()
                return caller
            callers[pid] = caller
    for pid in callers:
        os.kill(pid, signal.SIGKILL)
    os._exit(0)


def answer_finished(callers):
    """Tell each caller whose fork has ended its exit status."""
    for pid in list(callers):
        finished, status = os.waitpid(pid, os.WNOHANG)
        if finished:
            with callers.pop(pid) as caller, contextlib.suppress(BrokenPipeError):
                caller.send(bytes([os.waitstatus_to_exitcode(status) % 256]))


def run_for(caller):
    """Take the caller's place, run its command, and give the exit status."""
    import sitecustomize

    _, streams, _, _ = socket.recv_fds(caller, 1, 3)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    # The old objects remember what kind of file the server's streams were.
    sys.stdout = open(1, "w", closefd=False)  # noqa: SIM115
    sys.stderr = open(2, "w", buffering=1, errors="backslashreplace", closefd=False)  # noqa: SIM115
    with caller, caller.makefile() as lines:
        request = json.loads(lines.readline())
    os.chdir(request["folder"])
    os.environ.clear()
    os.environ.update(request["environment"])
    sys.orig_argv = request["command"]
    module, sys.argv[1:] = sitecustomize.module_and_arguments()
    sitecustomize.skip_rendering()
    try:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    except SystemExit as stop:
        if not isinstance(stop.code, str):
            return stop.code or 0
        print(stop.code, file=sys.stderr)
        return 1
    except Exception:
        traceback.print_exc()
        return 1
    return 0


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*multi-threaded, use of fork")
    import_everything()
    exit_status = run_for(serve(socket.socket(fileno=int(sys.argv[1]))))
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(exit_status)  # unloading the libraries would take longer than many a job
