"""Allotting lanes, from the loss back to the inputs, as a compiler allots registers.

A value holds a lane from its node to its last use. A gate has three ports, and where the order
of operands matters they enter in reading order: above, left, below. More than three join
one upright wire, from the top down. An operand that is in the wrong lane for its port is brought
over by a fork. For a small graph this is a beam search.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations, permutations
from operator import itemgetter
from typing import NamedTuple, TypeAlias

from msgspec import Struct

from backprop_tui.waiting import go_on

ABOVE, LEFT, BELOW = -1, 0, 1
SMALLEST_PANE = (80, 8)
"""Columns and rows. Plans are judged by how they look in it."""

_BUDGET = 400
"""Partial plans kept, times nodes: it bounds the time that the search takes."""
WIDEST, _FINALISTS = 12, 4
_HEADROOM = 32
"""Lanes kept free above the first, at first. Each is a bit of every mask, so few are quick."""
_LANE_COST, _NUMBERS_COST, _OVERFLOW_COST = 5, 8, 25
_CROSSING_COST, _FORK_COST, _CROWDING_COST, _BEND_COST = 5, 2, 4, 3


class Task(NamedTuple):
    """A node to be placed."""

    node: int
    operands: list[tuple[int, int]]
    """(port, operand), for each wire that enters it."""
    sizes: list[int]
    """The nodes behind each of those wires."""
    distance: int
    """Edges on the longest way to the loss."""
    commutative: bool
    numbered: bool
    many: bool = False
    """Whether several wires may enter on one side."""


class Feed(Struct, frozen=True, gc=False):
    """How one operand reaches its gate."""

    port: int
    side: int
    lane: int
    """The lane in which the wire arrives."""
    onward: int
    """The lane in which the operand goes on to later uses. If that is another, there is a fork."""
    source: int
    """The operand's lane before the fork: one of those two."""


class Stop(NamedTuple):
    """A node in its lane, with the wires that enter it."""

    node: int
    lane: int
    feeds: tuple[Feed, ...]


_Trail: TypeAlias = "tuple[Stop, _Trail] | None"
"""The latest stop, and those before it."""
_Way: TypeAlias = tuple[tuple[int, ...], float]
"""A side for each operand, and what that costs in looks."""


class _Draft(NamedTuple):
    """A partial plan. Sets of lanes are bit masks, so thousands of lanes stay cheap."""

    cost: float
    busy: int
    numbered: int
    crowded: int
    """The lanes that already have something at this distance from the loss."""
    top: int
    bottom: int
    held: dict[int, int]
    """The lane of each value that has been used, and not yet placed."""
    trail: _Trail


