"""A program that has been read for inputs of certain shapes: its graph, and what goes with that."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.autodiff.graph import Graph, Numbers, Shape, Value
from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.compile.loops import unrolled
from backprop_tui.errors import InputError
from backprop_tui.text import brief


class Line(NamedTuple):
    """Where a statement stands in the text, and the shape of its value."""

    start: int
    end: int
    shape: Shape


@dataclass(frozen=True, eq=False)
class Drawn(Numbers):
    """Random numbers. `kind` is their distribution, and the program's own seed if it sets one."""

    kind: tuple[object, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Start(Numbers):
    """Where a parameter starts, and the graph that says so."""

    graph: Graph

    @property
    def shape(self) -> Shape:
        return self.graph.nodes[-1].shape

    @cached_property
    def recipe(self) -> list[object]:
        """Equal for starts that are written alike, whichever random numbers each has drawn."""

        def said(setting: object) -> object:
            if isinstance(setting, Drawn):
                return setting.kind
            if isinstance(setting, Numbers):
                return setting.call or np.asarray(setting.values).tobytes()
            return setting

        return [(n.op, n.operands, n.shape, said(n.setting)) for n in self.graph.nodes]


class Mask(NamedTuple):
    """An input that `dropout` multiplies by: 0 for a share `rate` of its entries."""

    name: str
    shape: Shape
    rate: float


class Program(Struct, frozen=True, eq=False, dict=True):
    rolled: Graph
    """With long loops kept as loops: only for compiling, and for a sweep that is not careful."""
    starts: Mapping[str, Start]
    """The parameters that the text itself declares, in order, and where each starts."""
    names: Mapping[str, int]
    """The node of `rolled` that each name outside the functions stands for in the end."""
    masks: tuple[Mask, ...]
    statistics: tuple[int, ...]
    """The nodes of `rolled` that `batch_norm` takes across the rows."""
    lines: tuple[Line, ...]
    """A line in a function or a loop is here once for each shape that it takes."""
    sizes: frozenset[str]
    """The fixed inputs whose values have served as sizes."""
    elementwise: bool
    """Whether it says nothing of arrays, so that it works alike on one row and on many."""
    written: frozenset[str] = frozenset()
    """The assignments of plain numbers that were taken for parameters."""
    decisive: tuple[object, ...] = ()
    """The plain numbers that reading did more with than multiply and divide. If two numbers of
    rows give the same ones, no other number of rows can take reading another way."""
    seeded: bool = False
    """Whether it has drawn numbers that follow the run's seed."""

    @cached_property
    def _unrolled(self) -> tuple[Graph, dict[int, int]]:
        return unrolled(self.rolled)

    @property
    def graph(self) -> Graph:
        """Node for node as it was typed, with each turn of a loop written out."""
        return self._unrolled[0]

    def node(self, name: str) -> int | None:
        """The node of `graph` that `name` stands for in the end."""
        return self._unrolled[1].get(self.names.get(name, -1))

    def written_out(self, node: int) -> int:
        """The node of `graph` for one of `rolled`."""
        return self._unrolled[1][node]

    @cached_property
    def _looked_up(self) -> tuple[Graph, list[int]]:
        """What is computed on the way to positions, and the nodes that are taken as such."""
        bodies = [node.setting.body for node in self.rolled.nodes if node.op == "loop"]
        hidden = any(node.op == "positions" for body in bodies for node in body.nodes)
        graph = self.rolled
        places = [i for i, node in enumerate(graph.nodes) if node.op == "positions"]
        if hidden or any(graph.nodes[i].op == "loop" for i in graph.sources(places)):
            graph = self.graph
            places = [i for i, node in enumerate(graph.nodes) if node.op == "positions"]
        if not places:
            return graph, []
        graph, moved = Graph(graph.nodes, places[0]).only(places)
        return graph, [moved[i] for i in places]

    @cached_property
    def positions(self) -> Collection[str]:
        """The inputs that are used as positions. No step may move them."""
        graph, places = self._looked_up
        found = {graph.nodes[i].operands[0] for i in places}
        for i in range(max(found, default=0), -1, -1):
            op, operands, *_ = graph.nodes[i]
            if i in found and operands and op != "argmax" and not OPERATIONS[op].truth:
                found.update(operands)
        return [name for name, i in graph.inputs.items() if i in found]

    @property
    def counted(self) -> frozenset[str]:
        """The inputs that must stay whole numbers, and so have no gradient."""
        return self.sizes.union(self.positions)

    def check_positions(self, inputs: Mapping[str, Value]) -> None:
        """Refuse values that would be used as positions, and are none."""
        graph, places = self._looked_up
        if not places:
            return
        others = {name: np.ones(graph.nodes[i].shape) for name, i in graph.inputs.items()}
        for place in places:
            (source,), length = graph.nodes[place].operands, graph.nodes[place].setting
            before = Graph(graph.nodes, source).only([])[0]
            values = evaluate(before, others | dict(inputs))[before.output]
            if fault := position_fault(values, length):
                name = graph.nodes[source].name or " and ".join(before.inputs)
                raise InputError(f"{name} is used as a position, and {fault}")


def position_fault(positions: Value, length: int) -> str:
    """What is wrong with taking these from an axis of `length`, if anything is."""
    found = np.ravel(positions)
    if len(broken := found[~np.isfinite(found) | (found != np.floor(found))]):
        return f"{brief(broken[0])} is not a whole number."
    if len(far := found[(found >= length) | (found < -length)]):
        return (
            f"{brief(far[0], 12)} is past the end of an axis of length {length:,}. "
            f"Positions count from 0, so the last is {length - 1:,}."
        )
    return ""
