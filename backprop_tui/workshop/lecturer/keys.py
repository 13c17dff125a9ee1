"""The lecturer's keys that mean the same on every tab. The footer and the help come from these."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from backprop_tui.workshop.lecturer import controls
from backprop_tui.workshop.lecturer.controls import Console
from backprop_tui.workshop.server.credentials import fold


class Key(NamedTuple):
    keys: str
    about: str
    do: str | Callable[[Console], object]
    """One of the lecturer's commands, or a function."""
    label: str = ""
    """Its word in the footer, if it has a place there."""


def room_keys(app: Console, playground: Callable[[bool], object]) -> list[Key]:
    pause = "resume" if app.room.paused else "pause"
    door = "close" if app.room.register.door_open else "open"
    follow, play = (lambda _: playground(True)), (lambda _: playground(False))
    test = [Key("T", "End the test", controls.end_test, "end test")]
    return [
        *(test if app.room.register.open_tests else ()),
        Key("g", "Send everyone to a lesson, test, page or scenario", controls.send, "send"),
        Key("f", "Follow me: the room sees your playground", follow, "follow me"),
        Key("space", "Pause the room, or let it go on", pause, pause),
        Key("m", "A message to everyone", controls.message, "message"),
        Key("a", "Ask a question", controls.ask, "ask"),
        Key("b", "Set a challenge: who does best?", controls.challenge, "challenge"),
        Key("p", "Your own playground, unseen", play, "playground"),
        Key("w", "Withdraw a message", controls.withdraw),
        Key("d", "Close the door to new names, or open it", door, "door"),
        Key("L", "Load a class list", controls.class_list),
        Key("e", "Where the gradebook is", controls.results, "results"),
        Key(":", "Type a command", controls.typed),
        Key("t", "Dark or light theme", lambda app: app.restyle(dark=not app.palette.dark)),
        Key("ctrl+l", "Draw the screen again", lambda app: app.redraw()),
    ]


def learner_keys(app: Console) -> list[Key]:
    name = app.selected
    seat = app.room.seats.get(fold(name))
    lower = "lower hand" if seat and seat.report.hand else ""
    send = partial(controls.send, name=name)
    return [
        Key("h", "Lower their hand", f"lower {name}", lower),
        Key("M", "A message to them", partial(controls.message, name=name), "message"),
        Key("G", "Send them to a lesson, page or scenario", send, "send"),
        Key("c", "Their seat code", controls.code, "code"),
        Key("n", "Rename their seat", controls.rename, "rename"),
        Key("u", "Merge their seat into another", controls.merge, "merge"),
        Key("r", "Release their name", controls.release, "release"),
        Key("x", "Remove their seat", controls.remove, "remove"),
    ]


def poll_keys(app: Console) -> list[Key]:
    poll, keys = app.room.register.polls[-1], []
    if poll.shown == "nothing" or (poll.shown == "spread" and poll.right is not None):
        what = "the spread" if poll.shown == "nothing" else "the answer"
        reveal = partial(Console.order, line="reveal", quiet=True)
        keys.append(Key("enter", f"Reveal {what}", reveal, f"reveal {what}"))
    if poll.shown != "nothing":
        keys.append(Key("r", "Have the room vote again", "again", "vote again"))
    return [*keys, Key("x", "End the question", "end question", "end")]


def challenge_keys(app: Console) -> list[Key]:
    end = Key("x", "End the challenge", "end challenge", "end")
    return [end] if app.room.register.open_challenge else []
