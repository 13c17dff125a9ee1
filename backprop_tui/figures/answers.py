"""What a model answers, over its data: the boundary between classes, or the fit."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D

from backprop_tui.autodiff.graph import Array
from backprop_tui.figures.style import MARKERS, Look, Moment, color, legend, words
from backprop_tui.playground.network.layers import survey
from backprop_tui.playground.state import Playground
from backprop_tui.text import count
from backprop_tui.training.landscape import Range
from backprop_tui.training.problem import Problem
from backprop_tui.views.fit import Fitted, of_formula
from backprop_tui.views.network.answers import boundary_scores, data_window, fitted
from backprop_tui.views.network.inks import class_mark
from backprop_tui.views.palette import Ink, Palette, series

_MOST_POINTS = 600
_SAMPLES = 160


def _tint(palette: Palette, ink: int, share: float) -> tuple[float, ...]:
    own, paper = (np.array(to_rgb(color(palette, each))) for each in (ink, Ink.PAPER))
    return tuple(paper + share * (own - paper))


def _some(drawn: int, problem: Problem) -> str:
    data = problem.dataset
    rows = data.size if data else problem.rows
    if data and data.validation and drawn + len(data.validation) == rows:
        return f", without {count(len(data.validation), 'validation row')}"
    return f", with {drawn:,} of {rows:,} rows" if drawn < rows else ""


def draw_boundary(axes: Axes, playground: Playground, palette: Palette, still: bool) -> Moment:
    data, view = survey(playground).data, data_window(playground)
    inks = [class_mark(k, len(data.classes))[1] for k in range(len(data.classes))]
    text, flat = color(palette, Ink.TEXT), len(data.axes) == 1
    train, test = (rows.take(slice(_MOST_POINTS)) for rows in (data.train, data.test))
    axes.set(xlim=view.x, ylim=view.y, xlabel=words(data.axes[0]), box_aspect=1 / 1.15)
    axes.set(yticks=[]) if flat else axes.set(ylabel=words(data.axes[1]))
    axes.spines[:].set_visible(True)
    some = _some(len(train) + len(test), playground.problem)
    axes.set_title(f"Decision boundary{some}")
    entries: list[tuple[Artist, str]] = [
        (Line2D([], [], linestyle="", marker=MARKERS[k], color=color(palette, inks[k])), name)
        for k, name in enumerate(data.classes)
    ]
    hollow = Line2D([], [], linestyle="", marker="o", color=text, mfc="none")
    legend(axes, entries + [(hollow, "held-out")] * bool(len(test)))

    @np.errstate(all="ignore")
    def moment(now: Playground) -> list[Artist]:
        scores, drawn = boundary_scores(now, view, _SAMPLES, _SAMPLES), list[Artist]()
        scores = scores.repeat(2, axis=0) if len(scores) == 1 else scores
        if scores.shape[2] == 1:  # one score, which is positive for the second class
            scores = np.concatenate([np.zeros_like(scores), scores], axis=2)
        xs, ys = np.linspace(*view.x, scores.shape[1]), np.linspace(*view.y, len(scores))[::-1]
        for k, ink in enumerate(inks):
            lead = np.ma.masked_invalid(scores[..., k] - np.delete(scores, k, axis=2).max(axis=2))
            if not (lead > 0).filled(False).any():
                continue
            # Deeper where it is surer, as in the pane.
            sure = 2 * lead if survey(now).problem.model.gives_chances else np.tanh(lead / 2)
            tints = [_tint(palette, ink, share) for share in (0.08, 0.15, 0.23)]
            drawn.append(axes.contourf(xs, ys, sure.clip(-2, 1), [0, 0.3, 0.6, 2], colors=tints))
            if (lead < 0).filled(False).any():
                drawn.append(axes.contour(xs, ys, lead, [0], colors=text, linewidths=0.9))
        for rows, solid in ((train, True), (test, False)):
            for k, ink in enumerate(inks):
                places, own = rows.places[rows.labels == k], color(palette, ink)
                heights = np.full(len(places), 1.2 * k / (len(inks) - 1) - 0.6)
                drawn += axes.plot(
                    places[:, 0], heights if flat else places[:, 1], MARKERS[k], markersize=3.6,
                    color=own, mfc=own if solid else color(palette, Ink.PAPER), mew=0.8,
                )  # fmt: skip
        return drawn

    return moment


def _span(values: Array) -> Range:
    values = values[np.isfinite(values)].clip(-1e150, 1e150)
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
    margin = max((high - low) / 14, 1e-9 * abs(high)) or 1.0
    return low - margin, high + margin


def _fitted(playground: Playground) -> Fitted:
    if playground.problem.dataset:
        return fitted(playground, _MOST_POINTS)
    return of_formula(playground.problem.sample, playground.run.state.weights)


def draw_fit(axes: Axes, playground: Playground, palette: Palette, still: bool) -> Moment:
    (names, clouds, curve, *_), problem = _fitted(playground), playground.problem
    if not problem.scaling:  # a header has the unit
        headers = {name: reading.column for name, reading in problem.readings.items()}
        names = headers.get(names[0], names[0]), headers.get(names[1], names[1])
    firsts, seconds = np.concatenate([(cloud.xs, cloud.ys) for cloud in clouds], axis=1)
    xs = np.linspace(*_span(firsts), 2 * _SAMPLES)
    up = _span(np.append(seconds, np.median(curve(xs)) if curve else firsts))
    axes.set(xlim=xs[[0, -1]], ylim=up, xlabel=words(names[0]), ylabel=words(names[1]))
    axes.set_title(f"Data and fit{_some(len(firsts), problem)}")
    line: Look = {"color": color(palette, Ink.PARAMETER), "linewidth": 2 if curve else 1}
    looks: list[Look] = [
        {"linestyle": "", "marker": MARKERS[k], "markersize": 3.6, "alpha": 0.75}
        | {"color": color(palette, series(k)), "mfc": "none" if k else None}
        for k in range(len(clouds))
    ]
    entries = [(Line2D([], [], **look), c.label) for look, c in zip(looks, clouds, strict=True)]
    legend(axes, [*entries, (Line2D([], [], **line), "fit" if curve else "exact")])

    def moment(now: Playground) -> list[Artist]:
        _, clouds, curve, *_ = _fitted(now)
        drawn, far = list[Artist](), 1e3 * (up[1] - up[0])
        for cloud, look in zip(clouds, looks, strict=True):
            drawn += axes.plot(cloud.xs, cloud.ys, **look)
        heights = curve(xs).clip(up[0] - far, up[1] + far) if curve else xs
        return [*drawn, *axes.plot(xs, heights, **line)]

    return moment
