"""A stack of dense layers: its starting weights, and its graph for a number of rows."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Array, Builder, Graph, Shape, Term
from backprop_tui.networks import layers
from backprop_tui.networks.spec import Activation, Loss, Normalization, Start


@dataclass(frozen=True)
class Architecture:
    """All that a network's graph depends on. Layers count from 1, and layer k has Wk and bk."""

    widths: tuple[int, ...]
    """The inputs, each hidden layer, and the outputs."""
    activation: Activation = "tanh"
    loss: Loss = "squared_error"
    classifies: bool = False
    normalization: Normalization = "none"
    dropout: float = 0.0
    l1: float = 0.0
    frozen: int = 0

    @property
    def depth(self) -> int:
        """The number of layers with weights: the hidden ones and the last."""
        return len(self.widths) - 1

    @property
    def suited_start(self) -> Start:
        """The start that keeps sizes level: He's makes up for the half that a ReLU cuts off."""
        return "he" if self.activation in ("relu", "leaky_relu", "gelu") else "xavier"

    def shapes(self, layer: int) -> dict[str, Shape]:
        """The arrays of one layer."""
        inputs, units = self.widths[layer - 1 : layer + 1]
        shapes: dict[str, Shape] = {f"W{layer}": (inputs, units), f"b{layer}": (units,)}
        if self.normalization != "none" and layer < self.depth:
            shapes |= {f"gain{layer}": (units,), f"shift{layer}": (units,)}
        return shapes

    def names(self, first: int, last: int) -> list[str]:
        return [name for layer in range(first, last + 1) for name in self.shapes(layer)]

    @property
    def size(self) -> int:
        """The number of parameters, frozen ones included."""
        every = (self.shapes(layer).values() for layer in range(1, self.depth + 1))
        return sum(math.prod(shape) for shapes in every for shape in shapes)


def starting_weights(architecture: Architecture, start: Start, seed: int) -> dict[str, Array]:
    """Biases start at 0. Each layer has its own random numbers, which outlast edits to others."""
    arrays: dict[str, Array] = {}
    for layer, (inputs, units) in enumerate(pairwise(architecture.widths), 1):
        for name, shape in architecture.shapes(layer).items():
            arrays[name] = np.ones(shape) if name.startswith("gain") else np.zeros(shape)
        xavier = math.sqrt(2 / (inputs + units))
        he = math.sqrt(2 / inputs)
        sizes = {"xavier": xavier, "he": he, "small": xavier / 10, "large": xavier * 50}
        if start in sizes:
            random = np.random.default_rng([seed, 2, layer])
            arrays[f"W{layer}"] = random.normal(0, sizes[start], (units, inputs)).T.copy()
        elif start == "equal":
            arrays[f"W{layer}"] += 1 / inputs
    return arrays


class Stage(NamedTuple):
    """The nodes of one layer. A step that the layer lacks has the node of the step before it."""

    total: int
    """inputs @ weights + biases."""
    normalized: int
    activation: int
    output: int
    """After dropout."""
    moments: tuple[int, ...]
    """The mean and the variance that normalization uses."""


class Wiring(NamedTuple):
    graph: Graph
    """From `x`, `y` and the arrays, to the loss with its penalty."""
    stages: tuple[Stage, ...]
    error: int
    """The loss without its penalty."""


@lru_cache(maxsize=32)
def wire(architecture: Architecture, rows: int, dropping: bool, settled: bool) -> Wiring:
    """The graph for so many rows.

    With `dropping`, hidden layer k is multiplied by the input `maskk`. With `settled`, batch
    normalization takes the inputs `meank` and `variancek` in place of the batch's own.
    """
    builder = Builder()
    signal = builder.input("x", (rows, architecture.widths[0]))
    y = builder.input("y", (rows, architecture.widths[-1]))
    stages, weights = [], []
    for layer in range(1, architecture.depth + 1):
        hidden, units = layer < architecture.depth, architecture.widths[layer]
        with builder.group(f"layer {layer}"):
            shapes = architecture.shapes(layer)
            weight, bias, *scaling = (builder.input(*item) for item in shapes.items())
            total = normalized = layers.dense(signal, weight, bias)
            moments: tuple[int, ...] = ()
            if scaling:
                if settled and architecture.normalization == "batch":
                    mean = builder.input(f"mean{layer}", (1, units))
                    variance = builder.input(f"variance{layer}", (1, units))
                else:
                    across = 0 if architecture.normalization == "batch" else 1
                    mean, variance = layers.moments(total, across)
                moments = mean.index, variance.index
                normalized = layers.normalize(total, mean, variance, scaling[0], scaling[1])
            bends = hidden and architecture.activation != "none"
            signal = activation = normalized.apply(architecture.activation) if bends else normalized
            if hidden and dropping:
                signal = activation * builder.input(f"mask{layer}", (rows, units))
        weights.append(weight)
        stages.append(Stage(total.index, normalized.index, activation.index, signal.index, moments))
    with builder.group("loss"):
        loss = error = _error(architecture, signal, y)
        for weight in weights[architecture.frozen :] if architecture.l1 else ():
            loss = loss + architecture.l1 * weight.apply("abs").sum()
    return Wiring(builder.graph(loss), tuple(stages), error.index)


def _error(architecture: Architecture, scores: Term, y: Term) -> Term:
    many = architecture.widths[-1] > 1
    if architecture.loss == "cross_entropy":
        return (layers.cross_entropy if many else layers.binary_cross_entropy)(scores, y)
    guesses = scores
    if architecture.classifies:
        guesses = layers.softmax(scores) if many else scores.apply("sigmoid")
    if architecture.loss == "absolute_error":
        return (guesses - y).apply("abs").mean()
    return layers.squared_error(guesses, y)
