"""One unit of a network as a scalar graph, for one example, with the network's own numbers."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.autodiff.graph import Builder, Graph, Value
from backprop_tui.autodiff.sweeps import Sweep, reverse
from backprop_tui.networks.architecture import Architecture
from backprop_tui.networks.inspection import Inspection


@dataclass(frozen=True)
class Neuron:
    graph: Graph
    sweep: Sweep
    values: list[Value]
    """Of the sweep's graph."""
    upstream: float
    """The gradient that reaches the unit from the rest of the network."""
    others: int
    """How many of its weighted inputs are added up in the node `rest`."""

    def value(self, node: int) -> float:
        return float(self.values[node])

    def gradient(self, node: int) -> float:
        """For an input of the unit, this is the unit's contribution alone."""
        return self.upstream * float(self.values[self.sweep.derivatives[node]])

    def local(self, node: int, port: int) -> float | None:
        edges = (e for e in self.sweep.edges if (e.node, e.port) == (node, port))
        return next((float(self.values[e.local]) for e in edges if e.local is not None), None)

    @property
    def parameters(self) -> frozenset[int]:
        return frozenset(i for name, i in self.graph.inputs.items() if name[0] in "wb")


@lru_cache(maxsize=16)
def _circuit(signal: str, shown: tuple[int, ...], rest: bool, bend: str) -> tuple[Graph, Sweep]:
    builder = Builder()
    products = (builder.input(f"w{i + 1}") * builder.input(f"{signal}{i + 1}") for i in shown)
    total = next(products)
    for product in products:
        total = total + product
    if rest:
        total = total + builder.input("rest")
    total = (total + builder.input("b")).named("z")
    graph = builder.graph(total if bend == "none" else total.apply(bend).named("out"))
    return graph, reverse(graph)


@np.errstate(all="ignore")
def open_neuron(
    architecture: Architecture, seen: Inspection, layer: int, unit: int, most: int
) -> Neuron:
    """For the first example of `seen`. Of more than `most` inputs, the weightiest are drawn.

    Normalization mixes the units of a layer, so there the circuit ends at the weighted sum.
    """
    weights = seen.inputs[f"W{layer}"][:, unit]
    signals = seen.value(seen.output(layer - 1))[0]
    order = np.argsort(-np.abs(weights), kind="stable").tolist()
    shown, others = (order, []) if len(order) <= most else (order[: most - 1], order[most - 1 :])
    stage, signal = seen.stages[layer - 1], "h" if layer > 1 else "x"
    bends = stage.total == stage.normalized != stage.activation
    graph, sweep = _circuit(
        signal, tuple(sorted(shown)), bool(others), architecture.activation if bends else "none"
    )
    inputs = {"b": seen.inputs[f"b{layer}"][unit], "rest": weights[others] @ signals[others]}
    for i in shown:
        inputs |= {f"w{i + 1}": weights[i], f"{signal}{i + 1}": signals[i]}
    upstream = float(seen.gradient(stage.activation if bends else stage.total)[0, unit])
    return Neuron(graph, sweep, evaluate(sweep.graph, inputs), upstream, len(others))
