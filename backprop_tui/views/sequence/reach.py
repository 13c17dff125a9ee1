"""The gradient that reaches each word, on a log scale."""

import numpy as np

from backprop_tui.playground.sequence.desk import at_first, now, task
from backprop_tui.playground.sequence.lab import walk
from backprop_tui.playground.state import Playground
from backprop_tui.text import number
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.chart import Rule, Series, draw_chart
from backprop_tui.views.palette import Ink, Palette, series
from backprop_tui.views.view import View

_LEAST_DECADES = 4
"""With fewer, a gradient that survives would fill the chart like one that dies."""


def cursor(playground: Playground) -> int | None:
    """The word that the walk is at, or that is selected."""
    if playground.position is None:
        return playground.selected
    beat = walk(playground).beats[playground.position]
    return beat.place if beat.part == "cell" else None


def along(playground: Playground, way: str) -> str:
    """The arrows move along the sentence, and on to other sentences."""
    command = "select" if way in ("left", "right") else "row"
    return f"{command} {'previous' if way in ('left', 'up') else 'next'}"


def _draw(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    numbers, place = now(playground), cursor(playground)
    places, words = np.arange(1, len(numbers.reach) + 1), numbers.sentence.spelled
    lines = [Series(places, numbers.reach, series(0))]
    if playground.run.state.step:
        first = Series(places, at_first(playground).reach, Ink.DIM, "at step 0")
        lines = [first, Series(places, numbers.reach, series(0), "now")]
    sizes = np.concatenate([line.ys for line in lines])
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    low, high = (np.log10(sizes.min()), np.log10(sizes.max())) if len(sizes) else (0, 0)
    top = min(np.ceil(high), 308)
    bottom = min(np.floor(low), top - _LEAST_DECADES)
    return draw_chart(
        lines, width, height, palette, log_y=True, x_label="word",
        x_range=(1, max(2, len(places))), y_range=(10**bottom, 10**top),
        rules=[] if place is None else [Rule(place + 1, words[place], Ink.ACTIVE)],
    )  # fmt: skip


def _title(playground: Playground) -> str:
    if not task(playground).spec.recurrent:
        return "Gradient by word"
    return f"Gradient by word: ×{number(now(playground).factor, 2)} each"


REACH = View(
    "gradient",
    "landscape",
    _title,
    "The size of the gradient that reaches each word's vector, on a log scale. It starts at the "
    "right. A straight slope means that each word multiplies it by the same factor. The whole "
    "line sinks as the model learns, since a right guess has little to send back.",
    _draw,
    offered=lambda playground: task(playground).spec.model != "embeddings",
    arrow=along,
)
