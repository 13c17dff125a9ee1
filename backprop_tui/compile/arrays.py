"""A graph as a function on NumPy's arrays, which makes as few new ones as it can."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from backprop_tui.autodiff.evaluate import compute
from backprop_tui.autodiff.graph import Array, Graph, Node
from backprop_tui.autodiff.kernels import subscript
from backprop_tui.autodiff.operations import OPERATIONS, is_truth
from backprop_tui.compile.loops import Loop, Reading
from backprop_tui.compile.shortcuts import SMALL, shortcut
from backprop_tui.compile.writer import Function, Layout, Precision, Writer

_VIEWS = frozenset({"transpose", "reshape", "broadcast", "part", "windows", "positions", "turns"})
_SIGNS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "pow": "**"}


def array_function(
    graph: Graph,
    arguments: Sequence[Layout],
    results: Layout,
    precision: Precision = "float64",
    loosely: bool = False,
) -> Function:
    """A function from the inputs `arguments` to the nodes `results`, computed with NumPy.

    A scalar node may be given an array: the function then works element by element.
    `precision` is that of the nodes with a shape. Single numbers may keep more digits.
    """
    writer = _ArrayWriter(graph, arguments, results, precision, loosely)
    writer.write()
    return np.errstate(all="ignore")(writer.define())


def _loop_function(
    loop: Loop, readings: Sequence[Reading], precision: Precision, spent: Collection[int]
) -> Function:
    """From a loop's operands to its `readings`: a `for` around the lines of its body.

    A stack comes as a list. The lists that feed the inputs `spent` are emptied on the way.
    """
    handed = list(loop.carried.values())
    ends = [*handed, *(each.node for each in readings)]
    writer = _ArrayWriter(loop.body, loop.inputs, ends, precision)
    writer.write(given_as_wanted=True)
    way, turns = "[::-1]" if loop.backward else "", len(loop.labels)
    rows = {writer.spell(i): f"{writer.spell(i)}{way}" for i in loop.sliced} or {"_": "turns"}
    for name in map(writer.spell, spent):
        rows[name] = f"map({name}.pop, [-1] * {turns})"
    before, after, found = [f"turns = range({turns})"], [], []
    for k, (node, kind) in enumerate(readings):
        value, shape = writer.spell(node), loop.body.nodes[node].shape
        found.append(f"r{k}{way}" if kind in ("list", "stack") else f"r{k}")
        if kind == "sum":
            before.append(f"r{k} = {writer.bind(np.zeros)}({shape}, {precision!r})")
            after.append(f"r{k} += {value}")
        elif kind in ("list", "stack"):
            before.append(f"r{k} = []")
            after.append(f"r{k}.append({value})")
        else:
            after.append(f"r{k} = {value}")
    after.append(f"{writer.spell(list(loop.carried))} = {writer.spell(handed)}")
    head = f"for {', '.join(rows)}, in zip({', '.join(rows.values())}):"
    body = [f" {line}" for line in (*writer.lines, *after)]
    writer.lines = [*before, head, *body, f"return {', '.join(found)},"]
    return writer.define()


class _ArrayWriter(Writer):
    """A variable is used again as soon as its value is no longer needed, which frees that."""

    def __init__(
        self,
        graph: Graph,
        arguments: Sequence[Layout],
        results: Layout,
        precision: Precision,
        loosely: bool = False,
    ) -> None:
        super().__init__(graph, arguments, results, loosely)
        self.precision, self.narrow = precision, precision != "float64"
        self.loosely = loosely
        self.spare: list[str] = []
        self.known: dict[int, Array] = {}

    def write(self, given_as_wanted: bool = False) -> None:
        """An array that nothing else will read is overwritten, in place of making a new one."""
        nodes = [self.nodes[i] for i in self.order]
        viewed = {j for node in nodes if node.op in {*_VIEWS, "loop"} for j in node.operands}
        for i, node in zip(self.order, nodes, strict=True):
            if node.op == "input" and node.shape and self.narrow and not given_as_wanted:
                self.lines.append(f"{self.code[i]} = {self.narrowed(self.code[i])}")
            if node.op in ("input", "turns") or self.fold(i):
                continue
            operands = [self.operand(node, j) for j in node.operands]
            self.uses.subtract(node.operands)
            done = [j for j in dict.fromkeys(node.operands) if self.is_finished(j)]
            if node.op == "loop":
                self.write_loop(i, operands, done)
                continue
            if node.op == "assemble":  # the whole is made while its pieces are still needed
                self.code[i] = f"v{i}"
                self.write_assembly(f"v{i}", node, operands)
                self.spare += [self.code[j] for j in done]
                continue
            donors = [self.code[j] for j in done if j not in viewed and _owns(self.nodes[j], node)]
            expression = self.expression(node, operands, donors[0] if donors else "")
            if self.narrow and node.shape and self.may_widen(node):
                expression = self.narrowed(expression)
            self.spare += [self.code[j] for j in done]
            self.code[i] = self.spare.pop() if self.spare else f"v{i}"
            self.lines.append(f"{self.code[i]} = {expression}")

    def fold(self, i: int) -> bool:
        """Compute a node now if no input reaches it, such as the 1/n that a mean sends back."""
        node = self.nodes[i]
        if node.operands and (math.prod(node.shape) > SMALL or node.op == "loop"):
            return False
        if not all(j in self.known for j in node.operands):
            return False
        with np.errstate(all="ignore"):
            operands = [self.known[j] for j in node.operands]
            # NumPy converts a Python float at every call, and an array of no axes never.
            value = node.setting if node.op == "constant" else compute(node, operands)
        self.known[i] = np.array(value, order="C")
        self.known[i].flags.writeable = False
        narrow = node.shape and self.known[i].dtype.kind == "f"
        self.code[i] = self.bind(np.asarray(self.known[i], self.precision if narrow else None))
        return True

    def narrowed(self, expression: str) -> str:
        return f"{self.bind(np.asarray)}({expression}, {self.bind(np.dtype(self.precision))})"

    def operand(self, node: Node, j: int) -> str:
        """A single number in float64 would widen the array that it meets."""
        source = self.nodes[j]
        if not (self.narrow and node.shape) or source.shape or not _is_amount(source):
            return self.code[j]
        if j in self.known:
            return self.bind(self.known[j].astype(self.precision))
        return self.narrowed(self.code[j])

    def may_widen(self, node: Node) -> bool:
        plain = node.op in _VIEWS or (_writes_in_place(node) and node.op != "pow")
        return _is_amount(node) and not (plain and _is_amount(self.nodes[node.operands[0]]))

    def is_finished(self, i: int) -> bool:
        return self.uses[i] == 0 and bool(self.nodes[i].operands) and i not in self.known

    def expression(self, node: Node, operands: list[str], donor: str) -> str:
        if quick := shortcut(self, node, operands, donor):
            return quick
        if self.loosely and not node.shape and self.is_arithmetic(node):
            a, b = (
                self.bind(np.float64(self.known[j])) if j in self.known else self.code[j]
                for j in node.operands
            )
            return f"{a} {_SIGNS[node.op]} {b}"
        if not node.shape and node.op in _SIGNS and node.operands[0] in self.known:
            number = np.float64(self.known[node.operands[0]])  # its operators never raise
            return f"{self.bind(number)} {_SIGNS[node.op]} {operands[1]}"
        if node.setting is not None:
            operands = [*operands, self.bind(node.setting)]
        elif donor and node.shape and _writes_in_place(node):
            operands = [*operands, donor]
        self.names[f"np_{node.op}"] = OPERATIONS[node.op].array
        return f"np_{node.op}({', '.join(operands)})"

    def is_arithmetic(self, node: Node) -> bool:
        """Whether Python's own operator does it, and never raises. That is ten times as quick."""
        amounts = all(_is_amount(self.nodes[j]) for j in node.operands)
        return amounts and node.op in ("add", "subtract", "multiply")

    def write_loop(self, loop: int, operands: list[str], done: list[int]) -> None:
        read = [i for i in self.order if self.nodes[i].operands == (loop,)]
        readings = [self.nodes[i].setting for i in read]
        _, given, _, setting, *_ = self.nodes[loop]
        lists = {
            j for j in done if self.nodes[j].op == "turns" and self.nodes[j].setting.kind == "list"
        }
        spent = [
            i
            for i, j in zip(setting.inputs, given, strict=True)
            if j in lists and given.count(j) == 1
        ]
        run = _loop_function(setting, readings, self.precision, spent)
        self.code |= {i: f"v{i}" for i in read}
        found = "".join(f"v{i}, " for i in read)
        self.lines.append(f"{found}= {self.bind(run)}({', '.join(operands)})")
        # Each holds all the turns, so it goes before the stacks are made.
        self.lines += [f"del {self.code[j]}" for j in done]
        stacks = (f"v{i}" for i in read if self.nodes[i].setting.kind == "stack")
        self.lines += [f"{x} = {self.narrowed(x)}" for x in stacks]

    def write_assembly(self, whole: str, node: Node, pieces: list[str]) -> None:
        written, lines = np.zeros(node.shape, dtype=bool), []
        for part, piece in zip(map(subscript, node.setting[1]), pieces, strict=True):
            sign = "+=" if written[part].any() else "="
            written[part] = True
            lines.append(f"{whole}[{self.bind(part)}] {sign} {piece}")
        blank = np.empty if written.all() and not any("+=" in line for line in lines) else np.zeros
        made = f"{self.bind(blank)}({self.bind(node.shape)}, {self.bind(np.dtype(self.precision))})"
        self.lines += [f"{whole} = {made}", *lines]


def _is_amount(node: Node) -> bool:
    return node.op != "positions" and not is_truth(node)


def _writes_in_place(node: Node) -> bool:
    row = OPERATIONS[node.op]
    return isinstance(row.array, np.ufunc) and not row.pull and not row.truth


def _owns(donor: Node, node: Node) -> bool:
    """Whether `donor` is a float array of its own, of the shape that `node` needs."""
    return donor.shape == node.shape and donor.op not in _VIEWS and not OPERATIONS[donor.op].truth
