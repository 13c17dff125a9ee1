"""The column beside the plot: read-outs, what to know about the picture, and its legend."""

import math
from functools import lru_cache

import numpy as np
from rich.cells import cell_len

from backprop_tui.text import brief, number
from backprop_tui.training.problem import Vector
from backprop_tui.views.canvas import Canvas, name_width, shorten, shorten_name
from backprop_tui.views.landscape import scene as look
from backprop_tui.views.landscape.frame import Frame, draw_scale, draw_strip
from backprop_tui.views.landscape.ground import Ground
from backprop_tui.views.landscape.picture import HATCH
from backprop_tui.views.landscape.scene import Scene
from backprop_tui.views.landscape.sketch import arrow_glyph
from backprop_tui.views.palette import BANDS, Ink, Palette, band, signed

Row = tuple[str, int, str, int]
"""A label and its ink, then a value and its ink, which go to the right."""

_SCALE_ROWS = BANDS // 2


def panel_width(width: int) -> int:
    return 0 if width < 26 else 11 if width < 38 else 14 if width < 60 else 18 if width < 90 else 21


def slice_words(scene: Scene, width: int) -> str:
    """The parameters that are held, as many as fit."""
    text = ""
    held = [k for k in range(min(len(scene.weights), width)) if k not in scene.axes]
    for shown, k in enumerate(held):
        name, value = scene.problem.packing.label(k), f"={number(scene.weights[k])}"
        entry = f"{' ' * bool(text)}{name}{value}"
        if cell_len(text + entry) + 2 * (shown + 1 < len(held)) > width:
            name = shorten_name(name, name_width(name, max(2, width - len(value))))
            return f"{text} …" if text else shorten(name + value, width)
        text += entry
    return text


def draw_panel(
    scene: Scene,
    frame: Frame | None,
    ground: Ground,
    notes: list[str],
    size: tuple[int, int],
    palette: Palette,
) -> Canvas:
    """When rows run short, the slopes go first, and then the legend.

    With no `frame`, the picture is not seen from above, and has no arrows.
    """
    width, height = size
    canvas = Canvas(width, height)
    if frame and len(scene.axes) > 1 and not frame.to_scale:
        notes = [*notes, "unequal scales" if width >= 14 else "stretched"]
    if frame and scene.gradient is not None and scene.problem.stochastic:
        # The loss and the map are of all the rows, and the arrows need not point down them.
        notes = ["batch slope" if scene.problem.batches else "noisy slope", *notes]
    if ground.undefined:
        notes = [*notes, f"{HATCH} undefined"]
    rows, parts = _readouts(scene, frame, width)
    strip = 2 if ground.levels and len(rows) + len(notes) + 2 <= height else 0
    if len(rows) + len(parts) + len(notes) + strip <= height:
        rows += parts
    elif len(rows) + len(notes) + strip < height and len(parts) == 2:
        rows.append(("", Ink.DIM, _pair(scene, width), Ink.TEXT))
    draw_rows(canvas, rows)

    room = height - len(rows) - len(notes)
    upright = len(set(ground.levels)) > 1 and width >= 18 and room >= _SCALE_ROWS + 2
    keys = _keys(scene, palette, frame is not None)
    y = len(rows) + (room > strip + 1)
    for note in notes:
        canvas.put(0, y, shorten(note, width), Ink.DIM)
        y += 1
    if upright:
        top = height - 1 - _SCALE_ROWS
        scale = _scale(ground.levels, palette)
        canvas.paste(scale, 0, top)
        if y + bool(notes) + len(keys) < top:
            _draw_keys(canvas, keys, 0, y + bool(notes))
        elif scale.width + 9 <= width:
            _draw_keys(canvas, keys, width - 8, height - 1 - len(keys))
    else:
        if strip:
            canvas.paste(draw_levels(ground.levels, width, palette), 0, height - 2)
        if y + len(keys) + strip + bool(strip) <= height:
            _draw_keys(canvas, keys, 0, y)
    return canvas


def draw_rows(canvas: Canvas, rows: list[Row]) -> None:
    for y, (label, label_ink, value, ink) in enumerate(rows):
        canvas.put(0, y, shorten_name(label, canvas.width - len(value) - bool(value)), label_ink)
        canvas.put(canvas.width - len(value), y, value, ink)


