"""What each layer shows at the present step of the walk: values forward, and gradients back."""

from typing import NamedTuple

from backprop_tui.autodiff.graph import Array, Value
from backprop_tui.playground.network.layers import chosen_layer, signals
from backprop_tui.playground.state import Playground
from backprop_tui.playground.walking import moment


def selected_in(playground: Playground, layer: int) -> int | None:
    """The selected unit, if it is one of `layer`."""
    return playground.selection.unit if chosen_layer(playground) == layer else None


class Shown(NamedTuple):
    """One array of the picture."""

    name: str
    array: Array | None
    """None until the walk has reached it."""
    active: bool = False


class Progress:
    def __init__(self, playground: Playground) -> None:
        self.now, self.seen = moment(playground), signals(playground)
        self.network, self.flow = self.seen.network, self.now.flow
        self.backward = playground.direction == "backward"
        self.sign = "∂" if self.flow.route.by is None else "d"
        self.at: int | None = None
        """The node that has just been computed, or that a derivative has just arrived at."""
        if self.now.wire:
            self.at = self.now.wire.target
        elif self.now.node is not None:
            self.at = self.flow.folded.results[self.now.node][-1]
        elif self.now.act == "seed":
            self.at = self.flow.route.seed

    @property
    def layer(self) -> int | None:
        """The one that the walk is in, or has last left going forward."""
        if self.at is None:
            return 0 if self.now.act == "forward" else None
        layers, inputs = self.network.layers, self.network.graph.inputs
        for k, layer in enumerate(layers, 1):
            if self.at in (inputs[layer.weight], inputs.get(layer.bias or "")):
                return k
        return sum(layer.product <= self.at for layer in layers)

    def _computed(self, node: int) -> bool:
        return self.now.computed(self.flow.folded.shown_as[node])

    def _derivative(self, node: int) -> Value | None:
        found = self.flow.so_far(node, self.now.done)
        return found[0] if found else None

    def _name(self, node: int, number: int) -> str:
        """The program's own, if it has one there."""
        named = self.network.graph.nodes[node].name or node == self.at
        return self.flow.numbers.labels[node] if named else f"h{number}"

    def signals(self, number: int) -> Shown:
        """What a layer hands on; or a step on the way to that, while the walk is at it."""
        node = self.network.output(number)
        return self.between(self.network.layer(number).product if number else node, node, number)

    def between(self, first: int, node: int, number: int) -> Shown:
        """The same for the part of a layer that begins at `first` and ends at `node`."""
        network = self.network
        inside = self.at is not None and first <= self.at <= node
        if inside and number and self.at in network.layer(number).steps:
            node = self.at
        name = self._name(node, number)
        if not self.backward:
            known = self._computed(node)
            active = inside or (not number and self.layer == 0)
            return Shown(name, self.seen.value(node) if known else None, active)
        # The data lie off the route, as nothing trains them.
        if not number and not self.now.act and self.flow.numbers.reached(network.output(1)):
            return Shown(self.sign + name, self.seen.gradient(node))
        found = self._derivative(node)
        array = None if found is None else network.by_rows(node, found)
        return Shown(self.sign + name, array, node == self.at)

    def weights(self, number: int) -> Shown:
        """The weights; or their gradient, except while the walk sends a gradient through them."""
        layer, wire = self.network.layer(number), self.now.wire
        node, name = self.network.graph.inputs[layer.weight], layer.weight + "ᵀ" * layer.transposed
        passing = bool(wire and wire.source == layer.product and wire.target == layer.source)
        if not self.backward or self.flow.route.by or passing:
            active = passing or (self.at == layer.product and self.now.act == "forward")
            return Shown(name, layer.matrix(self.seen.inputs[layer.weight]), active)
        found = self._derivative(node)
        return Shown(f"∂{name}", None if found is None else layer.matrix(found), node == self.at)

    def loss(self) -> Shown:
        node = self.network.graph.output
        name, active = self.flow.numbers.labels[node], node == self.at
        if self.backward:
            return Shown(self.sign + name, self._derivative(node), active)
        return Shown(name, self.flow.numbers.value(node) if self._computed(node) else None, active)
