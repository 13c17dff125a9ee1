"""Turn a graph, once, into a straight-line Python function: what training and the landscape run.

The source holds node numbers and the table's own templates. No user's text ever enters it.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from backprop_tui.autodiff.evaluate import compute
from backprop_tui.autodiff.graph import Array, Graph, Node
from backprop_tui.autodiff.kernels import subscript
from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.autodiff.simplify import simplify

Layout: TypeAlias = "int | Sequence[Layout]"
"""A node's number, or a sequence of layouts, which is passed or returned as a tuple."""
Function: TypeAlias = Callable[..., Any]

_DEEPEST = 24  # Python's own parser recurses on nested brackets
_VIEWS = frozenset({"transpose", "reshape", "broadcast", "part"})
_SMALL = 65_536  # the most numbers in a constant that a function keeps
_SIGNS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "pow": "**"}


def array_function(graph: Graph, arguments: Sequence[Layout], results: Layout) -> Function:
    """A function from the inputs `arguments` to the nodes `results`, computed with NumPy.

    A scalar node may be given an array: the function then works element by element.
    """
    function = _Writer(graph, arguments, results, floats=False).define({})
    return np.errstate(all="ignore")(function)


def float_function(graph: Graph, arguments: Sequence[Layout], results: Layout) -> Function:
    """The same on Python floats, which are several times quicker than NumPy's scalars.

    Where floats raise an error in place of giving inf or nan, NumPy takes over.
    """
    with_numpy = cache(lambda: array_function(graph, arguments, results))

    def fallback(*values: object) -> object:
        return _as_floats(with_numpy()(*values))

    return _Writer(graph, arguments, results, floats=True).define({"fallback": fallback})


def _as_floats(result: Any) -> object:
    return tuple(map(_as_floats, result)) if isinstance(result, tuple) else float(result)


def _flatten(layout: Layout) -> Iterator[int]:
    if isinstance(layout, int):
        yield layout
    else:
        for item in layout:
            yield from _flatten(item)


