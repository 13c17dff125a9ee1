"""A program with the shapes of its inputs: its graph and its functions, for any number of rows.

A column is an array with an entry for each row, so a graph is for one number of rows.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import cached_property, lru_cache, partial
from typing import Literal, TypeAlias

import numpy as np
from msgspec.structs import replace

from backprop_tui.autodiff.graph import Builder, Graph, Node, Shape, Term, Value
from backprop_tui.autodiff.operations import OPERATIONS, where
from backprop_tui.autodiff.sweeps import forward, reverse
from backprop_tui.compile import Function, Precision, array_function, float_function
from backprop_tui.compile.planned import step_function
from backprop_tui.errors import InputError
from backprop_tui.language.parse import FormulaError, read
from backprop_tui.language.program import Program
from backprop_tui.text import dimensions
from backprop_tui.training.packing import Packing
from backprop_tui.training.tails import with_exact_tails

Result: TypeAlias = Literal[
    "loss", "gradient", "quick gradient", "exact gradient", "hessian times", "slope along"
]
"""What a compiled function gives. The last two take a direction after the parameters."""

ADMISSION: ContextVar[Callable[["Model"], None]] = ContextVar("admission")
"""While it is set, it may refuse each new model by its sizes, before any of its arrays is made."""


class Model:
    """`parameters` and `fixed` may name what the text declares: they then give it its value."""

    def __init__(
        self,
        text: str,
        parameters: Mapping[str, Value],
        fixed: Mapping[str, Value],
        columns: Mapping[str, Shape],
        rows: int = 0,
        seed: int = 0,
    ) -> None:
        """`columns` has the shape of one row of each, and `rows` is how many a step takes."""
        self.text, self.columns, self.rows, self.seed = text, dict(columns), rows, seed
        self._given = {name: np.shape(x) for name, x in {**parameters, **fixed}.items()}
        self._sizes = {name: float(x) for name, x in fixed.items() if not np.ndim(x)}
        self.program = lru_cache(maxsize=16)(self._program)
        self.function = lru_cache(maxsize=16)(self._function)
        self.stepping = lru_cache(maxsize=4)(self._stepping)
        self.inference = lru_cache(maxsize=16)(self._inference)
        self.answering = lru_cache(maxsize=32)(self._answering)
        self._row = self._for_one_row()
        self.scalar = self._row is not None
        """Whether every node is one number, for one row. Its graph then serves any number."""
        program = self._row or self._read(rows, dropping=True)
        self._declared = {
            k: program.rolled.nodes[program.rolled.inputs[k]].shape for k in program.starts
        }
        for name, shape in self._declared.items():
            if self._given.get(name, shape) != shape:
                given, wanted = dimensions(self._given[name]), dimensions(shape)
                raise InputError(f"{name} is given as {given}, but the program makes it {wanted}.")
        self.dropping = bool(program.masks)
        self.size = sum(map(math.prod, (self._given | self._declared).values()))
        """How many numbers its parameters and its fixed inputs hold."""
        if admit := ADMISSION.get(None):
            admit(self)
        self.positions = [
            k for k in program.positions if k in {**parameters, **program.starts} and k not in fixed
        ]
        """Those of the parameters that are used as positions, and so are fixed after all."""
        values = {k: start.values for k, start in program.starts.items() if k not in self._given}
        values = dict.fromkeys(program.starts) | values | {**parameters, **fixed}
        values = {k: np.asarray(x, float) if np.ndim(x) else float(x) for k, x in values.items()}
        self.fixed = {name: values[name] for name in (*fixed, *self.positions)}
        self.starts = {name: x for name, x in values.items() if name not in self.fixed}
        self.packing = Packing({name: np.shape(x) for name, x in self.starts.items()})

    def _read(self, rows: int | None, dropping: bool) -> Program:
        lead = () if rows is None else (rows,)
        shapes = self._given | {name: lead + shape for name, shape in self.columns.items()}
        return read(
            self.text, shapes, shapes=shapes, seed=self.seed, dropping=dropping,
            fixed=self._sizes, columns=self.columns,
        )  # fmt: skip

    def _for_one_row(self) -> Program | None:
        if any(self._given.values()) or any(self.columns.values()):
            return None
        try:
            program = self._read(None, dropping=True)
        except FormulaError:
            if not self.columns:
                raise
            return None
        shaped = program.masks or any(node.shape for node in program.rolled.nodes)
        return None if shaped or (self.columns and not program.elementwise) else program

    def _program(self, rows: int, dropping: bool = False) -> Program:
        """With an input for every given name, and any loss for each row averaged."""
        program = self._row or self._read(rows, dropping or not self.dropping)
        graph = program.rolled
        for name, shape in self._declared.items():
            if graph.nodes[graph.inputs[name]].shape != shape:
                raise InputError(f"the shape of {name} depends on the number of rows. It must not.")
        builder = Builder(graph)
        for name in self._given:
            if name not in graph.inputs:
                builder.input(name, self._given[name])
        loss = Term(builder, graph.output)
        if self.columns and loss.shape in ((rows,), (rows, 1)):
            loss = loss.mean()
        same = len(builder.nodes) == len(graph.nodes)
        return program if same else replace(program, rolled=builder.graph(loss))

    @cached_property
    def usual(self) -> Program:
        """The program as a step runs it."""
        return self.program(0 if self.scalar else self.rows, self.dropping)

    @cached_property
    def nodes(self) -> list[tuple[Node, int]]:
        """Each node of that, and how many times a step computes it."""
        nodes = self.usual.rolled.nodes
        loops = [node.setting for node in nodes if node.op == "loop"]
        inside = [(node, len(loop.labels)) for loop in loops for node in loop.body.nodes]
        return [(node, 1) for node in nodes if node.op not in ("loop", "turns")] + inside

    @cached_property
    def looping(self) -> bool:
        return any(times > 1 for _, times in self.nodes)

    @cached_property
    def branching(self) -> bool:
        """Whether a quick gradient can be nan where the true one is not."""
        return any(node.operands and OPERATIONS[node.op].taken for node, _ in self.nodes)

    @cached_property
    def averages(self) -> bool:
        """Whether the loss is proved to be a mean over the rows. A sum is not, nor is its root."""
        if self.scalar or not self.columns:
            return True
        from backprop_tui.training.averaging import is_mean_over_rows

        counts = (self.rows, self.rows - 1) if self.rows > 2 else (2, 3)  # one row broadcasts
        try:
            return is_mean_over_rows(list(map(self.program, counts)), counts, self.columns)
        except InputError:
            return False

    @cached_property
    def gives_chances(self) -> bool:
        """Whether `output` is meant to equal a label of 0 or 1. Otherwise it is a score."""
        graph, at = self.usual.rolled, self.usual.names.get("output", -1)
        alike = {at}
        for i, node in enumerate(graph.nodes):
            if node.op in ("reshape", "part", "copy") and node.operands[0] in alike:
                alike.add(i)
        uses = {node.op for node in graph.nodes if node.operands and alike & set(node.operands)}
        made = at
        while graph.nodes[made].op in ("reshape", "part", "copy"):
            made = graph.nodes[made].operands[0]
        compared = {"subtract", "squared_error"} & uses and not {"cross_entropy", "sigmoid"} & uses
        return graph.nodes[made].op == "sigmoid" or bool(compared)

    @cached_property
    def tally(self) -> tuple[int, int, int]:
        """Of a step's forward pass: the operations, their entries, and matrix multiplications."""
        graphs = [(self.usual.rolled, 1)]
        graphs += [
            (n.setting.body, len(n.setting.labels)) for n in graphs[0][0].nodes if n.op == "loop"
        ]
        made = [(node, times) for node, times in self.nodes if node.operands]
        products = (
            times * math.prod(node.shape) * graph.nodes[node.operands[0]].shape[-1]
            for graph, times in graphs
            for node in graph.nodes
            if node.op == "matmul"
        )
        entries = sum(times * math.prod(node.shape) for node, times in made)
        return sum(times for _, times in made), entries, sum(products)

    @cached_property
    def products(self) -> int:
        """The matrix products of a forward pass: of a network, its layers."""
        return sum(times for node, times in self.nodes if node.op == "matmul")

    @cached_property
    def row_work(self) -> int:
        """One row's forward pass through a network, in multiplications. An activation is dozens."""
        nodes = [(node, times) for node, times in self.nodes if node.op == "matmul"]
        units = sum(times * math.prod(node.shape) for node, times in nodes) // self.rows
        vectors = (x for x in (self.starts | self.fixed).values() if np.ndim(x) < 2)
        inputs = math.prod(self.columns["X"])
        return self.tally[2] // self.rows + sum(map(np.size, vectors)) + 40 * (inputs + units)

    def rebuilt(self, graph: Graph, rows: int | None = None) -> tuple[Builder, list[Term]]:
        """A copy to build on, with the fixed inputs as constants, and its term for each node.

        With `rows`, a scalar graph's columns have that many.
        """
        builder, leaves = Builder(), dict[str, Term]()
        shapes = {name: graph.nodes[i].shape for name, i in graph.inputs.items()}
        shapes |= {name: (rows,) for name in self.columns if rows and self.scalar}
        for name in dict.fromkeys([*self.packing.names, *self.columns, *shapes]):
            if name not in self.fixed:
                leaves[name] = builder.input(name, shapes.get(name, ()))
            elif shapes[name]:
                leaves[name] = builder.array(shapes[name], self.fixed[name].copy)
            else:
                leaves[name] = builder.constant(self.fixed[name])
        return builder, builder.include(graph, leaves)

    def _loss(self, graph: Graph, rows: int) -> tuple[Graph, list[int]]:
        """A graph that ends in one number, and its parameters."""
        builder, terms = self.rebuilt(graph, rows)
        loss = terms[graph.output]
        graph = builder.graph(loss.mean() if loss.shape else loss)
        return graph, [graph.inputs[name] for name in self.packing.names]

    def _stepping(self, rows: int, precision: Precision) -> Function:
        """From (weights, *columns, *masks) to the loss and its gradient, by a quick sweep."""
        from backprop_tui.compile.layers import quick_slopes

        program = self.program(rows, self.dropping)
        graph, slopes = quick_slopes(*self._loss(program.rolled, rows), precision == "float64")
        weights = [graph.inputs[name] for name in self.packing.names]
        others = [graph.inputs[k] for k in (*self.columns, *(mask.name for mask in program.masks))]
        return step_function(graph, [weights, *others], [graph.output, slopes], precision)

    def _function(self, result: Result, rows: int, dropping: bool = False) -> Function:
        """From (parameters, others) to the result: `others` are columns, then masks or a direction.

        A gradient is (loss, slopes). With floats alone, `others` is ignored unless it is needed.
        """
        program = self.program(0 if self.scalar else rows, dropping)
        graph = program.rolled if result in ("loss", "quick gradient") else program.graph
        graph, parameters = self._loss(graph, rows)
        others = [*self.columns, *(mask.name for mask in program.masks)]
        graph, directions, results = _DERIVED[result](graph, parameters)
        parameters = [graph.inputs[name] for name in self.packing.names]
        leaves: list[int] | int = [graph.inputs[name] for name in (*others, *directions)]
        if self.columns or not self.scalar:
            return array_function(graph, [parameters, leaves], results)
        if not leaves:  # so that a run can call it with its step, and no wrapper around it
            builder = Builder(graph)
            leaves = builder.input(" step").index
            graph = builder.graph(Term(builder, graph.output))
        return float_function(graph, [parameters, leaves], results)

    def _inference(self, rows: int) -> Program:
        """The program after training: nothing is dropped, and no row affects another.

        What `batch_norm` takes across the rows is given, as the inputs ` statistic 0` and so on.
        """
        program = self.program(0 if self.scalar else rows)
        nodes = list(program.rolled.nodes)
        for k, i in enumerate(program.statistics):
            nodes[i] = nodes[i]._replace(
                op="input", operands=(), setting=None, name=f" statistic {k}"
            )
        cut = replace(program, rolled=Graph(tuple(nodes), program.rolled.output))
        return cut if program.statistics else program

    def _answering(
        self, graph: Graph, nodes: tuple[int, ...], planned: Precision | None = None
    ) -> Callable[[Mapping[str, Value]], Sequence[Value]]:
        """The function from inputs by name to `nodes`. It reads only those that it needs.

        One that is `planned` in a precision takes longer to make, and less long to run.
        """
        needed = graph.sources(nodes)
        names = [name for name, i in graph.inputs.items() if i in needed]
        if planned and not self.scalar:
            from backprop_tui.compile.layers import quick_values

            quick, ends = quick_values(graph, nodes)
            plan = step_function(quick, [quick.inputs[name] for name in names], ends, planned)
            return lambda inputs: plan(*[inputs[name] for name in names])
        function = array_function(graph, [[graph.inputs[name] for name in names]], nodes)
        return lambda inputs: function([inputs[name] for name in names])


