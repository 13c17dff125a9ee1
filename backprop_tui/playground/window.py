"""The stretch of the landscape that is in view, and the preview of the steps that it must hold."""

from backprop_tui.playground.state import Playground
from backprop_tui.training.budget import seeks_minimum
from backprop_tui.training.framing import fit_window
from backprop_tui.training.landscape import Window
from backprop_tui.training.problem import Vector
from backprop_tui.training.rates import ghost

PREVIEW_STEPS = 20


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
