"""`if` statements on values, against Python itself."""

import random

import numpy as np
import pytest

from backprop_tui import Formula
from backprop_tui.errors import InputError
from backprop_tui.explain.derive.lines import after, backward_lines
from backprop_tui.explain.slips import slips
from backprop_tui.explain.verify.written import point_of
from backprop_tui.language.parse import read
from backprop_tui.scenario.build import build
from backprop_tui.scenario.files import from_tables
from backprop_tui.scenario.format import Scenario

SVM = """import numpy as np
np.random.seed(0)
W = np.random.randn(4, 3)*0.0001
X = np.random.randn(5, 4)
y = np.array([0, 2, 1, 1, 0])
reg = 0.1
dW = np.zeros(W.shape)
loss = 0.0
for i in range(X.shape[0]):
    scores = X[i].dot(W)
    for j in range(W.shape[1]):
        if j == y[i]:
            continue
        margin = scores[j] - scores[y[i]] + 1
        if margin > 0:
            loss += margin
            dW[:, j] += X[i]
            dW[:, y[i]] -= X[i]
loss /= X.shape[0]
dW /= X.shape[0]
loss += reg*np.sum(W*W)
dW += 2*reg*W
"""
RELU = """w = 0.5; b = 0.1; x = 2; y = 3
z = w*x + b
if z > 0:
    a = z
else:
    a = 0.1*z
L = (a - y)**2
da = 2*(a - y)
if z > 0:
    dz = da
else:
    dz = 0.1*da
dw = dz*x
"""
HUBER = """w = 0.5; x = 2; y = 1.3; delta = 1
r = w*x - y
if abs(r) <= delta:
    loss = 0.5*r**2
else:
    loss = delta*(abs(r) - 0.5*delta)
if r > delta:
    slope = delta
    dw = slope*x
elif r < -delta:
    slope = -delta
    dw = slope*x
else:
    dw = r*x
"""
HINGE = """w = 0.5; x = 2; y = 1
loss = 0
dw = 0
m = 1 - y*w*x
if m > 0:
    loss = m**2
    dm = 2*m
    dw = -dm*y*x
loss = loss + w**2
dw += 2*w
"""
CLIPPED = """w = 0.8; x = 2; y = 0.3
z = w*x
if z > 1:
    z = 1
elif z < -1:
    z = -1
loss = (z - y)**2
dz = 2*(z - y)
if w*x > 1 or w*x < -1:
    dz = 0
dw = dz*x
"""
L1 = """w = np.array([1.0, -2.0, 3.0])
loss = np.sum(np.abs(w))
grad = np.zeros(3)
for i in range(len(w)):
    if w[i] > 0:
        grad[i] += 1
    elif w[i] < 0:
        grad[i] += -1
dw = grad
"""
POOL = """x = np.array([[0.3, -1.2], [0.9, 0.4]])
out = np.zeros(2)
for i in range(2):
    out[i] = np.max(x[i])
loss = np.sum(out**2)
dx = np.zeros_like(x)
for i in range(2):
    for j in range(2):
        if x[i, j] == out[i]:
            dx[i, j] += 2*out[i]
"""
FLAG = """w = 0.5; x = 2; y = 3
z = w*x
active = False
if z > 0:
    active = True
a = z if active else 0.0
loss = (a - y)**2
if not active:
    dw = 0
else:
    dw = 2*(a - y)*x
"""
SLOPE = """m = 2; x = 2; y = 3
p = 0
if m > 0:
    p = m*x
loss = (p - y)**2
dm = 0
if m > 0:
    dm = 2*(p - y)*x
"""
SKIPPED = """w = np.array([0.5, -0.3]); x = np.array([1.0, 2.0])
h = x; hs = [h]; loss = 0
for t in range(3):
    h = np.tanh(w*h)
    hs.append(h)
    if t < 2:
        loss += np.sum(h**2)
dw = np.zeros(2)
dh = np.zeros(2)
for t in reversed(range(3)):
    if t < 2:
        dh = dh + 2*hs[t+1]
    back = dh*(1 - hs[t+1]**2)
    dw += back*hs[t]
    dh = w*back
"""


def random_block(chance, depth, leaving):
    def value():
        p, q = chance.choices(["a", "b", "s", "t", "v[0]", "v[1]", "d['k']", "0.7"], k=2)
        return chance.choice([f"np.sin({p}) + {q}", f"np.tanh({p}*{q})", p, f"{p} - 0.5*{q}"])

    lines = []
    for _ in range(chance.randint(1, 3)):
        if depth and chance.random() < 0.5:
            for word in chance.choice([["if"], ["if", "else"], ["if", "elif", "else"]]):
                test = f" {value()} {chance.choice('<>')} {chance.uniform(-1, 1):.3f}"
                lines.append(f"{word}{test * (word != 'else')}:")
                block = random_block(chance, depth - 1, leaving)
                block += [leaving.format(value())] if chance.random() < 0.3 else []
                lines += [f"    {line}" for line in block]
        else:
            target = chance.choice(["s", "t", "v[0]", "v[1]", "d['k']"])
            lines.append(f"{target} {chance.choice(['=', '+='])} {value()}")
    return lines


