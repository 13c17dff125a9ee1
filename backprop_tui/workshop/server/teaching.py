"""What the lecturer does to the room. What cannot be done raises InputError."""

from backprop_tui.errors import InputError
from backprop_tui.text import printable
from backprop_tui.workshop.messages import (
    LONGEST,
    Destination,
    GoToLesson,
    GoToScenario,
    LowerHand,
    pack,
)
from backprop_tui.workshop.server.credentials import fold
from backprop_tui.workshop.server.polls import read_poll
from backprop_tui.workshop.server.register import Challenge, Message, Poll
from backprop_tui.workshop.server.room import Room

_LONGEST_MESSAGE = 300  # four lines of a small screen
_MOST_STEPS = 10_000


def _key(room: Room, name: str) -> str:
    return fold(room.look_up(name).name) if name else ""


def _check_no_test(room: Room, key: str, but: str = "") -> None:
    for test, who in room.register.open_tests.items():
        if test != but and (not who or key in who):
            raise InputError(f"The test {test} is open, and holds those who take it. End it first.")


def send(room: Room, destination: Destination, name: str = "") -> int:
    """Send one learner, or everyone. Returns how many are connected; the others go on joining."""
    if len(pack(destination)) > LONGEST:
        raise InputError(f"That experiment is too large to send: over {LONGEST:,} bytes.")
    register, key = room.register, _key(room, name)
    lesson = destination.name if isinstance(destination, GoToLesson) else ""
    _check_no_test(room, key, but=lesson)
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


def end_test(room: Room, name: str) -> None:
    room.register.end_test(name)
    room.changed()


def say(room: Room, text: str, name: str = "") -> int:
    """Returns how many are connected. It waits for the others, until it is withdrawn."""
    if not 0 < len(text) <= _LONGEST_MESSAGE:
        raise InputError(f"A message has 1 to {_LONGEST_MESSAGE} characters.")
    room.register.post(printable(text), key := _key(room, name))
    room.changed()
    return int(key in room.seats) if key else len(room.seats)


def withdraw(room: Room, messages: list[Message]) -> None:
    room.register.messages = [each for each in room.register.messages if each not in messages]
    room.changed()


def pause(room: Room, paused: bool) -> None:
    room.paused = paused
    room.changed()


def watch(room: Room, name: str) -> None:
    """With no name, nobody is watched."""
    room.watched, room.picture = _key(room, name), None
    room.changed()


def lower_hand(room: Room, name: str) -> None:
    if seat := room.seats.get(_key(room, name)):
        seat.send(LowerHand())


def set_door(room: Room, is_open: bool) -> None:
    """A closed door stops new names. Those who have a seat, or are listed, can always join."""
    room.register.door_open = is_open
    room.changed()


def ask(room: Room, line: str) -> None:
    polls = room.register.polls
    polls.append(read_poll(line))
    for earlier in polls[:-1]:
        earlier.ended = True
    room.changed()


def open_poll(room: Room) -> Poll:
    if not room.register.polls or room.register.polls[-1].ended:
        raise InputError("No question is open. Ask one first.")
    return room.register.polls[-1]


def reveal(room: Room) -> None:
    """First the spread, so that a second vote is not spoilt; then the right answer."""
    poll = open_poll(room)
    poll.shown = "spread" if poll.shown == "nothing" or poll.right is None else "answer"
    room.changed()


def vote_again(room: Room) -> None:
    poll = open_poll(room)
    poll.round, poll.shown = poll.round + 1, "nothing"
    room.changed()


def end_poll(room: Room) -> None:
    open_poll(room).ended = True
    room.changed()


def challenge(room: Room, scenario: str, steps: int, rate_only: bool) -> int:
    """Returns as `send` does."""
    if not 1 <= steps <= _MOST_STEPS:
        raise InputError(f"A challenge has 1 to {_MOST_STEPS:,} steps.")
    if rate_only and not room.catalog.scenarios[scenario].optimizer.optimizer.has_rate:
        raise InputError(f"The optimizer of {scenario} has no rate to choose.")
    _check_no_test(room, "")
    for earlier in room.register.challenges:
        earlier.ended = True
    room.register.challenges.append(Challenge(scenario, steps, rate_only))
    return send(room, GoToScenario(scenario))


def end_challenge(room: Room) -> None:
    if not room.register.challenges or room.register.challenges[-1].ended:
        raise InputError("No challenge is open.")
    room.register.challenges[-1].ended = True
    room.changed()
