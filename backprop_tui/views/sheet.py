"""A small table of names and numbers."""

from collections.abc import Sequence
from typing import TypeVar

from msgspec.structs import replace

from backprop_tui.explain.steps import Sheet
from backprop_tui.text import number
from backprop_tui.views.canvas import Canvas, shorten
from backprop_tui.views.glyphs import cell_len
from backprop_tui.views.palette import BOLD, Ink, signed

T = TypeVar("T")

_LONGEST_NAME, _MORE = 24, "…"
_VERDICTS = {"✓": Ink.GOOD, "✗": Ink.BAD}


def _columns(rows: list[list[str]]) -> list[int]:
    return [max(map(cell_len, column)) for column in zip(*rows, strict=True)]


def _narrower(sheet: Sheet) -> Sheet:
    """With one more column left out, and `…` in their place. The outer ones stay longest."""
    header = sheet.header
    at = header.index(_MORE) if _MORE in header else max(2, len(header) - 3)
    cut = slice(at - 1, at + 1) if at > 3 or at == len(header) - 2 else slice(at, at + 2)

    def less(row: Sequence[T]) -> tuple[T | str, ...]:
        return *row[: cut.start], _MORE, *row[cut.stop :]

    kept = tuple(k - (k >= cut.stop) for k in sheet.signed if not cut.start <= k < cut.stop)
    return replace(sheet, header=less(header), rows=[less(row) for row in sheet.rows], signed=kept)


def draw_sheet(sheet: Sheet, width: int, height: int) -> Canvas:
    """Centered, with as many digits as fit, and scrolled to the active row."""
    room = max(1, height - 1)
    if len(sheet.rows) > room > 1:
        room -= 1  # for the line that counts the rest
    first = max(0, min((sheet.active or 0) - room + 1, len(sheet.rows) - room))
    rows = sheet.rows[first : first + room]
    forms = (7, 4), (5, 3), (4, 2), (3, 2), (3, 1), (2, 1)
    for digits, gap in forms[:4] if _MORE in sheet.header else forms:
        texts = [list(sheet.header)] + [
            [shorten(x, _LONGEST_NAME) if isinstance(x, str) else number(x, digits) for x in row]
            for row in rows
        ]
        widths = _columns(texts)
        needed = sum(widths) + gap * (len(widths) - 1)
        if needed <= width - 2:
            break
    else:
        if len(sheet.header) > 3:  # a number cut short is another number
            return draw_sheet(_narrower(sheet), width, height)
    canvas, left = Canvas(width, height), max(1, (width - needed) // 2)
    for y, (row, cells) in enumerate(zip([sheet.header, *rows], texts, strict=True)):
        x, active = left, y > 0 and first + y - 1 == sheet.active
        if active:
            canvas.put(left - 1, y, "▸", Ink.ACTIVE)
        for k, (value, text, size) in enumerate(zip(row, cells, widths, strict=True)):
            if not isinstance(value, str):
                ink = signed(value) if k in sheet.signed else Ink.TEXT
            else:
                ink = Ink.DIM if y == 0 else _VERDICTS.get(text[:1], Ink.TEXT)
            flush_left = k == 0 or text[:1] in _VERDICTS
            canvas.put(x if flush_left else x + size - cell_len(text), y, text, ink + BOLD * active)
            x += size + gap
    if hidden := len(sheet.rows) - len(rows):
        canvas.put(left, len(rows) + 1, f"and {hidden:,} more", Ink.DIM)
    return canvas


def sheet_text(sheet: Sheet, width: int = 100, most: int = 100_000) -> str:
    """A sheet as plain text."""
    lines = (
        str(draw_sheet(sheet, width, min(len(sheet.rows), most) + 1)).replace("▸", " ").splitlines()
    )
    indent = min((len(line) - len(line.lstrip()) for line in lines if line.strip()), default=0)
    return "\n".join(line[indent:] for line in lines)
