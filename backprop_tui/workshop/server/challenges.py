"""A challenge's leaderboard. The losses come from the engine, in `seat/challenge.py`."""

from bisect import bisect_left
from typing import NamedTuple

from msgspec.structs import replace

from backprop_tui.text import count
from backprop_tui.workshop.server.register import Challenge, Entry, Learner, Register


class Placing(NamedTuple):
    rank: int
    name: str
    entry: Entry


def title_of(challenge: Challenge) -> str:
    return f"The lowest loss on {challenge.scenario} in {count(challenge.steps, 'step')}"


def enter(learner: Learner, number: int, entry: Entry) -> None:
    if known := learner.entries.get(number):
        best = min(known, entry, key=lambda each: each.loss)
        entry = replace(best, tries=known.tries + entry.tries)
    learner.entries[number] = entry


def leaderboard(register: Register) -> list[Placing]:
    """Of the latest challenge. Equal losses share a rank."""
    number, learners = len(register.challenges), register.learners.values()
    entered = [(each.name, each.entries[number]) for each in learners if number in each.entries]
    entered.sort(key=lambda pair: (pair[1].loss, pair[1].tries))
    losses = [entry.loss for _, entry in entered]
    return [Placing(bisect_left(losses, entry.loss) + 1, name, entry) for name, entry in entered]
