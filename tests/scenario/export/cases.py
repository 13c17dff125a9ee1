"""What is exported in the tests: every operation, at its corners too, and every optimizer."""

import random

import numpy as np

from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.data.spec import Data
from backprop_tui.language.parse import mentioned
from backprop_tui.scenario.format import Scenario
from backprop_tui.scenario.library import load
from backprop_tui.training.optimizers import OPTIMIZERS, SCHEDULES, Settings
from tests.formulas import random_formula
from tests.programs import random_program

TITLE = '# coding: rot13\n"""; raise SystemExit(\'\\\r\x00 {x} &lt; \\'
ROWS = {"x": [-1.0, 0.0, 0.5, 2.0, 3.0], "y": [0.0, 1.0, 1.0, 0.0, 1.0]}
NAMES = ["ŷ", "given", "rows", "backward", "taken"]
NAMES += ["np", "torch", "F", "float", "inputs", "class", "d_a", "a", "t1", "L", "guard", "results"]


def case(loss, at, steps=0, optimizer=None, **more):
    at = {name: np.asarray(value, float).tolist() for name, value in at.items()}
    settings = optimizer or Settings(lr=0.01)
    return Scenario(loss=loss, parameters=at, steps=steps, optimizer=settings, **more)


def call(row, *operands):
    return f"{row.name}({', '.join(operands[: len(row.local) + row.many])})"


FORMULAS = {
    **{name: load(name) for name in ("two-units", "fold", "neuron", "minibatch")},
    **{
        f"{row.name} at {x}": case(call(row, "x", "y"), {"x": x, "y": y})
        for row in OPERATIONS.values()
        if row.function
        for x, y in ((0.7, 0.2), (0, 0), (-30, 1))
    },
    **{
        name: case(
            "(1 - x)^2 + 3*(y - x^2)^2",
            {"x": -1.2, "y": 1, "unused": 2},
            15,
            Settings(name, 0.02, weight_decay=0.1, clip=2.0, schedule=schedule, period=6),
        )
        for name, schedule in zip(OPTIMIZERS, [*SCHEDULES] * 2, strict=False)
        if OPTIMIZERS[name].has_rate
    },
    **{f"random {k}": case(*random_formula(random.Random(k), 10), 2) for k in range(25)},
    "defaults": case("x^4", {"x": 2}, 5, Settings("adamw")),
    "no momentum": case("x^4", {"x": 1}, 5, Settings("nesterov", 0.01, momentum=0.0)),
    "precedence": case("-x^2 + (-x)^2/(y*x) - (x - y) + (x^y)^3 + 2^-y + (-2)^2", {"x": 2, "y": 3}),
    "branch not taken": case("sqrt(x) if x > 0 else x*y", {"x": -1, "y": 2}, 3),
    "shared branch": case(
        "r = log(x); (r*y if x > 0 else y) + (r if y < 0 else 1)", {"x": 0, "y": 2}
    ),
    "flat side": case("relu(-sqrt(x) - 1) + max(y, sqrt(x)) + min(1/x, y)", {"x": 0, "y": 2}),
    "zero times infinity": case("cos(sqrt(x))", {"x": 0}),
    "infinite loser": case("max(x*1e999, x)", {"x": -1}),
    "three tie": case("max(x, y, z)*min(x, y, 2*z, 1)", {"x": 1, "y": 1, "z": 1}),
    "conditions": case(
        "(x < y)*x + (x <= y)*x^2 + (x > y)*y + (x >= y)*y^3 + (x*y if x == y and not x != z or "
        "z < 0 else z) + (x < z)*z + (x >= z)*z^2",
        {"x": 1, "y": 1, "z": 2},
    ),
    "boundary": case("x^2 if x <= 1 else 5*x", {"x": 1}),
    "constants": case("k = 0; x + 1/0 + (-8)^0.5 + 1/k + exp(1000)", {"x": 1}),
    "no gradient": case("3", {"x": 1}, 2),
    "fixed exponent": case("x^k", {"x": -2}, 3, inputs={"k": 2.0}),
    "branches by row": case(
        "(sqrt(w)*log(x) if x > 0 else w*x) + relu(w - y)^2",
        {"w": 1},
        6,
        data=Data(columns=ROWS, batch=2),
    ),
    "names": case(
        " + ".join(f"sigmoid({n})^2" for n in NAMES), dict.fromkeys(NAMES, 0.5), 2, title=TITLE
    ),
    "long": case(" + ".join(f"sin(x + {k})" for k in range(400)), {"x": 1}),
}

