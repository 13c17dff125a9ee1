"""Formulas and tables of any size. The formulas are Python too, so that peers can run them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Workload(NamedTuple):
    loss: str
    start: dict[str, float]
    rate: float
    on_arrays: Callable | None = None
    """Given a module like NumPy, the same loss written on whole arrays, from one vector."""


TWO_UNITS = Workload(
    "(v1*tanh(w1*1.5 + b1) + v2*tanh(w2*1.5 + b2) - 0.5)**2",
    {"w1": 0.8, "b1": -0.5, "w2": -1.2, "b2": 0.3, "v1": 1.1, "v2": 0.7},
    0.1,
)
ROSENBROCK = Workload("(1 - x)**2 + 100*(y - x**2)**2", {"x": -1.2, "y": 1.0}, 0.001)


def curve_fit(nodes):
    """Three parameters, and nine nodes for each point."""
    xs = [round(x, 4) for x in np.linspace(0.1, 2, nodes // 9).tolist()]
    ys = [round(2 * math.exp(-1.3 * x) + 0.5 + 0.05 * math.sin(40 * x), 4) for x in xs]
    loss = " + ".join(f"(a*exp(b*{x}) + c - {y})**2" for x, y in zip(xs, ys, strict=True))

    def on_arrays(xp):
        x, y = xp.asarray(np.array(xs)), xp.asarray(np.array(ys))
        return lambda w: xp.sum((w[0] * xp.exp(w[1] * x) + w[2] - y) ** 2)

    return Workload(loss, {"a": 1.0, "b": -0.5, "c": 0.0}, 0.1 / len(xs), on_arrays)


def sines(nodes):
    """A parameter for every four nodes."""
    size = nodes // 4
    return Workload(
        "0 + " + " + ".join(f"sin(x{k})*x{k + 1}" for k in range(1, size)),
        {f"x{k}": round(math.cos(k), 3) for k in range(1, size + 1)},
        0.001,
        lambda xp: lambda w: xp.sum(xp.sin(w[:-1]) * w[1:]),
    )


def write_rows(path, rows):
    """Noisy points on a line, as a CSV file with the columns x and y."""
    random = np.random.default_rng(0)
    x = random.normal(size=rows)
    y = 1.5 * x + 0.7 + random.normal(0, 0.5, rows)
    np.savetxt(path, np.c_[x, y], "%.4f", ",", header="x,y", comments="")
