"""With this folder on PYTHONPATH, Python takes the shortcuts that a `Workspace` asks for through its environment."""

import os
import sys


def skip_rendering():
    """The job composes its figures, and saves the time that rendering them takes."""
    if "MULTICLOSURE_TEST_UNDRAWN" in os.environ and "multiclosure.workflow.parent" in sys.orig_argv:
        from matplotlib.figure import Figure

        Figure.savefig = lambda self, stream, **_: stream.write(bytes(200))


def module_and_arguments():
    """What this process was started for, if it is one of our commands, Snakemake, or a job. Otherwise None."""
    match sys.orig_argv[1:]:
        case ["-m", "multiclosure.workflow.parent" | "snakemake" as module, *arguments]:
            return module, arguments
        case [script, *arguments] if os.path.basename(script) in ("multiclosure", "snakemake"):  # noqa: PTH119
            return os.path.basename(script), arguments  # noqa: PTH119
    return None


def hand_over(address):
    """Let the server of fork_server.py run the command, with this process's streams, and end as the command does."""
    import json
    import socket

    request = {"folder": os.getcwd(), "environment": dict(os.environ), "command": sys.orig_argv}  # noqa: PTH109
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b"."], [0, 1, 2])
        server.sendall(json.dumps(request).encode() + b"\n")
        status = server.recv(1)
    os._exit(status[0] if status else 1)


if "MULTICLOSURE_TEST_SERVER" in os.environ and module_and_arguments():
    hand_over(os.environ["MULTICLOSURE_TEST_SERVER"])
skip_rendering()
