"""A `[model]` table as a program: any convolutions, and a stack of dense layers."""

from dataclasses import dataclass
from itertools import pairwise

from backprop_tui.data.dataset import Dataset
from backprop_tui.data.spec import Data
from backprop_tui.errors import InputError
from backprop_tui.scenario.networks.convolutions import Convolutions, convolutions_of
from backprop_tui.scenario.networks.spec import Activation, Loss, Model, Normalization, Start

_XAVIER = "sqrt(2/(inputs + {outputs}))"
_SIZES = {
    "xavier": _XAVIER,
    "he": "sqrt(2/inputs)",
    "small": f"{_XAVIER}/10",
    "large": f"{_XAVIER}*50",
}
_WRITTEN_OUT = 3
"""More hidden layers than this become a loop."""


@dataclass(frozen=True)
class Architecture:
    """A `[model]` with its defaults filled in. Dense layer k, from 1, has Wk and bk."""

    widths: tuple[int, ...]
    """The inputs of the first dense layer, each hidden one, and the outputs."""
    activation: Activation = "tanh"
    loss: Loss = "squared_error"
    classifies: bool = False
    normalization: Normalization = "none"
    dropout: float = 0.0
    l1: float = 0.0
    frozen: int = 0
    start: Start = "xavier"
    convolutions: Convolutions | None = None

    @property
    def filters(self) -> tuple[int, ...]:
        return self.convolutions.filters if self.convolutions else ()

    @property
    def layers(self) -> int:
        """The convolutions and the dense layers."""
        return len(self.filters) + self.depth

    @property
    def depth(self) -> int:
        """The number of dense layers: the hidden ones and the last."""
        return len(self.widths) - 1

    @property
    def size(self) -> int:
        """The number of parameters, frozen ones included."""
        scalings = 0 if self.normalization == "none" else 2 * sum(self.widths[1:-1])
        dense = scalings + sum((inputs + 1) * units for inputs, units in pairwise(self.widths))
        return dense + (self.convolutions.size if self.convolutions else 0)

    def names(self, layers: int) -> list[str]:
        """The parameters of so many hidden layers, counted from the input."""
        kinds = ("W", "b") if self.normalization == "none" else ("W", "b", "gain", "shift")
        early = min(layers, len(self.filters))
        names = [f"{kind}{layer}" for layer in range(1, early + 1) for kind in "Kc"]
        return names + [f"{kind}{k}" for k in range(1, layers - early + 1) for kind in kinds]

    @property
    def outline(self) -> str:
        """`2-8-8-1 tanh`, or `2-8×20-1 relu` for twenty layers of eight."""
        inputs, *hidden, outputs = self.widths
        middle = list(map(str, hidden))
        if len(hidden) > 3 and len(set(hidden)) == 1:
            middle = [f"{hidden[0]}×{len(hidden)}"]
        elif len(hidden) > 6:
            middle[3:-2] = ["…"]
        activation = "linear" if self.activation == "none" or self.layers == 1 else self.activation
        dense = f"{'-'.join([str(inputs), *middle, str(outputs)])} {activation}"
        if not self.convolutions:
            return dense
        filters, side = " and ".join(map(str, self.filters)), self.convolutions.window
        return (
            f"{filters} {'filter' if filters == '1' else 'filters'} of {side}×{side}, then {dense}"
        )


def suited_start(activation: str) -> Start:
    """The start that keeps sizes level: He's makes up for the half that a ReLU cuts off."""
    return "he" if activation in ("relu", "leaky_relu", "gelu") else "xavier"


def architecture_of(model: Model, dataset: Dataset, data: Data) -> Architecture:
    """With the defaults that suit the user's own table, pictures, or points in the plane."""
    copies = dataset.outputs > 1 and not dataset.classes
    convolutions = convolutions_of(model, dataset.image, data.pictured and not copies)
    if convolutions and data.features:
        raise InputError("data.features: a convolution takes the pixels alone. Leave them out.")
    own = not data.kind or data.pictured or bool(convolutions)
    usual = (64, 16, 64) if copies else (64,) if own else (8, 8)
    hidden = usual if model.hidden is None else model.hidden
    inputs = convolutions.features if convolutions else len(dataset.inputs)
    if model.loss == "cross_entropy" and not dataset.classes:
        raise InputError("model.loss: cross_entropy is for classes. Use squared_error for numbers.")
    activation = model.activation or ("relu" if own else "tanh")
    return Architecture(
        widths=(inputs, *hidden * model.repeat, dataset.outputs),
        activation=activation,
        loss=model.loss or ("cross_entropy" if dataset.classes else "squared_error"),
        classifies=bool(dataset.classes),
        normalization=model.normalization,
        dropout=model.dropout,
        l1=model.l1,
        frozen=model.frozen,
        start=model.start or suited_start(activation),
        convolutions=convolutions,
    )


