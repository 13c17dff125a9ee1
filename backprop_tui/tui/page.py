"""A program's text to type in: colored, with each line's shape beside it and a fault marked."""

import re
from collections.abc import Mapping
from functools import lru_cache
from itertools import pairwise
from typing import ClassVar

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import BindingType
from textual.geometry import Offset, Region
from textual.strip import Strip
from textual.widgets import TextArea
from textual.widgets.text_area import Location

from backprop_tui.language.highlight import Role, roles
from backprop_tui.text import printable
from backprop_tui.tui.dialogs import in_order
from backprop_tui.views.canvas import shorten
from backprop_tui.views.palette import BOLD, Ink, Palette

INDENT = " " * 4
MARKS = {
    "right": "✓ right",
    "unchecked": "? unchecked",
    "follows": "? not judged yet",
    "wrong": "✗ wrong",
}
"""What stands beside a gradient. Of several on one line, the last here."""
_MARK_INKS = {"✓": Ink.GOOD, "✗": Ink.BAD + BOLD, "·": Ink.DIM}
_WIDEST_MARGIN, _LONGEST_LINE = 18, 2_000
_BRACKET_OR_SIGN = re.compile(r"[][(){},]|(?<![\d.][eE])[-+](?![=>])")
_INKS: Mapping[Role, int] = {
    "keyword": Ink.ACTIVE + BOLD, "function": Ink.STRONG, "parameter": Ink.PARAMETER + BOLD,
    "number": Ink.GOOD, "comment": Ink.DIM,
}  # fmt: skip


def _broken(line: str) -> str:
    """Textual wraps a whole line again for each of its rows, so a huge one holds up every key."""
    if len(line) <= _LONGEST_LINE or re.search("[#'\"]", line):
        return line
    ends, depth = [0], 0
    for found in _BRACKET_OR_SIGN.finditer(line):
        depth += (found[0] in "([{") - (found[0] in ")]}")
        goes_on = found[0] in "+-" or (found[0] == "," and depth > 0)
        if goes_on and found.end() > ends[-1] + _LONGEST_LINE // 4:
            ends.append(found.end())
    return "\n".join(line[start:end] for start, end in pairwise([*ends, len(line)]))


def typeable(text: str) -> str:
    """Spaces for tabs, one kind of line break, and nothing that a terminal would obey."""
    lines = (printable(line.expandtabs(len(INDENT))) for line in (text + " ").splitlines())
    return "\n".join(map(_broken, lines))[:-1]


def _look(palette: Palette, ink: int) -> Style:
    """Without a paper of its own, so that the page's and the selection's show through."""
    style = palette.style(ink)
    return Style(color=style.color, bold=style.bold)


@lru_cache(maxsize=512)
def _colored(line: str, palette: Palette) -> Text:
    text = Text(line, end="", no_wrap=True)
    for start, end, role in roles(line[:_LONGEST_LINE]):
        text.stylize(_look(palette, _INKS[role]), start, end)
    return text


