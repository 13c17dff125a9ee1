"""What the room has done: the spread of its answers, and tables for a spreadsheet."""

import csv
import io
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from backprop_tui.text import printable
from backprop_tui.workshop.server.register import Learner, Response

_COLUMNS = (
    "name", "place", "step", "loss", "lessons_done",
    "lesson", "question", "first_answer", "first_correct", "last_answer", "last_correct", "tries",
)  # fmt: skip


@dataclass(frozen=True)
class Spread:
    """How one question was answered."""

    lesson: str
    question: str
    first_answers: tuple[tuple[str, bool | None, int], ...]
    """Text, correctness and count, the commonest first. Later tries would hide the confusion."""
    answered: int
    right_in_the_end: int | None
    """None where no answer is wrong."""


def spreads(learners: Iterable[Learner]) -> list[Spread]:
    """One for each question, in about the order in which they were met."""
    questions: defaultdict[tuple[str, str], list[Response]] = defaultdict(list)
    for learner in learners:
        for response in learner.responses:
            questions[response.first.lesson, response.first.question].append(response)
    return [_spread(*question, responses) for question, responses in questions.items()]


def _spread(lesson: str, question: str, responses: list[Response]) -> Spread:
    counts = Counter((each.first.text.strip(), each.first.correct) for each in responses)
    marks = [each.last.correct for each in responses if each.last.correct is not None]
    answers = tuple((text, correct, n) for (text, correct), n in counts.most_common())
    return Spread(lesson, question, answers, len(responses), sum(marks) if marks else None)


def results_csv(learners: Iterable[Learner]) -> bytes:
    """A row for each learner and question, and one for a learner who has answered nothing."""
    rows: list[Sequence[object]] = [_COLUMNS]
    for learner in learners:
        report = learner.report
        who = (learner.name, report.place, report.step, report.loss, len(report.lessons_done))
        answers: list[tuple[object, ...]] = [
            (
                *(each.first.lesson, each.first.question, each.first.text, each.first.correct),
                *(each.last.text, each.last.correct, each.tries),
            )
            for each in learner.responses
        ]
        rows += [who + answer for answer in answers or [(None,) * (len(_COLUMNS) - len(who))]]
    return _csv(rows)


def codes_csv(learners: Iterable[Learner]) -> bytes:
    return _csv([("name", "code"), *((learner.name, learner.code) for learner in learners)])


def _csv(rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    # Text is always quoted, for the spreadsheets that also split at semicolons.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([_inert(x) if isinstance(x, str) else x for x in row] for row in rows)
    # Without the byte order mark, Excel garbles every name that is not ASCII.
    return text.getvalue().encode("utf-8-sig")


def _inert(text: str) -> str:
    """`text`, such that no spreadsheet takes it for a formula."""
    text = printable(text).replace("\n", " ")
    risky = unicodedata.normalize("NFKC", text).lstrip().startswith(("=", "+", "-", "@"))
    return "'" + text if risky else text
