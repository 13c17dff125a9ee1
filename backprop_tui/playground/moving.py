"""Commands that move the point or the landscape, and choose the row and the mode of the walk."""

import math
import re

import numpy as np
from msgspec.structs import replace

from backprop_tui.autodiff.graph import Value
from backprop_tui.errors import InputError, suggest
from backprop_tui.playground.axes import axes_named
from backprop_tui.playground.choosing import ACROSS_DOWN, choose
from backprop_tui.playground.state import Playground
from backprop_tui.playground.walking import keeping_place
from backprop_tui.playground.window import window
from backprop_tui.scenario.arrays import written
from backprop_tui.scenario.overrides import read_number, read_point
from backprop_tui.text import count, dimensions
from backprop_tui.training.framing import fit_window
from backprop_tui.training.packing import listing
from backprop_tui.training.run import Run

_NUDGES_ACROSS = 30


def _way(text: str) -> tuple[int, int]:
    if text not in ACROSS_DOWN:
        raise InputError(f"{text[:40]!r} is no direction. {suggest(text, ACROSS_DOWN)}")
    across, down = ACROSS_DOWN[text]
    return across, -down


def on_axes(playground: Playground) -> tuple[float, float]:
    """The point's place in the landscape. A curve's second coordinate is its window's middle."""
    weights, middle = playground.run.state.weights, sum(window(playground).y) / 2
    x, y, *_ = *(float(weights[axis]) for axis in playground.selection.axes), middle, middle
    return x, y


def _with_entry(values: dict[str, Value], label: str, new: Value) -> dict[str, Value]:
    """The one of `values` that `label` names, or names an entry of, as it is once that is set."""
    name, _, key = label.rstrip("]").partition("[")
    if name not in values:
        raise InputError(
            f"{name} is neither a parameter nor a fixed input. {suggest(name, values)}"
        )
    shape, at = np.shape(values[name]), tuple(map(int, re.findall(r"\d+", key)))
    if len(at) > len(shape) or any(k >= n for k, n in zip(at, shape, strict=False)):
        advice = " Positions count from 0." * bool(shape)
        raise InputError(f"there is no {label[:40]}: {name} is {dimensions(shape)}.{advice}")
    if np.shape(new) not in ((), shape[len(at) :]):
        if not at:  # the program says whether it can take that shape
            return {name: np.array(new)}
        given = dimensions(np.shape(new))
        raise InputError(f"{label} is {dimensions(shape[len(at) :])}, and is given {given}.")
    array = np.array(values[name])
    array[at] = new
    return {name: array if shape else float(array)}


def _move(playground: Playground, values: dict[str, Value], dragging: bool = False) -> None:
    problem, state, scenario = playground.problem, playground.selection, playground.scenario
    point, moved = problem.point(playground.run.state.weights), dict[str, Value]()
    for label, x in values.items():
        moved |= _with_entry(point | problem.fixed | moved, label, x)
    shapes = problem.packing.shapes
    point |= {name: x for name, x in moved.items() if name in shapes}
    scenario = replace(scenario, parameters=written(point), optimizer=playground.run.settings)
    if any(not np.array_equal(moved.get(name, x), x) for name, x in problem.fixed.items()):
        fixed = {name: moved.get(name, x) for name, x in problem.fixed.items()}
        playground.experiment.rebuild(replace(scenario, inputs=written(fixed)))
    elif any(np.shape(x) != shapes[name] for name, x in moved.items() if name in shapes):
        playground.experiment.rebuild(scenario)
    else:
        again = dragging and state.dragged is playground.run and not playground.run.state.step
        run = Run(problem, scenario.optimizer, problem.vector(problem.packing.pack(point)))
        playground.experiment.begin(scenario, run, undoable=not again)
    if playground.problem is not problem and not (problem.scalar and playground.problem.scalar):
        playground.renew()  # a shape may have changed
        state = playground.selection
    state.dragged = playground.run if dragging else None
    if state.window:
        state.window = state.window.including(*on_axes(playground))
    playground.announce_run(f"A new run starts at {listing(values)}.")


def move(playground: Playground, text: str) -> None:
    """`move w=0.5, W[0,1]=2`: parameters and fixed inputs alike. A lone parameter needs no name."""
    names = playground.problem.names
    _move(
        playground,
        read_point(f"{names[0]}={text}" if len(names) == 1 and text and "=" not in text else text),
    )


def _drag(playground: Playground, place: list[float]) -> None:
    label, axes = playground.problem.packing.label, playground.selection.axes
    if not axes:
        raise InputError("this formula has no parameter to move.")
    _move(playground, {label(axis): x for axis, x in zip(axes, place, strict=False)}, True)


