"""A run's past as a few named arrays, so that opening it does not mean taking every step again.

Only so many steps are left to take again as cost no time. They bring back the latest states,
which the diagnoses read, and they show that the past still leads to the saved weights.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from backprop_tui.autodiff.graph import Array
from backprop_tui.training.history import Measure
from backprop_tui.training.problem import Problem, Vector
from backprop_tui.training.run import Run

QUICK = 2_000_000
"""In the units of `Problem.work`: about a tenth of a second."""


def by_name(problem: Problem, vectors: Vector | Sequence[Vector]) -> dict[str, Array]:
    """One vector, or a stack of them, under the names of the parameters."""
    flat, packing = np.array(vectors, problem.precision), problem.packing
    return {
        name: flat[..., packing.spans[name]].reshape(flat.shape[:-1] + shape)
        for name, shape in packing.shapes.items()
    }


def joined(problem: Problem, arrays: Mapping[str, ArrayLike], stack: int | None = None) -> Array:
    """The inverse of `by_name`. Raises ValueError unless the names and shapes are the problem's."""
    outer = () if stack is None else (stack,)
    flat, known = np.empty((*outer, len(problem.start))), problem.packing.shapes
    if strays := known.keys() ^ arrays.keys():
        stray = min(strays)
        raise ValueError(f"{stray:.40} is {'missing' if stray in known else 'no parameter'}")
    for name, shape in known.items():
        array = np.asarray(arrays[name])
        if array.dtype.kind not in "fi" or array.shape != (*outer, *shape):
            size = "×".join(map(str, shape))
            raise ValueError(f"{name} must be {f'{size} numbers' if size else 'a number'}")
        flat[..., problem.packing.spans[name]] = array.reshape(*outer, math.prod(shape))
    return flat


def under(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {prefix + name: array for name, array in arrays.items()}


def within(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {k.removeprefix(prefix): array for k, array in arrays.items() if k.startswith(prefix)}


def _spaced(length: int, most: int) -> list[int]:
    """At most `most` places in a list, evenly spread, but always the first and the last."""
    return sorted({*np.linspace(0, length - 1, min(length, max(2, most))).astype(int).tolist()})


def work_between(run: Run, first: int, last: int) -> int:
    """What it costs to take these steps again."""
    ends = [*(leg.step for leg in run.legs[1:]), last]
    # A search takes gradients over all the rows: some for each parameter, and many at a corner.
    newton = (50 + len(run.state.weights)) * (1000 if run.problem.stochastic else 1)
    return run.problem.work * sum(
        max(0, min(end, last) - max(leg.step, first))
        * (newton if leg.settings.optimizer.searches else 1)
        for leg, end in zip(run.legs, ends, strict=True)
    )


def past_arrays(run: Run, room: int) -> dict[str, Array]:
    """The states, the trace and the measures, thinned to about `room` numbers each."""
    history, problem, now = run.history, run.problem, run.state
    first, size = history.first, max(1, len(now.weights))
    if now.step == first.step or (not first.step and work_between(run, 0, now.step) <= QUICK):
        return {}
    earlier = [first, *(s for s in history.landmarks if first.step < s.step < now.step)]
    near = next((s for s in earlier if work_between(run, s.step, now.step) <= QUICK), None)
    states = [s for s in earlier[1:] if not near or s.step <= near.step]
    states = states[max(0, len(states) - room // (size * (1 + len(now.memory)))) :]
    end = near.step if near and (states or near is first) else now.step - 1
    states = [first, *states] if first.step else states  # step 0 follows from the scenario
    arrays = {"states": np.array([(s.step, s.steepest, len(s.memory)) for s in states], float)}
    if vectors := [vector for s in states for vector in (s.weights, *s.memory)]:
        arrays |= under("states.", by_name(problem, vectors))

    trace = zip(history.steps, history.losses, history.places, strict=True)
    points = [point for point in trace if point[0] < end]
    if states and states[-1].step == end:
        points.append((end, states[-1].loss, states[-1].weights))
    most = room // (2 + size * problem.has_path)
    points = [points[k] for k in _spaced(len(points), most)]
    arrays["trace"] = np.array([point[:2] for point in points], float)
    if problem.has_path:
        arrays |= under("trace.", by_name(problem, [point[2] for point in points]))

    if measures := [measure for measure in history.measures if measure.step <= end]:
        best, whole = history.best, [measure for measure in measures if len(measure.weights)]
        weighed = {whole[k].step for k in _spaced(len(whole), room // size)}
        weighed |= {best.step} if best else set()  # early stopping returns to it
        kept = weighed | {measures[k].step for k in _spaced(len(measures), room // 6)}
        measures = [measure for measure in measures if measure.step in kept]
        whole = [measure for measure in whole if measure.step in weighed]
        arrays["measures"] = np.array([(m.step, m.step in weighed) for m in measures], float)
        arrays |= under("measures.", by_name(problem, [measure.weights for measure in whole]))
        for name in measures[0].metrics:
            arrays[f"metrics.{name}"] = np.array([measure.metrics[name] for measure in measures])
    return arrays


def recall(run: Run, arrays: Mapping[str, Array], origin: int) -> None:
    """Give a new run the past in `arrays`, which begins at step `origin`.

    It then stands at the last state of that past. Raises LookupError or ValueError on damage.
    """
    problem = run.problem

    def vectors(prefix: str, number: int) -> list[Vector]:
        stack = joined(problem, within(prefix, arrays), number) if number else ()
        return [problem.rounded(row) for row in stack]

    rows = arrays["states"].tolist()
    stored = vectors("states.", sum(1 + int(row[2]) for row in rows))
    for step, steepest, remembered in rows:
        weights, *memory = (stored.pop(0) for _ in range(1 + int(remembered)))
        run.resume(run.state_at(int(step), weights, tuple(memory), steepest), step != origin)

    history, trace = run.history, arrays["trace"]
    if len(trace):  # before a single step there is only the start, which the run has already
        history.steps, history.losses = trace[:, 0].astype(int).tolist(), trace[:, 1].tolist()
        history.places = vectors("trace.", len(trace)) if problem.has_path else [()] * len(trace)
    if "measures" in arrays:
        rows, metrics = arrays["measures"].tolist(), within("metrics.", arrays)
        stored = vectors("measures.", sum(int(weighed) for _, weighed in rows))
        history.measures = [
            Measure(
                int(step),
                {name: float(column[k]) for name, column in metrics.items()},
                stored.pop(0) if weighed else (),
            )
            for k, (step, weighed) in enumerate(rows)
        ]
