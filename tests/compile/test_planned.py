"""A planned step gives what the table of operations gives, node by node, in a careful sweep."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.autodiff.sweeps import reverse
from backprop_tui.compile.layers import quick_slopes, quick_values
from backprop_tui.compile.planned.memory import workspace
from backprop_tui.compile.planned.plan import Plan
from backprop_tui.language.parse import read
from backprop_tui.training.optimizers import OPTIMIZERS, Settings, updater
from tests.programs import random_program
from tests.scenario.export.cases import ARRAYS


def both_ways(text, point, precision):
    """The loss and the flat gradient: by the table, and as planned."""
    point = {name: np.asarray(x, precision).astype(float) for name, x in point.items()}
    shapes = {name: x.shape for name, x in point.items()}
    program = read(text, shapes, shapes=shapes)
    graph = program.graph
    names = [name for name in graph.inputs if name not in program.counted]
    sweep = reverse(graph, [graph.inputs[name] for name in names])
    values = evaluate(sweep.graph, point)
    slopes = [values[sweep.derivatives[graph.inputs[name]]] for name in names]
    quick, found = quick_slopes(graph, [graph.inputs[k] for k in names], precision == "float64")
    others = [name for name in graph.inputs if name not in names]
    arguments = [[quick.inputs[k] for k in names], *(quick.inputs[k] for k in others)]
    plan = Plan(quick, arguments, [quick.output, found], precision)
    given = [np.concatenate([point[k] for k in names], None), *(point[k] for k in others)]
    before = [x.copy() for x in given]
    first, again = plan(*given), plan(*given)
    assert first[1].tobytes() == again[1].tobytes() and first[1].dtype == precision
    assert not np.shares_memory(first[1], again[1])
    assert all(map(np.array_equal, before, given))
    forward, ends = quick_values(graph, [graph.output])
    answer = Plan(forward, list(forward.inputs.values()), ends, precision)
    assert answer(*(point[k] for k in forward.inputs))[0] == pytest.approx(first[0], 1e-3, 1e-3)
    return (values[graph.output], np.concatenate(slopes, None)), first


def check(text, point, precisions=("float64", "float32")):
    for precision in precisions:
        tolerance = 1e-9 if precision == "float64" else 2e-4
        for wanted, found in zip(*both_ways(text, point, precision), strict=True):
            floor = tolerance * (1 + np.abs(wanted).max())
            np.testing.assert_allclose(found, wanted, 0, floor, err_msg=text)


@pytest.fixture(params=["as set", "lowered"])
def thresholds(request, monkeypatch):
    """Lowered, they have small arrays go the ways that are meant for large ones."""
    lowered = {"lowering._MANY": 1, "calls._FEW": 1, "layouts._FEWEST_ROWS": 1}
    lowered |= {"plan._BYTES_A_VIEW": 0, "memory._LONG_LOOP": 2}
    for name, value in lowered.items() if request.param == "lowered" else ():
        monkeypatch.setattr(f"backprop_tui.compile.planned.{name}", value)


@pytest.mark.parametrize("seed", range(60))
def test_random_programs(seed, thresholds):
    rng = random.Random(seed)
    check(*random_program(rng, rng.randint(1, 6)), ["float64"])


_NEEDS_CARE = ("entries not taken", "an array not taken", "a wild loop", "dropout alone")


@pytest.mark.parametrize(
    "name",
    [k for k, x in ARRAYS.items() if not (x.data or x.inputs or k in _NEEDS_CARE or "random" in k)],
)
def test_every_operation(name, thresholds):
    check(ARRAYS[name].loss, ARRAYS[name].parameters, ["float64"])


def drawn(**shapes):
    draw = np.random.default_rng(0)
    return {
        name: draw.integers(-s[0], s[0], s[1:]) if name in ("ids", "y") else draw.normal(size=s)
        for name, s in shapes.items()
    }


_ATTENTION = """
def heads(x):
    return x.reshape(6, 16, 4, 8).swapaxes(1, 2)
