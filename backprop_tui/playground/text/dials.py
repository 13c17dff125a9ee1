"""The editor's dials: settings of the model and the text."""

from typing import get_args

from backprop_tui.data.spec import TextKind
from backprop_tui.playground.dials import Dial, dial, seed_dial, turn
from backprop_tui.playground.state import Playground
from backprop_tui.playground.text.in_view import built_in, table, text_problem_of
from backprop_tui.scenario.text.spec import Writer


def dials(playground: Playground) -> list[Dial]:
    """Those that make a difference to the present model."""
    spec, problem, model = table(playground), text_problem_of(playground), built_in(playground)
    context, attends = problem.alphabet.context, model == "transformer"
    widths = [n for n in (8, 16, 24, 32, 48, 64, 96, 128, 192) if not (attends and n % spec.heads)]
    # fmt: off
    every = [
        dial("text.model", spec.model, get_args(Writer), "What guesses the next character."),
        dial("text.blocks", spec.blocks, range(1, 9), "Rounds of attention and a layer."),
        dial("text.width", spec.width, widths, "Numbers in the vector at each place."),
        dial("text.heads", spec.heads, [n for n in (1, 2, 3, 4, 6, 8, 16) if not spec.width % n],
             "Looks that each place takes, side by side."),
        dial("text.context", context, sorted({1, 2, 4, 8, 16, 32, 64, 128, context}),
             "The most characters that a guess can go by."),
        dial("text.kind", spec.kind, get_args(TextKind), "The rule that the lines follow."),
        dial("text.batch", problem.batch, sorted({1, 4, 8, 16, 32, 64, 128, problem.batch}),
             "Windows in each step."),
        dial("text.form", "list" if problem.alphabet.listed else "running", ("list", "running"),
             "An item on each line, or one long text."),
        dial("text.held_out", spec.held_out, (0.05, 0.1, 0.25, 0.5),
             "The share that training never sees."),
        seed_dial(playground),
    ]
    # fmt: on
    applies = {
        "model": bool(model),
        "blocks": attends,
        "heads": attends,
        "width": model in ("transformer", "lstm"),
        "kind": bool(spec.kind),
        "form": not spec.kind,
    }
    return [one for one in every if applies.get(one.name, True)]


def adjust(playground: Playground, text: str) -> None:
    """`adjust heads 2`."""
    turn(playground, dials(playground), text)
