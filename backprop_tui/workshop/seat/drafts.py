"""What a learner has typed in a test, and not handed in. It counts if the test ends so."""

from contextlib import suppress

from msgspec.structs import replace

from backprop_tui.course.lesson import Lesson
from backprop_tui.course.precision import as_kept
from backprop_tui.course.study import Study, in_one_line
from backprop_tui.course.tutor import Tutor
from backprop_tui.errors import InputError
from backprop_tui.scenario.overrides import read_number
from backprop_tui.workshop.messages import LONGEST_ANSWER, Answer, Drafts
from backprop_tui.workshop.seat.quotas import check_length, within_limits
from backprop_tui.workshop.versions import answer_on


def typed_in(study: Study, test: Lesson, prompt: str) -> dict[int, str]:
    """By page, where a try is left. `prompt` is an answer in the making, to the page in view."""
    standing, tutor, typed = study.standing(test), study.tutor, {}
    for index in study.unsolved(test):
        page = test.pages[index]
        here = prompt if tutor and (tutor.lesson, tutor.index) == (test, index) else ""
        text = (standing.drafts.get(page.key, "") if page.write else here).strip()
        tried = (each.text for each in standing.tried.get(page.key, ()))
        if text not in ("", page.starter.strip(), *tried):
            typed[index] = text
    return typed


def _judged(tutor: Tutor, text: str) -> Answer:
    """In the seat, which has limits that the server has not. The learner is told nothing."""
    kept = in_one_line(text)[:LONGEST_ANSWER]
    if tutor.page.model:
        return answer_on(tutor, kept, None)
    with suppress(InputError, MemoryError):
        check_length(text)
        if tutor.writing:
            with within_limits(tutor.playground):
                return answer_on(tutor, kept, tutor.writing.judge(text).done)
        guess = read_number(text)
        return answer_on(tutor, as_kept(guess), tutor.is_right(guess))
    return replace(answer_on(tutor, kept, False), version=None)  # no key makes it right


def drafts_of(study: Study, test: Lesson, typed: dict[int, str]) -> Drafts:
    answers = []
    for index, text in typed.items():
        with suppress(InputError):  # a page that no longer opens
            answers.append(_judged(study.tutor_of(test, index), text))
    return Drafts(test.name, tuple(answers))
