"""Which slice of the landscape a scenario opens on, keeps through an edit, and is saved with."""

from msgspec.structs import replace

from backprop_tui.errors import InputError, suggest
from backprop_tui.language.parse import canonical
from backprop_tui.playground.experiment import Experiment
from backprop_tui.playground.selection import Selection
from backprop_tui.scenario.format import View
from backprop_tui.training.framing import fit_window
from backprop_tui.training.landscape import Window
from backprop_tui.training.problem import Problem


def _subject(experiment: Experiment) -> tuple[str | None, object]:
    """The loss, and its parameters with the units that they are in."""
    problem = experiment.run.problem
    return experiment.scenario.loss, (tuple(problem.packing.shapes.items()), problem.scaling)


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


def opening(experiment: Experiment) -> Selection:
    problem, view = experiment.run.problem, experiment.scenario.view
    try:
        state = Selection(subject=_subject(experiment), axes=axes_named(problem, view.axes))
    except InputError as error:
        raise InputError(f"view.axes: {error}") from None
    for key, span in (("x", view.x), ("y", view.y)):
        if span and not -1e300 < span[0] < span[1] < 1e300:
            raise InputError(f"view.{key}: give two finite numbers, the lower first.")
    state.single = any(node.op == "windows" for node, _ in problem.model.nodes) and bool(
        problem.dataset
    )
    if view.x and view.y:
        state.window = Window(view.x, view.y)
    elif view.x or view.y:
        fitted = fit_window(problem, experiment.run.state.weights, state.axes)
        state.window = Window(view.x or fitted.x, view.y or fitted.y)
    return state


def renew(state: Selection, experiment: Experiment) -> None:
    problem, subject = experiment.run.problem, _subject(experiment)
    if problem.rows and state.subject[1] == subject[1]:
        state.subject = subject  # another loss on the same fit: one window lets them be compared
    elif state.subject != subject:
        axes = axes_named(problem, ())
        state.subject, state.axes, state.window, state.dragged = subject, axes, None, None
        state.groups, state.array, state.entry = {}, None, None
    state.single = state.single and problem.rows > 0 and not problem.scalar


def saved_view(state: Selection, problem: Problem, view: View) -> View:
    x, y = (state.window.x, state.window.y) if state.window else (None, None)
    return replace(view, axes=tuple(map(problem.packing.label, state.axes)), x=x, y=y)
