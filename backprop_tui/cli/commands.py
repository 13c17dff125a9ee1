"""The commands and their options."""

import sys
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from backprop_tui.cli import options as shared
from backprop_tui.cli.group import Commands
from backprop_tui.errors import InputError


def _examples(*lines: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  backprop-tui {line}".rstrip() for line in lines)


def _refuse_given(why: str, *names: str) -> None:
    """Refuse these options on the command line. The environment may still set them."""
    context = click.get_current_context()
    for option in context.command.params:
        typed = context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE
        if typed and option.name in names:
            spelling = "/".join([*option.opts, *option.secondary_opts])
            raise InputError(f"{spelling} would have no effect: {why}. Leave it out.")


@click.group(
    cls=Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
    subcommand_metavar="[COMMAND] [SOURCE]",
    epilog=_examples("", "learn", "--loss '(w*x - y)^2' --at w=0.5 --fix x=2,y=3", "run bowl"),
)
@click.version_option(package_name="backprop-tui")
def cli() -> None:
    """A playground for backpropagation and gradient descent. With no command, it opens.

    SOURCE is a built-in scenario's name or the path of a scenario file. In its place, give
    --loss FORMULA, --data FILE.csv with --target COLUMN, or --text FILE.
    """


@cli.command("open", epilog=_examples("two-units", "--loss 'x^2 + 3y^2' --at x=2,y=1"))
@shared.source
@shared.look
def open_(**options: Any) -> None:
    """Open the playground (the default command)."""
    from backprop_tui.cli.launch import open_playground

    open_playground(**options)


@cli.command(epilog=_examples("learn", "learn momentum", "learn my-lessons/", "learn --list"))
@click.argument("lesson", required=False)
@click.option("--list", "listed", is_flag=True, help="Print the lessons, and which are done.")
@click.option("--reset", is_flag=True, help="Forget the progress in LESSON, or in all lessons.")
@shared.as_json
@shared.look
def learn(lesson: str | None, listed: bool, reset: bool, as_json: bool, **look: Any) -> None:
    """Open the course where you left it.

    LESSON is a lesson's name or number, or the path of a lesson file or of a folder of them.
    """
    from backprop_tui.cli import learning

    if reset:
        _refuse_given("--reset only forgets", "listed", "as_json", *look)
        learning.reset(lesson)
    elif listed or as_json:
        _refuse_given("the list is plain text", *look)
        learning.list_lessons(lesson, as_json)
    else:
        learning.learn(lesson, **look)


@cli.command(epilog=_examples("grad --loss 'x*sin(y)' --at x=2,y=1", "grad chain --mode numeric"))
@shared.source
@click.option(
    "--mode",
    type=click.Choice(["reverse", "forward", "numeric"]),
    default="reverse",
    help="Backpropagation (the default), a pass for each input, or nudging.",
)
@click.option("--hessian", is_flag=True, help="Also the second derivatives, and their eigenvalues.")
@shared.as_json
def grad(**options: Any) -> None:
    """Print the loss and the gradient at a point, or an array's Jacobian."""
    from backprop_tui.cli.results import print_gradient

    print_gradient(**options)


@cli.command(epilog=_examples("explain chain", "explain --loss 'x*x' --at x=3 --mode forward"))
@shared.source
@click.option(
    "--mode",
    type=click.Choice(["reverse", "forward"]),
    default="reverse",
    help="Which way derivatives are carried. By default, reverse.",
)
@click.option("--row", type=int, metavar="N", help="The row of data to follow.")
@shared.as_json
def explain(**options: Any) -> None:
    """Print the whole walk as plain text."""
    from backprop_tui.cli.results import print_walk

    print_walk(**options)


@cli.command(epilog=_examples("derive two-units", "derive --loss 'x*sin(x*y)' --to latex"))
@shared.source
@click.option(
    "--to", type=click.Choice(["text", "latex"]), default="text", help="How to write closed forms."
)
@shared.as_json
def derive(**options: Any) -> None:
    """Print the backward pass as lines, and derivatives in closed form."""
    from backprop_tui.cli.derivatives import print_derivation

    print_derivation(**options)


@cli.command(epilog=_examples("verify --loss 'L = (w*x)^2; dw = 2*w*x*x'", "verify homework.py"))
@shared.source
@click.option("--reveal", is_flag=True, help="Also print the right line.")
@shared.as_json
def verify(**options: Any) -> None:
    """Check a backward pass that is written after the program.

    It exits with 1 if a gradient is wrong.
    """
    from backprop_tui.cli.derivatives import print_verdict

    sys.exit(0 if print_verdict(**options) else 1)


@cli.command(
    epilog=_examples(
        "run rosenbrock --optimizer adam --lr 0.05 --steps 2000",
        "run --loss '(w*miles - km)^2' --data trips.csv",
        "run --data flowers.csv --target species",
        "run --data houses.csv --target price --set 'model.hidden=[]'  # coefficients",
        "run --text names.txt --save names.toml",
        "run bowl --race 'momentum adam:0.3'",
        "run bowl --rule 'w = w - lr*sign(g)' --lr 0.1 --steps 50",
    )
)
@shared.source
@shared.steps
@click.option("--csv", type=shared.PATH, metavar="FILE", help="Write every step to this file.")
@click.option("--save", type=shared.PATH, metavar="FILE.toml", help="Save the trained run.")
@shared.race
@click.option(
    "--sweep", "swept", is_flag=True, help="Also plot the loss after the steps against the rate."
)
@click.option(
    "--sweep-map", "mapped", is_flag=True, help="Also map that loss by rate and momentum."
)
@shared.as_json
def run(**options: Any) -> None:
    """Descend, then print a summary and a loss chart."""
    from backprop_tui.cli.descend import descend

    descend(**options)


@cli.command(
    epilog=_examples(
        "run --data houses.csv --target price --save houses.toml",
        "predict houses.toml --rows new.csv",
    )
)
@shared.source
@click.option("--rows", required=True, type=shared.PATH, metavar="FILE.csv", help="The new rows.")
@click.option("--chances", is_flag=True, help="Also print the chance of each class.")
@shared.as_json
def predict(**options: Any) -> None:
    """Print a trained model's answer for each new row, as CSV."""
    from backprop_tui.cli.predicting import print_predictions

    print_predictions(**options)


@cli.command(
    epilog=_examples(
        "run --text names.txt --save names.toml", "sample names.toml --prompt em --count 20"
    )
)
@shared.source
@click.option("--prompt", default="", metavar="TEXT", help="How each sample begins.")
@click.option("--count", type=int, metavar="N", help="By default 10 items, or 1 passage.")
@click.option(
    "--length", type=int, metavar="N", help="Characters after the prompt; by default 500."
)
@click.option("--temperature", default=1.0, help="Below 1 is tamer, and above it wilder.")
@shared.as_json
def sample(**options: Any) -> None:
    """Print what a trained model of text writes."""
    from backprop_tui.cli.sampling import print_samples

    print_samples(**options)


@cli.command(
    epilog=_examples(
        "plot rosenbrock --out valley.svg",
        "plot bowl --race 'momentum adam:0.3' --out race.gif",
        "plot two-units --view graph --out graph.pdf",
        "plot chain --out chain.html",
    )
)
@shared.source
@click.option(
    "--out",
    required=True,
    type=shared.PATH,
    metavar="FILE",
    help="A .svg, .png, .pdf, .gif or .html.",
)
@click.option("--view", metavar="NAME,…", help="landscape, trace, fit, boundary, graph, and more.")
@shared.steps
@shared.race
@click.option(
    "--theme", type=click.Choice(["dark", "light"]), help="By default light; a page dark."
)
@click.option("--force", is_flag=True, help="Replace the file, whatever it holds.")
@shared.as_json
def plot(**options: Any) -> None:
    """Descend, then write a figure, an animation, or a page to step through."""
    from backprop_tui.cli.plotting import plot

    plot(**options)


@cli.command(epilog=_examples("cost", "cost --inputs 2 --inputs 50"))
@click.option("--inputs", "sizes", multiple=True, type=click.IntRange(1), help="A size to count.")
@shared.as_json
def cost(sizes: tuple[int, ...], as_json: bool) -> None:
    """Count the operations of the three modes."""
    from backprop_tui.cli.results import print_cost

    print_cost(sizes, as_json)


@cli.command(epilog=_examples("export two-units --to torch > two_units.py"))
@shared.source
@click.option(
    "--to",
    required=True,
    type=click.Choice(["torch", "numpy", "dot", "toml", "program"]),
    help="The format.",
)
@shared.as_json
def export(**options: Any) -> None:
    """Print a Python script, a Graphviz graph, a scenario file or the model's own program."""
    from backprop_tui.cli.results import print_export

    print_export(**options)


@cli.command("list", epilog=_examples("list --json"))
@shared.as_json
def list_(as_json: bool) -> None:
    """Print the built-in scenarios."""
    from backprop_tui.cli.listing import print_scenarios

    print_scenarios(as_json)


@cli.command(epilog=_examples("check", "check bowl my-scenario.toml my-lessons/"))
@click.argument("paths", nargs=-1)
@shared.as_json
def check(paths: tuple[str, ...], as_json: bool) -> None:
    """Validate scenarios and lessons, and replay their claims.

    It exits with 2 if a file is not valid, and with 1 if a claim does not hold.
    """
    from backprop_tui.cli.check import check_all

    sys.exit(check_all(paths, as_json))


@cli.command(epilog=_examples("serve --host 0.0.0.0", "serve --course my-lessons/ --headless"))
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="0.0.0.0 opens it to the room."
)
@click.option("--port", default=2222, show_default=True)
@click.option("--seats", default=100, show_default=True)
@click.option("--state", type=shared.PATH, metavar="DIR", help="Where the room's work is kept.")
@click.option(
    "--course", type=shared.PATH, metavar="DIR", help="Your own lessons, scenarios and data."
)
@click.option(
    "--class", "class_list", type=shared.PATH, metavar="FILE", help="A table of the learners."
)
@click.option("--headless", is_flag=True, help="Log, in place of the lecturer's view.")
def serve(**options: Any) -> None:
    """Host a workshop over SSH.

    The passcode is BACKPROP_TUI_PASSCODE, or else generated. A lesson of your course with
    `test = true` is a marked test: copy-lessons writes an example.
    """
    from backprop_tui.cli.hosting import host_workshop

    host_workshop(**options)


@cli.command("copy-lessons", epilog=_examples("copy-lessons my-lessons/ slopes steps"))
@click.argument("folder", type=shared.PATH)
@click.argument("names", nargs=-1)
@shared.as_json
def copy_lessons(folder: Path, names: tuple[str, ...], as_json: bool) -> None:
    """Copy the built-in lessons, or those named, and an example test, to edit and serve."""
    from backprop_tui.cli.copying import copy_out

    copy_out(folder, names, as_json)
