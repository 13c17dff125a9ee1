"""Every command but `cure`, which is made of these, and how one is carried out."""

from collections.abc import Mapping
from contextlib import nullcontext
from types import MappingProxyType

from backprop_tui.errors import InputError, suggest
from backprop_tui.playground import editing, looking, moving, nodes, stepping, tuning
from backprop_tui.playground.entries import entries, entry
from backprop_tui.playground.facts import measure
from backprop_tui.playground.locks import LOCKS, check_unlocked
from backprop_tui.playground.model_commands import MODEL_COMMANDS
from backprop_tui.playground.scale import scale
from backprop_tui.playground.state import Command, Playground


def _remember(playground: Playground, text: str) -> None:
    """`remember before = loss` keeps a number for a later claim to compare with."""
    name, _, formula = (part.strip() for part in text.partition("="))
    if not name.isidentifier() or not formula:
        raise InputError("write it as: remember NAME = FORMULA.")
    playground.remembered[name] = measure(playground, formula)


PLAIN: Mapping[str, Command] = MappingProxyType({
    "step": stepping.step, "back": stepping.back, "undo": stepping.undo, "reset": stepping.reset,
    "restart": stepping.restart,
    "next": stepping.next_, "previous": stepping.previous, "act": stepping.act,
    "forward": stepping.forward, "backward": stepping.backward,
    "play": stepping.play, "faster": stepping.faster, "slower": stepping.slower,
    "lr": tuning.lr, "optimizer": tuning.optimizer, "rule": tuning.rule, "set": tuning.set_,
    "race": tuning.race, "pin": tuning.pin,
    "focus": looking.focus, "zoom": looking.zoom, "log": looking.log, "ghost": looking.ghost,
    "remember": _remember,
    "move": moving.move, "nudge": moving.nudge, "place": moving.place,
    "turn": moving.turn, "pan": moving.pan, "magnify": moving.magnify, "fit": moving.fit,
    "axes": moving.axes, "formula": editing.edit, "train": editing.train,
    "example": moving.row, "mode": moving.mode, "scale": scale,
    "unfold": nodes.unfold, "fold": nodes.fold_, "values": nodes.values,
    "entry": entry, "entries": entries, **MODEL_COMMANDS,
})  # fmt: skip
_REPEATED = ("step", "next", "previous")
"""Stopped, these keep the steps that they have taken."""


def carry_out(playground: Playground, line: str, table: Mapping[str, Command] = PLAIN) -> None:
    name, _, text = line.strip().partition(" ")
    command = table.get(name)
    if command is None:
        advice = suggest(name, table)
        raise InputError(f"there is no command {name[:40]!r} here. {advice}")
    check_unlocked(playground, name, text)
    said, playground.message = playground.message, ""
    playground.background.halted = False
    try:
        with nullcontext() if name in _REPEATED else playground.kept_if_stopped():
            command(playground, text.strip())
    except InputError:
        playground.message = said
        raise
    if name not in (*LOCKS["walk"], *LOCKS["point"], "focus", "zoom", "select"):
        playground.newcomer = False
    if name in ("focus", "zoom", "show", "log", "turn") and not playground.message:
        playground.message = said
