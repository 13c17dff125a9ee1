"""Marking answers again, once the lecturer has corrected a page's key."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from msgspec.structs import replace

from backprop_tui.course.lesson import BUILT_IN, Lesson
from backprop_tui.course.opened_page import MOST_DRAWS, OpenedPage
from backprop_tui.course.precision import as_kept
from backprop_tui.course.progress import Progress
from backprop_tui.errors import InputError
from backprop_tui.scenario.overrides import read_number
from backprop_tui.text import count
from backprop_tui.workshop.catalog import Catalog
from backprop_tui.workshop.messages import Answer, Version
from backprop_tui.workshop.server.known_pages import KnownPage
from backprop_tui.workshop.server.register import Learner, Register, Response
from backprop_tui.workshop.server.state_folder import StateFolder
from backprop_tui.workshop.versions import (
    KEYED,
    key_digest,
    numbers_digest,
    settings_of,
    stamped,
    version_of,
)

_NOT_MARKED = "Not marked again:"


class Marker:
    """Of one page, by its present key."""

    def __init__(
        self, lesson: Lesson, index: int, state: StateFolder, reworded: bool = False
    ) -> None:
        """With `reworded`, the lecturer has said that the page asks what it always did."""
        self._lesson, self._index, self._state = lesson, index, state
        self._page, self._opened = lesson.pages[index], dict[tuple[str, int], OpenedPage]()
        self._key, self._reworded = key_digest(self._page), reworded

    @cached_property
    def version(self) -> Version:
        with suppress(InputError, OSError):
            return version_of(self._page, self._lesson.scenario(self._index))
        return Version("?", "?", "?")  # it matches no answer

    @cached_property
    def _settings(self) -> list[str]:
        with suppress(InputError, OSError):
            return settings_of(self._page, self._lesson.scenario(self._index))
        return []

    def mark_all(self, register: Register, before: Version | None = None) -> tuple[int, list[str]]:
        """Returns how many marks have changed, and who has a try that could not be judged."""
        place, most = (self._lesson.name, self._page.key), self._lesson.tries_for(self._page)

        def earns(learner: Learner) -> bool:
            response = register.handed_in(learner).response(*place)
            return bool(response and response.earns(most))

        changed, left = 0, []
        for _, learner in sorted(register.learners.items()):
            earned = earns(learner)
            if any(map(self._is_due, self.mark(learner, before))):
                left.append(learner.name)
            changed += earns(learner) != earned
        return changed, left

    def mark(self, learner: Learner, before: Version | None = None) -> list[Answer]:
        """Returns their answers to the page, as they are now.

        One that was stored with no version was given to the page as it was `before`.
        """
        place = self._lesson.name, self._page.key
        learner.drafts = [
            self._judged(learner, x) if x.place == place else x for x in learner.drafts
        ]
        drafts = [each for each in learner.drafts if each.place == place]
        if not (old := learner.response(*place)):
            return drafts
        most = self._lesson.tries_for(self._page)
        kept = old.in_order if most else (old.first, old.last)[: old.tries]
        tries = tuple(self._judged(learner, replace(x, version=x.version or before)) for x in kept)
        new = old if tries == kept else _with_tries(old, tries, bool(most))
        learner.responses[learner.responses.index(old)] = new
        return [*tries, *drafts]

    def _is_due(self, answer: Answer) -> bool:
        if not (given := answer.version) or answer.gave_up:
            return False
        same_words = (given.setting, given.ask) == (self.version.setting, self.version.ask)
        return given.key != self._key or (self._reworded and not same_words)

    def _judged(self, learner: Learner, answer: Answer) -> Answer:
        """It stays as it is unless it was certainly given to this question, on these numbers."""
        if not ((given := answer.version) and self._is_due(answer)):
            return answer
        same = given.setting in self._settings
        with suppress(InputError, ValueError):
            opened = None
            if not given.draw:
                opened = self._as_asked(learner, answer) if same else None
            elif self._reworded or (same and given.ask == self.version.ask):
                opened = self._open(*given.draw)
            if opened and (same or numbers_digest(opened) == given.numbers):
                marked = replace(answer, correct=_verdict(opened, answer.text))
                return stamped(marked, opened, self.version)
        return answer

    def _open(self, seed: str, attempt: int) -> OpenedPage:
        """Where nothing is drawn, all answers share one."""
        if (seed, attempt) not in self._opened:
            page = OpenedPage(self._lesson, self._index, seed, attempt=attempt)
            self._opened = {(seed, attempt): page}
        return self._opened[seed, attempt]

    def _as_asked(self, learner: Learner, answer: Answer) -> OpenedPage | None:
        """For an answer from before draws were kept: the one that gives the words that it saw."""
        page, record = self._page, Progress(self._state.seat(learner.name)).record
        # In a test, the points and the precision follow the question.
        asked = answer.asked.rpartition(" (")[0] if self._lesson.test else answer.asked
        reworded = any(words not in asked for words in re.split(r"{[^{}]*}|[{}]", page.ask))
        redrawn = record.standing(self._lesson.key).takes.get(page.key)
        if reworded or (page.draw and not record.seed):
            return None
        for attempt in range(MOST_DRAWS if page.draw else 1):
            opened = self._open(f"{record.seed}/0" if page.draw else "0", attempt)
            allowed = all(map(opened.holds, page.such_that))
            if allowed and opened.fill("ask", page.ask) == asked:
                # Numbers that `ask` leaves out are known only if nothing else chose them.
                unseen = page.draw.keys() - set(re.findall(r"{(\w+)[:}]", page.ask))
                chosen = page.slips or opened.workings or "[" in str(page.answer)
                doubtful = page.task == "answer" and (chosen or learner.former or redrawn)
                return None if unseen and doubtful else opened
        return None


def _verdict(opened: OpenedPage, text: str) -> bool:
    """Raises InputError or ValueError, for a text that is no answer to this page."""
    if opened.options:
        return opened.page.options[opened.options.index(text)].correct
    # A tolerance may be finer than the digits that are kept of an answer.
    return opened.is_right(read_number(text)) or text == as_kept(opened.truth)


def _with_tries(old: Response, tries: tuple[Answer, ...], in_test: bool) -> Response:
    """Of a lesson, `tries` are only the first and the last."""
    wrong = tuple(each.text for each in tries if not each.correct)
    if in_test:
        # The tries after a right one stay, since the key may be corrected again.
        last = next((each for each in tries if each.correct), tries[-1])
        return Response(tries[0], replace(last, asked=""), len(tries), wrong, tries)
    right = {each.text for each in tries if each.correct}
    still = tuple(text for text in old.wrong if text not in right)
    wrong = still + tuple(text for text in dict.fromkeys(wrong) if text not in still)
    return Response(tries[0], replace(tries[-1], asked=""), old.tries, wrong)


def _before(old: KnownPage, new: KnownPage, marker: Marker) -> Version | None:
    """For answers with no version: the page's, as far as the register knew it."""
    if old.answer_key:
        return None
    if old.task != old.gist:
        return Version(old.task[8:16], "", old.task[16:])
    return marker.version if old.gist == new.gist else Version("", "", "")