class Page(TextArea):
    BINDINGS: ClassVar[list[BindingType]] = in_order([
        *TextArea.BINDINGS, ("ctrl+j", "new_line"),
        ("tab", "indent(1)"), ("shift+tab", "indent(-1)"),
    ])  # fmt: skip

    def __init__(self, text: str, palette: Palette) -> None:
        self.palette = palette
        self.shapes: Mapping[str, str] = {}
        """What stands beside a line, by its text: it stays while others are typed above it."""
        self.by_row: Mapping[int, tuple[str, str]] = {}
        """The same by its place, with its text: equal lines may differ in shape."""
        self.fault: tuple[Location, Location] | None = None
        self._margin = self._longest = 0
        super().__init__(typeable(text), compact=True, highlight_cursor_line=False)
        self.cursor_blink = self.match_cursor_bracket = False

    def annotate(self, shapes: Mapping[int, str], fault: tuple[Location, Location] | None) -> None:
        """`shapes` is by row. A text that cannot be read at all keeps those that it had."""
        lines = self.document.lines
        self.by_row = {row: (lines[row], shape) for row, shape in shapes.items()}
        self.shapes = dict(self.shapes if fault and not shapes else {}) | dict(self.by_row.values())
        self.fault = fault
        self.show_line_numbers = len(lines) > 1
        widest = max(map(cell_len, shapes.values()), default=-2) + 2
        # It never narrows, so that lines do not wrap anew as one types.
        if (margin := min(widest, _WIDEST_MARGIN)) > self._margin:
            self._margin = margin
            self._rewrap_and_refresh_virtual_size()
        self._line_cache.clear()
        self.refresh()

    def unmark(self) -> None:
        """The text has changed, so the fault may no longer be where it was."""
        self.fault = None
        self._line_cache.clear()
        self.refresh()

    @property
    def wrap_width(self) -> int:
        return max(0, super().wrap_width - self._margin)

    def get_line(self, line_index: int) -> Text:
        text = _colored(self.document.get_line(line_index), self.palette).copy()
        if self.fault and self.fault[0][0] <= line_index <= self.fault[1][0]:
            (first, start), (last, end) = self.fault
            indent = len(text.plain) - len(text.plain.lstrip())
            span = (
                start if line_index == first else indent,
                end if line_index == last else len(text),
            )
            text.stylize(_look(self.palette, Ink.BAD + BOLD) + Style(underline=True), *span)
        return text

    def _beside(self, row: int) -> tuple[str, int]:
        line = self.document.get_line(row)
        was, shape = self.by_row.get(row, ("", ""))
        if self.fault and self.fault[0][0] == row:
            return "✗", Ink.BAD + BOLD
        ink = _MARK_INKS.get(shape[:1], Ink.TEXT)
        return (shape, ink) if was == line else (self.shapes.get(line, ""), Ink.DIM)

    def render_line(self, y: int) -> Strip:
        strip, y = super().render_line(y), y + self.scroll_offset.y
        if not self._margin or y >= self.wrapped_document.height:
            return strip
        row, column = self.wrapped_document.offset_to_location(Offset(0, y))
        words, ink = ("", Ink.DIM) if column else self._beside(row)
        width = self.scrollable_content_region.width
        # On a wide screen the shapes stay near the lines that they belong to.
        left = min(width - self._margin, max(self._longest + self.gutter_width + 2, 60))
        if cell_len(words) > (
            room := self._margin - 2
        ):  # a shape that is cut would read as another
            whole = words[: room - 1].rpartition(", ")[0]
            words = f"{whole}, …" if whole else shorten(words, room)
        beside = [
            Segment("│ ", self.rich_style + _look(self.palette, Ink.FAINT)),
            Segment(words, self.rich_style + _look(self.palette, ink)),
        ]
        return Strip([*strip.crop(0, left), *beside]).adjust_cell_length(width, self.rich_style)

    def render_lines(self, crop: Region) -> list[Strip]:
        self._longest = -(-max(map(cell_len, self.document.lines)) // 10) * 10
        return super().render_lines(crop)

    def on_paste(self, event: events.Paste) -> None:
        """This runs before TextArea's own handler."""
        event.text = typeable(event.text)

    def action_new_line(self) -> None:
        """Indented as the line above: further after a colon, and less after a return."""
        row, column = min(self.selection)
        above = self.document.get_line(row)[:column]
        indent, code = above[: len(above) - len(above.lstrip())], above.partition("#")[0].strip()
        if code.endswith(":"):
            indent += INDENT
        elif re.match(r"return\b", code):
            indent = indent.removesuffix(INDENT)
        self.replace(f"\n{indent}", *self.selection, maintain_selection_offset=False)

    def action_indent(self, by: int) -> None:
        """Of each line that the selection touches."""
        (first, _), (last, end) = sorted(self.selection)
        for row in range(first, last + (end > 0 or first == last)):
            line = self.document.get_line(row)
            spaces = len(line) - len(line.lstrip(" "))
            if by > 0:
                self.insert(INDENT, (row, 0))
            else:
                self.delete((row, 0), (row, min(spaces, len(INDENT))))

    def action_delete_left(self) -> None:
        row, column = self.cursor_location
        if self.selection.is_empty and column and not self.document.get_line(row)[:column].strip():
            self.delete((row, (column - 1) // len(INDENT) * len(INDENT)), (row, column))
        else:
            super().action_delete_left()
