"""Run a function of arrays in a process of its own.

HOPPET needs that: it has global state, prints a banner, and ends the process on an error.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from multiclosure.arrays import FloatArray


def run(module: str, progress: str, given: Mapping[str, Any]) -> dict[str, FloatArray]:
    """Run a module that calls `serve`. Of its output, only the lines that start with `progress` are shown."""
    with tempfile.TemporaryDirectory() as folder:
        path, output = Path(folder) / "arrays.npz", []
        np.savez(path, **given)
        command = [sys.executable, "-m", module, str(path)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
            for line in process.stdout or ():
                output.append(line)
                if line.startswith(progress):
                    print(line, end="", file=sys.stderr, flush=True)
        if process.returncode:
            raise RuntimeError(f"{module} failed:\n{''.join(output)}")
        with np.load(path) as arrays:
            return dict(arrays)


def serve(function: Callable[[Mapping[str, FloatArray]], Mapping[str, Any]]) -> None:
    with np.load(sys.argv[1]) as arrays:
        given = dict(arrays)
    np.savez(sys.argv[1], **function(given))
