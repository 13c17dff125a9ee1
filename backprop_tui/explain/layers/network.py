"""A network's layers, as nodes of its graph."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from backprop_tui.autodiff.graph import Array, Graph, Shape, Value


@dataclass(frozen=True)
class Layer:
    """A product with a parameter, and all that is done to it before it is handed on."""

    weight: str
    transposed: bool
    """Whether that parameter has a row for each unit, and not for each input."""
    inputs: int
    units: int
    source: int
    product: int
    total: int
    """With the bias. A step that the layer lacks has the node of the step before it."""
    activated: int
    output: int
    steps: tuple[int, ...]
    """The result of each step, from the product to the output."""
    bias: str | None = None
    normalization: str = "none"
    activation: str = "none"
    """An operation's name, however it was written; or `other`."""
    before_activation: int = -1
    skips: bool = False
    """Whether an earlier value is added to it: a residual path."""
    window: Shape = ()
    """Of a convolution. Its units are its filters, and its inputs are those of one window."""
    pooled: tuple[int, int] | None = None
    """The nodes before and after its pooling."""

    def matrix(self, values: Value) -> Array:
        """The weights or their gradient, with a row for each input."""
        if self.window:
            return np.reshape(values, (self.units, -1)).T
        return np.asarray(values).T if self.transposed else np.asarray(values)


@dataclass(frozen=True, eq=False)
class Network:
    """Layers count from 1, and layer 0 is the inputs."""

    graph: Graph
    layers: tuple[Layer, ...]
    by_columns: frozenset[int]
    """The layers' nodes that have a column for each example, and not a row."""
    masks: frozenset[int]
    """The inputs that dropout multiplies by."""
    stacked: bool
    """Whether the layers are one stack: the first takes the inputs, and each feeds the next."""
    linear: bool
    """Whether what it answers is a linear function of the inputs, plus a constant."""
    answer_shape: Shape
    """That of its `output`, if that answers the target from each example's inputs alone."""

    @property
    def depth(self) -> int:
        return len(self.layers)

    @property
    def hidden(self) -> range:
        return range(1, self.depth)

    @cached_property
    def convolutions(self) -> list[int]:
        """The numbers of the layers that have filters."""
        return [k for k, layer in enumerate(self.layers, 1) if layer.window]

    @cached_property
    def widths(self) -> tuple[int, ...]:
        """A convolution's is the number of its maps, and that of pictures is their channels."""
        inputs = self.layers[0].inputs // math.prod(self.layers[0].window) if self.layers else 0
        return inputs, *(layer.units for layer in self.layers)

    @cached_property
    def chained(self) -> bool:
        """Whether nothing lies between one layer's activation and the next one's product."""
        return (self.stacked and not self.convolutions) and all(
            not x.skips and origin(self.graph, x.source) == origin(self.graph, self.output(k))
            for k, x in enumerate(self.layers)
        )

    @cached_property
    def plain(self) -> bool:
        """Whether, after training, each layer is its product and its bias and nothing more."""
        nodes, masks = self.graph.nodes, self.masks
        return all(
            x.output == x.total
            or (x.total in (uses := nodes[x.output].operands) and not masks.isdisjoint(uses))
            for x in self.layers
        )

    def layer(self, number: int) -> Layer:
        return self.layers[number - 1]

    def output(self, number: int) -> int:
        """The node of what a layer hands on."""
        return self.layer(number).output if number else self.graph.inputs["X"]

    def by_rows(self, node: int, values: Value) -> Array:
        """The value or the gradient of one of the layers' nodes, with a row for each example."""
        rows = np.asarray(values).T if node in self.by_columns else np.asarray(values)
        return rows.reshape(len(rows), -1) if rows.ndim > 2 else rows


def origin(graph: Graph, node: int, masks: frozenset[int] = frozenset()) -> int:
    """What `node` is, but for transposes, and for dropout by `masks`."""
    while graph.nodes[node].op in ("transpose", "copy") or masks & {*graph.nodes[node].operands}:
        node = graph.nodes[node].operands[0]
    return node
