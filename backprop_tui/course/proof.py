"""Prove a lesson: every page opens, every goal starts unmet, and its solution meets it."""

import math
from collections.abc import Iterator

from backprop_tui.course.lesson import Lesson
from backprop_tui.course.tutor import Tutor
from backprop_tui.playground.facts import judge


def page_faults(tutor: Tutor) -> Iterator[str]:
    """Solves the page. An invalid one raises InputError."""
    page, where = tutor.page, f"{tutor.lesson.path}: page[{tutor.index + 1}]"
    if page.goal and tutor.is_met():
        yield f"{where}.goal: it is met before the learner does anything."
    if page.task == "answer" and not math.isfinite(tutor.truth):
        yield f"{where}.answer: it is {tutor.truth}, which nobody can type."
    tutor.solve()
    if page.goal and not tutor.is_met():
        for claim in page.goal:
            holds, numbers = judge(tutor.playground, claim)
            if not holds:
                yield f"{where}.solution: after it, {claim} is not so ({numbers})."


def tutors(lesson: Lesson) -> Iterator[Tutor]:
    return (Tutor(lesson, index) for index in range(len(lesson.pages)))
