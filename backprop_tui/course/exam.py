"""A page of a test: it counts tries, and says only whether an answer is right."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from backprop_tui.course.lesson import Lesson
from backprop_tui.course.precision import as_kept, demanded
from backprop_tui.course.progress import Try
from backprop_tui.course.secrecy import access, giveaways
from backprop_tui.course.tutor import Tutor
from backprop_tui.errors import InputError
from backprop_tui.text import brief, count

if TYPE_CHECKING:
    from backprop_tui.course.writing import Judged


class ExamTutor(Tutor):
    def __init__(
        self,
        lesson: Lesson,
        index: int,
        seed: object,
        tried: Sequence[Try],
        on_try: Callable[[Try], object],
    ) -> None:
        """`tried` are the learner's earlier answers here. `on_try` must keep each new one."""
        super().__init__(lesson, index, seed)
        self.model = self.model and "Your words are kept. They earn no points."
        self._most, self._on_try = lesson.tries_for(self.page), on_try
        if (points := lesson.points_for(self.page)) is not None:
            tries = f", {count(self._most, 'try', 'tries')}" if self._most else ""
            how = demanded(self.truth, self.page.tolerance) if self.page.task == "answer" else ""
            worth = f"{brief(points)} point{'' if points == 1 else 's'}{tries}"
            self.ask += f" ({worth}; answer {how})" if how else f" ({worth})"
        self._tried: list[Try] = []
        for earlier in tried[: self._most or 0]:
            self._count(earlier)

    def _lock(self) -> None:
        """What is hidden stays hidden, since a neighbor may still be at this question."""
        playground, (locked, gradient) = self.playground, access(self.page)
        playground.detail, playground.examined = "none", True
        playground.predicting, playground.locked = not gradient, locked
        if not gradient:
            playground.direction, playground.position = "forward", None

    def faults(self) -> list[str]:
        return list(giveaways(self.lesson, self.index))[:1]

    def _count(self, given: Try) -> None:
        if self.solved:
            return
        self._tried.append(given)
        self.given, self.wrong = given.text, self.wrong + (not given.right)
        self.picked |= {k for k, option in enumerate(self.options) if option == given.text}
        left = (self._most or 0) - len(self._tried)
        self.solved = given.right or left <= 0
        which = f"{given.text} is" if self.page.task == "answer" else "That is"
        more = f"{count(left, 'try', 'tries')} left" if left > 0 else "No try is left"
        self.reply = f"✓ {which} right." if given.right else f"✗ {which} not right. {more}."
        if self.solved and self.writing:
            self.draft = given.text

    def _try(self, text: str, right: bool) -> bool:
        if self.solved:
            raise InputError("this question is closed.")
        if any(text == earlier.text for earlier in self._tried):
            raise InputError("you have tried that already. It does not count twice.")
        self._on_try(given := Try(text, right))
        self._count(given)
        return right

    def choose(self, place: int) -> bool:
        return self._try(self.options[place], self.page.options[place].correct)

    def answer(self, guess: float) -> bool:
        return self._try(as_kept(guess), self.is_right(guess))

    def write(self, lines: str) -> bool:
        assert self.writing
        self.draft = lines
        return self._try(lines.strip(), self.writing.judge(lines).done)

    def mark(self, judged: Judged) -> None:
        """The circuit does not say which lines are right."""

    def near_word(self) -> str:
        return ""

    def restore(self, given: str) -> None:
        if not self._most:
            super().restore(given)

    def hint(self) -> None:
        raise InputError("a test has no hints.")

    def solve(self) -> None:
        raise InputError("a test shows no solution.")
