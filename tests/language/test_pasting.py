"""Forward passes as people bring them from courses and notebooks."""

import re
from pathlib import Path

import numpy as np
import pytest

from backprop_tui import Formula
from backprop_tui.errors import InputError
from backprop_tui.language.parse import read
from backprop_tui.scenario.build import build
from backprop_tui.scenario.format import Scenario

HOMEWORK = re.findall(
    r"#### (.*?): (.*?)\n(.*?)(?=####|\Z)",
    Path(__file__).with_name("homework.txt").read_text(),
    re.S,
)


def problem_of(text):
    return build(Scenario(loss=text)).problem


def started(text):
    problem = problem_of(text)
    return problem.loss(problem.start), problem.point(problem.start)


@pytest.mark.parametrize(("title", "trained", "text"), HOMEWORK, ids=[x[0] for x in HOMEWORK])
def test_a_homework_gives_what_numpy_gives(title, trained, text):
    exec(text, names := {"__name__": "__main__"})
    loss, point = started(text)
    assert loss == pytest.approx(np.ravel(names["loss"])[0], rel=1e-12)
    assert list(point) == trained.split()


def test_weights_that_a_function_makes_get_the_gradient_of_the_course():
    text = next(text for title, _, text in HOMEWORK if title == "examples in columns")
    exec(text, names := {})
    problem, cache, m = problem_of(text), names["cache"], names["m"]
    found = problem.point(problem.gradient(problem.start, 0)[1])
    dz2 = cache["A2"] - names["Y"]
    dz1 = names["parameters"]["W2"].T @ dz2 * (1 - cache["A1"] ** 2)
    assert found["W2"] == pytest.approx(dz2 @ cache["A1"].T / m)
    assert found["W1"] == pytest.approx(dz1 @ names["X"].T / m)


def test_a_micrograd_neuron_with_random_weights():
    loss, point = started("""
import random
xs = [[2.0, 3.0, -1.0], [3.0, -1.0, 0.5], [0.5, 1.0, 1.0]]
ys = [1.0, -1.0, -1.0]
w = [Value(random.uniform(-1, 1)) for _ in range(3)]
b = Value(0)
def neuron(x):
    act = sum((wi*xi for wi, xi in zip(w, x)), b)
    return act.tanh()
ypred = [neuron(x) for x in xs]
loss = sum((yout - ygt)**2 for ygt, yout in zip(ys, ypred))
for p in w:
    p.grad = 0.0
loss.backward()
""")
    *w, b = point.values()
    xs = np.array([[2, 3, -1], [3, -1, 0.5], [0.5, 1, 1]])
    assert len(set(w)) == 3 and all(-1 <= x < 1 for x in w)
    assert loss == pytest.approx(np.sum((np.tanh(xs @ w + b) - [1, -1, -1]) ** 2))


def test_a_pytorch_fit_with_its_update():
    loss, point = started("""
import torch
import math
dtype = torch.float
device = torch.device("cpu")
x = torch.linspace(-math.pi, math.pi, 200, device=device, dtype=dtype)
y = torch.sin(x)
a = torch.randn((), device=device, dtype=dtype, requires_grad=True)
b = torch.randn((), device=device, dtype=dtype, requires_grad=True)
y_pred = a + b * x
loss = (y_pred - y).pow(2).sum()
loss.backward()
with torch.no_grad():
    a -= 1e-6 * a.grad
    a.grad = None
""")
    x = np.linspace(-np.pi, np.pi, 200)
    assert loss == pytest.approx(np.sum((point["a"] + point["b"] * x - np.sin(x)) ** 2))


