"""Call the command line in-process."""

import json
import shlex

from click.testing import CliRunner

from backprop_tui.cli.commands import cli


def call(line):
    """Any exception but an exit is raised, as a traceback would be shown."""
    words = shlex.split(line) if isinstance(line, str) else list(line)
    return CliRunner().invoke(cli, words, prog_name="backprop-tui", catch_exceptions=False)


def answer(line):
    """The JSON that a command prints. Bare NaN and Infinity are not JSON, and fail."""
    result = call([*(shlex.split(line) if isinstance(line, str) else line), "--json"])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout, parse_constant=int)


def kinds(result):
    return {note["kind"] for note in result["notes"]}
