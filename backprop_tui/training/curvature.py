"""How sharply the loss bends at a point, from the engine's own second derivatives."""

import math
from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.training.newton import lanczos, ripple
from backprop_tui.training.problem import Problem, Vector
from backprop_tui.training.remembered import remembered

_MOST_DIRECTIONS = 32
_FEWEST_DIRECTIONS = 6
_BLURRED = 1e-12
"""Rounding blurs an eigenvalue that is less than this share of the largest."""
_MOST_WORK, _SEARCH_WORK = 100_000, 20_000_000


class Curvature(NamedTuple):
    """The least and the greatest eigenvalue of the second derivatives: λmin and λmax."""

    least: float
    greatest: float
    exact: bool = True
    """Whether every row and every direction was looked at."""


def curvature_work(problem: Problem) -> int:
    size = len(problem.start)
    return 1 + min(size, _MOST_DIRECTIONS) * (
        2 * problem.whole_work + 2 * size * (size > _MOST_DIRECTIONS)
    )


@remembered
def estimate(problem: Problem, weights: Array) -> Curvature | None:
    """`curvature`, cheap enough to ask at every key: remembered, and on a sample of many rows."""
    heavy = problem.work_on(problem.rows) * min(len(weights), _MOST_DIRECTIONS) > _MOST_WORK
    used = problem.sample if heavy else problem
    bend = curvature(used, problem.vector(weights))
    return bend._replace(exact=False) if bend and used is not problem else bend


@np.errstate(all="ignore")
def curvature(problem: Problem, weights: Vector) -> Curvature | None:
    """None where the second derivatives are not finite.

    Up to 32 parameters this is exact. Beyond, it looks along 32 directions that Lanczos' method
    picks, which finds the extremes first; along fewer, if the model is huge.
    """
    size, most = len(weights), _MOST_DIRECTIONS
    if not problem.scalar:
        most = min(most, max(_FEWEST_DIRECTIONS, most * _SEARCH_WORK // curvature_work(problem)))
    if size <= _MOST_DIRECTIONS:
        hessian = np.transpose([problem.hessian_times(weights, axis) for axis in np.eye(size)])
    else:
        hessian = lanczos(np.asarray(weights), ripple(size), problem.hessian_times, most)[1]
    if not hessian.size or not np.isfinite(hessian).all():
        return None
    least, greatest = map(float, np.linalg.eigvalsh(hessian)[[0, -1]])
    if abs(least) <= _BLURRED * greatest:
        least = _faintest(hessian) if size <= _MOST_DIRECTIONS else 0.0
    return Curvature(least, greatest, size <= _MOST_DIRECTIONS or len(hessian) < most)


def _faintest(hessian: Array) -> float:
    """The eigenvalue nearest to 0, where the rounding of the others hides it.

    In units that make each parameter's own curvature 1, a direction that is level stays so, and one
    that only seems so beside a huge column does not.
    """
    sizes = np.sqrt(np.abs(np.diag(hessian)))
    sizes = np.where(sizes > 0, sizes, 1)
    scaled = hessian / sizes / sizes[:, None]
    if not np.isfinite(scaled).all() or not np.linalg.cond(scaled) < 1e14:
        return 0.0
    inverse = np.linalg.inv(scaled) / sizes / sizes[:, None]
    if not np.isfinite(inverse).all():
        return 0.0
    return float(1 / max(np.linalg.eigvalsh(inverse), key=abs))


class Bends(NamedTuple):
    """The curvature of a slice: the eigenvalues of its second derivatives, rising."""

    values: Array
    directions: Array
    """A row of length 1 for each."""

    @property
    def condition(self) -> float | None:
        """How many times as sharp it is one way as the other. None unless it curves up."""
        least, greatest = map(float, self.values[[0, -1]])
        return None if least < 0 or not greatest else greatest / least if least else math.inf


@np.errstate(all="ignore")
def bends_along(problem: Problem, weights: Vector, axes: tuple[int, ...]) -> Bends | None:
    """With the other parameters held. None where the second derivatives are not finite."""
    ways = np.zeros((len(axes), len(weights)))
    ways[range(len(axes)), axes] = 1
    hessian = np.array([problem.hessian_times(weights, way)[list(axes)] for way in ways])
    if not np.isfinite(hessian).all():
        return None
    values, directions = np.linalg.eigh(hessian)
    if np.abs(values).min() < _BLURRED * np.abs(values).max():
        values[np.abs(values).argmin()] = _faintest(hessian)
    return Bends(values, directions.T)
