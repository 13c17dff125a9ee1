"""The true gradients at each point, and whether other numbers agree with them."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import chain, islice, permutations, takewhile
from typing import NamedTuple, TypeAlias

import numpy as np

from backprop_tui.autodiff.evaluate import compute, evaluate
from backprop_tui.autodiff.graph import Graph, Value
from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.autodiff.sweeps import reverse
from backprop_tui.errors import InputError
from backprop_tui.explain.changes import with_changes
from backprop_tui.explain.verify.points import Trial, is_moved, trials
from backprop_tui.language.conventions import is_count, parameters_among
from backprop_tui.language.worked import Point, Worked, bare
from backprop_tui.waiting import go_on

TOLERANCE, MOST_SIZE = 1e-6, 20_000_000
_SHAKE, _LARGEST_GUARD = 1e-12, 1.1e-6
_GUARDING = ("add", "subtract", "max", "min")
_ORDERING = ("less", "at_most", "greater", "at_least")
_EACH_OUTCOME = 3
"""Remote points are drawn until each comparison has so often held, and so often failed."""
_MOST_POINTS, _FEWEST_POINTS, _MOST_NUMBERS, _NUMBERS_A_NODE = 32, 4, 8_000_000, 100
_ROUNDING = frozenset({"add", "subtract", "multiply", "divide", "power", "sum", "mean", "matmul"})

AtEach: TypeAlias = Callable[[int], Value]
"""A value for each point, by the point's number."""


class _Guard(NamedTuple):
    """A tiny number that keeps a value off 0 or 1, as in `log(p + 1e-9)`. A gradient by hand
    may leave it out, or have one of its own."""

    node: int
    guarded: int
    edge: float
    gap: float

    def matters(self, values: Sequence[Value]) -> bool:
        return bool(np.any(np.abs(values[self.guarded] - self.edge) < 100 * abs(self.gap)))


def _guards(graph: Graph, values: Sequence[Value], moving: Iterable[int]) -> Iterator[_Guard]:
    varies = graph.dependents(moving)
    for op, operands, *_ in graph.nodes:
        pairs = permutations(operands, 2) if op in _GUARDING else ()
        for i, other in pairs:
            if other in varies and i not in varies and not graph.nodes[i].shape:
                edge = float(op == "min" and values[i] > 0.5)
                if 0 < abs(gap := float(values[i]) - edge) < _LARGEST_GUARD:
                    yield _Guard(i, other, edge, gap)


@np.errstate(all="ignore")
def _shaken(graph: Graph, inputs: Mapping[str, Value], guards: Collection[_Guard]) -> list[Value]:
    """Every value, had each operation rounded far more coarsely, and each guard been doubled.

    Equal numbers stay equal.
    """
    doubled = {guard.node: guard.edge + 2 * guard.gap for guard in guards}
    values: list[Value] = []
    exact = graph.sources(i for i, node in enumerate(graph.nodes) if node.op == "positions")
    exact -= graph.sources(i for i, node in enumerate(graph.nodes) if node.op == "argmax")
    for at, node in enumerate(graph.nodes):
        go_on()
        if at in doubled:
            values.append(doubled[at])
            continue
        if node.op in ("input", "constant"):
            values.append(inputs[node.name] if node.op == "input" else node.setting)
            continue
        x, row = compute(node, [values[i] for i in node.operands]), OPERATIONS[node.op]
        if node.op in _ROUNDING or (row.function and not row.corner and row.flows(0)):
            x = np.array(x, float)
            mixed = (x.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)) / 2.0**63 - 1
            whole = (x == np.round(x)) & (node.op in _ROUNDING)
            # Counts and positions are exact, but 1 + exp(-40) is whole only by rounding.
            if at not in exact and not all(np.all(values[i] % 1.0 == 0) for i in node.operands):
                whole = False
            x = np.where(whole, x, x * (1 + _SHAKE * mixed))
        values.append(x)
    return values


def _is_extreme(graph: Graph, values: Sequence[Value], i: int) -> bool:
    """Whether it is an `exp` so far out that backpropagation itself may underflow."""
    x = values[i]
    return graph.nodes[i].op == "exp" and bool(np.any((x > 1e100) | ((x > 0) & (x < 1e-100))))


def _on_a_corner(graph: Graph, forward: Iterable[int], values: Sequence[Value]) -> bool:
    """There, any of several slopes is as good as ours."""
    for i in forward:
        node = graph.nodes[i]
        operands = [values[j] for j in node.operands]
        if node.op in ("largest", "smallest"):
            top = compute(node._replace(setting=(node.setting[0], True)), operands)
            if np.sum(operands[0] == top) > np.size(top):
                return True
        elif operands and (corner := OPERATIONS[node.op].corner) and np.any(corner(*operands)):
            return True
    return False