def random_program(chance):
    start = ["s = a*b", "t = a - b", "v = np.array([a, b])", "u = v", "d = {'k': a + b}"]
    total = "s + 2*t + u[0]*v[1] + d['k']"
    if chance.random() < 0.5:
        turn = [f"    {line}" for line in random_block(chance, 2, "continue")]
        return "\n".join([*start, "for i in range(2):", *turn, f"L = {total}"])
    body = [*start, *random_block(chance, 2, "return {}"), f"return {total}"]
    return "\n".join(["def f(a, b):", *(f"    {line}" for line in body), "L = f(a, b)"])


def in_python(text, name="L", **point):
    exec(text, scope := {"np": np, **point})
    return scope[name]


@pytest.mark.parametrize("seed", range(60))
def test_values_and_slopes_are_pythons_whichever_branches_are_taken(seed):
    chance = random.Random(seed)
    formula = Formula(text := random_program(chance))
    for _ in range(4):
        point = {"a": chance.uniform(-2, 2), "b": chance.uniform(-2, 2)}
        assert formula.value(**point) == pytest.approx(in_python(text, **point), abs=1e-12)
        for name, slope in formula.gradient(**point).items():
            up, down = (in_python(text, **point | {name: point[name] + h}) for h in (1e-7, -1e-7))
            assert slope == pytest.approx((up - down) / 2e-7, abs=1e-5)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (SVM, "W X reg"),
        (RELU, "w b x y"),
        ("x = 2\nif x > 0:\n    f = x**2\nelse:\n    f = -x", "x"),
        ("x = 2\nif x == 0:\n    f = 1\nelse:\n    f = sin(x)/x", "x"),
        ("w = 2; x = 3\nL = w*x*int(w*x > 0)", "w x"),
        ("w = 2; x = 3\nL = w*x\nif L > 1:\n    print(L)\nL", "w x"),
        ("w = 2; mode = 1\nif mode == 1:\n    L = w**2\nelse:\n    L = w", "w"),
        ("w = 2; k = 2; L = w*k\nfor i in range(3):\n    if i < k:\n        L = L*w", "w"),
    ],
)
def test_a_condition_holds_only_settings_still(text, names):
    assert list(read(text, columns=()).starts) == names.split()


def test_the_naive_svm_has_the_gradient_that_it_works_out_and_a_key():
    text = SVM.replace("*0.0001", "")
    assert np.allclose(Formula(text).gradient()["W"], in_python(text, "dW"))
    problem = build(Scenario(loss=text)).problem
    assert not slips(problem.model.usual.graph)
    forward = text[: text.rindex("dW +=")]
    lines = backward_lines(forward, point_of(problem), ["W"])
    assert np.allclose(in_python(after(forward, lines), "grad_W"), in_python(text, "dW"))


@pytest.mark.parametrize(
    ("text", "typed", "mistyped", "line"),
    [
        (SVM, "    dW[:, j] += X[i]\n            dW", "dW[:, j] += X[i]\n        dW", 22),
        (RELU, "dz = da", "dz = -da", 10),
        (RELU, "dz = da", "dz = 3", 10),
        (RELU, "dz = 0.1*da", "dz = 0", 12),
        (RELU, "if z > 0:\n    dz = da\nelse:\n    dz = 0.1*da", "dz = da", 9),
        (RELU, "dz*x", "dz", 13),
        (HUBER, "dw = r*x", "dw = r", 14),
        (HUBER, "slope = -delta", "slope = -y", 11),
        (HINGE, "dm = 2*m", "dm = m", 7),
        (HINGE, "-dm*y", "dm*y", 8),
        (CLIPPED, "dz = 2*(z - y)", "dz = z - y", 8),
        (CLIPPED, "dz = 2*(z - y)", "dz = 2*(z + y)", 8),
        (L1, "+= -1", "+= 1", 8),
        (POOL, "dx[i, j] +=", "dx[j, i] +=", 10),
        (SLOPE, "dm = 0", "dm = 1", 6),
        (SKIPPED, "dw +=", "dw -=", 14),
    ],
)
def test_a_slip_is_found_in_its_branch(text, typed, mistyped, line):
    assert Formula(text).verify().ok
    verdict = Formula(text.replace(typed, mistyped)).verify()
    assert verdict.first_wrong.line == line, verdict
    if text is RELU:
        assert [mark.line for mark in verdict.lines if mark.status == "wrong"] == [line]


