"""The dialogs that lie over the panes. Their text is never read as markup.

Every binding has priority: the app then handles keys strictly in order, however fast they come.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, Static

from backprop_tui.errors import InputError
from backprop_tui.text import printable
from backprop_tui.tui.terminal import TerminalApp
from backprop_tui.views.canvas import Span
from backprop_tui.views.palette import Palette


def in_order(bindings: Iterable[BindingType]) -> list[BindingType]:
    return [replace(binding, priority=True) for binding in Binding.make_bindings(bindings)]


def plain(text: str) -> Content:
    return Content(printable(text))


def page_width(app: App[None]) -> int:
    """The cells that a line of a dialog has, inside its frame and beside its scroll bar."""
    return max(10, min(app.size.width, 96) - 5)


class _Box(Vertical):
    def on_resize(self) -> None:
        if isinstance(self.screen, Dialog) and self.screen.MAKES_ROOM:
            self.screen.terminal.repaint()


class Dialog(ModalScreen[None]):
    """A framed box with a title, a body, and a line for advice or an error."""

    DEFAULT_CSS = """
    Dialog { align: center middle; background: transparent; }
    Dialog > Vertical {
        width: 100%; max-width: 96; height: auto; max-height: 100%; padding: 0 1;
        background: $background; border: round $primary;
        border-title-style: bold; border-subtitle-color: $text-muted;
    }
    Dialog.low { align: center bottom; }
    Dialog Input, Dialog Input:focus {
        color: $foreground; background: $panel; background-tint: transparent;
    }
    Dialog Input:focus > .input--placeholder { color: $text-muted; text-style: none; }
    /* These show at every color depth, and with no color at all. */
    Dialog Input:focus > .input--cursor, Dialog TextArea:focus .text-area--cursor {
        color: $foreground; background: $background; text-style: reverse;
    }
    Dialog Input:focus > .input--selection, Dialog TextArea:focus .text-area--selection {
        color: $primary; background: $panel; text-style: bold underline;
    }
    Dialog #advice { color: $text-muted; max-height: 6; }
    Dialog #advice.error { color: $error; }
    Dialog * { scrollbar-size-vertical: 1; }
    """
    BINDINGS: ClassVar[list[BindingType]] = in_order(
        [("escape,ctrl+c", "close"), ("enter", "confirm")]
    )
    KEYS = "enter accepts · esc cancels"
    MAKES_ROOM = False
    """Whether the panes move out from under it."""

    def __init__(self, title: str, advice: str = "") -> None:
        super().__init__()
        self.heading, self.advice = title, advice
        self.note = Static(plain(advice), id="advice")
        self.note.display = bool(advice)

    @property
    def terminal(self) -> TerminalApp:
        assert isinstance(self.app, TerminalApp)
        return self.app

    def body(self) -> Iterable[Widget]:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        box = _Box(*self.body(), self.note)
        box.border_title, box.border_subtitle = plain(self.heading), self.KEYS
        yield box

    def on_mount(self) -> None:
        self.set_focus(next(iter(self.focus_chain), None))

    def say(self, text: str, error: bool = False) -> None:
        self.note.update(plain(f"✗ {text}" if error else text))
        self.note.set_class(error, "error")
        self.note.display = bool(text)

    def action_close(self) -> None:
        if self.is_active:
            self.dismiss()

    def action_confirm(self) -> None:
        self.action_close()


class Line(Input):
    BINDINGS: ClassVar[list[BindingType]] = in_order(
        binding
        for binding in Binding.make_bindings(Input.BINDINGS)
        if binding.key not in ("enter", "ctrl+c")
    )

    def __init__(self, value: str = "", placeholder: str = "") -> None:
        super().__init__(printable(value), placeholder, compact=True, max_length=len(value) + 2000)
        self.cursor_blink = False

    def on_paste(self, event: events.Paste) -> None:
        """This runs before Input's own handler, which would drop all but the first line."""
        event.text = printable(" ".join(event.text.splitlines()).strip())


class Prompt(Dialog):
    """One line of text. If `accept` raises InputError, it stays open and says why."""

    DEFAULT_CLASSES = "low"

    def __init__(
        self, title: str, accept: Callable[[str], object], value: str = "", advice: str = ""
    ) -> None:
        super().__init__(title, advice)
        self.accept, self.line = accept, Line(value)

    def body(self) -> Iterable[Widget]:
        yield self.line

    def action_confirm(self) -> None:
        try:
            with self.terminal.stoppable():
                self.accept(self.line.value.strip())
        except InputError as error:
            self.say(str(error), error=True)
        else:
            self.action_close()


class AnswerPrompt(Prompt):
    """For the answer to a question of the course. Typing goes on from the end of what is there."""

    def body(self) -> Iterable[Widget]:
        self.line.select_on_focus = False
        yield self.line


class WordsPrompt(AnswerPrompt):
    """However it is closed, `keep` is given the words."""

    KEYS = "enter accepts · esc keeps them for later"

    def __init__(
        self, accept: Callable[[str], object], words: str, keep: Callable[[str], object]
    ) -> None:
        super().__init__("In your own words", accept, words, "They are kept, not graded.")
        self.keep = keep

    def action_close(self) -> None:
        self.keep(self.line.value.strip())
        super().action_close()


def _styled(spans: Iterable[Span], palette: Palette) -> Text:
    text = Text()
    for span in spans:
        words, ink = (span, None) if isinstance(span, str) else span
        text.append(printable(words), None if ink is None else palette.style(ink))
    return text


class Reader(Dialog):
    """Text to read, which scrolls."""

    DEFAULT_CSS = "Reader VerticalScroll { height: auto; max-height: 90vh; }"
    BINDINGS: ClassVar[list[BindingType]] = in_order([
        ("up", "scroll(-1)"), ("down", "scroll(1)"), ("pageup,backspace", "scroll(-16)"),
        ("pagedown,space", "scroll(16)"), ("q,question_mark,k,d", "close"),
    ])  # fmt: skip
    KEYS = "↑↓ and space scroll · enter closes"

    def __init__(
        self, title: str, spans: Iterable[Span] | Callable[[int], Iterable[Span]], palette: Palette
    ) -> None:
        """Text that is laid out in columns comes as a function of the page's width."""
        super().__init__(title)
        self._layout_for = spans if callable(spans) else None
        self._palette, self._page_width = palette, 0
        self._words = Static("" if callable(spans) else _styled(spans, palette))
        self.page = VerticalScroll(self._words)

    def on_mount(self) -> None:
        self.on_resize()

    def on_resize(self) -> None:
        if self._layout_for and (width := page_width(self.app)) != self._page_width:
            self._page_width = width
            self._words.update(_styled(self._layout_for(width), self._palette))

    def body(self) -> Iterable[Widget]:
        yield self.page

    def action_scroll(self, by: int) -> None:
        """Never by more than is in view, or lines would go unread."""
        most = max(1, self.page.size.height - 1)
        self.page.scroll_relative(y=min(max(by, -most), most), animate=False)
