"""A convolutional network by layers: one picture, its maps at each stage, and the answer."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Array, Shape
from backprop_tui.playground.network.layers import chosen_layer, dataset, example
from backprop_tui.playground.state import Playground
from backprop_tui.playground.walking import present_entry
from backprop_tui.text import dimensions, squeeze
from backprop_tui.views.canvas import Box, Canvas, shorten
from backprop_tui.views.glyphs import cell_len
from backprop_tui.views.network.progress import Progress, Shown, selected_in
from backprop_tui.views.palette import BOLD, Ink, Palette, signed
from backprop_tui.views.pictures.filters import draw_map
from backprop_tui.views.pictures.rows import grays, label_of
from backprop_tui.views.pictures.tiles import draw_unknown, shrunk
from backprop_tui.views.shading import draw_gray, draw_signed, reach

_NUMBER, _NAME, _STRIP, _LOSS = 6, 7, 3, 8
_ZOOMS = (4, 3, 2, 1, 1 / 2, 1 / 3, 1 / 4, 1 / 8, 1 / 16)


class _Stage(NamedTuple):
    layer: int
    node: int
    shown: Shown
    shape: Shape
    """Of one picture's values."""
    weighted: bool
    """Whether weights lie between it and the stage before."""
    names: tuple[str, ...] = ()
    """Of the last layer's units, if they are listed with their numbers."""


class _Placed(NamedTuple):
    stage: _Stage
    x: int
    width: int
    gap: int
    """Before it."""
    size: Shape
    """The pixels of each map."""


def _stages(playground: Playground, now: Progress) -> list[_Stage]:
    network, classes = now.network, dataset(playground).classes
    source, nodes = network.layer(1).source, network.graph.nodes
    picture = now.between(source, source, 0)
    if picture.array is None:  # nothing trains it, so the walk brings it no gradient
        picture = Shown(now.flow.numbers.labels[source], now.seen.value(source), picture.active)
    if not (nodes[source].name or source == now.at):
        picture = picture._replace(name=picture.name.replace("h0", "X"))
    shape, image = nodes[source].shape[1:], dataset(playground).image or ()
    if image and shape == (math.prod(image),):
        shape = (1, *image)
    stages = [_Stage(0, source, picture, shape, False)]
    for k, layer in enumerate(network.layers, 1):
        spans = [(layer.product, layer.output)]
        if layer.pooled:
            spans = [(layer.product, layer.pooled[0]), (layer.pooled[0] + 1, layer.output)]
        for first, last in spans:
            shape, shown = nodes[last].shape[1:], now.between(first, last, k)
            stages.append(_Stage(k, last, shown, shape, first == layer.product))
    end, units = stages[-1], math.prod(stages[-1].shape)
    if units == end.shape[0] and units in (1, len(classes)):
        stages[-1] = end._replace(shape=(units,), names=classes if units > 1 else ("",))
    return stages


def _least_width(stage: _Stage, size: Shape, gap: int) -> int:
    """Its heading, with a ∂, may reach into the `gap` after it."""
    if stage.names:
        return min(_NAME, max(map(cell_len, stage.names))) + _NUMBER
    name = min(10, len(stage.shown.name.lstrip("∂")) + 2) - gap
    return max(name, size[1] if len(stage.shape) == 3 else _STRIP)


