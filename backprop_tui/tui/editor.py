"""The editor of programs: shapes and errors show as one types, and a draft that is left is kept."""

import re
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import ClassVar, NamedTuple

from textual.binding import BindingType
from textual.timer import Timer
from textual.widget import Widget
from textual.widgets.text_area import Location

from backprop_tui.errors import InputError
from backprop_tui.language.program import Line
from backprop_tui.language.refusal import FormulaError
from backprop_tui.playground.backward_pass import Checked
from backprop_tui.tui.dialogs import Dialog, in_order
from backprop_tui.tui.page import MARKS, Page, typeable
from backprop_tui.views.palette import Palette
from backprop_tui.views.prose import wrap
from backprop_tui.waiting import Stopped, waited_for

_QUICK = 0.004  # seconds; a program that takes longer to check is checked when typing pauses
_QUICK_TO_CHECK, _PAUSE = 400, 0.25  # characters, until that has been measured; seconds
_CHECKED_ON_OPENING = 10_000  # characters
_FRAME, _LEAST_ADVICE, _LEAST_TEXT = 2, 3, 3
_WHOLE = 5  # lines; a text this short is not cut to spare the panes
_SHORT = 16  # lines; a longer text opens at its top, or at its fault


class Review(NamedTuple):
    """Of a text that can be applied."""

    summary: str
    lines: Sequence[Line]
    backward: Checked | None = None


def dedented(text: str) -> str:
    """Without the indentation of its first line of code, as when a function's body is pasted."""
    first = re.search(r"^( *)[^\s#]", text, re.M)
    return re.sub(rf"(?m)^ {{0,{len(first[1])}}}", "", text) if first else text


def _location(text: str, offset: int) -> Location:
    return text.count("\n", 0, offset), offset - text.rfind("\n", 0, offset) - 1


def shapes_by_row(text: str, lines: Sequence[Line]) -> dict[int, str]:
    """A line in a function or a loop may take several. Nothing, if all are single numbers."""
    found: dict[int, dict[str, None]] = {}
    for line in lines if any(line.shape for line in lines) else ():
        shape = "×".join(map(str, line.shape)) or "number"
        shape = f"({shape})" if len(line.shape) == 1 else shape
        found.setdefault(text.count("\n", 0, line.start), {})[shape] = None
    return {row: ", ".join(shapes) for row, shapes in found.items()}


