"""Marking a test's answers again, once the lecturer has corrected a page's key."""

import re
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from backprop_tui.course.exam import ExamTutor, as_kept
from backprop_tui.course.lesson import Lesson
from backprop_tui.course.progress import Progress
from backprop_tui.course.study import seed_for
from backprop_tui.errors import InputError
from backprop_tui.scenario.files import to_toml
from backprop_tui.scenario.overrides import read_number
from backprop_tui.storage import digest
from backprop_tui.text import count
from backprop_tui.workshop.catalog import Catalog
from backprop_tui.workshop.messages import Answer
from backprop_tui.workshop.server.known_pages import KnownPage
from backprop_tui.workshop.server.register import Learner, Register, Response
from backprop_tui.workshop.server.state_folder import StateFolder

_MIXED = "-" * 8
"""In place of a setting's digest, once a page has answers that were given in another."""


def _digests(lesson: Lesson, index: int) -> tuple[str, str]:
    """Of the setting, which is all of a question but its `ask`, and of the key."""
    page, scenario = lesson.pages[index], lesson.scenario(index)
    table = Path(scenario.file).read_bytes() if scenario.file else b""
    options = sorted(option.text for option in page.options)
    setting = to_toml(scenario), page.text, page.setup, page.draw, page.such_that, options
    key = page.answer, page.tolerance, [option.text for option in page.options if option.correct]
    return digest(repr(setting).encode(), table)[:8], digest(repr(key).encode())[:8]


class _AsAsked(ExamTutor):
    """The page with the numbers that an answer was given to. A new key may find others fairer."""

    def __init__(self, lesson: Lesson, index: int, seed: str, asked: str) -> None:
        self._asked = asked.rpartition(" (")[0]  # what follows is the points and the precision
        self.found = False
        super().__init__(lesson, index, seed, (), lambda given: None)

    def _suits(self, attempt: int) -> bool:
        self.found = self.fill("ask", self.page.ask) == self._asked
        return self.found

    def verdict(self, text: str) -> bool:
        if self.options:
            return self.choose(self.options.index(text))
        # A tolerance may be finer than the digits that are kept of an answer.
        return self.is_right(read_number(text)) or text == as_kept(self.truth)


class Marker:
    def __init__(self, register: Register, state: StateFolder) -> None:
        self._register, self._state = register, state
        self._corrected: dict[tuple[str, str], tuple[Lesson, int]] = {}

    def adopt(self, catalog: Catalog, pages: dict[str, list[KnownPage]]) -> list[str]:
        """Takes the new `pages` into the register. Returns what to tell the lecturer."""
        before, self._register.pages = self._register.pages, pages
        earlier, self._corrected, told = self._corrected, {}, []
        for lesson in (each for each in catalog.lessons if each.test):
            known = {each.key: each for each in before.get(lesson.name, ())}
            for index, page in enumerate(lesson.pages):
                if page.task not in ("answer", "options"):
                    continue
                place, new = (lesson.name, page.key), pages[lesson.name][index]
                old, (setting, key) = known.get(page.key, new), (_MIXED, "")
                with suppress(InputError, OSError):
                    setting, key = _digests(lesson, index)
                if old.task == old.gist:  # it was stored with neither digest
                    same, rekeyed = old.gist == new.gist, old.gist != new.gist
                else:
                    same, rekeyed = old.task[8:16] == setting != _MIXED, old.task[16:] != key
                takers = [x for x in self._register.learners.values() if _response(x, place)]
                setting = _MIXED if takers and not same else setting
                pages[lesson.name][index] = replace(new, task=new.gist + setting + key)
                edited = rekeyed or old.words != new.words
                if same and (edited or place in earlier):
                    self._corrected[place] = lesson, index
                if takers and edited:
                    outcomes = [self._mark(learner, place) for learner in takers]
                    if rekeyed or any(changed for changed, _ in outcomes):
                        told.append(_news(lesson.name, page.title, outcomes))
        return told

    def hear(self, learner: Learner, answer: Answer) -> None:
        """One who was typing as the key was corrected has still been judged by the old one."""
        self._mark(learner, (answer.lesson, answer.question))

    def _mark(self, learner: Learner, place: tuple[str, str]) -> tuple[bool, int]:
        """Returns whether their mark has changed, and how many tries could not be judged."""
        if not (old := _response(learner, place)):
            return False, 0
        if place not in self._corrected:
            return False, old.tries
        verdicts = [
            self._judge(learner, answer, *self._corrected[place]) for answer in old.in_order
        ]
        tries = tuple(
            answer if verdict is None else replace(answer, correct=verdict)
            for answer, verdict in zip(old.in_order, verdicts, strict=True)
        )
        if tries == old.in_order:
            return False, verdicts.count(None)
        # The tries after a right one stay, since the key may be corrected again.
        last = replace(next((each for each in tries if each.correct), tries[-1]), asked="")
        wrong = tuple(each.text for each in tries if not each.correct)
        new = Response(tries[0], last, len(tries), wrong, tries)
        learner.responses[learner.responses.index(old)] = new
        return last.correct != old.last.correct, verdicts.count(None)

    def _judge(self, learner: Learner, answer: Answer, lesson: Lesson, index: int) -> bool | None:
        """None unless it is certain that the answer was given to this question."""
        page, progress = lesson.pages[index], Progress(self._state.seat(learner.name))
        reworded = any(x not in answer.asked for x in re.split(r"{[^{}]*}|[{}]", page.ask))
        if reworded or (page.draw and not progress.record.seed):
            return None
        with suppress(InputError, ValueError):
            tutor = _AsAsked(lesson, index, seed_for(progress, lesson, page), answer.asked)
            # Numbers that `ask` leaves out are known only if no key or other seat chose them.
            unseen = page.draw.keys() - set(re.findall(r"{(\w+)[:}]", page.ask))
            chosen = page.slips or tutor.workings or "[" in str(page.answer) or learner.former
            if tutor.found and not (unseen and page.task == "answer" and chosen):
                return tutor.verdict(answer.text)
        return None


def _response(learner: Learner, place: tuple[str, str]) -> Response | None:
    return next((x for x in learner.responses if (x.first.lesson, x.first.question) == place), None)


def _news(lesson: str, title: str, outcomes: list[tuple[bool, int]]) -> str:
    changed, left = map(sum, zip(*outcomes, strict=True))
    news = f"{lesson} has a new key for “{title}”: {count(changed, 'mark')} changed."
    if left:
        news += f" Not marked again, since the question may have differed: {count(left, 'answer')}."
    return news
