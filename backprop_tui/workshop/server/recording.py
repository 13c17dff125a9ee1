"""What a seat reports of its learner, entered in the register."""

import math
import time

from msgspec.structs import replace

from backprop_tui.workshop.messages import Answer, HintTaken, NoticeClosed, Score, Vote
from backprop_tui.workshop.server.challenges import enter
from backprop_tui.workshop.server.credentials import fold
from backprop_tui.workshop.server.polls import tidied
from backprop_tui.workshop.server.register import Entry, Learner, Register


def record(
    register: Register, learner: Learner, news: Answer | HintTaken | NoticeClosed | Vote | Score
) -> None:
    """What comes too late, for a test, a vote or a challenge that has ended, is dropped."""
    match news:
        case Answer(lesson, question):
            test = lesson in register.lessons and register.lessons[lesson].test
            if not test or lesson in register.tests_of(fold(learner.name)):
                learner.record(replace(news, at=time.time()), register.tries(lesson, question))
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
