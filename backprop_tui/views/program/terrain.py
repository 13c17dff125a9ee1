"""A formula's landscape and its fit to data, as the playground now stands."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from backprop_tui.autodiff.graph import Array
from backprop_tui.playground.state import Playground
from backprop_tui.playground.window import preview, window
from backprop_tui.training.budget import COMMAND, KEY, bowl_work, is_small_fit, seeks_minimum
from backprop_tui.training.landscape import Window, moved
from backprop_tui.training.problem import SAMPLE_ROWS, Vector
from backprop_tui.training.run import Run
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.chart import MARKERS
from backprop_tui.views.landscape import Scene, Trail, draw_landscape, place_at
from backprop_tui.views.landscape.scene import held
from backprop_tui.views.palette import Palette, series
from backprop_tui.views.program.measuring import latest_picture, surveyed
from backprop_tui.views.trace import above_slider
from backprop_tui.views.view import View

if TYPE_CHECKING:
    from backprop_tui.training.searches import Attempt, FittedBowl

_LIGHT, _MOST_BENT = 12_000, 100_000  # the work of a gradient


def rivals_alike(playground: Playground) -> dict[int, Run]:
    """Those that have the run's parameters, in their order, by their numbers."""
    shapes, rivals = playground.problem.packing.shapes.items(), playground.experiment.rivals
    runs = ((k, rival.run) for k, rival in enumerate(rivals, 1))
    return {k: run for k, run in runs if [*run.problem.packing.shapes.items()] == [*shapes]}


