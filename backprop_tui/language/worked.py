"""A program read together with its backward pass, with a record of every assignment."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Graph, Term, Value
from backprop_tui.autodiff.operations import is_truth
from backprop_tui.language.backward import Split, forward_part, read_by, split, within_function
from backprop_tui.language.conventions import is_count
from backprop_tui.language.gradient_names import AnyName, is_marked, subject
from backprop_tui.language.names import Names
from backprop_tui.language.parse import check_layout, check_length
from backprop_tui.language.reader import Reader
from backprop_tui.language.refusal import FormulaError
from backprop_tui.language.statements import Statement, every, statements
from backprop_tui.language.tokens import Token, tokens
from backprop_tui.language.values import Piece
from backprop_tui.text import dimensions

_MOST_ENTRIES = 64
"""Of a list or a dictionary, so many of the last are looked at after each statement."""


@dataclass(frozen=True, eq=False)
class Point:
    """A value for each input of a program, and what each is to it."""

    values: Mapping[str, Value]
    declared: frozenset[str] = frozenset()
    """The parameters that the text itself makes."""
    written: frozenset[str] = frozenset()
    """As in `Program`."""
    counted: frozenset[str] = frozenset()
    """Sizes and positions."""
    fixed: frozenset[str] = frozenset()
    columns: frozenset[str] = frozenset()
    seed: int = 0


def bare(name: str) -> str:
    """A name without the number of the call that it belongs to."""
    return name.rpartition("/")[2]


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


class Box(NamedTuple):
    """A call of a function of the library."""

    function: str
    arguments: Mapping[str, Any]
    """Terms, and plain settings."""
    first: int


@dataclass(frozen=True, eq=False)
class Worked:
    names: Names
    graph: Graph
    """Both passes, with every loop written out. Its output is the loss."""
    loss: str
    """Its name, if it has one."""
    assignments: Sequence[Assignment]
    length: int
    """How many of them come before the backward pass."""
    scope: Mapping[str, int]
    """The node that each name stands for after the forward pass."""
    boxes: Mapping[int, Box]
    """By the node of the result."""
    elementwise: bool
    arguments: Mapping[str, int]
    """The node of each argument of each call, by names such as `3/x`."""
    slopes: frozenset[str]
    """The calls with one array for their argument, whose `dx` is a local slope."""
    counts: Mapping[float, str]
    """The name that the forward pass has for a number of examples, by that number."""
    implied: str
    """As in `Split`."""

    @cached_property
    def forward(self) -> set[int]:
        return self.graph.sources([self.graph.output])

    @cached_property
    def versions(self) -> dict[str, list[int]]:
        """For each name that has a gradient, the nodes that it stood for. An input is itself.

        `*/x` has those of every `x`, in whichever function.
        """
        found: dict[str, list[int]] = {}
        held = [(name, node, True) for name, node in self.arguments.items()]
        held += [
            (x.name, x.node or 0, k >= self.length)
            for k, x in enumerate(self.assignments)
            if x.node is not None
        ]
        for name, node, handed in held:
            # A backward function takes values out of its cache, and may call one `dout`.
            if handed and ("/" not in name or subject(bare(name), AnyName())):
                continue
            if node in self.forward and not is_truth(self.graph.nodes[node]):
                found.setdefault(name, []).append(node)
        inputs = self.graph.inputs.items()
        found |= {name: [i] for name, i in inputs if i in self.forward or name not in found}
        anywhere: dict[str, list[int]] = {}
        for name, nodes in found.items():
            anywhere.setdefault(f"*/{bare(name)}", []).extend(nodes)
        return anywhere | {self.loss or "L": [self.graph.output]} | found

    @cached_property
    def subjects(self) -> dict[str, str]:
        """For each gradient's name, the name that it is the gradient of."""
        known, found = {bare(name) for name in self.versions}, dict[str, str]()
        for name in dict.fromkeys(each.name for each in self.assignments):
            call = name.removesuffix(bare(name))
            of = subject(bare(name), known, self.loss or "L")
            if of and name not in self.versions and call not in self.slopes:
                found[name] = next(x for x in (call + of, f"*/{of}", of) if x in self.versions)
        return found

    def written(self, token: Token) -> str:
        return self.names.text[token.start : token.end]

    def row(self, line: Statement) -> int:
        return len((self.names.text[: span(line)[0]] + ".").splitlines())


def span(line: Statement) -> tuple[int, int]:
    """Where a plain statement stands in the text."""
    parts = [*line.targets, *line.key, *line.body, *([line.assign] if line.assign else [])]
    return min(token.start for token in parts), max(token.end for token in parts)


