"""Array programs against NumPy itself, and what is refused in them."""

import random

import numpy as np
import pytest

from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.autodiff.sweeps import reverse
from backprop_tui.compile import array_function
from backprop_tui.explain.notes import notes
from backprop_tui.language.parse import FormulaError, mentioned, read
from tests.gradient_check import check_gradient
from tests.programs import random_program, run_with_numpy

RNG = np.random.default_rng(0)
SHAPES = {"X": (4, 3), "W": (3, 2), "b": (2,), "v": (4,), "S": (12, 4, 3), "U": (3, 3), "k": ()}
POINT = {name: RNG.normal(size=shape) for name, shape in SHAPES.items()}
POINT["y"] = np.array([0.0, 1, 1, 0])


def program(text, point=POINT, **settings):
    return read(text, point, shapes={k: np.shape(x) for k, x in point.items()}, **settings)


def value(text, point=POINT):
    made = program(text, point)
    starts = {name: start.values for name, start in made.starts.items()}
    return evaluate(made.graph, point | starts)[made.graph.output]


def compiled(graph, point, careful):
    inputs = list(graph.inputs.values())
    sweep = reverse(graph, inputs, careful)
    results = [graph.output, *(sweep.derivatives[i] for i in inputs)]
    return array_function(sweep.graph, inputs, results)(*(point[k] for k in graph.inputs))


def agrees_everywhere(text, point):
    made = program(text, point)
    graph, sweep = made.graph, reverse(made.graph)
    values = evaluate(sweep.graph, point)
    assert values[graph.output] == pytest.approx(run_with_numpy(text, point), rel=1e-10), text
    assert check_gradient(graph, point, set(graph.inputs) - set(made.positions), 1e-5) == [], text
    wanted = [values[graph.output], *(values[sweep.derivatives[i]] for i in graph.inputs.values())]
    for found in (compiled(graph, point, True), compiled(made.rolled, point, False)):
        for got, want in zip(found, wanted, strict=True):
            np.testing.assert_allclose(
                got, want, 1e-9, 1e-12, err_msg=text, strict=np.ndim(want) > 0
            )
    return made


@pytest.mark.parametrize("seed", range(150))
def test_random_programs(seed):
    rng = random.Random(seed)
    agrees_everywhere(*random_program(rng, rng.randint(1, 6)))


PASTED = [
    '''import numpy as np
def forward(X, W, b=0):
    """Scores, and what the backward pass will need."""
    N, D = X.shape
    scores = np.dot(X, W) + b
    return scores, (N, D)
scores, sizes = forward(X, W, b=b)
scores -= np.max(scores, axis=1, keepdims=True)
print(f"{scores.shape} (so far")
p = np.exp(scores) / np.exp(scores).sum(1)[:, np.newaxis]
loss = -np.sum(np.log(p[range(sizes[0]), y])) / sizes[0]''',
    "a = 1*X; c = a; c += k; c[0] = 5; loss = np.sum(a*X)",
    "a = 1*v; c = a.flatten(); d = a.astype(np.float64); c[0] = k; d[1] = k; loss = a @ (c*d)",
    "a = 1*X; c = a.copy(); c *= k; loss = np.sum(a*c)",
    "def twice(a):\n    a *= 2\n    return a\nh = X*k\ng = twice(h)\nloss = np.sum(h*g)",
    "p = 1*v; p[[0, 2, 0]] = X[0]; p[[1, 1]] += b; loss = np.sum(p*v)",
    "loss = sum([(p - q)**2 for p, q in zip(X[0], X[1])]) + np.linalg.norm(W)",
    "m = (X > 0) & ~(X > 1) | (X < -1); loss = np.sum(X*m) + np.sum(m[0] + 1*m[1])",
    "i, f, o = np.split(X, 3, 1); loss = np.sum(np.hstack([i*f, o, f])*X) + np.std(v, ddof=1)",
    "loss = np.sum(np.triu(U, 1) @ np.eye(3) @ np.outer(U[0], b)) + np.clip(k, -5, 5)",
    "Z = X*1; Z[v < 0] = 0; loss = np.sum(Z**2)*(X.shape[0]//3 + X.size % 5)",
    "for i in range(3):\n    if i == 0:\n        loss = k\n    elif i == 1: loss = loss*k\n"
    "    else:\n        loss = loss + v[i]",
    "np.random.seed(3); R = np.random.randn(4, 3); loss = np.sum(R*X) + np.random.randn(1)[0]",
    "loss = S[:, [0, 1], [2, 0]].sum() + np.sum(S[[0, 5], :, [1, 2]] @ v) + S[1, :, [0, 2]][1, 3]",
]
LOOPS = [
    "h = np.zeros(3)\nfor t in range(len(S)):\n    h = np.tanh(h @ U + S[t])\nloss = np.sum(h**2)",
    "h = 0*X; loss = 0\nfor t in range(11):\n    h = np.tanh(h @ U + S[t]*t)\n"
    "    loss += np.mean((h - S[t + 1])**2)",
    "h = X; hs = []\nfor t in reversed(range(12)):\n    z = h @ U\n    h = np.sin(z + S[t])\n"
    "    hs.append(h)\nloss = np.sum(np.stack(hs, 1)*S.swapaxes(0, 1)) + np.sum(z*X) + hs[3][0, 0]",
    "a, c = X, 2*X\nfor t in range(1, 12):\n    a, c = np.tanh(c*k), a + S.T[:, :, t].T\n"
    "loss = np.sum(a*c)",
]


