"""What a learner has typed in a test, and not handed in. It counts if the test ends so."""

from contextlib import suppress

from msgspec.structs import replace

from backprop_tui.course.lesson import Lesson, Page
from backprop_tui.course.precision import as_kept
from backprop_tui.course.study import Study, in_one_line
from backprop_tui.course.tutor import Tutor
from backprop_tui.errors import InputError
from backprop_tui.scenario.overrides import read_number
from backprop_tui.workshop.messages import LONGEST_ANSWER, Answer, Drafts
from backprop_tui.workshop.seat.quotas import check_length, within_limits
from backprop_tui.workshop.versions import answer_on


def draft_key(test: Lesson, page: Page) -> str:
    """Of a number or sentence that is not entered, among the app's drafts."""
    return f"# answer to {test.name}: {page.key}"


def typed_in(study: Study, test: Lesson, drafts: dict[str, str]) -> dict[int, str]:
    """By page, where a try is left. `drafts` are the app's."""
    standing, typed = study.standing(test), {}
    for index in study.unsolved(test):
        page = test.pages[index]
        text = drafts.get(draft_key(test, page), standing.drafts.get(page.key, "")).strip()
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
