"""Charts of lines and points: the one way to plotext."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from backprop_tui.autodiff.graph import Array
from backprop_tui.training.landscape import Range
from backprop_tui.views.canvas import Box, Canvas
from backprop_tui.views.chart_axes import (
    LABEL_WIDTH,
    Axis,
    linear_axis,
    log_axis,
    on_rows,
    steps_axis,
)
from backprop_tui.views.chart_frame import columns_of, draw_frame, draw_legend
from backprop_tui.views.chart_lines import Grid, Masks, draw_dots, draw_line, keep_peaks, warm_up
from backprop_tui.views.glyphs import cell_len
from backprop_tui.views.palette import Palette

__all__ = ["MARKERS", "Rule", "Series", "draw_chart", "warm_up"]

MARKERS = "●■▲▼○□△▽"
"""The glyph of each series, in order: at the end of its line, and in the legend. None is ◆,
which marks a parameter."""

_GUTTER = LABEL_WIDTH + 1
_BLANK = ord(" ")
_JOINED = 4
"""Samples are joined if they lie no more dots apart than this."""
_MARKED = 12
"""Without color, joined samples have a mark at every so many dots."""


class Series(NamedTuple):
    """A line through the points in their order or, with `dots`, the points alone."""

    xs: ArrayLike
    ys: ArrayLike
    ink: int
    label: str = ""
    dots: bool = False
    sampled: bool = False
    """Whether nothing is known between the points. Those far apart are marked, and not joined."""
    short: str = ""
    """The label for a legend that has no room."""
    under: bool = False
    """Whether a line passes under the chart's points, and not over them."""


class Rule(NamedTuple):
    """A labeled vertical mark, such as "lr 0.2" where the rate changed."""

    at: float
    label: str
    ink: int


class _Points(NamedTuple):
    """A series on the chart's scales, with NaN for whatever has no place on them."""

    xs: Array
    ys: Array
    sunk: Array
    """The xs at which a log scale cannot show y, because it is zero or less."""


def draw_chart(
    series: Sequence[Series],
    width: int,
    height: int,
    palette: Palette,
    *,
    log_y: bool = False,
    log_x: bool = False,
    x_range: Range | None = None,
    y_range: Range | None = None,
    rules: Iterable[Rule] = (),
    x_label: str = "",
    y_label: str = "",
) -> Canvas:
    """A chart of exactly this size. Later series are drawn over earlier ones.

    Ranges are in the data's own units, also on a log scale. Without one, an axis gets a round
    range; a linear y axis of lines alone includes zero. A value that is not finite leaves a gap.
    So does a y of zero or less on a log scale, which is also marked ↓ at the bottom.
    """
    has_header = height >= 5 and any(one.label for one in series)
    top = int(has_header or (height >= 9 and bool(y_label)))
    area = Box(_GUTTER, top, width - _GUTTER, height - top - (2 if height >= 11 else 1))
    if area.width < 2 or area.height < 1:
        return Canvas(width, height)
    grid = Grid(area.width, area.height, palette.braille)
    only_lines = not any(one.dots for one in series)

    points = [_scale(one, log_x, log_y) for one in series]
    x_axis = _given(x_range, log_x, points) or _fit_x(points, log_x, only_lines)
    for index, (one, (xs, ys, sunk)) in enumerate(zip(series, points, strict=True)):
        xs = x_axis.place(xs, grid.width)
        points[index] = _Points(*((xs, ys) if one.dots else keep_peaks(xs, ys)), sunk)
    y_axis = _given(y_range, log_y) or _fit_y(points, log_y, only_lines, grid)
    y_axis = on_rows(y_axis, grid.rows, grid.dots_a_row)
    points = [_Points(xs, y_axis.place(ys, grid.height), sunk) for xs, ys, sunk in points]

    canvas = draw_frame(width, height, area, grid, x_axis, y_axis, x_label, y_label).copy()
    plot = Canvas(area.width, area.height)
    glyphs = _draw_series(plot, series, points, grid, palette.colored)
    for one, (_, _, sunk) in zip(series, points, strict=True):
        if len(sunk):
            _mark_sunk(plot, columns_of(sunk, x_axis, grid), one.ink)
    _draw_rules(plot, list(rules), x_axis, grid)
    canvas.paste(plot, area.x, area.y)
    if has_header:
        entries = [
            (glyph, one.label, one.short or one.label, one.ink)
            for glyph, one in zip(glyphs, series, strict=True)
            if one.label
        ]
        draw_legend(canvas, entries, y_label)
    return canvas


