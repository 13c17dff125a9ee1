"""The cures for overfitting side by side. They train between keys."""

import math

from backprop_tui.playground.network import cures
from backprop_tui.playground.state import Playground
from backprop_tui.text import percent_right, squeeze
from backprop_tui.views.bar import bar
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.chart import MARKERS, Series, draw_chart
from backprop_tui.views.palette import Ink, Palette, series

_LABEL = 14
_INKS = (Ink.TEXT, series(0), series(1), series(2), series(3))


def draw_cures(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    """A bar for each cure's held-out loss and, where there is room, how it got there."""
    canvas = Canvas(width, height)
    found = playground.background.want(
        "cures compared", cures.question(playground), lambda: cures.trials(playground)
    )
    trials, done = found or ([], False)
    canvas.put(1, 0, "" if done else "training…", Ink.ACTIVE)
    canvas.put(_LABEL + 3, 0, "held-out loss", Ink.DIM)
    classifies = "test_accuracy" in playground.metrics
    canvas.put(width - 6, 0, "right" * classifies, Ink.DIM)
    longest = max((t.losses[-1] for t in trials if math.isfinite(t.losses[-1])), default=0.0)
    room = width - _LABEL - 10 - 6 * classifies
    for y, (trial, ink, marker) in enumerate(zip(trials, _INKS, MARKERS, strict=False), 1):
        loss = trial.losses[-1]
        drawn = bar(loss, longest, room)
        canvas.write(1, y, [(f"{marker} ", ink), trial.label])
        canvas.write(_LABEL + 3, y, [(squeeze(loss, 5).rjust(5), Ink.STRONG), (f" {drawn}", ink)])
        if classifies:
            canvas.put(width - 5, y, percent_right(trial.metrics["test_accuracy"]).rjust(4))
    if trials and height >= len(trials) + 7:
        lines = [
            Series(t.steps, t.losses, ink, sampled=True)
            for t, ink in zip(trials, _INKS, strict=False)
        ]
        top, steps = len(trials) + 2, (0, cures.length(playground))
        chart = draw_chart(lines, width - 1, height - top, palette, x_range=steps, x_label="step")
        canvas.paste(chart, 0, top)
    return canvas
