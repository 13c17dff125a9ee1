"""Many starts descend at once, each as a run of its own would."""

from collections.abc import Generator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.autodiff.graph import Array
from backprop_tui.autodiff.sweeps import reverse
from backprop_tui.compile import Function, array_function
from backprop_tui.training.budget import bowl_work
from backprop_tui.training.line_search import TRIALS_A_STEP
from backprop_tui.training.optimizers import Settings
from backprop_tui.training.problem import Problem
from backprop_tui.training.rules import read_rule
from backprop_tui.training.run import RUNAWAY, Run

STEPS = 1000
_STRIDE = 10
"""A start has stopped once it has hardly moved in so many steps, and in the last of them."""
_AT_ONCE = 8192
# Work is in the units of `Problem.work`, of which about 20,000 take a millisecond.
_SLICE_WORK = 40_000


class Ends(NamedTuple):
    """For each start, a column."""

    weights: Array
    """NaN where it diverged."""
    strides: Array
    """How far the last step moved each parameter. All are 0 where it has stopped."""


def in_step(problem: Problem, settings: Settings) -> bool:
    """Whether the starts can be the entries of one array, which is a hundred times as quick."""
    optimizer = settings.optimizer
    return problem.scalar and not optimizer.searches and read_rule(optimizer.rule).elementwise


def descend(
    problem: Problem, settings: Settings, starts: Array, still: Array
) -> Generator[int, None, Ends]:
    """Take `STEPS` steps from each column of `starts`. It yields the work of each slice.

    A move of less than `still`, which is a column too, counts as none.
    """
    together = in_step(problem, settings)
    size = max(1, _AT_ONCE // max(1, problem.batch, len(starts) // 4)) if together else 1
    parts = []
    for first in range(0, starts.shape[1], size):
        some = starts[:, first : first + size]
        parts.append(
            (yield from (_together if together else _alone)(problem, settings, some, still))
        )
    return Ends(*(np.hstack(arrays) for arrays in zip(*parts, strict=True)))


@lru_cache(maxsize=4)
def _slopes(problem: Problem) -> Function:
    """From (parameters, columns) to the loss and each slope, entry by entry."""
    builder, terms = problem.model.rebuilt(problem.graph)
    graph = builder.graph(terms[problem.graph.output])
    arguments = [[graph.inputs[name] for name in part] for part in (problem.names, problem.columns)]
    sweep = reverse(graph, arguments[0])
    results = [graph.output, *(sweep.derivatives[i] for i in arguments[0])]
    return array_function(sweep.graph, arguments, results)


@np.errstate(all="ignore")
def _differentiate(problem: Problem, weights: Array, step: int) -> tuple[Array, Array]:
    rows = problem.batches.at(step) if problem.batches else slice(None)
    columns = [column[rows] for column in problem.columns.values()]
    found = np.empty((1 + len(weights), weights.shape[1]))
    for row, each in zip(found, _slopes(problem)(list(weights[:, :, None]), columns), strict=True):
        row[:] = np.atleast_1d(each).mean(axis=-1) if columns else np.ravel(each)
    return found[0], found[1:]


def _together(
    problem: Problem, settings: Settings, starts: Array, still: Array
) -> Generator[int, None, Ends]:
    (graph, values), kept = settings.update(1), settings.optimizer.memory
    ends = Ends(starts.copy(), np.zeros(starts.shape))
    weights, going, earlier = starts, np.arange(starts.shape[1]), starts
    memory = {name: np.zeros(starts.shape) for name in kept}
    loss, gradient = _differentiate(problem, weights, 0)
    limits, spent = RUNAWAY * np.maximum(1, np.abs(loss)), 0
    calls = 2 * len(problem.graph.nodes) + len(starts) * len(graph.nodes)
    for step in range(1, STEPS + 1):
        with np.errstate(all="ignore"):
            given = {"w": weights, "g": gradient, "lr": settings.rate_at(step - 1), "t": step}
            if "steepness" in graph.inputs:
                given["steepness"] = np.sqrt(np.square(gradient).sum(axis=0))
            found = evaluate(graph, settings.constants | given | memory)
            before, weights = weights, np.broadcast_to(found[graph.output], weights.shape)
            memory = {name: np.broadcast_to(found[values[name]], weights.shape) for name in kept}
            loss, gradient = _differentiate(problem, weights, step)
            if step % _STRIDE == 0:
                strides = np.abs(weights - before)
                stopped = (np.maximum(strides, np.abs(weights - earlier)) <= still).all(axis=0)
                lost = ~np.isfinite(loss + weights.sum(axis=0))
                lost |= (stopped | (step == STEPS)) & (np.abs(loss) > limits[going])
                ends.weights[:, going] = np.where(lost, np.nan, weights)
                ends.strides[:, going] = np.where(stopped, 0, strides)
                left = ~(stopped | lost)
                going, weights, gradient = going[left], weights[:, left], gradient[:, left]
                earlier, memory = weights, {name: x[:, left] for name, x in memory.items()}
        spent += calls * (40 + len(going) * max(1, problem.batch) // 50)
        if spent > _SLICE_WORK or not len(going):
            yield spent
            spent = 0
        if not len(going):
            break
    return ends


def _alone(
    problem: Problem, settings: Settings, start: Array, still: Array
) -> Generator[int, None, Ends]:
    run, work, stride = Run(problem, settings, start[:, 0]).fork(), problem.work, _STRIDE
    if settings.optimizer.searches:  # it has no momentum, so one idle step is the end
        work, stride = 1000 + TRIALS_A_STEP * problem.whole_work, 1
        work += 8000 + bowl_work(problem) if settings.optimizer.second_order else 0
    earlier, strides = start, np.zeros(start.shape)
    for _ in range(STEPS // stride):
        run.advance(stride - 1)
        before = np.reshape(run.state.weights, (-1, 1))
        run.step()
        yield stride * work
        if run.failure:
            return Ends(start * np.nan, strides)
        here = np.reshape(run.state.weights, (-1, 1))
        strides, moved, earlier = np.abs(here - before), np.abs(here - earlier), here
        if (np.maximum(strides, moved) <= still).all():
            return Ends(here, 0 * strides)
    return Ends(earlier, strides)
