"""The column beside the plot: read-outs, what to know about the picture, and its legend."""

import math
from functools import lru_cache

import numpy as np

from backprop_tui.text import brief, number, squeeze
from backprop_tui.training.problem import Vector
from backprop_tui.views.canvas import Canvas, name_width, shorten, shorten_name
from backprop_tui.views.glyphs import cell_len
from backprop_tui.views.landscape import scene as look
from backprop_tui.views.landscape.frame import Frame
from backprop_tui.views.landscape.ground import Ground
from backprop_tui.views.landscape.scene import Scene
from backprop_tui.views.landscape.sketch import arrow_glyph
from backprop_tui.views.listing import Row, draw_rows
from backprop_tui.views.palette import BANDS, Ink, Palette, band, signed
from backprop_tui.views.picture import HATCH, half_blocks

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


def scale_notes(scene: Scene, frame: Frame | None, width: int) -> list[str]:
    stretched = frame is not None and len(scene.axes) > 1 and not frame.to_scale
    return ["unequal scales" if width >= 14 else "stretched"] * stretched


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
    notes = [*notes, *scale_notes(scene, frame, width)]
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
        rows.append(Row("", _pair(scene, width), value_ink=Ink.TEXT))

    room = height - len(rows) - len(notes)
    upright = len(set(ground.levels)) > 1 and width >= 18 and room >= _SCALE_ROWS + 2
    rows += [*[Row()] * (room > strip + 1), *map(Row, notes)]
    canvas, keys, y = draw_rows(rows, *size), _keys(scene, palette, frame), len(rows)
    if upright:
        top = height - 1 - _SCALE_ROWS
        scale = _scale(ground.levels, palette)
        canvas.paste(scale, 0, top)
        if y + bool(notes) + keys.height < top:
            canvas.paste(keys, 0, y + bool(notes))
        elif scale.width + keys.width < width:
            canvas.paste(keys, width - keys.width, height - 1 - keys.height)
    else:
        if strip:
            canvas.paste(draw_levels(ground.levels, width, palette), 0, height - 2)
        if y + keys.height + strip + bool(strip) <= height:
            canvas.paste(keys, 0, y)
    return canvas


def _readouts(scene: Scene, frame: Frame | None, width: int) -> tuple[list[Row], list[Row]]:
    """The rows that always show, and those of the slope along each axis."""
    steepness = "steepness" if width >= 18 else "steep"
    downhill = "downhill" if width >= 14 else "down"
    ink = Ink.STRONG if math.isfinite(scene.loss) else Ink.BAD
    rows = [Row("loss", squeeze(scene.loss, width - 5), value_ink=ink)]
    if frame is None:
        return rows, []
    labels = [f"∂{name}" for name in scene.names] if len(scene.axes) > 1 else ["slope"]
    if scene.gradient is None:
        rows += [Row(label, "?", value_ink=Ink.DIM) for label in (steepness, downhill)]
        return rows, [Row(label, "?", value_ink=Ink.DIM) for label in labels]
    size = squeeze(_length(scene.gradient), width - len(steepness) - 1)
    slopes = [float(scene.gradient[axis]) for axis in scene.axes]
    rows.append(Row(downhill, _way(scene, frame, -1) or "none", value_ink=look.DOWNHILL_INK))
    if not scene.slopes_shown:
        return rows, []
    rows.insert(1, Row(steepness, size, value_ink=Ink.TEXT))
    room = max(
        5, width - 1 - max(name_width(label, 5 if label == "slope" else 4) for label in labels)
    )
    return rows, [
        Row(label, _with_sign(slope, room), value_ink=signed(slope))
        for label, slope in zip(labels, slopes, strict=True)
    ]


def _way(scene: Scene, frame: Frame | None, sign: int) -> str:
    """The arrow that points uphill, or with a `sign` of −1 downhill; nothing if there is none."""
    if frame is None or scene.gradient is None:
        return ""
    slopes = [sign * float(scene.gradient[axis]) for axis in scene.axes]
    if not (any(slopes) and all(map(math.isfinite, slopes))):
        return ""
    right, lower = frame.heading(slopes[0], sum(slopes[1:]))
    return arrow_glyph(right, -lower)


def _length(vector: Vector) -> float:
    return math.hypot(*vector) if len(vector) < 1000 else math.sqrt(np.vdot(vector, vector))


def _with_sign(value: float, width: int) -> str:
    """As many digits as there is room for, up to three."""
    texts = ["+" * (value > 0) + number(value, digits) for digits in (3, 2, 1)]
    return next((text for text in texts if len(text) <= width), texts[-1])


def _pair(scene: Scene, width: int) -> str:
    if scene.gradient is None:
        return ""
    forms = ((gap, digits) for digits in (3, 2, 1) for gap in (" ", ""))
    texts = (
        f"∂{gap}" + f",{gap}".join(number(scene.gradient[a], digits) for a in scene.axes)
        for gap, digits in forms
    )
    return next((text for text in texts if len(text) <= width), "")


def _keys(scene: Scene, palette: Palette, frame: Frame | None) -> Canvas:
    keys = [(look.POINT, look.POINT_INK, "point"), ("•", look.PATH_INK, "path")]
    if scene.bowl:
        keys.append(("⠒" if palette.braille else "·", look.BOWL_INK, "bowl"))
    if not all(attempt.taken for attempt in scene.attempts):
        keys.append((look.TRIED, look.TRIED_INK, "tried"))
    if (down := _way(scene, frame, -1)) and not scene.attempts:
        keys += [(down, look.DOWNHILL_INK, "down"), (_way(scene, frame, 1), look.UPHILL_INK, "up")]
    if scene.step is not None:
        keys.append((look.STEP, look.STEP_INK, "step"))
    if len(scene.ghost):
        keys.append((look.GHOST, look.GHOST_INK, "ahead"))
    return draw_rows([Row(words, mark=(glyph, ink)) for glyph, ink, words in keys], 8, len(keys))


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
    labels = _labels(levels[::2])
    canvas = Canvas(3 + max(map(len, labels)), len(labels))
    canvas.paste(half_blocks(band(0) + np.array([range(BANDS)[::-1]] * 2).T, palette), 0, 0)
    for row, text in enumerate(reversed(labels)):
        canvas.put(3, row, text, Ink.DIM)
    return canvas


@lru_cache(maxsize=8)
def draw_levels(levels: tuple[float, ...], width: int, palette: Palette) -> Canvas:
    """Two rows: the bands from left to right, and under them what the ends mean."""
    (low, high), last = _labels((levels[0], levels[-1])), BANDS - 1
    if low == high:
        low, high, last = "", f"all {low}", 0
    elif len(low + high) + 3 <= width and not high.startswith("+"):
        low, high = f"≤{low}", f">{high}"
    canvas = draw_rows(
        [Row(), Row(low * (len(low + high) < width), high, value_ink=Ink.DIM)], width, 2
    )
    inks = band(0) + np.linspace(0, last, width).round().astype(np.intp)
    canvas.paste(half_blocks(np.array([inks, inks]), palette), 0, 0)
    return canvas
