"""Predict mode: the learner works out the backward pass before it is shown."""

from collections.abc import Callable

from backprop_tui.course.question import Question
from backprop_tui.errors import InputError
from backprop_tui.playground import stepping
from backprop_tui.playground.commands import perform
from backprop_tui.playground.locks import LOCKS
from backprop_tui.playground.state import Playground
from backprop_tui.playground.walking import present_walk
from backprop_tui.text import count
from backprop_tui.waiting import unheard


class Predictor:
    """Asks about each edge in turn. With `whole`, it asks for each parameter's gradient instead."""

    def __init__(
        self,
        playground: Playground,
        score: Callable[[str, bool], object] = lambda *_: None,
        whole: bool = False,
        alone: bool = False,
    ) -> None:
        """`score` is told the rule of each question, and whether the first try was right.

        The circuit is `alone` on the screen, if asked, whenever a question needs no other pane.
        """
        from backprop_tui.course.whole_questions import whole_questions

        self.playground, self.score, self.whole, self._alone = playground, score, whole, alone
        if not present_walk(playground).problem.scalar:  # only the circuit's walk takes every wire
            perform(playground, "show circuit")
        self.flow = present_walk(playground).flow()
        self._gradients = whole_questions(playground) if whole else []
        self.edges = len(self._gradients if whole else self.flow.wires)
        if not self.edges:
            raise InputError("this formula has no backward edge to predict.")
        self.edge, self.slipped, self.mistakes = -1, False, 0
        self.waiting: list[Question] = []
        """About the present edge. The first is open."""
        self.reply = ""
        """To the latest answer."""
        self.finished = False
        self.on_reveal: Callable[[], object] = lambda: None
        self._locked = playground.locked
        playground.selection.forward_mode = False
        playground.locked, playground.predicting = frozenset(LOCKS), True
        playground.playing, playground.message, playground.focus = False, "", "graph"
        if whole:
            playground.direction, playground.position, playground.zoomed = "forward", None, True
        else:
            with unheard():
                stepping.act(playground, "seed")
        self.go_on()

    @property
    def open(self) -> bool:
        """Whether a question is waiting for its answer."""
        return bool(self.waiting)

    @property
    def question(self) -> Question:
        return self.waiting[0]

    @property
    def truth(self) -> float:
        return self.question.truth

    @property
    def reached(self) -> tuple[int, int]:
        """The edges that are done, and the slips so far."""
        return self.edge + (not self.open), self.mistakes

    def resume(self, done: int, mistakes: int) -> None:
        """Go on from what was `reached` on an earlier visit. The last edge is always asked."""
        for _ in range(min(done, self.edges - 1)):
            self.go_on()
        self.mistakes = max(0, mistakes)

    def leave(self) -> None:
        playground = self.playground
        playground.locked, playground.predicting, playground.veiled = self._locked, False, False
        playground.selection.sums, playground.zoomed = True, playground.zoomed and not self.whole

    def go_on(self) -> None:
        from backprop_tui.course.edge_questions import edge_questions

        playground = self.playground
        if self.edge + 1 == self.edges:
            self.finished = True
            self.leave()
            stepping.backward(playground, "")
            slips = count(self.mistakes, "slip") if self.mistakes else "no slip"
            playground.message = f"That is the whole backward pass, by hand, with {slips}."
            return
        self.edge, self.slipped, self.reply = self.edge + 1, False, ""
        if self.whole:
            self.waiting = [self._gradients[self.edge]]
        else:
            with unheard():  # or the walk would fall behind the questions
                stepping.next_(playground, "")
                step = present_walk(playground)[playground.position or 0]
                self.waiting = edge_questions(self.flow, self.edge, step)
        self._show()

    def _show(self) -> None:
        """The arrays that make an entry would give their shape and their product away."""
        playground = self.playground
        playground.veiled = self.open
        entries = not (self.whole or (self.open and self.question.labels))
        if not playground.problem.scalar:
            playground.focus = "landscape" if entries else "graph"
        playground.selection.sums = entries
        if self._alone:
            playground.zoomed = playground.focus == "graph"

    def answer(self, guess: float) -> str:
        """Returns `right`, the kind of mistake, or `other`."""
        question = self.question
        if question.is_right(guess):
            self._settle(f"✓ {question.label(question.truth)}." if question.labels else "✓ Right.")
            return "right"
        mistake = question.mistake(guess)
        self._slip()
        advice = "`h` gives a hint." if self.whole else question.hint
        self.reply = f"✗ {mistake.reply if mistake else f'Not quite. {advice}'}"
        return mistake.kind if mistake else "other"

    def hint(self) -> None:
        """One for a whole gradient gives a part of it away."""
        self.reply = self.question.hint
        if self.whole:
            self._slip()

    def reveal(self) -> None:
        self.on_reveal()
        self._slip()
        self._settle(f"It is {self.question.label(self.truth)}.")

    def _slip(self) -> None:
        if not self.slipped:
            self.score(self.question.rule, False)
            self.slipped, self.mistakes = True, self.mistakes + 1

    def _settle(self, reply: str) -> None:
        if not self.slipped:
            self.score(self.question.rule, True)
        self.reply, self.slipped, self.waiting = reply, False, self.waiting[1:]
        self._show()
