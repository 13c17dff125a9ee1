"""The commands of a model of text. They are loaded only for one."""

from backprop_tui.errors import InputError
from backprop_tui.playground.state import Command, Playground


def on_text(name: str, otherwise: Command | None = None) -> Command:
    """The command `name` where there is a text, and elsewhere the other."""

    def command(playground: Playground, text: str) -> None:
        if playground.scenario.text:
            from backprop_tui.playground.text.commands import COMMANDS

            COMMANDS[name](playground, text)
        elif otherwise:
            otherwise(playground, text)
        else:
            raise InputError(f"{name} is for a model of text, such as transformer.")

    return command
