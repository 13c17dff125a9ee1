"""Sending, telling and watching one learner or all. What cannot be done raises InputError."""

from backprop_tui.errors import InputError
from backprop_tui.text import printable
from backprop_tui.workshop.messages import (
    LONGEST,
    Destination,
    GoToLesson,
    pack,
)
from backprop_tui.workshop.server.credentials import fold
from backprop_tui.workshop.server.room import Room

_LONGEST_MESSAGE = 300  # four lines of a small screen


def _key(room: Room, name: str) -> str:
    return fold(room.look_up(name).name) if name else ""


def check_no_test(room: Room, key: str, but: str = "") -> None:
    for test in room.register.tests_of(key):
        if test != but:
            raise InputError(f"The test {test} is open, and holds those who take it. End it first.")


def send(room: Room, destination: Destination, name: str = "") -> int:
    """Send one learner, or everyone. Returns how many are connected; the others go on joining."""
    if len(pack(destination)) > LONGEST:
        raise InputError(f"That experiment is too large to send: over {LONGEST:,} bytes.")
    register, key = room.register, _key(room, name)
    lesson = destination.name if isinstance(destination, GoToLesson) else ""
    check_no_test(room, key, but=lesson)
    if (outline := room.outline(lesson)) and outline.test:
        takers = register.open_tests.get(lesson)
        register.open_tests[lesson] = [*(takers or ()), key] if key and takers != [] else []
    if key:
        register.learners[key].owed = destination
    else:
        register.destination = destination
        for learner in register.learners.values():
            learner.owed = "class"
    room.changed()
    return sum(room.catch_up(each) for each in room.seats)


def say(room: Room, text: str, name: str = "") -> int:
    """Returns how many are connected. It waits for the others, until it is withdrawn."""
    if not 0 < len(text) <= _LONGEST_MESSAGE:
        raise InputError(f"A message has 1 to {_LONGEST_MESSAGE} characters.")
    room.register.post(printable(text), key := _key(room, name))
    room.changed()
    return int(key in room.seats) if key else len(room.seats)


def watch(room: Room, name: str) -> None:
    """With no name, nobody is watched."""
    room.watched, room.picture = _key(room, name), None
    room.changed()
