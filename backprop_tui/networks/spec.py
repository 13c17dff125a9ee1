"""A scenario's `[data]` and `[model]` tables. Importing this loads no network code."""

from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

from backprop_tui.errors import InputError

MOST_PARAMETERS = 2_000_000
MOST_LAYERS = 1_000
MOST_ROWS = 100_000
"""Of a generated set. A table may have more."""

Kind: TypeAlias = Literal[
    "xor", "circle", "moons", "blobs", "spiral", "wave", "steps", "shapes", "worn"
]
Feature: TypeAlias = Literal["squares", "product", "sines"]
Activation: TypeAlias = Literal["tanh", "sigmoid", "relu", "leaky_relu", "gelu", "none"]
Start: TypeAlias = Literal["xavier", "he", "small", "large", "equal", "zero"]
Normalization: TypeAlias = Literal["none", "layer", "batch"]
Loss: TypeAlias = Literal["cross_entropy", "squared_error", "absolute_error"]


class Data(Struct, frozen=True, omit_defaults=True):
    """Where the rows come from, and how they are served."""

    file: str | None = None
    columns: dict[str, list[float]] = {}
    """A small table, written into the scenario."""
    batch: Annotated[int, Meta(ge=0)] | None = None
    """Rows in each step; 0 for all of them."""
    target: str | None = None
    task: Literal["classes", "numbers"] | None = None
    """What the target holds, where its values would suggest the other."""
    ignore: tuple[str, ...] = ()
    """Columns that are no inputs."""
    kind: Kind | None = None
    """A generated set, in place of a table."""
    size: Annotated[int, Meta(ge=4, le=MOST_ROWS)] = 400
    noise: Annotated[float, Meta(ge=0, le=10)] = 0.1
    held_out: Annotated[float, Meta(ge=0, le=0.99)] = 0.25
    """The share of the rows that training never sees."""
    features: tuple[Feature, ...] = ()
    """Inputs that are computed from the given ones, and added to them."""


class Pretraining(Struct, frozen=True, omit_defaults=True):
    """The hidden layers first learn another generated set. Only the last layer is then new."""

    on: Kind
    size: Annotated[int, Meta(ge=4, le=10_000)] = 2000
    noise: Annotated[float, Meta(ge=0, le=10)] = 0.3
    steps: Annotated[int, Meta(ge=0, le=5_000)] = 1500


class Model(Struct, frozen=True, omit_defaults=True):
    """A stack of dense layers. None stands for a default that suits the data."""

    hidden: tuple[Annotated[int, Meta(ge=1, le=MOST_PARAMETERS)], ...] | None = None
    """The width of each hidden layer."""
    repeat: Annotated[int, Meta(ge=1, le=MOST_LAYERS)] = 1
    """How many times over `hidden` is stacked."""
    activation: Activation | None = None
    start: Start | None = None
    normalization: Normalization = "none"
    dropout: Annotated[float, Meta(ge=0, le=0.95)] = 0.0
    l1: Annotated[float, Meta(ge=0, le=1e6)] = 0.0
    """The loss gains this times the sum of the weights' sizes."""
    loss: Loss | None = None
    frozen: Annotated[int, Meta(ge=0)] = 0
    """So many layers, counted from the input, are not trained."""
    pretrained: Pretraining | None = None

    def __post_init__(self) -> None:
        layers = len(self.hidden or ()) * self.repeat
        if layers > MOST_LAYERS:
            raise InputError(f"{layers:,} hidden layers are past the limit of {MOST_LAYERS:,}.")
