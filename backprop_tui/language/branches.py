"""An `if` statement. On a setting, one branch is read. On a value, both are, and `where` joins
what they leave, so that the choice is made anew at each point."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.autodiff.graph import Term
from backprop_tui.language.calls import Returned
from backprop_tui.language.conventions import is_data, is_setting
from backprop_tui.language.gradient_names import AnyName, subject
from backprop_tui.language.loops import Leaving
from backprop_tui.language.refusal import DEEPEST_CHOICES, FormulaError, TooLarge, Unknown
from backprop_tui.language.shapes import elementwise
from backprop_tui.language.starts import Starts
from backprop_tui.language.statements import Statement, every
from backprop_tui.language.tokens import outside
from backprop_tui.language.values import Piece, Unjoined
from backprop_tui.text import dimensions


class _Outcome(NamedTuple):
    """What one branch leaves."""

    last: Piece | None
    loss: Piece | None
    returned: Returned | None
    contents: list[Any]
    """A copy of each scope, list and dictionary that was there before it."""


def _may_leave(lines: Sequence[Statement]) -> bool:
    return any(
        line.kind in ("leave", "return")
        or (line.kind == "if" and _may_leave([*line.block, *line.otherwise]))
        for line in lines
    )


def _containers(value: Any, seen: set[int]) -> Iterator[Any]:
    if isinstance(value, list | dict | tuple) and id(value) not in seen:
        seen.add(id(value))
        yield from [] if isinstance(value, tuple) else [value]
        for item in value.values() if isinstance(value, dict) else value:
            yield from _containers(item, seen)


def _refill(container: Any, contents: Any) -> None:
    container.clear()
    (container.update if isinstance(container, dict) else container.extend)(contents)


class Branches(Starts):
    def __init__(self, *given: Any, **settings: Any) -> None:
        super().__init__(*given, **settings)
        self.taken: tuple[tuple[int, bool], ...] = ()
        """The conditions on values that lead to the line being read: each one's node and truth."""

    def block(self, lines: Sequence[Statement]) -> Piece | None:
        last, waiting = None, list(lines)[::-1]
        while waiting:
            line = waiting.pop()
            for token in line.restarts:
                self.restart(token)
            if line.kind != "if":
                last = getattr(self, f"do_{line.kind}")(line) or last
            elif self.is_settled(line, test := self.expression(line.body)):
                holds = self.number(test, "The condition of an if statement")
                waiting += (line.block if holds else line.otherwise)[::-1]
            else:
                rest = waiting[::-1] if _may_leave([line]) else []
                waiting = [] if rest else waiting
                last = self.both(test, [*line.block, *rest], [*line.otherwise, *rest]) or last
        return last

    def is_settled(self, line: Statement, test: Piece) -> bool:
        """Whether it can be decided once. That holds all it reads still, so none may be trained."""
        if not isinstance(test.value, Term):
            return True
        nodes, graph = self.builder.nodes, self.sources(test.value)
        if graph.inputs.keys() - self.sizes.keys() or any(x.op == "loop" for x in graph.nodes):
            return False
        if self.as_stored:
            return True
        if any(x.op == "argmax" for x in graph.nodes):
            return False
        free = [
            (place, x)
            for place, i in enumerate(sorted(self.above(test.value)))
            for x in [nodes[i]]
            if i not in self.counted and x.op != "input" and not self.is_a_setting(x.name)
            if x.name in self.own.computed_with or (x.shape and not (x.operands or x.name))
        ]
        if len(free) != 1:
            return not free
        (place, node), loops = free[0], re.findall(r"for ([^#]*)#", self.builder.path)
        counters = {*", ".join(loops).split(", "), "len"}
        counts = any(line.body[at].text in counters for at in outside(line.body, "NAME"))
        labels = test.value.node.op in ("equal", "unequal") and is_data(node.name) and node.shape
        return bool(counts or labels) and not np.any(evaluate(graph, self.sizes)[place] % 1)

    def is_a_setting(self, name: str) -> bool:
        """Whatever it is called, it is none if its gradient is written, as `dm` is for a slope."""
        return is_setting(name) and name not in self.graded

    @cached_property
    def graded(self) -> set[str | None]:
        return {subject(word, AnyName()) for word in re.findall(r"(\w+) *[-+]?=", self.own.text)}

    def both(
        self, test: Piece, then: Sequence[Statement], otherwise: Sequence[Statement]
    ) -> Piece | None:
        holds = self.condition(test, strict=False)
        if holds.shape and not self.by_rows:
            if max(holds.shape) > 1:
                fix = "To choose entry by entry, write where(x > 0, a, b)."
                size = dimensions(holds.shape)
                raise self.refuse(test, f"The condition of an if is one number, not {size}. {fix}")
            holds = self.condition(test.holding(holds.apply("mask").reshape()), strict=False)
        if self.rolling or len(self.taken) >= DEEPEST_CHOICES:
            raise self.refuse(test, f"Choices nest past the limit of {DEEPEST_CHOICES} deep.")
        for line in every([*then, *otherwise]):
            for target in line.targets:
                self.rule_out(target.text)
        seen = set[int]()
        held = [x for scope in self.scopes for x in _containers(scope, seen)]
        self._work += sum(map(len, held)) // 100
        test = test.holding(holds)
        try:
            a, b = (self.side(test, *each, held) for each in ((True, then), (False, otherwise)))
            return self.join(test, a, b, held)
        except FormulaError as error:
            if isinstance(error, TooLarge) or not self.sources(holds).inputs:
                raise
            # If those inputs are fixed, a second reading can settle it.
            raise Unknown(error.message, error.text, error.start, error.end) from None

    def undecided(self, test: Piece, what: str) -> FormulaError:
        known = f"{what} must be known in advance, and {self.typed(test)} depends on a value"
        return self.refuse(test, f"{known}. Under it, only assign, continue or return.")

    def side(
        self, test: Piece, holds: bool, lines: Sequence[Statement], held: Sequence[Any]
    ) -> _Outcome:
        """Read one branch, and then put every name back as it was."""
        before, loss, outer = [x.copy() for x in held], self.loss, self.taken
        made, last, returned = self.state()[1:-1], None, None
        self.taken = (*outer, (test.value.index, holds))
        try:
            last = self.block(lines)
        except Returned as found:
            returned = found
        except Leaving as leaving:  # the rest of the turn is in `lines`, so `continue` only ends it
            if leaving.args[0] == "break":
                raise self.undecided(test, "Where a loop ends") from None
        finally:
            self.taken = outer
        if self.state()[1:-1] != made:
            raise self.undecided(test, "Which parameters and random numbers there are")
        outcome = _Outcome(last, self.loss, returned, [x.copy() for x in held])
        self.loss = loss
        for container, contents in zip(held, before, strict=True):
            _refill(container, contents)
        return outcome

    def join(self, test: Piece, a: _Outcome, b: _Outcome, held: Sequence[Any]) -> Piece | None:
        finals: dict[int, Any] = {}
        """What has become of each value that a branch left under a name."""

        @cache
        def chosen(x: int, y: int, flags: bool) -> Term:
            """Two names of one array stay so, and true or false stays so."""
            sides = [(test, self.amount(test.holding(Term(self.builder, i)))) for i in (x, y)]
            term = elementwise(self, "where", [(test, test.value), *sides])
            return term.apply("unequal", 0) if flags else term

        def joined(x: Any, y: Any, name: str) -> Any:
            if x is y or (type(x) is type(y) and isinstance(x, str | float) and x == y):
                return x
            if type(x) is type(y) and type(x) in (list, tuple) and len(x) == len(y):
                return type(x)(joined(p, q, name) for p, q in zip(x, y, strict=True))
            if isinstance(x, dict) and isinstance(y, dict):
                return {k: joined(x.get(k), y.get(k), str(k)) for k in x | y}
            found = Unjoined(name, self.typed(test), test.value, x, y)
            if all(isinstance(each, Term | float | bool) for each in (x, y)):
                p, q = (self.term(test.holding(each)) for each in (x, y))
                if p.shape == q.shape or not (p.shape and q.shape):
                    flags = all(type(z) is bool or self.is_mask(t) for z, t in ((x, p), (y, q)))
                    term = p if p.index == q.index else chosen(p.index, q.index, flags)
                    if name.isidentifier() and not term.node.name:
                        for part in (p, q):
                            if part.index > test.value.index and part.node.name == name:
                                part.named("")
                        term.named(name)
                    finals[id(x)] = finals[id(y)] = term
                    return term
            finals[id(x)] = finals[id(y)] = found
            return found

        if (a.returned is None) != (b.returned is None):
            raise self.undecided(test, "Whether a function returns at this turn, or at all,")
        for container, x, y in zip(held, a.contents, b.contents, strict=True):
            if container is self.scopes[0]:
                x, y = ({k: v for k, v in self.inputs.items() if k in x | y} | z for z in (x, y))
            if isinstance(x, list) and len(x) != len(y):
                raise self.undecided(test, "The length of a list")
            _refill(container, joined(x, y, "an item"))
        self.check_size(test)
        if a.returned and b.returned:
            raise Returned(joined(a.returned.args[0], b.returned.args[0], "the result"))
        ends = [each.loss or each.last if a.loss is not b.loss else each.last for each in (a, b)]
        if not (end := ends[0] or ends[1]):
            return None
        x, y = (each and each.value for each in ends)
        known = finals.get(id(end.value)) if None in ends else None
        result = end.holding(known or joined(x, y, "the result"))
        self.loss = self.loss if a.loss is b.loss else result
        return result
