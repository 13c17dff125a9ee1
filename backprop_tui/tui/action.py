"""An action: one row of the table from which keys, the footer, help and the palette all come."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from backprop_tui.tui.app import PlaygroundApp


@dataclass(frozen=True)
class Action:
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
