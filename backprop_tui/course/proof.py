"""Prove a lesson: every page opens, every goal starts unmet, and its solution meets it."""

import math
import re
from collections.abc import Iterable, Iterator

from backprop_tui.course.lesson import Lesson
from backprop_tui.course.tutor import Tutor
from backprop_tui.playground.facts import judge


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
        "model": [(page.model, tutor.model)],
        "explain": [(page.explain, tutor.explanation)],
    }
    for key, pairs in written.items():
        for raw, shown in pairs:
            if len(re.findall(r"\bnan\b", shown)) > len(re.findall(r"\bnan\b", raw)):
                yield f"{key}: a number in it has no value on this page, and shows as nan."
            yield from (f"{key}: a {mark} is never closed." for mark in ("`", "**")
                        if raw.count(mark) % 2)  # fmt: skip


def page_faults(tutor: Tutor) -> Iterator[str]:
    """Solves the page. An invalid one raises InputError."""
    page, where = tutor.page, f"{tutor.lesson.path}: page[{tutor.index + 1}]"
    if page.goal and tutor.is_met():
        yield f"{where}.goal: it is met before the learner does anything."
    if page.task == "answer" and not math.isfinite(tutor.truth):
        yield f"{where}.answer: it is {tutor.truth}, which nobody can type."
    tutor.solve()
    for claim in page.goal:
        holds, numbers = judge(tutor.playground, claim)
        if not holds:
            yield f"{where}.solution: after it, {claim} is not so ({numbers})."
    yield from (f"{where}.{fault}" for fault in _wording_faults(tutor))


def tutors(lesson: Lesson) -> Iterator[Tutor]:
    return (Tutor(lesson, index) for index in range(len(lesson.pages)))
