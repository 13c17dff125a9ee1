"""The dialog that is a list to search and pick from."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar, NamedTuple

from rich.cells import cell_len
from rich.style import Style
from textual.binding import BindingType
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import OptionList

from backprop_tui.tui.dialogs import Dialog, Line, in_order, page_width, plain


class Choice(NamedTuple):
    label: str
    detail: str
    pick: Callable[[], object]
    also: str = ""
    """Other words by which a search finds it."""


def _distance(choice: Choice, text: str) -> tuple[bool, ...]:
    """A whole word of the label comes first, then of the other words, then a part of the label."""
    word, label = re.compile(rf"\b{re.escape(text)}\b", re.IGNORECASE), choice.label
    found = label == text, word.search(label), word.search(choice.also)
    return *(not each for each in found), text.lower() not in label.lower()


class Rows(OptionList, can_focus=False):
    """A list of labels and details. The dialog, which keeps the focus, moves its highlight."""

    DEFAULT_CSS = """
    Rows { height: auto; background: $background; text-wrap: nowrap;
           text-overflow: ellipsis; }
    Rows > .option-list--option-highlighted {
        color: $primary; background: $background; text-style: bold;
    }
    """

    def __init__(self) -> None:
        super().__init__(compact=True, markup=False)

    def render_line(self, y: int) -> Strip:
        """The highlight is in reverse, which needs no color. The list's own styles drop that."""
        line, lit = super().render_line(y), self.scroll_offset.y + y == self.highlighted
        return line.apply_style(Style(reverse=True)) if lit else line

    def fill(self, rows: Sequence[tuple[str, str]], highlighted: int = 0) -> None:
        width = min(44, max((cell_len(label) for label, _ in rows), default=0))
        self.set_options(
            plain(f"{label}{' ' * (width - cell_len(label))}  {detail}") for label, detail in rows
        )
        self.highlighted = min(highlighted, len(rows) - 1) if rows else None

    def move(self, by: int) -> None:
        if self.option_count:
            target = (self.highlighted or 0) + by
            last = self.option_count - 1
            self.highlighted = target % (last + 1) if abs(by) == 1 else min(max(target, 0), last)


MOVES = [
    ("up", "move(-1)"),
    ("down,tab", "move(1)"),
    ("pageup", "move(-10)"),
    ("pagedown", "move(10)"),
]


_FILLERS = frozenset({"a", "an", "the", "my", "how", "do", "i", "to"})


class Picker(Dialog):
    """A list that typing narrows. `typed` may offer one more choice, made of the text itself."""

    # At the top, so that the line being typed stays put as the list shrinks.
    DEFAULT_CSS = "Picker { align: center top; padding-top: 1; }"
    BINDINGS: ClassVar[list[BindingType]] = in_order(MOVES)
    KEYS = "type to search · ↑↓ choose · enter picks · esc closes"

    def __init__(
        self,
        title: str,
        choices: Sequence[Choice],
        start: int = 0,
        typed: Callable[[str], Choice | None] = lambda text: None,
    ) -> None:
        super().__init__(title)
        self.choices, self.start, self.typed = choices, start, typed
        self.line, self.rows = Line(placeholder="search"), Rows()
        self.found, self.searched = list(choices), ""

    def body(self) -> Iterable[Widget]:
        return self.line, self.rows

    def on_mount(self) -> None:
        self.on_resize()
        self.rows.fill([choice[:2] for choice in self.found], self.start)
        self._spell_out()

    def _spell_out(self) -> None:
        """Under the list, the detail that the highlighted row has no room for."""
        row, self.rows.display = self.rows.highlighted, bool(self.found)
        if row is None:
            self.say("Nothing matches." * bool(self.searched))
            return
        labels = min(44, max(cell_len(choice.label) for choice in self.found))
        detail = self.found[row].detail
        cut = labels + 2 + cell_len(detail) > page_width(self.app)
        self.say(detail if cut and self._spare else "")

    @property
    def _spare(self) -> int:
        """The rows that are kept for that."""
        long = any(len(choice.detail) > 60 for choice in self.choices)
        return 6 if long and self.app.size.height >= 20 else 0

    def on_resize(self) -> None:
        self.rows.styles.max_height = max(1, self.app.size.height - 6 - self._spare)

    def on_input_changed(self) -> None:
        if (text := self.line.value.strip()) == self.searched:
            return
        self.searched, words = text, text.lower().split()
        if len(meant := [word for word in words if word not in _FILLERS]) > 1:
            words = meant
        texts = (f"{c.label} {c.detail} {c.also}".lower() for c in self.choices)
        found = [c for c, t in zip(self.choices, texts, strict=True) if all(w in t for w in words)]
        found.sort(key=lambda choice: _distance(choice, text))
        if extra := self.typed(text):  # a short name, as in `select x`, is found in any prose
            named = any(all(w in f"{c.label} {c.detail}".lower() for w in words) for c in found)
            found.insert(len(found) if named and min(map(len, words)) > 2 else 0, extra)
        self.found = found
        self.rows.fill([choice[:2] for choice in self.found])
        self._spell_out()

    def action_move(self, by: int) -> None:
        self.on_input_changed()
        self.rows.move(by)
        self._spell_out()

    def on_option_list_option_selected(self) -> None:
        self.action_confirm()

    def action_confirm(self) -> None:
        self.on_input_changed()
        if self.rows.highlighted is not None and self.is_active:
            self.action_close()
            self.terminal.attempt(self.found[self.rows.highlighted].pick)
