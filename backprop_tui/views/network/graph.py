"""The graph pane of a network: its layers, or one of its units opened as a circuit."""

from backprop_tui.explain.layers.neuron import open_neuron, shown_activation
from backprop_tui.playground.network.layers import (
    chosen_layer,
    dataset,
    example,
    network,
    opened,
    signals,
    survey,
)
from backprop_tui.playground.state import Playground
from backprop_tui.text import count, number
from backprop_tui.training.scores import size_of
from backprop_tui.views.canvas import Canvas, Span
from backprop_tui.views.circuit import Marks, draw_circuit
from backprop_tui.views.network.columns import rows_needed
from backprop_tui.views.network.layers import draw_layers, unit_at
from backprop_tui.views.palette import Ink, Palette
from backprop_tui.views.pictures.stages import draw_stages, stage_at
from backprop_tui.views.view import View


def _draw(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    if not opened(playground):
        draw = draw_stages if network(playground).convolutions else draw_layers
        return draw(playground, width, height, palette)
    layer, most = chosen_layer(playground), max(2, min((width - 22) // 18, height // 3))
    neuron = open_neuron(signals(playground), layer, playground.selection.unit or 0, most)
    shared = network(playground).widths[layer] > 1 or network(playground).layer(layer).skips

    def gradient(node: int) -> tuple[float, bool]:
        """The other units of the layer add to the gradient of each input."""
        return neuron.gradient(node), shared and neuron.graph.nodes[node].name[:1] in ("x", "h")

    backward = playground.direction == "backward"
    marks = Marks(
        neuron.value, gradient if backward else None, neuron.local if backward else None,
        neuron.parameters,
    )  # fmt: skip
    return draw_circuit(neuron.graph, marks, width, height, palette)


def _height(playground: Playground, width: int, most: int) -> int:
    """Room for a unit's circuit too, so that the other panes hold still when one is opened."""
    if network(playground).convolutions:
        return min(most, max(11, (dataset(playground).image or (0,))[0] + 2))
    return max(min(most, 11), rows_needed(network(playground).widths, most))


def _title(playground: Playground) -> str:
    row, way = example(playground), playground.direction
    title = "forward mode" if playground.selection.forward_mode else way
    if row is None:
        return f"{title}, 1 of the batch" if network(playground).convolutions else title
    return f"{title}, example {row + 1:,}"


def _advice(playground: Playground, place: int, unit: int) -> str:
    if not place:
        return "Its gradient says how the loss would change with the data. Nothing trains it."
    layer = signals(playground).network.layer(place)
    if opened(playground):
        more = "The gradient of its output comes from the later layers."
        if playground.direction == "forward":
            more = "A unit is a small formula. b shows its gradients."
        elif layer.normalization != "none" and shown_activation(layer) == "none":
            more = "It is shown up to its sum z, which is normalized next."
        return f"{more} i closes it."
    if survey(playground).dead(place)[unit]:
        seen = survey(playground)
        some = len(seen.train) < len(seen.data.train)
        none = f"None of {len(seen.train):,} examples" if some else "No example"
        return f"{none} activates it: it is dead, and no gradient passes. i opens it."
    text = f"It weighs {count(layer.inputs, 'input')}{' in every window' if layer.window else ''}"
    if layer.bias:
        text += f", and adds a bias of {number(survey(playground).biases(place)[unit])}"
    return f"{text}. i opens {'the sum of one window' if layer.window else 'it as a circuit'}."


def _words(playground: Playground) -> list[Span]:
    unit, layer = playground.selection.unit, chosen_layer(playground)
    if unit is None or playground.predicting:
        return []
    seen = signals(playground)
    node, sliding = seen.network.output(layer), max(1, layer) in seen.network.convolutions
    values, gradients = (
        x.reshape(seen.rows, seen.network.widths[layer], -1)[:, unit].ravel()
        for x in (seen.value(node), seen.gradient(node))
    )
    name = f"{'Filter' if sliding else 'Unit'} {unit + 1:,} of layer {layer}"
    if not layer:
        name = "The picture" if sliding else f"Input {dataset(playground).inputs[unit]}"
    if len(values) > 1:
        numbers = f"typical value {number(size_of(values))}, gradient {number(size_of(gradients))}"
    else:
        numbers = f"value {number(values[0])}, gradient {number(gradients[0])}"
    return [(f"{name}: {numbers}", Ink.STRONG), "\n", _advice(playground, layer, unit)]


def _click(playground: Playground, x: int, y: int, w: int, h: int, _: Palette) -> str | None:
    at = stage_at if network(playground).convolutions else unit_at
    return None if opened(playground) else at(playground, x, y, w, h)


LAYERS = View(
    "layers", "graph", _title,
    "The network by layers, with each array's shape. A unit's strip has a cell for each of the "
    "batch's first examples, blue if positive and orange if negative. Under a layer is its typical "
    "size (root mean square). w follows one example instead, and the backward view shows "
    "gradients ∂. The strongest weights are drawn as wires. Past eight units they are a picture, "
    "with a row for each unit on its left. A convolutional network is drawn for one picture, with "
    "as many of each layer's maps as fit. Arrows select a unit, and i opens it.",
    _draw, lambda playground: network(playground).stacked,
    arrow=lambda playground, way: f"select {way}", click=_click, height=_height, words=_words,
)  # fmt: skip
