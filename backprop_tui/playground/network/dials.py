"""The editor's dials: settings of the model and the data."""

from typing import get_args

from backprop_tui.data.generated import picture_of
from backprop_tui.data.spec import Feature, Kind
from backprop_tui.playground.dials import Dial, dial, seed_dial, turn
from backprop_tui.playground.looking import switch
from backprop_tui.playground.network.layers import dataset
from backprop_tui.playground.network.preset import architecture, data_spec, model_spec
from backprop_tui.playground.state import Playground
from backprop_tui.playground.stepping import amount
from backprop_tui.scenario.networks import spec
from backprop_tui.text import count

_DEPTHS = (*range(9), 10, 12, 16, 20, 30, 50, 100)
_WIDTHS = (1, 2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 256, 512, 1000)
_FILTERS = (1, 2, 4, 6, 8, 12, 16, 24, 32, 48, 64)
_OF_FILTERS = ("filters", "window", "pooling", "anywhere")
_PENALTIES = (0, 1e-5, 1e-4, 3e-4, 0.001, 0.003, 0.01, 0.03, 0.1)


def _layer_dials(playground: Playground) -> list[Dial]:
    now = architecture(playground)
    hidden = list(now.widths[1:-1])
    chosen = max(1, min(playground.selection.layer - len(now.filters), len(hidden)))

    def stack(widths: list[int]) -> dict[str, object]:
        frozen = min(now.frozen, len(now.filters) + len(widths))
        return {"model.hidden": widths, "model.repeat": None, "model.frozen": frozen}

    def deepen(text: str) -> dict[str, object]:
        layers = amount(text, most=spec.MOST_LAYERS)
        return stack((hidden + (hidden[-1:] or [6]) * layers)[:layers])

    def widen(text: str) -> dict[str, object]:
        widths = [amount(word) for word in text.replace(",", " ").split()]
        return stack(widths * len(hidden) if len(widths) == 1 else widths)

    def widen_one(text: str) -> dict[str, object]:
        return stack([amount(text) if k == chosen else old for k, old in enumerate(hidden, 1)])

    about = f"How many {'dense ' if now.filters else ''}hidden layers there are."
    dials = [dial("layers", len(hidden), _DEPTHS, about, deepen)]
    if hidden:
        about = "Units in every hidden layer. Type 8,4,2 for different ones."
        dials.append(dial("width", max(hidden), _WIDTHS, about, widen))
    if len(hidden) > 1:
        about = (
            f"Units in layer {len(now.filters) + chosen} alone. Select another layer in the graph."
        )
        dials.append(dial("units", hidden[chosen - 1], _WIDTHS, about, widen_one))
    return dials


