"""Inside the network: what each unit responds to, the first weights, and the data by layer."""

from collections.abc import Callable

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.playground.network.layers import chosen_layer, dataset, network, survey
from backprop_tui.playground.state import Playground
from backprop_tui.text import number, percent_right, squeeze
from backprop_tui.training.budget import KEY
from backprop_tui.training.projection import flattened
from backprop_tui.views.canvas import Canvas, Span, shorten, width_of
from backprop_tui.views.glyphs import cell_len
from backprop_tui.views.network.answers import responses
from backprop_tui.views.network.inks import (
    DEAD,
    class_mark,
)
from backprop_tui.views.network.progress import selected_in
from backprop_tui.views.palette import Ink, Palette
from backprop_tui.views.picture import half_blocks
from backprop_tui.views.pictures.tiles import Page, Tile, draw_page, page_of, say_more
from backprop_tui.views.program.measuring import latest_picture
from backprop_tui.views.shading import draw_signed, reach, shaded
from backprop_tui.views.view import Draw

_Room = tuple[int, int]
_HEAVY, _DEEP = KEY // 4, 30
_WAITING = " measuring…"


def layer_in_view(playground: Playground) -> int:
    return max(1, chosen_layer(playground))


def between_keys(name: str, draw: Draw) -> Draw:
    """A view that asks a large network about many rows lags behind, and says so."""

    def lagging(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
        if playground.problem.work <= _HEAVY and network(playground).depth <= _DEEP:
            return draw(playground, width, height, palette)
        subject = playground.problem, width, height, palette
        moment = playground.cache_key, chosen_layer(playground), playground.selection.unit
        found, fresh = latest_picture(
            playground, name, subject, moment,
            lambda: ((draw(playground, width, height, palette), True) for _ in range(1)),
        )  # fmt: skip
        canvas = found.copy() if found else Canvas(width, height)
        if not (fresh or (found and playground.playing)):
            canvas.put(width - len(_WAITING), height - 1, _WAITING, Ink.DIM, Ink.PAPER)
        return canvas

    return lagging


def _draw_tiles(
    playground: Playground, layer: int, page: Page, picture: Callable[[int], Canvas]
) -> Canvas:
    """A labeled picture for each unit of `page`."""
    dead = survey(playground).dead(layer)

    def tile(unit: int) -> Tile:
        marks: list[Span] = [(f" {DEAD}", Ink.BAD), (" dead", Ink.BAD)] if dead[unit] else []
        return Tile([(str(unit + 1), Ink.DIM), *marks], [picture(unit)])

    return say_more(draw_page(page, selected_in(playground, layer), tile), page)


def _draw_images(
    playground: Playground, layer: int, images: Array, room: _Room, palette: Palette
) -> Canvas:
    """`images` has a column for each unit."""
    shape, scale = dataset(playground).image or (1, 1), 0.7 * reach(images)
    page = page_of(shape, images.shape[1], selected_in(playground, layer) or 0, room)

    def picture(unit: int) -> Canvas:
        pixels = images[: shape[0] * shape[1], unit].reshape(shape)
        return draw_signed(pixels, scale, page.size, palette)

    return _draw_tiles(playground, layer, page, picture)


@np.errstate(all="ignore")
def draw_units(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    seen, layer = survey(playground), layer_in_view(playground)
    if seen.data.image:
        x, activations = seen.train.x, survey(playground).activations[layer]
        centered = activations - activations.mean(0)
        images = x.T @ centered / np.maximum(np.abs(centered).sum(0), 1e-300)
        return _draw_images(playground, layer, images, (width, height), palette)
    units, room = seen.network.widths[layer], (width, height)
    page = page_of((2, 2), units, selected_in(playground, layer) or 0, room, zooms=range(3, 20))
    side = max(2, page.size[0] // 2 * 2)
    found = responses(playground, layer, side)

    def picture(unit: int) -> Canvas:
        values = found[..., unit]
        scale = reach(values) or 1.0
        if len(seen.data.axes) == 1:  # a curve, filled from the axis
            heights = np.linspace(scale, -scale, side + 2)[1:-1, None]
            under = (values * heights > 0) & (np.abs(heights) <= np.abs(values))
            values = np.where(under, np.sign(values) * scale, 0)
        return draw_signed(values, scale, (side, side), palette, calm=True)

    return _draw_tiles(playground, layer, page, picture)


def draw_weights(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    """The first layer's: a picture for each unit, or else a row for each input."""
    data, weights = dataset(playground), survey(playground).matrix(1)
    if data.image:
        return _draw_images(playground, 1, weights, (width, height), palette)
    canvas, names = Canvas(width, height), min(14, width // 4)
    with np.errstate(all="ignore"):
        strengths = np.abs(weights).mean(1)
    inputs = np.sort(np.argsort(-strengths, kind="stable")[: height - 1])
    room = max(1, width - names - 2)
    cell = max(1, min(8, room // weights.shape[1]))
    shown = weights[inputs, : room // cell]
    inks = shaded(shown, reach(weights))
    canvas.paste(half_blocks(inks.repeat(2, 0).repeat(cell, 1), palette), names + 1, 1)
    for y, row in enumerate(inputs.tolist(), 1):
        name = shorten(data.inputs[row], names)
        canvas.put(names - cell_len(name), y, name, Ink.DIM)
        for unit, weight in enumerate(shown[y - 1] if cell >= 6 else ()):
            text = f"{weight:.2f}" if 0.1 <= abs(weight) < 10 else squeeze(weight, cell - 1)
            canvas.put(names + 1 + unit * cell, y, f"{text:>{cell - 1}} ", Ink.STRONG)
    heading = f"units 1 to {shown.shape[1]:,}, up to ±{number(reach(weights), 2)}"
    canvas.put(names + 1, 0, shorten(heading, room), Ink.DIM)
    if len(inputs) < len(weights):
        canvas.put(0, 0, f"top {len(inputs)} ↓".rjust(names - 1), Ink.DIM)
    return canvas


@np.errstate(all="ignore")
def _draw_cloud(playground: Playground, layer: int, width: int, height: int) -> Canvas:
    seen = survey(playground)
    canvas = Canvas(width, height, Ink.PANEL)
    most = max(30, width * height // 3)
    places, _ = flattened(seen.held_out[layer][:most])
    labels = seen.held_out_rows.labels
    # The farthest few go to the edge, or one outlier would press the rest into a corner.
    low, high = np.quantile(places, (0.03, 0.97), axis=0, method="nearest")
    shares = np.where(high > low, np.clip((places - low) / (high - low), 0, 1), 0.5)
    cells = shares * (width - 1, height - 1)
    for (x, y), label in zip(np.rint(cells).tolist(), labels.tolist(), strict=False):
        if np.isfinite(x + y):
            canvas.put(int(x), height - 1 - int(y), *class_mark(label, len(seen.data.classes)))
    return canvas


def draw_features(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    """The inputs and the hidden layers side by side, or as many as fit around the one in view."""
    canvas, depth = Canvas(width, height), network(playground).depth
    classes = dataset(playground).classes
    key: list[Span] = []
    for label, name in enumerate(classes[:36]):
        mark = class_mark(label, len(classes))
        key += [mark, (" " if mark[0] == name else f" {shorten(name, 12)}  ", Ink.DIM)]
    keyed = height > 6 and width_of(key) <= width + 1
    height -= keyed
    down = 2 if height >= 14 and depth > 3 else 1
    across = min(-(-depth // down), max(1, width // 14))
    first = max(0, min(chosen_layer(playground) - 1, depth - across * down))
    wide, tall = width // across, min(height // down, width // across)
    for place, layer in enumerate(range(first, min(depth, first + across * down))):
        x, y = place % across * wide, place // across * tall
        name, share = f"layer {layer}" if layer else "inputs", survey(playground).separation(layer)
        canvas.write(x + 1, y, [(f"{name} ", Ink.DIM), (percent_right(share), Ink.STRONG)])
        canvas.paste(_draw_cloud(playground, layer, wide - 1, tall - 1), x + 1, y + 1)
    if keyed:
        canvas.write(1, down * tall, key)
    return canvas
