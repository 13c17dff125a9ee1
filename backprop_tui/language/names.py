"""What each word of a formula is: a value, a function, a keyword, or a mistake."""

import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from types import MappingProxyType

from backprop_tui.language.conventions import AS_STORED
from backprop_tui.language.dialects import LIBRARIES
from backprop_tui.language.grammar import Item, postfix
from backprop_tui.language.misspellings import mistake, no_entries
from backprop_tui.language.neighbors import (
    FOREIGN_OPERATORS,
    by_position,
    is_called,
    is_class,
    is_constraint,
    is_infix,
    is_key,
    is_subscript,
    opens,
)
from backprop_tui.language.statements import Statement, every
from backprop_tui.language.tokens import Token, spelled
from backprop_tui.language.vocabulary import RESERVED, operation
from backprop_tui.waiting import go_on

CONSTANTS = MappingProxyType({"e": math.e, "pi": math.pi})
KEYWORDS = frozenset({"if", "else", "and", "or", "not"})
_LITERALS = frozenset({"True", "False", "None"})
_OF_LIBRARIES = frozenset(
    {"inf", "newaxis", "float", "float32", "float64", "double", "long", "int32", "int64"}
)


def _constant(name: str) -> str | None:
    """The constant that a name like `np.pi` stands for."""
    library, _, word = name.rpartition(".")
    return word.lower() if library and word.lower() in CONSTANTS else None


