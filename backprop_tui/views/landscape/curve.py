"""One parameter: the loss as a curve, with its tangent."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.training.landscape import Range, Window, centers, round_range
from backprop_tui.training.survey import stretched
from backprop_tui.views.landscape.arrows import arrow_length, draw_both_ways
from backprop_tui.views.landscape.blocks import FINE, draw_blocks, split
from backprop_tui.views.landscape.frame import Frame
from backprop_tui.views.landscape.ground import Ground
from backprop_tui.views.landscape.scene import Scene, Slice
from backprop_tui.views.landscape.sketch import Mark, Sketch
from backprop_tui.views.palette import BANDS, Ink, Palette, band
from backprop_tui.views.picture import UNDEFINED, half_blocks

_SAMPLES = 600


class Profile(NamedTuple):
    """The loss across the window, and a range that shows it well."""

    xs: Array
    losses: Array
    span: Range


@lru_cache(maxsize=8)
def _profile(cut: Slice, x: Range) -> Profile:
    return _spanned(cut.losses(Window(x, x), _SAMPLES, 1)[0], x)


@np.errstate(all="ignore")
def span_of(losses: Array) -> Range | None:
    """A pole or a wall runs off the picture, and does not flatten the rest."""
    values = np.sort(losses[np.isfinite(losses)]).clip(-1e150, 1e150)
    if not len(values):
        return None
    low, high = values[len(values) // 10], values[-1 - len(values) // 10]
    reach = 1.5 * (high - low) or math.inf
    return float(max(values[0], low - reach)), float(min(values[-1], high + reach))


def _spanned(losses: Array, x: Range) -> Profile:
    return Profile(centers(x, _SAMPLES), losses, span_of(losses) or (0.0, 1.0))


def _profile_of(scene: Scene) -> Profile:
    if scene.measured and (found := scene.measured(scene.window)[0]) is not None:
        return _spanned(stretched(found, 1, _SAMPLES)[0], scene.window.x)
    return _profile(scene.slice(), scene.window.x)


def curve_window(scene: Scene) -> Window:
    """The scene's range of the parameter, and a round range of the loss."""
    low, high = _profile_of(scene).span
    left, right = scene.window.x
    if left <= scene.weights[scene.axes[0]] <= right and abs(scene.loss) < 1e150:
        low, high = min(low, scene.loss), max(high, scene.loss)
    low, high = round_range(low, high)
    return Window(scene.window.x, (low - 0.1 * (high - low), high))  # ground under the lowest point


def heights(scene: Scene, xs: Array) -> Array:
    """The curve's loss at each of `xs`. Beyond the window, that at its edge."""
    profile = _profile_of(scene)
    return np.interp(xs, profile.xs, profile.losses)


def hill(scene: Scene, frame: Frame, palette: Palette) -> Ground:
    if scene.measured:
        return _under(_profile_of(scene), frame, palette)
    return _painted(scene.slice(), frame, palette)


@lru_cache(maxsize=8)
def _painted(cut: Slice, frame: Frame, palette: Palette) -> Ground:
    return _under(_profile(cut, frame.window.x), frame, palette)


@np.errstate(all="ignore")
def _under(profile: Profile, frame: Frame, palette: Palette) -> Ground:
    """The ground under the curve. Without color, it is a line."""
    xs, losses, _ = profile
    area, (bottom, top) = frame.area, frame.window.y
    tops = np.interp(centers(frame.window.x, area.width), xs, losses)
    missing = ~np.isfinite(tops)
    inks = np.full((2 * area.height, area.width), Ink.PAPER)
    inks[:, missing] = UNDEFINED
    picture = half_blocks(inks, palette)
    if not palette.colored:
        line = frame.dots(xs, np.where(np.isfinite(losses), losses, np.nan))
        Sketch(picture, palette).line(line, Ink.DIM, glyph=".")
        return Ground(picture, (), bool(missing.any()))
    fine = np.interp(centers(frame.window.x, FINE * area.width), xs, losses)
    chars, *means = split(
        (centers((top, bottom), FINE * area.height)[:, None] < fine)[None], area.width
    )
    strata = band(4) + (BANDS - 4) * np.arange(area.height)[::-1, None] // area.height
    front, back = (np.where(mean[0] > 0.5, strata, Ink.PAPER) for mean in means)
    picture.cells[..., ~missing] = draw_blocks(chars, front, back).cells[..., ~missing]
    return Ground(picture, (), bool(missing.any()))


def draw_tangent(sketch: Sketch, scene: Scene, frame: Frame, here: Array) -> list[Mark]:
    """The tangent, with the arrows along it."""
    if scene.gradient is None or not math.isfinite(slope := float(scene.gradient[scene.axes[0]])):
        return []
    along = frame.heading(1, slope)
    reach = max(12, 0.4 * frame.area.width)
    sketch.stroke(here - reach * along, here + reach * along, Ink.TEXT)
    run = along * math.copysign(arrow_length(scene, frame, abs(slope)), slope)
    return draw_both_ways(sketch, here, run)
