"""The pass and the walk that the playground is at."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from backprop_tui.autodiff.graph import Graph
from backprop_tui.explain.entries.sums import EntrySum
from backprop_tui.explain.folding import Folded, fold
from backprop_tui.explain.groups import every_group
from backprop_tui.explain.passes import Pass, backward_pass
from backprop_tui.explain.steps import Step
from backprop_tui.explain.walk import Moment, Walk
from backprop_tui.playground.state import Playground


def present_pass(playground: Playground) -> Pass:
    """Any node's value and gradient: on the step's batch, or on the row that is followed."""
    if playground.scenario.sequence:
        from backprop_tui.playground.sequence.in_view import present_sentence_pass

        return present_sentence_pass(playground)
    single = playground.selection.single or playground.problem.scalar
    row = playground.row if single else None
    key = playground.cache_key, row
    return playground.cached("pass", key, lambda: backward_pass(playground.run, row))


def shows_layers(playground: Playground) -> bool:
    """A stack of layers is drawn as one, unless the circuit was asked for last."""
    problem = playground.problem
    asked = [name for name in playground.shown if name in ("layers", "circuit")]
    if not (problem.dataset) or asked[-1:] == ["circuit"]:
        return False
    from backprop_tui.explain.layers.finding import network_of

    return network_of(problem).stacked


@lru_cache(maxsize=4)
def _around_products(graph: Graph) -> dict[str, bool]:
    """A convolution or a pooling stays one box, which the walk tells by one window."""
    from backprop_tui.explain.slidings import slidings

    cores = {sliding.core for sliding in slidings(graph).values()}
    products = cores | {i for i, node in enumerate(graph.nodes) if node.op == "matmul"}
    groups = (group for group in every_group(graph) if not products.isdisjoint(group.members))
    return {group.path: cores.isdisjoint(group.items) for group in groups}


def folded(playground: Playground) -> Folded:
    """While the layers show, the walk goes through each, so no box may hide a matrix product."""
    graph, groups = present_pass(playground).graph, playground.selection.groups
    return fold(graph, groups | _around_products(graph) if shows_layers(playground) else groups)


def present_walk(playground: Playground) -> Walk:
    if playground.scenario.sequence:
        from backprop_tui.playground.sequence.in_view import word_walk

        if (found := word_walk(playground)) is not None:
            return found
    numbers, state = present_pass(playground), playground.selection
    row = None if playground.scenario.sequence else playground.row
    key = numbers, folded(playground), row, state.forward_mode
    return playground.cached("walk", key, lambda: Walk(playground.run, *key))


def present_step(playground: Playground) -> Step | None:
    """Where the walk stands."""
    position, entry = playground.position, playground.selection.entry
    return None if position is None else present_walk(playground).step(position, entry)


def present_entry(playground: Playground) -> EntrySum | None:
    """The entry of an array that the walk works out there."""
    step = present_step(playground)
    return step.entry if step else None


def moment(playground: Playground) -> Moment:
    """How far the walk has come. Outside it, everything is done."""
    return present_walk(playground).moment(playground.position, playground.veiled)


@contextmanager
def keeping_place(playground: Playground) -> Iterator[None]:
    """Around a change to the row or to the open groups, which may renumber steps and nodes."""
    position, before = playground.position, present_walk(playground)
    yield
    after = present_walk(playground)
    if len(after.graph.nodes) != len(before.graph.nodes):
        playground.selected = None
    if position is not None:
        playground.position = after.position_like(before, position)
