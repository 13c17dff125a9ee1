"""Where the layers of a network go in a pane: a column for each, between two rows of words."""

from dataclasses import dataclass
from functools import lru_cache

from backprop_tui.views.glyphs import cell_len

LOSS_WIDTH = 8
MOST_WIRED = 8
"""With more units than this at either end, wires would fill their gap."""
LEAST_GAP = 8
"""In less, wires are a blot, and a matrix is taken for a layer."""
_DIGITS = 6


@dataclass(frozen=True)
class Column:
    layer: int
    x: int
    units: int
    top: int
    height: int
    spacing: int
    """Rows from one unit to the next; 0 where they are too many for that, and are a picture."""

    def row(self, unit: int) -> int:
        return self.top + (unit * self.spacing or unit * self.height // self.units)

    def unit_at(self, y: int) -> int | None:
        return next((unit for unit in range(self.units) if self.row(unit) == y), None)


@dataclass(frozen=True)
class Layout:
    columns: tuple[Column, ...]
    """Those in view."""
    cell: int
    """The width of each."""
    digits: int
    """How much of that goes to a unit's number; 0 for a batch, or where there is no room."""
    gap: int
    labels: tuple[int, int]
    """Cells for the names of the inputs, and of the outputs."""
    loss_x: int

    @property
    def caption(self) -> int:
        """Cells for the words over and under a column."""
        return self.cell + (4 if self.gap >= LEAST_GAP else 0)


def label_width(names: tuple[str, ...], most: int) -> int:
    longest = max(map(cell_len, names), default=0)
    return min(longest, most) + bool(longest)


def rows_needed(widths: tuple[int, ...], most: int) -> int:
    """Units get every other row where that fits, so that their wires stay apart."""
    tallest = max(widths)
    return 2 * tallest + 1 if 2 * tallest < most else min(most, tallest + 2)


def _window(size: int, room: int, focus: int) -> range:
    """It moves by whole pages, so that most moves of the focus leave it still."""
    room = max(1, min(size, room))
    start = min(focus // room * room, size - room)
    return range(start, start + room)


def _detail(layers: int, room: int, examples: int) -> tuple[int, int, int]:
    """The cell, the digits and the gap: the weights go first when room is short."""
    choices = ((16, 22), (12, 18), (8, 14), (6, 12), (5, 9), (4, 8))
    for cell, gap in choices if examples > 1 else ((_DIGITS + 3, 12), (_DIGITS + 2, 2)):
        if layers * cell + (layers - 1) * gap <= room:
            gap = min(36, (room - layers * cell) // (layers - 1))
            return cell, _DIGITS if examples == 1 else 0, gap
    pitch = max(3, (room + 1) // layers)
    gap = 1 if pitch < 8 else 3
    return pitch - gap, 0, gap


@lru_cache(maxsize=8)
def lay_out(
    widths: tuple[int, ...],
    labels: tuple[int, int],
    examples: int,
    size: tuple[int, int],
    focus: int,
) -> Layout:
    """`focus` is the layer that must be in view."""
    width, rows = size[0], max(1, size[1] - 2)
    room = width - 2 - sum(labels) - LOSS_WIDTH
    cell, digits, gap = _detail(len(widths), room, examples)
    layers = _window(len(widths), (room + gap) // (cell + gap), focus)
    left = 1 + labels[0] + max(0, room + gap - (cell + gap) * len(layers)) // 2
    columns = []
    for place, layer in enumerate(layers):
        units = widths[layer]
        spacing = 0 if units > rows else min(4, (rows - 1) // max(1, units - 1), max(2, rows // 4))
        height = (units - 1) * spacing + 1 if spacing or units == 1 else rows
        top, x = 1 + (rows - height) // 2, left + place * (cell + gap)
        columns.append(Column(layer, x, units, top, height, spacing or int(units == 1)))
    end = left + (cell + gap) * len(layers) - gap + labels[1]
    return Layout(tuple(columns), cell, digits, gap, labels, end + 1)
