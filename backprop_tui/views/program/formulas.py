"""Both passes as formulas, in place of the circuit's numbers."""

from collections.abc import Sequence

from backprop_tui.errors import InputError
from backprop_tui.playground.state import Playground
from backprop_tui.text import count, printable
from backprop_tui.training.budget import KEY
from backprop_tui.views.canvas import Canvas, Span
from backprop_tui.views.glyphs import cell_len
from backprop_tui.views.palette import Ink, Palette
from backprop_tui.views.program.graph import CIRCUIT
from backprop_tui.views.prose import draw_sentence, wrap
from backprop_tui.views.view import View

_GAP = 4
_MANY_WEIGHTS, _LONG_TEXT = 10_000, 1_000


def _passes(playground: Playground) -> list[list[Span]] | None:
    """Their check takes many passes, so those of a large program are written between keys."""
    problem = playground.problem

    def line(text: str) -> list[Span]:
        name, sign, value = printable(text).partition("= ")
        return [(name, Ink.STRONG), (sign + value, Ink.TEXT)] if sign else [(name, Ink.TEXT)]

    def written() -> list[list[Span]]:
        from backprop_tui.explain.derive.lines import backward_lines
        from backprop_tui.explain.verify.written import point_of
        from backprop_tui.language.worked import forward_only

        text = forward_only(problem.model.text)
        try:
            backward = list(map(line, backward_lines(text, point_of(problem), problem.names)))
        except InputError as error:
            backward = [[(f"None is shown: {error}", Ink.DIM)]]
        forward = [line(row) for row in text.splitlines() if row.strip()]
        return [[("Backward", Ink.DIM)], *backward, [], [("Forward", Ink.DIM)], *forward]

    key = problem.model.text, tuple(problem.names), len(problem.start), problem.batch
    small = len(problem.start) < _MANY_WEIGHTS and len(problem.model.text) < _LONG_TEXT
    if small and problem.work < KEY // 10:
        return playground.cached("formulas", key, written)
    return playground.background.result("formulas", key, written)


def _width(rows: Sequence[Sequence[Span]]) -> int:
    return max(sum(cell_len(span[0]) for span in row) for row in rows)


def _draw(playground: Playground, width: int, height: int, _: Palette) -> Canvas:
    """In as many columns as there is room for."""
    if (passes := _passes(playground)) is None:
        return draw_sentence("Writing and checking the backward pass…", width, height)
    canvas, x = Canvas(width, height), 1
    rows = [
        part
        for row in passes
        for part in ([row] if _width([row]) < width - 1 else wrap(row, width - 2))
    ]
    while rows and height > 0:
        column = rows[:height]
        if [] in column[1:] and len(rows) > height:  # the next pass starts a column of its own
            column = column[: column.index([], 1) + 1]
        if x + _width(column) > width:
            break
        for y, row in enumerate(column):
            canvas.write(x, y, row)
        x, rows = x + _width(column) + _GAP, rows[len(column) :]
        rows = rows[rows[:1] == [[]] :]
    if left := sum(map(bool, rows)):
        more = f" {count(left, 'more line')}: {'see derive' if playground.zoomed else 'z zooms'}"
        canvas.put(max(0, width - len(more) - 1), height - 1, more, Ink.ACTIVE)
    return canvas


FORMULAS = View(
    "formulas", "graph", "as formulas",
    "The backward pass as lines of the language, and then the program. dz is the gradient of the "
    "loss by z. The command derive prints the same lines.",
    _draw, height=CIRCUIT.height,
    offered=lambda playground: not (playground.predicting or playground.locked),
)  # fmt: skip
