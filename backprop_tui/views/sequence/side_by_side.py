"""The three models on one task: a table of how they stand, and their accuracy by step."""

import numpy as np

from backprop_tui.playground.sequence.comparison import COMPARED, comparable, comparison
from backprop_tui.playground.sequence.in_view import built_in, sentence, table
from backprop_tui.playground.state import Playground
from backprop_tui.text import count, number, percent_right
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.chart import Series, draw_chart
from backprop_tui.views.palette import BOLD, Ink, Palette, series
from backprop_tui.views.sequence.reach import Reach, along, draw_hidden, draw_reaches
from backprop_tui.views.trace import above_slider
from backprop_tui.views.view import View

_COLUMN = 11
_LABELS = (
    "held-out accuracy",
    "word 1's part of the gradient, at step 0",
    "word 1's part of the gradient, now",
    "its path, in stages (and operations)",
    "stages that must wait for each other",
    "steps trained",
)


def _name(playground: Playground, model: str) -> str:
    return "yours" if model == table(playground).model and not built_in(playground) else model


def _draw_table(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    if playground.predicting:
        return draw_hidden(width, height)
    canvas, standings = Canvas(width, height), comparison(playground).standings
    goal = playground.run.state.step
    room = max(0, min(max(map(len, _LABELS)) + 2, width - 2 - len(COMPARED) * (_COLUMN + 1)))
    left = max(1, (width - room - len(COMPARED) * (_COLUMN + 1)) // 2)
    canvas.put(left, 0, f"A sentence of {count(len(sentence(playground).words), 'word')}"[:room])
    for y, label in enumerate(_LABELS, 1):
        canvas.put(left, y, label[:room], Ink.DIM)
    for k, model in enumerate(COMPARED):
        texts = ["…"] * len(_LABELS)
        if standing := standings.get(model):
            step, accuracy, first, now, (path, operations, waits) = standing
            texts = [
                percent_right(accuracy),
                *(number(each.portions[0], 2) for each in (first, now)),
            ]
            texts += [f"{path} ({operations})", str(waits)]
            behind = step < goal and not playground.playing
            texts.append(f"{step} of {goal}" if behind else f"{step:,}")
        x = left + room + k * (_COLUMN + 1) + 1
        canvas.put(x, 0, _name(playground, model).rjust(_COLUMN), series(k) + BOLD)
        for y, text in enumerate(texts, 1):
            canvas.put(x, y, text.rjust(_COLUMN), Ink.STRONG if y == 1 else Ink.TEXT)
    return canvas


def _draw_race(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    found, lines = comparison(playground), []
    for model, standing in found.standings.items():
        points = {m.step: m.metrics["test_accuracy"] for m in found.runs[model].history.measures}
        steps, shares = np.array(sorted((points | {standing.step: standing.accuracy}).items())).T
        ink = series(COMPARED.index(model))
        lines.append(Series(steps, 100 * shares, ink, _name(playground, model), sampled=True))
    return draw_chart(lines, width, height, palette, y_range=(0, 100), x_label="step")


def _draw_gradients(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    length = len(sentence(playground).words)
    lines = [
        Reach(standing.now.portions, series(COMPARED.index(model)), _name(playground, model))
        for model, standing in comparison(playground).standings.items()
        if len(standing.now.reach) == length  # else it is still of the sentence before
    ]
    return draw_reaches(playground, lines, width, height, palette)


TABLE = View(
    "compare", "graph", "Side by side",
    "The three models, trained alike on the same sentences. A word's part is the size of its "
    "gradient over the sum for all the words. A stage is one turn of a loop, or all of a "
    "program that has none.",
    _draw_table, comparable, height=lambda playground, width, most: len(_LABELS) + 1,
)  # fmt: skip
GRADIENTS = View(
    "gradients", "landscape", "Each word's part of the gradient",
    "In each of the three models, the size of each word's gradient over the sum for all the "
    "words, on a log scale.",
    _draw_gradients, comparable, along,
)  # fmt: skip
RACE = above_slider(
    "models",
    "Held-out accuracy, %",
    "The three models, trained alike on the same sentences. Guessing gets 50%.",
    _draw_race,
    comparable,
)