@np.errstate(all="ignore")
def misses(mine: Value, true: Value, slack: Value = 0.0) -> Value:
    """For each entry, whether it differs by more than rounding explains."""
    allowed = TOLERANCE * (np.abs(true) + np.max(np.abs(true)) / 100) + slack
    return ~(np.abs(mine - true) <= allowed)


def is_plain(mine: Value, true: Value) -> bool:
    """Whether they differ by so much that nobody would put it down to rounding."""
    return not fits(mine, true) or bool(np.any(misses(mine, true, np.max(np.abs(true)) / 10)))


def fits(mine: Value, true: Value) -> bool:
    """Whether the shapes agree. One number may stand for an array that is full of it."""
    a, b = np.shape(mine), np.shape(true)
    return len(a) <= len(b) and all(m in (1, n) for m, n in zip(a[::-1], b[::-1], strict=False))


class Evidence:
    def __init__(self, worked: Worked, point: Point, asked: Collection[str]) -> None:
        """`asked` are the names whose gradients are to be judged."""
        self.worked, graph = worked, worked.graph
        if graph.inputs.keys() - point.values.keys():
            raise InputError("a parameter is made after the loss. Move it up, or remove it.")
        named = sorted({i for each in worked.versions.values() for i in each})
        self.sweep = reverse(graph, named)
        self.trials: list[Trial] = []
        self.values: list[list[Value]] = []
        """At each point, the value of every node of the sweep."""
        guards: list[_Guard] = []
        self._shaken = cache(lambda k: _shaken(self.sweep.graph, self.trials[k].values, guards))
        self.size = sum(_NUMBERS_A_NODE + math.prod(x.shape) for x in self.sweep.graph.nodes)
        if self.size > MOST_SIZE:
            raise InputError(
                f"both passes together hold over {MOST_SIZE:,} numbers. Use smaller arrays, or a "
                "smaller --batch: the same lines hold for every size."
            )
        wanted = max(_FEWEST_POINTS, min(_MOST_POINTS, _MOST_NUMBERS // self.size))
        slopes = [self.sweep.derivatives[i] for name in asked for i in worked.versions[name]]
        asked = set(map(bare, asked))
        held = {*point.counted, *self._held(point, asked)}
        # A weight that is only not trained, such as a bias of zeros, is no array of labels.
        data = {name for name in point.fixed if name not in point.declared or name[0] in "yY"}
        draw = partial(
            trials, point.values, held, data | point.columns, asked, self._factors(point)
        )
        tests = [i for i in worked.forward if graph.nodes[i].op in _ORDERING]
        unseen = Counter({(i, holds): _EACH_OUTCOME for i in tests for holds in (True, False)})
        usual = takewhile(lambda _: len(self.trials) < wanted, islice(draw(), 8 * wanted))
        remote = takewhile(lambda _: unseen and self.trials, islice(draw(remote=True), wanted))
        for k, trial in enumerate(chain(usual, remote)):
            if k == 1 and self.trials:
                continue
            try:
                values = evaluate(self.sweep.graph, trial.values)
            except IndexError:
                if k:
                    continue
                raise InputError("a position in the backward pass is past the end.") from None
            defined = all(np.isfinite(values[i]).all() for i in (graph.output, *slopes))
            if k < 2:
                moving = (i for x, i in graph.inputs.items() if is_moved(x, held, asked))
                guards[:] = _guards(graph, values, moving)
                idle = [guard for guard in guards if not guard.matters(values)]
                if defined:  # a name that is not asked for by its spelling may yet be judged
                    others = (self.sweep.derivatives[i] for i in named)
                    slopes = [i for i in others if np.isfinite(values[i]).all()]
                tame = [i for i in worked.forward if not _is_extreme(graph, values, i)]
            defined = defined and not any(guard.matters(values) for guard in idle)
            defined = defined and not any(_is_extreme(graph, values, i) for i in tame)
            seen = Counter((i, holds) for i, holds in unseen if np.any(values[i] == holds))
            needed = seen or len(self.trials) < wanted
            if defined and needed and (k or not _on_a_corner(graph, worked.forward, values)):
                self.trials.append(trial)
                self.values.append(values)
                unseen -= seen
        if not self.trials:
            raise InputError(
                "the loss or its gradient is not finite at the given point, or at any other that "
                "was tried. Give a point where they are."
            )
        self.points = range(len(self.trials))

    def _held(self, point: Point, asked: Collection[str]) -> Iterator[str]:
        """Inputs that the loss does not use, labels that it tests with ==, counts and guards."""
        graph, forward = self.worked.graph, self.worked.forward
        tests = (graph.nodes[i] for i in forward if graph.nodes[i].op in ("equal", "unequal"))
        tested = {i for node in tests for i in node.operands}
        added = {i for node in graph.nodes if node.op in _GUARDING for i in node.operands}
        shapes = {node.shape for node in graph.nodes}
        for name, i in graph.inputs.items():
            x = 0 if graph.nodes[i].shape else point.values.get(name, 0)
            counts = not graph.nodes[i].shape and is_count(name, x, shapes)
            guards = i in added and 0 < x < _LARGEST_GUARD
            if i not in forward or ((i in tested or counts or guards) and name not in asked):
                yield name

    def _factors(self, point: Point) -> set[str]:
        """The single numbers that are data, and that the loss only multiplies by."""
        graph = self.worked.graph
        shapes = {name: graph.nodes[i].shape for name, i in graph.inputs.items()}
        trained = {*parameters_among(shapes)} - point.fixed - point.columns
        others = (graph.nodes[i] for i in self.worked.forward)
        used = {i for x in others if x.op not in ("multiply", "negate") for i in x.operands}
        return {k for k, i in graph.inputs.items() if not (shapes[k] or k in trained or i in used)}

    def is_number(self, node: int) -> bool:
        """Whether it is computed from no input."""
        return self.worked.graph.sources([node]).isdisjoint(self.worked.graph.inputs.values())

    def is_zero(self, node: int) -> bool:
        """Whether it is the zeros that a sum starts from."""
        return not np.any(self.values[0][node]) and self.is_number(node)

    def holds_as_given(self, mine: AtEach, true: AtEach, slack: float = 0) -> bool:
        """Whether the two agree at the given point, if that is among the points."""
        comparable = self.trials[0].given and fits(mine(0), true(0))
        return comparable and not np.any(misses(mine(0), true(0), slack))

    def value(self, node: int) -> AtEach:
        return lambda k: self.values[k][node] * 1.0

    def true(self, node: int) -> AtEach:
        """The gradient of a node of the forward pass."""
        return self.value(self.sweep.derivatives[node])

    @np.errstate(all="ignore")
    def rounding(self, k: int, nodes: Iterable[int]) -> float:
        """How far rounding alone may have moved these nodes, many times over."""
        moves = (np.abs(self._shaken(k)[i] * 1.0 - self.values[k][i]) for i in nodes)
        return 10 * sum(float(np.max(move, initial=0, where=np.isfinite(move))) for move in moves)

    def first_miss(self, mine: AtEach, true: AtEach, nodes: Sequence[int]) -> int | None:
        """The first point where the two differ by more than the rounding of `nodes`."""
        return next((k for k in self.points if self._misses(k, mine(k), true(k), nodes)), None)

    def plainest_miss(self, mine: AtEach, true: AtEach, nodes: Sequence[int]) -> int:
        """The first point where they differ by a tenth, if there is one."""
        missed = [k for k in self.points if self._misses(k, mine(k), true(k), nodes)] or [0]
        return next((k for k in missed if is_plain(mine(k), true(k))), missed[0])

    def _misses(self, k: int, a: Value, b: Value, nodes: Sequence[int]) -> bool:
        if not fits(a, b):
            return True
        judged = np.isfinite(a) if self.trials[k].far else True
        return bool(
            np.any(misses(a, b) & judged) and np.any(misses(a, b, self.rounding(k, nodes)) & judged)
        )

    def agrees(self, node: int, forward: int, times: float = 1) -> bool:
        """Whether `node` holds the gradient of the node `forward`, or a multiple of it."""
        nodes, mine = [node, self.sweep.derivatives[forward]], self.value(node)
        return self.first_miss(lambda k: mine(k) / times, self.true(forward), nodes) is None

    def vanishes(self, forward: int) -> bool:
        """Whether that node's gradient is 0 everywhere, as that of a softmax's shift is."""
        nodes = [self.sweep.derivatives[forward]]
        return self.first_miss(lambda k: 0.0, self.true(forward), nodes) is None

    def depends(self, node: int, on: int) -> bool:
        """Whether the value of `node` would be another, were that of `on` doubled."""
        graph = self.worked.graph
        if on not in graph.sources([node]):
            return False
        positions = {i for i, made in enumerate(graph.nodes) if made.op == "positions"}

        def changed(k: int) -> Value:
            values = self.values[k]
            return with_changes(graph, values, {on: 2.0 * values[on]}, node, positions) * 1.0

        return self.first_miss(changed, self.value(node), [node]) is not None

    def mended(self, helper: int, meant: int, node: int, times: float = 1) -> AtEach:
        """The value of `node`, if `helper` held `times` the gradient of `meant`."""
        graph, true = self.worked.graph, self.true(meant)
        return lambda k: with_changes(graph, self.values[k], {helper: times * true(k)}, node) * 1.0

    def mends(self, helper: int, meant: int, node: int, forward: int, times: float = 1) -> bool:
        """Whether `node` would then hold the gradient of `forward`."""
        nodes = [self.sweep.derivatives[i] for i in (meant, forward)]
        mine = self.mended(helper, meant, node, times)
        return self.first_miss(mine, self.true(forward), nodes) is None
