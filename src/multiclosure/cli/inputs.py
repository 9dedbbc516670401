"""Keep a command's outputs off its inputs."""

import re
from collections.abc import Iterable
from pathlib import Path

from multiclosure.errors import StudyError


def protect_inputs(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuse to write over a file that the command's study reads, under any name, or into stored results."""
    inputs = [path for path in inputs if path.exists()]
    for path in filter(None, outputs):
        if path.exists() and any(map(path.samefile, inputs)):
            raise StudyError(f"{path} is an input of this study, and would be overwritten. Name another file.")
        if re.search("/(fits|views)/[0-9a-f]{12}/", path.resolve().as_posix()):
            raise StudyError(
                f"{path} is among a study's stored results, which only a run may write. Name another file."
            )
