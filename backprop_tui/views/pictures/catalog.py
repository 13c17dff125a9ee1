"""The views that a model is offered where its rows are pictures, or it has filters."""

from functools import partial

from backprop_tui.playground.choosing import TOWARD
from backprop_tui.playground.network.layers import dataset, network, survey
from backprop_tui.playground.state import Playground
from backprop_tui.views.pictures import filters, rows
from backprop_tui.views.view import View


def _has_pictures(playground: Playground) -> bool:
    return bool(dataset(playground).image)


def _classifies(playground: Playground) -> bool:
    data = dataset(playground)
    return bool(data.image and data.classes) and survey(playground).answers


def _has_gradients(playground: Playground) -> bool:
    return _has_pictures(playground) and "X" in playground.problem.model.usual.rolled.inputs


def _convolves(playground: Playground) -> bool:
    return bool(network(playground).convolutions)


def by_example(playground: Playground, way: str) -> str:
    return f"row {TOWARD[way]}"


# fmt: off
FIRST = (
    View(
        "copies", "landscape", "Pictures and their copies",
        "Training pictures, each beside the model's output for it. Arrows, or a click, choose the "
        "example that the graph follows.",
        rows.draw_copies, rows.copies_pictures, by_example, rows.picture_at,
    ),
    View(
        "filters", "landscape", filters.filters_title,
        "The weights of each filter: blue where it looks for ink, and orange where ink counts "
        "against it. A later layer's filter has a picture for each map that it reads. ← → choose "
        "a filter, and ↑ ↓ a layer.",
        filters.draw_filters, _convolves, filters.by_filter, filters.filter_at,
    ),
    View(
        "maps", "landscape", filters.maps_title,
        "Where in one picture each filter finds its pattern, before any pooling. A weak map is "
        "brightened, up to threefold. The backward view shows their gradients. ← → choose a "
        "filter, ↑ ↓ a layer, and w the next picture.",
        filters.draw_maps, _convolves, filters.by_filter, filters.map_at,
    ),
)
"""A pane opens with one of these, if it is offered."""

LATER = (
    View(
        "examples", "landscape", "Training examples",
        "The pictures that the network trains on, each under its label. Once training has begun, "
        "✗ marks those that it gets wrong. Arrows choose the example that the graph follows.",
        rows.draw_examples, _has_pictures, by_example, partial(rows.picture_at, beside=1),
    ),
    View(
        "mistakes", "landscape", rows.mistakes_title,
        "The held-out pictures that it gets wrong, each under true→answer. First come those in "
        "which the answer's score leads the true class's by most. z makes room for more.",
        rows.draw_mistakes, _classifies,
    ),
    View(
        "pixels", "landscape", "The gradient at each pixel",
        "Beside each training picture, the gradient ∂ of its own loss. More ink where it is blue "
        "would raise the loss, and where it is orange lower it. Each has its own scale. Arrows "
        "choose the example that the graph follows.",
        rows.draw_gradients, _has_gradients, by_example, rows.picture_at,
    ),
)
# fmt: on
