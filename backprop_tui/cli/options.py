"""The options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


def _together(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


source: Callable[[Any], Any] = _together(
    click.argument("source", required=False),
    click.option("--loss", metavar="FORMULA", help="A formula, in place of a scenario."),
    click.option("--at", multiple=True, metavar="x=1,y=2", help="Trained names, and their start."),
    click.option("--fix", multiple=True, metavar="k=3", help="Names that are not trained."),
    click.option("--data", metavar="FILE.csv", help="A table. Names in the formula match columns."),
    click.option("--target", metavar="COLUMN", help="Fit a network that predicts this column."),
    click.option("--text", metavar="FILE", help="Learn this text, a character at a time."),
    click.option("--batch", type=int, metavar="N", help="Rows in each step; 0 for all."),
    click.option("--optimizer", metavar="NAME", help="sgd, momentum, adam, newton, and more."),
    click.option("--rule", metavar="RULE", help="Your own update, as in 'w = w - lr*sign(g)'."),
    click.option("--lr", metavar="RATE", help="The learning rate."),
    click.option("--seed", type=int, metavar="N", help="The seed of all that is random."),
    click.option("--set", "sets", multiple=True, metavar="KEY=VALUE", help="Any scenario key."),
)
look: Callable[[Any], Any] = _together(
    click.option("--theme", type=click.Choice(["dark", "light"]), envvar="BACKPROP_TUI_THEME",
                 show_envvar=True, help="By default dark, unless COLORFGBG says light."),
    click.option("--braille/--no-braille", default=True, envvar="BACKPROP_TUI_BRAILLE",
                 show_envvar=True, help="Whether to draw lines with braille dots."),
)  # fmt: skip
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
steps = click.option(
    "--steps",
    type=click.IntRange(0, 10**15),
    metavar="N",
    help="By default the scenario's, or until it settles.",
)
race = click.option(
    "--race", metavar="'NAME:RATE KEY=VALUE …'", help="Race other settings against the run."
)
PATH = click.Path(path_type=Path)
