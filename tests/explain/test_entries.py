"""Each sum that is shown is read back as a formula, and must give the engine's own number."""

import random
import textwrap

import numpy as np
import pytest

from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.explain.groups import every_group
from backprop_tui.explain.steps import HEADLINE_WIDTH
from backprop_tui.language.parse import parse
from backprop_tui.playground.commands import perform
from backprop_tui.playground.state import Playground
from backprop_tui.playground.walking import present_walk
from backprop_tui.scenario.format import Scenario
from tests.programs import random_program

GENERATOR = np.random.default_rng(0)
SHAPES = {"X": (4, 3), "W": (3, 3), "b": (3,), "P": (1, 2, 4, 4), "K": (2, 2, 2, 2), "k": ()}
POINT = {name: GENERATOR.normal(size=shape).round(2) for name, shape in SHAPES.items()}
LAYERS = [
    "sum(softmax(X @ W)*X)",
    "sum(softmax(X @ W, axis=0)*X)",
    "mean(softmax_cross_entropy(X @ W + b, [0, 2, 1, 1]))",
    "softmax_cross_entropy(b, 1)*k",
    "sum(softmax_cross_entropy(X @ W, softmax(X)))",
    "sum(softmax_cross_entropy(X @ W, abs(X)))",
    "F.cross_entropy(X @ W, [0, 2, 1, 1])",
    "def softmax(x):\n    e = exp(2*x - amax(x, -1, keepdims=True))\n    return e/sum(e)\n"
    "sum(sin(softmax(X @ W)))",
    "sum(sin(layer_norm(X, b, b))) + logsumexp(b) + norm(W)",
    "sum(attention(X, X @ W, X, tril(ones((4, 4))) > 0)^2)",
    "sum(max_pool2d(relu(conv2d(P, K)), 2, 1)^2)",
    "sum(W[[0, 2, 0, 0]]*X) + sum(X[arange(4), [1, 1, 0, 2]]) + b @ b",
    "sum(where(X > 0, sqrt(X), 0)*(X < 1)) + sum(argmax(X, 1)*k) + max(W)",
    "sum(b @ W) if k > 100 else sum(W @ b) + sum(concatenate([b, b])^2)",
    "sqrt(-sum((X @ W)^2)) if k > 100 else k",
    "def f(h):\n    return tanh(h @ param(randn(3, 3)) + b) + h\nsum(f(f(f(X)))^2)",
    "h = b; c = b\nfor t in range(12):\n    c = c*k + h @ W\n    h = tanh(c + X[t % 4])\nh @ c",
    "def f(x):\n    return x*x + sin(x)\nf(k)*f(2*k) + silu(k)",
]


def opened(text, point, *lines):
    playground = Playground(
        Scenario(loss=text, parameters={k: x.tolist() for k, x in point.items()})
    )
    for line in lines:
        perform(playground, line)
    return playground


def layered(text):
    used = parse_names(text)
    return text, {name: x for name, x in POINT.items() if name in used}


def parse_names(text):
    return set("".join(c if c.isalnum() or c == "_" else " " for c in text).split())


def worked_out(entry):
    text = entry.arithmetic(lambda x: repr(float(x)), 10**6)
    if "argmax" in text:
        return np.argmax([float(x) for x in text[7:-1].split(",")])
    if text.startswith(("max(", "min(")) and "," not in text:
        text = text[3:]
    text = text.replace("true", "(1 > 0)").replace("false", "(1 < 0)").replace("nan", "(0*log(0))")
    graph = parse(f"1*({text})", [])
    return evaluate(graph, {})[graph.output]


def assert_sums(playground, rng):
    walk, seen = present_walk(playground), 0
    for position, act in enumerate(walk.acts):
        step = walk[position]
        assert len(step.headline) <= HEADLINE_WIDTH, step.headline
        assert 1 <= len(textwrap.wrap(step.reason, 78)) <= 2, step.reason
        if not step.entry:
            continue
        shape = np.shape(step.entry.result.values)
        for place in (None, tuple(map(rng.randrange, shape))):
            entry, seen = walk.step(position, place).entry, seen + 1
            assert place is None or entry.position == place
            truth = pytest.approx(entry.value, rel=1e-7, abs=1e-11, nan_ok=True)
            assert worked_out(entry) == truth, step.text
            if act == "backward":
                assert np.asarray(step.carry.contribution)[entry.position] == truth
                assert not entry.terms or np.dot(*entry.terms) == truth, step.text
    return seen


def assert_totals(playground):
    totals = {
        step.carry.target: step.carry.total for step in present_walk(playground) if step.carry
    }
    for name, slopes in playground.problem.point(playground.run.state.gradient).items():
        assert totals.get(name, 0 * slopes) == pytest.approx(slopes, abs=1e-11)


def assert_walks(text, point, rng):
    playground = opened(text, point)
    paths = [group.path for group in every_group(present_walk(playground).graph)]
    for groups in ({}, dict.fromkeys(paths, False), {p: rng.random() < 0.8 for p in paths}):
        playground.selection.groups = groups
        perform(playground, "mode reverse")
        assert assert_sums(playground, rng) or playground.problem.scalar
        assert_totals(playground)
        if not paths:
            break
    playground.selection.groups = rng.choice([{}, dict.fromkeys(paths, False)])
    perform(playground, "mode forward")
    assert_sums(playground, rng)
    walk = present_walk(playground)
    for entry in walk.check.entries:
        pushed = walk.flow(entry).numbers.derivative(walk.graph.output)
        assert pushed == pytest.approx(walk.check.gradient(entry), abs=1e-11)


@pytest.mark.parametrize("seed", range(24))
def test_the_sums_of_random_programs(seed):
    rng = random.Random(seed)
    assert_walks(*random_program(rng, 4), rng)


@pytest.mark.parametrize("text", LAYERS)
def test_the_sums_of_layers(text):
    assert_walks(*layered(text), random.Random(0))


def test_entries_that_are_sent_to_one_place_are_not_called_a_copy():
    text = "a = zeros(2)\nnp.add.at(a, [0, 0, 1], w)\nloss = sum(a^2)"
    walk = present_walk(opened(text, {"w": np.array([1.0, 2.0, 4.0])}))
    told = [walk.step(k, None).reason for k in range(len(walk))]
    assert any("1 + 2 = 3. It adds up" in reason for reason in told)
    assert not any("= 3. It is a copy" in reason for reason in told)
