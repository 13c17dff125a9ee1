"""A formula's landscape and its fit to data, as the playground now stands."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from backprop_tui.autodiff.graph import Array, Shape
from backprop_tui.playground.axes import window
from backprop_tui.playground.state import Playground
from backprop_tui.training.budget import COMMAND, KEY, bowl_work, is_small_fit
from backprop_tui.training.landscape import Window, moved
from backprop_tui.training.problem import SAMPLE_ROWS, Problem
from backprop_tui.training.projection import path_of
from backprop_tui.training.rates import ghost
from backprop_tui.training.survey import surveys
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.chart import MARKERS
from backprop_tui.views.landscape import Scene, Trail, draw_landscape, place_at
from backprop_tui.views.palette import Palette, series
from backprop_tui.views.program.measuring import latest_picture
from backprop_tui.views.trace import above_slider
from backprop_tui.views.view import View

GHOST_STEPS = 20
_LIGHT = 12_000  # the work of a gradient


def _shapes(problem: Problem) -> list[tuple[str, Shape]]:
    return [(name, np.shape(x)) for name, x in problem.point(problem.start).items()]


def _scene(playground: Playground) -> Scene:
    run, problem = playground.run, playground.problem
    state, open_book = run.state, not playground.predicting
    ahead = []
    if playground.ghost and open_book and not playground.playing:
        ahead = playground.cached("ghost", playground.cache_key, lambda: ghost(run, GHOST_STEPS))
    plain = run.settings.plain and not problem.stochastic
    step_work = bowl_work(problem) if run.settings.optimizer.searches else len(state.weights)
    foreseen = open_book and (problem.scalar or step_work <= KEY // 10)
    others = [
        Trail(rival.run.history.places, series(k), MARKERS[k % len(MARKERS)])
        for k, rival in enumerate(playground.experiment.rivals, 1)
        if problem.has_path and _shapes(rival.run.problem) == _shapes(problem)
    ]
    return Scene(
        problem,
        playground.selection.axes,
        window(playground),
        state.weights,
        run.loss,
        state.gradient if open_book else None,
        state.steepest,
        run.history.places if problem.has_path else path_of(run),
        ahead,
        run.propose()[0] if foreseen and not plain and not run.failure else None,
        others,
        None if problem.scalar else partial(_measured, playground),
        slopes_shown=not playground.newcomer or playground.direction == "backward",
    )


def _measured(playground: Playground, view: Window) -> tuple[Array | None, bool]:
    """A light loss gets a rough picture at once. It grows finer between keys, as any other does."""
    problem, axes, weights = (
        playground.problem,
        playground.selection.axes,
        playground.run.state.weights,
    )

    def held() -> bytes:
        return np.delete(weights, axes).tobytes()

    def start() -> Iterator[tuple[Array | None, bool]]:
        sample = problem.sample
        work = sample.whole_work // 3 + len(weights) // 20
        yield from surveys(
            lambda *place: sample.loss(moved(sample, weights, axes, place[: len(axes)])),
            work, view, flat=len(axes) == 1,
        )  # fmt: skip

    subject = problem, axes, view
    moment = playground.cached("held", (playground.cache_key, axes), held)
    rough = None
    if problem.work_on(min(problem.rows, SAMPLE_ROWS)) <= _LIGHT:
        first = (picture for picture, _ in start() if picture is not None)
        rough = playground.cached("rough slice", (subject, moment), lambda: next(first))
        if playground.playing:
            return rough, True
    picture, fresh = latest_picture(playground, "slice", subject, moment, start)
    return (picture, fresh or playground.playing) if fresh or rough is None else (rough, True)


def _draw_plane(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    from backprop_tui.views.program.plane import draw_plane

    return draw_plane(playground, width, height, palette)


def _title(playground: Playground) -> str:
    axes = " and ".join(map(playground.problem.packing.label, playground.selection.axes))
    return f"Loss over {axes}" if axes else "Landscape"


def _click(playground: Playground, x: int, y: int, w: int, h: int, _: Palette) -> str | None:
    place = place_at(_scene(playground), w, h, x, y)
    return f"place {' '.join(repr(float(value)) for value in place)}" if place else None


def _has_fit(playground: Playground) -> bool:
    problem = playground.problem
    if problem.scalar or not problem.rows:
        return problem.rows > 0
    from backprop_tui.training.fit import find_fit

    return is_small_fit(problem, COMMAND) and find_fit(problem.sample) is not None


def _draw_fit(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    from backprop_tui.views.landscape.fit import draw_fit

    problem, state = playground.problem, playground.run.state
    batch = problem.batches.at(state.step) if problem.batches else None
    return draw_fit(problem, state.weights, playground.row, batch, width, height, palette)


LANDSCAPE = View(
    "landscape", "landscape", _title,
    "The loss at every setting of two parameters, in bands whose edges are contours. The point "
    "is where the parameters are now; its arrows point uphill and downhill. The solid path is "
    "the run so far, and the dotted one its next steps. Arrows or the mouse move the point.",
    lambda playground, width, height, palette: draw_landscape(
        _scene(playground), width, height, palette
    ),
    arrow=lambda playground, way: f"nudge {way}", click=_click,
)  # fmt: skip

PLANE = View(
    "plane", "landscape", "Loss along the path",
    "A slice of the loss through the present weights, along the two directions in which the run "
    "has moved most. The path is its shadow on that plane. A large table is sampled.",
    _draw_plane, lambda playground: len(playground.problem.start) > 2,
)  # fmt: skip

FIT = above_slider(
    "fit",
    "Data and fit",
    "The rows of data, and what the present parameters predict for them.",
    _draw_fit,
    _has_fit,
)