class Names:
    """The words of one program, sorted by how it uses them."""

    def __init__(
        self,
        text: str,
        statements: Sequence[Statement],
        given: Collection[str] | None,
        library: bool = False,
    ) -> None:
        self.text, self.statements, self.given, self.library = text, statements, given, library
        lines = list(every(statements))
        self.functions = {s.targets[0].text for s in lines if s.kind == "def"}
        self.arguments = {t.text for s in lines if s.kind == "plain" for t in s.arguments}
        self.declared = {t.text for s in lines for t in (*s.targets, *s.arguments)} - self.functions
        self.torch = False
        """Whether it is written for PyTorch, whose methods differ from NumPy's."""
        self.lists: set[str] = set()
        """The names that are appended to."""
        used: set[str] = set()
        for body in (part for s in lines for part in (s.body, s.key)):
            kinds = by_position(body)
            for at, token in enumerate(body):
                if kinds.get(at) == "TARGET":
                    self.declared.add(token.text)
                elif kinds.get(at) == "METHOD" and token.text == "append":
                    self.lists.add(body[at - 2].text)
                elif token.kind == "NAME" and at not in kinds and "." in token.text:
                    self.torch |= LIBRARIES[token.text.rpartition(".")[0]] == "torch"
                elif token.kind == "NAME" and at not in kinds and not is_called(body, at):
                    used.add(token.text)
        self.valued = self.declared | set(given or ())
        self.values = self.declared | set(filter(self.may_be_value, used))
        self._parsed: dict[tuple[int, frozenset[int]], tuple[list[Token], list[Item]]] = {}

    @cached_property
    def python(self) -> bool:
        """Whether it would run as Python with a library, so that lists are Python's."""
        code = re.sub(r'#.*|(?s:""".*?""")', "", self.text)
        return (
            "^" not in code
            and not self.text.endswith(AS_STORED)
            and bool(re.search(r"\b(np|numpy|torch)\.\w|\bimport |\bprint\(", code))
        )

    @cached_property
    def whole_file(self) -> bool:
        """Whether it also has its imports, so that a bare `sum` is Python's."""
        imports = re.search(r"^import (numpy|torch)\b", self.text, re.M)
        return self.python and bool(imports) and not re.search(r"import +\*", self.text)

    @cached_property
    def drops(self) -> bool:
        """Whether it may call `dropout`."""
        words = {token.text for line in every(self.statements) for token in line.body}
        return any("dropout" in word.lower() for word in words)

    @cached_property
    def computed_with(self) -> set[str]:
        """The words that are read anywhere but in the condition of an `if`."""
        lines = (line for line in every(self.statements) if line.kind != "if")
        return {token.text for line in lines for token in (*line.key, *line.body)}

    @cached_property
    def itemized(self) -> set[str]:
        """The names that are indexed, counted with `len`, or gone over by a `for`."""
        found = set[str]()
        for line in every(self.statements):
            words = [token.text for token in (*line.key, *line.body)]
            start = 0 if line.kind == "for" else words.index("in") if "in" in words else len(words)
            found.update(words[start:])
            found.update(a for a, b in pairwise(words) if b == "[")
            found.update(c for a, c in zip(words, words[2:], strict=False) if a == "len")
        return found

    def is_keyword(self, name: str) -> bool:
        return name in {"if", "else"} or (name in KEYWORDS and name not in self.valued)

    def may_be_value(self, name: str) -> bool:
        if self.is_keyword(name) or "." in name or name in self.functions:
            return False
        return name in self.valued or not (name.lower() in RESERVED or name in _LITERALS)

    @cached_property
    def free_tokens(self) -> list[Token]:
        """Each use of a value's name that no assignment comes before."""
        outside = {t.text for s in self.statements if s.kind != "def" for t in _assigned(s)}
        return list(self._free(self.statements, set(), outside))

    def _free(
        self, block: Sequence[Statement], known: set[str], outside: set[str]
    ) -> Iterator[Token]:
        for line in block:
            kinds = by_position(body := [*line.key, *line.body])
            used = list(line.targets if line.assign and line.assign.text != "=" else ())
            own = {body[at].text for at, kind in kinds.items() if kind == "TARGET"}
            for at, token in enumerate(body if line.kind != "def" else ()):
                if token.kind == "NAME" and at not in kinds and self.kind(body, at) == "NAME":
                    used += [token] if token.text not in own and "." not in token.text else []
            yield from (token for token in used if token.text not in known)
            if line.kind == "def":  # it runs later, when the program's names have their values
                inside = outside | {token.text for token in line.arguments}
                yield from self._free([*line.otherwise, *line.block], inside, outside)
            else:
                known.update(token.text for token in line.targets)
                yield from self._free([*line.block, *line.otherwise], known, outside)

    def kind(self, body: Sequence[Token], at: int) -> str | None:
        """What the grammar should take the word at `at` for. None if it is a mistake."""
        name = body[at].text
        if self.is_keyword(name):
            return name.upper()
        if name in self.valued and name in self.values and not opens(body, at):
            return "NAME"
        library, _, word = name.rpartition(".")
        if _constant(name):
            return "NAME"
        a_type = name in ("float", "int", "bool") and spelled(body[max(0, at - 2) : at]) in (
            "dtype=",
            "astype(",
        )
        literal = name in _LITERALS or a_type or (library and word in _OF_LIBRARIES)
        if literal and name not in self.valued and not opens(body, at):
            return "WORD"
        if name not in self.valued and (
            is_constraint(body, at) or (name in FOREIGN_OPERATORS and is_infix(body, at))
        ):
            return None
        if not is_called(body, at):
            return "NAME" if self.may_be_value(name) else None
        if name in self.functions:
            return "FUNCTION"
        if is_subscript(body, at) or is_class(name):
            return None
        # A word that is as good a name as a function's is the name, if it is also an input.
        an_input = name in (self.given or ()) or (name in self.values and name not in self.declared)
        hidden = name[0] == "_" and not self.library
        if operation(name) and not hidden and (name.lower() in RESERVED or not an_input):
            return "FUNCTION"
        return "NAME" if name in self.values or name == "pi" else None

    def products(self, body: Sequence[Token], is_scalar: Callable[[str], bool]) -> Iterator[int]:
        """Where a square bracket follows the name of one number, and so multiplies it."""
        for before, name, opener in zip([body[0], *body], body, body[1:], strict=False):
            named = opener.text == "[" and name.kind == "NAME" and before.kind != "DOT"
            if named and name.text not in self.declared - set(self.given or ()):
                yield from [opener.start] if is_scalar(name.text) else []

    def parsed(
        self, body: Sequence[Token], products: frozenset[int]
    ) -> tuple[list[Token], list[Item]]:
        """The tokens by their kind, and the syntax tree. Kept, as a loop reads a line often."""
        key = id(body), products
        if key not in self._parsed:
            found = list(self._classified(body, products))
            self._parsed[key] = found, postfix(self.text, found)
        return self._parsed[key]

    def _classified(self, body: Sequence[Token], products: Collection[int]) -> Iterator[Token]:
        kinds, last = by_position(body), ""
        for at, token in enumerate(body):
            if at % 1024 == 1023:
                go_on()
            kind = kinds.get(at, token.kind)
            if kind == "NAME" and (kind := self.kind(body, at) or "") == "":
                raise mistake(self, body, at)
            if token.text == "[" and last in ("NAME", "CLOSE", "ATTRIBUTE"):
                if token.start not in products:
                    kind = "INDEX"
                elif is_key(body, at, after_name=last == "NAME"):
                    raise no_entries(self.text, body, at)
            if kind in ("ATTRIBUTE", "METHOD"):
                token = token._replace(start=body[at - 1].start)
            if kind:
                yield token if kind == token.kind else token._replace(kind=kind)
                last = kind

    def only_appends(self, block: Sequence[Statement], name: str) -> bool:
        """Whether `block` does nothing with the list `name` but append to it."""
        lines = ([t.text for t in (*s.targets, *s.key, *s.body)] for s in every(block))
        return all(name not in words[words[:3] == [name, ".", "append"] :] for words in lines)


def constant(name: str) -> tuple[str, float]:
    """The plain name and the value of `e`, `pi`, `np.pi` and the like."""
    plain = _constant(name) or name
    return plain, CONSTANTS[plain]


def _assigned(line: Statement) -> Iterator[Token]:
    plain = (s for s in every([line]) if not s.key and (not s.assign or s.assign.text == "="))
    return (token for s in plain for token in s.targets)
