"""The trace: the loss by step, for the run and its rivals, above the learning-rate slider."""

from collections.abc import Callable
from itertools import pairwise

from backprop_tui.playground.state import Playground
from backprop_tui.text import brief
from backprop_tui.training.budget import KEY, seeks_minimum
from backprop_tui.training.marks import marks_work
from backprop_tui.training.run import Run
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.chart import Rule, Series, draw_chart
from backprop_tui.views.palette import Ink, Palette, series
from backprop_tui.views.slider import draw_slider, rate_at
from backprop_tui.views.view import Draw, View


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
    run, rivals = playground.run, playground.experiment.rivals
    labels = playground.experiment.labels if rivals else [""]
    lines = [loss_series(run, series(0), labels[0], playground.loss)]
    lines += [loss_series(rival.run, series(k), labels[k]) for k, rival in enumerate(rivals, 1)]
    shorts = _short_labels([line.label for line in lines])
    return draw_chart(
        [line._replace(short=short) for line, short in zip(lines, shorts, strict=True)],
        width,
        height,
        palette,
        log_y=playground.log_scale,
        rules=changes(run),
        x_label="step",
        x_range=(0, run.state.step) if finished else None,
    )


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


def scaled(title: str) -> Callable[[Playground], str]:
    return lambda playground: f"{title}, log scale" if playground.log_scale else title


def losses_title(playground: Playground) -> str:
    what = "Batch loss" if traces_batches(playground.run) else "Loss"
    return scaled(f"{what} by step")(playground)


TRACE = above_slider(
    "trace",
    losses_title,
    "The loss at each step. An upright line marks a change of settings. Below it is the rate.",
    draw_losses,
)