def _notch(span: tuple[float, float]) -> float:
    """A round distance, of which the span holds some tens."""
    rough = (span[1] - span[0]) / _NUDGES_ACROSS
    power = 10.0 ** math.floor(math.log10(rough))
    return max(digit * power for digit in (1, 2, 5) if digit * power <= rough * 1.000001)


def _tidy(value: float, notch: float) -> float:
    return round(value, 6 - math.floor(math.log10(notch)))


def nudge(playground: Playground, text: str) -> None:
    """`nudge left`: move the point a little."""
    view, place, way = window(playground), list(on_axes(playground)), _way(text)
    axis = int(bool(way[1]) and len(playground.selection.axes) > 1)
    notch = _notch((view.x, view.y)[axis])
    place[axis] = _tidy(place[axis] + sum(way) * notch, notch)
    _drag(playground, place)


def place(playground: Playground, text: str) -> None:
    """`place 1.5 -2`: move the point along the landscape's axes, as the mouse does."""
    view, numbers = window(playground), [read_number(word) for word in text.split()]
    if not 1 <= len(numbers) <= 2:
        raise InputError("give a number for each axis, as in: place 1.5 -2.")
    spans = zip(numbers, (view.x, view.y), strict=False)
    _drag(playground, [_tidy(x, _notch(span) * 1e5) for x, span in spans])


def pan(playground: Playground, text: str) -> None:
    dx, dy = _way(text)
    playground.selection.window = window(playground).panned(dx / 5, dy / 5)


def turn(playground: Playground, text: str) -> None:
    """`turn left`: turn the surface. `turn up` tilts it toward the view from above."""
    (around, tilt), (right, up) = playground.selection.camera, _way(text)
    playground.selection.camera = (around - 15 * right) % 360, min(max(tilt + 15 * up, 15), 90)


def magnify(playground: Playground, text: str) -> None:
    """`magnify in`, `magnify out`."""
    if text not in ("in", "out"):
        raise InputError("magnify goes in or out.")
    view, (x, y) = window(playground), on_axes(playground)
    if not (view.x[0] <= x <= view.x[1] and view.y[0] <= y <= view.y[1]):
        x, y = sum(view.x) / 2, sum(view.y) / 2
    playground.selection.window = view.zoomed(1 / 1.5 if text == "in" else 1.5, (x, y))


def fit(playground: Playground, text: str) -> None:
    """Fit the landscape around the point and every path."""
    state, run = playground.selection, playground.run
    racers = [rival.run for rival in playground.experiment.rivals if not rival.run.failure]
    paths = [
        r.history.places for r in (run, *racers) if len(r.state.weights) == len(run.state.weights)
    ]
    places = [place for path in paths for place in path if len(place)]
    state.window = fit_window(playground.problem, run.state.weights, state.axes, places)


def axes(playground: Playground, text: str) -> None:
    """`axes w1 b1`, `axes W[0,1] b[0]`, or one name for a curve."""
    state = playground.selection
    names = re.findall(r"(?:\[[^\]]*\]|[^\s,])+", text)
    state.axes = axes_named(playground.problem, tuple(name.replace(" ", "") for name in names))
    fit(playground, "")


def row(playground: Playground, text: str) -> None:
    """`row 3`, `row next`, `row previous`: the row of data that the graph follows.

    A program with arrays follows the step's whole batch at first, and again after `row off`.
    """
    problem, state = playground.problem, playground.selection
    rows = problem.rows
    if not rows:
        raise InputError("this formula has no rows of data.")
    if text == "off" and problem.scalar:
        raise InputError("this formula has no arrays, so its graph always follows one row.")
    following = problem.scalar or state.single
    if text in ("", "on") and not problem.scalar:
        text = "off" if state.single and not text else str(playground.row + 1)
    with keeping_place(playground):
        if text != "off" and (following or text != "next"):
            playground.row = choose(text, playground.row, rows, "row")
        state.single = text != "off" and not problem.scalar
        state.opened = state.opened and state.single
    playground.message = f"The graph follows row {playground.row + 1:,} of {rows:,}."
    if text == "off":
        playground.message = f"The graph follows the step's {count(problem.batch, 'row')}."


def mode(playground: Playground, text: str) -> None:
    """`mode forward`, `mode reverse`; alone, the other one."""
    if text not in ("", "forward", "reverse"):
        raise InputError("the modes are forward and reverse.")
    state = playground.selection
    state.forward_mode = text == "forward" if text else not state.forward_mode
    playground.position = None
    playground.message = (
        "Forward mode: the walk carries one parameter's derivative along with the values, "
        "and needs a pass for each parameter. Press n."
        if state.forward_mode
        else "Reverse mode: the walk carries the gradient back from the loss, in one pass. Press n."
    )