class _Recording(Reader):
    def __init__(self, names: Names, point: Point) -> None:
        values = point.values
        shapes = {name: np.shape(values[name]) for name in names.given or ()}
        sizes = {k: float(values[k]) for k in point.counted if not np.ndim(values[k])}
        super().__init__(names, shapes, point.written, seed=point.seed, dropping=False, sizes=sizes)
        self.by_rows = bool(point.columns) and all(
            k in point.columns or not shapes[k] for k in shapes
        )
        self.in_backward = False
        self.assignments: list[Assignment] = []
        self.latest: dict[str, int] = {}
        self.holders: dict[int, int] = {}
        """For a node, the latest assignment of it."""
        self.arguments: dict[str, int] = {}
        self.slopes: set[str] = set()
        self.calls, self.prefix = 0, ""
        self.boxes: dict[int, Box] = {}
        changing = (s for s in every(names.statements) if s.assign)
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
        return super().assigned(target, result, first, holder)

    def run(
        self, name: str, names: Names, definition: Statement, given: dict[str, Piece], place: Piece
    ) -> Any:
        first, outer = len(self.builder.nodes), self.prefix
        if names is self.own:
            self.calls += 1
            self.prefix = f"{self.calls}/"
            terms = {k: x.value.index for k, x in given.items() if isinstance(x.value, Term)}
            self.arguments |= {self.prefix + k: i for k, i in terms.items()}
            if len(terms) == len(given) == 1 and not within_function([definition]):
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

    def forget(self, first: int) -> None:
        while (
            self.assignments and "/" in (last := self.assignments[-1]).name and last.first >= first
        ):
            self.assignments.pop()
        kept = len(self.assignments)
        self.holders = {i: k for i, k in self.holders.items() if k < kept}
        self.latest = {name: k for name, k in self.latest.items() if k < kept}
        self.arguments = {name: i for name, i in self.arguments.items() if i < first}
        self.boxes = {i: box for i, box in self.boxes.items() if i < first}
        super().forget(first)

    def do_return(self, line: Statement) -> Piece:
        listed = self.in_backward and not self.calling
        return Piece(None, 0, 0) if listed else super().do_return(line)

    def do_plain(self, line: Statement) -> Piece | None:
        kinds = {token.kind for token in line.body} - {"OPEN", "CLOSE", "STRING", "COLON"}
        if self.in_backward and not (self.calling or line.targets) and kinds <= {"NAME", "COMMA"}:
            return None  # what a function returns
        appends = [token.text for token in line.body[1:3]] == [".", "append"]
        targets = line.targets if line.assign else line.body[:appends]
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
                each = "".join(token.text for token in line.key) or each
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
            self.assignments.append(Assignment(each, line, term.index, first, tuple(sorted(own))))

    def held(self, node: int, first: int, seen: set[int | None]) -> set[int]:
        """The assignments that reach `node` through a call or a container, and not by name."""
        found, waiting = set[int](), [node]
        while waiting:
            if (i := waiting.pop()) not in seen:
                seen.add(i)
                if i in self.holders:
                    found.add(self.holders[i])
                elif i >= first:
                    waiting += self.builder.nodes[i].operands
        return found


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


def read_worked(text: str, point: Point, backward: bool = True) -> Worked:
    """A fault in the forward pass is raised. One in an assignment after it is recorded.

    Without `backward`, only a backward pass that every command would leave out is looked for.
    """
    check_length(text)
    given = frozenset(point.values) - point.declared
    lines = statements(text, tokens(text), given)
    found = split(lines)
    found = found if found and (backward or found.sure) else None
    forward = forward_part(lines, found) if found else lines
    rest = lines[found.length :] if found and backward else []
    reader = _Recording(Names(text, [*forward, *rest], given), point)
    reader.names.declared |= point.declared
    reader.names.values |= point.declared
    loss = reader.result(reader.block(forward))
    if point.columns and loss.shape:
        loss = loss.mean()
    if loss.shape:
        message = f"The loss must be one number, and is {dimensions(loss.shape)}. End with its sum."
        raise FormulaError(message, text, *span(list(every(forward))[-1]))
    reader.name_parameters()
    scope = {k: x.index for k, x in (reader.inputs | reader.scopes[0]).items() if type(x) is Term}
    counts = _counts(reader, point)
    reader.written = set()  # a step assigns to a parameter, and makes none
    length, reader.in_backward = len(reader.assignments), True
    for line in rest:
        _read_backward(reader, line)
    name = next((name for name, i in reversed(scope.items()) if i == loss.index), "")
    return Worked(
        reader.names, reader.builder.graph(loss), found.loss.text if found and found.loss else name,
        reader.assignments, length, scope, reader.boxes, reader.elementwise, reader.arguments,
        frozenset(reader.slopes), counts, found.implied if found else "",
    )  # fmt: skip


def _counts(reader: _Recording, point: Point) -> dict[float, str]:
    shapes, found = {node.shape for node in reader.builder.nodes}, dict[float, str]()
    for name, x in reader.scopes[0].items():
        if isinstance(x, Term) and not x.shape:
            x = x.node.setting if x.node.op == "constant" else point.values.get(name)
        if isinstance(x, float) and is_count(name, x, shapes):
            found.setdefault(x, name)
    return found


def _read_backward(reader: _Recording, line: Statement) -> None:
    """After a line that could not be read, the faults of others may only follow from it."""
    try:
        check_layout(reader.text, [each for each in every([line]) if not each.assign])
        reader.block([line])
    except FormulaError:
        if not any(each.error for each in reader.assignments):
            raise


def forward_text(text: str) -> str:
    """A text that every command takes for the forward pass alone."""
    check_length(text)
    lines = statements(text, tokens(text))
    found = split(lines)
    return text if not found or found.sure else _cut(text, lines, found)


def forward_only(text: str) -> str:
    """The text up to any backward pass that every command leaves out."""
    lines = statements(text, tokens(text))
    found = split(lines)
    return _cut(text, lines[: found.length], found, False) if found and found.sure else text


def _cut(text: str, lines: Sequence[Statement], found: Split, named: bool = True) -> str:
    end = max(span(line)[1] for line in every(lines[: found.length]) if line.body)
    for turns in (line.word for line in lines if line.kind == "plain" and line.word):
        once = "range(1)".ljust(turns.end - turns.start)
        text = text[: turns.start] + once + text[turns.end :]
    if not (found.loss and named) or len(forward_part(lines, found)) == found.length:
        return text[:end]
    start = min(span(line)[0] for line in every(lines[found.length - 1 :][:1]) if line.body)
    row = text[:start].rpartition("\n")[2]
    return f"{text[:end]}\n{row[: len(row) - len(row.lstrip())]}{found.loss.text}"
