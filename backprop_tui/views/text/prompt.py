"""One guess: where each head looks, where the gradient arrives, and what is likely to come next."""

from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.playground.choosing import TOWARD
from backprop_tui.playground.state import Playground
from backprop_tui.playground.text import in_view
from backprop_tui.playground.text.in_view import Passage, now, passage, text_problem_of
from backprop_tui.views.bar import bar, percent
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.glyphs import cell_len
from backprop_tui.views.narration import draw_keys
from backprop_tui.views.palette import BOLD, SHADES, Ink, Palette, series, shade
from backprop_tui.views.text.characters import sign
from backprop_tui.views.view import View

_LABELS, _CHANCES, _LONGEST_BAR = 10, 24, 40
_NUMBERED = 4
"""A column this wide holds a share in figures."""
_RISING = "·▁▂▃▄▅▆▇"
_LEVELS = SHADES // 2


class _Columns(NamedTuple):
    """Where the characters in view stand."""

    places: range
    size: int
    end: int

    def x(self, place: int) -> int:
        return _LABELS + (place - self.places.start) * self.size


def _columns(playground: Playground, width: int) -> _Columns:
    shown, context = passage(playground), text_problem_of(playground).alphabet.context
    room = max(2, width - _LABELS - min(_CHANCES, width // 3) - 2)
    room = min(room, _NUMBERED * context + 1)
    least = max(cell_len(sign(c)) for c in shown.text)
    size = max(least, min(_NUMBERED, room // len(shown.text)))
    first = max(0, shown.place + 1 - room // size)
    places = range(first, min(len(shown.text), first + room // size))
    return _Columns(places, size, _LABELS + room)


def _rows(playground: Playground, most: int) -> list[tuple[int, int]]:
    """The block and the head of each row: whole blocks, among them the one in view."""
    blocks, heads = in_view.attention_shape(playground)
    together = max(1, most // max(1, heads))
    first = min(in_view.block(playground) // together * together, max(0, blocks - together))
    shown = range(first, min(blocks, first + together))
    return [(block, head) for block in shown for head in range(heads)][: max(0, most)]


def _draw_shares(
    canvas: Canvas, y: int, columns: _Columns, shares: Array, ink: int, palette: Palette
) -> None:
    """In figures where there is room, and else as bars against the largest."""
    largest, shaded = shares.max() or 1.0, palette.shaded and ink == Ink.TEXT
    for place in range(columns.places.start, min(columns.places.stop, len(shares))):
        share, x, size = shares[place], columns.x(place), columns.size
        if not np.isfinite(share):
            canvas.put(x + size - 1, y, "!", Ink.BAD)
        elif size == _NUMBERED:
            text = f"{100 * share:.0f}%" if share >= 0.005 else "·"
            look = Ink.FAINT if share < 0.005 else ink + BOLD * (share == largest)
            level = min(_LEVELS, int(share * _LEVELS + 0.5))
            paper = shade(_LEVELS + level) if shaded and level else None
            canvas.put(x, y, text.rjust(3).ljust(_NUMBERED), look, paper)
        else:
            level = round(share / largest * (len(_RISING) - 1))
            look = Ink.POSITIVE if ink == Ink.TEXT else ink
            text = _RISING[level] * (min(2, size) if level else 1)
            canvas.put(x + (size > 2), y, text, look if level else Ink.FAINT)


def _draw_passage(canvas: Canvas, shown: Passage, columns: _Columns) -> None:
    if columns.places.start:
        canvas.put(_LABELS - 1, 0, "…", Ink.DIM)
    for place in columns.places:
        text, x = sign(shown.text[place]), columns.x(place)
        before = max(0, columns.size - cell_len(text) - (columns.size > 1))
        spacing = text != shown.text[place]
        ink = Ink.FAINT if place > shown.place else Ink.DIM if spacing else Ink.STRONG
        if place == shown.place:
            canvas.put(x, 0, " " * columns.size, Ink.PAPER + BOLD, Ink.ACTIVE)
            canvas.put(x + before, 0, text, Ink.PAPER + BOLD)
        else:
            canvas.put(x + before, 0, text, ink)


def _draw_chances(canvas: Canvas, playground: Playground, left: int) -> None:
    """The likeliest letters. The true one is always among them."""
    numbers, letters = now(playground), text_problem_of(playground).alphabet.letters
    known = passage(playground).following is not None
    order = np.argsort(-numbers.chances, kind="stable")[: canvas.height - 1].tolist()
    if numbers.target not in order:
        order[-1:] = [numbers.target]
    canvas.put(left, 0, "next", Ink.DIM)
    if known:
        canvas.write(left + 8, 0, [("✓", Ink.GOOD), (" the true one", Ink.DIM)])
    for y, code in enumerate(order, 1):
        chance, true = float(numbers.chances[code]), known and code == numbers.target
        canvas.put(left, y, sign(letters[code]), Ink.STRONG)
        canvas.put(left + 2, y, percent(chance).rjust(5), Ink.STRONG if y == 1 else Ink.TEXT)
        drawn = bar(min(1, chance), 1, min(_LONGEST_BAR, canvas.width - left - 11))
        x = canvas.put(left + 8, y, drawn, Ink.GOOD if true else Ink.POSITIVE)
        canvas.put(x + bool(drawn), y, "✓" * true, Ink.GOOD)


def _draw_keys(canvas: Canvas, playground: Playground, more_blocks: bool, end: int) -> None:
    keys = [("T", "type"), ("w", "another")]
    if playground.focus == "graph":
        keys += [("←→", "move"), *[("↑↓", "block")] * more_blocks]
    elif more_blocks:
        keys.append(("shift+tab ↑↓" if playground.focus == "landscape" else "tab ↑↓", "block"))
    canvas.paste(draw_keys(keys, end, 0), 0, canvas.height - 1)


def _draw(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    canvas, shown, numbers = Canvas(width, height), passage(playground), now(playground)
    columns, seen = _columns(playground, width), slice(shown.place + 1)
    canvas.put(1, 0, "prompt" if in_view.prompt(playground) else "held out", Ink.DIM)
    _draw_passage(canvas, shown, columns)
    rows, (blocks, heads) = _rows(playground, height - 2), in_view.attention_shape(playground)
    for y, (block, head) in enumerate(rows, 1):
        assert numbers.shares is not None
        canvas.put(1, y, f"head {f'{block + 1}.' * (blocks > 1)}{head + 1}", Ink.DIM)
        shares = numbers.shares[block, head, shown.place, seen]
        _draw_shares(canvas, y, columns, shares, Ink.TEXT, palette)
    y = len(rows) + 1
    if numbers.reach is not None and not playground.predicting:
        canvas.put(1, y, "gradient", Ink.DIM)
        _draw_shares(canvas, y, columns, numbers.reach[seen], series(1), palette)
    if y + 1 < height:
        _draw_keys(canvas, playground, len(rows) < blocks * heads and blocks > 1, columns.end)
    for y in range(height):
        canvas.put(columns.end, y, "│", Ink.FAINT)
    _draw_chances(canvas, playground, columns.end + 2)
    return canvas


def _height(playground: Playground, width: int, most: int) -> int:
    blocks, heads = in_view.attention_shape(playground)
    return min(most, max(6, 2 + blocks * heads))


def along(playground: Playground, way: str) -> str | None:
    """The arrows move along the passage, and through the blocks."""
    if way in ("left", "right"):
        return f"character {TOWARD[way]}"
    many = in_view.attention_shape(playground)[0] > 1
    return f"{'block' if many else 'passage'} {TOWARD[way]}"


def _click(playground: Playground, x: int, y: int, w: int, h: int, _: Palette) -> str | None:
    columns = _columns(playground, w)
    place = columns.places.start + (x - _LABELS) // columns.size
    return f"character {place + 1}" if place in columns.places else None


def _title(playground: Playground) -> str:
    attends = in_view.attention_shape(playground)[0] > 0
    return "Attention and guess" if attends else "Next character"


PROMPT = View(
    "guess", "graph", _title,
    "The guess at what follows the marked character. A head's row is the share of its attention "
    "that each character gets, in percent or as bars against the largest. The last row is the "
    "share of the gradient that each one's vector gets, from the loss of the true next character "
    "or, past a prompt's end, of the likeliest. ↵ is a line break and · a space. ← → move the "
    "mark, T types a prompt, and w takes another held-out passage.",
    _draw, lambda playground: playground.position is None and in_view.writes(playground),
    along, _click, height=_height,
)  # fmt: skip
