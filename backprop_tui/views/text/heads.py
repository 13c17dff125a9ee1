"""Each head's attention over the whole passage, as a picture."""

from backprop_tui.playground.state import Playground
from backprop_tui.playground.text.in_view import attention_shape, block, now, passage
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.glyphs import cell_len
from backprop_tui.views.palette import BOLD, Ink, Palette
from backprop_tui.views.shading import draw_pixels, pixel_rows, pooled
from backprop_tui.views.text.characters import sign
from backprop_tui.views.text.prompt import along
from backprop_tui.views.view import View


def _side(heads: int, across: int, width: int, height: int, palette: Palette) -> int:
    """The most pixels along a picture's side, with so many pictures in each row."""
    lines = height // -(-heads // across) - 2
    return min(width // across - 1, lines * pixel_rows(palette))


def _draw(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    canvas, shown, every = Canvas(width, height), passage(playground), now(playground).shares
    assert every is not None
    shares, length, deep = every[block(playground)], len(shown.text), pixel_rows(palette)
    heads = len(shares)
    across = max(range(heads, 0, -1), key=lambda n: _side(heads, n, width, height, palette))
    side = max(1, _side(heads, across, width, height, palette))
    side -= side % length if side > length else 0
    tall = -(-side // deep)
    scale, signs = side // length, [sign(c) for c in shown.text]
    spelt = all(cell_len(text) <= scale for text in signs)
    pitch = min(width // across, side + 3)
    left = max(1, (width - pitch * across + pitch - side) // 2)
    for head, picture in enumerate(shares):
        x, y = left + head % across * pitch, head // across * (tall + 2)
        canvas.put(x, y, f"head {head + 1}" if side > 6 else str(head + 1), Ink.DIM)
        pixels = pooled(picture, side, side)
        # A share too small to matter is left blank, as are the places that cannot be seen.
        canvas.paste(draw_pixels(pixels * (pixels >= 0.05), 1.0, palette), x, y + 1)
        for place, text in enumerate(signs if spelt else ()):
            ink = Ink.ACTIVE + BOLD if place == shown.place else Ink.DIM
            canvas.put(x + place * scale + (scale - 1) // 2, y + 1 + tall, text, ink)
    return canvas


def _title(playground: Playground) -> str:
    blocks = attention_shape(playground)[0]
    return f"Heads of block {block(playground) + 1} of {blocks}" if blocks > 1 else "Heads"


HEADS = View(
    "heads", "landscape", _title,
    "Where each head looks in the passage. A row is one character that asks, from the first at "
    "the top, and is deepest at the characters that it attends to. None can look to the right of "
    "the diagonal, at what comes later. ↑ ↓ choose the block.",
    _draw, lambda playground: attention_shape(playground)[0] > 0, along,
)  # fmt: skip
