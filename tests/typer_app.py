"""Run a command in the test's own process, which saves the second that Python takes to start and import."""

import contextlib

from typer.testing import CliRunner

from multiclosure.cli.app import app


def invoke(workspace, command, *options):
    """Run a command that must succeed on a workspace's card, from its folder, and return what the command prints."""
    with contextlib.chdir(workspace.folder):
        result = CliRunner().invoke(app, [command, str(workspace.card), *map(str, options)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output