def test_a_pytorch_embedding():
    loss, point = started("""
import torch
import torch.nn.functional as F
g = torch.Generator().manual_seed(2147483647)
X = torch.tensor([[0, 1], [1, 2], [2, 0]], dtype=torch.long)
Y = torch.tensor([2, 0, 1])
C = torch.randn((3, 2), generator=g, requires_grad=True)
W1 = torch.randn((4, 5), generator=g) * 0.2
W1.requires_grad_()
emb = C[X]
h = torch.tanh(emb.view(-1, 4) @ W1)
counts = h.exp()
probs = counts / counts.sum(1, keepdim=True)
loss = -probs[torch.arange(3), Y].log().mean()
""")
    counts = np.exp(np.tanh(point["C"][[[0, 1], [1, 2], [2, 0]]].reshape(-1, 4) @ point["W1"]))
    assert loss == pytest.approx(-np.log(counts[range(3), [2, 0, 1]] / counts.sum(1)).mean())


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("class Net(nn.Module):\n    pass", "no classes"),
        ("fc = nn.Linear(3, 2)\nfc(x)", "Linear is a class"),
        ("while x > 1:\n    x = x/2", "Write for k in range"),
        ("with torch.no_grad():\n    x = x/2", "stop_gradient"),
        ("for k in range(9):\n    L = x^2\n    L.backward()", "This loop trains"),
        ("N, D = X.shape", r"X is one number.*X = randn\(3, 3\)"),
        ("p = {'W1': 2}\np['W2']", "p has no key 'W2'"),
        ("A = zeros((2, 2))\nA[0:1][0] = x\nsum(A)", r"A\[i, j\]"),
        ("sum(x*np.array([1.5], dtype=int))", "remove this conversion"),
        ("break\nx", "belongs in a loop"),
        ("def f(x):\n    break\nfor k in range(2):\n    y = f(k)", "belongs in a loop"),
        ("x*np.random.randint(0)", "No whole number"),
        ("sum(randn(5, 3)[range(5), [0, 1]])", "must be equally many"),
    ],
)
def test_a_refusal_names_the_cause(text, said):
    with pytest.raises(InputError, match=said):
        read(text)


@pytest.mark.parametrize(
    ("shapes", "wrong", "fix", "right"),
    [
        ("5,4 3,4", "a @ b", "a @ b.T is 5×3", "a @ b.T"),
        ("4,5 3,4", "a @ b", "b @ a is 3×5", "b @ a"),
        ("2,4,5 20,3", "a @ b", "a.reshape(2, -1) @ b is 2×3", "a.reshape(2, -1) @ b"),
        ("2,4,5 2,6,5", "a @ b.T", "a @ b.swapaxes(-1, -2) is 2×4×6", "a @ b.swapaxes(-1, -2)"),
        ("3,5 3", "a + b", "b[:, None]", "a + b[:, None]"),
        ("5,3 3,1", "a + b", "b.T fits", "a + b.T"),
    ],
)
def test_a_shape_error_has_both_origins_and_a_fix_that_numpy_takes(shapes, wrong, fix, right):
    a, b = shapes.split()
    start = f"a = param(randn({a}))\nb = param(randn({b}))\n"
    with pytest.raises(InputError) as refusal:
        read(start + wrong)
    said = refusal.value.message
    assert a.replace(",", "×") in said and b.replace(",", "×") in said
    assert "from line 1" in said and f"Likely fix: {fix}" in said
    shape = eval(right, {"a": np.ones(eval(a)), "b": np.ones(eval(b))}).shape
    assert read(start + right).lines[-1].shape == shape
    assert " is " not in fix or fix.endswith("×".join(map(str, shape)))


def test_labels_times_chances_are_told_of_one_hot():
    with pytest.raises(InputError, match=r"Likely fix: for classes' numbers, one_hot\(y, 3\)"):
        read("p = param(ones((4, 3)))\ny = array([0, 2, 1, 1])\nsum(y*log(p))")


_NETWORK = """
import numpy as np
np.random.seed(1)
sizes = [2, 3, 1]
{starts}
training_data = [(np.random.randn(sizes[0]), np.random.randn(1)) for _ in range(2)]
loss = 0
for x, y in training_data:
    a = x
    for w, b in {layers}:
        a = np.tanh(w @ a + b)
    loss += np.sum((a - y)**2)
"""
_SHAPES = "zip(sizes[:-1], sizes[1:])"
_BOTH, _LISTED = "zip(weights, biases)", "weights1 weights2 biases1 biases2"
_ZEROS = "biases = [np.zeros(n) for n in sizes[1:]]"
_LAYER = "def layer(m, n):\n    W = np.random.randn(n, m)\n    b = np.zeros(n)\n    return W, b\n"