_SHAPES = {"X": (4, 3), "W": (3, 2), "b": (2,), "U": (3, 3), "S": (9, 2, 3), "P": (1, 2, 4, 3)}
_SHAPES |= {"K": (2, 2, 2, 3), "g": (3,), "k": ()}
_RANDOM = np.random.default_rng(0)
_POINT = {name: _RANDOM.normal(size=shape).round(2) for name, shape in _SHAPES.items()}
_POINT |= {"T": [[1, 1, 0], [0, 2, 2], [0, 2, -1]], "ids": [2, 0, 2, -1]}


def on_arrays(loss, steps=1, optimizer=None, **more):
    used = mentioned(loss)
    return case(loss, {k: x for k, x in _POINT.items() if k in used}, steps, optimizer, **more)


def _mixed(text):
    """Each entry gets its own weight, so that entries in the wrong order show."""
    *lines, last = text.split("\n")
    return "\n".join([*lines, f"v = flatten({last})", "sum(sin(v + arange(len(v))))"])


_ARRAYS = {
    "products": "X @ W @ b + (g @ U) @ X.T + (S @ g).mean() + g @ g",
    "reductions": "T.max(0) + 2*T.min(1) + 3*T.max() + U.sum(1)*U.mean(0, keepdims=True)",
    "ties": "maximum(T, T.T) + 2*minimum(T, 1) + relu(T) + abs(T) + clip(T, 0, 1)",
    "turns": "S.transpose(1, 2, 0)[0] + S.swapaxes(0, 2)[:, 1] + cumsum(S, 1).reshape(2, 3, 9)[1]",
    "slices": "S[::-2, 1, ::-1] + S[7:2:-1, 0] + S[2:7, ::-1, 1:2][:, 0]",
    "look-ups": "X[ids]*X[[0, 3, 3, 1], ids][:, None] + X[argmax(X, 0)].sum()*argmax(U[0])",
    "positions apart": "S[1, :, ids] + S[argmax(g), ::-1, ids] + S[ids, :, ids]",
    "assignments": "a = 1*X; a[1:3] = g; a[ids, 1] = X[:, 0]; a[::-1, 2] = X[:, 1]"
    "\na[a < 0] = k\na",
    "joining": "i, f, o = split(U, 3, 1)\nhstack([o, i*f]) @ stack([b, 2*b], 1) + [k, 2]",
    "made": "(tril(U) + triu(ones((3, 3)), 1) + eye(3))*[1, 2.5, 7] @ randn(3, 4) + zeros(4)",
    "no gradient back": "stop_gradient(U)*U + (U > 0)*copy(U) + sech(U)*squared_error(U, g)",
    "softmax": "softmax(X, 0) + 2*softmax(X) + log_softmax(X, 0) + logsumexp(X, 1)[:, None]",
    "softmax of all": "softmax(X, None) + softmax_cross_entropy(X, ids)[:, None]",
    "a softmax of one's own": "def softmax(x):"
    "\n    p = exp(x - stop_gradient(x.max(0, keepdims=True)))"
    "\n    return p/p.sum(1, keepdims=True)\nsoftmax(X)",
    "layer norm": "layer_norm(X) + layer_norm(X, g)^2 + layer_norm(X, g, U[0], 0.1)^3",
    "other norms": "layer_norm(X, X, k) + layer_norm(X, None, g) + batch_norm(X, g) + std(X, 0)",
    "attention": "relu(attention(U, U^2, U.T, tril(ones((3, 3))) > 0))",
    "convolution": "conv2d(P, K, b, (2, 1), (1, 2)) + conv2d(P, K).sum() + conv2d(P[0], K).sum()^2",
    "pooling": "max_pool2d(T, 2, 1) + avg_pool2d(U, 2, 2, 1) + max_pool2d(U, 2, 2, 1)",
    "entries not taken": "where(T > 0, log(T), T) + sqrt(relu(T - 0.5))",
    "an array not taken": "sqrt(T - 5) @ U if k > 99 else U",
    "a loop": "h = zeros(2, 3); hs = []\nfor t in range(9):\n    z = h @ U + S[t]*t\n"
    "    h = layer_norm(tanh(z)); hs.append(h)\nstack(hs)*z + h",
    "two states": "a, c, n = X, 2*X, 0\nfor t in reversed(range(9)):\n"
    "    a, c = tanh(c*k), a + S[t][0]; n = n + mean(relu(a))\na*c*n",
    "two loops": "h = g; n = 0*g\nfor t in range(9):\n    old = h; h = sin(h @ U + t)\n"
    "for t in range(1, 9):\n    n = n + h*old; h = cos(h + S[t][0] - S[t - 1][1])\nh*n",
    "a wild loop": "h = g\nfor t in range(9):\n    h = where(h > 0, sqrt(h), h + S[t][0])\nh",
}
_LAYERS = """W = param(randn(2, 3)); gain = param(ones(3))
h = dropout(relu(batch_norm(X @ W, gain)), 0.25)
output = h @ param(randn(3, y.shape[1]))
"""


