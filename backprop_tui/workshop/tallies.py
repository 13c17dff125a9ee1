"""How a room's answers are spread, as bars: the same for the lecturer and the learners."""

from collections.abc import Sequence

from backprop_tui.views.canvas import Canvas, shorten
from backprop_tui.views.glyphs import cell_len
from backprop_tui.views.palette import BOLD, Ink
from backprop_tui.workshop.messages import Tally

MARKS = {True: ("✓", Ink.GOOD), False: ("✗", Ink.BAD), None: (" ", Ink.POSITIVE)}
MOST_TALLIES = 6


def abridged(tallies: list[Tally]) -> list[Tally]:
    """Where there are too many, the last row stands for the rest."""
    if len(tallies) <= MOST_TALLIES:
        return tallies
    shown, rest = tallies[: MOST_TALLIES - 1], tallies[MOST_TALLIES - 1 :]
    counts = tuple(map(sum, zip(*(tally.counts for tally in rest), strict=True)))
    return [*shown, Tally(f"({len(rest)} other answers)", counts)]


def draw_tallies(tallies: Sequence[Tally], width: int, own: str = "", gap: int = 0) -> Canvas:
    """A row for each: the latest round, after the share that it had in the round before."""
    canvas = Canvas(width, max(0, len(tallies) * (1 + gap) - gap))
    if not tallies:
        return canvas
    totals = [max(1, sum(counts)) for counts in zip(*(t.counts for t in tallies), strict=True)]
    texts = min(max(12, *(cell_len(tally.text) for tally in tallies)), 60, width * 11 // 20)
    for y, tally in zip(range(0, canvas.height, 1 + gap), tallies, strict=True):
        (mark, ink), mine = MARKS[tally.correct], bool(own) and tally.text == own
        canvas.write(0, y, [(mark, ink + BOLD), ("●" if mine else " ", Ink.ACTIVE)])
        canvas.put(3 if own else 2, y, shorten(tally.text, texts), Ink.STRONG if mine else Ink.TEXT)
        x, share = texts + 4, tally.counts[-1] / totals[-1]
        if len(totals) > 1:
            x = canvas.put(x, y, f"{tally.counts[-2] / totals[-2]:4.0%} →", Ink.DIM)
        x = canvas.write(x, y, [(f"{share:5.0%}", Ink.STRONG), (f"{tally.counts[-1]:4} ", Ink.DIM)])
        canvas.put(x, y, "▆" * max(round((width - x) * share), share > 0), ink)
    return canvas
