"""What a run remembers, in bounded memory: states to step back to, and points to draw."""

import copy
from bisect import bisect_right
from collections import deque
from collections.abc import Mapping
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from backprop_tui.autodiff.graph import Array
from backprop_tui.training.problem import Vector

_NUMBERS_KEPT = 1_000_000
_MOST_MEASURES = 400


class State(Struct, frozen=True, gc=False):
    """Where a run stands after `step` steps. A Struct is quicker to make than a dataclass."""

    step: int
    weights: Vector
    loss: float
    """Of this step's mini-batch, where there are any."""
    gradient: Vector
    steepness: float
    """The length of the gradient."""
    steepest: float
    """The greatest steepness so far."""
    memory: tuple[Vector, ...]
    """The optimizer's."""


def watched(metrics: Mapping[str, float]) -> str:
    """The name of the metric by which the best step is chosen."""
    return "validation_loss" if "validation_loss" in metrics else "test_loss"


class Measure(NamedTuple):
    """The metrics at one step, and the weights that gave them, if there was room for those."""

    step: int
    metrics: dict[str, float]
    weights: Vector


def _peaks(losses: Array, bins: NDArray[np.int_]) -> list[int]:
    """The first place, and in each run of equal `bins` the first lowest and the last highest."""
    ends = np.append(np.flatnonzero(np.diff(bins)) + 1, len(bins))
    starts = np.append(0, ends[:-1])
    lowest, highest = (
        np.flatnonzero(losses == extreme.reduceat(losses, starts).repeat(ends - starts))
        for extreme in (np.minimum, np.maximum)
    )
    chosen = np.zeros(len(losses), dtype=bool)
    chosen[0] = chosen[lowest[lowest.searchsorted(starts)]] = True
    chosen[highest[highest.searchsorted(ends) - 1]] = True
    places: list[int] = np.flatnonzero(chosen).tolist()
    return places


class History:
    """The past of one run.

    States are kept densely near the present and ever more sparsely behind it: shelf k holds the
    latest few steps that end in k zero bits. Any other step is replayed from the one before it,
    which fills the shelves again, so stepping all the way back costs O(log n) steps a step.
    """

    def __init__(self, first: State, has_path: bool) -> None:
        size = max(1, len(first.weights))
        depth = min(32, max(1, _NUMBERS_KEPT // (64 * size)))
        self._shelves: list[deque[State]] = [deque(maxlen=depth) for _ in range(64)]
        self._most_points = min(1536, max(192, 2 * _NUMBERS_KEPT // size)) if has_path else 1536
        self._most_weighed = min(_MOST_MEASURES, max(16, 2 * _NUMBERS_KEPT // size))
        self._has_path = has_path
        self.first = first
        self.steps: list[int] = []
        """The steps that the trace shows: all the recent ones, and the peaks of the older."""
        self.losses: list[float] = []
        self.places: list[Vector] = []
        """The weights at those steps; empty vectors for a problem without a path."""
        self.measures: list[Measure] = []
        self.add(first)

    def copy(self) -> "History":
        twin = copy.copy(self)
        twin._shelves = [shelf.copy() for shelf in self._shelves]
        twin.steps, twin.losses = self.steps.copy(), self.losses.copy()
        twin.places, twin.measures = self.places.copy(), self.measures.copy()
        return twin

    def add(self, state: State) -> None:
        step = state.step
        self._shelves[(step & -step).bit_length()].append(state)
        self.steps.append(step)
        self.losses.append(state.loss)
        self.places.append(state.weights if self._has_path else ())
        if len(self.steps) > self._most_points:
            self._thin()

    def _thin(self) -> None:
        """Keep the latest points, and the lowest and highest loss of each older stretch."""
        old = self._most_points - self._most_points // 12
        steps, losses = np.fromiter(self.steps, int, old), np.fromiter(self.losses, float, old)
        stretch = 1 << int((steps[-1] - steps[0]) // (self._most_points // 6)).bit_length()
        kept = itemgetter(*_peaks(losses, steps // stretch), *range(old, len(self.steps)))
        self.steps = list(kept(self.steps))
        self.losses = list(kept(self.losses))
        self.places = list(kept(self.places))

    def evenly(self) -> tuple[list[int], list[float]]:
        """The steps and their losses, with the latest as thinned as the earliest."""
        steps, first = np.array(self.steps), self.steps[:64]
        apart = (first[-1] - first[0]) / max(1, len(first) - 1)  # two points stand for a stretch
        if apart < 1.5:
            return self.steps, self.losses
        peaks = _peaks(np.array(self.losses), steps // 2 ** round(np.log2(2 * apart)))
        kept = sorted({*peaks, len(steps) - 1})
        return [self.steps[k] for k in kept], [self.losses[k] for k in kept]

    def add_measure(self, measure: Measure) -> None:
        self.measures.append(measure)
        if len(self.measures) > _MOST_MEASURES:
            self.measures = self._spread(self.measures, _MOST_MEASURES)
        if self._most_weighed < min(_MOST_MEASURES, len(self.measures)):
            weighed = [m for m in self.measures if len(m.weights)]
            if len(weighed) > self._most_weighed:
                kept = {m.step for m in self._spread(weighed, self._most_weighed)}
                self.measures = [
                    m if m.step in kept else m._replace(weights=()) for m in self.measures
                ]

    def _spread(self, measures: list[Measure], most: int) -> list[Measure]:
        """About half of `most`, evenly apart, with the best and the latest."""
        *older, latest = measures
        best, spacing = self.best, 2 * (latest.step - older[0].step) // most + 1
        firsts = {m.step // spacing: m for m in reversed(older)}
        return [*(m for m in older if m is best or firsts[m.step // spacing] is m), latest]

    @property
    def best(self) -> Measure | None:
        """The measure with the lowest `watched` loss. A random start is best only while alone."""
        tested = (measure for measure in self.measures if "test_loss" in measure.metrics)
        return min(tested, key=lambda m: (not m.step, m.metrics[watched(m.metrics)]), default=None)

    @property
    def landmarks(self) -> list[State]:
        """A few states, oldest first, that lie ever closer together toward the present."""
        return sorted((shelf[-1] for shelf in self._shelves if shelf), key=lambda state: state.step)

    def latest(self, most: int) -> list[State]:
        """Up to `most` states of consecutive steps, ending with the present one."""
        found: list[State] = []
        taken = [0] * len(self._shelves)
        for step in range(self.steps[-1], max(-1, self.steps[-1] - most), -1):
            k = (step & -step).bit_length()
            taken[k] += 1
            shelf = self._shelves[k]
            if taken[k] > len(shelf) or shelf[-taken[k]].step != step:
                break
            found.append(shelf[-taken[k]])
        return found[::-1]

    def rewind(self, step: int) -> State:
        """Forget all that follows the latest kept state at or before `step`, and return that."""
        state = self.first
        for shelf in self._shelves:
            while shelf and shelf[-1].step > step:
                shelf.pop()
            if shelf and shelf[-1].step > state.step:
                state = shelf[-1]
        end = bisect_right(self.steps, state.step - 1)
        self.steps[end:], self.losses[end:] = [state.step], [state.loss]
        self.places[end:] = [state.weights if self._has_path else ()]
        while self.measures and self.measures[-1].step > state.step:
            self.measures.pop()
        return state
