"""Atomic writes, locks, and reading files that must not change meanwhile. Standard library only."""

import contextlib
import errno
import fcntl
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO

from multiclosure.errors import StudyError


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[IO[bytes]]:
    """A stream whose content appears at `path` whole, or not at all."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error  # a failed write names no file by itself
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write(path: Path, content: str | bytes) -> None:
    with atomic(path) as stream:
        stream.write(content.encode() if isinstance(content, str) else content)


def write_if_changed(path: Path, text: str) -> None:
    """Leave the file and its time alone if it has this text already."""
    if not path.exists() or path.read_bytes() != text.encode():
        write(path, text)


def explain(error: StudyError | OSError) -> str:
    """An error in words for the user."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        cause = "The disk is full" if error.errno == errno.ENOSPC else "Your disk quota is full"
        return f"{cause}, so {error.filename or 'a file'} could not be written. Make room, and run the command again."
    return str(error)


def states(paths: Iterable[Path]) -> dict[Path, tuple[int, ...]]:
    """For each of these files that exists, what changes when it is written, even if its content is then restored."""
    found = {path: path.stat() for path in paths if path.exists()}
    return {path: (each.st_ino, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for path, each in found.items()}


def require_unchanged(before: Mapping[Path, tuple[int, ...]]) -> None:
    """What was read from these files since `states` is only worth keeping if none has been written meanwhile."""
    now = states(before)
    if changed := [path for path in before if now.get(path) != before[path]]:
        raise StudyError(f"{changed[0]} changed during the run. Run the command again.")


def lock(path: Path, *, wait: bool) -> IO[bytes]:
    """Take a lock that lasts until the returned file is closed or this process dies, however it dies.

    Without `wait`, a lock that another process holds raises BlockingIOError.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    handle = path.open("ab")
    try:
        fcntl.flock(handle, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        handle.close()
        raise
    return handle


def is_locked(path: Path) -> bool:
    """Whether a process holds this lock. Asking needs no right to write."""
    try:
        with path.open("rb") as handle:
            fcntl.flock(handle, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False
