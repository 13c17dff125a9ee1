"""A scenario's `[text]` table. Importing this loads no code for text."""

from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

from backprop_tui.data.spec import LONGEST_CONTEXT, RULES, Form, Rules, TextKind
from backprop_tui.errors import InputError

Writer: TypeAlias = Literal["transformer", "lstm", "pairs"]


class Text(Struct, frozen=True, omit_defaults=True):
    """The text, and the model that learns it. None stands for a default that suits the text."""

    file: str | None = None
    kind: TextKind | None = None
    """Generated lines, in place of a file."""
    form: Form | None = None
    held_out: Annotated[float, Meta(ge=0.01, le=0.5)] = 0.1
    context: Annotated[int, Meta(ge=1, le=LONGEST_CONTEXT)] | None = None
    """Characters in a window: the most that a guess can go by."""
    batch: Annotated[int, Meta(ge=1, le=1024)] | None = None
    """Windows in each step."""
    model: Writer = "transformer"
    blocks: Annotated[int, Meta(ge=1, le=12)] = 2
    width: Annotated[int, Meta(ge=2, le=512)] = 64
    """Numbers in the vector at each place."""
    heads: Annotated[int, Meta(ge=1, le=16)] = 4
    rules: Rules = RULES
    """By which it is cut into windows. A run replays only under those that it was saved by."""

    def __post_init__(self) -> None:
        if self.model == "transformer" and self.width % self.heads:
            raise InputError(
                f"{self.heads} heads cannot share a width of {self.width} equally. "
                "Make the width a multiple of the heads."
            )
