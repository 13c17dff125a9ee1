"""What each seat is told of the room: never another learner's words, nor a hidden answer."""

from msgspec.structs import replace

from backprop_tui.course.progress import Try
from backprop_tui.workshop.messages import ChallengeCard, Notice, PollCard, Situation
from backprop_tui.workshop.server.challenges import leaderboard
from backprop_tui.workshop.server.polls import tallies
from backprop_tui.workshop.server.register import Register


class Situations:
    """What is the same for all is worked out once."""

    def __init__(self, register: Register, common: Situation, watched: str) -> None:
        self._register, self._common, self._watched = register, common, watched
        self._poll: PollCard | None = None
        self._challenge: ChallengeCard | None = None
        if poll := register.open_poll:
            self._poll = PollCard(
                number=len(register.polls), round=poll.round, question=poll.question,
                options=poll.options, voting=poll.shown == "nothing", tallies=tallies(register),
            )  # fmt: skip
        if challenge := register.open_challenge:
            board, number = leaderboard(register), len(register.challenges)
            self._placings = {placing.name: placing for placing in board}
            self._challenge = ChallengeCard(
                number=number, scenario=challenge.scenario, steps=challenge.steps,
                rate_only=challenge.rate_only, entrants=len(board),
                best=board[0].entry.loss if board else None,
            )  # fmt: skip

    def of(self, key: str) -> Situation:
        register, poll, challenge = self._register, self._poll, self._challenge
        learner = register.learners[key]
        if poll:
            poll = replace(poll, own=learner.votes.get(poll.number, {}).get(poll.round, ""))
        if challenge and (placing := self._placings.get(learner.name)):
            challenge = replace(challenge, own=placing.entry.loss, rank=placing.rank)
        notices = tuple(
            Notice(message.number, message.text, bool(message.to))
            for message in register.messages
            if message.to in ("", key) and message.number not in learner.closed
        )
        if register.is_unlisted(learner):
            words = (
                f"{learner.name} is not on the class list, where your name is {register.naming}."
                " Press ! so that I can rename your seat. Your work stays."
            )
            notices = (Notice(0, words, True), *notices)
        tests = register.tests_of(key)
        marks: dict[str, dict[str, list[Try]]] = {}
        for each in learner.responses:
            if each.first.lesson in tests and each.each:
                tries = [Try(answer.text, bool(answer.correct)) for answer in each.in_order]
                marks.setdefault(each.first.lesson, {})[each.first.question] = tries
        return replace(
            self._common, notices=notices, watched=key == self._watched, poll=poll,
            challenge=challenge, open_tests=tests, marks=marks,
        )  # fmt: skip
