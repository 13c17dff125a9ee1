"""A program read together with its backward pass, with a record of every assignment."""

import textwrap
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile
from typing import Any

import numpy as np

from backprop_tui.autodiff.graph import Graph, Term, Value
from backprop_tui.autodiff.operations import is_truth
from backprop_tui.language.assignments import RETURNED, Assignment, Box, Recording
from backprop_tui.language.backward import Split, forward_part, split
from backprop_tui.language.conventions import is_count
from backprop_tui.language.gradient_names import LOSSES, AnyName, subject
from backprop_tui.language.names import CONSTANTS, Names
from backprop_tui.language.parse import check_layout, lines_of, mentioned
from backprop_tui.language.refusal import FormulaError
from backprop_tui.language.scripts import with_restarts
from backprop_tui.language.statements import Statement, every
from backprop_tui.language.tokens import Token
from backprop_tui.language.values import Piece
from backprop_tui.text import dimensions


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
    """A name without the number of the call that it belongs to, or primes that set it apart."""
    return name.rpartition("/")[2].rstrip("'")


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
    chosen: str
    """Both as in `Split`."""
    choices: Mapping[int, Statement]
    cuts: Mapping[int, Piece]
    """Both as in `Recording`."""
    entries: Mapping[int, str]
    """How Python spells each parameter that only a list or a dictionary holds."""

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
            if x.node is not None and bare(x.name) != RETURNED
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

    def local(self, k: int) -> dict[str, int]:
        """The node of each name of the call in which the assignment `k` is made, before it."""
        call = "".join(self.assignments[k].name.rpartition("/")[:2])
        held = [*self.arguments.items(), *((x.name, x.node) for x in self.assignments[:k])]
        own = ((x.removeprefix(call), i) for x, i in held if call and x.startswith(call))
        return {name: i for name, i in own if i is not None and name.isidentifier()}

    def count(self, number: float, k: int) -> str | None:
        """The name for that number of examples, where the assignment `k` is made."""
        for name, i in self.local(k).items():
            op, _, _, value, *_ = self.graph.nodes[i]
            if op == "constant" and value == round(number, 6) and is_count(name, value, [(value,)]):
                return name
        return self.counts.get(round(number, 6))

    def written(self, token: Token) -> str:
        return self.names.text[token.start : token.end]

    def row(self, line: Statement) -> int:
        return len((self.names.text[: span(line)[0]] + ".").splitlines())


def span(line: Statement) -> tuple[int, int]:
    """Where a plain statement stands in the text."""
    parts = [*line.targets, *line.key, *line.body, *([line.assign] if line.assign else [])]
    return min(token.start for token in parts), max(token.end for token in parts)


def read_worked(text: str, point: Point, backward: bool = True) -> Worked:
    """A fault in the forward pass is raised. One in an assignment after it is recorded.

    Without `backward`, only a backward pass that every command would leave out is looked for.
    """
    given = frozenset(point.values) - point.declared
    lines = lines_of(text, given)
    found = split(lines)
    found = found if found and (backward or found.sure) else None
    forward = forward_part(lines, found) if found else lines
    forward = with_restarts(forward, point.written)
    rest = lines[found.length :] if found and backward else []
    shapes = {name: np.shape(point.values[name]) for name in given}
    singles = {k: float(x) for k, x in point.values.items() if not np.ndim(x)}
    sizes = {k: x for k, x in singles.items() if k in point.counted}
    by_rows = bool(point.columns) and all(k in point.columns or not shapes[k] for k in shapes)
    names = Names(text, [*forward, *rest], given)
    reader = Recording(names, shapes, point.written, by_rows, seed=point.seed, sizes=sizes)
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
    counts, entries = _counts(reader, point), dict(_entries(reader.scopes[0]))
    reader.written = set()  # a step assigns to a parameter, and makes none
    lengths = [np.shape(x) for x in point.values.values()]
    counting = (k for k, x in singles.items() if is_count(k, x, lengths) and k not in reader.graded)
    reader.sizes = sizes | {k: singles[k] for k in counting}  # the backward pass may slice by them
    length, reader.in_backward = len(reader.assignments), True
    for line in rest:
        _read_backward(reader, line)
    reader.set_aside(reader.above(loss))
    name = next((name for name, i in reversed(scope.items()) if i == loss.index), "")
    return Worked(
        reader.names, reader.builder.graph(loss), found.loss.text if found and found.loss else name,
        reader.assignments, length, scope, reader.boxes, reader.elementwise, reader.arguments,
        frozenset(reader.slopes), counts, found.implied if found else "",
        found.chosen(text) if found else "", reader.choices, reader.cuts, entries,
    )  # fmt: skip


