"""The landscape's other views, as the playground now stands. They load when first shown."""

from msgspec.structs import replace

from backprop_tui.explain.diagnoses.nodes import inspect
from backprop_tui.playground.state import Playground
from backprop_tui.training.basins import Basins, basins
from backprop_tui.training.curvature import Bends, bends_along
from backprop_tui.training.landscape import Window
from backprop_tui.training.rates import lighter
from backprop_tui.training.stalls import has_corners
from backprop_tui.training.swarm import STEPS
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.landscape import Scene, draw_landscape
from backprop_tui.views.landscape.basins import basins_ground, draw_key, mark_ends
from backprop_tui.views.landscape.bends import with_bends
from backprop_tui.views.landscape.field import with_field
from backprop_tui.views.landscape.pane import Layer, frame_of
from backprop_tui.views.landscape.scene import held
from backprop_tui.views.landscape.surface import draw_surface
from backprop_tui.views.palette import Palette
from backprop_tui.views.program.measuring import latest_picture

_QUICK = 3_000  # the work of a gradient


def draw_map(
    name: str, playground: Playground, scene: Scene, width: int, height: int, palette: Palette
) -> Canvas:
    if name == "surface":
        return draw_surface(scene, playground.selection.camera, width, height, palette)
    if name == "field":
        layer = with_field(scene, palette)
    elif name == "curvature":
        scene = replace(scene, ghost=(), attempts=(), bowl=None)  # they would cross its axes
        if scene.gradient is not None and scene.problem.stochastic and len(scene.axes) == 1:
            # The parabola has to touch the curve, which is that of no single batch.
            scene = replace(scene, gradient=scene.problem.sample.gradient(scene.weights, None)[1])
        layer = with_bends(scene, *_bends(playground))
    else:
        layer = _with_basins(playground, scene, width, height, palette)
    return draw_landscape(scene, width, height, palette, layer)


def _bends(playground: Playground) -> tuple[Bends | None, str]:
    """And what to say if there are none."""
    sample, axes = playground.problem.sample, playground.selection.axes
    weights, key = playground.run.state.weights, (playground.cache_key, axes)

    def find() -> tuple[Bends | None, str]:
        notes = inspect(playground.run, playground.problem) if has_corners(sample) else []
        if any(note.kind == "corner" for note in notes):
            return None, "At a corner there is no curvature."
        return bends_along(sample, weights, axes), "The curvature here is not finite."

    if sample.whole_work <= _QUICK:
        return playground.cached("bends", key, find)
    if playground.playing:
        return None, "Pause to see the curvature."
    return playground.background.result("bends", key, find) or (None, "Measuring…")


def basins_so_far(playground: Playground, window: Window) -> tuple[Basins | None, bool]:
    """The newest picture, and whether it is of the present optimizer and slice."""
    run, axes = playground.run, playground.selection.axes
    problem, weights, settings = lighter(run.problem), run.state.weights, run.settings
    moment = settings, held(weights, axes)
    return latest_picture(
        playground, "basins", (problem, axes, window), moment,
        lambda: basins(problem, settings, weights, axes, window),
    )  # fmt: skip


def _with_basins(
    playground: Playground, scene: Scene, width: int, height: int, palette: Palette
) -> Layer:
    frame = frame_of(scene, width, height)
    found, fresh = basins_so_far(playground, frame.window) if frame else (None, False)
    state = f"in {STEPS:,} steps" if fresh else "descending…"
    return Layer(
        lambda frame: basins_ground(found, frame, palette),
        lambda sketch, frame: mark_ends(found, sketch, frame) if found else [],
        lambda frame, notes, *size: draw_key(found, frame, [state, *notes], *size),
        arrows=False,
    )
