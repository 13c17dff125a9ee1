"""The views of a model with a target. Each is offered where the model has what it needs."""

from backprop_tui.playground.choosing import AHEAD, TOWARD
from backprop_tui.playground.network import cures
from backprop_tui.playground.network.layers import dataset, network, survey
from backprop_tui.playground.state import Playground
from backprop_tui.views.fit import draw_fit
from backprop_tui.views.measures import ACCURACY
from backprop_tui.views.network import answers, insides, traces
from backprop_tui.views.network.cures import draw_cures
from backprop_tui.views.network.graph import LAYERS
from backprop_tui.views.network.inks import MOST_CLASSES
from backprop_tui.views.pictures import catalog as pictures
from backprop_tui.views.program.terrain import PLANE
from backprop_tui.views.trace import TRACE, above_slider
from backprop_tui.views.view import View


def _classifies(playground: Playground) -> bool:
    return bool(dataset(playground).classes)


def _answers(playground: Playground) -> bool:
    return survey(playground).answers


def _has_boundary(playground: Playground) -> bool:
    data = dataset(playground)
    return bool(data.axes) and 2 <= len(data.classes) <= MOST_CLASSES and _answers(playground)


def _is_stack(playground: Playground) -> bool:
    return network(playground).stacked


def _is_dense_stack(playground: Playground) -> bool:
    return _is_stack(playground) and not network(playground).convolutions


def _fits_one_number(playground: Playground) -> bool:
    return _answers(playground) and not _classifies(playground) and dataset(playground).outputs == 1


def _has_hidden(playground: Playground) -> bool:
    return _is_stack(playground) and network(playground).depth > 1


def _has_units(playground: Playground) -> bool:
    data = dataset(playground)
    return _is_dense_stack(playground) and bool(data.axes or data.image)


def _collapses(playground: Playground) -> bool:
    """The product of the weights alone leaves out any other step, such as a scaling."""
    found = network(playground)
    return _has_hidden(playground) and found.linear and found.chained and found.plain


def _by_unit(playground: Playground, way: str) -> str:
    moves = {"left": "select up", "right": "select down", "up": "layer previous"}
    return moves.get(way, "layer next")


def _by_first_unit(playground: Playground, way: str) -> str:
    ahead = -1 if playground.selection.unit is None else playground.selection.unit
    ahead += AHEAD[TOWARD[way]]
    return f"select 1 {ahead % network(playground).widths[1] + 1}"


def _units_title(playground: Playground) -> str:
    layer = insides.layer_in_view(playground)
    dead, depth = survey(playground).dead_counts[layer], network(playground).depth
    name = f"Units of layer {layer}" if layer < depth else "Output units"
    return f"{name}, {dead:,} dead" if dead else name


def _confusion_title(playground: Playground) -> str:
    return f"Confusion, {'held-out' if len(dataset(playground).test) else 'training'} rows"


# fmt: off
VIEWS = (
    LAYERS,
    *pictures.FIRST,
    View(
        "boundary", "landscape", "Decision boundary",
        "The class that the network answers at each place, deeper where it is surer, under as many "
        "training points as fit. Arrows, or a click, choose the example that the graph follows.",
        answers.draw_boundary, _has_boundary, pictures.by_example, answers.example_at,
    ),
    View(
        "fit", "landscape", "Fit",
        "With one input, the network's curve over the training and held-out points. With more, "
        "its prediction against the true value. Arrows choose the example that the graph follows.",
        lambda playground, *room: draw_fit(answers.fitted(playground), *room),
        _fits_one_number, pictures.by_example,
    ),
    View(
        "confusion", "landscape", _confusion_title,
        "A row for each true class, and a column for each answer. Right answers lie on the "
        "diagonal. The commonest mistakes are listed as true→answer.",
        answers.draw_confusion, lambda p: _answers(p) and _classifies(p), pictures.by_example,
    ),
    *pictures.LATER,
    View(
        "units", "landscape", _units_title,
        "What each unit responds to, across the inputs: blue where it is positive. For pictures, "
        "the pixels that go with its response. ← → choose a unit, and ↑ ↓ a layer.",
        insides.between_keys("units", insides.draw_units), _has_units, _by_unit,
    ),
    View(
        "weights", "landscape", "First-layer weights",
        "Each unit's weights as a picture, if the inputs are pixels. Otherwise a row for each of "
        "the weightiest inputs, and a column for each unit. Blue is positive.",
        insides.draw_weights, _is_dense_stack, _by_first_unit,
    ),
    View(
        "features", "landscape", "The data, by layer",
        "The held-out examples as each layer describes them, along their two main directions. The "
        "share is how many lie nearest to the mean of their own class. Arrows go through layers.",
        insides.between_keys("features", insides.draw_features),
        lambda playground: _classifies(playground) and _has_hidden(playground),
        lambda playground, way: f"layer {TOWARD[way]}",
    ),
    PLANE,
    View(
        "cures", "landscape", lambda playground: f"Cures, at step {cures.length(playground):,}",
        "This experiment, trained again from its start: as it is, and with each cure for "
        "overfitting. Shorter bars are better. Press e to apply one.",
        draw_cures, cures.offered,
    ),
    TRACE._replace(
        about="The loss on the rows that each step trains on and, now and then, on held-out rows. "
        "When only the first goes on falling, the network is learning the noise. Below it is the "
        "rate.",
    ),
    ACCURACY,
    above_slider(
        "sizes", "Size by layer, per example",
        "The typical size of each layer's values, and of the gradient that comes back to them, "
        "for one example, on a log scale. Level lines are healthy.",
        traces.draw_sizes, _is_stack,
    ),
    above_slider(
        "collapse", "As one matrix",
        "With no activation, the layers' weights multiply out to this one matrix. Under it are "
        "the first output for the first example, from the network and from that matrix.",
        traces.draw_collapse, _collapses,
    ),
)
# fmt: on
