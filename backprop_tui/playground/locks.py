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
_CLOSER = ("magnify", "pan", "axes")
"""From near enough, the axes of a landscape give its slope."""


def governing(name: str, text: str) -> str:
    """The command whose lock holds for this one."""
    keys = [word.partition("=")[0] for word in text.split() if "=" in word]
    if name == "set" and keys and all(key.startswith("optimizer.") for key in keys):
        return "lr" if "optimizer.lr" in keys else "optimizer"
    return name


def check_unlocked(playground: Playground, name: str, text: str = "") -> None:
    name = governing(name, text)
    why = "until the question is answered" if playground.predicting else "on this page"
    if playground.examined:
        why = "on this page of the test"
        if name in _CLOSER and {"point", "descent"} <= playground.locked and playground.predicting:
            raise InputError(f"the landscape is locked {why}.")
    if name == "play" and playground.subject == "walk":
        name = "next"
    if playground.predicting and name in _ANOTHER_WALK:
        raise InputError(f"the walk is locked {why}.")
    for lock in playground.locked:
        if name in LOCKS[lock]:
            raise InputError(f"the {lock} is locked {why}.")
