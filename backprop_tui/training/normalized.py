"""The loss and the gradient on many rows, a part at a time, where `batch_norm` ties them together.

Each of its statistics is a mean over the rows, given the earlier ones, so one pass over the parts
finds it. The backward pass finds the gradient of each in the same way, last first: the whole
gradient is that of the loss plus, for each statistic, that gradient times what a part makes of it.
"""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from backprop_tui.autodiff.graph import Array, Builder, Graph, Term, Value
from backprop_tui.autodiff.sweeps import reverse
from backprop_tui.training.model import Model
from backprop_tui.waiting import go_on

Parts: TypeAlias = Iterable[tuple[int, float, dict[str, Array]]]
"""Of each part, how many rows it has, their share of all, and their columns."""


class _Part(NamedTuple):
    """The graph for one part, which takes the statistics of all the rows as inputs."""

    graph: Graph
    statistics: list[int]
    """What this part alone makes of each."""
    upstream: list[int]
    """The gradient of each."""
    results: list[int]
    """The loss, and the gradient of each parameter."""


@lru_cache(maxsize=2)
def _part(model: Model, rows: int) -> _Part:
    program, graph = model.program(rows), model.inference(rows).rolled
    builder = Builder(graph)
    total, statistics = Term(builder, graph.output), []
    for k, i in enumerate(program.statistics):
        builder.nodes.append(program.rolled.nodes[i])
        statistics.append(own := Term(builder, len(builder.nodes) - 1))
        total = total + (builder.input(f" upstream {k}", own.shape) * own).sum()
    parameters = [graph.inputs[name] for name in model.packing.names]
    sweep = reverse(builder.graph(total), [*program.statistics, *parameters])
    upstream, slopes = ([sweep.derivatives[i] for i in x] for x in (program.statistics, parameters))
    return _Part(sweep.graph, [own.index for own in statistics], upstream, [graph.output, *slopes])


class Tied:
    """Some rows, in `parts`, at some parameters. `known` holds those, and the statistics."""

    def __init__(self, model: Model, point: Mapping[str, Value], parts: Parts) -> None:
        self.model, self.parts, self.known = model, list(parts), dict(point)
        self.order = range(len(model.usual.statistics))
        for k in self.order:
            (self.known[f" statistic {k}"],) = self._mean("statistics", slice(k, k + 1))

    def _mean(self, field: str, which: slice) -> list[Array]:
        totals: list[Array] = []
        for size, share, columns in self.parts:
            go_on()
            part = _part(self.model, size)
            answer = self.model.answering(part.graph, tuple(getattr(part, field)[which]))
            shares = [np.multiply(x, share) for x in answer(self.known | columns)]
            totals = list(map(np.add, totals, shares)) if totals else shares
        return totals

    def loss(self) -> Array:
        return np.ravel(self._mean("results", slice(1)))

    def gradient(self) -> Array:
        """The loss, and after it its gradient."""
        for k in reversed(self.order):
            (self.known[f" upstream {k}"],) = self._mean("upstream", slice(k, k + 1))
        return np.concatenate(self._mean("results", slice(None)), axis=None)
