"""Call a function in a Python process of its own. This module needs only the standard library.

Some libraries cannot share a process with the rest of the program. HOPPET, for example, has global state, prints a
banner, and ends the process on an error.
"""

import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

_CALL_FILE = "call.pickle"
_RESULT_FILE = "result.pickle"


def call_isolated[Result](function: Callable[..., Result], *arguments: object, progress: str | None = None) -> Result:
    """Call `function(*arguments)` in a fresh Python process, and return its result.

    Args:
        function: A function at the top level of a module that the new process can import.
        arguments: Its arguments. They and its result must be picklable.
        progress: The lines of the process's output that start with this text are shown on standard error as they
            come. All other output is hidden.

    Raises:
        RuntimeError: If the process fails. The message holds all of its output.

    >>> import math
    >>> call_isolated(math.hypot, 3, 4)
    5.0
    """
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, _CALL_FILE).write_bytes(pickle.dumps((function, arguments)))
        command = [sys.executable, "-m", __name__, folder]
        output = []
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
        ) as process:
            assert process.stdout is not None
            for line in process.stdout:
                output.append(line)
                if progress is not None and line.startswith(progress):
                    print(line, end="", file=sys.stderr, flush=True)
        result_file = Path(folder, _RESULT_FILE)
        # Fortran's STOP ends a process with the status 0, so a missing result is a failure too.
        if process.returncode != 0 or not result_file.exists():
            raise RuntimeError(f"{function.__module__} failed:\n{''.join(output)}")
        return pickle.loads(result_file.read_bytes())


def _answer_call(folder: Path) -> None:
    """In the new process, make the call that is stored in `folder`, and store its result there."""
    function, arguments = pickle.loads((folder / _CALL_FILE).read_bytes())
    result = function(*arguments)
    (folder / _RESULT_FILE).write_bytes(pickle.dumps(result))


if __name__ == "__main__":
    _answer_call(Path(sys.argv[1]))