def _on_scale(values: ArrayLike, log: bool) -> Array:
    scaled = np.asarray(values, dtype=np.float64).ravel()
    if log:
        with np.errstate(divide="ignore", invalid="ignore"):
            scaled = np.log10(scaled)
    finite = np.isfinite(scaled)
    return scaled if finite.all() else np.where(finite, scaled, np.nan)


def _scale(series: Series, log_x: bool, log_y: bool) -> _Points:
    xs, ys = _on_scale(series.xs, log_x), np.asarray(series.ys, dtype=np.float64).ravel()
    if len(xs) != len(ys):
        raise ValueError(f"A series has {len(xs)} xs and {len(ys)} ys.")
    return _Points(xs, _on_scale(ys, log_y), xs[ys <= 0] if log_y else xs[:0])


def _extent(arrays: Iterable[Array]) -> Range | None:
    ends = [(np.fmin.reduce(a), np.fmax.reduce(a)) for a in arrays if len(a)]
    known = [float(end) for pair in ends for end in pair if end == end]
    return (min(known), max(known)) if known else None


def _are_whole(points: Sequence[_Points]) -> bool:
    return not any((np.floor(one.xs) < one.xs).any() for one in points)


def _given(limits: Range | None, log: bool, points: Sequence[_Points] = ()) -> Axis | None:
    """The axis that was asked for, unless its range is empty or has no place on the scale."""
    if limits is None:
        return None
    low, high = _on_scale(limits, log).tolist()
    return Axis(low, high, log, bool(points) and _are_whole(points)) if low < high else None


def _fit_x(points: Sequence[_Points], log: bool, only_lines: bool) -> Axis:
    low, high = _extent(one.xs for one in points) or (0.0, 0.0)
    if log:
        return log_axis(low, high)
    whole = _are_whole(points)
    if whole and only_lines and 0 <= low <= max(1, high / 4):
        return steps_axis(high)
    return linear_axis(low, high, whole)


def _fit_y(points: Sequence[_Points], log: bool, only_lines: bool, grid: Grid) -> Axis:
    seen = [ys[(xs >= -0.5) & (xs < grid.width)] for xs, ys, _ in points]
    low, high = _extent(seen) or (0.0, 0.0)
    if log:
        return log_axis(low, high, next((y[0] for y in seen if len(y) and y[0] == y[0]), high))
    # Measured from zero, a falling loss keeps one range for the whole run.
    return linear_axis(min(low, 0), max(high, 0)) if only_lines else linear_axis(low, high)