@pytest.mark.parametrize("text", PASTED)
def test_pasted_numpy(text):
    agrees_everywhere(text, POINT)


@pytest.mark.parametrize("text", LOOPS)
def test_a_long_loop_is_compiled_once(text):
    made = agrees_everywhere(text, POINT)
    assert [node.op for node in made.rolled.nodes].count("loop") == 1
    assert any("for t#1/t = 5" in node.group for node in made.graph.nodes)


def test_parameters_are_named_and_follow_the_seed():
    text = (
        "def layer(h, n):\n    W = param(randn(h.shape[-1], n))\n"
        "    return h @ W + param(zeros(n))\n"
        "h = X\nfor i in range(9):\n    h = layer(h, 2)\ns = param(3); sum(h)*s"
    )
    starts = program(text).starts
    assert list(starts)[:4] == ["W1", "layer_param1", "W2", "layer_param2"]
    assert (len(starts), starts["W1"].values.shape, starts["s"].values) == (19, (3, 2), 3)
    assert (starts["W2"].values != starts["W3"].values).all()
    assert (starts["W2"].values != program(text, seed=1).starts["W2"].values).all()
    assert mentioned(text) == ["X"]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("x = -2; y = 5; q = x + y; q*x", "x y"),
        ("n = 3; W = randn(n, n)*0.1; h = zeros(n); h = h + W[0]; sum(h)", "W"),
        ("x = torch.Tensor([2.0]).double(); x.requires_grad = True\nk = 3; (k*x).backward()", "x"),
        ("a = Value(2.0, label='a'); e = a*3; e.label = 'e'; e.backward(); draw_dot(e)", "a"),
        ("w = torch.ones(2, requires_grad=True); k = 2; (w*k).sum()", "w"),
        ("k = 2; k*x", ""),
    ],
)
def test_what_the_text_makes_a_parameter(text, names):
    assert list(read(text, columns=()).starts) == names.split()


@pytest.mark.parametrize(
    "use",
    [
        "L = np.sum(ws[0])",
        "L = len(ws)*k",
        "L = k\nfor w in ws:\n    L = L*np.sum(w)",
        "L = np.sum(np.array([np.sum(w)**2 for w in ws]))",
    ],
)
def test_a_list_of_one_array_is_a_list(use):
    exec(text := f"ws = [2*W]\n{use}", scope := {"np": np, **POINT})
    assert value(text) == pytest.approx(scope["L"])


