"""What each name stands for, at the point that the reading of a program has reached."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from backprop_tui.autodiff.graph import Shape, Term
from backprop_tui.language.expressions import Expressions, IsProduct
from backprop_tui.language.grammar import Comprehension
from backprop_tui.language.misspellings import check_input
from backprop_tui.language.names import CONSTANTS, Names, constant
from backprop_tui.language.program import Line
from backprop_tui.language.statements import Statement
from backprop_tui.language.tokens import Token
from backprop_tui.language.values import Piece
from backprop_tui.text import count


class Stale(NamedTuple):
    """In place of a view of an array whose entries were then assigned, or the other way round."""

    other: str


class Scopes(Expressions):
    def __init__(
        self,
        names: Names,
        shapes: Mapping[str, Shape],
        written: Collection[str],
        by_rows: bool,
        **settings: Any,
    ) -> None:
        """`written` are the keys whose plain numbers are to be parameters."""
        super().__init__(names.text, **settings)
        self.own = self.names = names
        self.shapes, self.written, self.by_rows = shapes, set(written), by_rows
        self.scopes: list[dict[str, Any]] = [{}]
        """The program's names, then those of each call that is under way."""
        self.inputs: dict[str, Term] = {}
        self.constants: dict[str, Term] = {}
        self.functions: dict[str, Statement] = {}
        self.calling: list[str] = []
        self.groups: Counter[str] = Counter()
        self.lines: dict[Line, None] = {}
        self.loss: Piece | None = None
        self.stated: list[int] = []
        self.unread: set[str] = set()
        self.draws_before: list[int] = []
        """How many random arrays there were when each call under way began, or else the loop."""

    @abstractmethod
    def block(self, lines: Sequence[Statement]) -> Piece | None:
        """The value of the last statement that has one."""

    def unpack(self, targets: Sequence[Token], result: Piece) -> None:
        items = self.items(result) if len(targets) > 1 else [result.value]
        if len(items) != len(targets):
            given = count(len(items), "value")
            if not items and (typed := self.typed(result)).endswith(".shape"):
                self.elementwise, name = False, typed.removesuffix(".shape")
                lengths = ", ".join("3" * len(targets))
                advice = f"Give it an array first, as in {name} = randn({lengths})."
                raise self.refuse(result, f"{name} is one number, so it has no axes. {advice}")
            raise self.refuse(
                result, f"{len(targets)} names are assigned {given}. Make them match."
            )
        for target, item in zip(targets, items, strict=True):
            if isinstance(item, Term) and item.index in self.starts:
                self.wishes.setdefault(item.index, target.text)
            elif isinstance(item, Term) and not item.node.name:
                item.named(target.text)
            self.scopes[-1][target.text] = item

    def state(self) -> tuple[int, ...]:
        made = self.starts, self.masks, self.statistics, self.inputs
        return len(self.builder.nodes), self.draws, *map(len, made)

    def restore(self, state: tuple[int, ...]) -> None:
        """Take back all that was recorded since `state`."""
        first, self.draws, _, masks, statistics, _ = state
        del self.builder.nodes[first:]
        del self.masks[masks:], self.statistics[statistics:]
        self.starts = {i: start for i, start in self.starts.items() if i < first}
        self.wishes = {i: wish for i, wish in self.wishes.items() if i < first}
        for name in [name for name, x in self.inputs.items() if x.index >= first]:
            self.scopes[0].pop(name, None)
            del self.inputs[name]
        self.forget(first)

    def forget(self, first: int) -> None:
        self.constants = {name: x for name, x in self.constants.items() if x.index < first}
        self.stated = [i for i in self.stated if i < first]
        super().forget(first)

    def expression(self, body: Sequence[Token], key: bool = False) -> Piece:
        """With `key`, the body is `x[…]`, and the value is `x` and what the brackets hold."""
        outer, products = self.body, set(self.names.products(body, self.is_scalar))
        state = self.state()
        try:
            for attempt in range(len(body)):
                self.body, items = self.names.parsed(body, frozenset(products))
                try:
                    last: Any = items[-1]
                    return self.evaluated([*items[:-1], ("parts", last[1])] if key else items)
                except IsProduct as found:
                    self.restore(state)
                    products.add(found.args[0])
                    if attempt > 8:  # a long formula of single numbers
                        products.update(token.start for token in body)
            raise AssertionError
        finally:
            self.body = outer or self.body

    def parts(self, base: Piece, opener: Token, *parts: Any) -> Piece:
        return base.holding((base, parts))

    def lookup(self, name: str) -> Any:
        """The value of a name that has one; else the reader itself, as None is a value too."""
        value = self.scopes[-1].get(name, self)
        if value is self and self.names is self.own:
            return self.scopes[0].get(name, self.inputs.get(name, self))
        return value

    def is_scalar(self, name: str) -> bool:
        value = self.lookup(name)
        if value is self:
            return not self.shapes.get(name)
        return isinstance(value, float) or (isinstance(value, Term) and not value.shape)

    def name(self, token: Token) -> Piece:
        name, value = token.text, self.lookup(token.text)
        if isinstance(value, Stale):
            raise self.refuse(token, (
                f"{name} shares its entries with {value.other}, which has changed since. "
                "Take a .copy() where one is made from the other."
            ))  # fmt: skip
        if value is self:
            has_value = name in self.own.arguments or name in (self.own.given or ())
            if "." in name or (name in CONSTANTS and not has_value):
                name, number = constant(name)
                if name not in self.constants:
                    self.constants[name] = self.builder.constant(number).named(name)
                return Piece(self.constants[name], token.start, token.end)
            check_input(self.own, token, before_power=self.text.startswith(("^", "**"), token.end))
            path, self.builder.path = self.builder.path, ""
            value = self.inputs[name] = self.builder.input(name, self.shapes.get(name, ()))
            self.builder.path = path
        if value is self.inputs.get(name):
            self.scopes[0].setdefault(name, value)
        return Piece(value, token.start, token.end)

    def comprehension(self, parts: Comprehension) -> Piece:
        over, scope, found = self.evaluated(parts.over), self.scopes[-1], []
        hidden = {
            target.text: scope[target.text] for target in parts.targets if target.text in scope
        }
        for item in self.items(over):
            self.unpack(parts.targets, over.holding(item))
            found.append(self.evaluated(parts.item).listed.value)
        for target in parts.targets:
            scope.pop(target.text, None)
        scope |= hidden
        return Piece(found, parts.start, over.end)
