"""The models on one text: a table of how they stand, and their held-out loss by step."""

import math

from backprop_tui.playground.state import Playground
from backprop_tui.playground.text.comparison import COUNTED, comparison
from backprop_tui.playground.text.in_view import text_problem_of
from backprop_tui.text import number
from backprop_tui.views.bar import bar
from backprop_tui.views.canvas import Canvas, shorten
from backprop_tui.views.chart import Series
from backprop_tui.views.palette import BOLD, Ink, Palette, series
from backprop_tui.views.trace import above_slider, draw_loss_chart
from backprop_tui.views.view import View

_WEIGHTS, _LOSS, _BAR = 15, 34, 44


def _ink(names: list[str], name: str) -> int:
    return Ink.DIM if name == COUNTED else series(len(names) - 1 - names.index(name))


def _draw_table(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    canvas, found = Canvas(width, height), comparison(playground)
    alphabet, spaced = text_problem_of(playground).alphabet, height > 2 * len(found.names)
    guessing = math.log(len(alphabet.letters))
    canvas.put(_WEIGHTS, 0, f"{'numbers':>9}{'steps':>8}  held-out loss", Ink.DIM)
    note = f"guessing: {number(guessing)}"
    canvas.put(max(_BAR + 5, width - len(note) - 1), 0, note, Ink.DIM)
    for k, name in enumerate(found.names):
        y, ink = 1 + k * (1 + spaced), _ink(found.names, name)
        canvas.put(1, y, name, ink + BOLD)
        if not (standing := found.standings.get(name)):
            waits = "… pause, and it catches up" if playground.playing else "…"
            canvas.put(_LOSS, y, waits, Ink.DIM)
            continue
        steps = "" if standing.step is None else f"{standing.step:,}"
        canvas.put(_WEIGHTS, y, f"{standing.parameters:>9,}{steps:>8}")
        canvas.put(_LOSS, y, number(standing.loss), Ink.STRONG)
        canvas.put(
            _LOSS + 6, y, bar(min(standing.loss, guessing), guessing, width - _LOSS - 7), ink
        )
        if spaced:
            written = "  ".join(standing.samples).replace("\n", "↵")
            canvas.put(3, y + 1, shorten(written, width - 4), Ink.TEXT)
    return canvas


def _draw_race(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    found, last = comparison(playground), playground.run.state.step
    level = [text_problem_of(playground).pair_loss] * 2
    lines = [Series((0, last), level, Ink.DIM, "pairs")] if last else []
    for name, run in found.runs.items():
        points = {m.step: m.metrics["test_loss"] for m in run.history.measures}
        if (standing := found.standings.get(name)) and (standing.step or 0) <= run.state.step:
            points[standing.step or 0] = standing.loss
        steps, losses = zip(*sorted(points.items()), strict=True)
        ink = _ink(found.names, name)
        lines.append(Series(steps, losses, ink, name, sampled=True, short=name[:5]))
    return draw_loss_chart(playground, lines, width, height, palette)


TABLE = View(
    "compare", "graph", "Side by side",
    "Models that are trained alike on the same text, each over what it writes. Counted pairs "
    "need no training: they go by how often each character followed the one before. A full bar "
    "is the loss of guessing evenly.",
    _draw_table, lambda playground: playground.position is None,
    height=lambda playground, width, most: 1 + 2 * len(comparison(playground).names),
)  # fmt: skip
RACE = above_slider(
    "models",
    "Held-out loss, by model",
    "Models that are trained alike on the same text. The level line is counted pairs of letters.",
    _draw_race,
)
