"""The network lab's keys, and its editor."""

from __future__ import annotations

from typing import TYPE_CHECKING

from backprop_tui.playground.dials import Dial
from backprop_tui.playground.network.bench import network
from backprop_tui.playground.network.dials import data_dials, model_dials
from backprop_tui.playground.state import Playground
from backprop_tui.tui.action import Action
from backprop_tui.tui.models import compare, edit

if TYPE_CHECKING:
    from backprop_tui.tui.app import PlaygroundApp


_FIRST = ("layers", "width", "activation", "start", "normalization", "pretrained", "data")
"""These are in view without scrolling, even on the smallest screen."""


def _dials(playground: Playground) -> list[Dial]:
    dials = [*model_dials(playground), *data_dials(playground)]
    return sorted(dials, key=lambda dial: dial.name not in _FIRST)


def _edit(app: PlaygroundApp) -> None:
    edit(app, "Model and data", _dials)


def _cures(app: PlaygroundApp) -> None:
    compare(app, ["cures"])


def _holds_out(app: PlaygroundApp) -> bool:
    return len(network(app.playground).test) > 0


_GROUP = "The network"

ACTIONS = (
    Action("e", "Experiments", "Edit the model and the data", _edit, "edit", leads_to="set"),
    Action("B", _GROUP, "Break it in the next of four ways, or repair it", "break", "break"),
    Action("D", _GROUP, "Edit the data", lambda app: edit(app, "Data", data_dials)),
    Action("i enter", _GROUP, "Look inside the selected unit, or close it", "open"),
    Action("w", _GROUP, "Follow one example, and then the next", "row next"),
    Action("W", _GROUP, "Follow the previous example", "row previous"),
    Action("a", _GROUP, "Show all of the batch again", "row off"),
    Action("> .", _GROUP, "Look at the next layer", "layer next"),
    Action("< ,", _GROUP, "Look at the previous layer", "layer previous"),
    Action("C", _GROUP, "The cures for overfitting side by side", _cures, when=_holds_out),
)
