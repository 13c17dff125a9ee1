"""What stands under an array's name: its numbers if they are few, and else a small picture."""

import math
from typing import Literal, NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Array, Shape
from backprop_tui.text import shape_text, squeeze
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.matrix import entry_text
from backprop_tui.views.palette import Ink, Palette, signed
from backprop_tui.views.shading import draw_pixels, largest, pixel_rows, sampled

_CELL, _SCALE = 5, 7
"""Cells for one entry, and for the ` ±0.52` after a picture."""


class Look(NamedTuple):
    """How much is shown of each array."""

    rows: int
    columns: int
    """The largest array that shows its numbers."""
    picture: int
    """Cells across a picture."""
    shape: Literal["beside", "below", "before"] = "beside"
    """Where a picture's shape is: beside the name, on a row below it, or before the picture."""
    scale: bool = True
    """Whether the size of the largest entry follows the picture."""
    low: bool = False
    """Whether a lane that holds only inputs is one row, with each picture after its name."""


class Face(NamedTuple):
    """The room for an array's values, and again for its gradients."""

    width: int
    height: int
    grid: tuple[int, int] | None
    """The rows and columns of its numbers; None for a picture."""
    shape: str
    """As in `Look`."""


def face_of(shape: Shape, look: Look, on_wire: bool = False) -> Face:
    if on_wire:
        return Face(look.picture + _SCALE * look.scale, 1, None, "beside")
    rows, columns = math.prod(shape[:-1]), shape[-1]
    if len(shape) == 1 and columns <= look.rows:
        rows, columns = columns, 1
    if math.prod(shape[:-2]) == 1 and rows <= look.rows and columns <= look.columns:
        return Face(columns * (_CELL + 1) - 1, rows, (rows, columns), "beside")
    width = look.picture + _SCALE * look.scale
    width += len(shape_text(shape)) if look.shape == "before" else 0
    return Face(width, 2 if rows > 2 and look.rows > 2 else 1, None, look.shape)


def draw_face(values: Array, face: Face, look: Look, gradient: bool, palette: Palette) -> Canvas:
    values = np.asarray(values, float)
    canvas, scale = Canvas(face.width, face.height), largest(values)
    if face.grid:
        for (y, column), value in np.ndenumerate(values.reshape(face.grid)):
            ink = signed(value) if gradient else Ink.TEXT if math.isfinite(value) else Ink.BAD
            canvas.put(column * (_CELL + 1), y, entry_text(value, scale, _CELL), ink)
        return canvas
    x = canvas.put(0, 0, shape_text(values.shape), Ink.DIM) if face.shape == "before" else 0
    plane = values.reshape(-1, values.shape[-1])
    if plane.shape[1] == 1:
        plane = plane.T  # a column would be a pixel or two
    across = look.picture
    across -= across % plane.shape[1] if plane.shape[1] < across else 0
    pixels = sampled(plane, face.height * pixel_rows(palette), across)
    canvas.paste(draw_pixels(pixels, scale, palette), x, 0)
    if not math.isfinite(scale):  # the sample may have missed it
        canvas.put(x, 0, "!", Ink.BAD)
    if look.scale:
        text = squeeze(scale, 5, most=2)
        text = "±" + text if text[0].isdigit() and scale else text
        canvas.put(x + across + 1, 0, text, Ink.DIM if math.isfinite(scale) else Ink.BAD)
    return canvas
