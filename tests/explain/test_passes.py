"""A pass computes only what is asked for, in any order, and may be stopped on the way."""

import random

import numpy as np
import pytest

from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.explain.changes import with_changes
from backprop_tui.explain.passes import Pass, route
from backprop_tui.language.parse import parse
from backprop_tui.playground.walking import present_pass
from backprop_tui.waiting import Stopped, waited_for
from tests.playground.playing import played


@pytest.mark.parametrize("terms", [3, 150])
def test_values_do_not_depend_on_the_order_of_asking(terms):
    point = {f"x{k}": k / 7 for k in range(terms + 1)}
    graph = parse(" + ".join(f"sin(x{k})*x{k + 1}" for k in range(terms)), point)
    numbers = Pass(route(graph), point)
    expected = evaluate(numbers.route.sweep.graph, point)
    asked = random.Random(0).sample(range(len(expected)), 20)
    assert [numbers.raw(i) for i in asked] == [expected[i] for i in asked]
    assert numbers.values == expected


def test_a_pass_that_was_stopped_goes_on_to_the_same_gradient():
    stopped, whole = present_pass(played("layer")), present_pass(played("layer"))
    node, answers = whole.graph.inputs["W"], iter([True] * 5 + [False])
    with pytest.raises(Stopped), waited_for(lambda share: next(answers)):
        stopped.derivative(node)
    assert np.array_equal(stopped.derivative(node), whole.derivative(node))


def test_a_change_reaches_all_later_nodes_but_those_held():
    graph = parse("a = 2*x; b = a + 1; c = a*a; b + c")
    values, (a, b) = evaluate(graph, {"x": 1.0}), (graph.named[name] for name in "ab")
    assert with_changes(graph, values, {a: 3}, graph.output) == 13
    assert with_changes(graph, values, {a: 3}, graph.output, held={b}) == 12
    assert with_changes(graph, values, {a: 3, b: lambda value: -value(a)}, graph.output) == 6
