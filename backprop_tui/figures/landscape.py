"""The loss over one or two parameters, or over the plane of the path, with the runs on it."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from backprop_tui.autodiff.graph import Array
from backprop_tui.figures.style import (
    DASHES,
    MARKERS,
    Look,
    Moment,
    color,
    legend,
    run_names,
    words,
)
from backprop_tui.playground.state import Playground
from backprop_tui.playground.window import window
from backprop_tui.text import brief
from backprop_tui.training.landscape import Window, centers, grid, losses_on, moved
from backprop_tui.training.problem import Vector
from backprop_tui.training.projection import plane_through
from backprop_tui.training.run import Run
from backprop_tui.training.searches import attempts, fitted_bowl
from backprop_tui.views.landscape.bands import levels_of
from backprop_tui.views.landscape.curve import span_of
from backprop_tui.views.palette import BANDS, Ink, Palette, band, series
from backprop_tui.views.program.measuring import surveyed
from backprop_tui.views.program.plane import fit_words, window_around
from backprop_tui.views.program.terrain import path_taken, rivals_alike

Placing = Callable[[Sequence[Vector]], Array]
"""From sets of weights to a row of xs and a row of ys."""

_COLUMNS, _ROWS = 360, 300
_SHAPE = 1.15
"""A map's width over its height."""
_MOST_DOTS = 120
_FAR = 1e3  # windows; matplotlib cannot draw a line to 1e300


def _runs(playground: Playground) -> dict[int, Run]:
    return {0: playground.run} | rivals_alike(playground)


def _to_scale(view: Window) -> Window:
    """Widened so that both axes have one scale, unless their ranges are far apart."""
    stretch = _SHAPE * (view.y[1] - view.y[0]) / (view.x[1] - view.x[0])
    if not 1 / 3 < stretch < 3:
        return view
    middle = sum(view.x) / 2, sum(view.y) / 2
    wide, tall = view.zoomed(max(1, stretch), middle), view.zoomed(max(1, 1 / stretch), middle)
    return Window(wide.x, tall.y)


def _surveyed(
    playground: Playground, at: Callable[[float, float], Vector], view: Window, flat: bool = False
) -> Array:
    *_, (losses, _) = surveyed(playground.problem, at, view, flat, finer=4)
    assert losses is not None
    return losses


