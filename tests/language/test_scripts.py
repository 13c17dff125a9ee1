"""Whole Python files, against Python itself: its lists, and what a script does after its pass."""

import numpy as np
import pytest

from backprop_tui import Formula
from backprop_tui.errors import InputError
from backprop_tui.explain.derive.lines import after, backward_lines
from backprop_tui.explain.verify.written import point_of
from backprop_tui.language.parse import read
from backprop_tui.language.worked import forward_only
from backprop_tui.scenario.build import build
from backprop_tui.scenario.format import Scenario
from tests.language.test_chosen_positions import in_numpy

HEAD = "import numpy as np\n"
START = "w = np.array([0.5, -1.0, 2.0])\n"
FIT = """X = np.array([[1.0, 2.0, 0.3], [0.5, -1.0, 2.0]]); y = np.array([1.0, 0.0])
def f(w, X, y):
    r = X @ w - y
    loss = np.mean(r**2)
    dw = 2*X.T @ r/len(y)
    return loss, dw
"""
GATE = """x = np.array([1.0, -0.5, 0.2])
z = 1/(1 + np.exp(-(w*x + 1)))
loss = np.sum(z**2)
dz = 2*z*z*(1 - z)
dw = dz*x
"""


@pytest.mark.parametrize(
    "text",
    [
        "o = 1; neg = [0, 2]; ids = [o] + neg; L = np.sum(w[ids]**2*np.arange(3))",
        "K = 2; L = np.sum(np.array([1] + [-1]*K)*w)",
        "s = [0, 2, 1, 2]; near = s[:1] + s[2:]; L = np.mean(w[near]**2)",
        "ids = [2]; ids += [0, 0]; L = np.sum(w[ids]**3)",
        "a = [0.5, 2.0]; L = np.sum(np.array(a*2)*w[0]) + np.sum(np.array(2*a + a))*w[1]",
        "hs = [w]*2 + [2*w]; hs[1] = hs[0]**2; L = np.sum(hs[1]*hs[2])",
        "v = [0]*len(w)\nfor i in range(3):\n    v[i] = w[i]**2\nL = sum(v)",
        "a = np.array([1, 2, 3]); L = np.sum((a + [1, 0, 1])*2*w) + np.sum([1, 2, 3]*w)",
        "rows = [[1, 2], [3, 4]]; L = 0\nfor row in rows:\n    L += (np.array([1.0] + row) @ w)**2",
        "vs = [None]*2; vs[1] = w**2; vs[0] = 2*w; L = vs[0] @ vs[1]",
        "a = [w[0], w[1]]; b = a; b += [w[2]]; L = sum(a)**2",
        "h = 1*w; hs = []\nfor i in range(9):\n    h += w\n    hs.append(h)\nL = np.sum(hs[0]**2)",
        "L = np.sum(sum(np.outer(w, [1, 2]))**2) + sum(w)",
        "m = np.array([1, 0, 2]).astype(bool); v = w.copy(); v[m] = 0; L = np.sum(v**2)",
        "p = {'a': 2}; L = p.get('a', 5)*w[0] + p.get('b', 3)*np.ones(2, dtype=w.dtype)[0]*w[1]",
    ],
)
def test_lists_and_sums_are_pythons(text):
    formula, w = Formula(HEAD + START + text), np.array([0.3, 1.7, -0.9])
    assert formula.value(w=w) == pytest.approx(in_numpy(text, w=w))
    up, down = ([in_numpy(text, w=w + h * way) for way in np.eye(3)] for h in (1e-6, -1e-6))
    assert np.allclose(formula.gradient(w=w)["w"], np.subtract(up, down) / 2e-6)


def test_a_formula_that_is_not_python_keeps_its_arithmetic():
    texts = ["a = [1, 2]; sum(2*a + a)", "a = [1, 2]; np.sum(2*a + a)^1", "np.sum([1, 2]*3.0)"]
    texts += ["a = np.array([[4, 2], [1, 2]]); sum(a)", "a = 2; [a + 1]*3"]
    assert [Formula(text).value() for text in texts] == [9] * 5
    with pytest.raises(InputError, match="limit of 10,000 items"):
        read("np.sum([1, 2]*1000000000)")


