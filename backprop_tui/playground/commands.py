"""The commands. Keys, the command line, claims, lesson solutions and tests all send these."""

from collections.abc import Mapping
from types import MappingProxyType

from backprop_tui.playground.command_table import PLAIN, carry_out
from backprop_tui.playground.state import Command, Playground


def _cure(playground: Playground, text: str) -> None:
    from backprop_tui.playground.trials import cure

    cure(playground, text)


COMMANDS: Mapping[str, Command] = MappingProxyType({**PLAIN, "cure": _cure})


def perform(playground: Playground, line: str) -> None:
    """Carry out one command, such as `step 10`.

    If it raises InputError, nothing has changed. If it raises Stopped, that says what has.
    """
    carry_out(playground, line, COMMANDS)