def _rows_of_maps(size: Shape, height: int) -> tuple[int, int]:
    """How many fit under the headings, and the lines from one to the next."""
    pitch = size[0] // 2 + 1
    return max(1, (height - 1 - (size[0] + 1) // 2) // pitch + 1), pitch


def _at_zoom(stages: Sequence[_Stage], zoom: float, height: int) -> list[_Placed]:
    """Each at its least width. All are scaled alike, so that pooling is seen to shrink them."""
    placed = []
    gaps = [1, *(4 if stage.weighted else 2 for stage in stages[1:]), 1]
    for stage, (gap, after) in zip(stages, pairwise(gaps), strict=True):
        size = tuple(math.ceil(n * zoom) for n in (1, 1, *stage.shape)[-2:])
        size = shrunk(size, 2 * (height - 1), size[1])
        placed.append(_Placed(stage, 0, _least_width(stage, size, after), gap, size))
    return placed


def _needed(placed: Sequence[_Placed]) -> int:
    return sum(each.gap + each.width for each in placed)


def _lay_out(playground: Playground, now: Progress, width: int, height: int) -> list[_Placed]:
    stages = _stages(playground, now)
    largest = max((stage.shape[1:] for stage in stages if len(stage.shape) == 3), default=(1, 1))
    zooms = [z for z in _ZOOMS if z <= 1 or z * largest[0] <= 2 * (height - 1)]
    for zoom in (z for z in zooms if z >= 1 or z * max(largest) >= 8):
        placed = _at_zoom(stages, zoom, height)
        # Enlarging is worth it only while several maps of each layer stay in view.
        if _needed(placed) * (1.5 if zoom > 1 else 1) <= width:
            break
    focus = chosen_layer(playground) if now.layer is None else now.layer
    while len(placed) > 1 and _needed(placed) > width:
        far = focus - placed[0].stage.layer > placed[-1].stage.layer - focus
        placed = placed[1:] if far else placed[:-1]
    spare = width - _needed(placed)
    spare -= _LOSS * (spare >= _LOSS)
    for _ in range(width):
        growing = (
            (_in_view(each, height), k)
            for k, each in enumerate(placed)
            if len(each.stage.shape) == 3
            and _in_view(each, height) < each.stage.shape[0]
            and _widened(each) - each.width <= spare
        )
        if not (least := min(growing, default=None)):
            break
        each = placed[least[1]]
        spare -= _widened(each) - each.width
        placed[least[1]] = each._replace(width=_widened(each))
    x, more = 0, min(4, spare // len(placed))
    for k, each in enumerate(placed):
        gap = each.gap + more * bool(k)
        placed[k] = each._replace(x=x + gap, gap=gap)
        x += gap + each.width
    return placed


def _across(each: _Placed) -> int:
    return max(1, (each.width + 1) // (each.size[1] + 1))


def _widened(each: _Placed) -> int:
    return (_across(each) + 1) * (each.size[1] + 1) - 1


def _in_view(each: _Placed, height: int) -> int:
    return _across(each) * _rows_of_maps(each.size, height)[0]


def _entry(playground: Playground, now: Progress, stage: _Stage) -> Shape | None:
    """The entry that the walk is working out, if it lies in this stage."""
    found = present_entry(playground) if stage.shown.active else None
    shape = now.network.graph.nodes[stage.node].shape
    return found.position if found and np.shape(found.result.values) == shape else None


def _chosen(
    playground: Playground, now: Progress, stages: Sequence[_Stage], layer: int
) -> int | None:
    """The walk's map or unit in a layer, or else the selected one."""
    entries = (_entry(playground, now, stage) for stage in stages if stage.layer == layer)
    selected = selected_in(playground, layer)
    return next((entry[1] for entry in entries if entry and len(entry) > 1), selected)


def _boxes(each: _Placed, chosen: int | None, height: int) -> Iterator[tuple[int, Box]]:
    """The page of a stage's maps that holds the chosen one."""
    (rows, columns), page, across = each.size, _in_view(each, height), _across(each)
    first, pitch = (chosen or 0) // page * page, _rows_of_maps(each.size, height)[1]
    units = range(first, min(first + page, each.stage.shape[0]))
    tall = (len(units) - 1) // across * pitch + (rows + 1) // 2
    top = 1 + max(0, height - 1 - tall) // 2
    for place, unit in enumerate(units):
        x, y = each.x + place % across * (columns + 1), top + place // across * pitch
        yield unit, Box(x, y, columns, (rows + 1) // 2)


@np.errstate(all="ignore")
def draw_stages(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    canvas, now = Canvas(width, height), Progress(playground)
    placed = _lay_out(playground, now, width, height)
    stages = [each.stage for each in placed]
    row = next((e[0] for stage in stages if (e := _entry(playground, now, stage))), 0)
    for each, end in zip(placed, [*(each.x for each in placed[1:]), 0], strict=True):
        stage, chosen = each.stage, _chosen(playground, now, stages, each.stage.layer)
        values = None if stage.shown.array is None else stage.shown.array[row].reshape(stage.shape)
        name = stage.shown.name
        sizes = [f"{name} {dimensions(stage.shape)}", f"{name} ×{stage.shape[0]}"]
        if stage.shape[0] == 1:
            sizes = [f"{name} {dimensions(stage.shape[1:])}"]
        texts = [*sizes, name] if len(stage.shape) == 3 else [name]
        room = max(each.width + 1, end - each.x - 1)
        _label(canvas, each.x, 0, texts, room, Ink.TEXT, stage.shown.active)
        _draw_gap(canvas, playground, now, each, each is placed[0])
        if stage.names:
            _draw_scores(canvas, now, each, values, row, chosen)
        elif len(stage.shape) == 3:
            _draw_maps(canvas, playground, now, each, values, chosen, palette)
        else:
            _draw_strip(canvas, each, values, chosen, palette)
    last, loss = placed[-1], now.loss()
    x, middle = last.x + last.width + 2, (height + 1) // 2
    if last.stage.node != now.network.output(now.network.depth):
        canvas.put(min(x, width - 1), middle, "▸", Ink.ACTIVE)
    elif x + _NUMBER <= width:
        _label(canvas, x, 0, [loss.name], _NUMBER, Ink.TEXT, loss.active)
        text = "·" if loss.array is None else squeeze(float(loss.array), _NUMBER)
        canvas.put(x, middle, text, Ink.FAINT if loss.array is None else Ink.STRONG)
    return canvas


def _label(
    canvas: Canvas, x: int, y: int, texts: list[str], room: int, ink: int, active: bool
) -> None:
    text = next((text for text in texts if cell_len(text) <= room), shorten(texts[-1], room))
    canvas.put(x, y, text, *((Ink.PAPER + BOLD, Ink.ACTIVE) if active else (ink,)))


def _draw_gap(
    canvas: Canvas, playground: Playground, now: Progress, each: _Placed, first: bool
) -> None:
    middle = (canvas.height + 1) // 2
    if first:
        canvas.put(0, middle, "◂" * bool(each.stage.layer), Ink.ACTIVE)
    elif each.stage.weighted:
        layer, shown = now.network.layer(each.stage.layer), now.weights(each.stage.layer)
        ink = Ink.DIM if layer.weight in playground.problem.fixed else Ink.PARAMETER
        name = shown.name if shown.active else layer.weight
        name = name if shown.active or len(name) < each.gap - 1 else shorten(name, each.gap - 2)
        x = each.x - (each.gap + min(len(name), each.gap)) // 2
        _label(canvas, x, middle - 1, [name], each.gap, ink, shown.active)
        arrow = "←" if now.backward and not now.flow.route.by else "→"
        canvas.put(each.x - (each.gap + 1) // 2, middle, arrow, ink)


def _draw_maps(
    canvas: Canvas,
    playground: Playground,
    now: Progress,
    each: _Placed,
    values: Array | None,
    chosen: int | None,
    palette: Palette,
) -> None:
    data, stage = dataset(playground), each.stage
    # Gray is for the data's own pixels: not for their gradient, nor once the program scales them.
    pixels = not stage.layer and stage.shape == (1, *(data.image or ()))
    shown = stage.shown.array
    pixels = pixels and shown is not None and np.array_equal(shown, now.seen.inputs["X"])
    for unit, box in _boxes(each, chosen, canvas.height):
        if values is None:
            picture = draw_unknown(each.size)
        elif pixels:
            picture = draw_gray(grays(data, values.reshape(1, -1))[0], each.size, palette)
        else:
            picture = draw_map(values, unit, each.size, palette)
        canvas.paste(picture, box.x, box.y)
        if not (stage.layer or unit) and (row := example(playground)) is not None:
            label = shorten(label_of(data, data.train, row), box.width + 2)
            canvas.put(box.x, box.y + box.height, label, Ink.DIM)
        if unit == chosen:
            canvas.put(box.x - 1, box.y, "▸", Ink.ACTIVE + BOLD)


def _strip(units: int, height: int) -> Box:
    """Across, from the stage's own left."""
    rows = min(units, height - 1)
    return Box(0, 1 + (height - 1 - rows) // 2, _STRIP, rows)


def _draw_strip(
    canvas: Canvas, each: _Placed, values: Array | None, chosen: int | None, palette: Palette
) -> None:
    """A dense layer, with its units from top to bottom."""
    units = math.prod(each.stage.shape)
    box = _strip(units, canvas.height)
    size, x = (2 * box.height, box.width), each.x
    if values is None:
        canvas.paste(draw_unknown(size), x, box.y)
    else:
        canvas.paste(draw_signed(values.reshape(-1, 1), reach(values), size, palette), x, box.y)
    if chosen is not None:
        canvas.put(x - 1, box.y + chosen * box.height // units, "▸", Ink.ACTIVE + BOLD)


def _listed(now: Progress, stage: _Stage, row: int, chosen: int | None, most: int) -> list[int]:
    """All the classes, or else the label's and those with the highest scores."""
    if len(stage.names) <= most:
        return list(range(len(stage.names)))
    label = int(np.argmax(now.seen.inputs["y"][row]))
    highest = np.argsort(-now.seen.value(stage.node)[row], kind="stable").tolist()
    first = [label] if chosen is None else [chosen, label]
    return sorted([*dict.fromkeys([*first, *highest])][: most - (most > 2)])


def _draw_scores(
    canvas: Canvas, now: Progress, each: _Placed, values: Array | None, row: int, chosen: int | None
) -> None:
    units, room = _listed(now, each.stage, row, chosen, canvas.height - 1), each.width - _NUMBER
    answer = None if values is None or now.backward else int(values.argmax())
    for y, unit in enumerate(units, _strip(len(units), canvas.height).y):
        name = shorten(each.stage.names[unit], room)
        canvas.put(each.x, y, name, Ink.STRONG if unit == answer else Ink.DIM)
        canvas.put(each.x - 1, y, "▸" * (unit == chosen), Ink.ACTIVE + BOLD)
        if values is None:
            canvas.put(each.x + each.width - 1, y, "·", Ink.FAINT)
        else:
            value = float(values.flat[unit])
            ink = signed(value) + BOLD * (unit == answer)
            canvas.put(each.x + room + 1, y, squeeze(value, _NUMBER - 1).rjust(_NUMBER - 1), ink)
    if units and (hidden := len(each.stage.names) - len(units)):
        canvas.put(each.x, y + 1, f"+{hidden:,} more", Ink.DIM)


def stage_at(playground: Playground, x: int, y: int, width: int, height: int) -> str:
    """The command that selects the map or the unit at this cell, or none."""
    now = Progress(playground)
    placed = _lay_out(playground, now, width, height)
    for each in (each for each in placed if 0 <= x - each.x < each.width):
        stage = each.stage
        chosen = _chosen(playground, now, [other.stage for other in placed], stage.layer)
        if len(stage.shape) == 3:
            found = [unit for unit, box in _boxes(each, chosen, height) if box.contains(x, y)]
        else:
            units = _listed(now, stage, 0, chosen, height - 1) or range(math.prod(stage.shape))
            box = _strip(len(units), height)
            inside = 0 <= y - box.y < box.height
            found = [units[(y - box.y) * len(units) // box.height]] if inside else []
        if found:
            return f"select {stage.layer} {found[0] + 1}"
    return "select"
