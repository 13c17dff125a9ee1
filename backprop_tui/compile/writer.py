"""What writing a function on floats and one on arrays have in common."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, TypeAlias

from backprop_tui.autodiff.graph import Graph
from backprop_tui.compile.simplify import simplify

Layout: TypeAlias = "int | Sequence[Layout]"
"""A node's number, or a sequence of layouts, which is passed or returned as a tuple."""
Packed: TypeAlias = int | Sequence[int]
"""A node; or several, whose entries follow one another in one flat vector."""
Function: TypeAlias = Callable[..., Any]
Precision: TypeAlias = Literal["float32", "float64"]


def _flatten(layout: Layout) -> Iterator[int]:
    if isinstance(layout, int):
        yield layout
    else:
        for item in layout:
            yield from _flatten(item)


class Writer:
    """The source of one function, as it is being written."""

    precision: Precision = "float64"

    def __init__(
        self, graph: Graph, arguments: Sequence[Layout], results: Layout, loosely: bool = False
    ) -> None:
        graph, self._moved = simplify(graph, _flatten(results), loosely=loosely)
        self.nodes, self._results = graph.nodes, results
        ends = [self._moved[i] for i in _flatten(results)]
        self.order = sorted(graph.sources(ends))
        """The nodes that the results need."""
        self.uses = Counter([*ends, *(j for i in self.order for j in self.nodes[i].operands)])
        self.code = {i: f"x{i}" for i in graph.inputs.values()}
        """The variable or the expression of each node so far."""
        self.names: dict[str, Any] = {}
        self.lines: list[str] = []
        self._parameters = [self._parameter(f"a{k}", each) for k, each in enumerate(arguments)]

    def _parameter(self, name: str, layout: Layout) -> str:
        if isinstance(layout, int):
            return self.spell(layout)
        self.lines.append(f"{self.spell(layout)} = {name}")
        return name

    def spell(self, layout: Layout) -> str:
        if isinstance(layout, int):
            return self.code[self._moved[layout]]
        return f"({''.join(f'{self.spell(item)}, ' for item in layout)})"

    def bind(self, thing: object) -> str:
        """A name by which the function can reach `thing`."""
        name = f"k{len(self.names)}"
        self.names[name] = thing
        return name

    def define(self, fallback: Function | None = None) -> Function:
        """Compile the lines. If their arithmetic raises an error, `fallback` takes the call."""
        call = f"({', '.join(self._parameters)})"
        lines = [*self.lines, f"return {self.spell(self._results)}"]
        if fallback:
            rescue = f"except (ArithmeticError, ValueError): return {self.bind(fallback)}{call}"
            lines = ["try:", *(f" {line}" for line in lines), rescue]
        exec(compile("\n ".join([f"def f{call}:", *lines]), "<generated>", "exec"), self.names)
        function: Function = self.names.pop("f")  # left in, it would hold its arrays in a cycle
        return function
