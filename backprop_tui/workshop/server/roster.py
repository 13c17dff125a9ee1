"""Who is here, and who needs help."""

import time
from dataclasses import dataclass
from typing import Literal, TypeAlias

from backprop_tui.text import brief
from backprop_tui.workshop.messages import Report
from backprop_tui.workshop.server.class_list import full_name
from backprop_tui.workshop.server.credentials import fold
from backprop_tui.workshop.server.register import Learner, Register
from backprop_tui.workshop.server.results import marks
from backprop_tui.workshop.server.seat_process import SeatProcess

STUCK_SECONDS = 180
STUCK_TRIES = 3

Status: TypeAlias = Literal[
    "hand up", "diverged", "stuck", "following", "playing", "here", "away", "released", "expected"
]


@dataclass(frozen=True)
class RosterRow:
    name: str
    status: Status
    report: Report
    seconds: float = 0
    """With the hand up, or else without progress."""
    unlisted: bool = False
    """There is a class list, and they are not on it."""
    full_name: str = ""
    score: tuple[str, str] | None = None
    """In a test that is open to them: the questions answered and the points, each out of all."""

    @property
    def present(self) -> bool:
        return self.status not in ("away", "released", "expected")


def _score(register: Register, learner: Learner) -> tuple[str, str] | None:
    tests = {
        x: register.lessons[x]
        for x in register.tests_of(fold(learner.name))
        if x in register.lessons
    }
    if not (found := tests and [each for each in marks(learner, tests) if each.lesson in tests]):
        return None
    answered = sum(each.response is not None for each in found)
    points, most = sum(x.points or 0 for x in found), sum(x.question.points or 0 for x in found)
    return f"{answered}/{len(found)}", f"{brief(points)}/{brief(most)}"


def roster_row(register: Register, learner: Learner, seat: SeatProcess | None) -> RosterRow:
    name, unlisted = learner.name, register.is_unlisted(learner)
    about = unlisted, full_name(name, learner.details), _score(register, learner)
    if seat is None:
        absent: Status = "away" if learner.code else "released" if learner.arrived else "expected"
        return RosterRow(name, absent, learner.report, 0, *about)
    report, now, seconds = seat.report, time.monotonic(), 0.0
    if report.seconds_without_progress is not None:
        seconds = report.seconds_without_progress + now - seat.reported_at
    status: Status = "playing" if report.playing else "here"
    if report.hand:
        status, seconds = "hand up", now - seat.hand_since
    elif report.following:
        status = "following"
    elif report.diverged:
        status = "diverged"
    elif seconds >= STUCK_SECONDS or report.wrong_tries >= STUCK_TRIES:
        status = "stuck"
    return RosterRow(name, status, learner.report, seconds, *about)
