"""One page of a lesson, as a learner works through it. Nothing here advances by itself."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from backprop_tui.course.lesson import Lesson, Page
from backprop_tui.course.mistakes.mistake import SIGN, Mistake, first_match, leads_to
from backprop_tui.course.near_misses import near_miss, too_long
from backprop_tui.course.opened_page import OpenedPage
from backprop_tui.course.placeholders import in_words
from backprop_tui.course.precision import TOLERANCE, as_kept
from backprop_tui.course.predict import Predictor
from backprop_tui.errors import InputError
from backprop_tui.playground.state import Playground
from backprop_tui.text import brief
from backprop_tui.waiting import Stopped

if TYPE_CHECKING:
    from backprop_tui.course.writing import Judged, Writing

_CLOSE = 0.1


class Tutor(OpenedPage):
    def __init__(
        self, lesson: Lesson, index: int, seed: object = 0, page: Page | None = None
    ) -> None:
        super().__init__(lesson, index, seed, page)
        page = self.page
        self.origin = lesson.key, page.key
        """Where its slips are counted."""
        self.heading = page.title
        self._opened = self.playground.copy() if page.task == "answer" else self.playground
        self.text, self.ask = self.fill("text", page.text), self.fill("ask", page.ask)
        self.hints = [self.fill("hints", hint) for hint in page.hints]
        self.whys = [self.fill("options", option.why) for option in page.options]
        self.model = self.fill("model", page.model)
        # A goal's explanation tells of what the learner did; any other, of the page as it opened.
        self.explanation = "" if page.goal else self.fill("explain", page.explain)
        self.slip_whys = [self.fill("slips", slip.why) for slip in page.slips]
        self._limits = [claim for claim in page.goal[:9] if page.goal[1:] and self.holds(claim)]
        """The parts of the goal that hold from the start."""
        self._near, self._first_step = "", self.playground.run.state.step
        self._met_at: object = None
        """The state of the run that a goal's explanation has its numbers from."""
        self.awaits_view = False
        """Whether the goal is met, but for a view that is still being worked out."""
        self.writing: Writing | None = None
        self.draft = page.starter
        """The learner's lines, or own words, so far."""
        self.typing = bool(page.model)
        """Whether a letter begins the answer, and is no shortcut."""
        self.done_before = False
        self.solved = page.task is None
        self.given = ""
        """The learner's latest answer."""
        self.picked: set[int] = set()
        self.reply = ""
        """To the latest answer; it begins with ✓ or ✗ where that was right or wrong."""
        self.hints_shown = self.wrong = 0
        self.revealed = False
        """Whether the solution, or in predict mode any part of it, has been shown."""
        self.on_reveal: Callable[[], object] = lambda: None
        self.predictor: Predictor | None = None
        self._lock()
        if page.predict:
            with self.blaming("predict"):
                self.predictor = Predictor(self.playground, whole=page.predict == "whole")
            self.predictor.on_reveal = self.note_reveal
        if page.write:
            from backprop_tui.course import writing

            with self.blaming("write"):
                self.writing = writing.Writing(self.playground.problem, page.write)

    @property
    def is_last(self) -> bool:
        """Whether no other question follows on this page."""
        return True

    @property
    def reviewing(self) -> bool:
        return bool(self.lesson.pages[self.index].review)

    @property
    def slipped(self) -> bool:
        return bool(self.wrong or self.revealed)

    def poll(self) -> bool:
        """Looks at what goes on outside the app. Returns whether there is news."""
        return False

    def close(self) -> None:
        """The learner has left the page."""

    def faults(self) -> list[str]:
        """What `check` finds wrong that is particular to this kind of page."""
        return []

    def _lock(self) -> None:
        page, playground = self.page, self.playground
        locks = {"model"} if page.lock is None and page.goal else set(page.lock or ())
        locks |= {"model"} if page.write or page.engine else set()
        playground.predicting = bool(page.hide) and not self.solved
        if playground.predicting:
            locks |= {"walk", "descent"}
            playground.direction, playground.position = "forward", None
        playground.locked = frozenset(locks)
        playground.detail = page.notes

    def adopt(self, playground: Playground) -> None:
        """Carry on with a playground that was saved on this page."""
        if not self.predictor:
            playground.remembered = self.playground.remembered
            playground.focus = self.playground.focus
            self.playground, playground.message = playground, ""
            self._lock()

    def is_met(self) -> bool:
        return all(map(self.holds, self.page.goal))

    def near_word(self) -> str:
        """For a near miss of the goal: the page's own, or else one about a limit that is broken."""
        for near in self.page.near:
            if all(self.holds(claim, "near") for claim in near.when):
                return self.fill("near", near.why)
        aims = [claim for claim in self.page.goal if claim not in self._limits]
        taken = self.playground.run.state.step - self._first_step
        word = near_miss(self.playground, aims, self._limits)
        return word or ("" if self.lesson.test else too_long(taken, self.page.solution))

    def observe(self, drawn: bool = True) -> None:
        """See whether the task has been done on the panes. Once it is, it stays done.

        A goal that asks for a view waits until the panes are `drawn` in full.
        """
        self.awaits_view = False
        if self.solved:
            if self._met_at not in (None, self.playground.cache_key):
                self._met_at, self.reply = None, f"✓ Earlier: {self.explanation}"
            return
        try:
            met = bool(self.page.goal) and self.is_met()
            if met and not drawn and any("showing_" in claim for claim in self.page.goal):
                self.awaits_view = True
                self._near = self.reply = "◐ Wait for the pane to fill."
            elif met:
                self.explanation = self.fill("explain", self.page.explain)
                if self.explanation != self.page.explain:
                    self._met_at = self.playground.cache_key
                self._succeed("✓")
                self.playground.playing = False  # so that the panes show what is explained
            elif self.page.goal and (word := self.near_word()) != self._near:
                self._near, self.reply = word, word and f"◐ Not yet. {word}"
        except InputError:  # the learner has edited away a name that the goal speaks of
            return
        if self.predictor and self.predictor.finished:
            self._succeed("✓")

    def _succeed(self, opening: str) -> None:
        self.solved, self.reply = True, f"{opening} {self.explanation or 'Done.'}".strip()
        self._lock()

    def choose(self, place: int) -> bool:
        """Pick an option. After the right one, the others can be picked for their reasons."""
        right = self.page.options[place].correct
        self.picked.add(place)
        if not self.solved:
            self.given, self.solved = self.options[place], right
            self.wrong += not right
        after = self.explanation if right else ""
        self.reply = f"{'✓' if right else '✗'} {self.whys[place]} {after}".strip()
        self._lock()
        return right

    def mistake(self, guess: float) -> Mistake | None:
        """The slip that leads to a wrong number: one of the page's own, or a usual one."""
        from backprop_tui.course.mistakes.answers import recognized

        own = list(map(partial(Mistake, "own"), self.slips, self.slip_whys))
        formula = str(self.page.answer)
        # On the page as it opened, since the learner may have stepped or moved since.
        found = first_match(own, guess) or recognized(self._opened, formula, guess, self.is_right)
        if found or not self.truth:
            return found
        # A slip that is made on rounded numbers gets the room that the answer does.
        room = min(_CLOSE, max(TOLERANCE, (self.page.tolerance or 0) / abs(self.truth)))
        near = (each for each in own if math.isclose(each.value, guess, rel_tol=room))
        return next(near, None) or (
            Mistake("sign", -self.truth, SIGN) if self.is_right(-guess) else None
        )

    @property
    def result(self) -> str:
        """The answer, with only such digits as the numbers on the page lead to."""
        worked = [] if self.truth.is_integer() else self.workings.values()
        return brief([self.truth, *worked][-1])

    def answer(self, guess: float) -> bool:
        self.given = as_kept(guess)
        worked = [self.truth, *self.workings.values()]
        rounded = any(leads_to(value, guess) for value in worked)
        if self.is_right(guess):
            own = rounded and self.workings and self.result != brief(self.truth)
            self._succeed(f"✓ {brief(guess) if own else self.result}.")
            return True
        self.wrong += 1
        advice = ". Try again, or press `h` for help."
        mistake, whole = self.mistake(guess), self.truth.is_integer()
        if rounded and not whole and not (mistake and math.isclose(mistake.value, guess)):
            advice = ", but close. Keep more digits."
        elif mistake:
            advice = f". {mistake.reply}"
        elif not whole and math.isclose(guess, self.truth, rel_tol=_CLOSE):
            advice = ", but close. Check your arithmetic, and keep more digits."
        self.reply = f"✗ Not {self.given}{advice}"
        return False

    def explain(self, words: str) -> None:
        """The learner's own words are kept, and set beside a model answer. They are not graded."""
        if not words.strip():
            raise InputError("write a sentence in your own words, or press esc.")
        self.given, self.solved = words.strip(), True
        self._lock()

    def mark(self, judged: Judged) -> None:
        """Each written gradient, on the circuit."""
        self.playground.selection.drafted = judged.checked.statuses if judged.checked else {}

    def write(self, lines: str) -> bool:
        """Hand in a backward pass."""
        assert self.writing
        judged = self.writing.judge(lines)
        self.mark(judged)
        self.draft = lines
        if self.solved:
            return judged.done
        self.given = lines.strip()
        if judged.done:
            self._succeed("✓")
        elif judged.wrong and judged.checked:
            self.wrong += 1
        return judged.done

    def restore(self, given: str) -> None:
        """Show that the task was done before. One that is done on the panes can be done again."""
        page = self.page
        if page.options:
            self.choose(self._correct)
        elif page.task == "answer":
            self._succeed(f"✓ {self.result}.")
        elif page.model:
            self.solved = True
            self._lock()
        elif page.write and not self.write(given):  # they saw the solution, or the page changed
            self.write(page.lines.strip())
        self.given, self.done_before, self.wrong = given, True, 0

    @property
    def _correct(self) -> int:
        return next(k for k, option in enumerate(self.page.options) if option.correct)

    def hint(self) -> None:
        """The next hint. One more than there are offers the solution, and the next gives it."""
        self.reply = ""
        if self.hints_shown >= max(1, len(self.hints)):
            self.solve()
        self.hints_shown += 1

    def note_reveal(self) -> None:
        if not self.revealed:
            self.revealed = True
            self.on_reveal()

    def solve(self) -> None:
        page = self.page
        self.note_reveal()
        if page.goal:
            before, self.playground = self.playground, self.fresh()
            self._lock()
            try:
                done = self.perform("solution", self.playground, page.solution)
            except Stopped:
                self.playground = before
                raise Stopped from None
            self.explanation = self.fill("explain", page.explain)
            moves = [in_words(line) for line in done if not line.startswith("remember")]
            self._succeed(f"Solution: {', then '.join(moves)}.")
        elif page.options:
            self.choose(self._correct)
        elif self.writing:
            self.given, self.draft = "", page.lines.strip()
            self.mark(self.writing.judge(self.draft))
            self._succeed("`e` shows the solution.")
        elif page.task == "answer":
            self._succeed(f"The answer is {self.result}.")
        elif self.predictor:
            while not self.predictor.finished:
                self.predictor.reveal() if self.predictor.open else self.predictor.go_on()
            self._succeed("")
        self.solved = True
