"""A function that is called in a process of its own."""

import os

import pytest

from multiclosure.processes import call_isolated


def test_the_result_comes_from_another_process():
    assert call_isolated(os.getpid) != os.getpid()


@pytest.mark.parametrize(("progress", "shown"), [("Working", "Working: 1 of 2\n"), (None, "")])
def test_only_lines_of_progress_are_shown(capfd, progress, shown):
    call_isolated(print, "A banner\nWorking: 1 of 2", progress=progress)
    assert capfd.readouterr() == ("", shown)


def test_a_failure_gives_the_output():
    with pytest.raises(RuntimeError, match=r"(?s)builtins failed:.*invalid literal"):
        call_isolated(int, "one")


def test_a_process_that_ends_without_a_result_has_failed():
    with pytest.raises(RuntimeError, match="failed"):
        call_isolated(os._exit, 0)
