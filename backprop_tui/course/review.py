"""A review: questions from all that the learner has done, more of them where they slipped."""

import random
from collections.abc import Sequence

from msgspec.structs import replace

from backprop_tui.course.lesson import Lesson, Page
from backprop_tui.course.practice import ARRAYS, HARDEST, exercise
from backprop_tui.course.progress import Record, Round
from backprop_tui.course.question import PRODUCTS, SHAPES
from backprop_tui.course.tutor import Tutor
from backprop_tui.course.whole_questions import whole_questions
from backprop_tui.playground.state import Playground

GRAPH = ""
"""In place of a lesson, for a question on a random graph. A rule to lean toward is its page."""
_FOR_SLIP, _FOR_NEW_NUMBERS = 4, 3


def _asks(page: Page) -> bool:
    return page.task in ("answer", "options", "write") or bool(page.draw and page.goal)


def _weights(lessons: Sequence[Lesson], record: Record) -> dict[tuple[str, str], float]:
    """Of each question that is done, and of a graph for each rule that is shaky."""
    found = {(GRAPH, rule): _FOR_SLIP * float(owed) for rule, owed in record.shaky.items() if owed}
    for lesson in lessons:
        standing = record.standing(lesson.key)
        for page in () if lesson.test else lesson.pages:
            if _asks(page) and page.key in standing.solved:
                weight = 1.0 + _FOR_SLIP * standing.slips.get(page.key, 0)
                found[lesson.key, page.key] = weight * (_FOR_NEW_NUMBERS if page.draw else 1)
    return found


def new_round(lessons: Sequence[Lesson], record: Record, size: int, seed: str) -> Round:
    """No page comes twice. A quarter or more are random graphs, which are always new."""
    chance, weights = random.Random(seed), _weights(lessons, record)
    questions: list[tuple[str, str]] = []
    while weights and len(questions) < size - size // 4:
        questions += chance.choices(list(weights), list(weights.values()))
        del weights[questions[-1]]
    arrays = record.level >= ARRAYS or record.standing("matrix-backward").done
    rules = ("", PRODUCTS) if arrays else ("",)
    questions += [(GRAPH, rules[k % len(rules)]) for k in range(size - len(questions))]
    return Round(chance.sample(questions, size))


def _on_a_graph(rule: str, seed: str) -> Page:
    """One whole gradient, asked as a number."""
    chance = random.Random(seed)
    late = {"tanh": 4, "relu": 5, "max": 6, "divide": 7}
    level = late.get(rule, chance.choice((3, 4, 5)))
    level = HARDEST if rule in (SHAPES, PRODUCTS, "matmul", "sum") else level
    scenario = exercise(chance.getrandbits(32), level, {rule: 6})
    questions = whole_questions(Playground(scenario))
    question = chance.choice([each for each in questions[:3] if each.truth] or questions)
    return Page(
        title="A new graph",
        scenario=replace(scenario, title="A new graph"),
        setup=("zoom on",),
        focus="graph",
        hide=True,
        notes="none",
        lock=("model", "point"),
        text=(scenario.loss or "").replace("\n", ";  ").replace("*", " × ").replace("^2", "²"),
        ask=question.asked,
        answer=f"grad_{question.about}",
        hints=(question.hint,),
        explain="`b` shows every gradient, and `n` walks through them.",
    )


class ReviewTutor(Tutor):
    """The present question of a round, in the place of the review's own page."""

    def __init__(
        self,
        lesson: Lesson,
        index: int,
        seed: object = 0,
        round_: Round | None = None,
        course: Sequence[Lesson] = (),
    ) -> None:
        """With no round, it is one random graph."""
        own = lesson.pages[index]
        self.round = round_ or Round([(GRAPH, random.Random(str(seed)).choice(("", PRODUCTS)))])
        key, title = self.round.questions[self.round.at]
        seed = f"{seed}/{self.round.at}"
        found = (
            (replace(page, scenario=each.scenario(k)), each.title)
            for each in course
            for k, page in enumerate(each.pages)
            if (each.key, page.key) == (key, title) and _asks(page) and not each.test
        )
        page, source = next(found, None) or (_on_a_graph("" if key else title, seed), "")
        options = random.Random(seed).sample(page.options, len(page.options))
        super().__init__(
            lesson, index, seed, replace(page, title=own.title, options=tuple(options))
        )
        self.origin = (key, title) if source else (GRAPH, "" if key else title)
        place = f"{self.round.at + 1} of {len(self.round.questions)}"
        self.heading = f"{place}, {f'from {source}' if source else 'a new graph'}"

    @property
    def is_last(self) -> bool:
        return self.round.is_last

    def observe(self, drawn: bool = True) -> None:
        super().observe(drawn)
        if self.is_last and (self.solved or self.round.answered):
            clean = self.round.clean + (not (self.round.answered or self.slipped))
            self.heading = f"{clean} of {len(self.round.questions)} right at the first try"
