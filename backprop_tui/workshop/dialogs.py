"""The lecturer's dialogs. All their text is `Content`, which Textual never reads as markup."""

from collections.abc import Sequence
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, OptionList, Static

from backprop_tui.text import printable
from backprop_tui.workshop.serve import Choice

Result = TypeVar("Result")

STYLE = """
Screen { background: $ink-paper; color: $ink-text; overflow: hidden; }
_Dialog { align: center middle; background: $ink-paper 0%; }
_Dialog > Vertical {
    width: 80; max-width: 100%; height: auto; max-height: 100%; padding: 1 2;
    background: $ink-paper; border: round $ink-active;
    border-title-color: $ink-strong; border-subtitle-color: $ink-dim;
}
_Dialog Input, _Dialog Input:focus {
    height: 1; border: none; padding: 0 1; color: $ink-strong;
    background: $ink-panel; background-tint: transparent;
}
_Dialog OptionList {
    height: 12; margin-top: 1; border: none; padding: 0; background: $ink-paper; color: $ink-text;
    text-wrap: nowrap; text-overflow: ellipsis; scrollbar-size-vertical: 1;
    scrollbar-color: $ink-faint; scrollbar-background: $ink-paper;
}
_Dialog OptionList > .option-list--option-highlighted {
    background: $ink-active; color: $ink-paper; text-style: bold;
}
"""


class _Dialog(ModalScreen[Result | None]):
    BINDINGS: ClassVar[list[BindingType]] = [("escape", "dismiss")]

    def __init__(self, title: str, keys: str, *parts: Widget) -> None:
        super().__init__()
        self._box = Vertical(*parts)
        self._box.border_title = Content(printable(title))
        self._box.border_subtitle = Content(keys)

    def compose(self) -> ComposeResult:
        yield self._box


class Tell(_Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [("enter", "dismiss")]

    def __init__(self, title: str, text: str) -> None:
        super().__init__(title, "enter closes", Static(Content(printable(text))))


class Confirm(_Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [("y", "dismiss(True)"), ("n", "dismiss")]

    def __init__(self, title: str, text: str) -> None:
        super().__init__(title, "y yes · n no", Static(Content(printable(text))))


class Ask(_Dialog[str]):
    def __init__(self, title: str, verb: str) -> None:
        super().__init__(title, f"enter {verb} · esc cancels", _input())

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value.strip() or None)


class Pick(_Dialog[Choice]):
    BINDINGS: ClassVar[list[BindingType]] = [("up", "move(-1)"), ("down", "move(1)")]

    def __init__(self, title: str, choices: Sequence[Choice]) -> None:
        self._choices = choices
        self._shown: list[Choice] = []
        self._list = OptionList()
        self._list.can_focus = False
        keys = "type to narrow · ↑↓ · enter sends · esc cancels"
        super().__init__(title, keys, _input(), self._list)

    def on_mount(self) -> None:
        self._narrow("")

    def on_input_changed(self, event: Input.Changed) -> None:
        self._narrow(event.value)

    def _narrow(self, typed: str) -> None:
        words = typed.casefold().split()
        self._shown = [
            choice
            for choice in self._choices
            if all(word in _label(choice).casefold() for word in words)
        ]
        self._list.set_options(Content(_label(choice)) for choice in self._shown)
        self._list.highlighted = 0 if self._shown else None

    def action_move(self, by: int) -> None:
        if self._list.highlighted is not None:
            self._list.highlighted = (self._list.highlighted + by) % len(self._shown)

    def on_input_submitted(self) -> None:
        self._list.action_select()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(self._shown[event.option_index])


def _input() -> Input:
    field = Input(max_length=500)
    # Nothing may paint by itself: see `Lectern.redraw`.
    field.cursor_blink = False
    return field


def _label(choice: Choice) -> str:
    label = f" {choice.kind:9} {choice.destination.name:18} {choice.title}"
    return printable(label).replace("\n", " ")