def _readouts(scene: Scene, frame: Frame | None, width: int) -> tuple[list[Row], list[Row]]:
    """The rows that always show, and those of the slope along each axis."""
    steepness = "steepness" if width >= 18 else "steep"
    downhill = "downhill" if width >= 14 else "down"
    ink = Ink.STRONG if math.isfinite(scene.loss) else Ink.BAD
    rows: list[Row] = [("loss", Ink.DIM, _fitted(scene.loss, width - 5), ink)]
    if frame is None:
        return rows, []
    labels = [f"∂{name}" for name in scene.names] if len(scene.axes) > 1 else ["slope"]
    if scene.gradient is None:
        rows += [(label, Ink.DIM, "?", Ink.DIM) for label in (steepness, downhill)]
        return rows, [(label, Ink.DIM, "?", Ink.DIM) for label in labels]
    size = _fitted(_length(scene.gradient), width - len(steepness) - 1)
    slopes = [float(scene.gradient[axis]) for axis in scene.axes]
    way = "none"
    if any(slopes) and all(map(math.isfinite, slopes)):
        right, lower = frame.heading(-slopes[0], -sum(slopes[1:]))
        way = arrow_glyph(right, -lower)
    rows.append((downhill, Ink.DIM, way, look.DOWNHILL_INK))
    if not scene.slopes_shown:
        return rows, []
    rows.insert(1, (steepness, Ink.DIM, size, Ink.TEXT))
    room = max(
        5, width - 1 - max(name_width(label, 5 if label == "slope" else 4) for label in labels)
    )
    return rows, [
        (label, Ink.DIM, "+" * (slope > 0) + _fitted(slope, room - (slope > 0)), signed(slope))
        for label, slope in zip(labels, slopes, strict=True)
    ]


def _length(vector: Vector) -> float:
    return math.hypot(*vector) if len(vector) < 1000 else math.sqrt(np.vdot(vector, vector))


def _fitted(value: float, width: int) -> str:
    """As many digits as there is room for, up to three."""
    return next((t for d in (3, 2) if len(t := number(value, d)) <= width), number(value, 1))


def _pair(scene: Scene, width: int) -> str:
    if scene.gradient is None:
        return ""
    forms = ((gap, digits) for digits in (3, 2, 1) for gap in (" ", ""))
    texts = (
        f"∂{gap}" + f",{gap}".join(number(scene.gradient[a], digits) for a in scene.axes)
        for gap, digits in forms
    )
    return next((text for text in texts if len(text) <= width), "")


def _keys(scene: Scene, palette: Palette, arrows: bool) -> list[tuple[str, int, str]]:
    keys = [(look.POINT, look.POINT_INK, "point"), ("•", look.PATH_INK, "path")]
    if scene.bowl:
        keys.append(("⠒" if palette.braille else "·", look.BOWL_INK, "bowl"))
    if not all(attempt.taken for attempt in scene.attempts):
        keys.append((look.TRIED, look.TRIED_INK, "tried"))
    if arrows and scene.gradient is not None and not scene.attempts:
        keys += [("→", look.DOWNHILL_INK, "down"), ("←", look.UPHILL_INK, "up")]
    if scene.step is not None:
        keys.append((look.STEP, look.STEP_INK, "step"))
    if len(scene.ghost):
        keys.append((look.GHOST, look.GHOST_INK, "ahead"))
    return keys


def _draw_keys(canvas: Canvas, keys: list[tuple[str, int, str]], x: int, y: int) -> None:
    for row, (glyph, ink, meaning) in enumerate(keys, y):
        canvas.write(x, row, [(glyph, ink), (f" {meaning}", Ink.DIM)])


def _labels(levels: tuple[float, ...]) -> list[str]:
    """With the fewest digits that tell the levels apart, up to five; or as rises from the first."""
    for digits in range(2, 6):
        labels = [brief(level, digits) for level in levels]
        if len(set(labels)) == len(set(levels)):
            return labels
    if labels[0] == labels[-1]:
        return [brief(levels[0], 2), *(f"+{brief(level - levels[0], 2)}" for level in levels[1:])]
    return labels


@lru_cache(maxsize=8)
def _scale(levels: tuple[float, ...], palette: Palette) -> Canvas:
    """Each label is the level between the two bands of its row."""
    return draw_scale(range(band(0), band(BANDS)), _labels(levels[::2]), palette)


@lru_cache(maxsize=8)
def draw_levels(levels: tuple[float, ...], width: int, palette: Palette) -> Canvas:
    low, high = _labels((levels[0], levels[-1]))
    if low == high:
        return draw_strip([band(0)], ("", f"all {low}"), width, palette)
    if len(low + high) + 3 <= width and not high.startswith("+"):
        low, high = f"≤{low}", f">{high}"
    return draw_strip(range(band(0), band(BANDS)), (low, high), width, palette)