def test_a_fixed_input_may_be_a_size():
    assert read("sum(ones(n))*x", "nx", fixed={"n": 3.0}).graph.nodes[0].shape == ()
    with pytest.raises(FormulaError, match="known in advance"):
        read("sum(ones(n))*x", "nx")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "h = X @ W\nh @ W",
            ["4×2", "3×2", "from line 1: h = X @ W", "as given", "h @ W.T is 4×3"],
        ),
        ("W @ X", ["X @ W is 4×2"]),
        ("X*W", ["4×3", "3×2", "X @ W"]),
        ("X - X.mean(axis=1)", ["a vector of 4", "[:, None]", "keepdims=True"]),
        ("k @ X", ["one number", "*"]),
        ("X W", ["X @ W", "X*W"]),
        ("X.reshape(5, -1)", ["12 entries", "4×3"]),
        ("X.sum(2)", ["no axis 2", "0 to 1"]),
        ("X[0, 0, 0]", ["too many", "4×3"]),
        ("v[4]", ["past the end", "last is 3"]),
        ("v[[0, 1.5]]", ["1.5", "whole"]),
        ("v[v > 0]", ["where(v > 0, v, 0)"]),
        ("v[3:1]", ["no entries"]),
        ("[v, b]", ["one shape"]),
        ("concatenate([X, W])", ["4×3", "3×2"]),
        ("a = 1*X; r = a[0]; a += 1; r", [".copy()"]),
        ("softmax_cross_entropy(X, b)", ["In softmax_cross_entropy", "X is 4×3", "b is a vector"]),
        ("conv2d(X, W)", ["channels", "X is 4×3"]),
        ("softmax(X, axes=1)", ["no axes=", "axis="]),
        ("X.max(dim=1)", ["amax"]),
        ("for i in range(k): X = X*2", ["known in advance"]),
        ("if X > 0:\n    X = 2*X", ["is one number, not 4×3", "where(x > 0, a, b)"]),
        ("def f(a):\n    return g(a)\ndef g(a):\n    return f(a)\nf(k)", ["itself"]),
        ("def f(a):\n    a = 2*a\nf(k)", ["return"]),
    ],
)
def test_a_refusal_names_the_cause_and_the_fix(text, words):
    with pytest.raises(FormulaError) as caught:
        program(text)
    assert [word for word in words if word not in caught.value.message] == []
    assert 0 <= caught.value.start < caught.value.end <= len(text)


DOUBLING = "".join(f"def f{n}(a):\n    return {f'f{n + 1}(a) + ' * 5}a\n" for n in range(10))


@pytest.mark.parametrize(
    "text",
    [
        "ones((100000, 100000))",
        "ones((6000, 1)) @ ones((1, 7000))",
        "eye(1e9)",
        "arange(1e12)",
        "v[range(10^12)]",
        "for i in range(10^9): k = k*2",
        "for i in range(9999):\n    for j in range(9999):\n        n = i",
        "h = ones((1000, 1000))*k\nfor i in range(1000): h = sin(h)",
        f"{DOUBLING}def f10(a):\n    return a\nf0(k)",
        "X[" + "None, " * 20 + "]",
    ],
    ids=lambda text: text[:30],
)
def test_past_a_limit(text):
    with pytest.raises(FormulaError, match="limit"):
        program(text)


def told(text, **point):
    point = {name: np.array(x, float) for name, x in point.items()}
    graph = program(text, point).graph
    sweep = reverse(graph)
    return {note.kind: note.text for note in notes(graph, sweep, evaluate(sweep.graph, point))}


def test_notes_on_arrays():
    assert "log(-2) is nan" in (text := told("sum(log(x))", x=[1, -2])["not-finite"])
    assert "entry [1]" in text
    assert "back to x" in told("sum(sqrt(x))", x=[1, 0])["not-finite"]
    assert "1 of 3 entries" in told("sum(relu(x))", x=[1, 0, -1])["corner"]
    assert told("sum(where(x > 0, sqrt(x), 0))", x=[-1, 4]) == {}
    assert "3×3" in told("sum(a - x)", a=[[1], [2], [3]], x=[1, 2, 3])["broadcast"]
    assert told("sum(x[:, None] - x)", x=[1, 2, 3]) == {}
    assert "use mse" in told("mse = x^2; reg = 0.1*x", x=1)["unused"]
    assert told("output = sigmoid(x); x^2", x=1) == {}
    assert "score, 2 × x" in told("cross_entropy(sigmoid(2x), 1)", x=1)["squashed-twice"]
    assert "squashed-twice" in told("softmax_cross_entropy(softmax(x), 0)", x=[1, 2])


def test_damaged_programs_are_read_or_refused():
    rng = random.Random(0)
    sources = [*PASTED, *LOOPS, "sum(max_pool2d(conv2d(S[None], ones((2, 12, 2, 2))), (2, 1)))"]
    for _ in range(1500):
        one, other = rng.choices(sources, k=2)
        start, cut = rng.randint(0, len(other)), rng.randint(0, len(one))
        text = one[:cut] + other[start : start + rng.randint(0, 8)] + one[cut + rng.randint(0, 3) :]
        mentioned(text)
        try:
            made = program(text)
            made.check_positions(POINT)
        except FormulaError as error:
            assert 0 <= error.start <= error.end <= len(text), text
        except ValueError as error:
            assert "position" in str(error), text
        else:
            sweep = reverse(made.graph)
            notes(made.graph, sweep, evaluate(sweep.graph, POINT))
