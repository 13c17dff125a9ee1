"""Find the convolutions and the poolings in a graph, and which pixels each window holds."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from backprop_tui.autodiff.graph import Graph, Shape


@dataclass(frozen=True)
class Sliding:
    """One call of `conv2d`, `max_pool2d` or `avg_pool2d`."""

    op: str
    """What becomes of each window: `matmul`, `largest` or `mean`."""
    source: int
    """The pictures, before any padding."""
    core: int
    """The node of `op`."""
    result: int
    window: Shape
    stride: Shape
    padding: Shape
    filters: int | None = None
    bias: int | None = None

    def pixel(self, row: Any, column: Any, i: Any, j: Any) -> tuple[Any, Any]:
        """Where entry (i, j) of the window at (row, column) lies. It may be in the padding."""
        return (
            row * self.stride[0] + i - self.padding[0],
            column * self.stride[1] + j - self.padding[1],
        )

    def covering(self, y: int, x: int, maps: Shape) -> tuple[Any, ...]:
        """The rows and columns of the windows that hold a pixel, and its i and j in each."""
        i, j = np.indices(self.window)
        rows, off = np.divmod(y + self.padding[0] - i, self.stride[0])
        columns, aside = np.divmod(x + self.padding[1] - j, self.stride[1])
        held = (off == 0) & (aside == 0) & inside(rows, columns, maps)
        return tuple(part[held][::-1] for part in (rows, columns, i, j))


def inside(rows: Any, columns: Any, shape: Shape) -> Any:
    return (rows >= 0) & (rows < shape[-2]) & (columns >= 0) & (columns < shape[-1])


@lru_cache(maxsize=16)
def slidings(graph: Graph) -> Mapping[int, Sliding]:
    """Each by the node of its result."""
    if not any(node.op == "windows" for node in graph.nodes):
        return {}
    cores = (i for i, node in enumerate(graph.nodes) if node.op in ("matmul", "largest", "mean"))
    return {found.result: found for i in cores if (found := _sliding(graph, i))}


def _sliding(graph: Graph, core: int) -> Sliding | None:
    nodes, made = graph.nodes, graph.nodes[core]
    at = made.operands[0]
    while nodes[at].op in ("reshape", "transpose"):
        at = nodes[at].operands[0]
    if nodes[at].op != "windows":
        return None
    (source,), (window, stride), padding = nodes[at].operands, nodes[at].setting, (0, 0)
    if nodes[source].op == "assign" and nodes[source].group == nodes[at].group:
        padding = tuple(part[0] for part in nodes[source].setting[-2:])
        source = nodes[source].operands[1]
    if made.op != "matmul":
        return Sliding(made.op, source, core, core, window, stride, padding)
    filters, result, bias = made.operands[1], core, None
    while nodes[filters].op in ("reshape", "transpose") and len(nodes[filters].shape) != 4:
        filters = nodes[filters].operands[0]
    for i in range(core + 1, len(nodes)):
        if result in nodes[i].operands and f"{nodes[i].group}/".startswith(f"{made.group}/"):
            bias = nodes[i].operands[1] if nodes[i].op == "add" else bias
            result = i
    units = made.shape[-1]
    if nodes[filters].shape != (units, nodes[source].shape[-3], *window):
        return None
    if bias is not None and nodes[bias].shape != (units,):
        return None
    return Sliding(made.op, source, core, result, window, stride, padding, filters, bias)
