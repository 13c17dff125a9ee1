"""The formula editor: errors show as one types, and a draft that is left is kept."""

from collections.abc import Callable, Iterable
from typing import ClassVar

from textual.binding import BindingType
from textual.timer import Timer
from textual.widget import Widget
from textual.widgets import TextArea

from backprop_tui.errors import InputError
from backprop_tui.text import printable
from backprop_tui.tui.dialogs import Dialog, in_order

_QUICK_TO_CHECK = 2_000  # characters; a longer formula is checked when typing pauses


class Page(TextArea):
    BINDINGS: ClassVar[list[BindingType]] = in_order(TextArea.BINDINGS)


class Editor(Dialog):
    DEFAULT_CLASSES = "low"
    DEFAULT_CSS = """
    Editor Page { height: auto; max-height: 35vh; background: $panel; }
    Editor #advice { min-height: 3; }
    """
    BINDINGS: ClassVar[list[BindingType]] = in_order([("ctrl+j", "new_line"), ("ctrl+u", "clear")])
    KEYS = "enter applies · ctrl+j or ; adds a line · ctrl+u clears · esc leaves"

    def __init__(
        self,
        text: str,
        check: Callable[[str], str],
        accept: Callable[[str], object],
        keep: Callable[[str], object],
    ) -> None:
        """`check` describes a formula or raises InputError; `keep` gets a draft that is left."""
        super().__init__("Formula")
        self.check, self.accept, self.keep = check, accept, keep
        self.page = Page(printable(text), compact=True, highlight_cursor_line=False)
        self.page.cursor_blink = False
        self._pause: Timer | None = None

    def body(self) -> Iterable[Widget]:
        yield self.page

    def on_mount(self) -> None:
        self.page.move_cursor(self.page.document.end)
        self.on_text_area_changed()

    def on_text_area_changed(self) -> None:
        if self._pause:
            self._pause.stop()
        if len(self.page.text) > _QUICK_TO_CHECK:
            self._pause = self.set_timer(0.5, self._review)
        else:
            self._review()

    def _review(self) -> None:
        try:
            self.say(self.check(self.page.text))
        except InputError as error:
            self.say(str(error), error=True)

    def action_new_line(self) -> None:
        self.page.insert("\n")

    def action_clear(self) -> None:
        self.page.clear()

    def action_close(self) -> None:
        self.keep(self.page.text)
        super().action_close()

    def action_confirm(self) -> None:
        try:
            self.accept(self.page.text)
        except InputError as error:
            self.say(str(error), error=True)
        else:
            super().action_close()
