"""Which horizontal lane each node and wire takes. Nothing here knows about cells or text.

The graph is laid from the loss back to the inputs, as a compiler allots registers. A value holds
its lane from its node to its last use. A gate has three ports, and where the order of operands
matters they enter in reading order: above, left, below. An operand that is in the wrong lane for
its port is brought over by a fork. Small graphs keep several partial plans, and take the best.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, permutations
from operator import itemgetter
from typing import NamedTuple

from backprop_tui.autodiff.graph import Graph
from backprop_tui.autodiff.operations import OPERATIONS

ABOVE, LEFT, BELOW = -1, 0, 1

_COMMUTATIVE = frozenset({"add", "multiply", "min", "max", "and", "or", "equal"})
_SEARCH_BUDGET = 240
"""Partial plans kept, times nodes: it bounds the time that the search takes."""
_WIDEST_SEARCH = 8
_LANE_COST, _CROSSING_COST, _FORK_COST, _CROWDING_COST = 12, 5, 3, 4


class Feed(NamedTuple):
    """How one operand reaches its gate."""

    port: int
    side: int
    lane: int
    """The lane in which the wire arrives."""
    source: int
    """The operand's own lane. If that is another, the wire forks from it."""


class Stop(NamedTuple):
    """A node in its lane, with the wires that enter it."""

    node: int
    lane: int
    feeds: tuple[Feed, ...]


@dataclass(frozen=True, eq=False)
class Plan:
    """Every node that has a place of its own, from right to left. Lanes count down from 0."""

    graph: Graph
    stops: tuple[Stop, ...]
    lanes: int
    inlined: dict[int, int]
    """For each constant that is written inside a gate, as in `(×0.5)`, that gate's node."""
    cost: float


class _Draft(NamedTuple):
    """A partial plan. Sets of lanes are bit masks, so thousands of lanes stay cheap."""

    cost: float
    busy: int
    crowded: int
    """The lanes that already have something at this distance from the loss."""
    top: int
    bottom: int
    held: dict[int, int]
    """The lane of each value that has been used, and not yet placed."""
    stop: Stop | None
    earlier: _Draft | None


def plans(graph: Graph) -> Iterator[Plan]:
    """Candidates: a tall one, with branches side by side, and a long one, with them in a row."""
    inlined = _inlined(graph)
    wired = [
        [(port, i) for port, i in enumerate(node.operands) if i not in inlined]
        for node in graph.nodes
    ]
    distance = [0] * len(wired)
    for node in reversed(range(len(wired))):
        for _, operand in wired[node]:
            distance[operand] = max(distance[operand], distance[node] + 1)
    in_a_row = [node for node in _branch_by_branch(graph, wired) if node not in inlined]
    side_by_side = sorted(in_a_row, key=lambda node: (distance[node], bool(wired[node])))
    for order in (side_by_side, in_a_row) if len(wired) < 2000 else (in_a_row,):
        for draft in _search(graph, order, wired, distance)[:3]:
            yield _finish(graph, draft, inlined)


def _inlined(graph: Graph) -> dict[int, int]:
    uses = Counter(operand for node in graph.nodes for operand in node.operands)
    uses[graph.output] += 1
    found = {}
    for i, node in enumerate(graph.nodes):
        if len(node.operands) == 2 and len(OPERATIONS[node.op].sign) == 1:
            for j in reversed(node.operands):
                if graph.nodes[j].op == "constant" and not graph.nodes[j].name and uses[j] == 1:
                    found[j] = i
                    break
    return found


def _branch_by_branch(graph: Graph, wired: list[list[tuple[int, int]]]) -> list[int]:
    """Each node before its operands, and small branches first, so that few wires wait."""
    size: list[int] = []
    for operands in wired:
        size.append(min(len(wired), 1 + sum(size[i] for _, i in operands)))
    waiting = Counter(i for operands in wired for _, i in operands)
    ready = [i for i in range(len(wired)) if not waiting[i]]
    ready.sort(key=lambda i: i == graph.output)
    unused, order = ready[:-1], []
    del ready[:-1]
    while ready:
        order.append(node := ready.pop())
        for _, i in sorted(wired[node], key=lambda operand: -size[operand[1]]):
            waiting[i] -= 1
            if not waiting[i]:
                ready.append(i)
        ready += unused
        unused = []
    return order


