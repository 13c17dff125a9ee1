"""Many dimensions in two: the plane that holds most of a run's path through weight space."""

from dataclasses import dataclass

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.training.run import Run
from backprop_tui.waiting import go_on

_MOST_PLACES = 48
_RECENT = 32
_MOST_NUMBERS = 6_000_000


def main_directions(points: Array) -> tuple[Array, float]:
    """The two unit directions along which the rows of `points` reach farthest from 0, as rows.

    Also the share of their squared lengths that lies in that plane. A direction that the points
    leave open is zero. Signs are fixed, so that a picture does not flip from one step to the next.
    """
    directions = np.zeros((2, points.shape[1]))
    largest = np.maximum(points.max(initial=0.0), -points.min(initial=0.0))
    if not 0 < largest < np.inf:
        return directions, 1.0
    points = points / largest
    go_on()
    wide = points.shape[1] > len(points)
    spreads, vectors = np.linalg.eigh(points @ points.T if wide else points.T @ points)
    for k, (spread, vector) in enumerate(zip(spreads[:-3:-1], vectors.T[:-3:-1], strict=True)):
        if spread > 1e-12 * spreads[-1]:
            direction = vector @ points if wide else vector
            lean = points[0] @ direction or direction.sum()
            directions[k] = direction / np.linalg.norm(direction) * (-1 if lean > 0 else 1)
    return directions, min(1.0, float(spreads[-2:].sum() / spreads.sum()))


def path_of(run: Run) -> list[Array]:
    """Weights that the run has passed through, evenly picked, from its start to the present."""
    history = run.history
    states = history.first, *history.landmarks, *history.latest(_RECENT)
    known = {past.step: past.weights for past in states}
    known |= {measure.step: measure.weights for measure in history.measures if len(measure.weights)}
    known |= {step: w for step, w in zip(history.steps, history.places, strict=True) if len(w)}
    most = min(_MOST_PLACES, max(3, _MOST_NUMBERS // max(1, len(run.state.weights))))
    stride = run.state.step // most + 1
    spread = {step // stride: known[step] for step in sorted(known, reverse=True)}
    return [np.asarray(weights) for weights in (*reversed(spread.values()), run.state.weights)]


@dataclass(frozen=True, eq=False)
class Plane:
    """A plane through `origin` in weight space."""

    origin: Array
    directions: Array
    share: float
    """How much of the spread of the path's snapshots lies in it."""
    snapshots: int
    """How many different places those are. Any three lie in a plane."""

    def places(self, path: list[Array]) -> Array:
        """The shadow of each set of weights on the plane: a row of xs and a row of ys."""
        return np.array([self.directions @ (weights - self.origin) for weights in path]).T

    def weights(self, x: float, y: float) -> Array:
        place: Array = self.origin + np.array([x, y]) @ self.directions
        return place


@np.errstate(all="ignore")
def plane_through(run: Run) -> Plane:
    """Through the present weights, along the path's two main directions.

    Before the path has two, downhill and then a seeded random direction stand in.
    """
    *path, origin = path_of(run)
    offsets = np.array(path, float)
    offsets -= origin
    go_on()
    directions, share = main_directions(offsets)
    random = np.random.default_rng(0)
    for k in np.flatnonzero(~directions.any(axis=1)):
        for spare in (-np.asarray(run.state.gradient), random.normal(size=len(origin))):
            go_on()
            across = spare - (directions @ spare) @ directions
            if 1e-6 * np.linalg.norm(spare) < np.linalg.norm(across) < np.inf:
                directions[k] = across / np.linalg.norm(across)
                break
    return Plane(origin, directions, share, len({w.tobytes() for w in (*path, origin)}))


@np.errstate(all="ignore")
def flattened(activations: Array) -> tuple[Array, float]:
    """Rows as places in a plane, and the share of their spread that it shows."""
    width = activations.shape[1]
    if width <= 2:
        return np.hstack([activations, np.zeros((len(activations), 2 - width))]), 1.0
    centered = activations - activations.mean(0)
    directions, share = main_directions(centered[:128])
    return centered @ directions.T, share