@pytest.mark.parametrize(
    "rest",
    [
        "w -= 0.1*dw",
        "w -= 0.1*dw\nloss_after, _ = f(w, X, y)",
        "w = w - 0.1*dw\nloss, dw = f(w, X, y)\nprint(loss)",
        "val_loss, _ = f(w, X[:1], y[:1])",
        "for k in range(5):\n    loss, dw = f(w, X, y)\n    w -= 0.01*dw",
        "num = np.zeros(3)\nfor i in range(3):\n    w[i] += 1e-5\n    up = f(w, X, y)[0]\n"
        "    w[i] -= 1e-5\n    num[i] = (up - f(w, X, y)[0])/1e-5\n"
        "if np.allclose(num, dw):\n    print('ok')\nelse:\n    print('no')",
        "acc = round(np.mean(X @ w > 0), 2)",
    ],
)
def test_what_follows_the_pass_changes_neither_the_loss_nor_the_verdict(rest):
    text = f"{HEAD}{START}{FIT}loss, dw = f(w, X, y)\n"
    problem = build(Scenario(loss=text + rest)).problem
    loss, slopes = problem.gradient(problem.start, None)
    assert list(problem.names) == ["w"] and loss == pytest.approx(in_numpy(text, "loss"))
    assert np.allclose(slopes, in_numpy(text, "dw"))
    assert Formula(text + rest).verify().ok
    assert Formula(text.replace("2*X.T", "X.T") + rest).verify().first_wrong.line == 7


DATA = "X = np.array([1., 2., 3.]); y = np.array([3., 5., 7.5]); w = 0.5; b = 0.1\n"
MSE, STEPS = "np.mean((w*X + b - y)**2)", "w -= 0.01*dw; b -= 0.01*db"
SLOPES = "dw = 2*np.mean((w*X + b - y)*X); db = 2*np.mean(w*X + b - y)"


@pytest.mark.parametrize(
    "turn",
    [
        [f"mse = {MSE}", SLOPES, STEPS],
        [SLOPES, STEPS, f"loss = {MSE}"],
        [SLOPES, STEPS, "if (k + 1) % 10 == 0:", f"    J = {MSE}", "    print(J)"],
        [f"losses.append({MSE})", SLOPES, "w = w - 0.01*dw; b = b - 0.01*db"],
        [f"cost = {MSE}", "if cost < 1e-3:", "    break", SLOPES, STEPS],
        [f"loss = {MSE}", "r = y - w*X - b", "w += 0.2*np.mean((r)*X); b += 0.2*np.mean(r)"],
        [f"J = {MSE}", SLOPES, "p = w - 0.01*dw; q = b - 0.01*db", "w, b = p, q"],
        [
            f"loss = {MSE}",
            SLOPES,
            "w = np.maximum(0.99*w - 0.01*dw, 0)",
            "b -= 0.01*db; lr -= 1e-6",
        ],
        [f"loss = {MSE}", SLOPES, "dw = np.clip(dw, -1, 1)", STEPS],
        [f"cost = {MSE}", SLOPES, "norm = abs(dw)", "if norm > 1:", "    dw = dw/norm", STEPS],
        ["error = w*X + b - y", "history.append(np.mean(error**2))", SLOPES, STEPS],
        [SLOPES, STEPS, f"J_history[k] = {MSE}"],
        ["for again in [1, 2]:", f"    loss = {MSE}", f"    {SLOPES}", f"    {STEPS}"],
        ["loss = 0", "for p, q in zip(X, y):", "    loss += (w*p + b - q)**2/3", SLOPES, STEPS],
    ],
)
@pytest.mark.parametrize("start", ["", "w = w/2; first = 0.3; b = 2*first\n"])
def test_a_loop_that_trains_is_one_pass_and_trains_what_it_steps(turn, start):
    loop = "\n    ".join(["losses = []; history = []; lr = 0.1\nfor k in range(2000):", *turn])
    text = f"{HEAD}{DATA}{start}{loop}\nguesses = []\nfor x in X:\n    guesses.append(w*x + b)"
    problem = build(Scenario(loss=text)).problem
    loss, slopes = problem.gradient(problem.start, None)
    true = in_numpy(f"{DATA}{start}{SLOPES}; L = dict(loss={MSE}, w=dw, b=db)")
    assert dict(zip(problem.names, slopes, strict=True), loss=loss) == pytest.approx(true)
    assert Formula(text).verify().ok
    assert not Formula(text.replace(")*X)", "))")).verify().ok
    lines = backward_lines(forward_only(text), point_of(problem), ["w"])
    assert in_numpy(after(forward_only(text), lines), lines[-1].split()[0]) == pytest.approx(
        true["w"]
    )


@pytest.mark.parametrize("inside", ["", f"loss = {MSE}; "])
def test_a_last_loss_reports_on_a_script_and_a_meta_loss_goes_through_its_steps(inside):
    loop = f"{DATA}lr = 0.01\nfor k in range(5):\n    {inside}{SLOPES}; w -= lr*dw\n"
    problem = build(Scenario(loss=f"{loop}loss = {MSE}")).problem
    assert list(problem.names) == ["w"] and Formula(f"{loop}loss = {MSE}").verify().ok
    assert problem.gradient(problem.start, None)[0] == pytest.approx(in_numpy(f"{DATA}L = {MSE}"))
    loop = loop.replace("loss =", "inner_loss =")
    for text in (f"{loop}meta_loss = {MSE}", f"{loop}loss = {MSE}".replace("0.01", "param(0.01)")):
        assert Formula(text).value() == pytest.approx(in_numpy(f"{loop}L = {MSE}"))