@pytest.mark.parametrize(
    ("starts", "layers", "trained"),
    [
        (f"weights = [np.random.randn(y, x) for x, y in {_SHAPES}]\n"
         "biases = [np.random.randn(y) for y in sizes[1:]]", _BOTH, _LISTED),
        (f"weights = [np.random.randn(y, x)/np.sqrt(x) for x, y in {_SHAPES}]\n{_ZEROS}",
         _BOTH, _LISTED),
        (f"W = [np.random.randn(c, a) for a, c in {_SHAPES}]\nc = np.zeros(3)",
         "[(W[0], c), (W[1], 0)]", "W1 W2 c"),
        (f"weights = [np.random.randn(3, 2), np.random.randn(1, 3)]\n{_ZEROS}", _BOTH, _LISTED),
        ("weights, biases = [], []\nfor k in range(2):\n"
         "    weights.append(np.random.randn(sizes[k + 1], sizes[k])*np.sqrt(2/sizes[k]))\n"
         "    biases.append(np.zeros(sizes[k + 1]))", _BOTH, _LISTED),
        (f"layers = []\nfor m, n in {_SHAPES}:\n    W = np.random.randn(n, m)\n"
         "    b = np.zeros(n)\n    layers.append((W, b))", "layers", "W1 W2 b1 b2"),
        (f"{_LAYER}layers = [layer(m, n) for m, n in {_SHAPES}]", "layers", "W1 W2 b1 b2"),
        (f"{_LAYER}W1, b1 = layer(2, 3)\nW2, b2 = layer(3, 1)", "[(W1, b1), (W2, b2)]",
         "W1 W2 b1 b2"),
        ("def made(n):\n    W = np.random.randn(n, 2)\n    return W\nW = made(1)",
         "[(W, 0), (np.eye(1), 0)]", "W"),
        ("p = {'W': np.random.randn(1, 2), 'b': np.zeros(1)}",
         "[(p['W'], p['b']), (np.eye(1), 0)]", "W b"),
        ("W = {}; c = {}\nfor k in range(2):\n    W[k] = np.random.randn(sizes[k + 1], sizes[k])\n"
         "    c[k] = np.zeros(sizes[k + 1])", "[(W[k], c[k]) for k in range(2)]", "W1 W2 c1 c2"),
        (f"def made():\n    return [np.random.randn(y, x) for x, y in {_SHAPES}], "
         "[np.zeros(n) for n in sizes[1:]]\nweights, biases = made()", _BOTH, _LISTED),
    ],
)  # fmt: skip
def test_starts_are_trained_wherever_they_are_kept(starts, layers, trained):
    text = _NETWORK.format(starts=starts, layers=layers)
    exec(text, names := {})
    problem = problem_of(text)
    loss, gradient = problem.gradient(problem.start, 0)
    assert loss == pytest.approx(names["loss"], rel=1e-12)
    assert sorted(problem.names) == sorted(trained.split())
    assert all(np.any(x) for x in problem.point(gradient).values())


@pytest.mark.parametrize(
    "kept",
    [
        "hs = [zeros(2)]; hs.append(hs[0] + W); h = hs[1]",
        "hs = [zeros(2) for t in range(2)]; hs[1] = W; h = hs[0] + hs[1]",
        "hots = {}; hots[0] = zeros(2); hots[0][1] = 1; h = hots[0]*W",
        "shapes = [array([2, 2]), array([1, 2])]; h = ones(shapes[0]) @ W",
        "h = W\nfor t in range(2):\n    one = ones(2)\n    h = h + one",
    ],
)
def test_states_and_sizes_in_lists_are_not_trained(kept):
    assert problem_of(f"W = randn(2)\n{kept}\nloss = sum(h^2)").names == ("W",)


def test_a_list_that_holds_itself_is_refused():
    with pytest.raises(InputError, match="holds itself"):
        read("a = [randn(2)]; a.append(a); b = [a, a]; sum(b[0][0])")


def test_noise_that_each_call_draws_is_not_trained():
    text = "def f(h):\n    noise = randn(2)\n    return h + noise\nW = randn(2); sum(f(f(W))^2)"
    assert problem_of(text).names == ("W",)


@pytest.mark.parametrize("owner", ["...", "1.5 ", "'a.b'"])
def test_only_a_name_has_a_gradient(owner):
    text = f"x = Value(2.0); L = x*x\nx.grad = 2*x\n{owner}.grad = 1\nx.grad = {owner}.grad"
    assert problem_of(text).names == ("x",)
    with pytest.raises(InputError):
        Formula(text).verify()
