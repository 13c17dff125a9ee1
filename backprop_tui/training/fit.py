"""What a formula over data predicts, and what it aims at, read from its graph."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Array, Graph, Term
from backprop_tui.compile import Function, array_function
from backprop_tui.errors import InputError
from backprop_tui.training.newton import ripple
from backprop_tui.training.packing import Packing
from backprop_tui.training.problem import Problem, Vector, taken

_SUMS = {"add": (1, 1), "subtract": (1, -1), "negate": (-1,)}
_LOGS = ("log", "log2", "log10")


@dataclass(frozen=True)
class Fit:
    """A prediction, and the target that the loss compares it with."""

    features: tuple[str, ...]
    """The columns that the prediction reads."""
    target: str
    """The target's name, or "target" if it is a computed value without one."""
    function: Callable[[int], Function]
    """For a number of rows."""
    packing: Packing

    def compare(self, weights: Vector, columns: Mapping[str, Array]) -> tuple[Array, Array]:
        """The prediction and the target of each row. `columns` are the problem's, in its order."""
        data = list(columns.values())
        predicted, actual = self.function(len(data[0]))(self.packing.split(weights), data)
        zeros = np.zeros(len(data[0]))
        return np.ravel(predicted) + zeros, np.ravel(actual) + zeros


class _Pair(NamedTuple):
    terms: Mapping[int, float]
    """The prediction, as a weighted sum of nodes."""
    target: int
    score: bool = False
    """Whether that sum is a score, whose sigmoid is the prediction."""


@lru_cache(maxsize=4)
def find_fit(problem: Problem) -> Fit | None:
    """The last comparison in the program of something trained with data alone, if it has one."""
    if not problem.scalar and (problem.model.looping or not problem.rows):
        return None
    graph = problem.model.program(problem.batch).graph
    if (pair := next(_Reader(problem, graph).pairs(), None)) is None:
        return None
    read, compiled = graph.sources(pair.terms), lru_cache(maxsize=6)(partial(_compiled, problem))
    fit = Fit(
        tuple(name for name in problem.columns if graph.inputs.get(name) in read),
        graph.nodes[pair.target].name or "target",
        (lambda rows: compiled(0)) if problem.scalar else compiled,
        problem.packing,
    )
    return fit if problem.scalar or _row_by_row(problem, fit) else None


def _compiled(problem: Problem, rows: int) -> Function:
    graph = problem.model.program(rows).graph
    pair = next(_Reader(problem, graph).pairs())
    builder, terms = problem.model.rebuilt(graph)
    total: Term = sum((terms[i] * k for i, k in pair.terms.items()), builder.constant(0))
    prediction = total.apply("sigmoid") if pair.score else total
    extended = builder.graph(prediction)
    arguments = [
        [extended.inputs[name] for name in part] for part in (problem.names, problem.columns)
    ]
    return array_function(extended, arguments, [prediction.index, terms[pair.target].index])


def _row_by_row(problem: Problem, fit: Fit) -> bool:
    """Whether each row has one prediction, which the other rows do not affect."""
    weights = problem.start + ripple(len(problem.start)) / 10
    try:
        among, alone = (fit.compare(weights, taken(problem.columns, slice(n))) for n in (7, 1))
    except (ValueError, StopIteration, InputError):
        return False
    return np.shape(alone) == (2, 1) and np.allclose(np.array(among)[:, :1], alone, 1e-9, 0)


class _Reader:
    def __init__(self, problem: Problem, graph: Graph) -> None:
        self.graph = graph
        self.nodes, inputs = self.graph.nodes, self.graph.inputs
        self.columns = {inputs[name] for name in problem.columns if name in inputs}
        self.trained = self.graph.dependents(inputs[n] for n in problem.names if n in inputs)
        self.data = self.graph.dependents(self.columns) - self.trained

    def pairs(self) -> Iterator[_Pair]:
        order = sorted(self.graph.sources([self.graph.output]) & self.trained, reverse=True)
        for i in order:
            op, operands = self.nodes[i].op, self.nodes[i].operands
            if op == "cross_entropy" and operands[1] in self.data:
                yield _Pair({operands[0]: 1}, operands[1], score=True)
            elif op == "squared_error":
                yield from self.sides({operands[0]: 1, operands[1]: -1})
            elif op == "multiply" and (pair := self.likelihood(*operands)):
                yield pair
            elif self.measures_size(i):
                yield from self.sides({self.unscaled(operands[0]): 1})

    def measures_size(self, i: int) -> bool:
        """Whether a node is an even power of its first operand, or its absolute value."""
        op, operands, _, setting, *_ = self.nodes[i]
        if op == "multiply":
            return self.alike(*operands)
        if op == "pow" and self.nodes[operands[1]].op == "constant":
            op, setting = "power", self.nodes[operands[1]].setting
        return op in ("abs", "cosh") or (op == "power" and setting > 0 and setting % 2 == 0)

    def alike(self, first: int, second: int) -> bool:
        """Whether two nodes are one expression, though it may have been typed twice."""
        waiting, seen = [(first, second)], set()
        while waiting:
            pair = waiting.pop()
            if pair[0] != pair[1] and pair not in seen:
                seen.add(pair)
                a, b = (self.nodes[i] for i in pair)
                if a.op == "input" or (a.op, a.setting) != (b.op, b.setting):
                    return False
                waiting += zip(a.operands, b.operands, strict=True)
        return True

    def unscaled(self, i: int) -> int:
        """The error inside `error / sigma` or `weight * error`."""
        while self.nodes[i].op in ("multiply", "divide"):
            a, b = self.nodes[i].operands
            if b not in self.trained:
                i = a
            elif a not in self.trained and self.nodes[i].op == "multiply":
                i = b
            else:
                break
        return i

    def sides(self, error: Mapping[int, int]) -> Iterator[_Pair]:
        """Take a sum apart, and move its target to the other side."""
        signs = Counter(error)
        for i in range(max(error), -1, -1):
            whole = i not in self.trained and self.nodes[i].name  # a target that has a name
            if i in signs and self.nodes[i].op in _SUMS and not whole:
                sign = signs.pop(i)
                for j, turn in zip(self.nodes[i].operands, _SUMS[self.nodes[i].op], strict=True):
                    signs[j] += sign * turn
        terms = {i: float(sign) for i, sign in signs.items() if 0 < abs(sign) < 1e300}
        moving = self.trained.intersection(terms)
        features = self.graph.sources(moving) & self.columns
        lean = sum(terms[i] for i in moving)
        targets = self.data.intersection(terms)
        if moving and targets:
            # The target is no feature, and stands against the trained terms.
            target = max(targets, key=lambda i: (i not in features, terms[i] * lean < 0, i))
            weight = -terms.pop(target)
            yield _Pair({i: k / weight for i, k in terms.items()}, target)

    def likelihood(self, a: int, b: int) -> _Pair | None:
        """`y * log(p)`, in either order. Its partner `(1 - y) * log(1 - p)` is passed over."""
        for label, log in ((a, b), (b, a)):
            while self.nodes[label].op == "negate":
                label = self.nodes[label].operands[0]
            while self.nodes[log].op == "negate":
                log = self.nodes[log].operands[0]
            plain = label in self.data and self.nodes[label].op != "subtract"
            if plain and self.nodes[log].op in _LOGS:
                return _Pair({self.nodes[log].operands[0]: 1}, label)
        return None
