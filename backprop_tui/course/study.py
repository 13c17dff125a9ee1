"""Where a learner is: in their own playground, on a lesson's page, or practicing."""

from collections.abc import Callable
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

from backprop_tui.course.exam import ExamTutor
from backprop_tui.course.lesson import BUILT_IN, Lesson, read_course, toml_files
from backprop_tui.course.practice import HARDEST, UNAIDED, exercise
from backprop_tui.course.predict import Predictor
from backprop_tui.course.progress import Progress, Record, Standing, Try
from backprop_tui.course.question import WHOLE
from backprop_tui.course.tutor import Tutor
from backprop_tui.errors import InputError
from backprop_tui.playground.locks import check_unlocked
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.files import read
from backprop_tui.scenario.format import Scenario
from backprop_tui.scenario.library import built_in
from backprop_tui.waiting import unheard

_MOST_EARLIER = 3
SAW_SOLUTION = "saw the solution"
"""The answer of a learner who gave up."""

Listener: TypeAlias = Callable[[Tutor, str, bool | None], object]
"""Is told each answer: the page, the answer, and whether it is right (None if it is not graded)."""


def in_one_line(lines: str) -> str:
    return "; ".join(lines.strip().splitlines())


class Study:
    """The learner's own playground waits, untouched, while a lesson or practice is open."""

    def __init__(
        self, own: Playground, folder: Path, course: Path = BUILT_IN, runs_code: bool = False
    ) -> None:
        self.own, self.folder, self.course = own, folder, course
        self.earlier: list[Playground] = []
        """The last few that another took the place of, the latest first."""
        self.tutor: Tutor | None = None
        self.practicing = False
        self.listener: Listener = lambda tutor, answer, right: None
        self._predictor: Predictor | None = None
        self.runs_code = runs_code
        """Whether the learner's own Python may be run. Never in a workshop."""
        self._saved = self._slipped = False

    @cached_property
    def lessons(self) -> list[Lesson]:
        return read_course(self.course)

    @cached_property
    def scenarios(self) -> dict[str, Scenario]:
        """The built-in ones, after those that lie beside a lecturer's lessons."""
        own = self.course != BUILT_IN and self.course.is_dir()
        files = set(toml_files(self.course)) - {each.path for each in self.lessons} if own else ()
        paths = {path.stem: path for path in sorted(files)}
        paths |= {name: path for name, path in built_in().items() if name not in paths}
        return {name: read(path) for name, path in paths.items()}

    @cached_property
    def progress(self) -> Progress:
        return Progress(self.folder)

    def lesson(self, name: str) -> Lesson | None:
        return next((lesson for lesson in self.lessons if lesson.name == name), None)

    def trouble(self) -> str:
        """What has gone wrong with the progress file since this was last asked."""
        if "progress" not in vars(self):
            return ""
        trouble, self.progress.trouble = self.progress.trouble, ""
        return trouble

    @property
    def playground(self) -> Playground:
        if self._predictor and (self.practicing or not self._predictor.finished):
            return self._predictor.playground
        return self.tutor.playground if self.tutor else self.own

    @property
    def predictor(self) -> Predictor | None:
        """The one that is asking questions now."""
        predictor = self._predictor or (self.tutor.predictor if self.tutor else None)
        return predictor if predictor and not predictor.finished else None

    def leave(self) -> None:
        """Back to the learner's own playground."""
        if self._predictor and not self._predictor.finished:
            self._predictor.leave()
        if self.tutor:
            self.tutor.close()
        self.own.playing = False
        self.tutor, self._predictor, self.practicing = None, None, False

    def take_up(self, playground: Playground) -> None:
        """Make `playground` the learner's own. The one before can be taken up again."""
        self.leave()
        others = [each for each in (self.own, *self.earlier) if each is not playground]
        self.own, self.earlier = playground, others[:_MOST_EARLIER]

    def standing(self, lesson: Lesson) -> Standing:
        return self.progress.record.standing(lesson.key)

    def is_done(self, lesson: Lesson) -> bool:
        """As soon as its last task is."""
        tasks = any(page.task for page in lesson.pages)
        return self.standing(lesson).done or (tasks and not self.unsolved(lesson))

    def _is_read(self, lesson: Lesson) -> bool:
        """Done, and with no page left after the last task."""
        standing = self.standing(lesson)
        return standing.done or (self.is_done(lesson) and standing.page == lesson.pages[-1].key)

    def unsolved(self, lesson: Lesson) -> list[int]:
        solved = self.standing(lesson).solved
        return [k for k, page in enumerate(lesson.pages) if page.task and page.key not in solved]

    def upcoming(self) -> Lesson:
        """The lesson that was left unfinished, or else the next that is not done."""
        keys = [lesson.key for lesson in self.lessons]
        current = self.progress.record.current
        start = keys.index(current) if current in keys else 0
        onward = self.lessons[start:] + self.lessons[:start]
        return next((lesson for lesson in onward if not self._is_read(lesson)), onward[0])

    def open(self, lesson: Lesson, index: int | None = None) -> None:
        """At the page `index`; by default where the learner left it, or anew if it is done."""
        standing = self.standing(lesson)
        if index is None:
            index = lesson.index_of(standing.page) or 0
            if standing.done and not standing.page:
                return self.redo(lesson, lines_too=False)
        page, tutor = lesson.pages[index], self.tutor_of(lesson, index)
        standing = self.standing(lesson)  # a review has just added its round
        tutor.draft = standing.drafts.get(page.key, tutor.draft)
        done = page.key in standing.solved and page.key not in standing.again
        if standing.rounds[page.key].answered if page.review else done:
            tutor.restore(standing.solved.get(page.key, "") if done else "")
        right = None if tutor.page.task == "model" else False
        tutor.on_reveal = lambda: self._tell(tutor, SAW_SOLUTION, right)
        if tutor.predictor:
            tutor.predictor.score = self.progress.score_rule
            tutor.predictor.resume(*standing.edges.get(page.key, (0, 0)))
        self.leave()
        # A test's question also closes when seats are merged, or its tries are cut.
        closed = lesson.tries_for(page) and not done
        self.tutor, self._saved, self._slipped = tutor, tutor.solved and not closed, False

        def visit(record: Record) -> None:
            record.current, record.standing(lesson.key).page = lesson.key, tutor.page.key

        return self.progress.change(visit)

    def tutor_of(self, lesson: Lesson, index: int) -> Tutor:
        """The page with this learner's numbers. They stay where they are."""
        page = lesson.pages[index]
        take = self.standing(lesson).takes.get(page.key, 0)
        varies = page.draw or page.review or page.engine
        seed = f"{self.progress.seed()}/{take}" if varies else "0"
        if page.review:
            return self._review(lesson, index, seed)
        if page.engine:
            from backprop_tui.course.engine.tutor import EngineTutor

            return EngineTutor(lesson, index, seed, self.runs_code, self.progress.record.engine)
        if not lesson.test:
            return Tutor(lesson, index, seed)

        def keep(given: Try) -> None:
            self.progress.change_in(
                lesson.key, lambda standing: standing.tried.setdefault(page.key, []).append(given)
            )

        return ExamTutor(lesson, index, seed, self.standing(lesson).tried.get(page.key, []), keep)

    def _review(self, lesson: Lesson, index: int, seed: str) -> Tutor:
        """A round is kept, so that it goes on where it was left."""
        from backprop_tui.course.review import ReviewTutor, new_round

        page, record = lesson.pages[index], self.progress.record
        if not (found := record.standing(lesson.key).rounds.get(page.key)):
            found = new_round(self.lessons, record, page.review, seed)
            self.progress.change_in(lesson.key, lambda s: s.rounds.update({page.key: found}))
        return ReviewTutor(lesson, index, seed, found, self.lessons)

    def use_engine(self, path: Path) -> None:
        """From now on, this file is the learner's engine."""
        assert self.tutor
        self.progress.change(lambda record: setattr(record, "engine", str(path)))
        self.open(self.tutor.lesson, self.tutor.index)

    def redo(self, lesson: Lesson, index: int | None = None, lines_too: bool = True) -> None:
        """Open one page or all afresh, with new numbers if they are drawn. They stay done."""
        pages = lesson.pages if index is None else lesson.pages[index : index + 1]
        pages = () if lesson.test else pages

        def reopen(standing: Standing) -> None:
            for page in pages:
                # One's own words stay in view, and can be rewritten.
                if not page.model and (lines_too or not page.write):
                    standing.reopen(page.key, bool(page.draw or page.review))

        self.progress.change_in(lesson.key, reopen)
        self.open(lesson, index or 0)

    def may_go_on(self) -> bool:
        """Whether this page's task is done, now or on an earlier visit."""
        tutor = self.tutor
        if not tutor or tutor.solved or tutor.done_before:
            return True
        return not tutor.reviewing and tutor.index not in self.unsolved(tutor.lesson)

    def go_on(self) -> bool:
        """To a review's next question, or else as `turn(1)`."""
        assert self.tutor
        if self.tutor.is_last:
            return self.turn(1)
        key, title = self.tutor.lesson.key, self.tutor.page.key
        self.progress.change_in(key, lambda standing: standing.go_on(title))
        return self.turn(0)

    def turn(self, by: int) -> bool:
        """To the next page or the one before. Returns whether that was the end of the lesson."""
        assert self.tutor
        lesson, index = self.tutor.lesson, self.tutor.index + by
        if 0 <= index < len(lesson.pages):
            self.open(lesson, index)
        elif index > 0:
            skipped = self.unsolved(lesson)

            def finish(standing: Standing) -> None:
                standing.done = standing.done or not skipped
                standing.page = lesson.pages[skipped[0]].key if skipped else ""

            self.progress.change_in(lesson.key, finish)
        return index >= len(lesson.pages)

    def observe(self, drawn: bool = True) -> None:
        """Call it after anything has happened. A task that has been done is saved."""
        if not (tutor := self.tutor):
            return
        tutor.observe(drawn)
        key, title, predictor = tutor.lesson.key, tutor.page.key, tutor.predictor
        kept = self.standing(tutor.lesson).edges.get(title, (0, 0)) if predictor else None
        if predictor and not tutor.solved and (reached := predictor.reached) != kept:
            self.progress.change_in(key, lambda standing: standing.edges.update({title: reached}))
        if tutor.slipped and not self._slipped:
            self._slipped = True
            self._count(tutor, False)
        if tutor.solved and not self._saved:
            self._saved = True
            given, clean = tutor.given, not tutor.slipped
            self.progress.change_in(key, lambda standing: standing.solve(title, given, clean))
            if clean:
                self._count(tutor, True)
            if tutor.reviewing:
                if tutor.is_last:
                    self.listener(tutor, tutor.heading, True)
            elif tutor.page.task in ("goal", "predict", "engine") and not tutor.revealed:
                self.listener(tutor, "done", True)

    def _tell(self, tutor: Tutor, answer: str, right: bool | None) -> None:
        """A review is told of as a whole, at its end."""
        if not tutor.reviewing:
            self.listener(tutor, answer, right)

    def _count(self, tutor: Tutor, right: bool) -> None:
        key, title = tutor.origin
        if key:
            self.progress.score_page(key, title, right)
        else:
            self.progress.score_rule(title or WHOLE, right)

    def choose(self, place: int) -> None:
        assert self.tutor
        asked = not self.tutor.solved
        right = self.tutor.choose(place)
        if asked:
            self._tell(self.tutor, self.tutor.given, right)

    def answer(self, guess: float) -> None:
        assert self.tutor
        with unheard():  # an answer that is given counts
            right = self.tutor.answer(guess)
        self._tell(self.tutor, self.tutor.given, right)

    def explain(self, words: str) -> None:
        assert self.tutor
        self.tutor.explain(words)
        self._saved = False
        self._tell(self.tutor, self.tutor.given, None)

    def write(self, lines: str) -> None:
        assert self.tutor
        if not self.tutor.solved and lines.strip() != self.tutor.given:
            right = self.tutor.write(lines)
            self._tell(self.tutor, in_one_line(self.tutor.given), right)

    def keep_draft(self, tutor: Tutor, lines: str) -> None:
        key, title, tutor.draft = tutor.lesson.key, tutor.page.key, lines
        kept = self.standing(tutor.lesson).drafts.get(title, tutor.page.starter)
        if lines != kept and (not tutor.solved or (tutor.model and lines != tutor.given)):
            self.progress.change_in(key, lambda standing: standing.drafts.update({title: lines}))

    def forget(self, lesson: Lesson | None = None) -> None:
        """The progress in one lesson, or in all of this course. A test is never forgotten."""
        keys = [each.key for each in ([lesson] if lesson else self.lessons) if not each.test]

        def clear(record: Record) -> None:
            record.lessons = {key: each for key, each in record.lessons.items() if key not in keys}
            if not lesson:
                record.current, record.level, record.shaky = "", 1, {}

        self.progress.change(clear)

    def predict(self, whole: bool = False) -> None:
        """Enter predict mode on the formula in view, or leave it."""
        if self.practicing:
            self.leave()
        elif self._predictor and not self._predictor.finished:
            self._predictor.leave()
            self._predictor = None
        elif self.predictor:
            raise InputError("this page is in predict mode. Press N to skip it.")
        else:
            check_unlocked(self.playground, "next")
            playground = self.playground
            if self.tutor:  # the page keeps its own walk and locks, which it may change meanwhile
                playground.playing, playground = False, copy(playground)
                playground.selection = copy(playground.selection)
            self._predictor = Predictor(playground, self.progress.score_rule, whole)

    def practice(self, level: int | None = None) -> None:
        """The next exercise. A clean pass raises the level, and three slips lower it."""
        last = self._predictor if self.practicing else None
        rise = (not last.mistakes) - (last.mistakes >= 3) if last and last.finished else 0

        def advance(record: Record) -> None:
            record.practiced += 1
            record.level = level or min(max(record.level + rise, 1), HARDEST)

        self.progress.change(advance)
        seed, record = self.progress.seed(), self.progress.record
        self.leave()
        playground = Playground(exercise(seed + record.practiced, record.level, record.shaky))
        whole = record.level >= UNAIDED
        self._predictor = Predictor(playground, self.progress.score_rule, whole, alone=True)
        self.practicing = True
