"""Homework as it is handed in: the cross stands on the line with the slip, for a true reason."""

import re

import pytest

from backprop_tui import Formula
from backprop_tui.course.writing import Writing
from backprop_tui.errors import InputError
from backprop_tui.scenario.build import build
from backprop_tui.scenario.format import Scenario

EXAM = "x = -2; y = 5; z = -4\nq = x + y\nf = q*z\n"
NIELSEN = """x = np.random.randn(3, 1); y = np.array([[1.], [0.]])
w2 = np.random.randn(2, 3); b2 = np.random.randn(2, 1)
w3 = np.random.randn(2, 2); b3 = np.random.randn(2, 1)
z2 = w2 @ x + b2; a2 = sigmoid(z2); z3 = w3 @ a2 + b3; a3 = sigmoid(z3)
C = 0.5*np.sum((a3 - y)**2)
delta = (a3 - y)*a3*(1 - a3)
nabla_b3 = delta; nabla_w3 = delta @ a2.T
delta = (w3.T @ delta)*a2*(1 - a2)
nabla_b2 = delta; nabla_w2 = delta @ x.T
"""
LOGISTIC = """X = np.random.randn(4, 2); y = np.array([0, 1, 1, 0]); theta = np.zeros(2)
h = sigmoid(X @ theta)
J = -(y @ np.log(h) + (1 - y) @ np.log(1 - h))
grad = X.T @ (h - y)
"""
NORM = """x = np.random.randn(4, 3); gamma = np.random.randn(3); dout = np.random.randn(4, 3)
xmu = x - x.mean(axis=0); var = (xmu**2).mean(axis=0); xhat = xmu/np.sqrt(var)
out = gamma*xhat
g = dout*gamma
dvar = -0.5*(g*xmu).sum(axis=0)/var**1.5
dxmu1 = g/np.sqrt(var)
dxmu2 = 2*xmu*dvar/4
dxmu = dxmu1 + dxmu2
dx = dxmu - dxmu.mean(axis=0)
"""


def wrong(verdict):
    return [mark.line for mark in verdict.lines if mark.status == "wrong"]


@pytest.mark.parametrize("d", ["d", "df_d", "dfd"])
def test_numbers_are_judged_at_the_given_point(d):
    text = f"{EXAM}{d}z = 3\n{d}q = -4\n{d}x = {d}q\n{d}y = -4"
    found = Formula(text).verify()
    assert found.ok and found.points == 1 and "given point alone" in found.remarks[0]
    slip = Formula(text.replace("= 3", "= 3.1")).verify()
    assert wrong(slip) == [4] and "At the given point" in slip.first_wrong.text
    mixed = Formula(text.replace("= 3", "= q")).verify()
    assert "right at the given point, but not at others" in mixed.first_wrong.text
    assert Formula(f"{EXAM}{d}z = q; {d}q = z; {d}x = {d}q").verify().points == 32


@pytest.mark.parametrize(("dx", "ok"), [(0.197, True), ("0.20", True), (0.19, False), (0.2, False)])
def test_a_number_may_be_rounded_to_its_decimals(dx, ok):
    assert Formula(f"L = sigmoid(x); dx = {dx}").verify(x=1).ok == ok


def test_numbers_do_not_pass_a_writing_task():
    task = Writing(build(Scenario(loss="L = x^2", parameters={"x": 3.0})).problem, ["dx"])
    assert task.judge("dx = 2*x").done and not task.judge("dx = 6").done


@pytest.mark.parametrize(
    ("text", "typed", "mistyped", "line", "said"),
    [
        (NIELSEN, "*a3*(1 - a3)", "", 6, "local slope of sigmoid(z3)"),
        (NIELSEN, "*a2*(1 - a2)", "", 8, "local slope of sigmoid(z2)"),
        (NIELSEN, "w3.T @ delta", "w3.T @ delta.T", 8, "transpose too many"),
        (NIELSEN, "(1 - a2)", "(1 - z2)", 8, "z2 is the wrong value"),
        (NIELSEN, "b3 = delta", "b3 = delta*a3*(1 - a3)", 7, "a3*(1 - a3) is a factor too many"),
        (LOGISTIC, "(h - y)", "((h - y)*h*(1 - h))", 4, "h*(1 - h) is a factor too many"),
        (LOGISTIC, "(h - y)", "(h*(1 - h)*(h - y))", 4, "h*(1 - h) is a factor too many"),
        (LOGISTIC, "(h - y)", "((h - y)*(h - h**2))", 4, "(h - h**2) is a factor too many"),
        (NORM, "= 2*xmu", "= xmu", 7, "constant factor"),
        (NORM, "= 2*xmu", "= -2*xmu", 7, "wrong sign"),
        (NORM, "+ dxmu2", "- dxmu2", 8, "wrong sign"),
        (NORM, "dxmu.mean(axis=0)", "dxmu.mean()", 9, "averages over other axes"),
    ],
)
def test_the_slip_alone_is_crossed_and_the_fix_mends_it(text, typed, mistyped, line, said):
    lines = text.replace(typed, mistyped).splitlines()
    found = Formula("\n".join(lines)).verify()
    assert wrong(found) == [line] and said in found.first_wrong.text
    lines[line - 1] = found.first_wrong.right
    assert Formula("\n".join(lines)).verify().ok


def test_a_helper_that_is_a_gradient_is_not_suspected():
    text = "a = w*x; L = sin(a); g = {}; dw = g*x + 1"
    assert "also lie" not in Formula(text.format("cos(a)")).verify(w=1, x=2).first_wrong.text
    assert "also lie in g" in Formula(text.format("tan(a)")).verify(w=1, x=2).first_wrong.text


