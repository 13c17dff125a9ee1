"""Many pictures of one size, each under its label: the page of them that holds the chosen one."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from backprop_tui.autodiff.graph import Shape
from backprop_tui.views.canvas import Canvas, Span, width_of
from backprop_tui.views.palette import BOLD, Ink

ZOOMS = range(1, 7)


class Tile(NamedTuple):
    label: Sequence[Span]
    pictures: Sequence[Canvas]
    """Side by side."""


class Page(NamedTuple):
    size: Shape
    """The pixels of one picture, as it is drawn."""
    wide: int
    tall: int
    """The cells from one tile to the next."""
    across: int
    shown: range
    total: int
    room: tuple[int, int]
    """The pane's width and height."""

    def corner(self, item: int) -> tuple[int, int]:
        row, column = divmod(item - self.shown.start, self.across)
        return 1 + column * self.wide, row * self.tall

    def item_at(self, x: int, y: int) -> int | None:
        column = (x - 1) // self.wide
        item = self.shown.start + y // self.tall * self.across + column
        return item if 0 <= column < self.across and item in self.shown else None


def shrunk(shape: Shape, rows: int, columns: int) -> Shape:
    """`shape`, or as much less as fits in so many pixels."""
    share = min(1.0, rows / shape[0], columns / shape[1])
    return max(1, int(shape[0] * share + 1e-9)), max(1, int(shape[1] * share + 1e-9))


def page_of(
    shape: Shape,
    count: int,
    chosen: int,
    room: tuple[int, int],
    wanted: int | None = None,
    beside: int = 1,
    zooms: range = ZOOMS,
) -> Page:
    """Enlarged as far as leaves room for all, or for `wanted`, or else by the least of `zooms`.

    A tile has `beside` pictures.
    """
    width, height = room
    for zoom in reversed(zooms):
        whole = shape[0] * zoom, shape[1] * zoom
        size = shrunk(whole, 2 * (height - 1), width // beside - 1)
        wide, tall = max(3, beside * (size[1] + 1)), (size[0] + 1) // 2 + 1
        across = max(1, width // wide)
        if size == whole and across * (height // tall) >= min(count, wanted or count):
            break
    wide += across * (wide + 1) <= width and (beside > 1 or wanted is not None)
    page = across * max(1, height // tall)
    first = min(chosen, max(0, count - 1)) // page * page
    return Page(size, wide, tall, across, range(first, min(first + page, count)), count, room)


def draw_page(page: Page, chosen: int | None, tile: Callable[[int], Tile]) -> Canvas:
    canvas = Canvas(*page.room)
    for item in page.shown:
        (x, y), (label, pictures) = page.corner(item), tile(item)
        first, *rest = label
        if item == chosen:
            canvas.put(x - 1, y, "▸", Ink.ACTIVE + BOLD)
            first = (first if isinstance(first, str) else first[0], Ink.ACTIVE + BOLD)
        while rest and width_of([first, *rest]) >= page.wide:
            rest.pop()
        canvas.write(x, y, [first, *rest])
        for k, picture in enumerate(pictures):
            canvas.paste(picture, x + k * (page.size[1] + 1), y + 1)
    return canvas


def draw_unknown(size: Shape) -> Canvas:
    """Where a picture will be, once it has been computed."""
    canvas = Canvas(size[1], (size[0] + 1) // 2)
    canvas.chars[:], canvas.ink[:] = ord("·"), Ink.FAINT
    return canvas


def say_more(canvas: Canvas, page: Page, keys: str = ": ← → go through them") -> Canvas:
    """Under the tiles if there is room, and else after the last label."""
    if more := page.total - len(page.shown):
        _, y = page.corner(page.shown[-1])
        if y + page.tall < canvas.height:
            canvas.put(1, y + page.tall, f"and {more:,} more{keys}", Ink.DIM)
        elif not canvas.line(y)[-len(text := f" +{more:,}") :].strip():
            canvas.put(canvas.width - len(text), y, text, Ink.DIM)
    return canvas
