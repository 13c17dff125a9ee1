"""The network lab's keys, and its editor."""

from __future__ import annotations

from typing import TYPE_CHECKING

from backprop_tui.playground.commands import check_unlocked
from backprop_tui.playground.network.bench import network
from backprop_tui.playground.network.dials import data_dials, model_dials
from backprop_tui.tui.action import Action

if TYPE_CHECKING:
    from backprop_tui.tui.app import PlaygroundApp


_FIRST = ("layers", "width", "activation", "start", "normalization", "pretrained", "data")
"""These are in view without scrolling, even on the smallest screen."""


def _edit(app: PlaygroundApp, with_model: bool) -> None:
    from backprop_tui.tui.form import Field, Form

    def fields() -> list[Field]:
        playground = app.playground
        dials = [*(model_dials(playground) if with_model else []), *data_dials(playground)]
        dials.sort(key=lambda dial: dial.name not in _FIRST)
        return [
            Field(d.name.replace("_", " "), d.value, f"adjust {d.name} {{}}", d.choices, d.about)
            for d in dials
        ]

    check_unlocked(app.playground, "set")
    app.open(Form("Model and data" if with_model else "Data", fields, app.send))


def _holds_out(app: PlaygroundApp) -> bool:
    return len(network(app.playground).test) > 0


_GROUP = "The network"

ACTIONS = (
    Action(
        "e",
        _GROUP,
        "Edit the model and the data",
        lambda app: _edit(app, True),
        "edit",
        leads_to="set",
    ),
    Action("B", _GROUP, "Break it in the next of four ways, or repair it", "break", "break"),
    Action("D", _GROUP, "Edit the data", lambda app: _edit(app, False)),
    Action("i enter", _GROUP, "Look inside the selected unit, or close it", "open"),
    Action("w", _GROUP, "Follow one example, and then the next", "example next"),
    Action("W", _GROUP, "Follow the previous example", "example previous"),
    Action("a", _GROUP, "Show all of the batch again", "example off"),
    Action("> .", _GROUP, "Look at the next layer", "layer next"),
    Action("< ,", _GROUP, "Look at the previous layer", "layer previous"),
    Action("C", _GROUP, "Compare the cures for overfitting", "show cures", when=_holds_out),
)
