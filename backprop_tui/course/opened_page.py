"""A page as it opens for one learner: its numbers, its playground and its right answer."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from backprop_tui.course.drawn_numbers import drawn
from backprop_tui.course.fairness import from_shown_point, has_twin, workings
from backprop_tui.course.lesson import Lesson, Page
from backprop_tui.course.placeholders import filled, filled_command
from backprop_tui.course.precision import as_kept, passes_in_lesson, passes_in_test, within
from backprop_tui.errors import InputError
from backprop_tui.playground.commands import perform
from backprop_tui.playground.facts import judge, measure
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.files import anchored
from backprop_tui.scenario.format import Scenario

MOST_DRAWS = 40


class OpenedPage:
    """An error in the lesson's file raises InputError, with the file and the key."""

    def __init__(
        self,
        lesson: Lesson,
        index: int,
        seed: object = 0,
        page: Page | None = None,
        attempt: int | None = None,
    ) -> None:
        """`seed` decides any numbers, which are drawn again until they are fair.

        An `attempt` picks one of those draws, fair or not. A `page` stands in for the lesson's own.
        """
        self.lesson, self.index, self.page = lesson, index, page or lesson.pages[index]
        if lesson.test:
            self.page = replace(self.page, hints=(), explain="")
        self.seed, self.truth = str(seed), math.nan
        self.slips: list[float] = []
        """The value of each of the page's own."""
        self.workings: dict[str, float] = {}
        """The answer as it is worked out from the rounded numbers in the page's words."""
        self._from_shown_point: list[float] = []
        with self.blaming("scenario"):
            self.written = self.scenario()
            """The scenario, before any number is drawn."""
        attempts = range(MOST_DRAWS if self.page.draw else 1) if attempt is None else [attempt]
        for each in attempts:
            self.attempt = each
            self.playground = self.fresh()
            if all(self.holds(claim, "such_that") for claim in self.page.such_that):
                self._work_out()
                if attempt is not None or self._is_fair():
                    break
        self.options = [self.fill("options", option.text) for option in self.page.options]
        if lesson.test and self.page.task == "answer":
            with suppress(InputError):
                self._from_shown_point = from_shown_point(self.page, self.playground)

    def scenario(self) -> Scenario:
        if isinstance(self.page.scenario, Scenario):
            return anchored(self.page.scenario, self.lesson.path.parent)
        return self.lesson.scenario(self.index)

    def fresh(self) -> Playground:
        """With the present numbers, after the page's setup."""
        page, scenario, facts = self.page, self.written, dict[str, float]()
        if page.draw:
            seed = f"{self.seed}/{self.lesson.name}/{page.key}/{self.attempt}"
            with self.blaming("draw"):
                scenario, facts = drawn(scenario, page.draw, seed)
        columns = scenario.data.columns if scenario.data else {}
        self.numbers = scenario.parameters, scenario.inputs, columns, facts
        """Those that this learner is given."""
        with self.blaming("scenario"):
            playground = Playground(scenario)
        for name in facts.keys() & {*playground.problem.names, *playground.problem.fixed}:
            raise self.fault("draw", f"give {name} a value under parameters or inputs.")
        playground.remembered |= facts
        self.perform("setup", playground, page.setup)
        playground.experiment.make_original()
        usual = "graph" if page.write or page.engine else playground.focus
        playground.focus, playground.message = page.focus or usual, ""
        return playground

    def _work_out(self) -> None:
        page, playground = self.page, self.playground
        if page.answer is not None:
            with self.blaming("answer"):
                self.truth = measure(playground, str(page.answer))
            with self.blaming("slips"):
                self.slips = [measure(playground, str(slip.answer)) for slip in page.slips]
            self.workings = dict(workings(page, playground))

    def _is_fair(self) -> bool:
        if any(map(self.is_right, self.slips)):
            return False
        if not all(map(self.is_right, self.workings.values())):
            return False
        # The last draws let a twin pass, so that what `check` proves comes first.
        picky = self.page.draw and self.attempt < MOST_DRAWS // 2
        return not (picky and has_twin(self.page, self.playground, self.is_right))

    @property
    def right_answer(self) -> str:
        """Of a page with an `answer` or `options`."""
        right = (text for text, x in zip(self.options, self.page.options, strict=True) if x.correct)
        return next(right, as_kept(self.truth))

    def is_right(self, guess: float) -> bool:
        if self.page.tolerance is not None:
            return within(self.truth, guess, self.page.tolerance)
        passes = passes_in_test if self.lesson.test else passes_in_lesson
        return passes(self.truth, guess, [*self.workings.values(), *self._from_shown_point])

    def holds(self, claim: str, key: str = "goal") -> bool:
        with self.blaming(key):
            return judge(self.playground, claim)[0]

    def fill(self, key: str, text: str) -> str:
        with self.blaming(key):
            return filled(text, self.playground)

    def perform(self, key: str, playground: Playground, lines: tuple[str, ...]) -> list[str]:
        """Returns the commands as they were carried out."""
        done = []
        with self.blaming(key):
            for line in lines:
                done.append(filled_command(line, playground))
                perform(playground, done[-1])
        return done

    def fault(self, key: str, text: str) -> InputError:
        return InputError(f"{self.lesson.path}: page[{self.index + 1}].{key}: {text}")

    @contextmanager
    def blaming(self, key: str) -> Iterator[None]:
        """An InputError in the block is a fault of this key of the page."""
        try:
            yield
        except InputError as error:
            raise self.fault(key, str(error)) from None
