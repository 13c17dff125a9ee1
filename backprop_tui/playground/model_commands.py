"""The commands that depend on the kind of model. A kind's own are loaded when one is given."""

from collections.abc import Mapping
from types import MappingProxyType

from backprop_tui.errors import InputError
from backprop_tui.playground import looking, moving, nodes
from backprop_tui.playground.choosing import ACROSS_DOWN, AHEAD
from backprop_tui.playground.state import Command, Playground
from backprop_tui.playground.walking import keeping_place, shows_layers

_MEANT_FOR = {
    "a model that reads sentences, such as rnn": "sentence word visit",
    "a network, such as that of xor": "open layer break repair adjust",
    "a model of text, such as transformer": "prompt passage character block temperature",
}


def _own(playground: Playground) -> Mapping[str, Command]:
    if playground.scenario.sequence:
        from backprop_tui.playground.sequence.commands import COMMANDS
    elif playground.scenario.text:
        from backprop_tui.playground.text.commands import COMMANDS
    elif playground.problem.dataset:
        from backprop_tui.playground.network.commands import COMMANDS
    else:
        return {}
    return COMMANDS


def _only_for(kind: str, name: str) -> Command:
    def command(playground: Playground, text: str) -> None:
        if not (own := _own(playground).get(name)):
            raise InputError(f"{name} is for {kind}.")
        own(playground, text)

    return command


def _row(playground: Playground, text: str) -> None:
    (_own(playground)["row"] if playground.scenario.sequence else moving.row)(playground, text)


def _select(playground: Playground, text: str) -> None:
    """A word or a unit by its place or by a direction, and a node by its name."""
    word = text.isdigit() or text in AHEAD
    unit = text[:1].isdecimal() or text in ACROSS_DOWN
    if (word and playground.scenario.sequence) or (unit and playground.problem.dataset):
        _own(playground)["select"](playground, text)
        return
    nodes.select(playground, text)
    playground.selection.unit = playground.selection.place = None
    if text and shows_layers(playground):
        _show(playground, "circuit")


def _show(playground: Playground, text: str) -> None:
    """The layers and the circuit fold a program in their own ways, and the walk follows suit."""
    if text not in ("layers", "circuit"):
        looking.show(playground, text)
        return
    with keeping_place(playground):
        looking.show(playground, text)
    if shows_layers(playground):
        playground.selected = None
    else:
        playground.selection.unit = None


MODEL_COMMANDS: Mapping[str, Command] = MappingProxyType({
    "row": _row, "select": _select, "show": _show,
    **{name: _only_for(kind, name) for kind, names in _MEANT_FOR.items() for name in names.split()},
})  # fmt: skip
