"""How far the first word lies from the loss, and how much work must wait: counted on the graph.

A *stage* is one named group of nodes that mixes words: a cell, or an attention head.
"""

import math
from typing import NamedTuple

from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.networks.sequences.models import Model


class Distance(NamedTuple):
    path: int
    """The stages on the shortest way that a gradient can take to the first word."""
    operations: int
    """The operations on the shortest way."""
    waits: int
    """The longest chain of stages of which each needs the result of the one before."""


def distance(model: Model) -> Distance:
    nodes, reading = model.graph.nodes, model.reading
    start = (reading.cells[0].word if reading.cells else reading.vectors).index
    stages, operations = [math.inf] * len(nodes), [math.inf] * len(nodes)
    stages[start], operations[start] = bool(nodes[start].group), 0
    waits = [int(bool(node.group)) for node in nodes]
    for i, node in enumerate(nodes):
        for port, operand in enumerate(node.operands):
            entered = bool(node.group) and node.group != nodes[operand].group
            waits[i] = max(waits[i], waits[operand] + entered)
            if OPERATIONS[node.op].flows(port):
                stages[i] = min(stages[i], stages[operand] + entered)
                operations[i] = min(operations[i], operations[operand] + 1)
    end = model.graph.output
    return Distance(int(stages[end]), int(operations[end]), waits[end])
