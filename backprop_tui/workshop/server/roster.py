"""Who is here, and who needs help."""

import time
from dataclasses import dataclass
from typing import Literal, TypeAlias

from backprop_tui.workshop.messages import Report
from backprop_tui.workshop.server.register import Learner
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

    @property
    def present(self) -> bool:
        return self.status not in ("away", "released", "expected")


def roster_row(learner: Learner, seat: SeatProcess | None, unlisted: bool) -> RosterRow:
    if seat is None:
        absent: Status = "away" if learner.code else "released" if learner.arrived else "expected"
        return RosterRow(learner.name, absent, learner.report, unlisted=unlisted)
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
    return RosterRow(learner.name, status, learner.report, seconds, unlisted)
