"""The rows of a table, and how a formula or a network fits them now."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.training.fit import find_fit
from backprop_tui.training.landscape import Range, round_range
from backprop_tui.training.problem import SAMPLE_ROWS, Problem, Vector, taken
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.chart import Series, draw_chart
from backprop_tui.views.palette import BOLD, Ink, Palette
from backprop_tui.views.raster import Whole

_Rows = Sequence[int] | Whole


class Cloud(NamedTuple):
    """Rows as points."""

    xs: Array
    ys: Array
    label: str = ""
    ink: int = Ink.TEXT


class Fitted(NamedTuple):
    """One input gives a curve over the points, and more give predicted against actual."""

    names: tuple[str, str]
    """Of the axes."""
    clouds: Sequence[Cloud]
    curve: Callable[[Array], Array] | None
    diagonal: bool
    """Whether a perfect fit would put the points on one."""
    row: Cloud | None = None
    """The one that the walk follows."""


def of_formula(
    problem: Problem, weights: Vector, row: int | None = None, batch: _Rows | None = None
) -> Fitted:
    """Where it has no prediction to find, each row's loss is shown against a column."""
    sample, fit = problem.sample, find_fit(problem.sample)
    features = fit.features if fit else tuple(problem.columns)[:1]
    x = features[0] if len(features) == 1 and sample.columns[features[0]].ndim == 1 else ""

    def cloud(columns: dict[str, Array], label: str, ink: int) -> Cloud:
        if fit is None:
            losses = sample.elementwise(list(map(float, weights)), list(columns.values()))
            return Cloud(columns[x], losses + np.zeros(len(columns[x])), label, ink)
        predicted, actual = fit.compare(weights, columns)
        return Cloud(columns[x], actual, label, ink) if x else Cloud(actual, predicted, label, ink)

    def curve(xs: Array) -> Array:
        assert fit
        return fit.compare(weights, taken(sample.columns, np.zeros(len(xs), int)) | {x: xs})[0]

    def picked(rows: _Rows, label: str) -> Cloud:
        return cloud(taken(problem.columns, np.asarray(rows, np.intp)), label, Ink.STRONG)

    label = "rows" if sample is problem else f"{sample.rows} of {problem.rows:,}"
    clouds = [cloud(sample.columns, label, Ink.TEXT if batch is None else Ink.DIM)]
    clouds += [] if batch is None else [picked(batch[:SAMPLE_ROWS], "batch")]
    names = (x, "loss") if not fit else (x, fit.target) if x else (fit.target, "predicted")
    chosen = None if row is None else picked([row], f"{row + 1:,}")
    return Fitted(names, clouds, curve if fit and x else None, not x, chosen)


def _extent(*arrays: Array) -> Range:
    values = np.concatenate(arrays)
    values = values[np.isfinite(values)]
    return round_range(float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)


@np.errstate(all="ignore")
def draw_fit(fitted: Fitted, width: int, height: int, palette: Palette) -> Canvas:
    names, clouds, curve, diagonal, row = fitted
    series = [Series(xs, ys, ink, label, dots=True) for xs, ys, label, ink in clouds]
    across, up, *_ = zip(*clouds, *filter(None, [row]), strict=True)
    x_range, y_range = _extent(*across), _extent(*up, *across * diagonal)
    line = (lambda xs: xs) if diagonal else curve
    if line:
        xs = np.linspace(*x_range, max(2, width))
        # Of 16 colors on light, a parameter's is that of a network's held-out points.
        ink = Ink.STRONG if palette.depth == "16" and not palette.dark else Ink.PARAMETER
        # A good fit would hide the points on it, and a dense cloud would hide a curve.
        under = diagonal or sum(map(len, across)) <= width
        series.append(Series(xs, ys := line(xs), ink, "exact" if diagonal else "fit", under=under))
        # The axes stay with the data, so that it is the fit that moves, unless it is lost.
        if not ((y_range[0] <= ys) & (ys <= y_range[1])).any():
            y_range = _extent(*up, ys)
    if row:  # with a stroke for its error, which ends at the row
        heights = np.append(line(row.xs), row.ys) if line else row.ys
        xs, label = row.xs.repeat(len(heights)), f"row {row.label}"
        series.append(Series(xs, heights, Ink.ACTIVE + BOLD, label, short=row.label))
    return draw_chart(
        series, width, height, palette, x_range=x_range, y_range=y_range,
        x_label=names[0], y_label=names[1],
    )  # fmt: skip
