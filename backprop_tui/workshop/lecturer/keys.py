"""The lecturer's keys that mean the same on every tab. The footer and the help come from these."""

from collections.abc import Callable
from typing import NamedTuple

from backprop_tui.workshop.lecturer import controls
from backprop_tui.workshop.lecturer.controls import Console
from backprop_tui.workshop.server.credentials import fold


class Key(NamedTuple):
    keys: str
    about: str
    do: Callable[[], object]
    label: str = ""
    """Its word in the footer, if it has a place there."""


def room_keys(app: Console, playground: Callable[[bool], object]) -> list[Key]:
    room = app.room
    pause, door = (
        "resume" if room.paused else "pause",
        "close" if room.register.door_open else "open",
    )
    keys = [
        Key(
            "g",
            "Send everyone to a lesson, test, page or scenario",
            lambda: controls.send(app),
            "send",
        ),
        Key("f", "Follow me: the room sees your playground", lambda: playground(True), "follow me"),
        Key("space", "Pause the room, or let it go on", lambda: app.order(pause), pause),
        Key("m", "A message to everyone", lambda: controls.message(app), "message"),
        Key("a", "Ask a question", lambda: controls.ask(app), "ask"),
        Key("b", "Set a challenge: who does best?", lambda: controls.challenge(app), "challenge"),
        Key("p", "Your own playground, unseen", lambda: playground(False), "playground"),
        Key("w", "Withdraw a message", lambda: controls.withdraw(app)),
        Key("d", "Close the door to new names, or open it", lambda: app.order(door), "door"),
        Key("L", "Load a class list", lambda: controls.class_list(app)),
        Key(
            "e", "Where the gradebook is", lambda: app.run_worker(controls.results(app)), "results"
        ),
        Key(":", "Type a command", lambda: controls.typed(app)),
        Key("t", "Dark or light theme", lambda: app.restyle(dark=not app.palette.dark)),
        Key("ctrl+l", "Draw the screen again", app.redraw),
    ]
    if room.register.open_tests:
        keys.insert(0, Key("T", "End the test", lambda: controls.end_test(app), "end test"))
    return keys


def learner_keys(app: Console) -> list[Key]:
    name = app.selected
    seat = app.room.seats.get(fold(name))
    lower = "lower hand" if seat and seat.report.hand else ""
    return [
        Key("h", "Lower their hand", lambda: app.order(f"lower {name}"), lower),
        Key("M", "A message to them", lambda: controls.message(app, name), "message"),
        Key(
            "G", "Send them to a lesson, page or scenario", lambda: controls.send(app, name), "send"
        ),
        Key("c", "Their seat code", lambda: controls.code(app), "code"),
        Key("n", "Rename their seat", lambda: controls.rename(app), "rename"),
        Key("u", "Merge their seat into another", lambda: controls.merge(app), "merge"),
        Key("r", "Release their name", lambda: controls.release(app), "release"),
        Key("x", "Remove their seat", lambda: controls.remove(app), "remove"),
    ]


def poll_keys(app: Console) -> list[Key]:
    poll = app.room.register.polls[-1]
    keys = [Key("x", "End the question", lambda: app.order("end question"), "end")]
    if poll.shown != "nothing":
        keys.insert(
            0, Key("r", "Have the room vote again", lambda: app.order("again"), "vote again")
        )
    if poll.shown == "nothing" or (poll.shown == "spread" and poll.right is not None):
        what = "the spread" if poll.shown == "nothing" else "the answer"
        reveal = Key(
            "enter", f"Reveal {what}", lambda: app.order("reveal", quiet=True), f"reveal {what}"
        )
        keys.insert(0, reveal)
    return keys


def challenge_keys(app: Console) -> list[Key]:
    end = Key("x", "End the challenge", lambda: app.order("end challenge"), "end")
    return [] if app.room.register.challenges[-1].ended else [end]
