"""The loss and the gradient on many rows, a part at a time, where `batch_norm` ties them together.

Each of its statistics is a mean over the rows, given the earlier ones, so one pass over the parts
finds it. The backward pass finds the gradient of each in the same way, last first: the whole
gradient is that of the loss plus, for each statistic, that gradient times what a part makes of it.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Array, Builder, Graph, Term, Value
from backprop_tui.autodiff.sweeps import reverse
from backprop_tui.training.model import Model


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


def across_parts(
    model: Model,
    point: Mapping[str, Value],
    parts: Sequence[tuple[int, Mapping[str, Array]]],
    gradient: bool,
) -> Array:
    """The loss, and after it any gradient. A part is a number of rows and their columns."""
    known, rows = {**point, **model.fixed}, sum(size for size, _ in parts)

    def mean(field: str, which: slice) -> list[Array]:
        totals: list[Array] = []
        for size, columns in parts:
            part = _part(model, size)
            nodes = tuple(getattr(part, field)[which])
            found = model.answering(part.graph, nodes)({**known, **columns})
            shares = [np.multiply(x, size / rows) for x in found]
            totals = list(map(np.add, totals, shares)) if totals else shares
        return totals

    order = range(len(model.usual.statistics))
    for k in order:
        (known[f" statistic {k}"],) = mean("statistics", slice(k, k + 1))
    if not gradient:
        return np.ravel(mean("results", slice(1)))
    for k in reversed(order):
        (known[f" upstream {k}"],) = mean("upstream", slice(k, k + 1))
    return np.concatenate(mean("results", slice(None)), axis=None)