@pytest.mark.parametrize(
    ("turn", "name"),
    [
        ("loss = (w*x - 1)**2; total_loss += loss; count += 1", "total_loss"),
        ("error = x - count; total_loss += error**2; count = count + w*error", "total_loss"),
        ("dcount = w*(count - x); count = count - dcount; total_loss += count**2", "total_loss"),
        ("loss = (count - x)**2; total_loss += loss; dcount = w; count += dcount", "total_loss"),
    ],
)
def test_a_loop_that_adds_up_a_loss_has_that_loss_whatever_its_last_line(turn, name):
    text = f"w = 0.5; total_loss = 0; count = 0\nfor x in [1.0, 2.0, 4.0]:\n    {turn}"
    problem = build(Scenario(loss=text)).problem
    assert list(problem.names) == ["w"]
    assert problem.gradient(problem.start, None)[0] == pytest.approx(in_numpy(text, name))


@pytest.mark.parametrize(
    ("start", "turn", "end"),
    [
        ("lr = param(0.1)", "loss = w**2; dw = 2*w; w -= lr*dw", "val_loss = w**2"),
        ("lr = param(0.1)", "w -= lr*2*w; loss = w**2", ""),
        ("", "dw = 2*w; w -= lr*dw; loss = w**2", ""),
        ("lr = 0.1", "w -= lr*2*w; loss = w**2", ""),
    ],
)
def test_a_rate_is_learned_through_the_steps(start, turn, end):
    formula = Formula(f"{start}\nw = 2\nfor k in range(3):\n    {turn}\n{end}")
    assert formula.value(lr=0.1) == pytest.approx(4 * 0.8**6)
    assert formula.gradient(lr=0.1)["lr"] == pytest.approx(-48 * 0.8**5)


def test_single_numbers_in_a_dictionary_are_trained_and_checked():
    text = f"{HEAD}x = np.array([1., 2.]); p = {{'w': 0.5, 'b': 0.0, 'n': 2}}\n"
    text += "r = p['w']*x[:p['n']] + p['b']; loss = np.sum(r**2)\n"
    assert list(build(Scenario(loss=text)).problem.names) == ["w", "b"]
    passes = (f"{text}grads = {{'w': 2*r @ x, 'b': {k}*r.sum()}}" for k in (2, -7))
    assert [Formula(each).verify().ok for each in passes] == [True, False]


def test_a_signed_error_is_no_loss_and_a_velocity_no_weight():
    with pytest.raises(InputError, match="steps w itself"):
        build(Scenario(loss="w = 0.5\nfor k in range(9):\n    error = 3 - w\n    w += 0.1*error"))
    turn = "loss = (w - 0.9*v - 3)**2; grad = 2*(w - 0.9*v - 3); v = 0.9*v + 0.1*grad; w -= v"
    text = f"w = 0.5; v = 0\nfor k in range(9):\n    {turn}"
    assert list(build(Scenario(loss=text)).problem.names) == ["w"]


def test_steps_at_different_rates_are_not_called_right():
    turn = f"loss = {MSE}; r = w*X + b - y; w -= 0.1*np.mean(r*X); b -= 0.1*np.sum(r)"
    assert not Formula(f"{DATA}for k in range(9):\n    {turn}").verify().ok
    uphill = turn.replace("np.sum", "np.mean").replace("-=", "+=")
    assert not Formula(f"{DATA}for k in range(9):\n    {uphill}").verify().ok


def test_a_loop_over_examples_is_the_first_and_says_so():
    turn = "loss = (w*X[i] + b - y[i])**2; w -= 0.02*(w*X[i] + b - y[i])*X[i]"
    built = build(Scenario(loss=f"{DATA}for i in range(3):\n    {turn}"))
    assert list(built.problem.names) == ["w"] and "the first of range(3)" in built.notices[0]


@pytest.mark.parametrize(
    "text",
    [
        "k = 0.3; x = 1.0\nfor t in range(5):\n    x -= k*x*0.1\n    L = (x - 0.3)**2",
        "k = 0.3; x = 1.0\nfor t in range(5):\n    dx = -k*x\n    x += 0.1*dx\n    L = x**2",
        "k = 0.3; w = 1.0; L = 0\nfor t in range(5):\n    L += w**2\n    w -= k*w\nL",
        "k = 0.3; w = 1.0\nfor t in range(5):\n    dw = 2*w\n    w -= k*dw\nL = w**2",
    ],
)
def test_a_recurrence_is_no_training_loop(text):
    problem = build(Scenario(loss=text)).problem
    assert problem.gradient(problem.start, None)[0] == pytest.approx(in_numpy(text))
    assert list(problem.names) == ["k"]


