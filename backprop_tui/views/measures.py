"""A model's other charts: its accuracy by step, and its sizes by layer."""

from collections.abc import Sequence

import numpy as np

from backprop_tui.playground.state import Playground
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.chart import Series, draw_chart
from backprop_tui.views.palette import Palette, series
from backprop_tui.views.trace import HELD_OUT_INK, TRAINING_INK, above_slider, changes, measured


def _draw_accuracy(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    lines = measured(playground, "train_accuracy", TRAINING_INK, "training", 100)
    lines += measured(playground, "test_accuracy", HELD_OUT_INK, "held-out", 100)
    rules = changes(playground.run)
    return draw_chart(lines, width, height, palette, y_range=(0, 100), rules=rules, x_label="step")


ACCURACY = above_slider(
    "accuracy", "Accuracy, %", "The share of the examples that get the right class.",
    _draw_accuracy, lambda playground: "train_accuracy" in playground.metrics,
)  # fmt: skip


def draw_by_layer(
    playground: Playground,
    layers: range,
    values: Sequence[float],
    gradients: Sequence[float],
    width: int,
    height: int,
    palette: Palette,
    label: str = "layer",
) -> Canvas:
    """The typical size of each layer's values, and of the gradient that comes back to them."""
    lines = [
        Series(layers, values, series(0), "value →"),
        Series(layers, gradients, series(1), "← gradient"),
    ]
    if playground.predicting:
        del lines[1]
    # At least four powers of ten, so that level sizes look level.
    sizes = [size for size in (*values, *gradients) if 1e-300 < size < 1e300]
    span = (
        10.0 ** np.floor(np.log10(min([*sizes, 1e-3]))),
        10.0 ** np.ceil(np.log10(max([*sizes, 10]))),
    )
    return draw_chart(
        lines, width, height, palette, log_y=True, x_range=(layers[0], layers[-1]), y_range=span,
        x_label=label,
    )  # fmt: skip
