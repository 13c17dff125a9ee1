"""The rules of the grammar for signs and for the words of logic. What reads two ways is refused."""

import math
import operator
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.autodiff.graph import Term
from backprop_tui.autodiff.operations import is_truth
from backprop_tui.language import advice
from backprop_tui.language.indexing import looked_up
from backprop_tui.language.names import Names
from backprop_tui.language.recorder import Recorder
from backprop_tui.language.refusal import MOST_TURNS, FormulaError, Unknown
from backprop_tui.language.shapes import elementwise, product
from backprop_tui.language.tokens import Token
from backprop_tui.language.values import Piece, Size, Stacked

_OPERATORS: Mapping[str, tuple[str, Callable[[Any, Any], Any]]] = {
    "+": ("add", operator.add), "-": ("subtract", operator.sub), "*": ("multiply", operator.mul),
    "/": ("divide", operator.truediv), "^": ("pow", math.pow),
    "//": ("", operator.floordiv), "%": ("", operator.mod),
    "<": ("less", operator.lt), "<=": ("at_most", operator.le), ">": ("greater", operator.gt),
    ">=": ("at_least", operator.ge), "==": ("equal", operator.eq), "!=": ("unequal", operator.ne),
}  # fmt: skip


def _is_mask(value: Any) -> bool:
    return isinstance(value, Term) and bool(value.shape) and is_truth(value.node)


