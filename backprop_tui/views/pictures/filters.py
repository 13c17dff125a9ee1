"""Inside a convolution: its filters, and the maps that they make of one picture."""

import numpy as np

from backprop_tui.autodiff.graph import Array, Shape
from backprop_tui.playground.choosing import AHEAD, TOWARD
from backprop_tui.playground.network.layers import chosen_layer, network, picture_signals, survey
from backprop_tui.playground.state import Playground
from backprop_tui.text import number
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.network.progress import selected_in
from backprop_tui.views.palette import Ink, Palette
from backprop_tui.views.pictures.tiles import ZOOMS, Page, Tile, draw_page, page_of, say_more
from backprop_tui.views.shading import DEEPEST, draw_signed, reach


def convolution_in_view(playground: Playground) -> int:
    """The chosen layer, or the convolution that is nearest to it."""
    return min(network(playground).convolutions, key=lambda k: abs(k - chosen_layer(playground)))


def _chosen(playground: Playground) -> int | None:
    return selected_in(playground, convolution_in_view(playground))


def _select(playground: Playground, unit: int | None) -> str | None:
    return None if unit is None else f"select {convolution_in_view(playground)} {unit + 1}"


def by_filter(playground: Playground, way: str) -> str:
    """← → choose a filter, and ↑ ↓ a convolution."""
    layers, number = network(playground).convolutions, convolution_in_view(playground)
    unit, ahead = _chosen(playground), AHEAD[TOWARD[way]]
    if way in ("up", "down"):
        return f"layer {layers[min(max(layers.index(number) + ahead, 0), len(layers) - 1)]}"
    unit = 0 if unit is None else (unit + ahead) % network(playground).widths[number]
    return f"select {number} {unit + 1}"


def _filters(playground: Playground) -> Array:
    """[filter, channel, row, column]"""
    number = convolution_in_view(playground)
    layer = network(playground).layer(number)
    return survey(playground).matrix(number).T.reshape(layer.units, -1, *layer.window)


def filters_title(playground: Playground) -> str:
    filters, layer = _filters(playground), convolution_in_view(playground)
    if filters.shape[1] > 1:
        return f"Filter {(_chosen(playground) or 0) + 1} of layer {layer}, by channel"
    return f"Filters of layer {layer}, ±{number(reach(filters), 2)}"


def _filter_page(
    playground: Playground, shape: Shape, room: tuple[int, int], palette: Palette
) -> Page:
    # A glyph shows one pixel alone, so without color each needs a line of its own.
    zooms = ZOOMS[1:] if max(shape[2:]) <= 3 or not palette.colored else ZOOMS
    if shape[1] > 1:
        return page_of(shape[2:], shape[1], 0, room, zooms=ZOOMS[not palette.colored :])
    return page_of(shape[2:], shape[0], _chosen(playground) or 0, room, zooms=zooms)


def draw_filters(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    """All of them, or where each has many channels, those of the chosen one."""
    filters, chosen, room = _filters(playground), _chosen(playground), (width, height)
    page, whole = _filter_page(playground, filters.shape, room, palette), filters.shape[1] == 1
    shown = filters[:, 0] if whole else filters[chosen or 0]
    scale = 0.85 * reach(shown)

    def tile(item: int) -> Tile:
        return Tile(
            [(str(item + 1), Ink.DIM)], [draw_signed(shown[item], scale, page.size, palette)]
        )

    canvas = draw_page(page, chosen if whole else None, tile)
    return say_more(canvas, page) if whole else say_more(canvas, page, "")


def filter_at(
    playground: Playground, x: int, y: int, w: int, h: int, palette: Palette
) -> str | None:
    shape = _filters(playground).shape
    page = _filter_page(playground, shape, (w, h), palette)
    return None if shape[1] > 1 else _select(playground, page.item_at(x, y))


def _backward(playground: Playground) -> bool:
    return playground.direction == "backward" and not playground.predicting


def _maps(playground: Playground) -> Array:
    """Before any pooling. In the backward view, their gradients."""
    seen = picture_signals(playground)
    layer = seen.network.layer(convolution_in_view(playground))
    node = layer.pooled[0] if layer.pooled else layer.output
    found = seen.numbers.derivative(node) if _backward(playground) else seen.numbers.value(node)
    return np.asarray(found[0])


def maps_title(playground: Playground) -> str:
    name = "Gradients" if _backward(playground) else "Maps"
    return f"{name} of layer {convolution_in_view(playground)}, example {playground.row + 1:,}"


def _map_page(playground: Playground, maps: Array, room: tuple[int, int]) -> Page:
    return page_of(maps.shape[1:], len(maps), _chosen(playground) or 0, room)


def draw_map(maps: Array, unit: int, size: Shape, palette: Palette) -> Canvas:
    """A weak map is brightened, but only so far: one of mere noise must still look faint."""
    values, scale = maps[unit], 0.8 * max(reach(maps[unit]), reach(maps) / 3)
    if palette.depth == "256":  # there even the first shade is vivid, and noise would stand out
        values = np.where(np.abs(values) < scale / DEEPEST, 0, values)
    return draw_signed(values, scale, size, palette)


def draw_maps(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    maps = _maps(playground)
    page = _map_page(playground, maps, (width, height))

    def tile(unit: int) -> Tile:
        return Tile([(str(unit + 1), Ink.DIM)], [draw_map(maps, unit, page.size, palette)])

    return say_more(draw_page(page, _chosen(playground), tile), page)


def map_at(playground: Playground, x: int, y: int, w: int, h: int, _: Palette) -> str | None:
    return _select(playground, _map_page(playground, _maps(playground), (w, h)).item_at(x, y))