_Derived: TypeAlias = tuple[Graph, list[str], int | Sequence[int | Sequence[int]]]
"""A longer graph, the names of any direction's inputs, and the nodes of the result."""


def _gradient(graph: Graph, parameters: list[int], careful: bool = True) -> _Derived:
    sweep = reverse(graph, parameters, careful)
    return sweep.graph, [], [graph.output, [sweep.derivatives[i] for i in parameters]]


def _exact_gradient(graph: Graph, parameters: list[int]) -> _Derived:
    exact = with_exact_tails(graph)
    return _gradient(exact, [exact.inputs[graph.nodes[i].name] for i in parameters])


def _direction(builder: Builder, graph: Graph, parameters: list[int]) -> list[Term]:
    return [builder.input(f" direction {i}", graph.nodes[i].shape) for i in parameters]


def _hessian_times(graph: Graph, parameters: list[int]) -> _Derived:
    """The gradient of gradient · direction: the reverse sweep, swept again."""
    first = reverse(graph, parameters)
    builder = Builder(first.graph)
    direction, slope = _direction(builder, graph, parameters), builder.constant(0)
    for i, along in zip(parameters, direction, strict=True):
        part = Term(builder, first.derivatives[i]) * along
        slope = slope + (part.sum() if part.shape else part)
    second = reverse(builder.graph(slope), parameters)
    results = [second.derivatives[i] for i in parameters]
    return second.graph, [along.node.name for along in direction], results


