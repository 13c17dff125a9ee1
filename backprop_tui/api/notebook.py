"""What a notebook shows of a formula and of a descent, and figures from Python."""

import base64
from collections.abc import Callable
from typing import Any

from backprop_tui.autodiff.graph import Graph
from backprop_tui.errors import InputError
from backprop_tui.explain.folding import fold
from backprop_tui.figures.catalog import need_matplotlib, usual
from backprop_tui.figures.files import frame_run
from backprop_tui.language.refusal import FormulaError
from backprop_tui.playground.state import Playground
from backprop_tui.views.palette import Palette

_DPI = 80

Bundle = dict[str, Any]


def for_figures(playground: Playground) -> Playground:
    twin = playground.copy()
    frame_run(twin)
    twin.direction = "backward"
    return twin


def _shown(thing: object, draw: Callable[[], Bundle]) -> Bundle:
    """What cannot be drawn is shown as text, with the reason."""
    try:
        need_matplotlib()
        return {"text/plain": repr(thing), **draw()}
    except FormulaError:
        why = "its graph depends on the shapes of its inputs."
    except InputError as error:
        why = str(error)
    return {"text/plain": f"{thing!r}\nNo picture: {why}"}


def graph_shown(thing: object, graph: Callable[[], Graph]) -> Bundle:
    def draw() -> Bundle:
        from backprop_tui.figures.circuit import circuit_figure
        from backprop_tui.figures.style import saved, styled
        from backprop_tui.views.circuit import Marks

        palette = Palette(dark=False)
        with styled(palette):
            figure = circuit_figure(fold(graph(), {}).graph, Marks(lambda node: None), "", palette)
            return {"image/svg+xml": saved(figure, "svg").decode()}

    return _shown(thing, draw)


def descent_shown(thing: object, playground: Playground) -> tuple[Bundle, Bundle]:
    """The picture has twice the pixels that it is shown with, for sharp screens."""

    def draw() -> Bundle:
        from backprop_tui.figures.drawing import picture

        twin = for_figures(playground)
        made = picture(twin, usual(twin), "png", Palette(dark=False), 2 * _DPI)
        sizes["image/png"] = {"width": int.from_bytes(made[16:20]) // 2}
        return {"image/png": base64.b64encode(made).decode()}

    sizes: Bundle = {}
    return _shown(thing, draw), sizes
