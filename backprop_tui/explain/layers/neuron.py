"""One unit of a network as a scalar graph, for one example, with the network's own numbers."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from backprop_tui.autodiff.graph import Builder, Graph
from backprop_tui.explain.layers.network import Layer
from backprop_tui.explain.layers.survey import Signals
from backprop_tui.explain.passes import Pass, route


@dataclass(frozen=True)
class Neuron:
    numbers: Pass
    upstream: float
    """The gradient that reaches the unit from the rest of the network."""

    @property
    def graph(self) -> Graph:
        return self.numbers.graph

    def value(self, node: int) -> float:
        return float(self.numbers.value(node))

    def gradient(self, node: int) -> float:
        """For an input of the unit, this is the unit's contribution alone."""
        return self.upstream * float(self.numbers.derivative(node))

    def local(self, node: int, port: int) -> float | None:
        edges = (e for e in self.numbers.route.edges if (e.node, e.port) == (node, port))
        return next((self.value(e.local) for e in edges if e.local is not None), None)

    @property
    def parameters(self) -> frozenset[int]:
        return frozenset(i for name, i in self.graph.inputs.items() if name[0] in "wb")


@lru_cache(maxsize=16)
def _circuit(signal: str, shown: tuple[int, ...], rest: bool, bias: bool, activation: str) -> Graph:
    builder = Builder()
    products = (builder.input(f"w{i + 1}") * builder.input(f"{signal}{i + 1}") for i in shown)
    total = next(products)
    for product in products:
        total = total + product
    if rest:
        total = total + builder.input("rest")
    total = (total + builder.input("b") if bias else total).named("z")
    return builder.graph(total if activation == "none" else total.apply(activation).named("out"))


def shown_activation(layer: Layer) -> str:
    """That of a unit's circuit. Any other step, such as normalization, ends it at the sum."""
    next_ = layer.before_activation == layer.total and layer.activation != "other"
    return layer.activation if next_ else "none"


@np.errstate(all="ignore")
def open_neuron(seen: Signals, number: int, unit: int, most: int) -> Neuron:
    """For the first example of `seen`. Of more than `most` inputs, the weightiest are drawn."""
    layer, signal = seen.network.layer(number), "h" if number > 1 else "x"
    weights, signals = layer.matrix(seen.inputs[layer.weight])[:, unit], seen.value(layer.source)[0]
    order = np.argsort(-np.abs(weights), kind="stable").tolist()
    shown, others = (order, []) if len(order) <= most else (order[: most - 1], order[most - 1 :])
    activation = shown_activation(layer)
    graph = _circuit(signal, tuple(sorted(shown)), bool(others), bool(layer.bias), activation)
    inputs = {"rest": weights[others] @ signals[others]}
    if layer.bias:
        inputs["b"] = np.ravel(seen.inputs[layer.bias])[unit]
    for i in shown:
        inputs |= {f"w{i + 1}": weights[i], f"{signal}{i + 1}": signals[i]}
    upstream = seen.gradient(layer.total if activation == "none" else layer.activated)[0, unit]
    return Neuron(Pass(route(graph), inputs), float(upstream))
