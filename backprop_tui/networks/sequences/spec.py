"""A scenario's `[sequence]` table. Importing this loads no network code."""

from msgspec import Struct


class Sequence(Struct, frozen=True, omit_defaults=True):
    """The sentences, and the model that reads them."""

    model: str = "rnn"