def _search(
    graph: Graph, order: list[int], wired: list[list[tuple[int, int]]], distance: list[int]
) -> list[_Draft]:
    keep = max(1, min(_WIDEST_SEARCH, _SEARCH_BUDGET // len(order)))
    middle = 2 * len(order) + 2  # far enough from lane 0 for any number of lanes above it
    drafts = [_Draft(0, 0, 0, middle, middle, {}, None, None)]
    previous = 0
    for node in order:
        if distance[node] != previous:
            drafts = [draft._replace(crowded=0) for draft in drafts]
        previous = distance[node]
        free_order = graph.nodes[node].op in _COMMUTATIVE
        choices = [
            choice
            for draft in drafts
            for lane in _lanes_for(node, draft)
            for sides in _sides(len(wired[node]), free_order)
            for choice in [_extend(draft, node, lane, wired[node], sides)]
        ]
        choices.sort(key=itemgetter(0))
        drafts = []
        for choice in choices:
            # With one plan there is nobody to share with, and a copy for each node is quadratic.
            held = choice.held.copy() if keep > 1 else choice.held
            held.pop(node, None)
            assert choice.stop
            for feed in choice.stop.feeds:
                held[graph.nodes[node].operands[feed.port]] = feed.source
            if not any(held == d.held and choice[2:5] == d[2:5] for d in drafts):
                drafts.append(choice._replace(held=held))
            if len(drafts) == keep:
                break
    return drafts


def _lanes_for(node: int, draft: _Draft) -> list[int]:
    """A node that is used has its lane already. Others start one, clear of the latest."""
    if node in draft.held:
        return [draft.held[node]]
    if draft.stop is None:
        return [draft.top]
    return [
        _free_lane(draft.busy, draft.top, BELOW),
        _free_lane(draft.busy | draft.crowded, draft.top, BELOW),
    ]


def _sides(operands: int, free_order: bool) -> Iterator[tuple[int, ...]]:
    if operands == 1:
        return iter([(LEFT,)])
    return (permutations if free_order else combinations)((ABOVE, LEFT, BELOW), operands)


def _free_lane(busy: int, lane: int, side: int) -> int:
    """The nearest lane on that side of `lane` that is not busy."""
    if side == ABOVE:
        return (~busy & ((1 << lane) - 1)).bit_length() - 1
    beyond = busy >> (lane + 1)
    return lane + (~beyond & (beyond + 1)).bit_length()


def _between(a: int, b: int) -> int:
    """The lanes strictly between two different ones."""
    return (1 << b) - (2 << a) if a < b else (1 << a) - (2 << b)


def _extend(
    draft: _Draft, node: int, lane: int, operands: list[tuple[int, int]], sides: tuple[int, ...]
) -> _Draft:
    """`draft` with one more node, whose operands enter on `sides`. `held` is left to the caller."""
    cost, busy, crowded, top, bottom, held, _, _ = draft
    busy &= ~(1 << lane)
    covered, stubs = 1 << lane, 0
    top, bottom = min(top, lane), max(bottom, lane)
    feeds: list[Feed] = []
    started: dict[int, int] = {}
    for side, (port, operand) in zip(sides, operands, strict=True):
        source = held.get(operand, started.get(operand))
        if side == LEFT:
            arrival = lane
        elif source is not None and (source - lane) * side > 0:
            arrival = source
        else:
            arrival = _free_lane(busy, lane, side)
        if side != LEFT:
            passed = _between(lane, arrival)
            cost += abs(arrival - lane) + _CROSSING_COST * (busy & passed).bit_count()
            covered |= passed | (0 if source is None else 1 << arrival)
        if source is None:
            source = started[operand] = arrival
        elif source != arrival:
            crossings = (busy & _between(source, arrival)).bit_count()
            cost += _FORK_COST + abs(source - arrival) + _CROSSING_COST * crossings
            stubs |= 1 << arrival
        busy |= 1 << arrival
        top, bottom = min(top, arrival), max(bottom, arrival)
        feeds.append(Feed(port, side, arrival, source))
    cost += _LANE_COST * (bottom - top - draft.bottom + draft.top)
    if operands:
        # Other things being equal: the wire runs straight on, first operand first, and others
        # join it from below.
        cost += 2 * (LEFT not in sides) + 0.1 * (sides[0] != LEFT) + 0.2 * (ABOVE in sides)
        cost += _CROWDING_COST * bool(crowded & covered)
    if operands or node not in held:
        crowded |= covered
    stop = Stop(node, lane, tuple(feeds))
    return _Draft(cost, busy & ~stubs, crowded, top, bottom, held, stop, draft)


def _finish(graph: Graph, last: _Draft, inlined: dict[int, int]) -> Plan:
    stops, draft, top = [], last, last.top
    while draft.stop and draft.earlier:
        node, lane, feeds = draft.stop
        feeds = tuple(Feed(f.port, f.side, f.lane - top, f.source - top) for f in feeds)
        stops.append(Stop(node, lane - top, feeds))
        draft = draft.earlier
    return Plan(graph, tuple(reversed(stops)), last.bottom - top + 1, inlined, last.cost)
