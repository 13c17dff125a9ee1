"""Find the layers in a graph, by what its nodes compute and never by their names."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.autodiff.graph import Array, Graph, Node
from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.explain.layers.network import Layer, Network, origin
from backprop_tui.explain.slidings import Sliding, slidings
from backprop_tui.language.program import Program
from backprop_tui.training.problem import Problem

_PROBES = np.array([-30, -7, -2.5, -1, -0.3, 0.2, 0.9, 1.7, 8, 25])
_ACTIVATIONS = ("relu", "tanh", "sigmoid", "leaky_relu", "gelu", "softplus", "sin")
_REDUCTIONS = ("sum", "mean", "largest", "smallest")
_REARRANGING = ("transpose", "reshape", "copy")
_ADDING = ("add", "subtract", "negate", "sum", "mean")
_LINEAR = ("input", "broadcast", "part", "assemble", "windows", "assign", *_REARRANGING, *_ADDING)


def network_of(problem: Problem, program: Program | None = None) -> Network:
    """Of a problem with a `dataset`: in the program as a step runs it, or in another of its."""
    return _network(program or problem.model.usual, frozenset((*problem.names, *problem.fixed)))


@lru_cache(maxsize=16)
def _network(program: Program, parameters: frozenset[str]) -> Network:
    graph, output = program.graph, program.node("output")
    finder = _Finder(program, parameters, graph.output if output is None else output)
    layers = [layer for i in sorted(finder.used) if (layer := finder.layer_at(i))]
    if layers and output is None:  # nothing says where the last layer ends, and the loss begins
        last, end = layers[-1], layers[-1].total
        layers[-1] = replace(last, activated=end, output=end, activation="none", skips=False)
    end = layers[-1].output if layers and output is None else finder.end
    varying = graph.sources([end]) & finder.varying
    masks = frozenset(graph.inputs[mask.name] for mask in program.masks)
    stacked = (
        bool(layers)
        and origin(graph, _unshaped(graph, layers[0]), masks) == graph.inputs["X"]
        and math.prod(graph.nodes[end].shape) == math.prod(graph.nodes[layers[-1].output].shape)
        and all(a.units == b.inputs or a.window or b.window for a, b in pairwise(layers))
        and all(finder.feeds(a.output, b.source) for a, b in pairwise(layers))
        and finder.feeds(layers[-1].output, end)
    )
    answers = output and graph.output in finder.of_target and finder.rows_stay_apart(program)
    return Network(
        graph=graph,
        layers=tuple(layers),
        by_columns=frozenset(finder.by_columns),
        masks=masks,
        stacked=stacked,
        linear=all(_is_linear(graph.nodes[i], varying) for i in varying),
        answer_shape=graph.nodes[end].shape if answers else (),
    )


def _unshaped(graph: Graph, layer: Layer) -> int:
    """What a layer takes in. For a convolution, that is before its rows were shaped and scaled."""
    node, nodes = layer.source, graph.nodes
    while layer.window and nodes[node].op in ("reshape", "add", "subtract", "multiply", "divide"):
        arrays = [i for i in nodes[node].operands if nodes[i].op != "constant"]
        if len(arrays) != 1:
            break
        node = arrays[0]
    return node


def _is_linear(node: Node, varying: Collection[int]) -> bool:
    varies = [operand in varying for operand in node.operands]
    if node.op in ("multiply", "matmul"):
        return sum(varies) == 1
    return not varies[1] if node.op == "divide" else node.op in _LINEAR


class _Finder:
    def __init__(self, program: Program, parameters: frozenset[str], end: int) -> None:
        self.graph = graph = program.graph
        self.nodes, self.end, self.used = graph.nodes, end, graph.sources([end])
        inputs = graph.inputs
        self.parameters = {i for name, i in inputs.items() if name in parameters}
        self.varying = graph.dependents([inputs["X"]] if "X" in inputs else [])
        self.of_target = graph.dependents([inputs["y"]] if "y" in inputs else [])
        given = {"X", "y", *parameters, *(mask.name for mask in program.masks)}
        self.of_statistics = graph.dependents(i for k, i in inputs.items() if k not in given)
        self.of_inputs = graph.dependents(inputs.values())
        self.by_columns: set[int] = set()
        self.slidings = {each.core: each for each in slidings(graph).values()}
        self.users: dict[int, list[int]] = defaultdict(list)
        for i in self.used:
            for operand in set(self.nodes[i].operands):
                self.users[operand].append(i)

    def parameter(self, node: int, through: Sequence[str]) -> tuple[str | None, int]:
        """The parameter that `node` is, but for steps `through`; and how many are transposes."""
        turns = 0
        while self.nodes[node].op in through:
            turns += self.nodes[node].op == "transpose"
            node = self.nodes[node].operands[0]
        return self.nodes[node].name if node in self.parameters else None, turns

    def layer_at(self, i: int) -> Layer | None:
        node = self.nodes[i]
        if i in self.slidings:
            return self.convolution(self.slidings[i])
        if node.op != "matmul" or any(len(self.nodes[j].shape) != 2 for j in node.operands):
            return None
        columns = node.operands[1] in self.varying
        source, matrix = node.operands[::-1] if columns else node.operands
        weight, turns = self.parameter(matrix, ("transpose", "copy"))
        if weight is None or source not in self.varying:
            return None
        inputs, units = self.nodes[matrix].shape[:: -1 if columns else 1]
        self.by_columns.update((source, i) if columns else ())
        bare = Layer(
            weight, columns != turns % 2, inputs, units, source,
            product=i, total=i, activated=i, output=i, steps=(i,),
        )  # fmt: skip
        return self.followed(bare)

    def convolution(self, sliding: Sliding) -> Layer | None:
        source, end = sliding.source, sliding.result
        if sliding.filters is None or source not in self.varying or len(self.nodes[end].shape) < 4:
            return None
        weight, _ = self.parameter(sliding.filters, ("reshape", "copy"))
        if weight is None:
            return None
        bias = None if sliding.bias is None else self.parameter(sliding.bias, _REARRANGING)[0]
        units, *window = self.nodes[sliding.filters].shape
        bare = Layer(
            weight, False, math.prod(window), units, source, product=sliding.core, total=end,
            activated=end, output=end, steps=(end,), bias=bias, window=sliding.window,
        )  # fmt: skip
        return self.followed(bare)

    def pooling(self, layer: Layer, step: list[int]) -> int | None:
        """The result of `step`, if that begins to pool the maps: by windows, or each as a whole."""
        at, last = layer.output, self.nodes[step[-1]]
        if not layer.window or layer.pooled:
            return None
        if last.op in _REDUCTIONS and last.operands == (at,) and last.setting[0] == (2, 3):
            return step[-1]
        pools = (x for x in self.slidings.values() if x.source == at and x.filters is None)
        return next((x.result for x in pools if self.feeds(step[-1], x.result)), None)

    def followed(self, layer: Layer) -> Layer:
        """`layer` with each further step that takes its output and passes on as many numbers."""
        entering = None  # where a row of steps began that treat each number alike
        while step := self.step_from(at := layer.output):
            if (pooled := self.pooling(layer, step)) is not None:
                layer, entering = self.activated(layer, entering), None
                layer = replace(
                    layer, output=pooled, steps=(*layer.steps, pooled), pooled=(at, pooled)
                )
                continue
            end, last = step[-1], self.nodes[step[-1]]
            turned, shape = last.op == "transpose" and not layer.window, self.nodes[at].shape
            if layer.window and last.op == "transpose":
                break
            others = {j for i in step for j in self.nodes[i].operands} - {at, *step}
            joins = others & self.varying
            if last.shape != (shape[::-1] if turned else shape) or others & self.of_target:
                break
            if joins and not (step == [end] and last.op == "add" and max(joins) < layer.product):
                break
            if turned != (at in self.by_columns):
                self.by_columns.add(end)
            alike = not others & self.of_inputs and all(self.by_entry(i) for i in step)
            if not alike:
                layer = self.activated(layer, entering)
            entering = (at if entering is None else entering) if alike else None
            if joins:
                layer = replace(layer, skips=True)
            elif at == layer.total and not layer.bias and step == [end]:
                layer = self.biased(layer, end, others)
            if kind := self.normalization(at, step, others):
                layer = replace(layer, normalization=kind)
            layer = replace(layer, output=end, steps=(*layer.steps, end))
        layer = self.activated(layer, entering)
        return replace(layer, activated=max(layer.activated, layer.total))

    def step_from(self, at: int) -> list[int]:
        """The nodes up to the next one that every use of `at` leads through, short of a product."""
        waiting, step = set(self.users[at]), []
        while waiting:
            waiting.remove(i := min(waiting))
            if self.nodes[i].op == "matmul":
                break
            step.append(i)
            if not waiting:
                return step
            waiting.update(self.users[i])
        return []

    def by_entry(self, i: int) -> bool:
        """Whether a node treats every entry alike, and by itself."""
        node = self.nodes[i]
        plain = all(j in self.varying or not self.nodes[j].shape for j in node.operands)
        return plain and not OPERATIONS[node.op].pull

    def biased(self, layer: Layer, end: int, others: set[int]) -> Layer:
        if self.nodes[end].op == "transpose":
            return replace(layer, total=end)
        if self.nodes[end].op != "add" or len(others) != 1:
            return layer
        bias, _ = self.parameter(added := min(others), _REARRANGING)
        fits = math.prod(self.nodes[added].shape) == layer.units
        return replace(layer, bias=bias, total=end) if bias and fits else layer

    def normalization(self, at: int, step: list[int], others: set[int]) -> str | None:
        """`layer` or `batch`, if the step divides by a spread."""
        if self.nodes[step[-1]].op == "divide" and others & self.of_statistics:
            return "batch"
        nodes = [self.nodes[i] for i in step]
        axes = {node.setting[0] for node in nodes if node.op in ("sum", "mean")}
        rooted = any(n.op == "sqrt" or (n.op == "power" and abs(n.setting) == 0.5) for n in nodes)
        if len(axes) != 1 or not rooted:
            return None
        return "batch" if int(at in self.by_columns) in axes.pop() else "layer"

    def activated(self, layer: Layer, entering: int | None) -> Layer:
        """Tell what the steps from `entering` compute by trying them on some numbers."""
        if entering is None or layer.activation != "none":
            return layer
        last = self.nodes[layer.output]
        if last.operands == (entering,) and last.op in _ACTIVATIONS:
            name = last.op
        else:
            nodes = list(self.nodes[: layer.output + 1])
            nodes[entering] = Node("input", name="z")
            graph, _ = Graph(tuple(nodes), layer.output).only([])
            name = _recognized(evaluate(graph, {"z": _PROBES})[graph.output])
        if name == "none":
            return layer
        return replace(layer, activation=name, before_activation=entering, activated=layer.output)

    def feeds(self, start: int, end: int) -> bool:
        found = {start}
        for i in range(start + 1, end + 1):
            if not found.isdisjoint(self.nodes[i].operands):
                found.add(i)
        return end in found

    def rows_stay_apart(self, program: Program) -> bool:
        """What `batch_norm` takes across the rows is fixed after training, and does not count."""
        if self.end in self.of_target or self.end not in self.varying:
            return False
        rows = self.nodes[self.graph.inputs["X"]].shape[0]
        fixed = [program.rolled.nodes[i].group for i in program.statistics]
        for node in (self.nodes[i] for i in self.used & self.varying):
            if node.op in _REDUCTIONS and node.group not in fixed:
                shape = self.nodes[node.operands[0]].shape
                columns = bool(self.by_columns) and shape[-1] == rows
                axis = len(shape) - 1 if columns else 0
                if axis in node.setting[0] and shape[axis] == rows:
                    return False
        return True


@np.errstate(all="ignore")
def _recognized(values: Array) -> str:
    for name in _ACTIVATIONS:
        if np.allclose(values, OPERATIONS[name].array(_PROBES), rtol=1e-9, atol=1e-12):
            return name
    slopes = np.diff(np.asarray(values, float)) / np.diff(_PROBES)
    return "none" if np.allclose(slopes, slopes[0], rtol=1e-9, atol=0) else "other"
