"""Both sweeps against central differences, for every number of a graph's inputs."""

import math
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.autodiff.graph import Array, Graph, Shape, Value
from backprop_tui.autodiff.numeric import central_difference, step_size
from backprop_tui.autodiff.sweeps import forward, reverse, tangent


class Mismatch(NamedTuple):
    """One number of a gradient on which a sweep and a central difference disagree."""

    name: str
    position: Shape
    mode: Literal["reverse", "forward"]
    gradient: float
    measured: float


def check_gradient(
    graph: Graph,
    inputs: Mapping[str, Value],
    names: Iterable[str] | None = None,
    tolerance: float = 1e-6,
) -> list[Mismatch]:
    """Both modes against central differences, for every number in the inputs `names`.

    By default those are all inputs but arrays of whole numbers, which are positions. An output
    with a shape is summed. A number that is not finite is a mismatch, as it confirms nothing.
    """
    if names is None:
        names = [name for name in graph.inputs if not _holds_positions(inputs[name])]
    wanted = {name: graph.inputs[name] for name in names}
    sweep = reverse(graph, wanted.values())
    values = evaluate(sweep.graph, inputs)
    rounding = 10 * sys.float_info.epsilon * float(np.sum(np.abs(values[graph.output])))
    found = []
    for name, node in wanted.items():
        point = np.asarray(inputs[name], dtype=float)
        for position, pushed in _forward_slopes(graph, inputs, name):
            x = float(point[position])
            measured = central_difference(partial(_nudged, graph, inputs, name, position), x)
            allowed = tolerance * max(1, abs(measured)) + rounding / step_size(x)
            pulled = float(np.asarray(values[sweep.derivatives[node]])[position])
            pair = (
                Mismatch(name, position, "reverse", pulled, measured),
                Mismatch(name, position, "forward", pushed, measured),
            )
            found += [one for one in pair if not abs(one.gradient - measured) <= allowed < math.inf]
    return found


def _holds_positions(value: Value) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "iu"


def _forward_slopes(
    graph: Graph, inputs: Mapping[str, Value], name: str
) -> Iterator[tuple[Shape, float]]:
    sweep = forward(graph, name, seed=None)
    shape = graph.nodes[graph.inputs[name]].shape
    for position in np.ndindex(shape):
        direction = _with_one_changed(np.zeros(shape), position, 1)
        values = evaluate(sweep.graph, {**inputs, tangent(name): direction})
        yield position, float(np.sum(values[sweep.derivatives[graph.output]]))


def _nudged(
    graph: Graph, inputs: Mapping[str, Value], name: str, position: Shape, x: float
) -> float:
    moved = _with_one_changed(inputs[name], position, x)
    return float(np.sum(evaluate(graph, {**inputs, name: moved})[graph.output]))


def _with_one_changed(value: Value, position: Shape, x: float) -> Array:
    changed = np.array(value, dtype=float)
    changed[position] = x
    return changed