def program(architecture: Architecture) -> str:
    """The network in the formula language, from the inputs `X` and the target `y` to its loss."""
    blocks, convolved = [_layer(architecture)], []
    if early := architecture.convolutions:
        window = f"{early.window}, {early.window}"
        start = _start(architecture, f"filters, channels, {window}", f"filters*{early.window**2}")
        blocks.insert(0, early.definition(*start, bool(architecture.l1)))
        convolved = early.lines(architecture.activation)
    if architecture.normalization != "none" and architecture.depth > 1:
        blocks.append(_normalization(architecture))
    blocks.append([*convolved, *_stack(architecture), *_loss(architecture)])
    if architecture.l1:
        blocks.insert(0, ["weights = []"])
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"


def _start(architecture: Architecture, shape: str, outputs: str) -> tuple[list[str], str]:
    """Any line that sizes the starting weights, and those weights."""
    if architecture.start in _SIZES:
        size = _SIZES[architecture.start].format(outputs=outputs)
        return [f"    size = {size}"], f"size*randn({shape})"
    return [], f"ones({shape})/inputs" if architecture.start == "equal" else f"zeros({shape})"


def _layer(architecture: Architecture) -> list[str]:
    # A parameter is numbered only if it is made more than once, so a lone one is named in full.
    weight, bias = ("W", "b") if architecture.depth > 1 else ("W1", "b1")
    sizing, start = _start(architecture, "inputs, units", "units")
    lines = [
        "def layer(h, units):",
        "    inputs = h.shape[1]",
        *sizing,
        f"    {weight} = param({start})",
        f"    {bias} = param(zeros(units))",
    ]
    if architecture.l1:
        lines.append(f"    weights.append({weight})")
    return [*lines, f"    z = h @ {weight} + {bias}", "    return z"]


def _normalization(architecture: Architecture) -> list[str]:
    gain, shift = ("gain", "shift") if architecture.depth > 2 else ("gain1", "shift1")
    return [
        "def normalize(z):",
        f"    {gain} = param(ones(z.shape[1]))",
        f"    {shift} = param(zeros(z.shape[1]))",
        f"    return {architecture.normalization}_norm(z, {gain}, {shift})",
    ]


def _hidden(architecture: Architecture, source: str, units: object) -> str:
    value = f"layer({source}, {units})"
    if architecture.normalization != "none":
        value = f"normalize({value})"
    if architecture.activation != "none":
        value = f"{architecture.activation}({value})"
    return f"dropout({value}, {architecture.dropout!r})" if architecture.dropout else value


def _stack(architecture: Architecture) -> list[str]:
    _, *hidden, outputs = architecture.widths
    first = "features" if architecture.convolutions else "X"
    if len(hidden) <= _WRITTEN_OUT:
        names = [first, *(f"h{k}" for k in range(1, len(hidden) + 1))]
        lines = [
            f"{name} = {_hidden(architecture, source, units)}"
            for (source, name), units in zip(pairwise(names), hidden, strict=True)
        ]
        return [*lines, f"output = layer({names[-1]}, {outputs})"]
    period = next(n for n in range(1, len(hidden) + 1) if hidden[:n] * (len(hidden) // n) == hidden)
    if period <= _WRITTEN_OUT:
        head = f"for k in range(1, {len(hidden) // period + 1}):"  # so that hₖ goes with Wk
        widths = list(map(str, hidden[:period]))
    else:
        head, widths = f"for units in {hidden}:", ["units"]
    body = [f"    h = {_hidden(architecture, 'h', units)}" for units in widths]
    return [f"h = {first}", head, *body, f"output = layer(h, {outputs})"]


def _loss(architecture: Architecture) -> list[str]:
    many, guesses = architecture.widths[-1] > 1, "output"
    if architecture.classifies:
        guesses = "softmax(output)" if many else "sigmoid(output)"
    losses = {
        "cross_entropy": f"{'softmax_cross_entropy' if many else 'cross_entropy'}(output, y)",
        "squared_error": f"({guesses} - y)^2",
        "absolute_error": f"abs({guesses} - y)",
    }
    error = f"mean({losses[architecture.loss]})"
    if not architecture.l1:
        return [f"loss = {error}"]
    trained = f"weights[{architecture.frozen}:]" if architecture.frozen else "weights"
    return [
        f"data_loss = {error}",
        f"penalty = sum([sum(abs(W)) for W in {trained}])",
        f"loss = data_loss + {architecture.l1!r}*penalty",
    ]