def test_a_step_that_cannot_be_read_does_not_stop_the_check():
    found = Formula(f"{LOGISTIC}H = np.linalg.inv(X.T @ X)\ntheta = theta - H @ grad").verify()
    assert found.ok and "H (line 5), which could not be read" in found.remarks[-1]
    with pytest.raises(InputError, match="inv"):
        Formula(f"{LOGISTIC}dtheta = np.linalg.inv(X.T @ X) @ grad").verify()


@pytest.mark.parametrize("picked", ["X[m]", "X[v > 0]", "v[m]", "X[X > 1]", "X.T[:, m]"])
def test_the_hint_for_a_mask_works(picked):
    text = "X = [[1, 2], [3, 4], [5, 6]]; v = [1, -1, 2]; m = v > 0; sum({})"
    with pytest.raises(InputError) as refusal:
        Formula(text.format(picked)).value()
    hint = re.search(r"where\(.*, 0\)", str(refusal.value))[0]
    assert Formula(text.format(hint)).value() == {"v[m]": 3, "X[X > 1]": 20}.get(picked, 14)


def test_settings_and_data_lack_no_gradient():
    text = "R = [[5, 3], [4, 0]]; P = randn(2, 2); b = 0.5; p = 0.8\nL = p*sum((P + b - R)^2)\n"
    found = Formula(f"{text}dP = 2*p*(P + b - R)").verify()
    assert found.remarks == ("No gradient is written for b.",)


@pytest.mark.parametrize("y", [1, -1])
def test_a_single_label_stays_a_sign(y):
    def ok(text):
        return Formula(text).verify(w=0.3, x=2, y=y).ok

    assert ok("L = (1 - y*w*x)^2; dw = 2*(w*x - y)*x")
    assert not ok(f"L = (1 - y*w*x)^2; dw = 2*(w*x - {y})*x")
    assert not ok("L = (w*x - y)^2; dw = 2*(w*x - y^3)*x")


DROPOUT = """X = np.random.randn(3, 5); W1 = np.random.randn(4, 3); W2 = np.random.randn(1, 4)
keep_prob = 0.8
Z1 = W1 @ X; A1 = np.maximum(0, Z1); D1 = np.int64(np.random.rand(4, 5) < keep_prob)
A1 = A1*D1
A1 = A1/keep_prob
Z2 = W2 @ A1; cost = np.sum(Z2**2)
dA1 = W2.T @ (2*Z2)
dA1 = dA1*D1
dA1 = dA1/keep_prob
dZ1 = dA1*np.int64(Z1 > 0)
dW1 = dZ1 @ X.T
"""
CELL = """i = np.random.randn(3); g = np.random.randn(3); w = np.random.randn(3)
next_c = i*g
h = np.tanh(next_c); L = np.sum(w*h + next_c**2)
dc = w*(1 - h**2) + 2*next_c
di = dc*g
dg = dc*i
"""
MEANS = """X = np.random.randn(5, 3); w = np.random.randn(3); m, n = X.shape
r = X @ w; L = np.sum(r**2)/m
dw = 2*X.T @ r/m
"""
LISTS = """biases = [np.random.randn(2, 1)]; weights = [np.random.randn(2, 3)]
x = np.random.randn(3, 1); y = np.array([[1.], [0.]])
nabla_b = [np.zeros(b.shape) for b in biases]; nabla_w = [np.zeros(w.shape) for w in weights]
z = weights[0] @ x + biases[0]; a = sigmoid(z); C = 0.5*np.sum((a - y)**2)
delta = (a - y)*a*(1 - a)
nabla_b[-1] = delta
nabla_w[-1] = delta @ x.T
"""


@pytest.mark.parametrize(
    ("text", "typed", "mistyped", "line", "right"),
    [
        (DROPOUT, "dA1/keep_prob", "dA1*keep_prob", 9, "dA1 = dA1/keep_prob"),
        (CELL, "1 - h**2", "1 - np.tanh(h)**2", 4, "dc = w*(1 - h**2) + 2*next_c"),
        (CELL, " + 2*next_c", "", 4, None),
        (MEANS, "r/m", "r/n", 3, "dw = 2*X.T @ r/m"),
        (DROPOUT, "dA1 = dA1/keep_prob\n", "", 8, None),
    ],
)
def test_one_line_is_crossed_and_its_mending_holds_when_pasted(text, typed, mistyped, line, right):
    assert Formula(text).verify().ok
    verdict = Formula(slipped := text.replace(typed, mistyped)).verify()
    assert wrong(verdict) == [line] and right in (None, verdict.first_wrong.right)
    lines = slipped.splitlines()
    lines[line - 1] = verdict.first_wrong.right
    assert Formula("\n".join(lines)).verify().ok


def test_lists_that_wait_for_gradients_are_not_trained_nor_called_unwritten():
    assert [*build(Scenario(loss=LISTS)).problem.model.starts] == ["biases", "weights"]
    for slip in ("(a - y)", "(a - y)*z*(1 - z)"):
        verdict = Formula(LISTS.replace("(a - y)*a*(1 - a)", slip)).verify()
        assert not verdict.ok and "No gradient is written" not in repr(verdict)


def test_a_layer_trains_a_bias_that_is_one_number():
    text = "x = randn(3); w = randn(3); b = 0.3; dout = randn(3)\nout = w*x + b\ndb = sum(dout)"
    assert "b" in build(Scenario(loss=text)).problem.model.starts
