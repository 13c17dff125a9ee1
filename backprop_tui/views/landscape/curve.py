"""One parameter: the loss as a curve, with its tangent."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.training.formula_problem import FormulaProblem
from backprop_tui.training.landscape import Range, Window, centers, grid
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.chart_axes import linear_axis
from backprop_tui.views.landscape.frame import Frame
from backprop_tui.views.landscape.picture import UNDEFINED, half_blocks
from backprop_tui.views.landscape.scene import DOWNHILL_INK, UPHILL_INK, Scene
from backprop_tui.views.landscape.sketch import Sketch
from backprop_tui.views.landscape.surface import Ground, arrow_length
from backprop_tui.views.palette import BANDS, Ink, Palette, band

_SAMPLES = 600


class Profile(NamedTuple):
    """The loss across the window, and a range that shows it well."""

    xs: Array
    losses: Array
    span: Range


@lru_cache(maxsize=8)
@np.errstate(all="ignore")
def _profile(problem: FormulaProblem, held: tuple[float, ...], axis: int, x: Range) -> Profile:
    losses = grid(problem, held, (axis,), Window(x, x), _SAMPLES, 1)[0]
    values = np.sort(losses[np.isfinite(losses)]).clip(-1e150, 1e150)
    if not len(values):
        return Profile(centers(x, _SAMPLES), losses, (0.0, 1.0))
    # A pole or a wall runs off the picture, and does not flatten the rest.
    low, high = values[len(values) // 10], values[-1 - len(values) // 10]
    reach = 1.5 * (high - low) or math.inf
    span = float(max(values[0], low - reach)), float(min(values[-1], high + reach))
    return Profile(centers(x, _SAMPLES), losses, span)


def _profile_of(scene: Scene) -> Profile:
    return _profile(scene.problem.sample, scene.held(scene.weights), scene.axes[0], scene.window.x)


def curve_window(scene: Scene) -> Window:
    """The scene's range of the parameter, and a round range of the loss."""
    low, high = _profile_of(scene).span
    left, right = scene.window.x
    if left <= scene.weights[scene.axes[0]] <= right and abs(scene.loss) < 1e150:
        low, high = min(low, scene.loss), max(high, scene.loss)
    return Window(scene.window.x, _round_range(low, high))


@lru_cache(maxsize=8)
def _round_range(low: float, high: float) -> Range:
    axis = linear_axis(
        *((low, high) if high - low > 1e-150 else (0, 0) if abs(low) < 1e-140 else (low, low))
    )
    return axis.low - 0.08 * (axis.high - axis.low), axis.high  # some ground under the lowest point


def heights(scene: Scene, xs: Array) -> Array:
    """The curve's loss at each of `xs`. Beyond the window, that at its edge."""
    profile = _profile_of(scene)
    return np.interp(xs, profile.xs, profile.losses)


def hill(scene: Scene, frame: Frame, palette: Palette) -> Ground:
    return _painted(scene.problem.sample, scene.held(scene.weights), scene.axes[0], frame, palette)


@lru_cache(maxsize=8)
@np.errstate(all="ignore")
def _painted(
    problem: FormulaProblem, held: tuple[float, ...], axis: int, frame: Frame, palette: Palette
) -> Ground:
    """The ground under the curve, in the bands that a map would give each height."""
    xs, losses, _ = _profile(problem, held, axis, frame.window.x)
    area = frame.area
    tops = np.interp(centers(frame.window.x, area.width), xs, losses)
    rows = centers(frame.window.y, 2 * area.height)[::-1, None]
    strata = band(3) + (centers((0, BANDS - 3), len(rows))[::-1, None]).astype(np.intp)
    inks = np.where(rows <= tops, strata, Ink.PAPER)
    inks[:, ~np.isfinite(tops)] = UNDEFINED
    return Ground(half_blocks(inks, palette), (), not np.isfinite(tops).all())


def draw_tangent(sketch: Sketch, scene: Scene, frame: Frame, here: Array) -> None:
    """The tangent, with the arrows along it."""
    if scene.gradient is None or not math.isfinite(slope := float(scene.gradient[scene.axes[0]])):
        return
    (left, right), (bottom, top), area = frame.window.x, frame.window.y, frame.area
    angle = math.atan2(slope * (2 * area.height / (top - bottom)), area.width / (right - left))
    along = np.array([math.cos(angle), -math.sin(angle)])
    reach = max(12, 0.4 * area.width)
    sketch.stroke(here - reach * along, here + reach * along, Ink.TEXT)
    run = along * math.copysign(arrow_length(scene, frame, abs(slope)), slope)
    sketch.arrow(here, 0.7 * run, UPHILL_INK)
    sketch.arrow(here, -run, DOWNHILL_INK)
