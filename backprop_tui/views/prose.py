"""Running text, wrapped into lines of spans."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from backprop_tui.views.canvas import Canvas, Span, chop, width_of
from backprop_tui.views.glyphs import WIDE_TAIL, as_text, cell_len, in_cells
from backprop_tui.views.palette import BOLD, Ink

Line = list[tuple[str, int]]

MORE: Line = [("… ", Ink.DIM), ("d", Ink.ACTIVE + BOLD), (" more", Ink.DIM)]
"""Ends text that the details show in full."""
_WORDS = re.compile(r"\n| +|[^ \n]+")


def wrap(
    spans: Iterable[Span], width: int, most: int | None = None, more: Line | None = None
) -> list[Line]:
    """At most `most` lines. If there is more to say, the last ends with `more`, or an ellipsis."""
    width, lines, used = max(2, width), list[Line]([[]]), 0
    word: Line = []  # a word may be made of several spans, as when a full stop follows a number
    pieces = ((piece, ink) for text, ink in _inked(spans) for piece in _WORDS.findall(text))
    for piece, ink in (*pieces, ("", Ink.TEXT)):
        if piece.strip(" \n"):
            word.append((piece, ink))
            continue
        if used and used + width_of(word) > width:
            lines.append([])
            used = 0
        for text, color in word:
            for part in _parts(text, width) if cell_len(text) > width else (text,):
                if used + cell_len(part) > width:
                    lines.append([])
                    used = 0
                used += _append(lines[-1], part, color)
        word = []
        if piece == "\n":
            lines.append([])
            used = 0
        else:
            used += _append(lines[-1], piece[: max(0, width - used)], ink)
        if most is not None and len(lines) > most:
            break
    if most is not None and len(lines) > most:
        more = more or [("…", Ink.DIM)]
        last = _cut(lines[most - 1], width - width_of(more))
        if last and last[-1][0].rstrip().endswith("."):  # or the two would read as four dots
            last[-1] = last[-1][0].rstrip()[:-1], last[-1][1]
        last += more
        lines = [*lines[: most - 1], last][:most]
    return lines


def draw_sentence(text: str, width: int, height: int, ink: int = Ink.DIM) -> Canvas:
    """A sentence in the middle of a pane that has nothing else to show."""
    canvas, lines = Canvas(width, height), wrap([(text, ink)], min(width, 52))
    for y, line in enumerate(lines, max(0, (height - len(lines)) // 2)):
        canvas.write(max(0, (width - width_of(line)) // 2), y, line)
    return canvas


def _parts(word: str, width: int) -> Iterator[str]:
    """A word that is longer than a line."""
    cells, start = in_cells(word), 0
    while start < len(cells):
        end = start + width
        end -= cells[end : end + 1] == chr(WIDE_TAIL)
        yield as_text(cells[start:end])
        start = end


def _inked(spans: Iterable[Span]) -> Line:
    return [(span, Ink.TEXT) if isinstance(span, str) else span for span in spans]


def _append(line: Line, text: str, ink: int) -> int:
    if line and line[-1][1] == ink:
        line[-1] = line[-1][0] + text, ink
    else:
        line.append((text, ink))
    return cell_len(text)


def _cut(line: Line, width: int) -> Line:
    kept: Line = []
    for text, ink in line:
        if (room := width - width_of(kept)) > 0:
            if cell_len(text) > room:  # between words, unless the line is one word
                words = chop(text, room + 1).rpartition(" ")[0]
                return [*kept, (words if words or kept else chop(text, room), ink)]
            kept.append((text, ink))
    return kept


def listed(sections: Mapping[str, Sequence[tuple[str, str]]], width: int) -> list[Span]:
    """Headings, each over its terms and what they mean, in two columns."""
    indent = 4 + max(len(term) for rows in sections.values() for term, _ in rows)
    spans: list[Span] = []
    for heading, rows in sections.items():
        spans += ["\n\n", (heading, Ink.STRONG)]
        for term, meaning in rows:
            for k, line in enumerate(wrap([meaning], max(10, width - indent))):
                spans += ["\n", (f"  {'' if k else term}".ljust(indent), Ink.ACTIVE + BOLD), *line]
    return spans[1:]