@pytest.mark.parametrize(
    ("text", "typed", "mistyped"),
    [
        (RELU, "if z > 0:\n    dz", "if z < 0:\n    dz"),
        (RELU, "if z > 0:\n    dz", "if w > 0:\n    dz"),
        (HUBER, "elif r < -delta:", "elif r > -delta:"),
        (CLIPPED, "if w*x > 1 or w*x < -1:", "if w*x > 1 and w*x < -1:"),
        (L1, "if w[i] > 0:", "if w[i] < 0:"),
        (POOL, "if x[i, j] == out[i]:", "if x[i, j] != out[i]:"),
        (FLAG.replace("not active", "z <= 0"), "if z <= 0:", "if a < 0:"),
    ],
)
def test_a_wrong_condition_is_named_and_mended(text, typed, mistyped):
    assert Formula(text).verify().ok
    wrong = text.replace(typed, mistyped)
    fault, lines = Formula(wrong).verify().first_wrong, wrong.splitlines()
    assert [x.line for x in Formula(wrong).verify().lines if x.status == "wrong"] == [fault.line]
    assert lines[fault.line - 1].strip() == mistyped.partition("\n")[0] and fault.replaces
    lines[fault.line - 1] = lines[fault.line - 1].replace(mistyped.partition("\n")[0], fault.right)
    name = "dx" if text is POOL else "dw"
    assert np.allclose(in_python("\n".join(lines), name), in_python(text, name))
    assert Formula("\n".join(lines)).verify().ok


def test_a_sign_is_mended_where_it_is_added_and_not_where_the_sum_is_divided():
    text = SVM.replace("dW[:, j] += X[i]\n            dW[:, y[i]] -= X[i]", "dW -= step")
    step = "step = np.outer(X[i], np.eye(3)[j] - np.eye(3)[y[i]]); loss += margin"
    assert Formula(text.replace("loss += margin", step)).verify().first_wrong.right == "dW += step"


def test_a_condition_that_no_edit_mends_is_listed_with_the_line():
    fault = Formula(CLIPPED.replace("w*x > 1 or", "w*x > 2 or")).verify().first_wrong
    assert "the condition (line 9)" in fault.text


def test_a_flag_that_a_branch_sets_is_a_condition():
    assert Formula(FLAG).verify().ok
    assert [Formula(FLAG).value(w=w) for w in (0.5, -1)] == [4, 9]


def test_a_gradient_that_ends_the_last_block_is_not_the_loss():
    text = "w = 0.5; x = 2\nloss = 0\ndw = 0\nif w*x < 2:\n    loss = 2 - w*x\n    dw = -x"
    assert (Formula(text).value(), Formula(text).gradient()["w"]) == (1, -2)
    loop = "w = 0.5\nloss = 0\ndw = 0\nfor x in [1, 2]:\n    loss += (w*x)**2\n    dw += 2*w*x*x"
    assert (Formula(loop).value(), Formula(loop).gradient()["w"]) == (1.25, 5)


def test_a_formula_of_one_row_chooses_for_each_row():
    loss = "p = sigmoid(w*x)\nif y == 1:\n    L = -log(p)\nelse:\n    L = -log(1 - p)"
    x, y = np.array([1.0, -2, 3]), np.array([1.0, 0, 0])
    data = {"columns": {"x": x.tolist(), "y": y.tolist()}}
    problem = build(from_tables({"loss": loss, "parameters": {"w": 0.3}, "data": data})).problem
    slope = problem.gradient(problem.start, None)[1][0]
    assert slope == pytest.approx(np.mean((1 / (1 + np.exp(-0.3 * x)) - y) * x))


def test_a_function_that_is_the_program_returns_from_either_branch():
    formula = Formula("def f(x):\n    if x > 0:\n        return sqrt(x)\n    return -3*x")
    assert [formula.gradient(x=x)["x"] for x in (4.0, -1.0)] == [0.25, -3]


def test_a_fixed_input_still_settles_what_cannot_be_joined():
    text = "if k > 1:\n    W = param(ones(3))\nelse:\n    W = param(ones(2))\nsum(W)*k"
    assert read(text, "k", fixed={"k": 2.0}).starts["W"].shape == (3,)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("z = 2*x\nif z > 0:\n    L = z**2", "L needs a value"),
        ("if x > 0:\n    v = ones(2)\nelse:\n    v = ones(3)\nsum(v)", "v needs a value of one"),
        ("s = x\nfor i in range(3):\n    if s > 1:\n        break\n    s = 2*s\ns", "loop ends"),
        ("xs = [x, x]\nif x > 0:\n    xs.append(x)\nsum(xs)", "length of a list"),
        ("s = x\nif x > 0:\n    s = x*randn(1)[0]\ns", "random numbers"),
        ("v = x*ones(2)\nif v > 0:\n    v = 2*v\nsum(v)", "where"),
        ("def f(x):\n" + "    if x > 1: return x\n" * 60 + "    return 0\nf(x)", "limit of 50"),
    ],
)
def test_what_cannot_be_joined_is_refused(text, words):
    with pytest.raises(InputError, match=words):
        read(text)