def _draw_series(
    plot: Canvas, series: Sequence[Series], points: Sequence[_Points], grid: Grid, colored: bool
) -> list[str]:
    """Draw points, then lines, then the markers at their ends. Returns each series' glyph."""
    glyphs = [MARKERS[index % len(MARKERS)] for index in range(len(series))]
    clouds = [index for index, one in enumerate(series) if one.dots]
    for index in clouds:
        (xs, ys, _), ink = points[index], series[index].ink
        # Fine dots show a dense cloud best, but only glyphs tell two clouds apart.
        if len(clouds) == 1 and len(xs) > grid.columns:
            masks = draw_dots(xs, ys, grid)
            _paint(plot, masks, masks, ink, grid)
            glyphs[index] = "⠪" if grid.braille else "▚"
        else:
            if len(clouds) == 1:
                glyphs[index] = "•"
            cells = grid.cells(xs, ys)
            plot.chars[cells], plot.ink[cells] = ord(glyphs[index]), ink

    below = plot.copy() if any(one.under for one in series) else plot
    together: Masks = np.zeros((grid.rows, grid.columns), dtype=np.uint8)
    ends: dict[tuple[int, int], int] = {}
    marked: dict[int, tuple[Array, Array]] = {}
    drawn: list[tuple[Masks, int]] = []
    for index, (one, (xs, ys, _)) in enumerate(zip(series, points, strict=True)):
        if one.dots:
            continue
        if len(xs) > 1:
            gaps = np.flatnonzero(np.diff(xs) > _JOINED) if one.sampled else np.arange(0)
            line = np.insert([xs, ys], gaps + 1, np.nan, axis=1) if len(gaps) else (xs, ys)
            masks = draw_line(line[0], line[1], grid)
            together |= masks
            # A sampled line is smooth, and would look as noisy as the line whose dots it took in.
            _paint(plot, masks, masks if one.sampled else together, one.ink, grid)
            _share_cells(plot, drawn, masks, grid)
            drawn.append((masks, one.ink))
            if one.sampled and index and not (colored or len(gaps)):  # only marks tell it apart
                gaps = np.flatnonzero(np.diff((xs + _MARKED // 2 * index) // _MARKED) > 0)
            if len(gaps):
                marked[index] = xs[gaps], ys[gaps]
        if len(xs) == 1 or one.label or not clouds:
            for row, column in zip(*grid.cells(xs[-1:], ys[-1:]), strict=True):
                # Runs that end in one cell stand side by side.
                beside = (column + shift for n in range(len(series)) for shift in (-n, n))
                spots = (c for c in beside if 0 <= c < grid.columns and (row, c) not in ends)
                ends[row, next(spots, column)] = index
    for index, places in marked.items():
        rows, columns = grid.cells(*places)
        taken = np.isin(plot.chars[rows, columns], [*map(ord, glyphs[:index])])
        cells = rows, np.minimum(columns + taken, grid.columns - 1)  # side by side
        plot.chars[cells], plot.ink[cells] = ord(glyphs[index]), series[index].ink
    for cell, index in ends.items():
        plot.chars[cell], plot.ink[cell] = ord(glyphs[index]), series[index].ink
    for ink in (one.ink for one in series if one.under):
        np.copyto(plot.cells, below.cells, where=(plot.ink == ink) & (below.chars != _BLANK))
    return glyphs


def _paint(plot: Canvas, own: Masks, together: Masks, ink: int, grid: Grid) -> None:
    touched = own.nonzero()
    plot.chars[touched], plot.ink[touched] = grid.characters(together[touched]), ink


def _share_cells(plot: Canvas, earlier: list[tuple[Masks, int]], latest: Masks, grid: Grid) -> None:
    """A cell has one ink, so a line that the latest all but covers keeps every other column."""
    for masks, ink in earlier:
        shared = (masks != 0) & (latest != 0)
        if np.count_nonzero(shared) > 0.75 * np.count_nonzero(masks):
            plot.chars[shared] = grid.characters(latest[shared])
            shared[:, 1::2] = False
            plot.chars[shared], plot.ink[shared] = grid.characters(masks[shared]), ink


def _mark_sunk(plot: Canvas, columns: list[int], ink: int) -> None:
    if columns:
        plot.chars[-1, columns], plot.ink[-1, columns] = ord("↓"), ink
        _annotate(plot, columns[0] - 1, "≤0", ink, range(plot.height - 2, -1, -1))


def _draw_rules(plot: Canvas, rules: list[Rule], axis: Axis, grid: Grid) -> None:
    """Rules pass behind the data. Where labels compete for room, the latest has it."""
    if not rules:
        return
    dots = np.rint(axis.place(_on_scale([rule.at for rule in rules], axis.log), grid.width))
    seen = zip(dots.tolist(), rules, strict=True)
    latest = {int(dot) // 2: rule for dot, rule in seen if 0 <= dot < grid.width}
    for column, rule in reversed(latest.items()):
        empty = plot.chars[:, column] == _BLANK
        plot.chars[empty, column], plot.ink[empty, column] = ord("┊"), rule.ink
        _annotate(plot, column, rule.label, rule.ink, range(plot.height))


def _annotate(plot: Canvas, column: int, text: str, ink: int, rows: range) -> None:
    """Write `text` beside `column`, in the first of `rows` where it hides nothing."""
    size = cell_len(text)
    spots = []
    for left in (column + 1, column - size):
        if text and 0 <= left <= plot.width - size:
            clear = (plot.chars[:, left : left + size] == _BLANK).all(axis=1).tolist()
            spots += [(rank, -left, row) for rank, row in enumerate(rows) if clear[row]][:1]
    if spots:
        _, left, row = min(spots)
        plot.put(-left, row, text, ink)
