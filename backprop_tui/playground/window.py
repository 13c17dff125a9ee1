"""The stretch of the landscape that is in view, and the preview of the steps that it must hold."""

import numpy as np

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


def _ahead(playground: Playground) -> list[Vector]:
    """The next steps. Where they run away, as on a loss with no bottom, only the nearby ones."""
    here, ahead = playground.run.state.weights, list(preview(playground))
    with np.errstate(all="ignore"):
        strides = np.abs(np.diff([here, *ahead], axis=0)).max(axis=1, initial=0)
        if len(strides) < 2 or strides[-1] <= strides[:-1].max():
            return ahead
        reach = max(4, 3 * np.abs(here).max())
        return [place for place in ahead if np.abs(np.subtract(place, here)).max() <= reach]


def window(playground: Playground) -> Window:
    state = playground.selection
    if state.window is None:
        problem, run = playground.problem, playground.run
        weights, places = run.state.weights, []
        if seeks_minimum(problem) and problem.has_path:
            way = [*run.history.places, *_ahead(playground)]
            # Steps that climb are on their way to diverging, and would dwarf the valley.
            if len(way) > 1 and problem.sample.loss(way[-1]) < problem.sample.loss(way[0]):
                places = way
        state.window = fit_window(problem, weights, state.axes, places)
    return state.window
