"""An action: one row of the table from which keys, the footer, help and the palette all come."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct
from textual.screen import Screen

from backprop_tui.course.study import Study
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.format import Scenario
from backprop_tui.tui.board import Board
from backprop_tui.tui.host import Host
from backprop_tui.views.palette import Palette
from backprop_tui.views.screen import Trim

UNLISTED = ""
"""The group of keys that help and the palette leave out, such as arrows and digits."""


class App(Protocol):
    """All that an action or a dialog may ask of `PlaygroundApp`, which imports them."""

    study: Study
    host: Host
    palette: Palette
    board: Board
    drafts: dict[str, str]

    @property
    def playground(self) -> Playground: ...
    def actions(self) -> list[Action]: ...
    def do(self, action: Action) -> None: ...
    def attempt(self, work: Callable[[], object]) -> None: ...
    def send(self, command: str) -> None: ...
    def tell(self, text: str) -> None: ...
    def ask(self, title: str, command: str, value: str, advice: str, prefix: str = "") -> None: ...
    def open(self, dialog: Screen[Any]) -> None: ...
    def load(self, scenario: Scenario, path: Path | None = None) -> None: ...
    def take_up(self, playground: Playground) -> None: ...
    def watch_files(self) -> None: ...
    def trim(self) -> Trim: ...
    def restyle(self, **changes: Any) -> None: ...
    def repaint(self) -> None: ...
    def redraw(self) -> None: ...
    def copy_to_clipboard(self, text: str) -> None: ...
    def exit(self) -> None: ...


class Action(Struct, frozen=True):
    keys: str
    """Parted by spaces; the first is the one that is shown. Empty for the palette alone."""
    group: str
    about: str
    do: str | Callable[[App], object]
    """A playground command, or something that only the app can do."""
    label: str = ""
    """Its word in the footer, if it has a place there."""
    when: Callable[[App], bool] = lambda app: True
    shown: str = ""
    """What the footer shows as its key, if not the first."""
    leads_to: str = ""
    """The command that its dialog sends, so that the footer leaves it out when that is locked."""
    also: str = ""
    """Other words by which the palette finds it."""

    @property
    def command(self) -> str:
        return self.do.partition(" ")[0] if isinstance(self.do, str) else self.leads_to