def scene_of(playground: Playground) -> Scene:
    run, problem = playground.run, playground.problem
    state, open_book = run.state, not playground.predicting
    ahead = preview(playground) if playground.ghost and open_book and not playground.playing else []
    plain = run.settings.plain and not problem.stochastic
    step_work = bowl_work(problem) if run.settings.optimizer.searches else len(state.weights)
    foreseen = open_book and (problem.scalar or step_work <= KEY // 10)
    others = [
        Trail(rival.history.places, series(k), MARKERS[k % len(MARKERS)])
        for k, rival in rivals_alike(playground).items()
        if problem.has_path
    ]
    searched: tuple[Sequence[Attempt], FittedBowl | None] = (), None
    if foreseen and run.settings.optimizer.searches and not playground.playing:
        searched = playground.cached(
            "search", (playground.cache_key, playground.selection.axes), lambda: _search(playground)
        )
    return Scene(
        problem,
        playground.selection.axes,
        window(playground),
        state.weights,
        run.loss,
        state.gradient if open_book else None,
        state.steepest,
        path_taken(run),
        ahead,
        run.propose()[0] if foreseen and not plain and not run.failure else None,
        others,
        None if problem.scalar else partial(_measured, playground),
        slopes_shown=not playground.newcomer or playground.direction == "backward",
        attempts=searched[0],
        bowl=searched[1],
    )


def path_taken(run: Run) -> Sequence[Vector]:
    if run.problem.has_path:
        return run.history.places
    from backprop_tui.training.projection import path_of

    return path_of(run)


def _search(playground: Playground) -> tuple[Sequence[Attempt], FittedBowl | None]:
    from backprop_tui.training.searches import attempts, fitted_bowl

    return attempts(playground.run), fitted_bowl(playground.run, playground.selection.axes)


def _measured(playground: Playground, view: Window) -> tuple[Array | None, bool]:
    """A light loss gets a rough picture at once. It grows finer between keys, as any other does."""
    problem, axes = playground.problem, playground.selection.axes
    weights = playground.run.state.weights

    def start() -> Iterator[tuple[Array | None, bool]]:
        return surveyed(
            problem,
            lambda *at: moved(problem, weights, axes, at[: len(axes)]),
            view,
            len(axes) == 1,
        )

    subject = problem, axes, view
    moment = playground.cached("held", (playground.cache_key, axes), lambda: held(weights, axes))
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


def _draw_map(
    name: str, playground: Playground, width: int, height: int, palette: Palette
) -> Canvas:
    from backprop_tui.views.program.maps import draw_map

    return draw_map(name, playground, scene_of(playground), width, height, palette)


def _is_map(playground: Playground) -> bool:
    """A model with a target has views enough of its own."""
    return len(playground.selection.axes) == 2 and seeks_minimum(playground.problem)


def _has_field(playground: Playground) -> bool:
    return _is_map(playground) and not playground.predicting


def _has_curvature(playground: Playground) -> bool:
    problem = playground.problem
    light = (
        problem.work_on(min(problem.rows, SAMPLE_ROWS)) <= _MOST_BENT and not problem.model.looping
    )
    shown = playground.selection.axes and seeks_minimum(problem) and not playground.predicting
    return bool(shown and light)


def _has_basins(playground: Playground) -> bool:
    problem = playground.problem
    light = problem.work_on(min(problem.batch, SAMPLE_ROWS)) <= _LIGHT and len(problem.start) <= 64
    return _has_field(playground) and light


def _nudge(playground: Playground, way: str) -> str:
    return f"nudge {way}"


def _title(playground: Playground, what: str = "Loss") -> str:
    axes = " and ".join(map(playground.problem.packing.label, playground.selection.axes))
    return f"{what} over {axes}" if axes else "Landscape"


def _click(playground: Playground, x: int, y: int, w: int, h: int, _: Palette) -> str | None:
    place = place_at(scene_of(playground), w, h, x, y)
    return f"place {' '.join(repr(float(value)) for value in place)}" if place else None


def _has_fit(playground: Playground) -> bool:
    problem = playground.problem
    if problem.scalar or not problem.rows:
        return problem.rows > 0
    from backprop_tui.training.fit import find_fit

    return is_small_fit(problem, COMMAND) and find_fit(problem.sample) is not None


def _draw_fit(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    from backprop_tui.views.fit import draw_fit, of_formula

    problem, state = playground.problem, playground.run.state
    batch = problem.batches.at(state.step) if problem.batches else None
    return draw_fit(
        of_formula(problem, state.weights, playground.row, batch), width, height, palette
    )


LANDSCAPE = View(
    "landscape", "landscape", _title,
    "The loss at every setting of two parameters, in bands whose edges are contours. The point "
    "is where the parameters are now; its arrows point uphill and downhill. The solid path is "
    "the run so far, and the dotted one its next steps. An optimizer that searches shows × at "
    "each step that it tries and drops, and newton its bowl. Arrows or the mouse move the point.",
    lambda playground, width, height, palette: draw_landscape(
        scene_of(playground), width, height, palette
    ),
    arrow=_nudge, click=_click,
)  # fmt: skip

MAPS = (
    LANDSCAPE,
    View(
        "surface", "landscape", partial(_title, what="Surface"),
        "The map as a solid, whose height is the loss. The ball is where the parameters are now. "
        "← → turn it, and ↑ ↓ tilt it. From straight above, it is the map.",
        partial(_draw_map, "surface"), _is_map, lambda playground, way: f"turn {way}",
    ),
    View(
        "field", "landscape", partial(_title, what="Downhill"),
        "At each place, the way that plain descent would go. A dot marks level ground. Arrows or "
        "the mouse move the point.",
        partial(_draw_map, "field"), _has_field, _nudge, _click,
    ),
    View(
        "curvature", "landscape", "Curvature at the point",
        "The directions in which this slice of the loss curves most and least. Their numbers are "
        "the eigenvalues of its second derivatives, and the condition number is their ratio.",
        partial(_draw_map, "curvature"), _has_curvature, _nudge, _click,
    ),
    View(
        "basins", "landscape", lambda p: f"Basins of {p.run.settings.label()}",
        "A run starts from every place, with the present optimizer and rate. Each start has the "
        "color of the place where it ends. Arrows or the mouse move the point.",
        partial(_draw_map, "basins"), _has_basins, _nudge, _click,
    ),
)  # fmt: skip
"""The views of one slice, which share its keys."""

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
