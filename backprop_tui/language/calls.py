"""Calls: which function is meant, which argument is which, and the group that it leaves."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from backprop_tui.autodiff.evaluate import compute
from backprop_tui.autodiff.graph import Node, Term
from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.language import advice
from backprop_tui.language.dialects import KEYWORD_SPELLINGS
from backprop_tui.language.functions import FUNCTIONS
from backprop_tui.language.library import LIBRARY
from backprop_tui.language.names import Names
from backprop_tui.language.new_arrays import param
from backprop_tui.language.randomness import is_generator
from backprop_tui.language.refusal import DEEPEST_CALLS, FormulaError
from backprop_tui.language.scopes import Scopes
from backprop_tui.language.shapes import elementwise, origin
from backprop_tui.language.statements import Statement, statements
from backprop_tui.language.tokens import Token, tokens
from backprop_tui.language.values import Keyword, Piece, Size
from backprop_tui.language.vocabulary import operation
from backprop_tui.text import count

_IGNORED = ("dtype", "device", "generator", "copy")
"""Every number is a float64 on the CPU, and PyTorch's random numbers follow the run's seed."""


class Signature(NamedTuple):
    names: Sequence[str]
    needed: int
    """How many of them have no default."""
    open: bool = False
    """Whether more arguments may follow them."""
    named: Collection[str] = ()
    """Those that can only be given by name."""


def signature(function: Callable[..., Any]) -> Signature:
    """Of one of `functions`, whose first argument is the recorder."""
    code = function.__code__
    names = code.co_varnames[1 : code.co_argcount]
    needed = len(names) - len(function.__defaults__ or ())
    return Signature(names, needed, bool(code.co_flags & 0x04), function.__kwdefaults__ or ())


def bind(wanted: Signature, arguments: Sequence[Any]) -> tuple[list[Piece], dict[str, Piece]]:
    """The arguments in order, and those by name. A TypeError says what the function `takes`."""
    ordered = [argument for argument in arguments if isinstance(argument, Piece)]
    named: dict[str, Piece] = {}
    known = [*wanted.names, *wanted.named]
    for word, piece in (argument for argument in arguments if isinstance(argument, Keyword)):
        name = word.text if word.text in known else KEYWORD_SPELLINGS.get(word.text, word.text)
        if name in named or name in wanted.names[: len(ordered)]:
            raise TypeError(f"takes {name} once, and it is given twice")
        if name in known:
            named[name] = piece
        elif name not in _IGNORED:
            offered = ", ".join(f"{each}=" for each in known[1:])
            raise TypeError(f"takes no {word.text}={f'. It has {offered}' if offered else ''}")
    missing = [name for name in wanted.names[len(ordered) : wanted.needed] if name not in named]
    if missing or (len(ordered) > len(wanted.names) and not wanted.open):
        most = "" if wanted.needed == len(wanted.names) else "at least " if missing else "at most "
        number = count(wanted.needed if missing else len(wanted.names), "argument")
        raise TypeError(f"takes {most}{number}, not {len(ordered) + len(named)}")
    return ordered, named


class Returned(Exception):
    """Carries the value of a `return` out of its blocks."""


@cache
def _library(name: str) -> tuple[Names, Statement]:
    text = f"{LIBRARY[name]}\n{name}()"
    lines = statements(text, tokens(text))
    return Names(text, lines, (), library=True), lines[0]


class Calls(Scopes):
    @contextmanager
    def group(self, name: str) -> Iterator[None]:
        self.groups[name] += 1
        goes_on = name.startswith("for ") and self.draws_before
        self.draws_before.append(self.draws_before[-1] if goes_on else self.draws)
        try:
            with self.builder.group(f"{name}#{self.groups[name]}"):
                yield
        finally:
            self.draws_before.pop()

    def invoke(self, function: Token, arguments: Sequence[Any], end: int, method: bool) -> Any:
        name = function.text
        place = Piece(None, arguments[0].start if method else function.start, end)
        if method and name in ("append", "backward"):
            return self.statement_method(name, arguments, place)
        if method and isinstance(held := arguments[0].value, dict):
            keys, values = list(self.items(arguments[0])), list(held.values())
            views = {"keys": keys, "values": values, "items": list(zip(keys, values, strict=True))}
            if name == "get" and len(pair := self.plain(arguments[1:])) == 2:
                return held.get(self.dictionary_key(pair[:1]), pair[1].value)
            if name not in views or arguments[1:]:
                has = "keys(), values(), items() and get(key, default)"
                raise self.refuse(place, f"A dictionary has {has}.")
            return views[name]
        if method and is_generator(arguments[0].value):
            outer, self.numpy_random = self.numpy_random, arguments[0].value
            try:
                return self.invoke(function, arguments[1:], end, method=False)
            finally:
                self.numpy_random = outer
        words = {each.name.text for each in arguments if isinstance(each, Keyword)}
        torch = words & {"dim", "keepdim"} or (method and self.names.torch and "axis" not in words)
        own = not method and self.names is self.own and name in self.own.functions
        if own and name not in self.functions:
            raise self.refuse(function, f"{name} is called before its def. Move that up.")
        dialect = "torch" if torch else "method" if method else ""
        meant = name if own else operation(name, dialect) or (method and operation(name, "torch"))
        if not meant:
            raise advice.no_method(self.text, function)
        if name == meant == "sum" and not own and len(arguments) == 1 and self.names.whole_file:
            meant = "_python_sum"
        if trained := [
            a for a in arguments if isinstance(a, Keyword) and a.name.text == "requires_grad"
        ]:
            made = self.invoke(function, [a for a in arguments if a is not trained[0]], end, method)
            return (
                param(self, place.holding(made))
                if trained[0].piece.value and meant != "param"
                else made
            )
        if own or meant in LIBRARY:
            names, definition = (self.own, self.functions[name]) if own else _library(meant)
            listed = [token.text for token in definition.arguments]
            wanted = Signature(listed, len(listed) - len(definition.otherwise))
        elif meant in FUNCTIONS:
            wanted = signature(FUNCTIONS[meant])
        else:
            wanted = Signature("xy"[: len(OPERATIONS[meant].local)], len(OPERATIONS[meant].local))
        try:
            ordered, named = bind(wanted, arguments)
            if not own and meant in FUNCTIONS:
                return self.of_type(FUNCTIONS[meant](self, *ordered, **named), arguments)
        except TypeError as error:
            if not str(error).startswith("takes"):
                raise
            typed = [self.typed(each) for each in arguments if isinstance(each, Piece)]
            inside = [token for token in self.body if function.start <= token.start < end]
            raise advice.wrong_count(self.text, inside, typed, str(error)) from None
        given = dict(zip(wanted.names, ordered, strict=False)) | named
        if own or meant in LIBRARY:
            return self.run(name.rpartition(".")[2], names, definition, given, place)
        pieces = [given[each] for each in wanted.names]
        if all(type(piece.value) is Size for piece in pieces):
            with np.errstate(all="ignore"):
                return Size(compute(Node(meant), [piece.value for piece in pieces]))
        return elementwise(self, meant, [(piece, self.amount(piece)) for piece in pieces])

    def of_type(self, made: Any, arguments: Sequence[Any]) -> Any:
        """`dtype=int` would cut fractions off, so it is taken only where there are none."""
        for word, kind in (each for each in arguments if isinstance(each, Keyword)):
            whole = word.text == "dtype" and str(kind.value).startswith(("int", "long"))
            if whole and np.any(self.known(kind.holding(made), "An array of whole numbers") % 1):
                raise self.refuse(kind, "Every number is a float64, so remove this conversion.")
            if word.text == "dtype" and kind.value == "bool":
                made = self.condition(kind.holding(made), strict=False)
        return made

    def statement_method(self, name: str, arguments: Sequence[Any], place: Piece) -> None:
        base = arguments[0]
        if name == "backward" and len(arguments) == 1:
            if "for " in self.builder.path:
                fix = "Keep the forward pass that is inside it: the steps are taken for you."
                raise self.refuse(place, f"This loop trains. {fix}")
            self.loss = base
        elif name == "append" and len(arguments) == 2 and isinstance(base.value, list):
            base.value.append(self.plain(arguments[1:])[0].value)
        else:
            example = "loss.backward()" if name == "backward" else "a list: states.append(h)"
            raise self.refuse(place, f"{name} is used as in {example}.")

    def run(
        self, name: str, names: Names, definition: Statement, given: dict[str, Piece], place: Piece
    ) -> Any:
        """A call of a function that is written in the language. Its nodes are one group."""
        key = definition.targets[0].text
        if names is self.own and key in self.calling:
            raise self.refuse(place, f"{name} calls itself. Write a loop over a range instead.")
        if len(self.calling) >= DEEPEST_CALLS:
            raise self.refuse(place, f"Calls nest past the limit of {DEEPEST_CALLS} deep.")
        scope = {k: Size(x.value) if type(x.value) is float else x.value for k, x in given.items()}
        outer, first = self.names, len(self.builder.nodes)
        entering = outer is self.own and names is not self.own
        self.names, self.text = names, names.text
        self.scopes.append(scope)
        self.calling.append(key if names is self.own else "")
        try:
            with self.group(name) if outer is self.own or key[0] != "_" else nullcontext():
                for default in definition.otherwise:
                    if (argument := default.targets[0].text) not in scope:
                        value = self.expression(default.body).value
                        scope[argument] = Size(value) if type(value) is float else value
                self.block(definition.block)
        except Returned as returned:
            return returned.args[0]
        except FormulaError as error:
            if not entering:
                raise
            self.text = outer.text
            arrays = [x for x in given.values() if isinstance(x.value, Term)]
            origins = [origin(self, x, x.value) for x in arrays]
            message = " ".join([f"In {name}: {error.message}", *origins])
            raise type(error)(message, outer.text, place.start, place.end) from None
        finally:
            self.names, self.text = outer, outer.text
            self.spared += (len(self.builder.nodes) - first) * entering
            self.scopes.pop()
            self.calling.pop()
        raise self.refuse(place, f"{name} ends without a return. Add one.")
