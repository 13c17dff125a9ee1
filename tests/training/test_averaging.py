"""A loss is taken in parts only where that gives the loss of all its rows."""

import random

import numpy as np
import pytest

from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.errors import InputError
from backprop_tui.training.model import Model
from backprop_tui.training.problem import Problem

HEAD = "W = param(randn(4, 3)); h = X @ W; n = len(X)\n"
MEANS = [
    "mean(h^2)",
    "sum(h^2, 1)",
    "sum(h^2)/n + 0.1*sum(W^2)",
    "sum(h^2/h.size) - 3",
    "1/(2*n)*sum(h^2)",
    "softmax_cross_entropy(h, y)",
    "-mean(log(softmax(h)[range(n), y]))",
    "Y = zeros((n, 3)); Y[arange(n), y] = 1; mean((h - Y)^2)",
    "mean(W[y]*h)",
    "mean(layer_norm(h).T[0]^2)",
    "mean(X.reshape(-1, 2)^3*W[0, :2]) + mean(h.T.reshape(-1)^2)",
    "h[:, 0] @ h[:, 1]/n",
    "sum((h.T @ X)*W.T)/n",
    "mean(concatenate([h, X], 1).max(1) + cumsum(h, 1)[:, -1])",
    "mean(max_pool2d(conv2d(X.reshape(n, 1, 2, 2), W[:, 0].reshape(1, 1, 2, 2), padding=1), 2))",
    "q = X.reshape(n, 2, 2)*W[0, 0]; mean(attention(q, q, q)^2)",
    "s = zeros(n, 3); L = 0\nfor t in range(9):\n    s = tanh(s + h); L = L + mean(s^2)\nL",
]
OTHERS = [
    "sum(h^2)",
    "sqrt(mean(h^2))",
    "mean(h)^2",
    "mean(h^2) + relu(max(X) - 50)",  # these mix rows only rarely
    "mean(h^2) + relu(mean(h^2) - 1e6)",
    "mean(where(h > 1000, h[::-1], h))",
    "min(mean(h^2), 1e9)",
    "mean(h^2)*(2 if n > 1000 else 1)",
    "mean(h^2)*max(1, n/1000)",
    "sum(h^2)/min(n, 1000)",
    "mean(h^2)*(1 + n//1000)",
    "mean(h^2)*(1 + int(n/1000))",
    "mean(h^2)*maximum(1, n*W[0, 0]^2/1e6)",
    "k = 1\nif sqrt(n) > 100:\n    k = 2\nk*mean(h^2)",
    "mean(h^2)*(2 if X.shape == (1000, 4) else 1)",
    "mean(h[:1000]^2)",
    "mean(h^2) + sum(W^2)/n",
    "sum(h^2)/(n - 1)",
    "mean((h - mean(h, 0))^2)",
    "mean((h[:, 0] - y[:, None])^2)",
    "mean(h @ h.T)",
    "mean(cumsum(h, 0))",
    "mean(h[y])",
    "mean(h[:, 0]*arange(n))",
    "mean(h.reshape(3, -1)*h.T)",
    "mean(h.reshape(-1)*h.T.reshape(-1))",
    "mean(softmax(h, 0)*h)",
    "sum(h[:, 0]*y)/sum(y + 1)",
    "data_loss = sum(h^2); data_loss/n",
    "s = zeros(n, 3)\nfor t in range(9):\n    s = tanh(s + h) + mean(s)\nmean(s)",
]


def problem_of(text, rows=12, batch=6):
    draw = np.random.default_rng(0)
    columns = {"X": draw.normal(size=(rows, 4)), "y": draw.integers(3, size=rows) * 1.0}
    return Problem(Model(HEAD + text, {}, {}, {"X": (4,), "y": ()}, batch), columns)


def loss_on(problem, rows):
    columns = {name: x[rows] for name, x in problem.columns.items()}
    graph = problem.model.program(len(columns["X"])).graph
    return evaluate(graph, problem.point(problem.start) | columns)[graph.output]


def splits(problem):
    some, rest, both = (loss_on(problem, rows) for rows in (slice(5), slice(5, 12), slice(12)))
    return both == pytest.approx((5 * some + 7 * rest) / 12, rel=1e-9)


@pytest.mark.parametrize("text", MEANS)
def test_means_are_proved(text):
    assert splits(problem_of(text))
    assert all(problem_of(text, batch=batch).averages for batch in (1, 3, 4, 12))


@pytest.mark.parametrize("text", OTHERS)
def test_nothing_else_is(text):
    assert not any(problem_of(text, batch=batch).averages for batch in (1, 3, 6))


def test_a_loss_that_mixes_rows_only_rarely_is_taken_whole():
    problem = problem_of("mean(h^2) + relu(max(X) - 50)", rows=40_000)
    problem.columns["X"][39_999, 0] = 60
    wanted = np.mean((problem.columns["X"] @ problem.point(problem.start)["W"]) ** 2) + 10
    assert problem.loss(problem.start) == pytest.approx(wanted, rel=1e-12)


def test_what_is_neither_proved_nor_small_is_refused():
    with pytest.raises(InputError, match="End with a mean over the rows"):
        problem_of("mean(h @ h.T)", rows=40_000).check()


STEPS = (
    "tanh(h)", "h.T", "h*h", "h + h.T", "h.sum(0)", "h.mean(0)", "h.mean(-1, keepdims=True)",
    "h.max(-1)", "h/n", "h*n", "h + 1", "h.reshape(-1)", "h.reshape(n, -1)", "h.reshape(-1, n)",
    "h[::-1]", "h[0]", "h[..., 0]", "stack([h, h^2])", "h @ h.T", "h.T @ h", "h*y", "h*X[:, :1]",
    "cumsum(h, -1)", "h[y]", "h[arange(n), y]", "concatenate([h, h], -1)", "h + mean(h)",
)  # fmt: skip


def test_whatever_is_proved_does_split():
    rng, proved = random.Random(0), 0
    for _ in range(400):
        lines = [f"h = {rng.choice(STEPS)}" for _ in range(rng.randint(1, 4))]
        try:
            problem = problem_of("\n".join([*lines, rng.choice(["mean(h)", "sum(h)/n", "sum(h)"])]))
        except InputError:
            continue
        if problem.averages:
            proved += 1
            assert splits(problem), lines
    assert proved > 30
