"""From an expression to nodes, as it was typed. Each rule of the grammar is a method."""

import math
import re
from abc import abstractmethod
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from backprop_tui.autodiff.graph import Term
from backprop_tui.errors import suggest
from backprop_tui.language import advice, indexing
from backprop_tui.language.functions import transpose
from backprop_tui.language.grammar import Comprehension, Item
from backprop_tui.language.operators import Operators
from backprop_tui.language.refusal import FormulaError
from backprop_tui.language.tokens import Token
from backprop_tui.language.values import Extremes, Keyword, Pair, Piece, Several, Size

_WORDS = {"True": True, "False": False, "None": None, "...": ..., "newaxis": None, "inf": math.inf}


class IsProduct(Exception):
    """The square bracket at this offset follows one number, so it was no index."""


class Expressions(Operators):
    @abstractmethod
    def invoke(self, function: Token, arguments: Sequence[Any], end: int, method: bool) -> Any: ...

    @abstractmethod
    def comprehension(self, parts: Comprehension) -> Piece: ...

    def evaluated(self, items: Iterable[Item]) -> Piece:
        stack: list[Any] = []
        for item in items:
            if isinstance(item, Token):
                stack.append(item)
            elif isinstance(item, Comprehension):
                stack.append(self.comprehension(item))
            else:
                rule, size = item
                stack[-size:] = [result := getattr(self, rule)(*stack[-size:])]
                if type(result) is Piece:
                    self.check_size(result)
        found: Piece = stack[0]
        return found

    def literal(self, token: Token) -> Piece:
        if token.kind == "NUMBER":
            return Piece(float(token.text), token.start, token.end)
        word = token.text if token.text == "..." else token.text.rpartition(".")[2]
        value = self.string(token) if token.kind == "STRING" else _WORDS.get(word, word)
        return Piece(value, token.start, token.end)

    def string(self, token: Token) -> str:
        """In an f-string, `{k}` and `{k + 1}` are filled in, as for a dictionary's key."""

        def filled(field: re.Match[str]) -> str:
            number = self.whole(self.name(token._replace(text=field[1])), "A name's number")
            return str(number + int(field[2].replace(" ", "") or 0))

        text = token.text.lstrip("fr").strip("'\"")
        return (
            re.sub(r"{(\w+)( *[-+] *[0-9]{1,9}|)}", filled, text) if token.text[0] == "f" else text
        )

    def dictionary_key(self, items: Sequence[Piece]) -> str | int:
        if len(items) > 1:
            raise self.refuse(items[1], "A dictionary's key is one word, or one whole number.")
        value = items[0].value
        return value if isinstance(value, str) else self.whole(items[0], "A dictionary's key")

    def entry(self, base: Piece, items: Sequence[Piece]) -> Piece:
        """Of a dictionary."""
        if (key := self.dictionary_key(items)) not in base.value:
            offer = suggest(str(key), map(str, base.value)) if base.value else "It is empty."
            raise self.refuse(items[0], f"{self.typed(base)} has no key {key!r:.40}. {offer}")
        return base.holding(base.value[key])

    def plain(self, parts: Iterable[Any]) -> list[Piece]:
        """The items between brackets, where none may be named or be a slice."""
        pieces = spread(parts)
        for piece in pieces:
            if isinstance(piece, Keyword):
                raise self.refuse(piece.name, "Only a call takes name=value. Compare with ==.")
            if isinstance(piece.value, slice):
                raise self.refuse(piece, advice.COLON)
        return pieces

    def series(self, *parts: Any) -> Piece:
        """`a, b` with no brackets around it."""
        pieces = self.plain(parts)
        return Piece(tuple(piece.value for piece in pieces), parts[0].start, parts[-1].end)

    def bracket(self, opener: Token, *parts: Any) -> Piece:
        pieces, end = self.plain(parts), parts[-1].end
        if opener.text == "{" and all(isinstance(piece.value, Pair) for piece in pieces):
            pairs = {piece.value.key: piece.value.value for piece in pieces}
            return Piece(pairs, opener.start, end, closed=True)
        if len(parts) == 2 and isinstance(inside := parts[0], Piece):
            square = opener.text == "["
            # A comprehension is the list itself. A list that was typed out is its first row.
            holds_list = square and isinstance(inside.value, list) and inside.closed
            value = [inside.value] if holds_list else inside.value
            lone = inside if square and not isinstance(inside.value, list) else None
            return Piece(value, opener.start, end, closed=True, lone=lone)
        in_a_call = opener.text == "(" and self.text[: opener.start].rstrip().endswith("(")
        if not pieces and opener.text != "[" and not in_a_call:  # there it is a shape
            raise FormulaError(advice.EMPTY, self.text, opener.start, end)
        values = [piece.listed.value for piece in pieces]
        if opener.text == "[":
            return Piece(values, opener.start, end, closed=True)
        return Piece(tuple(values), opener.start, end, closed=True)

    def keyword(self, name: Token, _: Token, value: Piece) -> Keyword:
        return Keyword(name, value)

    def starred(self, star: Token, value: Piece) -> Several:
        if star.text != "*":
            raise self.refuse(star, f"A value is missing before {star.text}. Add one.")
        return Several([value.holding(item) for item in self.items(value)])

    def span(self, *parts: Token | Piece) -> Piece:
        key, value = parts[0], parts[-1]
        if isinstance(key, Piece) and isinstance(value, Piece) and len(parts) == 3 and (
            isinstance(key.value, str) or self.bracket_around(key) == "{"
        ):  # fmt: skip
            return Piece(Pair(self.dictionary_key([key]), value.listed.value), key.start, value.end)
        bounds: list[int | None] = [None]
        for part in parts:
            if isinstance(part, Token):
                bounds.append(None)
            elif part.value is not None:
                bounds[-1] = self.whole(part, "A bound of a slice")
        self.decisive += bounds
        found = Piece(slice(*bounds), parts[0].start, parts[-1].end)
        if found.value.step == 0:
            raise self.refuse(found, "The step of a slice cannot be 0.")
        return found

    def bracket_around(self, piece: Piece) -> str:
        depth, before = 0, bisect_left(self.body, piece.start, key=attrgetter("start"))
        for token in map(self.body.__getitem__, reversed(range(before))):
            if (depth := depth + (token.text in ("(", "[", "{")) - (token.kind == "CLOSE")) > 0:
                return token.text
        return ""

    def key(self, parts: Sequence[Any]) -> list[Piece]:
        """The items in an array's square brackets."""
        items = spread(parts)
        if not items or any(isinstance(item, Keyword) for item in items):
            raise self.refuse(
                parts[-1], "Square brackets after an array hold positions, as in x[0]."
            )
        if len(parts) == 2 and isinstance(items[0].value, tuple) and items[0].value:
            return list(map(items[0].holding, items[0].value))
        return [item.listed for item in items]

    def subscript(self, base: Piece, opener: Token, *parts: Any) -> Piece:
        value = base.value
        if isinstance(value, float) or (isinstance(value, Term) and not value.shape):
            raise IsProduct(opener.start)
        items = self.key(parts)
        if isinstance(value, dict):
            return Piece(self.entry(base, items).value, base.start, parts[-1].end, closed=True)
        if isinstance(value, list | tuple | range) and len(items) == 1:
            if isinstance(at := items[0].value, slice):
                return Piece(value[at], base.start, parts[-1].end, closed=True)
            if value == () and (typed := self.typed(base)).endswith(".shape"):
                raise self.refuse(base, f"{typed} is empty, since one number has no axes.")
            if isinstance(at, float) or isinstance(value, tuple):
                at = indexing.positions(self, items[0], len(value))
                if isinstance(at, int):
                    item = Size(value[at]) if isinstance(value, range) else value[at]
                    return Piece(item, base.start, parts[-1].end, closed=True)
        taken = indexing.take(self, base, items)
        if taken.shape and len(items) == 1 and self.is_list(base):
            self.listed.add(taken.index)
        return Piece(taken, base.start, parts[-1].end, closed=True)

    def attribute(self, base: Piece, word: Token) -> Piece:
        place, name = Piece(None, base.start, word.end, closed=True), word.text
        if isinstance(base.value, Extremes) and name in Extremes._fields:
            return replace(place, value=getattr(base.value, name))
        if name == "dtype":
            return replace(place, value="float64")
        if name not in ("T", "mT", "shape", "size", "ndim", "data"):
            raise advice.no_attribute(self.text, base.start, word)
        x = self.amount(base)
        self.elementwise &= name == "data"
        if name in ("T", "mT"):
            swapped = name == "mT" and len(x.shape) > 1
            return replace(place, value=x.transposed if swapped else transpose(self, base))
        if name == "data":
            return replace(place, value=x.apply("stop_gradient"))
        sizes = {"size": Size(math.prod(x.shape)), "ndim": Size(len(x.shape))}
        return replace(place, value=sizes.get(name, tuple(map(Size, x.shape))))

    def call(self, function: Token, _: Token, *parts: Any) -> Piece:
        value = self.invoke(function, spread(parts), parts[-1].end, method=False)
        return Piece(value, function.start, parts[-1].end, closed=True)

    def method(self, base: Piece, function: Token, _: Token, *parts: Any) -> Piece:
        value = self.invoke(function, [base, *spread(parts)], parts[-1].end, method=True)
        return Piece(value, base.start, parts[-1].end, closed=True)


def spread(parts: Iterable[Any]) -> list[Any]:
    """The items between brackets, without their commas, and with each `*shape` written out."""
    items = (part.pieces if isinstance(part, Several) else [part] for part in parts)
    return [item for some in items for item in some if not isinstance(item, Token)]
