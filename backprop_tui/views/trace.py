"""The trace: the loss by step, for the run and its rivals, above the learning-rate slider."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from backprop_tui.playground.state import Playground
from backprop_tui.playground.trials import notes_so_far
from backprop_tui.text import brief
from backprop_tui.training.budget import KEY, seeks_minimum
from backprop_tui.training.landscape import Range
from backprop_tui.training.marks import marks_work
from backprop_tui.training.run import Run
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.chart import Rule, Series, draw_chart
from backprop_tui.views.palette import Ink, Palette, series
from backprop_tui.views.slider import draw_slider, rate_at
from backprop_tui.views.view import Draw, View

TRAINING_INK, HELD_OUT_INK = series(0), series(1)


def changes(run: Run) -> list[Rule]:
    """A mark for each change of settings in mid-run."""
    rules: list[Rule] = []
    for before, leg in pairwise(run.legs[-40:]):
        if leg.step <= run.state.step:
            old, new = before.settings, leg.settings
            rate = f"lr {brief(new.rate, 3)}" if new.rate != old.rate else "settings"
            if rules and leg.step - rules[-1].at < run.state.step / 12:
                rules.pop()  # a row of key presses is one change
            rules.append(
                Rule(leg.step, new.name if new.optimizer != old.optimizer else rate, Ink.PARAMETER)
            )
    return rules


def traces_batches(run: Run) -> bool:
    """A line from one measure to the next would hide what the loss did between them."""
    return run.problem.stochastic and run.problem.measure_every > 1


def loss_series(run: Run, ink: int, label: str = "", latest: float | None = None) -> Series:
    """Each step's loss. With mini-batches it is that of all rows, if every step measures that.

    `latest` stands in for the present one, which would have to be measured.
    """
    history = run.history
    if not run.problem.stochastic or traces_batches(run):
        return Series(history.steps, history.losses, ink, label)
    steps = [*(measure.step for measure in history.measures), run.state.step]
    losses = [*(measure.metrics["train_loss"] for measure in history.measures)]
    return Series(steps, [*losses, run.loss if latest is None else latest], ink, label)


def measured(
    playground: Playground, key: str, ink: int, label: str, scale: float = 1
) -> list[Series]:
    """A line through the measures of one metric, if the model has that."""
    run = playground.run
    if seeks_minimum(run.problem) or key not in playground.metrics:
        return []
    points = {measure.step: measure.metrics[key] for measure in run.history.measures}
    if not playground.playing or not points:  # a measure at every frame would cost many steps
        points[run.state.step] = run.metrics[key]
    return [Series([*points], [scale * y for y in points.values()], ink, label, sampled=True)]


def _held_out(playground: Playground) -> list[Series]:
    """In a race, the lines are the runs."""
    if playground.experiment.rivals:
        return []
    lines = measured(playground, "test_loss", HELD_OUT_INK, "held-out")
    return lines + measured(playground, "validation_loss", series(2), "validation")


def loss_lines(playground: Playground, names: Sequence[str]) -> list[Series]:
    """The run with its held-out loss; or else the run and its rivals, which have these `names`."""
    run, rivals = playground.run, playground.experiment.rivals
    if held_out := _held_out(playground):
        names = ["batches" if traces_batches(run) else "training"]
    lines = [loss_series(run, TRAINING_INK, names[0], playground.loss), *held_out]
    return lines + [loss_series(one.run, series(k), names[k]) for k, one in enumerate(rivals, 1)]


def _short_labels(labels: list[str]) -> list[str]:
    """The first word of each, where that tells it apart; or all but a first that all share."""
    if len({label.partition("=")[0] for label in labels}) == 1 and "=" in labels[0]:
        return [labels[0], *(label.partition("=")[2] for label in labels[1:])]
    firsts = [label.partition(" ")[0] for label in labels]
    if len(set(firsts)) == 1:
        return [label.partition(" ")[2] for label in labels]
    pairs = zip(firsts, labels, strict=True)
    return [first if firsts.count(first) == 1 else label for first, label in pairs]


def draw_losses(
    playground: Playground, width: int, height: int, palette: Palette, finished: bool = False
) -> Canvas:
    """A run that goes on gets room to grow, so that its axes seldom change."""
    run, experiment = playground.run, playground.experiment
    lines, rules = (
        loss_lines(playground, experiment.labels if experiment.rivals else [""]),
        changes(run),
    )
    shorts = _short_labels([line.label for line in lines])
    lines = [line._replace(short=short) for line, short in zip(lines, shorts, strict=True)]
    best = None if experiment.rivals else run.history.best
    if best and any(note.kind == "overfitting" for note in notes_so_far(playground)):
        rules.append(Rule(best.step, "best", Ink.GOOD))
    steps = (0, run.state.step) if finished else None
    return draw_loss_chart(playground, lines, width, height, palette, rules, steps)


def draw_loss_chart(
    playground: Playground,
    lines: list[Series],
    width: int,
    height: int,
    palette: Palette,
    rules: Sequence[Rule] = (),
    steps: Range | None = None,
) -> Canvas:
    """The loss of a text has a floor far above 0, so its axis spans only what has been reached."""
    span = None
    if playground.scenario.text and lines and not playground.log_scale:
        losses = np.concatenate([np.asarray(line.ys, float) for line in lines])
        if np.abs(losses).max() < 100:
            span = np.floor(2 * losses.min()) / 2, np.floor(2 * losses.max() + 1) / 2
    return draw_chart(
        lines, width, height, palette, log_y=playground.log_scale, x_range=steps, y_range=span,
        rules=rules, x_label="step",
    )  # fmt: skip


def _slider_rows(playground: Playground, height: int) -> int:
    """A lesson that locks the rate has no use for it. A second row explains the marks."""
    locked = "rate" in playground.locked and not playground.predicting
    if height < 4 or locked or playground.newcomer:
        return 0
    marked = seeks_minimum(playground.problem) or 0 < marks_work(playground.run) <= KEY
    return 2 if height >= 7 and marked else 1


def above_slider(
    name: str,
    title: str | Callable[[Playground], str],
    about: str,
    chart: Draw,
    offered: Callable[[Playground], bool] = lambda playground: True,
) -> View:
    """A view of the trace pane: `chart`, with the slider under it, which the arrows adjust."""

    def draw(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
        canvas, rows = Canvas(width, height), _slider_rows(playground, height)
        canvas.paste(chart(playground, width - 1, height - rows, palette), 0, 0)
        canvas.paste(draw_slider(playground, width, rows), 0, height - rows)
        return canvas

    def click(playground: Playground, x: int, y: int, w: int, h: int, _: Palette) -> str | None:
        rate = rate_at(playground, x, w) if y == h - _slider_rows(playground, h) else None
        return f"lr {rate}" if rate else None

    def arrow(playground: Playground, way: str) -> str:
        return "lr up" if way in ("right", "up") else "lr down"

    return View(name, "trace", title, about, draw, offered, arrow, click)


def losses_name(playground: Playground) -> str:
    """It says that the losses are of batches, unless the legend does."""
    batches = traces_batches(playground.run) and not _held_out(playground)
    return "Batch loss by step" if batches else "Loss by step"


def losses_title(playground: Playground) -> str:
    return losses_name(playground) + ", log scale" * playground.log_scale


TRACE = above_slider(
    "trace",
    losses_title,
    "The loss at each step. An upright line marks a change of settings. Below it is the rate.",
    draw_losses,
)
