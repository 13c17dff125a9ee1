"""Every row of the table against central differences, and the checker against a planted fault."""

import math
from dataclasses import replace

import numpy as np
import pytest

from backprop_tui.autodiff import sweeps
from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.autodiff.graph import Builder, Graph
from backprop_tui.autodiff.numeric import central_difference, verdict
from backprop_tui.autodiff.operations import OPERATIONS, where
from backprop_tui.compile import array_function, float_function
from backprop_tui.language.parse import parse, read
from tests.gradient_check import check_gradient

ELEMENTWISE = [name for name, row in OPERATIONS.items() if row.floats or row.local]
BINARY_TESTS = {"less", "at_most", "greater", "at_least", "equal", "unequal"}
POSITIONS = np.array([2, 0, 2, 1])
ARRAY_USES = {
    "array": "a*[1, 2]",
    "matmul": "a @ b.T + sum(a[:, None] @ b[:, :, None]) + a @ b[0] + a[:, 0] @ b @ a[1]",
    "transpose": "a.T*b.reshape(1, 3, 2).transpose(2, 0, 1)",
    "reshape": "a.reshape(6)*b.T.reshape(6)",
    "broadcast": "a[1:] = b[0]; a",
    "sum": "a.sum(0)*b.sum(1, keepdims=True)",
    "mean": "a.mean(1, keepdims=True)*b + a.mean()",
    "largest": "a.max(0)*b.max()",
    "smallest": "a.min(1, keepdims=True)*b",
    "cumsum": "cumsum(a, 0)*cumsum(b, 1)",
    "part": "a[1]*b[:2] + a[::-2, 0]",
    "assemble": "concatenate([a, b[1:], a])",
    "positions": "a[rows]*b[0]",
    "argmax": "a[argmax(b, 0)]*b[0]",
    "gather": "a[rows, [0, 1, 0, 0]]*b[0, 0]",
    "scatter": "a[rows]",  # in its gradient, which is checked too
    "assign": "a[rows] = b[[0, 1, 2, 2]]*a[0]; a*b",
    "windows": "conv2d(a[None], b[None, None, :2], padding=1, stride=(2, 1))",
    "overlay": "avg_pool2d(a*b, 2, 1)",  # the same
}
ROLLED = {"loop", "turns"}  # tests/language/test_loops.py


def use(name, a, b):
    """The operation `name`, with operands of the kinds that it takes."""
    low, high = a.apply("less", b), a.apply("greater", 0)
    if name == "power":
        return a**3 + b**-1.5
    if name in BINARY_TESTS:
        return where(a.apply(name, b), a * b, a / b)
    if name in {"and", "or", "not"}:
        return where(low.apply(name, *([] if name == "not" else [high])), a * b, a / b)
    if name == "mask":
        return low.apply("mask") * a + b
    if name == "stop_gradient":  # no nudge can see what it does
        return a * b + a.apply("sign").apply(name)
    if name in {"asin", "acos", "log1p"}:
        return (a / 2).apply(name) * b
    if OPERATIONS[name].many:
        return a.apply(name, b) * b + a.apply(name, b, 0.77 * b - a)
    if name == "where":
        return where(low, a * b, a / b)
    return a.apply(name, *[b][: len(OPERATIONS[name].local[1:])]) * b


def check_two_orders(graph, point):
    """The gradient, and then the gradient of each of its parts."""
    assert check_gradient(graph, point) == []
    sweep = sweeps.reverse(graph, [graph.inputs["a"], graph.inputs["b"]])
    for name in "ab":
        slope = Graph(sweep.graph.nodes, sweep.derivatives[graph.inputs[name]])
        assert check_gradient(slope, point) == []


def test_every_row_is_covered():
    assert {*ELEMENTWISE, *ARRAY_USES, *ROLLED} == set(OPERATIONS)


@pytest.mark.parametrize("shapes", [((), ()), ((2, 1), (2,))], ids=["scalars", "broadcast"])
@pytest.mark.parametrize("name", ELEMENTWISE)
def test_elementwise_rows(name, shapes):
    builder = Builder()
    graph = builder.graph(use(name, builder.input("a", shapes[0]), builder.input("b", shapes[1])))
    positive = name in {"log", "log2", "log10", "sqrt", "pow"}
    for a, b in [(0.6, 1.3), (1.2, 0.4), *([] if positive else [(-0.8, 0.9)])]:
        a, b = (
            start + 0.1 * np.arange(math.prod(shape)).reshape(shape)
            for start, shape in zip((a, b), shapes, strict=True)
        )
        check_two_orders(graph, {"a": a, "b": b})


