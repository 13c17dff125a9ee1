"""A widget that shows a canvas."""

from itertools import groupby

from rich.segment import Segment
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from backprop_tui.views.canvas import WIDE_TAIL, Canvas
from backprop_tui.views.palette import Palette


class Sheet(Widget):
    """Repaints only the rows that change."""

    def __init__(self, palette: Palette) -> None:
        super().__init__()
        self._palette = palette
        self.canvas = Canvas(0, 0)

    def show(self, canvas: Canvas) -> None:
        before, self.canvas = self.canvas, canvas
        if before.cells.shape != canvas.cells.shape:
            self.refresh()
            return
        for y in (before.cells != canvas.cells).any(axis=(0, 2)).nonzero()[0]:
            self.refresh(Region(0, int(y), canvas.width, 1))

    def render_line(self, y: int) -> Strip:
        if y >= self.canvas.height:
            return Strip.blank(self.size.width)
        cells = self.canvas.cells[:, y].T.tolist()
        return Strip(
            Segment(
                "".join(chr(cell[0]) for cell in run if cell[0] != WIDE_TAIL),
                self._palette.style(*inks),
            )
            for inks, run in groupby(cells, lambda cell: cell[1:])
        )
