"""A playground to take through its run again, which leaves the user's own as it is."""

import numpy as np

from backprop_tui.playground.state import Playground


def detached(playground: Playground) -> Playground:
    """A copy that has the rivals too, and that no lesson has locked."""
    twin = playground.copy()
    twin.experiment.rivals = [r._replace(run=r.run.copy()) for r in playground.experiment.rivals]
    twin.locked, twin.newcomer, twin.zoomed = frozenset(), False, False
    twin.shown = list(playground.shown)
    twin.deselect()
    return twin


def stops(playground: Playground, most: int) -> list[int]:
    """Every step of the run so far; or `most`, closer together early, where more happens."""
    first, last = playground.run.history.first.step, playground.run.state.step
    if last - first < most:
        return list(range(first, last + 1))
    ranks = np.arange(most)
    extra = (last - first - (most - 1)) * (ranks / (most - 1)) ** 2.5
    return [first + int(k) for k in ranks + np.rint(extra)]