@pytest.mark.parametrize("name", ARRAY_USES)
def test_array_rows(name):
    *lines, last = ARRAY_USES[name].split("; ")
    shapes, rng = {"a": (3, 2), "b": (3, 2), "rows": (4,)}, np.random.default_rng(0)
    text = "; ".join(["f(a, b, rows) = 0", *lines, f"sum(sin({last}))"])
    graph = read(text, shapes=shapes).graph
    assert name in {node.op for node in sweeps.reverse(graph).graph.nodes}
    point = {"a": rng.normal(size=(3, 2)), "b": rng.normal(size=(3, 2)), "rows": POSITIONS}
    check_two_orders(graph, point)


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_floats_and_numpy_agree_on_awkward_numbers(name):
    builder = Builder()
    graph = builder.graph(use(name, builder.input("a"), builder.input("b")))
    sweep = sweeps.reverse(graph)
    results = [graph.output, sweep.derivatives[0], sweep.derivatives[1]]
    numbers = [0.0, -1.0, 0.5, 2.0, 800.0, -800.0, 1e200, 1e-200, math.inf, -math.inf, math.nan]
    pairs = [(a, b) for a in numbers for b in numbers]
    pairs.remove((-math.inf, 0.5))  # NumPy's own power is nan there for scalars, inf for arrays
    with_floats = float_function(sweep.graph, [0, 1], results)
    grid = array_function(sweep.graph, [0, 1], results)(*np.array(pairs).T)
    np.testing.assert_allclose(
        np.transpose([with_floats(*pair) for pair in pairs]), np.broadcast_arrays(*grid), rtol=1e-12
    )


def test_a_power_has_its_mixed_derivative_at_exponent_zero():
    check_two_orders(parse("a^b"), {"a": 2.0, "b": 0.0})


def test_whole_numbers_are_floats():
    graph = parse("a^b + a^a")
    assert evaluate(graph, {"a": 100, "b": -1})[graph.output] == pytest.approx(1e200)


def test_the_checker_finds_a_planted_slope(monkeypatch):
    graph, point = parse("tanh(x) + y^2"), {"x": 0.5, "y": 2.0}
    assert check_gradient(graph, point) == []
    wrong = replace(OPERATIONS["tanh"], precise=lambda out, x: 1.0001 - out**2)
    monkeypatch.setattr(sweeps, "OPERATIONS", {**OPERATIONS, "tanh": wrong})
    found = check_gradient(replace(graph), point)  # a copy, since sweeps are remembered
    assert [(one.name, one.mode) for one in found] == [("x", "reverse"), ("x", "forward")]
    assert found[0].measured == pytest.approx(1 / math.cosh(0.5) ** 2)


def test_the_checker_takes_nan_for_no_proof():
    assert len(check_gradient(parse("sqrt(x)"), {"x": -1.0})) == 2


@pytest.mark.parametrize(
    ("text", "x", "slope"),
    [
        ("sin(x)", 1, math.cos(1)),
        ("exp(x)", 0, 1),
        ("exp(x)", 1e-30, 1),
        ("x^3", 1e12, 3e24),
        ("log(x)", 1e-3, 1e3),
        ("log(x)", 1e-9, 1e9),
    ],
)
def test_central_differences_at_any_scale(text, x, slope):
    graph = parse(text)
    measured = central_difference(lambda x: evaluate(graph, {"x": x})[graph.output], x)
    assert measured == pytest.approx(slope, rel=1e-6)


@pytest.mark.parametrize(
    ("loss", "x", "gradient", "found"),
    [
        (lambda x: x * x + 1e12, 1.0, 2.0, "too small"),
        (lambda x: x * x + 1e12, 1e7, 2e7, "agree"),
        (lambda x: 1e-3 * x * x + 1e3, 1.0, 4e-3, "differ"),
        (lambda x: x**3, 0.0, 0.0, "agree"),
        (lambda x: max(x, 0), 0.0, 0.0, "differ"),
        (lambda x: 1e-20 * x, 1.0, 1e-20, "agree"),
    ],
)
def test_a_nudge_confirms_only_what_it_can_measure(loss, x, gradient, found):
    assert verdict(gradient, central_difference(loss, x), loss, x) == found
