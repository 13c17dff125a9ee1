"""Which slice of the landscape is in view: its axes and its window."""

from msgspec.structs import replace

from backprop_tui.errors import InputError, suggest
from backprop_tui.language.parse import canonical
from backprop_tui.playground.selection import Selection
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.format import View
from backprop_tui.text import count
from backprop_tui.training.budget import seeks_minimum
from backprop_tui.training.framing import fit_window
from backprop_tui.training.landscape import Window
from backprop_tui.training.problem import Problem, Vector
from backprop_tui.training.rates import ghost

PREVIEW_STEPS = 20


def _subject(playground: Playground) -> tuple[str | None, object]:
    """The loss, and its parameters with the units that they are in."""
    problem = playground.problem
    return playground.scenario.loss, (tuple(problem.packing.shapes.items()), problem.scaling)


def axes_named(problem: Problem, names: tuple[str, ...]) -> tuple[int, ...]:
    """The places of one or two parameters or entries; of the first two, if none is named."""
    places = tuple(place_named(problem, name) for name in names)
    if len(places) > 2 or len(set(places)) < len(places):
        raise InputError("name one parameter, or two different ones.")
    return places or (0, 1)[: len(problem.start)]


def place_named(problem: Problem, label: str) -> int:
    """The place in the weights of `b`, or of `W[0,1]`."""
    name, bracket, position = label.partition("[")
    name, packing = canonical(name), problem.packing
    if (place := packing.place(name + bracket + position)) is not None:
        return place
    if name not in problem.names:
        raise InputError(f"{name:.40} is not a parameter. {suggest(name, problem.names)}")
    if not packing.shapes[name]:
        raise InputError(f"{name} is one number, so it takes no position.")
    first, last = (
        packing.label(k) for k in (packing.spans[name].start, packing.spans[name].stop - 1)
    )
    raise InputError(f"name one entry of {name}, from {first} to {last}.")


def opening(playground: Playground) -> Selection:
    problem, view = playground.problem, playground.scenario.view
    try:
        state = Selection(subject=_subject(playground), axes=axes_named(problem, view.axes))
    except InputError as error:
        raise InputError(f"view.axes: {error}") from None
    for key, span in (("x", view.x), ("y", view.y)):
        if span and not -1e300 < span[0] < span[1] < 1e300:
            raise InputError(f"view.{key}: give two finite numbers, the lower first.")
    if playground.scenario.sequence:
        playground.speeds["descent"] = 60
    # Generated text is learned in so few steps that a quicker pace would hide how.
    if problem.dataset or (playground.scenario.text and playground.scenario.file):
        playground.speeds["descent"] = 120
    state.single = any(node.op == "windows" for node, _ in problem.model.nodes) and bool(
        problem.dataset
    )
    if view.x and view.y:
        state.window = Window(view.x, view.y)
    elif view.x or view.y:
        fitted = fit_window(problem, playground.run.state.weights, state.axes)
        state.window = Window(view.x or fitted.x, view.y or fitted.y)
    if seeks_minimum(problem) and problem.sample is not problem:
        rows = count(problem.sample.rows, "row")
        playground.message += f" Pictures and previews may use a sample of {rows}; steps never do."
    return state


def renew(playground: Playground) -> None:
    state, subject = playground.selection, _subject(playground)
    if playground.problem.rows and state.subject[1] == subject[1]:
        state.subject = subject  # another loss on the same fit: one window lets them be compared
    elif state.subject != subject:
        axes = axes_named(playground.problem, ())
        state.subject, state.axes, state.window, state.dragged = subject, axes, None, None
        state.groups, state.array, state.entry = {}, None, None
    state.single = state.single and playground.problem.rows > 0 and not playground.problem.scalar


def preview(playground: Playground) -> list[Vector]:
    """Where the next steps will lead."""
    return playground.cached(
        "ghost", playground.cache_key, lambda: ghost(playground.run, PREVIEW_STEPS)
    )


def window(playground: Playground) -> Window:
    state = playground.selection
    if state.window is None:
        problem, run = playground.problem, playground.run
        weights, places = run.state.weights, []
        if seeks_minimum(problem) and problem.has_path:
            way = [*run.history.places, *preview(playground)]
            # Steps that climb are on their way to diverging, and would dwarf the valley.
            if len(way) > 1 and problem.sample.loss(way[-1]) < problem.sample.loss(way[0]):
                places = way
        state.window = fit_window(problem, weights, state.axes, places)
    return state.window


def saved_view(playground: Playground, view: View) -> View:
    state, label = playground.selection, playground.problem.packing.label
    x, y = (state.window.x, state.window.y) if state.window else (None, None)
    return replace(view, axes=tuple(map(label, state.axes)), x=x, y=y)
