"""How the next step is searched for: the steps that are tried, and the bowl that newton fits."""

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.training.landscape import centers
from backprop_tui.views.landscape.frame import Frame
from backprop_tui.views.landscape.scene import BOWL_INK, TRIED, TRIED_INK, Scene
from backprop_tui.views.landscape.sketch import Mark, Sketch


@np.errstate(all="ignore")
def draw_search(
    sketch: Sketch, scene: Scene, frame: Frame, here: Array, tried: Array
) -> list[Mark]:
    """`tried` has the place of each of the scene's attempts."""
    flat = len(scene.axes) == 1
    if scene.bowl and flat:
        xs = centers(frame.window.x, 2 * frame.area.width)
        sketch.line(frame.dots(xs, scene.bowl.height(xs[:, None])), BOWL_INK)
    elif scene.bowl:
        for share in (1.0, 0.5):
            sketch.line(frame.dots(*scene.bowl.ring(share).T), BOWL_INK)
    if not flat:
        way = np.column_stack((here, tried[:, np.argmax([one.length for one in scene.attempts])]))
        sketch.line(way, TRIED_INK, every=2)
        sketch.exits(way, TRIED_INK)
    pairs = zip(tried.T, scene.attempts, strict=True)
    return [(place, TRIED, TRIED_INK) for place, attempt in pairs if not attempt.taken]
