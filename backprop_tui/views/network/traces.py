"""The trace pane of a network: sizes by layer, and what its layers add up to."""

import numpy as np

from backprop_tui.explain.steps import Sheet
from backprop_tui.playground.network.layers import survey
from backprop_tui.playground.state import Playground
from backprop_tui.text import number
from backprop_tui.views.canvas import Canvas, shorten
from backprop_tui.views.measures import draw_by_layer
from backprop_tui.views.palette import Ink, Palette
from backprop_tui.views.sheet import draw_sheet


def draw_sizes(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    """The hidden layers; with fewer than three, the inputs and the outputs too."""
    values, gradients = survey(playground).sizes
    shown = slice(1, -1) if len(values) > 4 else slice(None)
    layers = range(len(values))[shown]
    return draw_by_layer(
        playground, layers, values[shown], gradients[shown], width, height, palette
    )


def draw_collapse(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    seen, canvas = survey(playground), Canvas(width, height)
    matrix, bias, gap = seen.collapsed
    depth, outputs = seen.network.depth, min(len(bias), max(1, width // 14 - 1))
    rows = [
        (name, *row[:outputs].tolist()) for name, row in zip(seen.data.inputs, matrix, strict=True)
    ]
    rows.append(("bias", *bias[:outputs].tolist()))
    first, last = (seen.network.layer(k) for k in (1, depth))
    names = [layer.weight + "ᵀ" * layer.transposed for layer in (first, last)]
    product = ("@" if depth == 2 else "@…@").join(names)
    sheet = Sheet(("", product, *[""] * (outputs - 1)), rows, signed=tuple(range(1, outputs + 1)))
    tall = min(len(rows) + 1, max(2, height - 3))
    canvas.paste(draw_sheet(sheet, width, tall), 0, 0)
    x = seen.train.x[0]
    with np.errstate(all="ignore"):
        both = (
            ("the network", seen.activations[-1][0, 0]),
            ("one matrix", (x @ matrix + bias)[0]),
        )
    top = tall + (height > tall + 3)
    for y, (label, value) in enumerate(both, top):
        canvas.write(1, y, [(f"{label:<12}gives ", Ink.DIM), (number(value, 8), Ink.STRONG)])
    canvas.put(
        1, top + 2, shorten(f"on all rows they differ by {number(gap, 1)}", width - 1), Ink.DIM
    )
    return canvas