def _entries(scope: Mapping[str, Any]) -> Iterator[tuple[int, str]]:
    for name, held in scope.items():
        items = (
            held.items() if type(held) is dict else enumerate(held) if type(held) is list else ()
        )
        for key, x in items:
            if type(x) is Term and x.node.op == "input" and x.node.name not in scope:
                yield x.index, f"{name}[{key!r}]"


def _counts(reader: Recording, point: Point) -> dict[float, str]:
    shapes, found = {node.shape for node in reader.builder.nodes}, dict[float, str]()
    for name, x in reader.scopes[0].items():
        if isinstance(x, Term) and not x.shape:
            x = x.node.setting if x.node.op == "constant" else point.values.get(name)
        if isinstance(x, float) and is_count(name, x, shapes):
            found.setdefault(x, name)
    return found


def _read_backward(reader: Recording, line: Statement) -> None:
    """After a line that could not be read, the faults of others may only follow from it."""
    try:
        check_layout(reader.text, [each for each in every([line]) if not each.assign])
        reader.block([line])
    except FormulaError:
        if not any(each.error for each in reader.assignments):
            raise


def forward_text(text: str) -> str:
    """A text that every command takes for the forward pass alone."""
    lines = lines_of(text)
    found = split(lines)
    return text if not found or found.sure else _cut(text, lines, found)


def forward_only(text: str) -> str:
    """The text up to any backward pass that every command leaves out."""
    lines = lines_of(text)
    found = split(lines)
    return _cut(text, lines[: found.length], found, False) if found and found.sure else text


def as_saved(text: str, given: Collection[str]) -> str:
    """The program of a saved run. One that was trained on `L` alone may have no value for the
    `lam` of a later `L + lam*R`, and then keeps its loss."""
    if {*mentioned(text)} <= {*given, *CONSTANTS} or not (found := split(lines := lines_of(text))):
        return text
    ends = (
        Split(k + 1, x, sure=True)
        for name in LOSSES
        for k, line in list(enumerate(lines[: found.length - 1]))[::-1]
        for x in line.targets
        if x.text == name
    )
    return next((_cut(text, lines, end) for end in ends), text)


def _row_start(text: str, line: Statement) -> int:
    return text.rfind("\n", 0, min(span(x)[0] for x in every([line]) if x.body)) + 1


def _flat(text: str, line: Statement) -> str:
    """A statement of a loop that trains, as it would be typed outside it."""
    names = ", ".join(token.text for token in line.targets)
    if line.kind != "plain":
        end = max(x.word.end if x.word else span(x)[1] for x in every([line]))
        return textwrap.dedent(text[_row_start(text, line) : end])
    if line.word:
        return f"{names} = ({text[line.word.start : line.word.end]})[0]"
    if line.assign and line.assign.start == line.assign.end:  # it was appended to a list
        return f"{names} = {text[line.body[0].start : line.body[-1].end]}"
    return text[slice(*span(line))]


def _cut(text: str, lines: Sequence[Statement], found: Split, named: bool = True) -> str:
    forward = lines[: found.length]
    ends = (
        [found.loss.text]
        if named and found.loss and forward_part(lines, found)[found.length :]
        else []
    )
    if turn := list(dropwhile(lambda line: not line.begins_turn, forward)):
        flat = "\n".join([*(_flat(text, line) for line in turn), *ends])
        return textwrap.dedent(text[: _row_start(text, turn[0])]) + flat
    end = max(span(line)[1] for line in every(forward) if line.body)
    row = text[_row_start(text, forward[-1]) :]
    return "".join([text[:end], *(f"\n{row[: len(row) - len(row.lstrip())]}{x}" for x in ends)])
