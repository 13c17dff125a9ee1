"""The surface: the map in three dimensions, with the ball and its path."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from backprop_tui.autodiff.graph import Array
from backprop_tui.training.problem import Vector
from backprop_tui.views.canvas import Canvas, shorten_name
from backprop_tui.views.glyphs import cell_len
from backprop_tui.views.landscape import scene as marks
from backprop_tui.views.landscape.bands import NO_BAND, Bands, banded
from backprop_tui.views.landscape.blocks import FINE, draw_blocks, split
from backprop_tui.views.landscape.ground import Ground, levels_over, losses_over
from backprop_tui.views.landscape.pane import (
    draw_landscape,
    frame_of,
    say_what_is_left_out,
    steps_of,
)
from backprop_tui.views.landscape.panel import draw_panel, panel_width
from backprop_tui.views.landscape.relief import (
    Camera,
    Relief,
    Sight,
    brightness,
    height_at,
    look,
    relief_of,
)
from backprop_tui.views.landscape.scene import Scene
from backprop_tui.views.landscape.sketch import Sketch, arrow_glyph
from backprop_tui.views.palette import BOLD, LIGHTS, Ink, Palette, lit
from backprop_tui.views.raster import dots_along

PARTS = 96
_ACROSS = FINE // 2
_PLAN = np.array([[300], [300]])
"""A path is traced on a square of so many dots, which are then lifted onto the surface."""


class _Solid(NamedTuple):
    relief: Relief
    camera: Camera
    sight: Sight
    picture: Canvas


def draw_surface(
    scene: Scene, angles: tuple[int, int], width: int, height: int, palette: Palette
) -> Canvas:
    """`angles` are the camera's turn and tilt. The bands are those of the map of this size."""
    frame = frame_of(scene, width, height)
    window = frame.window if frame and scene.measured else scene.window
    losses = losses_over(scene, window, PARTS, PARTS, enough=0.25) if frame else None
    if frame is None or losses is None:
        return draw_landscape(scene, width, height, palette)
    levels, area = tuple(levels_over(scene, frame, losses).tolist()), frame.area
    camera = Camera(*angles, _ACROSS * (area.x + area.width), FINE * (area.height + 1))
    solid = _solid(losses.tobytes(), levels, camera, palette)
    picture = solid.picture.copy()
    # Without color, only another glyph tells the path from the net.
    sketch = Sketch(picture, replace(palette, braille=palette.braille and palette.colored))
    spans = np.array([window.x, window.y])
    _name_axes(picture, scene, camera)
    note = _draw_run(sketch, scene, solid, spans)
    canvas, side = Canvas(width, height), panel_width(width)
    canvas.paste(picture, 0, 0)
    notes = ["log heights"] * solid.relief.logarithmic + say_what_is_left_out(canvas, scene) + note
    if side:
        legend = Ground(picture, levels if palette.shaded else (), False)
        panel = draw_panel(scene, None, legend, notes, (side, picture.height), palette)
        canvas.paste(panel, width - side, 0)
    return canvas


@lru_cache(maxsize=1)
def _relief(losses: bytes) -> Relief:
    return relief_of(np.frombuffer(losses).reshape(PARTS, PARTS))


@lru_cache(maxsize=1)
def _solid(losses: bytes, levels: tuple[float, ...], camera: Camera, palette: Palette) -> _Solid:
    relief = _relief(losses)
    sight, bands = look(relief, camera), banded(relief.losses, np.array(levels))
    sight.top[:] &= bands.take(sight.parts) != NO_BAND
    if palette.shaded:
        picture = _shaded(relief, bands, camera, sight, palette)
    else:
        picture = _meshed(relief, camera, sight, palette)
    return _Solid(relief, camera, sight, picture)