def mark_again(
    register: Register, state: StateFolder, catalog: Catalog, pages: dict[str, list[KnownPage]]
) -> Iterator[str]:
    """Before the register takes in its new `pages`. Yields what to tell the lecturer."""
    learners = register.learners.values()
    answered = {response.place for each in learners for response in each.responses}
    answered |= {draft.place for each in learners for draft in each.drafts}
    for lesson in catalog.lessons:
        known = {each.key: each for each in register.pages.get(lesson.name, ())}
        for index, page in enumerate(lesson.pages):
            if page.task not in KEYED or (lesson.name, page.key) not in answered:
                continue
            marker, new = Marker(lesson, index, state), pages[lesson.name][index]
            old = known.get(page.key, new)
            before = _before(old, new, marker)
            changed, left = marker.mark_all(register, before)
            rekeyed = (before.key if before else old.answer_key) != new.answer_key
            # A new release's edits to its own lessons are no news to a lecturer.
            if changed or (rekeyed and lesson.path.parent != BUILT_IN):
                marks = count(changed, "mark")
                yield f"{lesson.name} has a new key for “{page.title}”: {marks} changed."
                if left:
                    yield (
                        "The question has changed too. If it still asks the same, type"
                        f" “remark {lesson.name} {index + 1}” (in the lecturer's view, after :)."
                        f" {_NOT_MARKED} {', '.join(left)}."
                    )


def mark_reworded(register: Register, state: StateFolder, lesson: Lesson, index: int) -> str:
    """Whatever words each answer was given to. Says what was done."""
    page = lesson.pages[index]
    if page.task not in KEYED:
        raise InputError(f"“{page.title}” has no answer or options, and so no key to mark by.")
    changed, left = Marker(lesson, index, state, reworded=True).mark_all(register)
    said = f"Marked “{page.title}” again: {count(changed, 'mark')} changed."
    if left:
        said += (
            f" {_NOT_MARKED} {', '.join(left)}. The page may no longer have their numbers, or the"
            " option that they chose. Put it back as they saw it, but for the key."
        )
    return said


def mark_if_late(learner: Learner, answer: Answer, catalog: Catalog, state: StateFolder) -> None:
    """One who was typing as the key was corrected has still been judged by the old one."""
    lesson = catalog.lesson(answer.lesson)
    index = lesson.index_of(answer.question) if lesson else None
    if lesson and index is not None and lesson.pages[index].task in KEYED:
        Marker(lesson, index, state).mark(learner)
