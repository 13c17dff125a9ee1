"""A run's past in a few numbers, so that coming back does not mean taking every step again.

A checkpoint is only ever a shortcut. One that is damaged, or of another run, is ignored.
"""

from collections.abc import Callable
from itertools import zip_longest

import numpy as np
from msgspec import DecodeError, Struct, msgpack

from backprop_tui.scenario.format import Past, Scenario
from backprop_tui.training.history import Measure, State
from backprop_tui.training.problem import Vector
from backprop_tui.training.run import Leg, Run

FORMAT = 1
_NUMBERS_ON_A_PATH = 200_000
_STEPS_AT_ONCE = 50


class _State(Struct, array_like=True):
    step: int
    numbers: tuple[float, float, float]
    vectors: list[bytes]


class _Checkpoint(Struct):
    format: int
    legs: list[Leg]
    states: list[_State]
    """Ever more sparse behind the last, so that stepping back is quick too."""
    trace: list[tuple[int, float, bytes]]
    measures: list[tuple[int, dict[str, float], bytes]]


def _bytes(vector: Vector) -> bytes:
    return np.asarray(vector, "<f8").tobytes()


def checkpoint(run: Run) -> bytes:
    history = run.history
    states = [
        _State(
            state.step,
            (state.loss, state.steepness, state.steepest),
            [_bytes(vector) for vector in (state.weights, state.gradient, *state.memory)],
        )
        for state in history.landmarks
    ]
    stride = 1 + len(history.places) * len(history.places[0]) // _NUMBERS_ON_A_PATH
    points = list(zip(history.steps, history.losses, history.places, strict=True))
    trace = [(step, loss, _bytes(place)) for step, loss, place in points[:-1:stride] + points[-1:]]
    stride, best = (
        1 + len(history.measures) * len(run.state.weights) // _NUMBERS_ON_A_PATH,
        history.best,
    )
    measures = [
        (
            measure.step,
            {name: float(x) for name, x in measure.metrics.items()},
            _bytes(measure.weights),
        )
        for k, measure in enumerate(history.measures)
        if k % stride == 0 or measure is best
    ]
    stored = _Checkpoint(FORMAT, run.legs, states, trace, measures)
    return msgpack.encode(stored, enc_hook=float)


def resume(
    run: Run, scenario: Scenario, shortcut: bytes, progress: Callable[[float], None]
) -> None:
    """Bring a new run of `scenario` to the step at which that was saved."""
    past, legs = scenario.run or Past(0), list[Leg]()
    changes = [(change.step, change.optimizer) for change in past.changes]
    for step, settings in [*changes, (past.step, run.settings)]:
        same = legs and legs[-1].settings.name == settings.name
        if not legs or legs[-1].settings != settings:
            legs.append(
                Leg(step if legs else 0, settings, legs[-1].born if same else step * bool(legs))
            )
    run.legs = legs
    run.state = run.history.rewind(min(past.step, _recall(run, shortcut)))
    run.seek(run.state.step)
    first = run.state.step
    while run.state.step < past.step and not run.failure:
        run.seek(min(past.step, run.state.step + _STEPS_AT_ONCE))
        progress((run.state.step - first) / (past.step - first))


def _recall(run: Run, data: bytes) -> int:
    """Fill the run's history. Returns the step up to which it is true of this run."""

    def vector(numbers: bytes) -> Vector:
        return run.problem.vector(np.frombuffer(numbers, "<f8"))

    def state(stored: _State) -> State:
        weights, gradient, *memory = map(vector, stored.vectors)
        loss, steepness, steepest = stored.numbers
        return State(stored.step, weights, loss, gradient, steepness, steepest, tuple(memory))

    history = run.history
    try:
        stored = msgpack.decode(data, type=_Checkpoint)
        states = [state(each) for each in stored.states]
        steps, losses, places = map(list, zip(*stored.trace, strict=True))
        places = [vector(place) for place in places]
        measures = [Measure(step, metrics, vector(at)) for step, metrics, at in stored.measures]
        last = states[-1]
        # The same loss at both ends shows that neither the data nor the engine has changed.
        if (stored.format, losses[0]) != (FORMAT, history.first.loss):
            return 0
        if run.problem.gradient(last.weights, last.step)[0] != last.loss:
            return 0
    except (DecodeError, ValueError, IndexError):
        return 0
    for each in states[1:]:
        history.add(each)
    history.steps, history.losses, history.places, history.measures = (
        steps,
        losses,
        places,
        measures,
    )
    pairs = zip_longest(stored.legs, run.legs)
    return min([last.step, *(leg.step for a, b in pairs if a != b for leg in (a, b) if leg)])
