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
from backprop_tui.workshop.versions import KEYED, key_digest, version_of


class Marker:
    """Of one page, by its present key."""

    def __init__(self, lesson: Lesson, index: int, state: StateFolder) -> None:
        self._lesson, self._index, self._state = lesson, index, state
        self._page, self._opened = lesson.pages[index], dict[tuple[str, int], OpenedPage]()
        self._key = key_digest(self._page)

    @cached_property
    def version(self) -> Version:
        with suppress(InputError, OSError):
            return version_of(self._page, self._lesson.scenario(self._index))
        return Version("?", "?", "?")  # it matches no answer

    def mark(self, learner: Learner, before: Version | None = None) -> tuple[bool, int]:
        """Returns whether their mark has changed, and how many tries could not be judged.

        An answer that was stored with no version was given to the page as it was `before`.
        """
        if not (old := learner.response(self._lesson.name, self._page.key)):
            return False, 0
        most = self._lesson.tries_for(self._page)
        kept = old.in_order if most else (old.first, old.last)[: old.tries]
        tries = tuple(self._judged(learner, replace(x, version=x.version or before)) for x in kept)
        new = old if tries == kept else _with_tries(old, tries, bool(most))
        learner.responses[learner.responses.index(old)] = new
        return new.earns(most) != old.earns(most), sum(map(self._is_due, tries))

    def _is_due(self, answer: Answer) -> bool:
        return bool(answer.version and answer.version.key != self._key and not answer.gave_up)

    def _judged(self, learner: Learner, answer: Answer) -> Answer:
        """It stays as it is unless it was certainly given to this question."""
        given = answer.version
        if not (given and self._is_due(answer) and given.setting == (now := self.version).setting):
            return answer
        with suppress(InputError, ValueError):
            if not given.draw:
                opened = self._as_asked(learner, answer)
            else:
                opened = self._open(*given.draw) if given.ask == now.ask else None
            if opened:
                version = replace(now, draw=(opened.seed, opened.attempt))
                return replace(answer, correct=_verdict(opened, answer.text), version=version)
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
    if options := opened.page.options:
        return options[[opened.fill("options", x.text) for x in options].index(text)].correct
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
    for lesson in catalog.lessons:
        known = {each.key: each for each in register.pages.get(lesson.name, ())}
        for index, page in enumerate(lesson.pages):
            if page.task not in KEYED or (lesson.name, page.key) not in answered:
                continue
            marker, new = Marker(lesson, index, state), pages[lesson.name][index]
            old = known.get(page.key, new)
            before = _before(old, new, marker)
            outcomes = [marker.mark(learner, before) for learner in learners]
            changed, left = map(sum, zip(*outcomes, strict=True))
            rekeyed = (before.key if before else old.answer_key) != new.answer_key
            # A new release's edits to its own lessons are no news to a lecturer.
            if changed or (rekeyed and lesson.path.parent != BUILT_IN):
                marks, answers = count(changed, "mark"), count(left, "answer")
                yield f"{lesson.name} has a new key for “{page.title}”: {marks} changed."
                if left:
                    yield f"Not marked again, since the question may have differed: {answers}."


def mark_if_late(learner: Learner, answer: Answer, catalog: Catalog, state: StateFolder) -> None:
    """One who was typing as the key was corrected has still been judged by the old one."""
    lesson = catalog.lesson(answer.lesson)
    index = lesson.index_of(answer.question) if lesson else None
    if lesson and index is not None and lesson.pages[index].task in KEYED:
        Marker(lesson, index, state).mark(learner)