def _slope_along(graph: Graph, parameters: list[int]) -> _Derived:
    """Forward mode. An entry that stays put is on a branch not taken, so its nan cannot spread."""
    builder = Builder()
    leaves = {k: builder.input(k, graph.nodes[i].shape) for k, i in graph.inputs.items()}
    shift, direction = builder.input(" shift"), _direction(builder, graph, parameters)
    for i, along in zip(parameters, direction, strict=True):
        x = leaves[name := graph.nodes[i].name]
        leaves[name] = where(along.apply("equal", 0), x, x + shift * along)
    moved = builder.graph(builder.include(graph, leaves)[graph.output])
    sweep = forward(moved, " shift")
    nodes = list(sweep.graph.nodes)
    nodes[shift.index] = Node("constant", setting=0.0)
    names = [along.node.name for along in direction]
    return Graph(tuple(nodes), moved.output), names, sweep.derivatives[moved.output]


_DERIVED: Mapping[Result, Callable[[Graph, list[int]], _Derived]] = {
    "loss": lambda graph, parameters: (graph, [], graph.output),
    "gradient": _gradient,
    "quick gradient": partial(_gradient, careful=False),
    "exact gradient": _exact_gradient,
    "hessian times": _hessian_times,
    "slope along": _slope_along,
}
