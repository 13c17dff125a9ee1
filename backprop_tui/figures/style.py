"""The look that all figures share, and how they become files."""

import io
import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any, TypeAlias

import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from backprop_tui.figures.fonts import add_fallbacks
from backprop_tui.playground.state import Playground
from backprop_tui.text import brief, printable
from backprop_tui.views.canvas import shorten
from backprop_tui.views.palette import Ink, Palette

Moment: TypeAlias = Callable[[Playground], Sequence[Artist]]
"""It draws what moves, as a playground then stands, and returns what it drew."""

Look: TypeAlias = dict[str, Any]
"""How a line is drawn, as Matplotlib's keywords."""

DPI = 200
MARKERS = "os^DvP*X"
"""With the dashes, they tell runs and classes apart in black and white."""
DASHES = ("-", (0, (5, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)), (0, (9, 2)), (0, (3, 3)), "-")
_METADATA: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def color(palette: Palette, ink: int) -> str:
    """Paper for print is white."""
    white = ink == Ink.PAPER and not palette.dark
    return "#ffffff" if white else palette.color(ink).get_truecolor().hex


def words(text: str, most: int = 60) -> str:
    """The user's text, on one line."""
    return shorten(" ".join(printable(text).split()), most)


@contextmanager
def styled(palette: Palette) -> Iterator[None]:
    """Figures are made and saved inside it. No text is read as mathtext or TeX there."""
    text, dim, paper = (color(palette, ink) for ink in (Ink.TEXT, Ink.DIM, Ink.PAPER))
    settings = {
        "text.parse_math": False, "text.color": text, "font.size": 10,
        "figure.facecolor": paper, "axes.facecolor": paper, "savefig.facecolor": paper,
        "axes.edgecolor": dim, "axes.labelcolor": text, "axes.titlesize": 10.5,
        "axes.titlelocation": "left", "axes.spines.top": False, "axes.spines.right": False,
        "xtick.color": dim, "ytick.color": dim, "xtick.labelsize": 9, "ytick.labelsize": 9,
        "grid.color": color(palette, Ink.PANEL), "axes.axisbelow": True,
        "legend.frameon": False, "legend.fontsize": 9, "lines.linewidth": 1.6,
        "hatch.color": color(palette, Ink.FAINT), "hatch.linewidth": 0.5,
        "svg.fonttype": "none", "svg.hashsalt": "backprop-tui", "pdf.fonttype": 42,
    }  # fmt: skip
    style = matplotlib.style.context(["default", settings])
    # It would log each time that a fallback font has no bold.
    log = logging.getLogger("matplotlib.font_manager")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        with style, np.errstate(all="ignore"):
            yield
    finally:
        log.setLevel(level)


def log_ticks(axis: Axis) -> None:
    """Matplotlib's own labels for a log scale are mathtext."""
    low, high = sorted(axis.get_view_interval())
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: brief(value).replace("-", "−")))
    axis.set_minor_formatter(NullFormatter())


def run_names(playground: Playground) -> list[str]:
    """Of the run and its rivals. One whose settings changed is named by its first and last."""
    run, names = playground.run, playground.experiment.labels
    legs = [leg.settings for leg in run.legs if not leg.step or leg.step < run.state.step]
    used = [label for label, _ in groupby(settings.label() for settings in legs)]
    if len(used) > 1:
        return [f"{used[0]}, {'…, ' * (len(used) > 2)}then {used[-1]}", *names[1:]]
    return names if used[0] == run.settings.label() else [used[0], *names[1:]]


def legend(axes: Axes, entries: Sequence[tuple[Artist, str]]) -> None:
    """Under the axes, where it covers nothing."""
    if entries:
        names = [words(name, 44) for _, name in entries]
        columns = max(1, min(4, 48 // (max(map(len, names)) + 6)))
        axes.legend(
            [handle for handle, _ in entries], names, ncols=columns, loc="upper center",
            bbox_to_anchor=(0.5, 0), borderaxespad=3.6, columnspacing=1.4, handletextpad=0.5,
        )  # fmt: skip


def saved(figure: Figure, kind: str, dpi: int = DPI) -> bytes:
    """Call it inside `styled`. The file has no date, so the same figure is the same file."""
    file = io.BytesIO()
    with warnings.catch_warnings():
        if kind == "svg":  # whoever shows it chooses the fonts
            warnings.filterwarnings("ignore", "Glyph .* missing")
        elif add_fallbacks(figure):
            matplotlib.rcParams["pdf.fonttype"] = 3  # 42 is only for TrueType's outlines
        figure.savefig(file, format=kind, dpi=dpi, metadata=_METADATA.get(kind))
    return file.getvalue()
