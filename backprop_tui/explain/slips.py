"""What is legal in a program, and very likely not what was meant. The graph alone shows it."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from backprop_tui.autodiff.graph import Graph
from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.explain.note import Note
from backprop_tui.explain.spelling import mentioned, stated
from backprop_tui.language.gradient_names import subject

_MOST_OF_A_KIND = 3


@lru_cache(maxsize=4)
def slips(graph: Graph) -> tuple[Note, ...]:
    used = graph.sources([graph.output])
    kinds = {"unused": _unused, "broadcast": _column_meets_row, "squashed-twice": _squashed_twice}
    return tuple(
        Note(kind, text)
        for kind, find in kinds.items()
        for text in islice(find(graph, used), _MOST_OF_A_KIND)
    )


def _unused(graph: Graph, used: set[int]) -> Iterator[str]:
    """Lines outside loops and functions. `output` is for pictures, and a gradient is no term."""
    nodes = graph.nodes
    read = {j for node in nodes for j in node.operands}
    used = used | graph.sources([graph.named.get("output", graph.output)])
    for i, node in enumerate(nodes):
        idle = node.operands and i not in read and i not in used and "for " not in node.group
        if idle and not subject(node.name, graph.named):
            yield (
                f"The loss does not use {mentioned(graph, i)}. It is the last line alone, "
                f"{mentioned(graph, graph.output)}. End with a line that has all of its terms."
            )


def _column_meets_row(graph: Graph, used: set[int]) -> Iterator[str]:
    nodes = graph.nodes
    for i, node in enumerate(nodes):
        if i not in used or len(node.shape) != 2 or not node.operands or OPERATIONS[node.op].pull:
            continue
        n = node.shape[0]
        sides = {nodes[j].shape: j for j in node.operands}
        if n == 1 or node.shape in sides or not {(n, 1), (n,)} <= sides.keys():
            continue
        column, row = sides[n, 1], sides[n,]
        if nodes[column].op != "reshape" or nodes[column].name:  # x[:, None] - x is meant
            a, b = mentioned(graph, column), mentioned(graph, row)
            yield (
                f"{a} is {n}×1 and {b} is a vector of {n}, so together they make {n}×{n}: every "
                f"entry meets every other. To pair them up, give both one shape with .reshape(-1)."
            )


def _squashed_twice(graph: Graph, used: set[int]) -> Iterator[str]:
    nodes = graph.nodes
    for i, node in enumerate(nodes):
        if i in used and node.op == "cross_entropy" and nodes[node.operands[0]].op == "sigmoid":
            score = mentioned(graph, nodes[node.operands[0]].operands[0])
            yield (
                f"cross_entropy applies the sigmoid itself, so {stated(graph, i)} applies it "
                f"twice. Give it the score, {score}."
            )
        calls = [part.partition("#")[0] for part in node.group.split("/")]
        if node.op == "largest" and {"softmax_cross_entropy", "cross_entropy"} & {*calls}:
            made = nodes[node.operands[0]].group.rpartition("/")[2]
            if i in used and made.startswith("softmax#"):
                yield "This cross entropy applies the softmax itself. Give it the raw scores."
