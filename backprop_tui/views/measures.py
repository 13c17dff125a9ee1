"""The trace of a model with held-out examples: its loss and its accuracy, on both sets."""

from collections.abc import Sequence

import numpy as np

from backprop_tui.playground.state import Playground
from backprop_tui.playground.trials import notes_so_far
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.chart import Rule, Series, draw_chart
from backprop_tui.views.palette import Ink, Palette, series
from backprop_tui.views.trace import (
    changes,
    draw_losses,
    loss_series,
    losses_title,
    scaled,
    traces_batches,
)

TRAINING_INK, HELD_OUT_INK = series(0), series(1)


def _measured(
    playground: Playground, key: str, ink: int, label: str, scale: float = 1
) -> list[Series]:
    run = playground.run
    if key not in playground.metrics:
        return []
    points = [(m.step, m.metrics[key]) for m in run.history.measures]
    # In play, a measure at every frame would cost many steps.
    if not playground.playing or not points:
        latest = run.state.step, run.metrics[key]
        # Twice over, a lone point would be a line, and the first paint would wait for plotext.
        points += [latest] * (points != [latest])
    steps, values = zip(*points, strict=True)
    return [Series(steps, np.multiply(values, scale), ink, label, sampled=True)]


def trace_title(playground: Playground) -> str:
    """With rivals, the legend names the runs, and cannot say that their losses are of batches."""
    title = losses_title if playground.experiment.rivals else scaled("Loss by step")
    return title(playground)


def draw_trace(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    if playground.experiment.rivals:
        return draw_losses(playground, width, height, palette)
    run = playground.run
    by_batch = traces_batches(run)
    lines = [loss_series(run, TRAINING_INK, "batches" if by_batch else "training", playground.loss)]
    lines += _measured(playground, "test_loss", HELD_OUT_INK, "held-out")
    lines += _measured(playground, "validation_loss", series(2), "validation")
    rules, best = changes(run), run.history.best
    if best and any(note.kind == "overfitting" for note in notes_so_far(playground)):
        rules.append(Rule(best.step, "best", Ink.GOOD))
    return draw_loss_chart(playground, lines, width, height, palette, rules)


def draw_loss_chart(
    playground: Playground,
    lines: list[Series],
    width: int,
    height: int,
    palette: Palette,
    rules: Sequence[Rule] = (),
) -> Canvas:
    """The loss of a text has a floor far above 0, so its axis spans only what has been reached."""
    span = None
    if playground.scenario.text and lines and not playground.log_scale:
        losses = np.concatenate([np.asarray(line.ys, float) for line in lines])
        if np.abs(losses).max() < 100:
            span = np.floor(2 * losses.min()) / 2, np.floor(2 * losses.max() + 1) / 2
    return draw_chart(
        lines, width, height, palette, log_y=playground.log_scale, y_range=span, rules=rules,
        x_label="step",
    )  # fmt: skip


def draw_accuracy(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    lines = _measured(playground, "train_accuracy", TRAINING_INK, "training", 100)
    lines += _measured(playground, "test_accuracy", HELD_OUT_INK, "held-out", 100)
    rules = changes(playground.run)
    return draw_chart(lines, width, height, palette, y_range=(0, 100), rules=rules, x_label="step")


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