h = layer_norm(E[ids], g, g)
mixed = attention(heads(h @ Q/6), heads(h @ K/6), heads(h), tril(ones(16, 16)) > 0)
h = h + gelu(mixed.swapaxes(1, 2).reshape(h.shape) @ Q/6)
mean(softmax_cross_entropy(relu(h @ K/6 + g)/4 @ E.T, y))
"""
_PICTURES = """
h = max_pool2d({0}(conv2d(sign(relu(P - 1)), K, c, padding=1)), {1})
h = {0}(conv2d(h, L/8, c, {2}))
mean(sin(h.reshape(len(h), -1)[:, ::3])) + mean(amax(h, (2, 3))^2) + mean(avg_pool2d(h, 2)^2)
"""
_MAPS = {"P": (16, 1, 17, 16), "K": (16, 1, 3, 3), "c": (16,), "L": (16, 16, 3, 3)}
LARGE = {
    "long attention": (
        "mean(sin(attention(Q, K, K^2, tril(ones(80, 70), 3) > 0)[:, :, :70]*K))",
        {"Q": (3, 2, 80, 8), "K": (3, 2, 70, 8)},
    ),
    "outer products": (
        "mean(sin(A @ B)) + mean(sin(A[0] @ A[1].T))",
        {"A": (4, 600, 1), "B": (4, 1, 8)},
    ),
    "few look-ups": (
        "mean(sin(E[ids])) + mean(E[ids, ids]^2)",
        {"E": (200, 200, 2), "ids": (200, 3)},
    ),
    "rows in pieces": ("mean(tanh(X @ W) @ W.T*X)", {"X": (768, 64), "W": (64, 48)}),
    "attention": (
        _ATTENTION,
        {
            "E": (20, 32),
            "ids": (20, 6, 16),
            "y": (20, 6, 16),
            "g": (32,),
            "Q": (32, 32),
            "K": (32, 32),
        },
    ),
    "pooling with ties": (_PICTURES.format("relu", 2, "padding=1"), _MAPS),
    "overlapping pooling": (_PICTURES.format("tanh", "3, 2, 1", "stride=2"), _MAPS),
    "long products": (
        "mean(tanh(W @ X)*(V @ X)[:4]) + mean(sin(U @ Z))",
        {"W": (4, 9), "V": (16, 9), "X": (9, 8192), "U": (16, 100), "Z": (100, 1024)},
    ),
    "many look-ups": ("mean(sin(E[ids])*E[0])", {"E": (300, 5), "ids": (300, 40, 9)}),
    "long vectors": (
        "mean(sin(x[:-1])*x[1:]) + mean((a*exp(b*x/9) + a - x)^2)",
        {"x": (100_003,), "a": (), "b": ()},
    ),
    "large layers": (
        "mean(gelu(X)*relu(X*b)*sigmoid(X) + leaky_relu(X))",
        {"X": (500, 256), "b": (256,)},
    ),
    "other axes": ("mean(softmax(X, 1)*batch_norm(X)*X.min(-1, keepdims=True))", {"X": (40, 9, 7)}),
}


@pytest.mark.parametrize("name", LARGE)
def test_arrays_that_are_large_enough_for_every_trick(name):
    text, shapes = LARGE[name]
    check(text, drawn(**shapes))


@pytest.mark.parametrize(
    "settings",
    [
        *(Settings(name, 0.1, clip=1.0) for name, row in OPTIMIZERS.items() if not row.searches),
        Settings(rule="m = 0.5*m + g; w = w - lr*(m/norm(m) if t > 1 and lr < 1 else sign(g))"),
        Settings(rule="w = w - lr*(g + last - mean(g))*k; last = g; k = t"),
    ],
    ids=lambda settings: settings.rule or settings.name,
)
def test_a_planned_update_is_the_rules(settings):
    w, g = np.random.default_rng(0).normal(size=(2, 130_000))
    graph, nodes = settings.update(len(w))
    memory = dict.fromkeys(settings.optimizer.memory, np.abs(g))
    given = {"w": w, "g": g, "lr": 0.1, "t": 3, "steepness": 7.0}
    values = evaluate(graph, settings.constants | given | memory)
    new, kept = updater(settings, w)(w, g, tuple(memory.values()), 0.1, 3, 7.0)
    for name, found in zip(["w", *memory], [new, *kept], strict=True):
        np.testing.assert_allclose(found, values[nodes[name]], 1e-10, 1e-12)


def test_memory_is_given_back_with_the_plan_that_needed_it():
    def plan_for(rows):
        graph = read("sum(tanh(x @ x.T))", ["x"], shapes={"x": (rows, 2)}).graph
        plan = Plan(graph, [graph.inputs["x"]], [graph.output], "float64")
        assert plan(np.ones((rows, 2)))[0] == pytest.approx(rows**2 * np.tanh(2))
        return plan

    def sizes():
        small, large = plan_for(10), plan_for(1000)
        grown = len(workspace().memory)
        del large
        plan_for(20)
        return grown, len(workspace().memory), float(small(np.zeros((10, 2)))[0])

    with ThreadPoolExecutor(1) as fresh:
        grown, shrunk, loss = fresh.submit(sizes).result()
    assert shrunk < 10_000 and grown >= 8_000_000 and loss == 0


def test_threads_do_not_share_memory():
    graph = read("sum(tanh(x)*x)", ["x"], shapes={"x": (30_000,)}).graph
    plan = Plan(graph, [graph.inputs["x"]], [graph.output], "float64")
    points = [np.full(30_000, k / 7) for k in range(200)]
    with ThreadPoolExecutor(4) as pool:
        found = [float(loss) for (loss,) in pool.map(plan, points)]
    assert found == pytest.approx([30_000 * x[0] * np.tanh(x[0]) for x in points])
