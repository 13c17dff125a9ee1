"""The commands that run a vote or a challenge, and end those or a test. Each says what it did."""

from backprop_tui.errors import InputError, suggest
from backprop_tui.text import count, number, printable
from backprop_tui.workshop.messages import GoToScenario
from backprop_tui.workshop.server import teaching
from backprop_tui.workshop.server.challenges import leaderboard, title_of
from backprop_tui.workshop.server.polls import read_poll, tallies, voters
from backprop_tui.workshop.server.register import Challenge, Poll
from backprop_tui.workshop.server.room import Room
from backprop_tui.workshop.tallies import MARKS

_MOST_STEPS = 10_000


def as_lines(rows: list[str], otherwise: str = "") -> str:
    return "\n".join(printable(row).replace("\n", " ") for row in rows) or otherwise


def _poll(room: Room) -> Poll:
    if not (poll := room.register.open_poll):
        raise InputError("No question is open. Ask one first.")
    return poll


def ask(room: Room, line: str) -> str:
    poll = read_poll(line)
    for earlier in room.register.polls:
        earlier.ended = True
    room.register.polls.append(poll)
    return "Asked. The spread is hidden until you reveal it."


def votes(room: Room) -> str:
    heading = f"{_poll(room).question}  {voters(room.register)} voted."
    rows = [
        f"{MARKS[each.correct][0]} {each.text}: {' → '.join(map(str, each.counts))}"
        for each in tallies(room.register)
    ]
    return as_lines([heading, *rows])


def reveal(room: Room) -> str:
    """First the spread, so that a second vote is not spoilt; then the right answer."""
    poll = _poll(room)
    poll.shown = "spread" if poll.shown == "nothing" or poll.right is None else "answer"
    return votes(room)


def vote_again(room: Room) -> str:
    poll = _poll(room)
    poll.round, poll.shown = poll.round + 1, "nothing"
    return "The room votes again."


def challenge(room: Room, scenario: str, steps: str, only: str = "") -> str:
    scenarios = room.catalog.scenarios
    if not (steps.isascii() and steps.isdigit() and len(steps) < 10) or only not in ("", "rate"):
        raise InputError("Write it as: challenge bowl 20, or: challenge bowl 20 rate.")
    if scenario not in scenarios:
        advice = suggest(scenario, scenarios)
        raise InputError(f"There is no scenario {printable(scenario)}. {advice}")
    if not 1 <= int(steps) <= _MOST_STEPS:
        raise InputError(f"A challenge has 1 to {_MOST_STEPS:,} steps.")
    if only and not scenarios[scenario].optimizer.optimizer.has_rate:
        raise InputError(f"The optimizer of {scenario} has no rate to choose.")
    teaching.check_no_test(room, "")
    for earlier in room.register.challenges:
        earlier.ended = True
    room.register.challenges.append(Challenge(scenario, int(steps), bool(only)))
    return f"Set {count(teaching.send(room, GoToScenario(scenario)), 'learner')} the challenge."


def board(room: Room) -> str:
    if not (challenges := room.register.challenges):
        raise InputError("No challenge has been set.")
    rows = [
        f"{rank:3} {name:24} {number(entry.loss, 4):>10}  {entry.settings}"
        for rank, name, entry in leaderboard(room.register)
    ]
    return as_lines([title_of(challenges[-1]), *rows])


def end(room: Room, what: str) -> str:
    register, (kind, _, name) = room.register, what.partition(" ")
    if what in ("question", "challenge"):
        if not (going := _poll(room) if what == "question" else register.open_challenge):
            raise InputError("No challenge is open.")
        going.ended = True
        return f"The {what} is over."
    if kind != "test":
        raise InputError("Type: end question, end challenge, or end test.")
    if not (chosen := [test for test in register.open_tests if name in ("", test)]):
        tests = ", ".join(register.open_tests)
        raise InputError(f"The open tests are: {tests}." if tests else "No test is open.")
    for test in chosen:
        register.end_test(test)
    return f"Ended {', '.join(chosen)}. The marks are in {room.state.gradebook}"