def _shaded(relief: Relief, bands: Bands, camera: Camera, sight: Sight, palette: Palette) -> Canvas:
    light = brightness(relief, camera) * (LIGHTS - 1)
    looks = np.array([bands.ravel(), 2 * light.ravel()], np.float32)
    samples = np.array(
        [30 * sight.top, 20 * sight.side, *(looks.take(sight.parts, 1) * sight.top)], np.float32
    )
    chars, *means = split(samples, camera.width // _ACROSS)
    inks = []
    for top, side, level, shine in means:
        top, side = top / 30, side / 20
        level, shine = (
            np.rint(x / np.maximum(top, 0.1)).astype(np.intp) for x in (level, shine / 2)
        )
        beside = np.where(top + side > 0.5, Ink.PANEL, Ink.PAPER)
        inks.append(np.where((top > side) & (top + side > 0.5), lit(level, shine), beside))
    front, back = inks
    # One step of light or band is hardly seen, and its glyph would take many bytes at every turn.
    faint = (np.minimum(front, back) >= lit(0, 0)) & np.isin(np.abs(front - back), (1, LIGHTS))
    return draw_blocks(chars, np.where(faint, back, front), back)


def _meshed(relief: Relief, camera: Camera, sight: Sight, palette: Palette) -> Canvas:
    """With too few colors for shading, a net lies over the surface."""
    picture = Canvas(camera.width // _ACROSS, camera.height // FINE)
    if not palette.braille:
        cells = np.s_[FINE // 2 :: FINE, ::2]
        shades = (brightness(relief, camera).take(sight.parts[cells]) * 3.99).astype(np.intp)
        picture.ink[:] = Ink.DIM
        return picture.fill(" .:+#" if palette.dark else " #+:.", (shades + 1) * sight.top[cells])
    mesh = PARTS // (4 if picture.height < 12 else 8 if picture.height < 30 else 12)
    rows, columns = np.divmod(sight.parts[1::2], PARTS)
    tiles = np.where(sight.top[1::2], rows // mesh * PARTS + columns // mesh + 2, sight.side[1::2])
    edges = (np.diff(tiles, axis=0, prepend=0) != 0) | (np.diff(tiles, axis=1, prepend=0) != 0)
    Sketch(picture, palette).light(np.array(edges.nonzero()[::-1]), Ink.FAINT)
    return picture


def _name_axes(picture: Canvas, scene: Scene, camera: Camera) -> None:
    """Beside the two nearest sides: each axis's name, with the way that it grows."""
    for axis, name in enumerate(scene.names):
        places = np.array([[0.0, 1.0], [1.0, 1.0]])[:: 1 - 2 * axis]  # a side's middle and end
        right, away = camera.turned(*places)
        if away[0] > 1e-9 or (away[0] > -1e-9 and right[0] > 0):
            places[1 - axis] *= -1
        (x, next_x), (y, next_y) = camera.pixels(places[0], places[1], np.zeros(2))
        text = f"{shorten_name(name, 8)} {arrow_glyph(next_x - x, y - next_y)}"
        outward, size = np.sign(round(x - camera.width / 2)), cell_len(text)
        left = x / _ACROSS + 2 * outward - size * (1 - outward) / 2
        row = min(int(y / FINE + 0.9), picture.height - 1)
        picture.put(int(min(max(left, 0), picture.width - size - 1)), row, text, Ink.PARAMETER)


@np.errstate(all="ignore")
def _draw_run(sketch: Sketch, scene: Scene, solid: _Solid, spans: Array) -> list[str]:
    """What a hill hides is drawn faintly. Returns a note, if the ball is not in plain view."""
    relief, camera, sight, _ = solid

    def plan(places: Sequence[Vector]) -> Array:
        shares = (np.array(scene.along(places)) - spans[:, :1]) / np.diff(spans)
        return np.asarray(shares.clip(-1e6, 1e6) * _PLAN)

    def lifted(places: Array) -> tuple[Array, NDArray[np.bool_]]:
        """The dots of those in the window, and whether each can be seen."""
        x, y = 2 * places[:, ((places >= 0) & (places <= _PLAN)).all(axis=0)] / _PLAN - 1
        pixels = camera.pixels(x, y, height_at(relief, x, y)[0])
        pixels = pixels.clip(0, [[camera.width - 1], [camera.height - 1]])
        column, row = pixels[0].astype(np.intp) // 2, np.maximum(pixels[1].astype(np.intp) - 1, 0)
        covered = sight.top[row, column] | sight.side[row, column]
        return pixels / 2, ~covered | (sight.away[row, column] > camera.turned(x, y)[1] - 0.12)

    def trace(way: Array, ink: int, every: int = 1) -> None:
        places, seen = lifted(np.add(dots_along(way, _PLAN), 0.5))
        moved = np.diff(places.astype(np.intp), prepend=-1).any(axis=0)
        dots, seen = places[:, moved].astype(np.intp), seen[moved]
        sketch.light(dots[:, ~seen][:, :: 3 * every], Ink.DIM)
        sketch.light(dots[:, seen][:, ::every], ink, "•" if ink == marks.PATH_INK else "·")

    def mark(places: Array, glyph: str, ink: int) -> None:
        dots, seen = lifted(places)
        sketch.marks(dots[:, seen], glyph, ink)

    here = plan([scene.weights])
    others = [(trail, plan(trail.places)) for trail in scene.others if len(trail.places)]
    for trail, way in others:
        trace(way, trail.ink)
    if len(scene.ghost):
        trace(way := np.hstack((here, plan(scene.ghost))), marks.GHOST_INK, every=3)
        mark(way[:, -1:], marks.GHOST, marks.GHOST_INK)
    trace(way := np.hstack((plan(scene.path), here)), marks.PATH_INK)
    dots, seen = lifted(way)
    sketch.marks(steps_of(dots[:, seen]), "•", marks.PATH_INK)
    for trail, way in others:  # over the run's path, which they often share, and through any hill
        sketch.marks(lifted(way[:, -1:])[0], trail.glyph[:1] or "•", trail.ink + BOLD)
    if scene.step is not None:
        mark(plan([scene.step]), marks.STEP, marks.STEP_INK)
    dots, seen = lifted(here)
    sketch.marks(dots, marks.POINT, marks.POINT_INK if seen.all() else Ink.DIM)
    if not len(seen):
        return [f"{marks.POINT} outside"]
    return [] if seen.all() else [f"{marks.POINT} is hidden"]
