"""Prove a lesson: every page opens, every goal starts unmet, and its solution meets it."""

import math
import re
from collections.abc import Iterable, Iterator

from backprop_tui.course.engine.tutor import EngineTutor
from backprop_tui.course.exam import ExamTutor
from backprop_tui.course.lesson import Lesson
from backprop_tui.course.review import ReviewTutor
from backprop_tui.course.tutor import Tutor
from backprop_tui.errors import InputError
from backprop_tui.playground.commands import perform
from backprop_tui.playground.facts import judge

SEEDS = 24
"""A page that draws its numbers is proved on so many."""


def _wording_faults(tutor: Tutor) -> Iterator[str]:
    page = tutor.page
    written: dict[str, Iterable[tuple[str, str]]] = {
        "text": [(page.text, tutor.text)],
        "ask": [(page.ask, tutor.ask)],
        "hints": zip(page.hints, tutor.hints, strict=True),
        "options": zip(
            (words for option in page.options for words in (option.text, option.why)),
            (words for pair in zip(tutor.options, tutor.whys, strict=True) for words in pair),
            strict=True,
        ),
        "slips": zip((slip.why for slip in page.slips), tutor.slip_whys, strict=True),
        "model": [(page.model, tutor.model)],
        "explain": [(page.explain, tutor.explanation)],
    }
    for key, pairs in written.items():
        for raw, shown in pairs:
            if len(re.findall(r"\bnan\b", shown)) > len(re.findall(r"\bnan\b", raw)):
                yield f"{key}: a number in it has no value on this page, and shows as nan."
            yield from (f"{key}: a {mark} is never closed." for mark in ("`", "**")
                        if raw.count(mark) % 2)  # fmt: skip


def _unmet(tutor: Tutor, key: str, claims: Iterable[str], when: str = "") -> Iterator[str]:
    for claim in claims:
        with tutor.blaming(key):
            holds, numbers = judge(tutor.playground, claim)
        if not holds:
            yield f"{key}: {when}{claim} is not so ({numbers})."


def _opening_faults(tutor: Tutor) -> Iterator[str]:
    page = tutor.page
    yield from _unmet(tutor, "such_that", page.such_that, "after many draws, ")
    yield from _unmet(tutor, "shows", page.shows)
    if page.goal and tutor.is_met():
        yield "goal: it is met before the learner does anything."
    for place, near in enumerate(page.near, 1):
        tutor.fill("near", near.why)
        if not list(_unmet(tutor, "near", near.when)):
            yield f"near[{place}]: it holds before the learner does anything."
    if page.task == "answer" and not math.isfinite(tutor.truth):
        yield f"answer: it is {tutor.truth}, which nobody can type."
    for place, slip in enumerate(tutor.slips, 1):
        if tutor.is_right(slip) or not math.isfinite(slip):
            yield f"slips[{place}]: it is {slip:.6g}, and the answer is {tutor.truth:.6g}."
    for working, value in tutor.workings.items():
        if not tutor.is_right(value):
            yield (
                f"answer: the numbers as they are shown give {working} = {value:.6g}, which does "
                f"not pass for {tutor.truth:.6g}. Show more digits, or widen the tolerance."
            )
    if len(set(tutor.options)) < len(tutor.options):
        yield "options: two of them read the same."
    if tutor.writing:
        if tutor.writing.judge(page.starter).done:
            yield "starter: it solves the task before the learner does anything."
        judged = tutor.writing.judge(page.lines)
        if judged.wrong and judged.checked:
            yield f"lines: {judged.checked.words}"
        elif judged.missing:
            yield f"lines: they do not give {', '.join(judged.missing)}."


def page_faults(tutor: Tutor) -> Iterator[str]:
    """Solves the page. An invalid one raises InputError."""
    faults = list(_opening_faults(tutor))
    tutor.solve()
    faults += tutor.faults()
    faults += _unmet(tutor, "solution", tutor.page.goal, "after it, ")
    with tutor.blaming("then"):
        for line in tutor.page.then:
            perform(tutor.playground, line)
    faults += _unmet(tutor, "shows_after", tutor.page.shows_after)
    faults += _wording_faults(tutor)
    return (f"{tutor.lesson.path}: page[{tutor.index + 1}].{fault}" for fault in faults)


class _ProvedExam(ExamTutor):
    """Its solution is carried out under the locks that a learner has."""

    def solve(self) -> None:
        try:
            Tutor.solve(self)
        except InputError as error:
            if not (self.page.hide and " is locked " in str(error)):
                raise
            raise InputError(
                f"{error} In a test, hide locks everything. Leave it out: the gradient is hidden"
                " anyway."
            ) from None


def _opened(lesson: Lesson, index: int, seed: int = 0) -> Tutor:
    page = lesson.pages[index]
    if lesson.test:
        return _ProvedExam(lesson, index, seed, (), lambda given: None)
    if page.engine:
        return EngineTutor(lesson, index, seed)
    if page.review:
        return ReviewTutor(lesson, index, seed)
    return Tutor(lesson, index, seed)


def takes(lesson: Lesson, index: int, seeds: int = SEEDS) -> Iterator[Tutor]:
    """The page as it opens: for many learners, if it draws its numbers."""
    varies = lesson.pages[index].draw or lesson.pages[index].review
    return (_opened(lesson, index, seed) for seed in range(seeds if varies else 1))