class Editor(Dialog):
    DEFAULT_CLASSES = "low"
    DEFAULT_CSS = """
    Editor > Vertical { max-width: 100%; }
    Editor Page { height: 1; padding: 0; background: $panel; }
    Editor Page .text-area--gutter, Editor Page .text-area--cursor-gutter {
        color: $text-muted; background: $panel; text-style: none;
    }
    Editor #advice { height: 3; max-height: 100%; }
    """
    BINDINGS: ClassVar[list[BindingType]] = in_order(
        [("ctrl+u", "clear"), ("ctrl+g", "to_fault"), ("ctrl+r", "reveal")]
    )
    KEYS = "enter applies · ctrl+j new line · ctrl+u clears all · ctrl+z undoes · esc"
    MAKES_ROOM = True

    def __init__(
        self,
        title: str,
        text: str,
        palette: Palette,
        check: Callable[[str], Review],
        accept: Callable[[str], object],
        keep: Callable[[str], object],
        spare: int = 0,
        draft: str | None = None,
    ) -> None:
        """`check` may raise InputError, and `keep` gets a draft that is left.

        A `draft` is laid over `text` as an edit, so that it can be undone.
        It grows with its text, but leaves `spare` rows of the screen above it while it can.
        """
        super().__init__(title)
        self.check, self.accept, self.keep, self.spare = check, accept, keep, spare
        self.page, self._draft = Page(text, palette), draft
        self._pause: Timer | None = None
        self._wrong: Location | None = None
        """The start of the first wrong line of a backward pass."""
        self._quick, self._said, self._rows = True, "", 0

    def body(self) -> Iterable[Widget]:
        yield self.page

    def on_mount(self) -> None:
        if self._draft is not None and typeable(self._draft) != self.page.text:
            self.page.replace(typeable(self._draft), (0, 0), self.page.document.end)
            self.page.move_cursor((0, 0))
        if len(self.page.text) <= _CHECKED_ON_OPENING:
            self._review()
        else:
            self._review_later()
        if self.page.document.line_count <= _SHORT:
            self.page.move_cursor(self.page.document.end)
        else:
            self.action_to_fault()

    def on_resize(self) -> None:
        self._rows = 0
        self.call_after_refresh(self._fit)

    def _fit(self) -> None:
        """The whole message comes first, then the text. It does not shrink as one types."""
        width, height = self.app.size
        said = max(_LEAST_ADVICE, len(wrap([self._said], width - 4)))
        said = min(said, max(1, height - _FRAME - _LEAST_TEXT))
        text = self.page.wrapped_document.height
        most = max(height - self.spare - _FRAME, said + min(text, _WHOLE))
        most = min(most, max(height - _FRAME, said + 1))
        self._rows = min(most, max(self._rows, text + said))
        self.page.styles.height, self.note.styles.height = self._rows - said, said
        self.call_after_refresh(self.page.scroll_cursor_visible)

    def on_text_area_changed(self) -> None:
        if self._pause:
            self._pause.stop()
        if self._quick and len(self.page.text) <= _QUICK_TO_CHECK:
            self._review()
        else:
            self._review_later()

    def _review_later(self) -> None:
        self._pause = self.set_timer(_PAUSE, self._review_between_keys)
        if self.page.fault:
            self.page.unmark()
        if self.page.wrapped_document.height > self.page.size.height:
            self._fit()

    def _review_between_keys(self) -> None:
        """It gives way to the next key, and begins again at the next pause."""
        app = self.terminal
        heard = app.key_heard_at
        try:
            with waited_for(lambda share: app.going(share) and app.key_heard_at == heard):
                self._review()
        except Stopped:
            self._review_later()

    def _review(self) -> None:
        text, began = self.page.text, time.process_time()
        try:
            review = self.check(text)
        except InputError as error:
            self._refuse(error)
        else:
            self._show(text, review)
        self._quick = time.process_time() - began < _QUICK

    def _show(self, text: str, review: Review) -> None:
        """A wrong backward pass is marked, and does not keep the text from being applied."""
        beside, checked, place = shapes_by_row(text, review.lines), review.backward, None
        self._wrong = None
        if not checked:
            self.page.annotate(beside, None)
            self._tell(review.summary)
            return
        verdict, error = checked.verdict, checked.refusal
        marks = verdict.lines if verdict is not None else ()
        for mark in sorted(marks, key=lambda mark: list(MARKS).index(mark.status)):
            beside[(mark.line or 1) - 1] = MARKS[mark.status]
        fault = verdict.first_wrong if verdict is not None else None
        if fault:
            self._wrong = (fault.line or 1) - 1, 0
            beside[self._wrong[0]] = MARKS["wrong"]
        if isinstance(error, FormulaError) and error.text == text:
            place = _location(text, error.start), _location(text, max(error.end, error.start + 1))
        self.page.annotate(beside, place)
        if verdict:
            self._tell(f"✓ {checked.words}")
        else:
            self._tell(checked.words + " ctrl+r shows the right line." * bool(fault), error=True)

    def action_reveal(self) -> None:
        with suppress(InputError):
            checked = self.check(self.page.text).backward
            if checked and checked.verdict is not None and (fault := checked.verdict.first_wrong):
                title = (
                    f"Line {fault.line} should be" if fault.replaces else "The whole gradient is"
                )
                self._tell(f"{title}: {'; '.join(fault.right.splitlines())}")

    def _refuse(self, error: InputError) -> None:
        text, self._wrong = self.page.text, None
        if not isinstance(error, FormulaError) or error.text != text:
            self._tell(str(error), error=True)
            return
        start, end = _location(text, error.start), _location(text, max(error.end, error.start + 1))
        self.page.annotate(shapes_by_row(text, error.lines), (start, end))
        place = f"Line {start[0] + 1}: " if self.page.document.line_count > 1 else ""
        self._tell(place + error.message, error=True)

    def _tell(self, text: str, error: bool = False) -> None:
        self._said = f"✗ {text}" if error else text
        self.say(text, error)
        self._fit()

    def action_to_fault(self) -> None:
        if place := self.page.fault[0] if self.page.fault else self._wrong:
            self.page.move_cursor(place)  # now, as the next key may be waiting
            self.call_after_refresh(self.page.scroll_cursor_visible, center=True)

    def action_clear(self) -> None:
        self.page.clear()

    def action_close(self) -> None:
        self.keep(self.page.text)
        super().action_close()

    def action_confirm(self) -> None:
        """A text that is refused shows its fault, wherever that is."""
        if self._pause:
            self._pause.stop()
        try:
            with self.terminal.stoppable():
                self.check(self.page.text)
                self.accept(dedented(self.page.text))
        except InputError as error:
            self._refuse(error)
            if self.page.fault and self.page.fault[0][0] != self.page.cursor_location[0]:
                self.action_to_fault()
        else:
            super().action_close()
