"""One app's screen, made fit to be shown by another process."""

import zlib

import numpy as np

from backprop_tui.tui.board import boxes
from backprop_tui.tui.terminal import TerminalApp
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.glyphs import FIRST_MARKED, as_text, in_cells
from backprop_tui.views.palette import Ink
from backprop_tui.workshop.messages import Picture


def picture_of(canvas: Canvas) -> Picture:
    """Each process numbers its letters with marks in its own way, so those go as text."""
    marked = set(canvas.chars[canvas.chars >= FIRST_MARKED].tolist())
    cells = zlib.compress(canvas.cells.tobytes(), 1)
    return Picture(canvas.width, canvas.height, cells, {c: as_text(chr(c)) for c in marked})


def canvas_of(picture: Picture) -> Canvas:
    canvas = Canvas(picture.width, picture.height)
    cells = np.frombuffer(zlib.decompress(picture.cells), canvas.cells.dtype)
    canvas.cells[:] = cells = cells.reshape(canvas.cells.shape)
    for code, text in picture.glyphs.items():
        canvas.chars[cells[0] == code] = ord(in_cells(text)[0])
    return canvas


def with_dialog(app: TerminalApp) -> Canvas:
    """What the terminal shows. A dialog's colors become the inks that have them."""
    canvas = app.board.canvas.copy()
    if not (covered := boxes(app)):
        return canvas
    inks = {app.palette.color(ink).get_truecolor(): ink for ink in Ink if ink > Ink.FAINT}
    rows = app.screen._compositor.render_strips()
    for box in covered:
        for y, row in enumerate(rows[box.y : box.bottom], box.y):
            x = box.x
            for text, style, _ in row.crop(box.x, box.right):
                color = style.color.get_truecolor() if style and style.color else None
                ink = inks.get(color, Ink.TEXT) if color else Ink.TEXT
                look = (Ink.PAPER, Ink.ACTIVE) if style and style.reverse else (ink, Ink.PAPER)
                x = canvas.put(x, y, text, *look)
    canvas.mend()
    return canvas


def blot_out(canvas: Canvas, secret: str) -> None:
    for y in range(canvas.height):
        while secret and (x := canvas.line(y).find(secret)) >= 0:
            canvas.chars[y, x : x + len(secret)] = ord("•")
