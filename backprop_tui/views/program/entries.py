"""The arrays of the walk's present step, with the entries lit that make one entry of the result."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from backprop_tui.explain.entries.sums import EntrySum, Table, entry_name, position_of, taken
from backprop_tui.playground.state import Playground
from backprop_tui.playground.walking import present_entry
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.matrix import Matrix, draw_matrix, entry_at, matrix_width
from backprop_tui.views.palette import BOLD, Ink, Palette
from backprop_tui.views.view import View

_GAP = 3
"""The columns between two arrays, with their sign in the middle."""
_LEAST = 12
"""The columns for one number with its position, under a name."""
_PICTURED = 12
"""In fewer rows than this, pictures would leave too few for the numbers of a sum."""


class _Placed(NamedTuple):
    matrix: Matrix
    sign: str
    room: int
    cells: Canvas
    x: int
    y: int


def _shown(playground: Playground) -> EntrySum | None:
    if playground.position is None or not playground.selection.sums or playground.problem.scalar:
        return None
    return present_entry(playground)


def _takes_over(playground: Playground) -> bool:
    looking_elsewhere = playground.focus == "trace" or playground.selected is not None
    return not looking_elsewhere and _shown(playground) is not None


def _first_term(parts: Sequence[Table]) -> int:
    """Where the tables go pair by pair, the first pair that adds something."""
    paired = len({len(table.lit) for table in parts}) == 1 and len(parts[0].lit) > 1
    return int(np.all([taken(table) != 0 for table in parts], axis=0).argmax()) if paired else 0


def _matrix(table: Table, height: int, term: int = 0) -> Matrix:
    lit = np.zeros(np.shape(table.values), bool)
    lit.flat[table.lit] = True
    upright = table.upright and lit.ndim == 1
    values, pictured = np.asarray(table.values), height >= _PICTURED
    anchor = position_of(table.lit[term], lit.shape) if len(table.lit) else None
    if table.anchor is not None:
        anchor = position_of(table.anchor, lit.shape)
    return Matrix(
        table.label,
        values,
        table.derivative,
        lit,
        anchor=anchor,
        upright=upright,
        pictured=pictured,
    )


def _rooms(wanted: Sequence[int], width: int) -> list[int]:
    """The narrow get what they want, and the rest share what is left."""
    rooms = list(wanted)
    for place, k in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        rooms[k] = min(wanted[k], width // (len(wanted) - place))
        width -= rooms[k]
    return rooms


def _placed(playground: Playground, width: int, height: int, palette: Palette) -> list[_Placed]:
    found, veiled = _shown(playground), playground.veiled
    assert found
    parts = (found.givens if veiled and found.givens else found.parts)[
        : width // (_LEAST + _GAP) - 1
    ]
    result = replace(_matrix(found.result, height), cursor=found.position, veiled=veiled)
    term = _first_term(parts)
    matrices = [result, *(_matrix(table, height, term) for table in parts)]
    wanted = [matrix_width(matrix, width, height, palette) for matrix in matrices]
    rooms = _rooms(wanted, width - 1 - _GAP * len(parts))
    # With all the room there is, an array is laid out just as it was when it was measured.
    rooms = [width if room == want else room for room, want in zip(rooms, wanted, strict=True)]
    drawn = [draw_matrix(m, room, height, palette) for m, room in zip(matrices, rooms, strict=True)]
    spare = width - sum(cells.width for cells in drawn)
    gap = max(_GAP, min(_GAP + 4, spare // (len(drawn) + 1)))
    x, y = max(0, (spare - gap * len(parts)) // 2), (height - max(c.height for c in drawn)) // 2
    placed = []
    for matrix, table, room, cells in zip(
        matrices, [found.result, *parts], rooms, drawn, strict=True
    ):
        placed.append(_Placed(matrix, table.sign, room, cells, x, y))
        x += cells.width + gap
    return placed


def _draw(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    canvas, placed = Canvas(width, height), _placed(playground, width, height, palette)
    heights = [each.cells.height for each in placed]
    middle = placed[0].y + max(1, min(max(heights) // 2, min(heights) - 1))
    for each in placed:
        canvas.paste(each.cells, each.x, each.y)
    for before, each in pairwise(placed):
        between = (before.x + before.cells.width + each.x - len(each.sign) + 1) // 2
        # Close beside a number, a sign would seem to be about that number.
        roomy = each.x - before.x - before.cells.width > _GAP + 1
        canvas.put(between, middle if roomy else each.y, each.sign, Ink.TEXT + BOLD)
    return canvas


def _click(
    playground: Playground, x: int, y: int, width: int, height: int, palette: Palette
) -> str | None:
    result = _placed(playground, width, height, palette)[0]
    entry = entry_at(result.matrix, result.room, height, palette, x - result.x, y - result.y)
    return f"entry {','.join(map(str, entry))}" if entry else None


def _title(playground: Playground) -> str:
    found = _shown(playground)
    assert found
    name = entry_name(found.result.label, found.position)
    choosing = np.size(found.result.values) > 1 and not playground.predicting
    keys = " · arrows choose the entry" * (choosing and playground.focus == "landscape")
    return f"What makes {name}{keys}"


ENTRIES = View(
    "entries", "landscape", _title,
    "The step of the walk, for one entry. On the left is the array that it makes, and beside it "
    "are those that it is made from. ▸ marks the entries that take part, and the narration adds "
    "them up. Arrows or a click choose another entry. v goes back to the other panes. The "
    "key I brings this one back.",
    _draw, offered=lambda playground: False, arrow=lambda playground, way: f"entry {way}",
    click=_click, takes_over=_takes_over, wide=True,
)  # fmt: skip
