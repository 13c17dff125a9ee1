"""The network by layers: a column of units for each, and between them wires or a matrix."""

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.playground.network.layers import chosen_layer, dataset, survey
from backprop_tui.playground.state import Playground
from backprop_tui.text import squeeze
from backprop_tui.training.scores import size_of
from backprop_tui.views.canvas import Canvas, shorten
from backprop_tui.views.glyphs import cell_len
from backprop_tui.views.landscape.sketch import Sketch
from backprop_tui.views.network.columns import (
    LEAST_GAP,
    LOSS_WIDTH,
    MOST_WIRED,
    Column,
    Layout,
    label_width,
    lay_out,
)
from backprop_tui.views.network.inks import DEAD
from backprop_tui.views.network.progress import Progress, Shown, selected_in
from backprop_tui.views.palette import BOLD, Ink, Palette, signed
from backprop_tui.views.shading import draw_signed, reach, sampled


def _names(playground: Playground, now: Progress, height: int) -> list[tuple[str, ...]]:
    """Of the inputs and of the outputs, where each has a row."""
    data, widths = dataset(playground), now.network.widths
    outputs = data.classes if len(data.classes) == widths[-1] else ()
    return [names if len(names) <= height - 2 else () for names in (data.inputs, outputs)]


def _layout(playground: Playground, now: Progress, width: int, height: int) -> Layout:
    most = min(16, max(7, (width - 19 * now.network.depth - 16) // 2))
    inputs, outputs = (label_width(names, most) for names in _names(playground, now, height))
    focus = chosen_layer(playground) if now.layer is None else now.layer
    return lay_out(now.network.widths, (inputs, outputs), now.seen.rows, (width, height), focus)


def draw_layers(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    canvas, now = Canvas(width, height), Progress(playground)
    layout, depth = _layout(playground, now, width, height), now.network.depth
    signals = [now.signals(column.layer) for column in layout.columns]
    sizes = {
        column.layer: 0.0 if shown.array is None else size_of(shown.array)
        for column, shown in zip(layout.columns, signals, strict=True)
    }
    # Hidden layers share one scale, so that a signal that fades or swells is seen to.
    shared = reach(np.array([size for layer, size in sizes.items() if 0 < layer < depth]))
    _draw_gaps(canvas, playground, layout, now, palette)
    _draw_ends(canvas, playground, layout, now)
    for column, shown in zip(layout.columns, signals, strict=True):
        own = column.layer == depth or (not column.layer and not now.backward)
        scale = 1.8 * ((not own and shared) or sizes[column.layer])
        texts = [f"{shown.name} {now.seen.rows}×{column.units}", shown.name]
        crowded = LEAST_GAP <= layout.gap < 12  # the weights' own heading fills the gap
        room = min(layout.caption, layout.cell + 2) if crowded else layout.caption
        texts += (
            [now.sign * now.backward + "out", "out"]
            if column.layer == depth
            else [shown.name.lstrip("∂")]
        )
        texts += [str(column.layer), str(column.layer % 100)]
        left = column.x - (room - layout.cell) // 2
        _heading(canvas, left, room, texts, Ink.TEXT, shown.active)
        _draw_units(canvas, layout, column, shown.array, scale, palette)
        size = _captioned(playground, now, column.layer, sizes[column.layer])
        _draw_marks(canvas, playground, layout, column, shown, size)
    return canvas


def _captioned(playground: Playground, now: Progress, layer: int, size: float) -> float:
    """A batch's gradients are sized for one example, as the chart and the diagnoses size them."""
    if not now.backward or now.seen.rows == 1 or now.flow.route.by is not None:
        return size
    seen = survey(playground)
    if playground.position is None:
        return seen.sizes[1][layer]
    return size * now.seen.rows if seen.averages else size


def _centered(canvas: Canvas, x: int, y: int, room: int, texts: list[str], *look: int) -> None:
    """The first of `texts` that fits in the middle of `room`, and touches nothing."""
    for text in texts:
        start, size = max(0, x + (room - cell_len(text)) // 2), cell_len(text)
        if size <= room and not canvas.line(y)[max(0, start - 1) : start + size + 1].strip():
            canvas.put(start, y, text, *look)
            return


def _heading(canvas: Canvas, x: int, room: int, texts: list[str], ink: int, active: bool) -> None:
    _centered(canvas, x, 0, room, texts, *((Ink.PAPER + BOLD, Ink.ACTIVE) if active else (ink,)))


def _picture(values: Array, scale: float, column: Column, width: int, palette: Palette) -> Canvas:
    """A row of `values` for each unit of `column`, where that has the unit."""
    size = 2 * (len(values) if column.spacing else column.height), width
    rows = draw_signed(sampled(values, *size), scale, size, palette, calm=True)
    if not column.spacing:
        return rows
    spaced = Canvas(width, column.height)
    spaced.cells[:, :: column.spacing] = rows.cells
    return spaced


def _draw_units(
    canvas: Canvas,
    layout: Layout,
    column: Column,
    array: Array | None,
    scale: float,
    palette: Palette,
) -> None:
    if array is None:
        for y in range(column.top, column.top + column.height, column.spacing or 1):
            canvas.put(column.x, y, "·".center(layout.cell), Ink.FAINT)
        return
    digits = layout.digits if column.spacing else 0
    strip = layout.cell - digits - bool(digits)
    canvas.paste(_picture(array[:strip].T, scale, column, strip, palette), column.x, column.top)
    for unit, value in enumerate(array[0].tolist() if digits else ()):
        text = squeeze(value, digits).rjust(digits)
        canvas.put(column.x + strip + 1, column.row(unit), text, signed(value))


def _draw_marks(
    canvas: Canvas,
    playground: Playground,
    layout: Layout,
    column: Column,
    shown: Shown,
    size: float,
) -> None:
    """Dead units, the selected one, and under them the typical size."""
    x, cell, dead = column.x, layout.cell, survey(playground).dead(column.layer)
    if shown.array is not None:
        word = f"{DEAD} dead" if cell >= 6 else DEAD
        for unit in np.flatnonzero(dead).tolist() if column.spacing else ():
            canvas.put(x, column.row(unit), word.center(cell), Ink.BAD, Ink.PAPER)
        texts = [squeeze(size, 5, digits) for digits in (3, 2, 1)]
        texts, room = [f"size {texts[0]}", *texts], layout.caption
        _centered(canvas, x - (room - cell) // 2, canvas.height - 1, room, texts, Ink.DIM)
    if (chosen := selected_in(playground, column.layer)) is not None:
        canvas.put(x - 1, column.row(chosen), "[", Ink.ACTIVE + BOLD)
        canvas.put(x + cell, column.row(chosen), "]", Ink.ACTIVE + BOLD)


def _draw_gaps(
    canvas: Canvas, playground: Playground, layout: Layout, now: Progress, palette: Palette
) -> None:
    strokes: dict[int, list[tuple[float, float]]] = {Ink.NEGATIVE: [], Ink.POSITIVE: []}
    for left, right in zip(layout.columns, layout.columns[1:], strict=False):
        layer, start, gap = now.network.layer(right.layer), left.x + layout.cell, layout.gap
        if gap < LEAST_GAP:
            canvas.put(start + gap // 2, canvas.height // 2, "+" * layer.skips, Ink.STRONG)
            continue
        shown, frozen = now.weights(right.layer), layer.weight in playground.problem.fixed
        texts = [f"{shown.name} {left.units}×{right.units}", shown.name]
        texts = [f"{layer.weight} frozen", "frozen", "fixed"] if frozen else texts
        ink: int = Ink.DIM if frozen else Ink.PARAMETER
        _heading(canvas, start + 2, gap - 4, texts, ink, shown.active)
        if layer.skips:
            _centered(canvas, start + 2, canvas.height - 1, gap - 4, ["+ skip", "+"], Ink.STRONG)
        if shown.array is None:
            continue
        few = max(left.units, right.units) <= MOST_WIRED and left.spacing and right.spacing
        if few:
            weights = _wired(playground, shown.array, left, right)
            for i, j in np.argwhere(np.abs(weights) > 0).tolist():
                ends = (2 * start + 2, 4 * left.row(i) + 2), (2 * right.x - 3, 4 * right.row(j) + 2)
                strokes[signed(weights[i, j])] += [*ends, (np.nan, np.nan)]
        else:
            signs = "←←" if now.backward and not now.flow.route.by else "@→"
            _draw_matrix(canvas, shown.array, left, start, gap, signs, palette)
    for ink, points in strokes.items():
        if points:  # a new sketch keeps the dots of the one before
            # Without color, dots tell the sign. Without braille, they would look like a strip's.
            dotted = ink == Ink.NEGATIVE and palette.braille and not palette.colored
            glyph = "─" if ink == Ink.POSITIVE else "┄"
            Sketch(canvas, palette).line(np.array(points).T, ink, 1 + dotted, glyph)


def _wired(playground: Playground, weights: Array, left: Column, right: Column) -> Array:
    """`weights` with zeros for the wires that are not drawn.

    A selected unit has all of its own. Else the strongest are drawn, and each unit's strongest.
    """
    layer, unit = chosen_layer(playground), playground.selection.unit
    sizes, kept = np.nan_to_num(np.abs(weights)), np.zeros(weights.shape, dtype=bool)
    if unit is not None and layer == right.layer:
        kept[:, unit] = True
    elif unit is not None and layer == left.layer:
        kept[unit] = True
    else:
        most = max(left.height, right.height)
        kept.flat[np.argsort(-sizes, axis=None, kind="stable")[:most]] = True
        kept[np.arange(left.units), sizes.argmax(1)] = True
        kept[sizes.argmax(0), np.arange(right.units)] = True
    return np.where(kept, weights, 0.0)


def _draw_matrix(
    canvas: Canvas, weights: Array, left: Column, start: int, gap: int, signs: str, palette: Palette
) -> None:
    """A row for each unit on the left, beside that unit, and a column for each on the right."""
    units, room = weights.shape[1], gap - (6 if gap >= 12 else 4)
    width = min(room, 2 * units) if units > room else units * min(2, room // units)
    some = weights[:: 1 + len(weights) // 128, :: 1 + units // 128]  # enough for a typical size
    picture = _picture(weights, 2 * size_of(some), left, width, palette)
    x, middle = start + (gap - width) // 2, (canvas.height - 1) // 2
    canvas.paste(picture, x, left.top)
    # These tell the weights from the values on either side.
    canvas.put((start + x) // 2, middle, signs[0], Ink.PARAMETER)
    canvas.put((x + width + start + gap) // 2, middle, signs[1], Ink.PARAMETER)


def _draw_ends(canvas: Canvas, playground: Playground, layout: Layout, now: Progress) -> None:
    """The names of inputs and outputs, the loss, and signs that there are layers out of view."""
    first, last, middle = layout.columns[0], layout.columns[-1], (canvas.height - 1) // 2
    inputs, outputs = _names(playground, now, canvas.height)
    if first.layer:
        canvas.put(0, middle, "◂", Ink.ACTIVE)
    for unit, name in enumerate(() if first.layer else inputs):
        name = shorten(name, layout.labels[0] - 1)
        canvas.put(first.x - 1 - cell_len(name), first.row(unit), name, Ink.DIM)
    if beyond := now.network.depth - last.layer:
        canvas.put(layout.loss_x, middle, f"▸ {beyond:,}", Ink.ACTIVE)
        return
    for unit, name in enumerate(outputs):
        text = shorten(name, layout.labels[1] - 1)
        canvas.put(last.x + layout.cell + 1, last.row(unit), text, Ink.DIM)
    x, room, loss = layout.loss_x + 1, LOSS_WIDTH - 2, now.loss()
    _heading(canvas, x, room, [loss.name, "∂L" if now.backward else "L"], Ink.TEXT, loss.active)
    if now.backward and now.seen.rows > 1 and now.flow.route.by is None:
        canvas.put(layout.loss_x + 1, canvas.height - 1, "per row", Ink.DIM)
    if loss.array is None:
        canvas.put(x, middle, "·".center(room), Ink.FAINT)
    else:
        canvas.put(x, middle, squeeze(float(loss.array), room).center(room), Ink.STRONG)


def unit_at(playground: Playground, x: int, y: int, width: int, height: int) -> str:
    """The command that selects the unit at this cell, or none."""
    layout = _layout(playground, Progress(playground), width, height)
    for column in layout.columns:
        if 0 <= x - column.x < layout.cell and (unit := column.unit_at(y)) is not None:
            return f"select {column.layer} {unit + 1}"
    return "select"
