"""An action: one row of the table from which keys, the footer, help and the palette all come."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from backprop_tui.tui.app import PlaygroundApp

UNLISTED = ""
"""The group of keys that help and the palette leave out, such as arrows and digits."""


class Action(Struct, frozen=True):
    keys: str
    """Parted by spaces; the first is the one that is shown. Empty for the palette alone."""
    group: str
    about: str
    do: str | Callable[[PlaygroundApp], object]
    """A playground command, or something that only the app can do."""
    label: str = ""
    """Its word in the footer, if it has a place there."""
    when: Callable[[PlaygroundApp], bool] = lambda app: True
    shown: str = ""
    """What the footer shows as its key, if not the first."""
    leads_to: str = ""
    """The command that its dialog sends, so that the footer leaves it out when that is locked."""
    also: str = ""
    """Other words by which the palette finds it."""

    @property
    def command(self) -> str:
        return self.do.partition(" ")[0] if isinstance(self.do, str) else self.leads_to
