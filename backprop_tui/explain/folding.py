"""A graph with its calls and loops folded: each closed group is one box.

The circuit draws this graph and the walk steps through it, so the two always agree.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, lru_cache

from msgspec import Struct

from backprop_tui.autodiff.graph import Graph, Node
from backprop_tui.explain.groups import Group, Item, every_group, title, tree
from backprop_tui.explain.spelling import Labelled, gate, is_plumbing, labels
from backprop_tui.language.vocabulary import operation

__all__ = ["BOX", "Folded", "fold", "title"]

BOX = "box"
"""The op of a closed group. Its setting is the group's path."""
_READABLE, _COLUMNS = 26, 80
"""Groups are open at first, from the outside in, while so many nodes and columns hold it all."""
_MOST_WIRED = 5


class Folded(Struct, frozen=True, eq=False, dict=True):
    graph: Graph
    """Only for drawing and stepping. It is the whole graph itself, where nothing is hidden."""
    members: tuple[tuple[int, ...], ...]
    """For each of its nodes, those of the whole graph that it holds, in order."""
    results: tuple[tuple[int, ...], ...]
    """Those of them that are used outside it. The last is its value."""
    shown_as: tuple[int, ...]
    """For each node of the whole graph, the node here that holds it. Plumbing is no member of
    any, and is shown as its operand."""

    def title(self, box: int) -> str:
        """What is written on a box."""
        assert isinstance(self.graph, Labelled)
        return self.graph.titles[box]

    @cached_property
    def bulk(self) -> int | None:
        """The box that holds most of the graph, if one does."""
        half = len(self.shown_as) / 2
        return next((k for k, held in enumerate(self.members) if len(held) > max(1, half)), None)


def fold(graph: Graph, chosen: Mapping[str, bool]) -> Folded:
    """`chosen` says of some groups whether they are open. The rest are as they were at first."""
    return _fold(graph, frozenset(chosen.items()))


@lru_cache(maxsize=4)
def _fold(graph: Graph, choices: frozenset[tuple[str, bool]]) -> Folded:
    chosen, first = dict(choices), _open_at_first(graph)
    return _folded(graph, list(_in_view(tree(graph), lambda p: chosen.get(p, p in first))))


def _in_view(group: Group, is_open: Callable[[str], bool]) -> Iterator[Item]:
    for item in group.items:
        if isinstance(item, Group) and is_open(item.path):
            yield from _in_view(item, is_open)
        else:
            yield item


@lru_cache(maxsize=4)
def _open_at_first(graph: Graph) -> frozenset[str]:
    """The user's own groups, a level at a time. Those of one name open together, or not at all."""
    opened, level = frozenset[str](), list(tree(graph).inner)
    calls = Counter(group.title for group in every_group(graph))
    while level:
        alike: dict[str, list[Group]] = defaultdict(list)
        for group in level:
            if len(group.members) == 1 or not (operation(title(group.path)) or "…" in group.title):
                alike["".join(filter(str.isalpha, group.title))].append(group)
        level = []
        for groups in alike.values():
            wider = opened.union(group.path for group in groups)
            whole = calls[groups[0].title] <= len(groups) or not groups[0].title.isidentifier()
            if whole and _reads_well(graph, opened, wider):
                opened = wider
                level += [inner for group in groups for inner in group.inner]
    return opened


def _reads_well(graph: Graph, opened: frozenset[str], wider: frozenset[str]) -> bool:
    items = list(_in_view(tree(graph), wider.__contains__))
    if len(items) > _READABLE:
        return False
    before = _in_view(tree(graph), opened.__contains__)
    if sum(isinstance(item, Group) or bool(graph.nodes[item].operands) for item in before) < 3:
        return True  # one box and the loss would show nothing
    shown, ends = _folded(graph, items).graph, list[int]()
    for i, (node, label) in enumerate(zip(shown.nodes, labels(shown), strict=True)):
        sign = shown.titles[i] if isinstance(shown, Labelled) and i in shown.titles else ""
        sign = sign or (gate(node) if node.operands else "")
        start = max((ends[j] for j in node.operands), default=0)
        ends.append(start + max(8, len(sign) + len(label) + 4))
    return max(ends) <= _COLUMNS


def _is_filler(node: Node) -> bool:
    """Whether it is a constant that says too little to need a wire into a box."""
    if node.op == "array":
        return bool(node.setting.call.startswith(("zeros", "ones")))
    return node.op == "constant" and not (node.name and node.setting)


def _taken_in(
    graph: Graph, holder: Mapping[int, Item], takers: Mapping[int, set[Item]]
) -> dict[int, Item]:
    """What only one box uses goes inside it, if it is a filler or one of many inputs."""
    found: dict[int, Item] = {}
    inputs: dict[Group, list[int]] = defaultdict(list)
    for i, (box, *others) in takers.items():
        if isinstance(box, Group) and not others and holder[i] == i != graph.output:
            if _is_filler(graph.nodes[i]):
                found[i] = box
            elif graph.nodes[i].op == "input":
                inputs[box].append(i)
    return found | {i: box for box, own in inputs.items() if len(own) > _MOST_WIRED for i in own}


def _folded(graph: Graph, items: list[Item]) -> Folded:
    nodes = graph.nodes
    if len(items) == len(nodes) and not any(isinstance(item, Group) for item in items):
        alone = tuple((i,) for i in range(len(nodes)))
        return Folded(graph, alone, alone, tuple(range(len(nodes))))
    holder = {i: it for it in items for i in (it.members if isinstance(it, Group) else (it,))}
    meant = list(range(len(nodes)))
    takers: dict[int, set[Item]] = defaultdict(set)
    for i, node in enumerate(nodes):
        if is_plumbing(graph, i):
            meant[i] = meant[node.operands[0]]
        else:
            for j in node.operands:
                takers[meant[j]].add(holder[i])
    holder |= _taken_in(graph, holder, takers)
    held: dict[Item, list[int]] = defaultdict(list)
    for i in sorted(holder):
        held[holder[i]].append(i)
    order = sorted(held, key=lambda item: held[item][-1])
    places = {item: k for k, item in enumerate(order)}
    shown_as = tuple(places[holder[i]] for i in meant)
    names, folded, results, called = labels(graph), [], [], []
    for k, item in enumerate(order):
        members = held[item]
        ends = [i for i in members if i == graph.output or takers[i] - {item}]
        made = [i for i in members if nodes[i].operands] or members
        last = next((i for i in reversed(ends) if nodes[i].operands), made[-1])
        ends = [*(i for i in ends if i != last), last]  # a box's value is never its parameter
        operands = [shown_as[j] for i in members for j in nodes[i].operands if shown_as[j] != k]
        value = nodes[ends[-1]]
        if isinstance(item, Group):
            value = Node(BOX, (), value.shape, item.path, value.name, item.path.rpartition("/")[0])
            operands = list(dict.fromkeys(operands))
        folded.append(value._replace(operands=tuple(operands)))
        results.append(tuple(ends))
        earlier = [names[ends[0]] if len(ends) == 2 else "…"] if len(ends) > 1 else []
        called.append(",".join([*earlier, names[ends[-1]]]))
    titles = {k: item.title for k, item in enumerate(order) if isinstance(item, Group)}
    shown = Labelled(tuple(folded), shown_as[graph.output], tuple(called), titles)
    return Folded(shown, tuple(tuple(held[item]) for item in order), tuple(results), shown_as)
