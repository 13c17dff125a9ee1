"""The tables for a spreadsheet: the gradebook, the results in detail, and the seat codes."""

import csv
import io
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from functools import lru_cache

from backprop_tui.text import inert
from backprop_tui.workshop.server.challenges import title_of
from backprop_tui.workshop.server.polls import is_right
from backprop_tui.workshop.server.register import Learner, Register
from backprop_tui.workshop.server.results import Mark, marks, outlines

_WHO = ("name", "place", "step", "loss", "lessons_done")
_WHAT = (
    "lesson", "question", "first_answer", "first_correct", "last_answer", "last_correct", "tries",
    "points", "out_of", "hints", "seconds", "first_at", "last_at", "asked", "right_answer",
)  # fmt: skip
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,20})?(e-?[0-9]{1,3})?")
_IN_CLASS, _CHALLENGE = "(asked in class)", "(challenge)"


def _by_name(register: Register) -> list[Learner]:
    return [register.handed_in(learner) for _, learner in sorted(register.learners.items())]


def _answer(text: str) -> Decimal | str:
    """A number, with the digits that it was given, or else text."""
    return Decimal(text) if _NUMBER.fullmatch(text) else text


def _amount(value: float | None) -> float | None:
    return None if value is None else int(value) if value == int(value) else round(value, 6)


@lru_cache(maxsize=4096)
def _clock(at: float) -> str | None:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at)) if at else None


def _detail(mark: Mark, arrived: bool) -> tuple[object, ...]:
    tries: tuple[object, ...] = (None, None, None, None, 0)
    times: tuple[object, ...] = ()
    if response := mark.response:
        first, last = response.first, response.last
        tries = _answer(first.text), first.correct, _answer(last.text), last.correct, response.tries
        times = _clock(first.at), _clock(last.at), first.asked, _answer(first.right_answer)
    effort = mark.effort.hints, round(mark.effort.seconds)
    if response and not response.first.at:  # it is from before these were recorded
        effort = ()  # type: ignore[assignment]
    points = _amount(mark.points if arrived else None), _amount(mark.question.points)
    return mark.lesson, mark.title, *tries, *points, *effort, *times


def _in_class(register: Register, learner: Learner) -> Iterator[tuple[object, ...]]:
    """They earn no points."""
    for number, poll in enumerate(register.polls, 1):
        if votes := [vote for _, vote in sorted(learner.votes.get(number, {}).items())]:
            ends = [x for v in (votes[0], votes[-1]) for x in (_answer(v), is_right(poll, v))]
            yield _IN_CLASS, f"{number}. {poll.question}", *ends, len(votes)
    for number, challenge in enumerate(register.challenges, 1):
        if entry := learner.entries.get(number):
            title = f"{number}. {title_of(challenge)}"
            yield _CHALLENGE, title, None, None, entry.loss, None, entry.tries


def results_csv(register: Register) -> bytes:
    """A row for each learner and question, answered or not, and one for a learner with none."""
    rows: list[Sequence[object]] = [_WHO + _WHAT]
    lessons = outlines(register)
    for learner in _by_name(register):
        report = learner.report
        who = (learner.name, report.place, report.step, report.loss, len(report.lessons_done))
        details = [_detail(mark, learner.arrived) for mark in marks(learner, lessons)]
        details += _in_class(register, learner)
        rows += [who + row + (None,) * (len(_WHAT) - len(row)) for row in details or [()]]
    return _csv(rows)


def gradebook_csv(register: Register) -> bytes:
    """A row for each learner."""
    lessons, learners = outlines(register), _by_name(register)
    worth = {
        name: sum(q.points or 0 for q in each.questions.values() if not q.removed)
        for name, each in lessons.items()
    }
    cut = [n for n, each in lessons.items() if any(q.removed for q in each.questions.values())]
    tests = [name for name, each in lessons.items() if each.test]
    sums = {"total": list(lessons)} | ({"test_total": tests} if tests else {})
    own = [column for total in sums for column in (total, total.replace("total", "out_of"))]
    own += [f"{name} (of {_amount(points)})" for name, points in worth.items()]
    own += [f"{name} (removed pages)" for name in cut]
    own += ["answered", "not_answered", "hints", "minutes", "last_answer_at"]
    listed = list(dict.fromkeys(column for each in learners for column in each.details))
    headings = [f"{c} (class list)" if c.lower() in ("name", *own) else c for c in listed]
    rows: list[Sequence[object]] = [["name", *headings, *own]]
    for learner in learners:
        who = [learner.name, *(learner.details.get(column, "") for column in listed)]
        if not learner.arrived:  # a 0 would say that they had tried, and failed
            rows.append([*who, *[None] * len(own)])
            continue
        found, earned = marks(learner, lessons), dict.fromkeys(lessons, 0.0)
        before = dict.fromkeys(cut, 0.0)
        for mark in found:
            (before if mark.question.removed else earned)[mark.lesson] += mark.points or 0
        totals: list[float] = []
        for names in sums.values():
            counted = [mark for mark in found if mark.lesson in names]
            totals.append(sum(mark.points or 0 for mark in counted))
            totals.append(sum(mark.question.points or 0 for mark in counted))
        answered = sum(mark.response is not None for mark in found)
        rows.append([
            *who, *map(_amount, (*totals, *earned.values(), *before.values())),
            answered, len(found) - answered,
            sum(mark.effort.hints for mark in found),
            _amount(round(sum(mark.effort.seconds for mark in found) / 60, 1)),
            _clock(max((each.last.at for each in learner.responses), default=0)),
        ])  # fmt: skip
    return _csv(rows)


def codes_csv(register: Register) -> bytes:
    return _csv([("name", "code"), *((each.name, each.code) for each in _by_name(register))])


def _csv(rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    # Text is always quoted, for the spreadsheets that also split at semicolons.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        writer.writerow([_inert(x) if isinstance(x, str) else x for x in row])
    # Without the byte order mark, Excel garbles every name that is not ASCII.
    return text.getvalue().encode("utf-8-sig")


_inert = lru_cache(maxsize=8192)(inert)
