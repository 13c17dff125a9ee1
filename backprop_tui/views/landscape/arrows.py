"""The arrows at the point: uphill and downhill."""

import math

from backprop_tui.autodiff.graph import Array
from backprop_tui.views.landscape.frame import Frame
from backprop_tui.views.landscape.scene import DOWNHILL_INK, UPHILL_INK, Scene
from backprop_tui.views.landscape.sketch import Mark, Sketch


def arrow_length(scene: Scene, frame: Frame, steepness: float) -> float:
    """In dots. It goes by the root of the steepness, so that a gentle slope still shows its way."""
    if not 0 < steepness < math.inf:
        return 0.0
    full = min(26, max(10, 0.22 * min(2 * frame.area.width, 4 * frame.area.height)))
    return full * math.sqrt(steepness / scene.steepest if scene.steepest > steepness else 1)


def draw_arrows(sketch: Sketch, scene: Scene, frame: Frame, here: Array) -> list[Mark]:
    """Downhill points the way that plain descent moves on the screen, whatever the scales."""
    if scene.gradient is None:
        return []
    across, up = (float(scene.gradient[axis]) for axis in scene.axes)
    steepness = math.hypot(across, up)
    length = arrow_length(scene, frame, steepness)
    return draw_both_ways(sketch, here, length * frame.heading(across, up)) if length else []


def draw_both_ways(sketch: Sketch, here: Array, uphill: Array) -> list[Mark]:
    """Downhill is the longer arrow, so that color alone need not tell them apart."""
    return sketch.arrow(here, 0.6 * uphill, UPHILL_INK) + sketch.arrow(here, -uphill, DOWNHILL_INK)