@np.errstate(all="ignore")
def _draw_ground(axes: Axes, losses: Array, view: Window, palette: Palette) -> None:
    """`losses` run from edge to edge, with the greatest y first."""
    xs, ys = np.linspace(*view.x, losses.shape[1]), np.linspace(*view.y, len(losses))[::-1]
    levels, finite = np.unique(levels_of(losses).clip(-1e150, 1e150)), np.isfinite(losses)
    heights = np.ma.masked_array(losses.clip(-1e151, 1e151), ~finite)
    axes.set(xlim=view.x, ylim=view.y, box_aspect=1 / _SHAPE)
    axes.spines[:].set_visible(True)
    if not finite.all():
        axes.patch.set(hatch="////", edgecolor=color(palette, Ink.FAINT))
    if len(levels) < 2:
        level = f"The loss is {brief(levels[0])}" if finite.any() else "No finite loss"
        axes.text(0.03, 0.03, f"{level} here.", transform=axes.transAxes)
        return
    ranks = np.rint(np.linspace(0, BANDS - 1, len(levels) + 1))
    colors = [color(palette, band(int(rank))) for rank in ranks]
    filled = axes.contourf(xs, ys, heights, levels, colors=colors, extend="both")
    axes.contour(
        xs, ys, heights, levels, colors=color(palette, Ink.TEXT), linewidths=0.4, alpha=0.45,
        linestyles="solid",
    )  # fmt: skip
    bar = axes.figure.colorbar(filled, cax=axes.inset_axes((1.03, 0, 0.035, 1)), extendrect=True)
    marked = levels[:: 1 + len(levels) // 8].tolist()
    digits = next((d for d in range(3, 16) if len({brief(x, d) for x in marked}) == len(marked)), 3)
    bar.set_ticks(marked, labels=[brief(x, digits).replace("-", "−") for x in marked])
    bar.ax.set_title("loss", size=9)


def _look(k: int, racing: bool, palette: Palette) -> Look:
    ink = color(palette, series(k) if racing else Ink.MARK)
    return {"color": ink, "linestyle": DASHES[k % len(DASHES)], "marker": MARKERS[k]}


def _paths(axes: Axes, final: Playground, place: Placing, palette: Palette) -> Moment:
    """Each run from a hollow start to a solid end. A short one has a dot for each step."""
    racing, paper = len(_runs(final)) > 1, color(palette, Ink.PAPER)
    halo = [withStroke(linewidth=2.6, foreground=paper, alpha=0.7)]
    bounds = np.array([axes.get_xlim(), axes.get_ylim()])
    low, high = (bounds + _FAR * np.diff(bounds) * [-1, 1]).T[..., None]
    dotted = {k: len(path_taken(run)) <= _MOST_DOTS for k, run in _runs(final).items()}

    def moment(playground: Playground) -> list[Artist]:
        drawn: list[Artist] = []
        for k, run in reversed(_runs(playground).items()):
            with np.errstate(all="ignore"):
                xs, ys = place(path_taken(run))
                # Scaled toward the view, a far place keeps its direction.
                beyond = np.maximum(np.abs([xs, ys] - bounds[:, :1]) / (high - low), 1).max(axis=0)
                xs, ys = bounds[:, :1] + ([xs, ys] - bounds[:, :1]) / beyond
            look = _look(k, racing, palette)
            dots: Look = look | {"markersize": 2.6 * dotted[k], "linewidth": 1.3}
            drawn += axes.plot(xs, ys, path_effects=halo, **dots)
            drawn += axes.plot(xs[-1], ys[-1], markersize=7.5, mec=paper, zorder=4, **look)
            if not k:
                start: Look = {"color": color(palette, Ink.MARK), "mfc": paper, "zorder": 3}
                drawn += axes.plot(xs[0], ys[0], "o", markersize=6.5, **start)
        return drawn

    return moment


def _legend(
    axes: Axes, playground: Playground, palette: Palette, more: Sequence[tuple[Artist, str]] = ()
) -> None:
    runs, names = _runs(playground), run_names(playground)
    start = Line2D([], [], linestyle="", marker="o", color=color(palette, Ink.MARK), mfc="none")
    entries = [(Line2D([], [], **_look(k, len(runs) > 1, palette)), names[k]) for k in runs]
    moved = playground.run.state.step > playground.run.history.first.step
    legend(axes, [*[(start, "start")] * moved, *entries, *more])


def _draw_search(
    axes: Axes, playground: Playground, place: Placing, palette: Palette
) -> list[tuple[Artist, str]]:
    """The trials of the next step, and the bowl that newton fits."""
    run, along, entries = playground.run, playground.selection.axes, list[tuple[Artist, str]]()
    tried = attempts(run) if run.status == "running" and not playground.experiment.rivals else ()
    ink = color(palette, Ink.BAD)
    if tried and (bowl := fitted_bowl(run, along)):
        xs = np.linspace(*axes.get_xlim(), 200)
        rings = [bowl.ring(share).T for share in (1, 2 / 3, 1 / 3) if len(along) > 1]
        for line in rings or [np.array([xs, bowl.height(xs[:, None])])]:
            (ring,) = axes.plot(*line, color=ink, linewidth=1, linestyle=DASHES[1])
        entries.append((ring, "fitted bowl"))
    for taken, marker, name in ((False, "x", "trial"), (True, "D", "next step")):
        if places := [trial.weights for trial in tried if trial.taken == taken]:
            (marks,) = axes.plot(*place(places), marker, color=ink, markersize=5.5, zorder=3)
            entries.append((marks, name))
    return entries


def _title(playground: Playground, what: str) -> str:
    problem = playground.problem
    rows = f", on {problem.sample.rows:,} rows" if problem.sample is not problem else ""
    return words(what, 48) + rows


def draw_landscape(axes: Axes, playground: Playground, palette: Palette, still: bool) -> Moment:
    problem, run, along = playground.problem, playground.run, playground.selection.axes
    names, weights, flat = [*map(problem.packing.label, along)], run.state.weights, len(along) == 1
    view = window(playground) if flat else _to_scale(window(playground))
    if problem.scalar:
        losses = grid(problem, weights, along, view, _COLUMNS, 1 if flat else _ROWS)
        xs, ys = centers(view.x, _COLUMNS), centers(view.y, _ROWS)
        view = Window((xs[0], xs[-1]), (ys[0], ys[-1]))
    else:

        def at(*place: float) -> Vector:
            return moved(problem, weights, along, place[: len(along)])

        losses = _surveyed(playground, at, view, flat)
    place = partial(_on_curve if flat else _on_axes, playground)
    if flat:
        _draw_curve(axes, losses[0], view, run.loss, palette)
    else:
        _draw_ground(axes, losses, view, palette)
    axes.set(xlabel=words(names[0]), ylabel="loss" if flat else words(names[1]))
    title = _title(playground, f"Loss over {' and '.join(names)}")
    sliced = f"\nOther parameters as at step {run.state.step:,}" * (len(weights) > len(along))
    axes.set_title(title + sliced)
    _legend(
        axes, playground, palette, _draw_search(axes, playground, place, palette) if still else ()
    )
    return _paths(axes, playground, place, palette)


def _on_axes(playground: Playground, places: Sequence[Vector]) -> Array:
    return np.array([[place[a] for place in places] for a in playground.selection.axes], float)


def _on_curve(playground: Playground, places: Sequence[Vector]) -> Array:
    (xs,), run = _on_axes(playground, places), playground.run
    along = playground.selection.axes
    return np.array([xs, losses_on(run.problem.sample, run.state.weights, along, xs, xs[:1])[0]])


@np.errstate(all="ignore")
def _draw_curve(axes: Axes, losses: Array, view: Window, now: float, palette: Palette) -> None:
    low, high = span_of(losses) or (0.0, 0.0)
    low, high = (min(low, now), max(high, now)) if abs(now) < 1e150 else (low, high)
    margin = max((high - low) / 16, 1e-9 * abs(high)) or 1.0
    xs, bottom = np.linspace(*view.x, len(losses)), low - margin
    shown = np.where(np.isfinite(losses), losses, np.nan).clip(bottom - margin, high + 99 * margin)
    axes.fill_between(xs, bottom - margin, shown, color=color(palette, band(4)), linewidth=0)
    axes.plot(xs, shown, color=color(palette, Ink.POSITIVE))
    axes.set(xlim=view.x, ylim=(bottom, high + margin))


def draw_plane(axes: Axes, playground: Playground, palette: Palette, still: bool) -> Moment:
    plane = plane_through(playground.run)

    def place(path: Sequence[Vector]) -> Array:
        return plane.places([np.asarray(weights) for weights in path])

    view, vector = _to_scale(window_around(plane, playground.run)), playground.problem.vector
    _draw_ground(
        axes, _surveyed(playground, lambda *at: vector(plane.weights(*at)), view), view, palette
    )
    axes.set(xlabel="first direction", ylabel="second direction")
    title = _title(playground, "Loss along the path")
    fit, snapshots = fit_words(plane, " the spread of")
    axes.set_title(f"{title}\n{fit.capitalize()} {snapshots}")
    _legend(axes, playground, palette)
    return _paths(axes, playground, place, palette)
