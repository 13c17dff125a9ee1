"""What the room has done: each learner's marks, and the spread of the answers."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from backprop_tui.workshop.server.register import (
    Effort,
    Learner,
    Outline,
    Question,
    Register,
    Response,
)


class Mark(NamedTuple):
    """One learner at one question."""

    lesson: str
    title: str
    question: Question
    response: Response | None
    effort: Effort

    @property
    def points(self) -> float | None:
        earned = self.response and self.response.earns(self.question.tries)
        return self.question.points if earned or self.question.points is None else 0


def outlines(register: Register) -> dict[str, Outline]:
    """Of a lesson that had left the course before it was outlined, only the answers are known."""
    found = dict(register.lessons)
    for learner in register.learners.values():
        for answer in (response.first for response in learner.responses):
            if answer.lesson not in register.lessons:
                question = Question(points=None if answer.correct is None else 1)
                found.setdefault(answer.lesson, Outline({})).questions[answer.question] = question
    return found


def marks(learner: Learner, lessons: dict[str, Outline]) -> list[Mark]:
    """One for each question of `lessons`, and for each answer to a page that is no longer there."""
    given = {each.place: each for each in learner.responses}
    asked = {(name, t): q for name, each in lessons.items() for t, q in each.questions.items()}
    asked |= {key: Question() for key in given if key not in asked}
    none = Effort()
    return [
        Mark(
            name,
            q.title or key,
            q,
            given.get((name, key)),
            learner.efforts.get(name, {}).get(key, none),
        )
        for (name, key), q in asked.items()
        if not q.removed or (name, key) in given
    ]


@dataclass(frozen=True)
class Spread:
    """How one question was answered."""

    lesson: str
    question: str
    asked: str
    varies: bool
    """Whether learners had numbers of their own. `asked` is then one learner's."""
    first_answers: tuple[tuple[str, bool | None, int], ...]
    """Text, correctness and count, the commonest first. Later tries would hide the confusion."""
    answered: int
    right_in_the_end: int | None
    """None where no answer is wrong."""
    latest: float
    unanswered: int = 0
    """How many have had the task open, and have given no answer."""


def spreads(register: Register) -> list[Spread]:
    """One for each question. The one that the room came to last is first."""
    questions: defaultdict[tuple[str, str], list[Response]] = defaultdict(list)
    for learner in map(register.handed_in, register.learners.values()):
        for response in learner.responses:
            questions[response.place].append(response)
    met = sorted(questions.items(), key=lambda item: min(each.first.at for each in item[1]))
    return [_spread(register, *question, responses) for question, responses in reversed(met)]


def _spread(register: Register, lesson: str, question: str, responses: list[Response]) -> Spread:
    counts = Counter((each.first.text.strip(), each.first.correct) for each in responses)
    graded = [each.last.correct for each in responses if each.last.correct is not None]
    answers = tuple((text, correct, n) for (text, correct), n in counts.most_common())
    wordings = list(dict.fromkeys(each.first.asked for each in responses if each.first.asked))
    written, place = register.question(lesson, question), (lesson, question)
    unanswered = sum(
        (question in x.efforts.get(lesson, ()) or (x.report.lesson, x.report.question) == place)
        and not x.response(*place)
        for x in map(register.handed_in, register.learners.values())
    )
    return Spread(
        lesson, written.title or question, wordings[0] if wordings else written.ask,
        len(wordings) > 1, answers, len(responses), sum(graded) if graded else None,
        max(each.last.at for each in responses), unanswered,
    )  # fmt: skip
