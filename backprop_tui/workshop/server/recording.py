"""What a seat reports of its learner, entered in the register."""

import math
import time
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from backprop_tui.workshop.messages import (
    Answer,
    Drafts,
    HintTaken,
    NoticeClosed,
    Recorded,
    Score,
    Vote,
)
from backprop_tui.workshop.saved_work import WorkFolder
from backprop_tui.workshop.server.challenges import enter
from backprop_tui.workshop.server.credentials import fold
from backprop_tui.workshop.server.polls import tidied
from backprop_tui.workshop.server.register import Entry, Learner, Register
from backprop_tui.workshop.server.state_folder import StateFolder


def _is_in_time(register: Register, learner: Learner, lesson: str) -> bool:
    """A seat leaves a test as soon as it hears of the end, and what it sent before that counts."""
    test = lesson in register.lessons and register.lessons[lesson].test
    return not test or lesson in (*register.tests_of(fold(learner.name)), learner.report.lesson)


def record(register: Register, learner: Learner, news: Recorded) -> None:
    """What comes too late, for a test, a vote or a challenge that has ended, is dropped."""
    match news:
        case Answer(lesson, question) if _is_in_time(register, learner, lesson):
            learner.record(replace(news, at=time.time()), register.tries(lesson, question))
            learner.drafts = [each for each in learner.drafts if each.place != news.place]
        case Drafts(test, answers) if _is_in_time(register, learner, test):
            others = [each for each in learner.drafts if each.lesson != test]
            learner.drafts = others + [replace(each, at=time.time()) for each in answers]
        case HintTaken(lesson, question, number):
            effort = learner.effort(lesson, question)
            effort.hints = max(effort.hints, number)
        case NoticeClosed(number):
            standing = {message.number for message in register.messages}
            learner.closed = sorted(standing & {*learner.closed, number})
        case Vote(number, round_, text) if number == len(register.polls):
            poll = register.polls[-1]
            voting = (poll.round, poll.shown, poll.ended) == (round_, "nothing", False)
            if voting and (text := tidied(poll, text)):
                learner.votes.setdefault(number, {})[round_] = text
        case Score(number, loss, settings) if number == len(register.challenges):
            if math.isfinite(loss) and register.open_challenge:
                enter(learner, number, Entry(loss, settings))


def record_missed_drafts(register: Register, state: StateFolder) -> None:
    """At a restart: the seats of a server that is killed save after it has gone."""
    for key, learner in register.learners.items():
        tests, folder = register.tests_of(key), WorkFolder(state.seat(key))
        with suppress(OSError, msgspec.ValidationError):
            later = tests and folder.path.stat().st_mtime_ns > state.register.stat().st_mtime_ns
            place = folder.read()[0] if later else None
            for drafts in msgspec.convert(place.reported if place else (), list[Drafts]):
                if drafts.test in tests:
                    record(register, learner, drafts)
