"""A scenario's `[model]` table. Importing this loads no network code."""

from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

from backprop_tui.data.spec import Kind
from backprop_tui.errors import InputError

MOST_PARAMETERS = 2_000_000
MOST_LAYERS = 1_000
MOST_CONVOLUTIONS = 12

Activation: TypeAlias = Literal["tanh", "sigmoid", "relu", "leaky_relu", "gelu", "none"]
Start: TypeAlias = Literal["xavier", "he", "small", "large", "equal", "zero"]
Normalization: TypeAlias = Literal["none", "layer", "batch"]
Pooling: TypeAlias = Literal["max", "average", "none"]
Loss: TypeAlias = Literal["cross_entropy", "squared_error", "absolute_error"]


class Pretraining(Struct, frozen=True, omit_defaults=True):
    """The hidden layers first learn another generated set. Only the last layer is then new."""

    on: Kind
    size: Annotated[int, Meta(ge=4, le=10_000)] = 2000
    noise: Annotated[float, Meta(ge=0, le=10)] = 0.3
    steps: Annotated[int, Meta(ge=0, le=5_000)] = 1500


class Model(Struct, frozen=True, omit_defaults=True):
    """Any convolutions, then dense layers. None stands for a default that suits the data."""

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
    filters: tuple[Annotated[int, Meta(ge=1, le=512)], ...] | None = None
    """How many each convolution has."""
    window: Literal[1, 3, 5, 7, 9, 11] = 3
    """The side of each filter, in pixels."""
    pooling: Pooling = "max"
    """What halves the maps after each convolution."""
    anywhere: bool = False
    """Whether the last maps each give one number, their largest, in place of being pooled."""

    def __post_init__(self) -> None:
        layers = len(self.hidden or ()) * self.repeat
        if layers > MOST_LAYERS:
            raise InputError(f"{layers:,} hidden layers are past the limit of {MOST_LAYERS:,}.")
        if (convolutions := len(self.filters or ())) > MOST_CONVOLUTIONS:
            raise InputError(
                f"{convolutions:,} convolutions are past the limit of {MOST_CONVOLUTIONS}."
            )