class _Writer:
    """Writes one function. A variable is used again as soon as its value is no longer needed."""

    def __init__(
        self, graph: Graph, arguments: Sequence[Layout], results: Layout, floats: bool
    ) -> None:
        graph, self.moved = simplify(graph, _flatten(results))
        self.nodes, self.floats = graph.nodes, floats
        self.arguments, self.results = arguments, results
        ends = [self.moved[i] for i in _flatten(results)]
        self.order = sorted(graph.sources(ends))
        self.uses = Counter([*ends, *(j for i in self.order for j in self.nodes[i].operands)])
        self.names: dict[str, object] = {**vars(math), "zeros": np.zeros}
        self.code = {i: f"x{i}" for i in graph.inputs.values()}
        self.lines: list[str] = []
        self.spare: list[str] = []
        self.known: dict[int, Array] = {}

    def define(self, names: dict[str, object]) -> Function:
        parameters = ", ".join(f"a{k}" for k in range(len(self.arguments)))
        for k, argument in enumerate(self.arguments):
            self.lines.append(f"{self.spell(argument)} = a{k}")
        if self.floats:
            self.write_floats()
        else:
            self.write_arrays()
        body = "\n  ".join([*self.lines, f"return {self.spell(self.results)}"])
        rescue = f"except (ArithmeticError, ValueError): return fallback({parameters})"
        source = f"def f({parameters}):\n try:\n  {body}\n {rescue if names else 'finally: pass'}"
        self.names.update(names)
        exec(compile(source, "<generated>", "exec"), self.names)
        function: Function = self.names["f"]  # type: ignore[assignment]
        return function

    def spell(self, layout: Layout) -> str:
        if isinstance(layout, int):
            return self.code[self.moved[layout]]
        return f"({''.join(f'{self.spell(item)}, ' for item in layout)})"

    def bind(self, thing: object) -> str:
        name = f"k{len(self.names)}"
        self.names[name] = thing
        return name

    def call(self, node: Node, operands: list[str]) -> str:
        self.names[f"np_{node.op}"] = OPERATIONS[node.op].array
        setting = [] if node.setting is None else [self.bind(node.setting)]
        return f"np_{node.op}({', '.join(operands + setting)})"

    def write_floats(self) -> None:
        """A value that is used once goes straight into the expression that uses it."""
        depth: Counter[int] = Counter()
        for i in self.order:
            node = self.nodes[i]
            if node.op == "constant":
                self.code[i] = f"({node.setting!r})"
            if not node.operands:
                continue
            template = OPERATIONS[node.op].floats
            for port, j in enumerate(node.operands):
                if depth[j] and template.count(f"{{{port}}}") > 1:
                    self.lines.append(f"v{j} = {self.code[j]}")
                    self.code[j], depth[j] = f"v{j}", 0
            operands = [self.code[j] for j in node.operands]
            if template:
                self.code[i] = template.format(*operands, repr(node.setting))
            else:
                self.names["quiet"] = _quietly
                self.code[i] = (
                    f"quiet({self.bind(OPERATIONS[node.op].array)}, {','.join(operands)})"
                )
            depth[i] = 1 + max(depth[j] for j in node.operands)
            if self.uses[i] > 1 or depth[i] > _DEEPEST:
                self.lines.append(f"v{i} = {self.code[i]}")
                self.code[i], depth[i] = f"v{i}", 0

    def write_arrays(self) -> None:
        """An array that nothing else will read is overwritten, in place of making a new one."""
        viewed = {self.nodes[i].operands[0] for i in self.order if self.nodes[i].op in _VIEWS}
        for i in self.order:
            node = self.nodes[i]
            if node.op == "input" or self.fold(i):
                continue
            operands = [self.code[j] for j in node.operands]
            self.uses.subtract(node.operands)
            done = [j for j in dict.fromkeys(node.operands) if self.is_finished(j)]
            if node.op == "assemble":  # the whole is made while its pieces are still needed
                self.code[i] = f"v{i}"
                self.write_assembly(f"v{i}", node, operands)
                self.spare += [self.code[j] for j in done]
                continue
            donors = [self.code[j] for j in done if j not in viewed and _owns(self.nodes[j], node)]
            expression = self.array_expression(node, operands, donors[0] if donors else "")
            self.spare += [self.code[j] for j in done]
            self.code[i] = self.spare.pop() if self.spare else f"v{i}"
            self.lines.append(f"{self.code[i]} = {expression}")

    def fold(self, i: int) -> bool:
        """Compute a node now if no input reaches it, such as the 1/n that a mean sends back."""
        node = self.nodes[i]
        if not all(j in self.known for j in node.operands) or math.prod(node.shape) > _SMALL:
            return False
        with np.errstate(all="ignore"):
            operands = [self.known[j] for j in node.operands]
            # NumPy converts a Python float at every call, and an array of no axes never.
            self.known[i] = np.array(compute(node, operands) if operands else node.setting)
        self.known[i].flags.writeable = False
        self.code[i] = self.bind(self.known[i])
        return True

    def is_finished(self, i: int) -> bool:
        return self.uses[i] == 0 and bool(self.nodes[i].operands) and i not in self.known

    def filled(self, value: int, *shape: int) -> str:
        name = f"full{value}_{'_'.join(map(str, shape))}"
        if name not in self.names:
            self.names[name] = np.full(shape, float(value))
        return name

    def array_expression(self, node: Node, operands: list[str], donor: str) -> str:
        """The table's function, but for the calls that NumPy has a quicker way to make."""
        first, shape = operands[0], self.nodes[node.operands[0]].shape
        if node.op == "matmul" and len(node.shape) == 2:
            return f"{first}.dot({operands[1]})"
        if node.op == "transpose":
            return f"{first}.mT"
        if node.op == "part":
            return f"{first}[{self.bind(subscript(node.setting))}]"
        if node.op == "reshape" and shape:
            return f"{first}.reshape({self.bind(node.shape)})"
        if node.op in ("sum", "peak") and (quick := self.reduction(node, first, shape)):
            return quick
        if node.op == "relu" and shape and math.prod(shape) <= _SMALL:
            self.names["maximum"] = np.maximum  # vectorized only where neither side is a scalar
            return f"maximum({first}, {self.filled(0, *shape)}, out={donor or None})"
        if not node.shape and node.op in _SIGNS and node.operands[0] in self.known:
            number = np.float64(self.known[node.operands[0]])  # its operators never raise
            return f"{self.bind(number)} {_SIGNS[node.op]} {operands[1]}"
        if donor and node.shape and _writes_in_place(node):
            # By position is quicker, but for max and min NumPy takes it for a third operand.
            operands = [*operands, f"out={donor}" if node.op in ("max", "min") else donor]
        return self.call(node, operands)

    def reduction(self, node: Node, x: str, shape: tuple[int, ...]) -> str:
        """A product with ones adds up several times as fast as NumPy's own sum, on short axes."""
        axes, keep = node.setting
        if node.op == "peak":
            short = len(shape) == 2 and axes == (1,) and shape[1] <= 32 <= shape[0]
            self.names["greatest"] = np.maximum.reduce
            return f"greatest({x}.T.copy()){'[:, None]' if keep else ''}" if short else ""
        if not node.shape and 0 < len(shape) <= 2 and math.prod(shape) <= _SMALL:
            return f"{x}{'.ravel()' if shape[1:] else ''}.dot({self.filled(1, math.prod(shape))})"
        if len(shape) == 2 and axes == (0,):
            return f"{self.filled(1, *[1] * keep, shape[0])}.dot({x})"
        if len(shape) == 2 and axes == (1,):
            return f"{x}.dot({self.filled(1, shape[1], *[1] * keep)})"
        return ""

    def write_assembly(self, whole: str, node: Node, pieces: list[str]) -> None:
        self.lines.append(f"{whole} = zeros({self.bind(node.shape)})")
        written = np.zeros(node.shape, dtype=bool)
        for part, piece in zip(map(subscript, node.setting[1]), pieces, strict=True):
            sign = "+=" if written[part].any() else "="
            written[part] = True
            self.lines.append(f"{whole}[{self.bind(part)}] {sign} {piece}")


@np.errstate(all="ignore")
def _quietly(function: Function, *operands: float) -> float:
    return float(function(*operands))


def _writes_in_place(node: Node) -> bool:
    row = OPERATIONS[node.op]
    elementwise = isinstance(row.array, np.ufunc) and not row.transpose
    return elementwise and not row.truth and node.setting is None


def _owns(donor: Node, node: Node) -> bool:
    """Whether `donor` is a float array of its own, of the shape that `node` needs."""
    return donor.shape == node.shape and donor.op not in _VIEWS and not OPERATIONS[donor.op].truth