def _convolution_dials(playground: Playground) -> list[Dial]:
    now, model = architecture(playground), model_spec(playground)
    filters = list(now.filters)
    if not (filters or data_spec(playground).pictured):
        return []

    def stack(counts: list[int]) -> dict[str, object]:
        frozen = min(now.frozen, len(counts) + now.depth - 1)
        return {"model.filters": counts, "model.frozen": frozen}

    def deepen(text: str) -> dict[str, object]:
        layers = amount(text, most=spec.MOST_CONVOLUTIONS)
        return stack((filters + (filters[-1:] or [8]) * layers)[:layers])

    def widen(text: str) -> dict[str, object]:
        counts = [amount(word) for word in text.replace(",", " ").split()]
        if len(counts) == 1:
            counts = [max(1, counts[0] * old // filters[0]) for old in filters]
        return stack(counts)

    about = "Layers of filters, which slide over the picture. With 0 the network is dense."
    dials = [dial("convolutions", len(filters), range(5), about, deepen)]
    if not filters:
        return dials
    # fmt: off
    return [
        *dials,
        dial("filters", filters[0], _FILTERS,
             "In the first convolution. Later ones keep in step, or type 8,16.", widen),
        dial("model.window", model.window, (1, 3, 5, 7), "The side of each filter, in pixels."),
        dial("model.pooling", model.pooling, get_args(spec.Pooling),
             "Halves the maps, by one number for each 2×2 window."),
        dial("model.anywhere", model.anywhere, (False, True),
             "Keeps only the largest value of each last map, wherever it lies."),
    ]
    # fmt: on


def model_dials(playground: Playground) -> list[Dial]:
    model, now, settings = model_spec(playground), architecture(playground), playground.run.settings

    def borrow(text: str) -> dict[str, object]:
        on = switch(text, model.pretrained is not None)
        earlier = {"on": "shapes"} if on else None
        return {"model.pretrained": earlier, "model.frozen": on * (now.layers - 1)}

    # fmt: off
    pretrained = dial("pretrained", model.pretrained is not None, (False, True),
                      "The hidden layers learn shapes first, and freeze. The last is new.", borrow)
    return [
        *_convolution_dials(playground),
        *_layer_dials(playground),
        dial("model.activation", now.activation, get_args(spec.Activation),
             "The bend in each hidden unit."),
        dial("model.start", now.start, get_args(spec.Start),
             "The starting weights. xavier suits tanh, and he suits relu."),
        dial("model.normalization", now.normalization, get_args(spec.Normalization),
             "Rescales the sums, across a layer's units or across the batch."),
        *[pretrained] * (dataset(playground).image == (8, 8) and not now.filters),
        dial("model.frozen", now.frozen, range(min(now.layers, 30)),
             "So many layers, counted from the input, are not trained."),
        dial("model.dropout", now.dropout, (0, 0.1, 0.2, 0.3, 0.5, 0.7),
             "The share of the hidden units that each step silences."),
        dial("model.l1", now.l1, _PENALTIES, "A cost on each weight's size, which zeroes some."),
        dial("optimizer.weight_decay", settings.constants["weight_decay"], _PENALTIES,
             "Pulls every parameter toward zero."),
        dial("patience", settings.patience or 0, (0, 50, 100, 200, 500, 1000),
             "Early stopping: steps to wait for a better held-out loss. 0 is off.",
             lambda text: {"optimizer.patience": amount(text) or None}),
        dial("model.loss", now.loss, get_args(spec.Loss)[0 if now.classifies else 1 :],
             "What a wrong answer costs."),
    ]
    # fmt: on


def data_dials(playground: Playground) -> list[Dial]:
    problem, data = playground.problem, data_spec(playground)
    rows = problem.rows

    def feature(name: Feature, about: str) -> Dial:
        def changes(text: str) -> dict[str, object]:
            others = [feature for feature in data.features if feature != name]
            return {"data.features": others + [name] * switch(text, name in data.features)}

        return dial(name, name in data.features, (False, True), about, changes)

    def another(kind: str) -> dict[str, object]:
        """What suits only the old set is dropped, or the dial could not be turned past some."""
        changes: dict[str, object] = {"data.kind": kind, "model.loss": None}
        if picture_of(kind) != picture_of(data.kind or ""):
            keys = "data.features data.picture model.pretrained model.frozen"
            changes |= dict.fromkeys(keys.split())
        if not picture_of(kind):
            changes |= dict.fromkeys(f"model.{key}" for key in _OF_FILTERS)
        preset = playground.scenario.is_network
        return {key: x for key, x in changes.items() if preset or not key.startswith("model.")}

    # fmt: off
    generated = [
        dial("data", data.kind, get_args(Kind), "The generated set.", another),
        dial("data.size", data.size, (20, 40, 100, 200, 400, 1000, 2000, 5000),
             "Examples in all, held-out ones included."),
        dial("data.noise", data.noise, (0, 0.05, 0.1, 0.2, 0.3, 0.5, 0.8),
             "How far the examples stray."),
    ]
    features = [] if data.pictured else [
        feature("squares", "Adds each input's square as an input."),
        feature("product", "Adds the product of each pair of inputs."),
        feature("sines", "Adds the sine of three times each input."),
    ]
    held_out = data.share_held_out if problem.held_out else data.held_out or 0
    return [
        *(generated if data.kind else []),
        dial("data.held_out", held_out, (0, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95),
             "The share of the examples that training never sees."),
        dial("data.batch", problem.batch, [*(2**k for k in range(12) if 2**k < rows), rows],
             f"Examples in each step, of the {rows:,} that train."),
        *features,
        seed_dial(playground),
    ]
    # fmt: on


def adjust(playground: Playground, text: str) -> None:
    """`adjust layers 3`, `adjust activation relu`."""
    before, preset = playground.problem, playground.scenario.is_network
    turn(playground, [*(model_dials(playground) if preset else ()), *data_dials(playground)], text)
    if preset and playground.problem is not before:
        outline = architecture(playground).outline
        size = count(len(playground.problem.start), "parameter")
        playground.message = f"A new run: {outline}, with {size} to train."
