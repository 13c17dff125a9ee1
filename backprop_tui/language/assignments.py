"""A reader that records each assignment and each call, and goes on past a faulty gradient."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Node, Term, Value
from backprop_tui.autodiff.operations import is_truth
from backprop_tui.language.backward import read_by, within_function
from backprop_tui.language.calls import Returned
from backprop_tui.language.gradient_names import LOSSES, AnyName, is_gradient, is_marked, subject
from backprop_tui.language.names import Names
from backprop_tui.language.parse import check_layout
from backprop_tui.language.reader import Reader
from backprop_tui.language.refusal import FormulaError
from backprop_tui.language.statements import Statement, every
from backprop_tui.language.tokens import Token, spelled
from backprop_tui.language.values import Piece, Unjoined

RETURNED = "return value"
"""The name under which what a `return` gives is recorded."""
_INTEGERS = re.compile(
    r"(np|numpy)\.(array\([-\d\s,\[\]]+|\w+\(.*dtype *= *(np\.)?int\d*)\)", re.DOTALL
)
_MOST_ENTRIES = 64
"""Of a list or a dictionary, so many of the last are looked at after each statement."""


class Assignment(NamedTuple):
    name: str
    """In the third call of one of the program's functions, `dx` is `3/dx`. An entry of a
    dictionary goes by its key, and one of a list is `hs[2]`."""
    line: Statement
    node: int | None
    """None if the line, or one that it needs, could not be read."""
    first: int
    """The first node that the line made."""
    reads: tuple[int, ...]
    """The earlier assignments whose values it uses."""
    error: FormulaError | None = None
    taken: tuple[tuple[int, bool], ...] = ()
    """As in `Branches`. Under such an `if`, `node` is what the name holds after it."""

    def is_taken(self, values: Sequence[Value]) -> bool:
        """Whether its branch is, where the nodes have these values."""
        return all(np.any(values[i] == holds) for i, holds in self.taken)


class Box(NamedTuple):
    """A call of a function of the library."""

    function: str
    arguments: Mapping[str, Any]
    """Terms, and plain settings."""
    first: int


class Recording(Reader):
    def __init__(self, *given: Any, **settings: Any) -> None:
        super().__init__(*given, **settings, dropping=False)
        self.in_backward = False
        self.assignments: list[Assignment] = []
        self.latest: dict[str, int] = {}
        self.holders: dict[int, int] = {}
        """For a node, the latest assignment of it."""
        self.returns: dict[int, int] = {}
        """For a node, the latest `return` of it."""
        self.arguments: dict[str, int] = {}
        self.slopes: set[str] = set()
        self.measures: dict[str, tuple[int, dict[str, Any]]] = {}
        """Each call that works out a loss and gradients: which function, and on what."""
        functions = (s for s in every(self.own.statements) if s.kind == "def")
        self.graders = {id(s) for s in functions if within_function([s])}
        """The functions of those calls."""
        self.within: dict[str, str] = {}
        """The call that each call is made in."""
        self.calls, self.prefix = 0, ""
        self.boxes: dict[int, Box] = {}
        self.choices: dict[int, Statement] = {}
        """Each `if` on a value, by the node of its condition."""
        self.integers: set[int] = set()
        """The arrays that NumPy would hold as whole numbers."""
        self.cuts: dict[int, Piece] = {}
        """Those whose entries were assigned, each with the name that was typed."""
        changing = (s for s in every(self.own.statements) if s.assign)
        self.changed = {
            s.targets[0].text for s in changing if s.key or (s.assign and s.assign.text != "=")
        }

    def rolled(self, line: Statement, counts: range) -> None:
        return None

    def assigned(self, target: Token, result: Piece, first: int, holder: str = "") -> Term:
        name, term = target.text, result.value
        if term.index < first and not (self.calling or self.in_backward or is_truth(term.node)):
            # After `b = a`, each has a gradient of its own, unless they change together.
            shared = term.shape and self.changed & {name, term.node.name}
            result = result if shared else result.holding(term.apply("copy"))
        made = super().assigned(target, result, first, holder)
        self.integers |= {made.index} if term.index in self.integers else set()
        return made

    def run(
        self, name: str, names: Names, definition: Statement, given: dict[str, Piece], place: Piece
    ) -> Any:
        first, outer = len(self.builder.nodes), self.prefix
        if names is self.own:
            self.calls += 1
            self.prefix = f"{self.calls}/"
            self.within[self.prefix] = outer
            terms = {k: x.value.index for k, x in given.items() if isinstance(x.value, Term)}
            self.arguments |= {self.prefix + k: i for k, i in terms.items()}
            if id(definition) in self.graders:
                called = {k: terms.get(k, x.value) for k, x in given.items()}
                self.measures[self.prefix] = (id(definition), called)
            elif len(terms) == len(given) == 1:
                self.slopes.add(self.prefix)
        try:
            result = super().run(name, names, definition, given, place)
        finally:
            self.prefix = outer
        if names is not self.own and isinstance(result, Term) and result.index >= first:
            function, arguments = definition.targets[0].text, {k: x.value for k, x in given.items()}
            if function[0] != "_":
                self.boxes[result.index] = Box(function, arguments, first)
        return result

    def set_aside(self, forward: Collection[int]) -> None:
        """The gradients in a call at another point, as for a check or a validation set, are not
        those of the loss, which is computed from the nodes `forward`."""
        names = (x.name.rpartition("/") for x in self.assignments if x.node in forward)
        losses = {f"{call}/" for call, _, name in names if name in (*LOSSES, "J")}
        used = [self.measures[call] for call in losses & self.measures.keys()]
        others = set[str]()
        for call, outer in self.within.items():
            made = self.measures.get(call)
            again = made and made not in used and any(made[0] == x[0] for x in used)
            others |= {call} if again or outer in others else set()
        for k, each in enumerate(self.assignments):
            if (call := "".join(each.name.rpartition("/")[:2])) in others:
                self.assignments[k] = each._replace(name=call + RETURNED)

    def forget(self, first: int) -> None:
        while (
            self.assignments and "/" in (last := self.assignments[-1]).name and last.first >= first
        ):
            self.assignments.pop()
        kept = len(self.assignments)
        self.holders = {i: k for i, k in self.holders.items() if k < kept}
        self.returns = {i: k for i, k in self.returns.items() if k < kept}
        self.latest = {name: k for name, k in self.latest.items() if k < kept}
        self.arguments = {name: i for name, i in self.arguments.items() if i < first}
        self.boxes = {i: box for i, box in self.boxes.items() if i < first}
        self.choices = {i: line for i, line in self.choices.items() if i < first}
        self.integers = {i for i in self.integers if i < first}
        self.cuts = {i: name for i, name in self.cuts.items() if i < first}
        super().forget(first)

    def do_return(self, line: Statement) -> Piece:
        if self.in_backward and not self.calling:
            return Piece(None, 0, 0)
        first, before = len(self.builder.nodes), line.body[0].start
        try:
            return super().do_return(line)
        except Returned as returned:
            if self.names is not self.own or not self.text[:before].rstrip().endswith("return"):
                raise
            raise Returned(self.returned(returned.args[0], line, first)) from None

    def returned(self, value: Any, line: Statement, first: int) -> Any:
        """A slip may lie in a `return`, so what it gives is recorded as a helper would be."""
        if type(value) is tuple:
            return tuple(self.returned(item, line, first) for item in value)
        if type(value) is float and self.taken:
            value = self.builder.constant(value)
        if isinstance(value, Term):
            reads, name = (
                tuple(sorted(self.held(value.index, first, set()))),
                self.prefix + RETURNED,
            )
            self.returns[value.index] = len(self.assignments)
            self.assignments.append(
                Assignment(name, line, value.index, first, reads, None, self.taken)
            )
        return value

    def invoke(self, function: Token, arguments: Sequence[Any], end: int, method: bool) -> Any:
        made = super().invoke(function, arguments, end, method)
        given = getattr(arguments[0], "value", None) if arguments else None
        alike = function.text.endswith(("_like", "copy")) and len(arguments) == 1
        alike = (
            alike and type(given) is Term and (given.index in self.integers or is_truth(given.node))
        )
        if isinstance(made, Term) and (
            alike or _INTEGERS.fullmatch(self.text, function.start, end)
        ):
            self.integers.add(made.index)
        return made

    def with_entries(self, base: Piece, *given: Any) -> Piece:
        result = super().with_entries(base, *given)
        if self.amount(base).index in self.integers:
            self.integers.add(result.value.index)
            self.cuts[result.value.index] = base
        return result

    def do_plain(self, line: Statement) -> Piece | None:
        kinds = {token.kind for token in line.body} - {"OPEN", "CLOSE", "STRING", "COLON"}
        if self.in_backward and not (self.calling or line.targets) and kinds <= {"NAME", "COMMA"}:
            return None  # what a function returns
        targets = line.targets if line.assign else line.body[: line.appends]
        if self.names is not self.own or not targets:
            return super().do_plain(line)
        first, name, scope = len(self.builder.nodes), targets[0].text, self.scopes[-1]
        sign, begun = line.assign.text if line.assign else "", len(self.assignments)
        adds = sign != "=" or line.key
        used = read_by(line) | ({name} if adds else set())
        used = {
            each
            if each not in scope and self.prefix + each not in self.latest
            else self.prefix + each
            for each in used
        }
        reads = {self.latest[each] for each in used if each in self.latest}
        given = (self.arguments.get(each, -1) for each in used - self.latest.keys())
        reads |= {self.holders[i] for i in given if i in self.holders}
        if self.in_backward and sign in ("+=", "-=") and self.lookup(name) is self:
            scope |= {name: 0.0} if subject(name, AnyName()) else {}  # as .grad starts at 0
        result, error = None, None
        readable = all(self.assignments[k].node is not None for k in reads)
        before = dict(scope) if adds else {}
        try:
            if readable:
                check_layout(self.text, [line])
                result = super().do_plain(line)
        except FormulaError as found:
            if not self.in_backward:
                raise
            readable, error = False, found
        reads |= {k for k in range(begun, len(self.assignments)) if self.assignments[k].error}
        aliases = [k for k, x in before.items() if k != name and scope.get(k, x) is not x]
        for each in (*aliases, *(target.text for target in targets)):
            if readable:
                self.record(each, scope.get(each), line, first, reads)
                continue
            if isinstance(scope.get(each), dict | list):
                each = spelled(line.key) or each
            scope.pop(each, None)
            self.latest[self.prefix + each] = len(self.assignments)
            made = Assignment(self.prefix + each, line, None, first, tuple(sorted(reads)), error)
            self.assignments.append(made)
        return result

    def record(self, name: str, value: Any, line: Statement, first: int, reads: set[int]) -> None:
        if isinstance(value, float) and self.in_backward:
            value = self.builder.constant(value)
        for each, term in _entries(name, value):
            each, earlier = self.prefix + each, self.latest.get(self.prefix + each)
            if (
                term is not value
                and earlier is not None
                and self.assignments[earlier].node == term.index
            ):
                continue
            named = reads if term is value else set()
            own = named | self.held(term.index, first, {self.assignments[k].node for k in named})
            self.latest[each] = self.holders[term.index] = len(self.assignments)
            made = Assignment(each, line, term.index, first, tuple(sorted(own)), None, self.taken)
            self.assignments.append(made)

    def is_settled(self, line: Statement, test: Piece) -> bool:
        if not (settled := super().is_settled(line, test)) and self.names is self.own:
            self.choices[test.value.index] = line
        return settled

    def side(self, test: Piece, holds: bool, *given: Any) -> Any:
        """What one branch assigns, the other does not read."""
        latest = dict(self.latest)
        outcome = super().side(test, holds, *given)
        self.latest = latest
        return outcome

    def both(self, test: Piece, *branches: Any) -> Piece | None:
        begun = len(self.assignments)
        try:
            return super().both(test, *branches)
        finally:
            self.join_records(begun)

    def join_records(self, begun: int) -> None:
        """A gradient under an `if` holds only where that does, so it is judged once joined."""
        since = range(begun, len(self.assignments))
        read = {j for k in since for j in self.assignments[k].reads}
        values = {
            self.prefix + each: term
            for name, value in self.scopes[-1].items()
            for each, term in _entries(name, self.or_zero(value) if _is_gradient(name) else value)
        }
        for k in since:
            each = self.assignments[k]
            name, earlier = each.name, self.latest.get(each.name)
            if earlier is not None and self.assignments[earlier].node is None and earlier >= begun:
                continue
            if each.node is not None and name in values:
                helps = k in read and self.in_backward and not _is_gradient(name.rpartition("/")[2])
                each = each if helps else each._replace(node=values[name].index)
                self.holders[values[name].index] = k
            held = None if earlier is None else self.assignments[earlier].node
            stays = may_be(self.builder.nodes, each.node, held)
            before = [earlier] if earlier is not None and (earlier >= begun or stays) else []
            self.assignments[k] = each._replace(reads=tuple(sorted({*each.reads, *before})))
            self.latest[name] = k

    def or_zero(self, value: Any) -> Any:
        """A gradient that only some branches assign is 0 in the others."""
        if not isinstance(value, Unjoined):
            return value
        sides = [self.or_zero(x) for x in (value.then, value.otherwise)]
        terms = [self.amount(Piece(x, 0, 0)) for x in sides if isinstance(x, Term | float)]
        if len({x.shape for x in terms}) != 1:
            return value
        filled = (x if isinstance(x, Term | float) else 0.0 for x in sides)
        return value.test.apply("where", *(self.amount(Piece(x, 0, 0)) for x in filled))

    def held(self, node: int, first: int, seen: set[int | None]) -> set[int]:
        """The assignments that reach `node` through a call or a container, and not by name."""
        found, waiting = set[int](), [node]
        while waiting:
            k = self.returns.get(i := waiting.pop())
            found |= {k} if k is not None and self.assignments[k].first >= first else set()
            if i not in seen:
                seen.add(i)
                if i in self.holders:
                    found.add(self.holders[i])
                elif i >= first:
                    waiting += self.builder.nodes[i].operands
        return found


def may_be(nodes: Sequence[Node], node: int | None, earlier: int | None) -> bool:
    """Whether a joined value is the earlier one in some branch."""
    if node is None or earlier is None:
        return False
    found, waiting = {node}, [node]
    while waiting:
        if (i := waiting.pop()) > earlier and nodes[i].op == "where":
            waiting += (new := set(nodes[i].operands[1:]) - found)
            found |= new
    return earlier in found


def _is_gradient(name: str) -> bool:
    return is_gradient(name, AnyName())


def _entries(name: str, value: Any) -> Iterator[tuple[str, Term]]:
    """A value by its name; or what a list or a dictionary holds, by a name for each."""
    if isinstance(value, Term):
        yield name, value
    if not isinstance(value, dict | list):
        return
    keys = list(value) if isinstance(value, dict) else range(len(value))
    for key in keys[-_MOST_ENTRIES:]:
        if isinstance(term := value[key], Term):
            if not (isinstance(key, str) and key.isidentifier()):
                yield f"{name}[{key}]".replace("/", ""), term
            else:
                plain = not (is_marked(name) or name[0] == "d") or subject(key, AnyName())
                yield key if plain else f"{key}_grad", term
