"""The commands that a lesson or an open question has locked."""

from collections.abc import Mapping
from types import MappingProxyType

from backprop_tui.errors import InputError
from backprop_tui.playground.state import Playground

LOCKS: Mapping[str, tuple[str, ...]] = MappingProxyType({
    "descent": ("step", "back", "undo", "reset", "restart", "pin", "play"),
    "walk": ("next", "previous", "act", "forward", "backward", "mode", "row", "entry"),
    "rate": ("lr",),
    "optimizer": ("optimizer", "rule", "race"),
    "point": ("move", "nudge", "place"),
    "model": ("formula", "train", "set", "break", "scale"),
})  # fmt: skip
"""The groups of commands that a lesson can lock."""
_ANOTHER_WALK = ("open", "example", "sentence", "visit", "repair", "cure")
"""A lesson leaves these free, but they would take the walk from under an open question."""


def check_unlocked(playground: Playground, name: str, text: str = "") -> None:
    keys = [word.partition("=")[0] for word in text.split() if "=" in word]
    if name == "set" and keys and all(key.startswith("optimizer.") for key in keys):
        name = "lr" if "optimizer.lr" in keys else "optimizer"
    if name == "play" and playground.subject == "walk":
        name = "next"
    if playground.predicting and name in _ANOTHER_WALK:
        raise InputError("the walk is locked until the question is answered.")
    for lock in playground.locked:
        if name in LOCKS[lock]:
            why = "until the question is answered" if playground.predicting else "on this page"
            raise InputError(f"the {lock} is locked {why}.")
