"""Figures side by side, as a still picture or as an animation of the run."""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from backprop_tui.figures import answers, charts, landscape
from backprop_tui.figures.circuit import circuit_figure
from backprop_tui.figures.fonts import add_fallbacks
from backprop_tui.figures.gif import gif
from backprop_tui.figures.replay import detached, stops
from backprop_tui.figures.style import DPI, Moment, color, saved, styled, words
from backprop_tui.playground.state import Playground
from backprop_tui.playground.walking import folded
from backprop_tui.text import number, percent_right
from backprop_tui.views.palette import Ink, Palette
from backprop_tui.views.program.graph import circuit_marks
from backprop_tui.waiting import go_on

MOST_FRAMES = 60
_PANEL = 5.0, 4.7
"""Inches."""
_GIF_DPI = 90
_FRAME_MS, _SLOWEST_MS, _WHOLE_MS, _PAUSE_MS = 80, 400, 5000, 1500
_MOST_PIXELS = 12_000

_DRAW: Mapping[str, Callable[[Axes, Playground, Palette, bool], Moment]] = MappingProxyType({
    "landscape": landscape.draw_landscape, "plane": landscape.draw_plane,
    "boundary": answers.draw_boundary, "fit": answers.draw_fit,
    "trace": charts.draw_trace, "sweep": charts.draw_sweep, "sweep-map": charts.draw_sweep_map,
})  # fmt: skip


def _title(playground: Playground) -> str:
    """A formula that nobody has named is its own title."""
    title, loss = playground.scenario.title, playground.scenario.loss or ""
    short = 0 < len(loss) <= 48 and "\n" not in loss.strip()
    return loss if short and title in ("", "Your formula") else title


def _standing(playground: Playground) -> str:
    run = playground.run
    if playground.experiment.rivals:  # whose loss would it be?
        return f"step {run.state.step:,}"
    text = f"step {run.state.step:,}, loss {number(run.loss)}"
    for key, name in (("test_accuracy", "held-out"), ("train_accuracy", "training")):
        if key in run.metrics:
            return f"{text}, {name} accuracy {percent_right(run.metrics[key])}"
    return text


def _composed(
    playground: Playground, views: Sequence[str], palette: Palette, still: bool
) -> tuple[Figure, Moment]:
    """All that stays put, for the run as it ends; and what draws the rest."""
    figure = Figure(figsize=(_PANEL[0] * len(views) + 0.4, _PANEL[1]), layout="constrained")
    title = words(_title(playground), 48 * len(views))
    figure.suptitle(f"{title}\n", x=0.012, ha="left", size=11.5, weight="bold", linespacing=1.1)
    moments = []
    for axes, name in zip(figure.subplots(1, len(views), squeeze=False)[0], views, strict=True):
        moments.append(_DRAW[name](axes, playground, palette, still))
        axes.set_autoscale_on(False)

    def moment(now: Playground) -> list[Artist]:
        drawn = [artist for each in moments for artist in each(now)]
        dim = color(palette, Ink.DIM)
        return [*drawn, figure.text(0.012, 0.94, _standing(now), va="top", size=9.5, color=dim)]

    return figure, moment


def _graph(playground: Playground, palette: Palette) -> Figure:
    twin, problem = detached(playground), playground.problem
    if twin.position is None:
        twin.shown.append("circuit")  # or a network's calls would all stand open
    one_row = problem.rows and (problem.scalar or playground.selection.single)
    where = f"step {twin.run.state.step:,}" + f", row {playground.row + 1:,}" * bool(one_row)
    title = ": ".join(filter(None, [words(_title(playground), 80), where]))
    return circuit_figure(folded(twin).graph, circuit_marks(twin), title, palette)


def picture(
    playground: Playground, views: Sequence[str], kind: str, palette: Palette, dpi: int = DPI
) -> bytes:
    """`kind` is svg, png or pdf."""
    with styled(palette):
        if views[0] == "graph":
            figure = _graph(playground, palette)
        else:
            figure, moment = _composed(playground, views, palette, still=True)
            moment(playground)
        return saved(figure, kind, min(dpi, int(_MOST_PIXELS / max(figure.get_size_inches()))))


def animation(playground: Playground, views: Sequence[str], palette: Palette) -> bytes:
    """A GIF of the run from its start. What stays put is drawn once."""
    steps, twin, frames = stops(playground, MOST_FRAMES), detached(playground), []
    with styled(palette):
        figure, moment = _composed(playground, views, palette, still=False)
        add_fallbacks(figure)
        figure.set_dpi(_GIF_DPI)
        canvas = FigureCanvasAgg(figure)
        canvas.draw()  # type: ignore[no-untyped-call]
        ground = canvas.copy_from_bbox(figure.bbox)  # type: ignore[no-untyped-call]
        for k, step in enumerate(steps):
            go_on(k / len(steps))
            if step < steps[-1]:
                twin.experiment.seek(step)
            canvas.restore_region(ground)  # type: ignore[no-untyped-call]
            drawn = moment(twin if step < steps[-1] else playground)
            for artist in sorted(drawn, key=lambda artist: artist.zorder):
                figure.draw_artist(artist)
                artist.remove()
            pixels = np.asarray(canvas.buffer_rgba())  # type: ignore[no-untyped-call]
            frames.append(Image.fromarray(pixels[..., :3].copy()))
    pace = min(_SLOWEST_MS, max(_FRAME_MS, _WHOLE_MS // len(frames)))
    return gif(frames, [*[pace] * (len(frames) - 1), _PAUSE_MS])
