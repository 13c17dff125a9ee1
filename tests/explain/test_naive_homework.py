"""Backward passes with loops, branches and early returns: which line is named, and what is said."""

import numpy as np
import pytest

from backprop_tui import Formula
from backprop_tui.errors import InputError
from backprop_tui.explain.derive.lines import after, backward_lines
from backprop_tui.explain.verify.written import point_of
from backprop_tui.scenario.build import build
from backprop_tui.scenario.format import Scenario
from tests.language.test_branches import SVM, in_python

PAIR = """a = np.array([1., 2.]); b = np.array([0.5, 1.])
def pair(a, b):
    d = np.linalg.norm(a - b)
    if d >= 3:
        return 0.0, np.zeros_like(a), np.zeros_like(b)
    g = -(3 - d)*(a - b)/d
    return 0.5*(3 - d)**2, g, -g
loss, da, db = pair(a, b)
"""
PIECES = """x = 0.5
def f(x):
    if x < -1:
        return -2*x
    if x < 50:
        return x**2
    return np.log(x - 49)
def slope(x):
    if x < -1:
        return -2
    if x < 50:
        return 2*x
    return 1/(x - 49)
loss = f(x)
dx = slope(x)
"""
SHARED = """w = 0.5; b = 0.2; x = 2; y = 3
r = w*x + b - y
loss = abs(r)
s = np.sign(r)
dw = s*x
db = s
"""
WINDOW = """x = np.array([0.3, -1.2, 0.9, 0.4])
loss = np.max(x[:2])**2 + np.max(x[2:])**2
dx = np.zeros(4)
for i in [0, 2]:
    part = x[i:i+2]
    mask = part == np.max(part)
    dx[i:i+2] += 2*np.max(x[i:i+2])*mask
"""
EARLY = """w = 0.5; x = 2; y = 4
def huber(w, x, y):
    r = w*x - y
    if abs(r) <= 1:
        loss = 0.5*r**2
        dw = r*x
        return loss, dw
    loss = abs(r) - 0.5
    dw = np.sign(r)*x
    return loss, dw
loss, dw = huber(w, x, y)
"""
PENALTY = """W = np.array([1., 2.]); X = np.array([[1., 3.], [2., -1.]])
def f(W):
    dW = np.zeros_like(W)
    for i in range(2):
        dW += 2*(X[i] @ W)*X[i]
    return np.mean((X @ W)**2) + 0.1*np.sum(W**2), dW/2 + 0.2*W
loss, dW = f(W)
"""
RATIO = """import numpy as np
r = np.array([0.5, 1.1, 1.7]); a = np.array([1., -2., 0.5])
loss = 0
for i in range(3):
    plain = r[i]*a[i]
    clipped = np.clip(r[i], 0.8, 1.2)*a[i]
    loss -= min(plain, clipped)
"""
RATIO_BACK = """dr = np.zeros(3)
for i in range(3):
    if r[i]*a[i] <= np.clip(r[i], 0.8, 1.2)*a[i]:
        dr[i] = -a[i]
"""


@pytest.mark.parametrize(
    ("text", "typed", "mistyped", "line"),
    [
        (PAIR, "g, -g", "g, g", 7),
        (PAIR, "g = -(", "g = (", 6),
        (PIECES, "return -2\n", "return 2\n", 10),
        (PIECES, "return 2*x", "return x", 12),
        (EARLY, "np.sign(r)*x", "2*np.sign(r)*x", 9),
        (PENALTY, "0.2*W", "0.1*W", 6),
        (PENALTY, "dW += 2*", "dW += -2*", 5),
        (SHARED, "s = np", "s = -np", 4),
        (WINDOW, "== np.max", "== np.min", 6),
        (SVM, "dW /= X.shape[0]\n", "", 21),
        (RATIO + RATIO_BACK, "<=", "<", 10),
    ],
)
def test_the_revealed_line_mends_every_gradient(text, typed, mistyped, line):
    assert Formula(text).verify().ok
    lines = text.replace(typed, mistyped).splitlines()
    fault = Formula("\n".join(lines)).verify().first_wrong
    assert (fault.line, fault.replaces) == (line, True) and "relu" not in fault.text
    lines[line - 1] = lines[line - 1].replace(lines[line - 1].strip(), fault.right)
    for name in {"da", "db", "dx", "dw", "dW", "dr"} & {*text.replace(",", " ").split()}:
        assert np.allclose(in_python("\n".join(lines), name), in_python(text, name))
    assert Formula("\n".join(lines)).verify().ok


def test_a_branch_far_from_the_given_point_is_checked_at_several():
    fault = Formula(PIECES.replace("1/(x - 49)", "1/x")).verify().first_wrong
    assert (fault.line, fault.kind) == (13, "other")
    far = "x = 0.5\nloss = x if x > 200 else x**2\ndx = {} if x > 200 else 2*x"
    assert [Formula(far.format(slope)).verify().ok for slope in "10"] == [True, False]


def test_a_branch_that_no_point_takes_is_named():
    text = "z = 0.4; y = 1\nif y == 1:\n    p = z\nelse:\n    p = 1 - z\nloss = p**2\ndz = 2*p"
    assert "not checked: the branch at line 5" in repr(Formula(text).verify())
    assert "no point" not in repr(Formula(SVM).verify()) + repr(Formula(PIECES).verify())


@pytest.mark.parametrize(
    "start",
    ["np.zeros_like(x)", "np.array([0, 0])", "np.zeros(2, dtype=int)", "np.zeros_like(x > 0)",
     "x.copy()", "np.zeros(2)", "np.zeros_like(x, dtype=float)", "np.array([0., 0])", "x*0.0"],
)  # fmt: skip
def test_fractions_that_numpy_cuts_off_are_no_right_gradient(start):
    text = f"x = np.array([1, 3]); loss = np.sum(x**2)/4\ndx = {start}\ndx[:] = x/2"
    if np.allclose(in_python(text, "dx"), [0.5, 1.5]):
        assert Formula(text).verify().ok
    else:
        with pytest.raises(InputError, match="dx holds no fractions"):
            Formula(text).verify()


def test_a_parameter_that_is_made_again_after_the_loss_is_refused():
    text = "x = [1, 2]; w = param(0.5)\nloss = sum(w*x)\nw = param(0.5)"
    with pytest.raises(InputError, match="a parameter is made after the loss"):
        backward_lines(text, point_of(build(Scenario(loss=text)).problem), ["w1"])


def test_derived_lines_with_clip_and_conditions_run_as_numpy():
    lines = backward_lines(RATIO, point_of(build(Scenario(loss=RATIO)).problem), ["r"])
    assert np.allclose(in_python(after(RATIO, lines), "dr"), in_python(RATIO + RATIO_BACK, "dr"))
