"""Rows that are taken in parts give the numbers of all at once, though `batch_norm` ties them."""

import numpy as np
import pytest

from backprop_tui.training.model import Model
from backprop_tui.training.problem import Problem

ROWS = 53
PROGRAMS = [
    "mean((batch_norm(x*param(2.0))*param(0.5) - y)^2)",
    "h = tanh(batch_norm(X @ param(randn(3, 4)), param(ones(4)), param(zeros(4))))\n"
    "mean((batch_norm(relu(h @ param(randn(4, 2)))) @ param(randn(2)) - y)^2)",
    "h = X; W = param(randn(3, 3))\nfor i in range(12):\n    h = tanh(batch_norm(h @ W)) + X\n"
    "(h[:, 0] - y)^2",
]


@pytest.mark.parametrize("text", PROGRAMS)
def test_parts_give_the_loss_and_the_derivatives_of_all_the_rows(text):
    random = np.random.default_rng(0)
    X = random.normal(size=(ROWS, 3)) + np.linspace(0, 5, ROWS)[:, None]  # no part is like another
    columns = {"X": X, "x": X[:, 0], "y": random.normal(size=ROWS)}
    shapes = {name: column.shape[1:] for name, column in columns.items()}
    whole, parted = (Problem(Model(text, {}, {}, shapes, n), columns) for n in (ROWS, 8))
    assert parted.averages
    parted.rows_at_once = 20
    w, way = whole.start, random.normal(size=len(whole.start))
    loss, gradient = whole.gradient(w, 0)
    assert parted.loss(w) == pytest.approx(loss, rel=1e-12)
    for found in (parted.gradient(w, None), parted.exact_gradient(w)):
        assert [found[0], *found[1]] == pytest.approx([loss, *gradient], rel=1e-9, abs=1e-12)
    assert parted.trained(w)[" statistic 1"] == pytest.approx(whole.trained(w)[" statistic 1"])
    assert parted.slope_along(w, way) == pytest.approx(gradient @ way)
    bent = whole.exact_hessian_times(w, way)
    assert parted.exact_hessian_times(w, way) == pytest.approx(bent)
    assert parted.hessian_times(w, way) == pytest.approx(bent, rel=1e-4, abs=1e-7)
