"""A scenario's `[data]` and `[model]` tables. Importing this loads no network code."""

from typing import Annotated

from msgspec import Meta, Struct


class Data(Struct, frozen=True, omit_defaults=True):
    """Where the rows come from, and how they are served."""

    file: str | None = None
    columns: dict[str, list[float]] = {}
    """A small table, written into the scenario."""
    batch: Annotated[int, Meta(ge=0)] | None = None
    """Rows in each step; 0 for all of them."""
    target: str | None = None


class Model(Struct, frozen=True, omit_defaults=True):
    """A stack of dense layers."""

    hidden: tuple[int, ...] | None = None
