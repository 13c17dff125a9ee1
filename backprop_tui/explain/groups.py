"""A graph's calls and loops as a tree, in which a long run of like steps is a group as well."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise
from typing import TypeAlias

from msgspec import Struct

from backprop_tui.autodiff.graph import Graph, within
from backprop_tui.explain.spelling import gate, is_plumbing

Item: TypeAlias = "Group | int"

_FEWEST_REPEATS, _LONGEST_STEP = 4, 16
"""Lines that repeat are a run from this many times on, if they hold at most so many items."""
_LONG = 8
"""The fewest nodes in a run, and the fewest repeats if each does not feed the next."""
_MOST_SIDE_BY_SIDE = 12


class Group(Struct, frozen=True, eq=False, dict=True):
    path: str
    """`Node.group` for a call, a loop or a turn. A run has a path of the same form."""
    title: str
    items: tuple[Item, ...]
    """Nodes, and the groups inside it."""

    @cached_property
    def members(self) -> tuple[int, ...]:
        return tuple(sorted(_members(self.items)))

    @cached_property
    def inner(self) -> tuple[Group, ...]:
        return tuple(item for item in self.items if isinstance(item, Group))

    def holds(self, node: int) -> bool:
        return self.members[bisect_right(self.members, node) - 1] == node


def _members(items: Sequence[Item]) -> Iterator[int]:
    for item in items:
        yield from item.members if isinstance(item, Group) else (item,)


def title(path: str) -> str:
    """`softmax` for `layer#1/softmax#2`."""
    return path.rpartition("/")[2].partition("#")[0]


def enclosing(group: str) -> list[str]:
    """The path of each group that a node of `group` lies in, outermost first."""
    return list(accumulate(group.split("/"), within)) if group else []


def around(graph: Graph, node: int) -> list[Group]:
    """The groups that hold `node`, outermost first."""
    found = [tree(graph)]
    while inner := next((group for group in found[-1].inner if group.holds(node)), None):
        found.append(inner)
    return found[1:]


def every_group(graph: Graph) -> list[Group]:
    found = list(tree(graph).inner)
    for group in found:
        found += group.inner
    return found


@lru_cache(maxsize=4)
def tree(graph: Graph) -> Group:
    """All of `graph` but its plumbing. A formula of plain numbers has no group, however long."""
    if not any(node.shape or node.group for node in graph.nodes):
        kept = (i for i in range(len(graph.nodes)) if not is_plumbing(graph, i))
        return Group("", "", tuple(kept))
    inside: dict[str, list[str | int]] = {"": []}
    busy = {n.group for i, n in enumerate(graph.nodes) if n.operands and not is_plumbing(graph, i)}
    working = {"", *(path for group in busy for path in enclosing(group))}
    users: dict[int, list[int]] = defaultdict(list)
    for i, node in enumerate(graph.nodes):
        for operand in node.operands:
            users[operand].append(i)
        if is_plumbing(graph, i):
            continue
        group = node.group
        while group not in working:  # a call that only makes parameters is no box
            group = group.rpartition("/")[0]
        if group not in inside:
            for path in enclosing(group):
                if path not in inside:
                    inside[path] = []
                    inside[path.rpartition("/")[0]].append(path)
        inside[group].append(i)

    def build(path: str) -> Group:
        items = [build(each) if isinstance(each, str) else each for each in inside[path]]
        name, inner = title(path), [item for item in items if isinstance(item, Group)]
        if name.startswith("for "):
            turns = [group for group in inner if "#" not in group.path.rpartition("/")[2]]
            rest = set(items) - set(turns)
            kept = [item for item in items if item in rest]
            return Group(path, f"{name} ×{len(turns)}", (*kept, *_ends_apart(path, turns)))
        if path and len(items) == len(inner) == 1:  # else it would open to one more box
            return Group(path, name, inner[0].items)
        return Group(path, name, tuple(_with_runs(graph, users, path, items)))

    return build("")


def _ends_apart(path: str, turns: Sequence[Group]) -> Sequence[Group]:
    """The first turn, the last, and one group for all those between."""
    return turns if len(turns) < 5 else (turns[0], _stretch(path, turns[1:-1]), turns[-1])


def _stretch(path: str, turns: Sequence[Group]) -> Group:
    """`t = 1…38`. A long one opens to tens, or to hundreds."""
    if len(turns) == 1:
        return turns[0]
    size = 1
    while len(turns) > size * _MOST_SIDE_BY_SIDE:
        size *= 10
    parts = [_stretch(path, turns[k : k + size]) for k in range(0, len(turns), size)]
    name = f"{turns[0].title}…{turns[-1].title.rpartition(' ')[2]}"
    return Group(within(path, name), name, tuple(parts))


def _with_runs(
    graph: Graph, users: Mapping[int, list[int]], path: str, items: list[Item]
) -> Iterator[Item]:
    """`items`, with each run of like steps gathered as if it had been written as a loop."""
    nodes = graph.nodes
    leaves = {item for item in items if isinstance(item, int) and not nodes[item].operands}
    steps = [item for item in items if item not in leaves]
    kinds = [step.title if isinstance(step, Group) else nodes[step].op for step in steps]

    def repeats(start: int, size: int) -> int:
        """How often these steps come in a row, or 1 if that makes no run."""
        end, first = start + size, kinds[start : start + size]
        while kinds[end : end + size] == first:
            end += size
        if (times := (end - start) // size) < _FEWEST_REPEATS:
            return 1
        turns = [set(_members(steps[at : at + size])) for at in range(start, end, size)]
        feeds = (any(a.intersection(nodes[i].operands) for i in b) for a, b in pairwise(turns))
        return times if times >= _LONG or (all(feeds) and sum(map(len, turns)) >= _LONG) else 1

    start = 0
    while start < len(steps):
        sizes = range(1, min(_LONGEST_STEP, (len(steps) - start) // _FEWEST_REPEATS) + 1)
        runs = ((size, repeats(start, size)) for size in sizes)
        size, times = next((run for run in runs if run[1] >= _FEWEST_REPEATS), (1, 1))
        turns = [steps[start + k * size : start + (k + 1) * size] for k in range(times)]
        yield _run(graph, users, path, turns, leaves) if times > 1 else steps[start]
        start += size * times
    yield from leaves


def _run(
    graph: Graph,
    users: Mapping[int, list[int]],
    path: str,
    turns: list[list[Item]],
    leaves: set[int],
) -> Group:
    """Each turn takes from `leaves` the parameters and constants that are its alone."""

    def own(turn: list[Item]) -> dict[tuple[int, int], int]:
        held = sorted(_members(turn))
        return {
            (place, port): j
            for place, i in enumerate(held)
            for port, j in enumerate(graph.nodes[i].operands)
            if j in leaves and set(users[j]) <= set(held)
        }

    calls = [step.title for step in turns[0] if isinstance(step, Group)]
    words = [s.title if isinstance(s, Group) else gate(graph.nodes[s]) for s in turns[0]]
    name = ", ".join(words if len(words) < 3 else dict.fromkeys(calls)).replace("/", "÷")
    name = name if 0 < len(name) < 16 and "[" not in name else "lines"
    path = within(path, f"{name}#from {next(_members(turns[0]))}")
    usual, groups = own(turns[1]), []  # the data that enter the first turn are no part of it
    for k, turn in enumerate(turns, 1):
        taken = {j for place, j in own(turn).items() if place in usual}
        leaves -= taken
        label = f"{calls[0] if len(calls) == 1 else 'repeat'} {k}"
        if len(turn) == 1 and isinstance(only := turn[0], Group):
            groups.append(Group(only.path, label, (*taken, *only.items)))
        else:
            groups.append(Group(within(path, label), label, (*taken, *turn)))
    return Group(path, f"{name} ×{len(turns)}", tuple(_ends_apart(path, groups)))
