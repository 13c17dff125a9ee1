"""The keys of a model with a target."""

from backprop_tui.playground.dials import Dial
from backprop_tui.playground.state import Playground
from backprop_tui.playground.walking import shows_layers
from backprop_tui.tui.action import Action, App
from backprop_tui.tui.models import compare, edit
from backprop_tui.views.catalog import chosen, offered

_FIRST = (
    "convolutions", "filters", "window", "pooling", "anywhere",
    "layers", "width", "activation", "start", "normalization", "pretrained", "data",
)  # fmt: skip
"""Of a dense network, these are in view without scrolling, even on the smallest screen."""


def _data_dials(playground: Playground) -> list[Dial]:
    from backprop_tui.playground.network.dials import data_dials

    return data_dials(playground)


def _dials(playground: Playground) -> list[Dial]:
    from backprop_tui.playground.network.dials import model_dials

    dials = [*model_dials(playground), *_data_dials(playground)]
    return sorted(dials, key=lambda dial: dial.name not in _FIRST)


def is_preset(app: App) -> bool:
    return app.playground.scenario.is_network


def _has_target(app: App) -> bool:
    return app.playground.scenario.has_target


def off_landscape(app: App) -> bool:
    """Whether the keys of the landscape are free, as another view stands in its place."""
    return _has_target(app) and chosen(app.playground, "landscape").name != "landscape"


def opens_units(app: App) -> bool:
    return shows_layers(app.playground) and app.playground.selected is None


def _chooses_layers(app: App) -> bool:
    return off_landscape(app) and offered(app.playground, "graph")[0].name == "layers"


def _holds_out(app: App) -> bool:
    return is_preset(app) and bool(app.playground.problem.held_out)


_GROUP = "The network"

ACTIONS = (
    Action("e", "Experiments", "Edit the model and the data",
           lambda app: edit(app, "Model and data", _dials), "edit", is_preset, leads_to="set"),
    Action("B", _GROUP, "Break it in the next of four ways, or repair it", "break", "break",
           is_preset),
    Action("D", _GROUP, "Edit the data", lambda app: edit(app, "Data", _data_dials),
           when=_has_target),
    Action("i enter", _GROUP, "Look inside the selected unit, or close it", "open",
           when=opens_units),
    Action("a", _GROUP, "Show all of the batch again", "row off", when=off_landscape),
    Action("> .", _GROUP, "Look at the next layer", "layer next", when=_chooses_layers),
    Action("< ,", _GROUP, "Look at the previous layer", "layer previous", when=_chooses_layers),
    Action("C", _GROUP, "The cures for overfitting side by side",
           lambda app: compare(app, ["cures"]), when=_holds_out),
)  # fmt: skip
