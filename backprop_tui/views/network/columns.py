"""Where the layers of a network go in a pane: a column for each, and a row for each unit."""

from dataclasses import dataclass
from functools import lru_cache

from rich.cells import cell_len

LOSS_WIDTH = 8
_LEAST_GAP = 6


@dataclass(frozen=True)
class Column:
    layer: int
    x: int
    units: range
    """Those in view."""
    top: int
    spacing: int
    more: int
    """How many units are out of view."""

    def row(self, unit: int) -> int:
        return self.top + (unit - self.units.start) * self.spacing


@dataclass(frozen=True)
class Layout:
    columns: tuple[Column, ...]
    """Those in view."""
    strip: int
    """Cells of shading for each unit."""
    digits: int
    """Cells for its number; 0 where there is no room."""
    gap: int
    labels: tuple[int, int]
    """Cells for the names of the inputs, and of the outputs."""
    loss_x: int

    @property
    def cell(self) -> int:
        return self.strip + (self.digits + 1 if self.digits else 0)


def label_width(names: tuple[str, ...], most: int) -> int:
    longest = max(map(cell_len, names[:200]), default=0)
    return min(longest, most) + bool(longest)


def rows_needed(widths: tuple[int, ...], most: int) -> int:
    """Units get every other row where that fits, so that their wires stay apart."""
    tallest = max(widths)
    return 2 * tallest if 2 * tallest <= most else min(most, tallest + 1)


def _window(size: int, room: int, focus: int) -> range:
    """It moves by whole pages, so that most moves of the focus leave it still."""
    room = max(1, min(size, room))
    start = min(focus // room * room, size - room)
    return range(start, start + room)


def _detail(layers: int, room: int, examples: int) -> tuple[int, int, int]:
    """The strip, the digits and the gap: numbers go first when room is short, and then wires."""
    digits = 5 if examples > 1 else 6
    for strip, gap in ((8, 12), (6, 9), (4, 7), (3, _LEAST_GAP), (2, 4)):
        strip = min(strip, max(2, examples))
        cells = layers * (strip + 1 + digits)
        if cells + (layers - 1) * gap <= room:
            return strip, digits, min(30, (room - cells) // (layers - 1))
    pitch = max(3, (room + 1) // layers)
    return (pitch - 1, 0, 1) if pitch < 9 else (4, 0, (room - 4 * layers) // (layers - 1))


@lru_cache(maxsize=8)
def lay_out(
    widths: tuple[int, ...],
    labels: tuple[int, int],
    examples: int,
    size: tuple[int, int],
    focus: tuple[int, int],
) -> Layout:
    """`focus` is the layer and the unit that must be in view. The top row is for headings."""
    width, height = size
    room = width - 2 - sum(labels) - LOSS_WIDTH
    strip, digits, gap = _detail(len(widths), room, examples)
    pitch = strip + (digits + 1 if digits else 0) + gap
    layers = _window(len(widths), (room + gap) // pitch, focus[0])
    left = 1 + labels[0] + max(0, room + gap - pitch * len(layers)) // 2
    rows, columns = height - 1, []
    for place, layer in enumerate(layers):
        count = widths[layer]
        units = _window(count, rows - (count > rows), focus[1] if layer == focus[0] else 0)
        spacing = 2 if 2 * count - 1 <= rows else 1
        top = 1 + (0 if count > rows else (rows - (count - 1) * spacing - 1) // 2)
        columns.append(Column(layer, left + place * pitch, units, top, spacing, count - len(units)))
    end = left + pitch * len(layers) - gap + labels[1]
    return Layout(tuple(columns), strip, digits, gap, labels, end + 1)
