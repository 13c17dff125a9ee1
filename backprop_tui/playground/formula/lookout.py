"""The formula lab's own state: which slice of the landscape is in view, and in which mode."""

from dataclasses import dataclass

from msgspec.structs import replace

from backprop_tui.autodiff.formula import canonical
from backprop_tui.autodiff.graph import Graph
from backprop_tui.errors import InputError, suggest
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.format import View
from backprop_tui.training.formula_problem import FormulaProblem
from backprop_tui.training.landscape import Window, fit_window
from backprop_tui.training.run import Run


@dataclass
class Lookout:
    graph: Graph
    axes: tuple[int, ...]
    window: Window | None = None
    """None until it is first needed: fitting one costs a search."""
    forward_mode: bool = False
    dragged: Run | None = None
    """The run that the latest arrow key began, so that a row of them is undone as one."""


def lookout(playground: Playground) -> Lookout:
    state: Lookout = playground.local
    return state


def formula(playground: Playground) -> FormulaProblem:
    assert isinstance(playground.problem, FormulaProblem)
    return playground.problem


def axes_named(problem: FormulaProblem, names: tuple[str, ...]) -> tuple[int, ...]:
    """The places of one or two parameters; of the first two, if none is named."""
    names = tuple(map(canonical, names))
    for name in names:
        if name not in problem.names:
            raise InputError(f"{name} is not a parameter. {suggest(name, problem.names)}")
    if len(names) > 2 or len(set(names)) < len(names):
        raise InputError("name one parameter, or two different ones.")
    return tuple(map(problem.names.index, names or problem.names[:2]))


def opening(playground: Playground) -> Lookout:
    problem, view = formula(playground), playground.scenario.view
    try:
        state = Lookout(problem.graph, axes_named(problem, view.axes))
    except InputError as error:
        raise InputError(f"view.axes: {error}") from None
    for key, span in (("x", view.x), ("y", view.y)):
        if span and not -1e300 < span[0] < span[1] < 1e300:
            raise InputError(f"view.{key}: give two finite numbers, the lower first.")
    if view.x and view.y:
        state.window = Window(view.x, view.y)
    elif view.x or view.y:
        fitted = fit_window(problem, playground.run.state.weights, state.axes)
        state.window = Window(view.x or fitted.x, view.y or fitted.y)
    return state


def renew(playground: Playground) -> None:
    problem, state = formula(playground), lookout(playground)
    if state.graph is not problem.graph or max(state.axes, default=0) >= len(problem.names):
        playground.local = Lookout(problem.graph, axes_named(problem, ()))


def window(playground: Playground) -> Window:
    state = lookout(playground)
    if state.window is None:
        state.window = fit_window(formula(playground), playground.run.state.weights, state.axes)
    return state.window


def saved_view(playground: Playground, view: View) -> View:
    state, names = lookout(playground), formula(playground).names
    x, y = (state.window.x, state.window.y) if state.window else (None, None)
    return replace(view, axes=tuple(names[axis] for axis in state.axes), x=x, y=y)