def test_steps_that_cannot_be_left_out_never_train_the_data():
    loop = f"for k in range(5):\n    {SLOPES}\n    {STEPS}\n"
    with pytest.raises(InputError, match="steps w itself"):
        build(Scenario(loss=DATA + loop))
    built = build(Scenario(loss=f"{DATA}lr = 0.01\n{loop.replace('0.01', 'lr')}meta_loss = {MSE}"))
    assert list(built.problem.names) == ["lr"] and "through them" in built.notices[0]
    with pytest.raises(InputError, match="no gradient follows"):
        Formula(f"{DATA}{loop}meta_loss = {MSE}").verify()
    with pytest.raises(InputError, match="steps syn0 itself"):
        build(
            Scenario(
                loss="syn0 = 0.5\nfor k in range(3):\n    l1_delta = 1 - syn0\n    syn0 += l1_delta"
            )
        )


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("from math import *\nw = 3.0\nloss = exp(w)", "w"),
        ("X = [1.5, 2]; y = [3, 4]; m = 0.5; b = 0.1; sum((m*X + b - y)^2)", "m b"),
        ("X = [1.5, 2]; W = randn(2); W *= 0.01; W = W/sqrt(2); b = 1; (X @ W + b)^2", "W b"),
        ("a = 1.0; r = 0.1\nfor k in range(9):\n    loss = a**2; ga = 2*a; a -= r*ga", "a"),
        ("w = 2; a = 3; w = w*a; w^2", "a"),
        ("X = [1.5, 2]; true_w = 2; w = 0.5; sum((w*X - true_w*X)^2)", "w"),
    ],
)
def test_the_weights_are_told_from_the_rest(text, names):
    assert list(build(Scenario(loss=text)).problem.names) == names.split()
    assert "No start" not in " ".join(build(Scenario(loss=text)).notices)


def test_an_optimizers_state_is_not_trained():
    text = f"{START}v = np.zeros(3)\nloss = np.sum(w**2)\ndw = 2*w\nv = 0.9*v + dw\nw -= 0.1*v"
    assert list(build(Scenario(loss=text)).problem.names) == ["w"]


def test_a_loss_by_a_longer_name_is_found_among_several_results():
    text = f"{HEAD}{START}{FIT}loss_vec, grad_vec = f(w, X, y)"
    assert Formula(text).value() == pytest.approx(in_numpy(text, "loss_vec"))


def test_a_gates_gradient_may_be_that_of_its_argument_unless_a_reader_needs_the_other():
    assert "inner part" in repr(verdict := Formula(START + GATE).verify()) and verdict.ok
    lines = (GATE.replace("dz*x", "dz"), GATE.replace("dz*x", "dz*z*(1 - z)*x"))
    assert [Formula(START + text).verify().first_wrong.name for text in lines] == ["dw", "dz"]
    assert not Formula(START + GATE.replace("dw = dz*x", "")).verify().ok


def test_a_count_that_the_loss_divides_by_is_a_bound_in_the_backward_pass():
    text = "n_h = 3; loss = np.sum(w**2)/n_h\nboth = np.concatenate([w, w])\ndw = 2*both[:n_h]/n_h"
    assert Formula(START + text).verify().ok


@pytest.mark.parametrize(
    ("text", "name", "own"),
    [
        ("ws = [np.array([1., 2.]), np.array([0.5, 3.])]\nloss = ws[0] @ ws[1]", "ws1", "ws[1]"),
        ("p = {'W': np.array([1., 2.])}\nloss = np.sum(p['W']**2)", "W", "2*p['W']"),
        (f"{START}ids = [2] + [0, 0]\nloss = np.sum(w[ids]**2)", "w", "w*[4, 0, 2]"),
        (f"{START}o = 2; ids = [o] + [0]\nloss = np.sum(w[ids]**2)", "w", "w*[2, 0, 2]"),
        (f"{START}m = (np.eye(3)[:1] != 0).reshape(3)\nloss = -np.sum(m*w)/2", "w", "m/-2"),
    ],
)  # fmt: skip
def test_derived_lines_run_in_the_file(text, name, own):
    lines = backward_lines(HEAD + text, point_of(build(Scenario(loss=HEAD + text)).problem), [name])
    found = in_numpy(after(text, [*lines, f"both = d{name}, {own}"]), "both")
    assert np.allclose(*found)


def test_the_revealed_gradient_shares_a_tie():
    text = f"{HEAD}{START}loss = np.sum(np.minimum(2*w, 2*np.clip(w, 0, 1)))\n"
    right = Formula(text + "dw = w").verify().first_wrong.right
    assert np.allclose(in_numpy(text + right, "dw"), [2, 2, 0])
