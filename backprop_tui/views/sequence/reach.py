"""The gradient that reaches each word, on a log scale."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.playground.choosing import TOWARD
from backprop_tui.playground.sequence.in_view import at_first, has, now, progress, sentence
from backprop_tui.playground.state import Playground
from backprop_tui.text import number
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.chart import Rule, Series, draw_chart
from backprop_tui.views.palette import Ink, Palette, series
from backprop_tui.views.prose import draw_sentence
from backprop_tui.views.view import View

_LEAST_DECADES = 6
"""With fewer, a gradient that survives would fill the chart like one that dies."""
_LEAST_POWER = -323.0
"""Of ten, in a float."""


class Reach(NamedTuple):
    """One line of the chart: the gradient's size at each word."""

    sizes: Array
    ink: int
    label: str = ""


def cursor(playground: Playground) -> int | None:
    """The word that the walk is at, or that is selected."""
    active = progress(playground).active
    return None if active == len(sentence(playground).words) else active


def along(playground: Playground, way: str) -> str:
    """The arrows move along the sentence, and on to other sentences."""
    command = "select" if way in ("left", "right") else "row"
    return f"{command} {TOWARD[way]}"


def draw_reaches(
    playground: Playground, reaches: Sequence[Reach], width: int, height: int, palette: Palette
) -> Canvas:
    """The lines grow leftward with the walk, on axes that are ready for all of them."""
    if playground.predicting:
        return draw_hidden(width, height)
    words, place = sentence(playground).spelled, cursor(playground)
    places, first = np.arange(1, len(words) + 1), progress(playground).sloped
    if playground.direction == "forward":
        first = 0
    sizes = np.ravel([reach.sizes for reach in reaches])
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    low, high = (np.log10(sizes.min()), np.log10(sizes.max())) if len(sizes) else (0.0, 0.0)
    top = np.clip(np.ceil(high), _LEAST_POWER + _LEAST_DECADES, 308.0)
    bottom = np.clip(np.floor(low), _LEAST_POWER, top - _LEAST_DECADES)
    return draw_chart(
        [Series(places[first:], line.sizes[first:], line.ink, line.label) for line in reaches],
        width, height, palette, log_y=True, x_label="word",
        x_range=(1, max(2, len(places))), y_range=(10**bottom, 10**top),
        rules=[] if place is None else [Rule(place + 1, words[place], Ink.ACTIVE)],
    )  # fmt: skip


def draw_hidden(width: int, height: int) -> Canvas:
    return draw_sentence("Hidden until you answer", width, height)


def _draw(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    lines = [Reach(now(playground).reach, series(0))]
    if playground.run.state.step:
        first = Reach(at_first(playground).reach, Ink.DIM, "at step 0")
        lines = [first, lines[0]._replace(label="now")]
    return draw_reaches(playground, lines, width, height, palette)


def _title(playground: Playground) -> str:
    numbers = now(playground)
    if playground.predicting or not has(playground, "state") or len(numbers.reach) < 2:
        return "Gradient by word"
    return f"Gradient by word: ≈×{number(numbers.factor, 2 if numbers.factor < 1 else 3)} each"


REACH = View(
    "gradient",
    "landscape",
    _title,
    "The size of the gradient that reaches each word's vector, on a log scale. It starts at the "
    "right. A straight slope means that each word multiplies it by the same factor. The whole "
    "line sinks as the model learns, since a right guess has little to send back.",
    _draw,
    offered=lambda playground: (
        has(playground, "vectors") and (has(playground, "state") or has(playground, "shares"))
    ),
    arrow=along,
)
