"""On random formulas, every route to a value and a gradient gives the same numbers."""

import math
import random

import numpy as np
import pytest

from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.autodiff.sweeps import forward, reverse
from backprop_tui.compile import array_function, float_function
from backprop_tui.explain.notes import notes
from backprop_tui.language.parse import parse
from tests.formulas import random_formula
from tests.gradient_check import check_gradient


def examples(amount, wild):
    for seed in range(amount):
        rng = random.Random(seed)
        text, point = random_formula(rng, rng.randint(1, 14), wild)
        graph = parse(text, point)
        sweep = reverse(graph)
        results = [graph.output, *(sweep.derivatives[i] for i in graph.inputs.values())]
        yield text, {name: point[name] for name in graph.inputs}, graph, sweep, results


def interpret(sweep, point, results):
    values = evaluate(sweep.graph, point)
    return [float(values[i]) for i in results]


def test_both_modes_agree_with_central_differences():
    for text, point, graph, *_ in examples(150, wild=False):
        assert check_gradient(graph, point) == [], (text, point)


@pytest.mark.parametrize("wild", [False, True])
def test_generated_functions_agree_with_the_interpreter(wild):
    for text, point, graph, sweep, results in examples(120, wild):
        inputs, (first, *_) = list(graph.inputs.values()), point
        line = np.array([point[first], 0, -1, 0.25, math.inf, math.nan])
        points = [point | {first: float(x)} for x in line]
        wanted = [interpret(sweep, one, results) for one in points]
        with_floats = float_function(sweep.graph, inputs, results)
        grid = array_function(sweep.graph, inputs, results)(*(point | {first: line}).values())
        for found in (
            [with_floats(*one.values()) for one in points],
            np.transpose([np.broadcast_to(result, line.shape) for result in grid]),
        ):
            np.testing.assert_allclose(found, wanted, rtol=1e-9, atol=1e-12, err_msg=text)


def test_forward_mode_and_the_notes_agree_with_reverse_mode_off_the_beaten_track():
    outcomes = set()
    for text, point, graph, sweep, results in examples(400, wild=True):
        loss, *gradient = interpret(sweep, point, results)
        finite = bool(np.isfinite([loss, *gradient]).all())
        kinds = {note.kind for note in notes(graph, sweep, evaluate(sweep.graph, point))}
        assert ("not-finite" in kinds) != finite, (text, point)
        outcomes |= kinds
        for name, pulled in zip(point, gradient, strict=True):
            ahead = forward(graph, name)
            (pushed,) = interpret(ahead, point, [ahead.derivatives[graph.output]])
            # The modes add and multiply in different orders, which decides between inf and nan.
            if math.isfinite(pulled + pushed):
                assert pushed == pytest.approx(pulled, rel=1e-7, abs=1e-9), (text, point)
    assert outcomes == {"not-finite", "corner", "undefined"}


@pytest.mark.parametrize(
    "poison", ["sqrt(x)", "log(x + 1)", "x*1e999", "1/(x + 1)", "x^x^0.5", "exp(-1000x)*x"]
)
@pytest.mark.parametrize(
    "frame",
    ["{} if x > 0 else 3x", "h = {}; 3x if x < 0 else h*h", "3x + relu(x if x < 0 else {})"],
)
def test_a_branch_not_taken_contributes_exactly_zero(frame, poison):
    graph, point = parse(frame.format(poison)), {"x": -1.0}
    back, ahead = reverse(graph), forward(graph, "x")
    assert interpret(back, point, [graph.output, back.derivatives[0]]) == [-3, 3]
    assert interpret(ahead, point, [ahead.derivatives[graph.output]]) == [3]
    assert notes(graph, back, evaluate(back.graph, point)) == []


def test_a_deep_graph_compiles():
    graph = parse("h = x;" + "h = max(h, 0)*1.001;" * 300 + "abs(" * 200 + "h" + ")" * 200)
    sweep = reverse(graph)
    function = float_function(sweep.graph, [0], [graph.output, sweep.derivatives[0]])
    assert function(2.0) == pytest.approx((2 * 1.001**300, 1.001**300))


@pytest.mark.parametrize("text", ["x^0.5", "x^(1/2)", "x^y", "x^1.5", "x^-0.5"])
@pytest.mark.parametrize("x", [-math.inf, -0.0, -1.0, math.inf])
def test_a_root_is_the_same_on_floats_and_on_grids(text, x):
    graph, point = parse(f"f(x, y) = {text}"), {"x": x, "y": 0.5}
    wanted = evaluate(graph, point)[graph.output]
    with_arrays = array_function(graph, [0, 1], graph.output)
    found = [float_function(graph, [0, 1], graph.output)(x, 0.5)]
    found += [with_arrays(np.full(2, x), y)[0] for y in (0.5, np.full(2, 0.5))]
    np.testing.assert_array_equal(found, [wanted] * 3)
