"""Positions that values choose, and other habits of NumPy homework, against NumPy itself."""

import numpy as np
import pytest

from backprop_tui import Formula
from backprop_tui.errors import InputError
from backprop_tui.language.parse import read, trained_by_default

START = "W = np.array([[1., 2., -1.], [3., -2., 0.5]])\n"
LOSSES = [
    "s = W @ np.ones(3); k = np.argmax(s); L = s[k]**2 - s[1]",
    "L = W[0, int(np.argmax(W[1]))]**3",
    "L = W[W[:, 0].argmin(), np.argmin(W[0])]**3",
    "k = np.argmax(W); L = W[k // 3, k % 3]**2 + W[k // 3, 0]",
    "i, j = np.unravel_index(np.argmax(W), W.shape); L = W[i, j]*W[0, j]",
    "m = np.zeros((2, 3)); m[np.unravel_index(W.argmax(), W.shape)] = 1; L = np.sum(m*W**2)",
    "rows = [W[0], 2*W[1]]; L = np.sum(rows[np.argmax(W[:, 2])]**2)",
    "k = 0\nfor i in range(3):\n    if W[0, i] > W[0, k]:\n        k = i\nL = W[1, k]**2",
    "L = 0\nfor i in range(6):\n    if i == np.argmax(W):\n        L = L + i*np.sum(W**2)",
    "L = W[1, np.sum(W[0, :2] > 0)]**2",
    "L = np.sum(np.pad(W, ((0,0),(1,2)), mode='constant')[:, :3]*W)",
    "L = np.sum(np.pad(W, 1)[:2, 2:]*W) + np.sum(np.pad(W[0], (2, 0))[:3]*W[1])",
    "L = np.sum(((W > 0) + (W > 1))*W**2) + np.sum((1*(W > 0) + (W > 1))*W)",
    "out = np.zeros((2, 2, 3)); out[1][0][2] = W[0][1]; out[1][0] += W[1]; L = np.sum(out**2)",
    "hs = {-1: W[0], 0: W[1]}; hs[1] = hs[-1]*hs[0]; L = np.sum(hs[1][1:])",
    "mask = np.array([1, 0]); L = 0\nfor t in range(2):\n    if not mask[t]:\n        L += W[t, 0]",
]


def in_numpy(text, name="L", **point):
    exec(text, scope := {"np": np, **point})
    return scope[name]


@pytest.mark.parametrize("text", LOSSES)
def test_values_and_slopes_are_numpys_at_every_point(text):
    formula, random = Formula(START + text), np.random.default_rng(0)
    for w in [in_numpy(START, "W"), *random.normal(0, 2, (6, 2, 3))]:
        way = random.normal(size=w.shape)
        up, down = (in_numpy(text, W=w + h * way) for h in (1e-7, -1e-7))
        assert formula.value(W=w) == pytest.approx(in_numpy(text, W=w))
        if w[0, 0] != 1:  # the start lies on a jump of some
            slope = np.sum(formula.gradient(W=w)["W"] * way)
            assert slope == pytest.approx((up - down) / 2e-7, abs=1e-5)
    assert "W" in read(START + text, columns=()).starts


def test_a_gradient_at_the_largest_entry_must_follow_it():
    text = "x = np.array([3., 1., 2.]); k = np.argmax(x); loss = x[k]**2\ndx = np.zeros(3)\n"
    lines = ("dx[k] = 2*x[k]", "dx[0] = 2*x[k]", "dx[k] = 6")
    assert [Formula(text + line).verify().ok for line in lines] == [True, False, False]


def test_only_the_argmax_of_labels_is_a_bound():
    assert Formula("y = [0, 1, 0]; w = [1.5, 2.5, 4]; sum(w[:argmax(y) + 1])").value() == 4
    with pytest.raises(InputError, match="argmax moves with the weights"):
        Formula("w = [1.5, 2.5, 1]; sum(w[:argmax(w) + 1])").value()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("np.sum(np.pad(W, 1, mode='edge'))", "fills with a constant"),
        ("np.sum(np.pad(W, 1, constant_values=2))", "fills with 0"),
        ("np.sum(np.pad(W, (1, 2, 3)))", "a pair for each axis"),
        ("np.sum(np.pad(W, -1))", "a pair for each axis"),
        ("np.sum(np.pad(W, 1e9))", "limit"),
        ("sum([x for x in W[0] if x > 0])", "choice before the for"),
    ],
)
def test_what_is_not_read_is_refused(text, words):
    with pytest.raises(InputError, match=words):
        read(START + text)


def test_the_gradients_that_a_call_returns_say_what_is_trained():
    text = "def f(a, b, k):\n    return k*(a - b)**2, a, b\nloss, dx1, dx2 = f(x1, x2, margin)"
    shapes = {"x1": (3,), "x2": (3,), "margin": ()}
    assert trained_by_default(text, shapes) == ["x1", "x2"]
