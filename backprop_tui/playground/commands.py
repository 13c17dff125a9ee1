"""The commands. Keys, the command line, claims, lesson solutions and tests all send these."""

from collections.abc import Mapping
from types import MappingProxyType

from backprop_tui.errors import InputError, suggest
from backprop_tui.playground import editing, looking, moving, nodes, stepping, tuning
from backprop_tui.playground.entries import entries, entry
from backprop_tui.playground.facts import measure
from backprop_tui.playground.layer_commands import on_layers, select, show
from backprop_tui.playground.locks import LOCKS, check_unlocked
from backprop_tui.playground.scale import scale
from backprop_tui.playground.sentence_commands import on_sentences
from backprop_tui.playground.state import Command, Going, Playground
from backprop_tui.playground.text_commands import on_text


def _remember(playground: Playground, text: str) -> None:
    """`remember before = loss` keeps a number for a later claim to compare with."""
    name, _, formula = (part.strip() for part in text.partition("="))
    if not name.isidentifier() or not formula:
        raise InputError("write it as: remember NAME = FORMULA.")
    playground.remembered[name] = measure(playground, formula)


def _cure(playground: Playground, text: str) -> None:
    """A cure is made of commands, so it is loaded after this table."""
    from backprop_tui.playground.trials import cure

    cure(playground, text)


COMMANDS: Mapping[str, Command] = MappingProxyType({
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
    "row": on_sentences("row", moving.row), "mode": moving.mode, "cure": _cure,
    "scale": scale, "select": on_sentences("select", select),
    "unfold": nodes.unfold, "fold": nodes.fold_, "values": nodes.values,
    **{name: on_sentences(name) for name in ("sentence", "word", "visit")},
    **{name: on_layers(name) for name in ("open", "layer", "break", "repair")},
    **{name: on_text(name) for name in ("prompt", "passage", "character", "block", "temperature")},
    "adjust": on_text("adjust", on_sentences("adjust", on_layers("adjust"))),
    "entry": entry, "entries": entries, "show": show, "example": moving.row,
})  # fmt: skip


def perform(playground: Playground, line: str, going: Going | None = None) -> None:
    """Carry out one command, such as `step 10`. If it raises InputError, nothing has changed."""
    name, _, text = line.strip().partition(" ")
    command = COMMANDS.get(name)
    if command is None:
        advice = suggest(name, COMMANDS)
        raise InputError(f"there is no command {name[:40]!r} here. {advice}")
    check_unlocked(playground, name, text)
    said, playground.message = playground.message, ""
    playground.going = going
    try:
        command(playground, text.strip())
    except InputError:
        playground.message = said
        raise
    finally:
        playground.going = None
    if name not in (*LOCKS["walk"], *LOCKS["point"], "focus", "zoom", "select"):
        playground.newcomer = False
    if name in ("focus", "zoom", "show", "log", "turn") and not playground.message:
        playground.message = said