class Operators(Recorder, ABC):
    names: Names
    body: Sequence[Token] = ()
    """The tokens of the expression that is being read."""
    by_rows: bool
    """Whether the inputs with a shape are a table's columns, whose product is never a matrix's."""

    @abstractmethod
    def name(self, token: Token) -> Piece: ...

    def between(self, start: int, end: int) -> str:
        return self.typed(Piece(None, start, end))

    def token_at(self, start: int) -> Token:
        return self.body[bisect_left(self.body, start, key=operator.attrgetter("start"))]

    def combine(self, sign: str, left: Piece, right: Piece) -> Piece:
        both = Piece(None, left.start, right.end)
        if sign == "@":
            return both.holding(product(self, left, right))
        (op, plain), a, b = _OPERATORS[sign], left.value, right.value
        if sign in ("==", "!=") and any(x is None or isinstance(x, str | tuple) for x in (a, b)):
            self.decisive += [x for x in (a, b) if isinstance(x, tuple)]
            return both.holding(plain(a, b))
        if sign == "+" and type(a) in (tuple, str) and type(a) is type(b) and len(a + b) < 1000:
            return both.holding(a + b)
        if not op and (places := self.places(a)) and (by := self.number(right, "A divisor")):
            return both.holding(looked_up(self, left, places, lambda k: plain(k, by)))
        if sign in "+*" and (items := self.of_lists(sign, left, right)) is not None:
            return both.holding(items)
        if sign == "+" and _is_mask(a) and _is_mask(b) and self.names.python:
            return both.holding(elementwise(self, "or", [(left, a), (right, b)]))
        if not op:
            try:
                a, b = (Size(self.number(side, "Each side")) for side in (left, right))
            except Unknown:
                message = advice.NO_SLOPE[sign]
                raise Unknown(message, self.text, both.start, both.end) from None
        if isinstance(a, float) and isinstance(b, float) and Size in (type(a), type(b)):
            if sign not in ("*", "/"):
                self.decisive += [a, b]
            try:
                found = plain(a, b)
                return both.holding(found if isinstance(found, bool) else Size(found))
            except (ArithmeticError, ValueError):
                if not op:
                    raise self.refuse(both, "This divides by zero.") from None
        if sign == "^" and isinstance(b, float):
            return both.holding(self.amount(left) ** b)
        x = self.term(left) if sign == "*" else self.amount(left)
        y = self.term(right) if sign == "*" and not is_truth(x.node) else self.amount(right)
        return both.holding(elementwise(self, op, [(left, x), (right, y)]))

    def is_list(self, piece: Piece) -> bool:
        """Whether Python would hold it as a list."""
        value = piece.value
        if not self.names.python:  # but nobody groups a plain number, as in [0]*n
            return bool(piece.lone and type(piece.lone.value) is float) and not self.as_stored
        typed = isinstance(value, Term) and value.index in self.listed
        return typed or bool(piece.lone) or isinstance(value, list | Stacked)

    def is_count(self, piece: Piece) -> bool:
        """Whether it is one whole number that is known in advance."""
        value = piece.value
        if isinstance(value, Term) and not value.shape:
            with suppress(Unknown):
                value = float(evaluate(self.constant(piece, "A count"), self.sizes)[-1])
        return isinstance(value, float) and value % 1 == 0 and not self.typed(piece).endswith(".0")

    def of_lists(self, sign: str, left: Piece, right: Piece) -> list[Any] | None:
        """Python joins lists with + and repeats one with *."""
        lists = [side for side in (left, right) if self.is_list(side)]
        if sign == "+" and lists[1:]:
            parts, times = [*self.items(left), *self.items(right)], 1.0
        elif sign == "*" and len(lists) == 1:
            count = right if lists[0] is left else left
            if not self.is_count(count):
                return None
            parts, times = [*self.items(lists[0])], self.number(count, "A count")
        else:
            return None
        if len(parts) * times > MOST_TURNS:
            raise self.refuse(
                right, f"This list passes the limit of {MOST_TURNS:,} items. Use an array."
            )
        return parts * int(times)

    def signed(self, sign: Token, operand: Piece) -> Piece:
        value: Term | float
        if sign.text == "~":
            value = self.condition(operand).apply("not")
        else:
            value = operand.value if isinstance(operand.value, float) else self.amount(operand)
            if sign.text == "-":
                value = Size(-value) if isinstance(value, Size) else -value
        return replace(operand, value=value, start=sign.start, lone=None)

    def arithmetic(self, left: Piece, sign: Token, right: Piece) -> Piece:
        if sign.text == "~":
            fit = "To fit y ~ a*x + b, write (a*x + b - y)^2."
            raise self.refuse(sign, f"~ stands only before a condition. {fit}")
        result = self.combine(sign.text, left, right)
        loose = ("/", left.start, right.start) if sign.text == "/" else right.loose
        return replace(result, loose=loose) if loose else result

    def adjacent(self, left: Piece, right: Piece) -> Piece:
        """A product with no sign, where it can be read in only one way."""
        readings = None
        if left.loose and not self.ends_exponent(left, right):
            sign, start, operand = left.loose
            second, head = self.typed(right), self.between(start, operand)
            first = self.between(operand, left.end)
            readings = start, f"({head}{first})*{second}", f"{head}({first}*{second})"
        elif self.token_at(right.start).kind == "NUMBER":
            first, second = self.typed(left), self.typed(right)
            sign = "+" if isinstance(left.value, float) else "^"
            readings = left.start, f"{first}*{second}", f"{first}{sign}{second}"
        elif all(self.has_entries(side) for side in (left, right)) and not self.by_rows:
            first, second = self.typed(left), self.typed(right)
            readings = left.start, f"{first} @ {second}", f"{first}*{second}"
        if readings:
            start, one, other = readings
            message = f"{self.between(start, right.end)} reads two ways. Write {one} or {other}."
            raise FormulaError(message, self.text, start, right.end)
        return replace(self.combine("*", left, right), loose=right.loose)

    def has_entries(self, piece: Piece) -> bool:
        value = piece.value
        return bool(value.shape) if isinstance(value, Term) else isinstance(value, list | Stacked)

    def ends_exponent(self, left: Piece, right: Piece) -> bool:
        """A space ends an exponent, as in x^2 y. But people write e^-k t for e^(-k*t)."""
        assert left.loose
        sign, start, _ = left.loose
        base = self.token_at(start)
        after_e = base.text == "e" and self.term(self.name(base)).node.op == "constant"
        in_doubt = after_e and self.token_at(right.start).kind == "NAME"
        return sign == "^" and left.end < right.start and not in_doubt

    def power(self, base: Piece, caret: Token, exponent: Piece) -> Piece:
        loose = None if exponent.closed else ("^", base.start, exponent.start)
        return replace(self.raised(base, caret, exponent), loose=loose)

    def raised(self, base: Piece, caret: Token, exponent: Piece, *_: Token) -> Piece:
        if base.loose:
            under = self.between(base.loose[2], base.end)
            power = self.between(base.end, exponent.end)
            message = f"This reads two ways. Write √({under}{power}) or (√{under}){power}."
            raise FormulaError(message, self.text, base.start, exponent.end)
        return self.combine("^", base, exponent)

    def root(self, sign: Token, operand: Piece) -> Piece:
        loose = None if operand.closed else ("√", sign.start, operand.start)
        value = self.amount(operand).apply("sqrt")
        return Piece(value, sign.start, operand.end, operand.closed, loose)

    def comparison(self, left: Piece, sign: Token, right: Piece) -> Piece:
        first = left.compared or left
        if isinstance(first.value, Term) and isinstance(right.value, float):
            right = replace(right, value=self.amount(right))
        test = self.combine(sign.text, first, right)
        if left.compared:
            test = self.logic(left, sign._replace(text="and"), test)
        return Piece(test.value, left.start, right.end, compared=right)

    def logic(self, left: Piece, word: Token, right: Piece) -> Piece:
        a, b = left.value, right.value
        if isinstance(a, bool):
            value = b if a == (word.text == "and") else a
        else:
            sides = [(side, self.condition(side)) for side in (left, right)]
            value = elementwise(self, word.text, sides)
        return Piece(value, left.start, right.end)

    def denial(self, word: Token, operand: Piece) -> Piece:
        known = isinstance(operand.value, bool | Size)
        strict = not known and self.has_entries(operand)
        value = not operand.value if known else self.condition(operand, strict).apply("not")
        return Piece(value, word.start, operand.end)

    def choice(self, then: Piece, _if: Token, test: Piece, _: Token, other: Piece) -> Piece:
        if isinstance(test.value, bool):
            return Piece((then if test.value else other).value, then.start, other.end)
        sides = [
            (test, self.condition(test)),
            (then, self.amount(then)),
            (other, self.amount(other)),
        ]
        return Piece(elementwise(self, "where", sides), then.start, other.end)