def search(
    tasks: Sequence[Task], widest: int = WIDEST
) -> Iterator[tuple[float, int, tuple[Stop, ...]]]:
    """The best few ways to place `tasks` in their order: cost, number of lanes, stops."""
    keep, headroom = max(1, min(widest, _BUDGET // len(tasks))), _HEADROOM
    while not (drafts := _finished(tasks, keep, headroom)):
        headroom *= 8
    for draft in drafts[:_FINALISTS]:
        yield draft.cost, draft.bottom - draft.top + 1, _stops(draft)


def _finished(tasks: Sequence[Task], keep: int, headroom: int) -> list[_Draft]:
    """The best plans that start in lane `headroom`; none, if one needs more lanes above that."""
    drafts = [_Draft(0, 0, 0, 0, headroom, headroom, {}, None)]
    distance = 0
    for task in tasks:
        go_on()
        ways, crowding = _ways(task), task.distance == distance
        if keep == 1:
            choices = _promising(drafts[0], task, ways, crowding)
        else:
            choices = [
                _extend(draft, task, lane, way, move, crowding)
                for draft in drafts
                for lane in _lanes_for(task.node, draft)
                for way in ways
                for move in ((False, True) if _can_move(task, way, draft) else (False,))
            ]
        drafts, distance = _cheapest(choices, task, keep), task.distance
        if any(draft.top == 0 for draft in drafts):
            return []
    return drafts


def _promising(draft: _Draft, task: Task, ways: Sequence[_Way], crowding: bool) -> list[_Draft]:
    """Where only the best is kept, a way that cannot beat an earlier one is not tried."""
    choices, least = [], math.inf
    for lane in _lanes_for(task.node, draft):
        crowded = crowding and bool(task.operands) and draft.crowded >> lane & 1
        certain = draft.cost + _CROWDING_COST * crowded
        for way in ways:
            sides, looks = way
            if certain + looks + len(sides) - sides.count(LEFT) < least + 1e-6:
                choices.append(_extend(draft, task, lane, way, False, crowding))
                least = min(least, choices[-1].cost)
    return choices


def _cheapest(choices: list[_Draft], task: Task, keep: int) -> list[_Draft]:
    """The best `keep` that differ in what they leave to do, with `held` brought up to date."""
    drafts: list[_Draft] = []
    seen = set()
    for choice in sorted(choices, key=itemgetter(0)):
        # With one plan there is nobody to share with, and a copy for each node is quadratic.
        held = choice.held.copy() if keep > 1 else choice.held
        held.pop(task.node, None)
        assert choice.trail
        for (_, operand), feed in zip(task.operands, choice.trail[0].feeds, strict=True):
            held[operand] = feed.source
        if keep == 1:
            return [choice]
        top, bottom = choice.top, choice.bottom
        state = (bottom - top, choice.numbered >> top, *[lane - top for lane in held.values()])
        if state not in seen:
            seen.add(state)
            drafts.append(_Draft(*choice[:-2], held, choice.trail))
            if len(drafts) == keep:
                break
    return drafts


def _lanes_for(node: int, draft: _Draft) -> list[int]:
    """A node that is used has its lane already. Any other starts one."""
    if node in draft.held:
        return [draft.held[node]]
    if draft.trail is None:
        return [draft.top]
    return [_free_lane(draft.busy | avoid, draft.top, BELOW) for avoid in (0, draft.crowded)]


def _ways(task: Task) -> Sequence[_Way]:
    """Each choice of a side for every operand."""
    if len(task.operands) < 2:
        return [((LEFT,) * len(task.operands), 0)]
    longest = max(task.sizes)
    if task.many:
        straight = task.sizes.index(longest) if task.commutative else 0
        sides = tuple(LEFT if k == straight else BELOW for k in range(len(task.sizes)))
        return [(sides, 0), ((BELOW,) * len(sides), 1)]
    return _sides(task.commutative, tuple([2 * size <= longest for size in task.sizes]))


@lru_cache(maxsize=32)
def _sides(commutative: bool, short: tuple[bool, ...]) -> Sequence[_Way]:
    ways = []
    choose = permutations if commutative else combinations
    for sides in choose((ABOVE, LEFT, BELOW), len(short)):
        # Other things being equal, the longest branch runs straight on, and others join from below.
        bends = short[sides.index(LEFT)] if LEFT in sides else 2
        disorder = sides[0] > sides[1]
        ways.append((sides, _BEND_COST * bends + 0.1 * disorder + 0.2 * (ABOVE in sides)))
    return ways


def _can_move(task: Task, way: _Way, draft: _Draft) -> bool:
    """Whether the left operand could take the gate's own lane, and fork to its later uses."""
    if LEFT not in way[0]:
        return False
    operands = [operand for _, operand in task.operands]
    left = operands[way[0].index(LEFT)]
    return left in draft.held and operands.count(left) == 1


def _free_lane(busy: int, lane: int, side: int) -> int:
    """The nearest lane on that side of `lane` that is not busy."""
    if side == ABOVE:
        return (~busy & ((1 << lane) - 1)).bit_length() - 1
    beyond = busy >> (lane + 1)
    return lane + (~beyond & (beyond + 1)).bit_length()


def _between(a: int, b: int) -> int:
    """The lanes strictly between two different ones."""
    return (1 << b) - (2 << a) if a < b else (1 << a) - (2 << b)


def _height_cost(top: int, bottom: int, numbered: int) -> int:
    lanes, tall = bottom - top + 1, numbered.bit_count()
    overflow = max(0, lanes + tall - SMALLEST_PANE[1])
    return _LANE_COST * lanes + _NUMBERS_COST * tall + _OVERFLOW_COST * overflow


def _extend(
    draft: _Draft, task: Task, lane: int, way: _Way, move: bool, same_distance: bool
) -> _Draft:
    """`draft` with one more node, in `lane`. `held` is left to the caller."""
    cost, busy, numbered, crowded, top, bottom, held, trail = draft
    covered = 1 << lane
    busy &= ~covered
    numbered |= covered * task.numbered
    bottom = lane if lane > bottom else bottom
    feeds: list[Feed] = []
    started: dict[int, int] = {}
    released, many, lowest = 0, task.many, lane
    for side, (port, operand) in zip(way[0], task.operands, strict=True):
        onward = held.get(operand, started.get(operand))
        arrival = lane
        if side != LEFT:
            if many and task.commutative and operand not in started and onward is not None:
                side = ABOVE if onward < lane else BELOW
            beyond = lowest if many and not task.commutative else lane
            tapped = onward is not None and (onward - beyond) * side > 0
            tapped = tapped and not (many and any(feed.lane == onward for feed in feeds))
            arrival = onward if tapped and onward is not None else _free_lane(busy, beyond, side)
            lowest = max(lowest, arrival)
            passed = _between(lane, arrival)
            cost += abs(arrival - lane) + _CROSSING_COST * (busy & passed).bit_count()
            covered |= passed | 1 << arrival
            top, bottom = min(top, arrival), max(bottom, arrival)
        if onward is None:
            onward = started[operand] = arrival
        source = arrival if move and side == LEFT else onward
        if onward != arrival:
            crossings = (busy & _between(onward, arrival)).bit_count()
            cost += _FORK_COST + abs(onward - arrival) + _CROSSING_COST * crossings
            released |= 1 << (onward + arrival - source)
        busy |= 1 << arrival
        feeds.append(Feed(port, side, arrival, onward, source))
    cost += way[1]
    if (top, bottom, numbered) != (draft.top, draft.bottom, draft.numbered):
        cost += _height_cost(top, bottom, numbered)
        cost -= _height_cost(draft.top, draft.bottom, draft.numbered)
    crowded *= same_distance
    if task.operands or task.node not in held:
        cost += _CROWDING_COST * bool(crowded & covered)
        crowded |= covered
    stop = Stop(task.node, lane, tuple(feeds))
    return _Draft(cost, busy & ~released, numbered, crowded, top, bottom, held, (stop, trail))


def _stops(draft: _Draft) -> tuple[Stop, ...]:
    """The stops that led to `draft`, with its top lane as lane 0."""
    stops, top, trail = [], draft.top, draft.trail
    while trail:
        (node, lane, feeds), trail = trail
        moved = [Feed(f.port, f.side, f.lane - top, f.onward - top, f.source - top) for f in feeds]
        stops.append(Stop(node, lane - top, tuple(moved)))
    return tuple(reversed(stops))