def on_rows(loss, kind, steps=4, optimizer=None, **more):
    data = Data(kind=kind, **{"size": 40, "batch": 7} | more)
    return Scenario(loss=loss, data=data, steps=steps, optimizer=optimizer or Settings("adam"))


ARRAYS = {
    **{name: on_arrays(_mixed(text)) for name, text in _ARRAYS.items()},
    **{f"random program {k}": case(*random_program(random.Random(k), 4)) for k in range(25)},
    "fixed arrays": case(
        "sum((X @ W)^2)", {"W": _POINT["W"]}, 3, inputs={"X": _POINT["X"].tolist()}
    ),
    "newton on arrays": on_arrays("sum((sech(X @ W) - 0.5)^2) + sum(W^2)", 2, Settings("newton")),
    "newton on a loop": on_arrays(
        "h = g\nfor t in range(9):\n    h = tanh(h) + k\nsum(h^2) + g @ g", 2, Settings("newton")
    ),
    "dropout alone": on_arrays("sum(dropout(X, 0.5)^2)", 3),
    "classes": on_rows(f"{_LAYERS}softmax_cross_entropy(output, y)", "blobs"),
    "chances": on_rows(
        f"{_LAYERS}output = sigmoid(output); data_loss = mean((output - y)^2)\n"
        "data_loss + sum(abs(W))",
        "moons",
    ),
    "numbers": on_rows("output = X*param(1) + param(0); sum((output - y)^2)/len(X)", "wave"),
    "one row a step": on_rows("output = X @ param(randn(2, 1)); (output - y)^2", "moons", batch=1),
    "rows in numbers": on_rows(
        "n = len(X); h = X @ param(ones((2, 2)))\n"
        "mean(h[1:]*h[:-1]) + sum(h[::-1]*h)/n^2 + var(h, ddof=1) + sum(h[:, 0]*arange(n))/sqrt(n)",
        "xor",
    ),
    "shares of rows": on_rows(
        "h = X @ param(ones((2, 2))); mean(h[1:]^2) + mean(h^2) + sum(maximum(h, len(X)))", "xor"
    ),
    "a loop over rows": on_rows(
        "w = param(ones(2)); loss = 0\nfor row in X:\n    loss = loss + (row @ w)^2\nloss", "xor"
    ),
}
CASES = FORMULAS | ARRAYS


def tolerance(name):
    """Newton's solve magnifies rounding, and more so where differences give it the curvature."""
    return {"newton on arrays": 1e-7, "newton on a loop": 1e-5}.get(name, 1e-9)
