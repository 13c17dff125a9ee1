"""Fits end at their answers, and verdicts are true, whatever the sizes and offsets of the columns.

Each answer is found apart from the engine, on standardized columns, by the textbook method.
"""

import re
from itertools import combinations

import numpy as np
import pytest

from backprop_tui import Formula, InputError
from backprop_tui.api import Descent
from backprop_tui.data.spec import Data
from backprop_tui.scenario.format import Scenario
from backprop_tui.training.optimizers import Settings

FALSE_AT_A_MINIMUM = {
    "divergence", "not-finite", "overshoot", "saddle", "maximum", "plateau", "local-minimum",
    "crawling", "no-minimum",
}  # fmt: skip


def descent(loss, columns, at=None, batch=None, **settings):
    data = Data(columns={name: x.tolist() for name, x in columns.items()}, batch=batch)
    scenario = Scenario(loss=loss, parameters=at or {}, data=data, optimizer=Settings(**settings))
    return Descent(scenario, optimizer_given=bool(settings))


def reweighted(rows, residual_and_weight):
    w = np.zeros(rows.shape[1])
    for _ in range(300):
        residual, weight = residual_and_weight(rows @ w)
        w += np.linalg.solve(rows.T @ (rows * weight[:, None]), rows.T @ residual)
    return w


def squares(rows, z, random):
    size = 10 ** random.uniform(-6, 6)
    y = size * (z + random.normal(size=len(z)) + random.choice([0, 1e3]))
    return "(Z - y)^2", y, np.linalg.lstsq(rows, y, rcond=None)[0]


def logistic(rows, z, random):
    y = 1.0 * (z / 2 + random.logistic(size=len(z)) > 0)

    def step(z):
        p = 1 / (1 + np.exp(-z))
        return y - p, p * (1 - p)

    losses = ["cross_entropy(Z, y)", "p = sigmoid(Z); -y*log(p) - (1 - y)*log(1 - p)"]
    return str(random.choice(losses)), y, reweighted(rows, step)


def poisson(rows, z, random):
    y = 1.0 * random.poisson(np.exp(z / 4 + 1))
    return "z = Z; exp(z) - y*z", y, reweighted(rows, lambda z: (y - np.exp(z), np.exp(z) + 1))


def huber(rows, z, random):
    size = float(f"{10 ** random.uniform(-6, 6):.3g}")
    y = size * (z + random.standard_t(2, len(z)))

    def step(z):
        return np.clip(y - z, -size, size), size / np.maximum(np.abs(y - z), size)

    loss = f"r = abs(Z - y); r^2/2 if r < {size} else {size}*(r - {size}/2)"
    return loss, y, reweighted(rows, step)


def absolute(rows, z, random):
    """The best fit passes through as many rows as it has parameters."""
    y = 10 ** random.uniform(-6, 6) * (z + random.standard_t(2, len(z)))
    chosen = np.array(list(combinations(range(len(y)), rows.shape[1])))
    fits = np.linalg.solve(rows[chosen], y[chosen][..., None])[..., 0]
    return "abs(Z - y)", y, fits[np.abs(fits @ rows.T - y).sum(axis=1).argmin()]


def linear_fit(kind, seed):
    random = np.random.default_rng(seed)
    width, length = (1 + seed % 2, 25) if kind is absolute else (1 + seed % 4, 80)
    plain = random.normal(size=(length, width)) + random.normal(size=(length, 1)) * (seed % 3) / 2
    sizes = 10 ** random.uniform(-6, 6, width)
    offsets = random.choice([0, 3, -100, 1e4, 1e6], width) * sizes
    rows = np.column_stack([plain, np.ones(length)])
    loss, y, answer = kind(rows, rows @ random.uniform(0.5, 1.5, width + 1), random)
    slopes = answer[:-1] / sizes
    columns = {f"x{k}": x for k, x in enumerate((plain * sizes + offsets).T)} | {"y": y}
    line = " + ".join([*(f"w{k}*x{k}" for k in range(width)), "b"])
    named = {f"w{k}": w for k, w in enumerate(slopes)} | {"b": answer[-1] - offsets @ slopes}
    return loss.replace("Z", line), columns, named


def assert_arrived(done, answer):
    assert done.status == "converged"
    assert done.parameters.keys() == answer.keys()
    for name, value in answer.items():
        assert done.parameters[name] == pytest.approx(value, rel=1e-3, abs=0)
    assert not {note.kind for note in done.notes} & FALSE_AT_A_MINIMUM


@pytest.mark.parametrize("seed", [*range(13), 84, 96])
@pytest.mark.parametrize("kind", [squares, logistic, poisson, huber, absolute])
def test_a_default_run_of_a_convex_fit_ends_at_its_answer(kind, seed):
    loss, columns, answer = linear_fit(kind, seed)
    assert_arrived(descent(loss, columns, batch=8 if seed % 6 == 5 else None).run(), answer)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kind", [squares, logistic, poisson, huber, absolute])
def test_a_default_run_of_the_same_fit_in_arrays_ends_at_its_answer(kind, seed):
    loss, columns, answer = linear_fit(kind, seed)
    *before, last = re.sub(r"w0\*x0.*?\+ b", "X @ w + b", loss).split("; ")
    loss = "; ".join([*before, f"{'sum' if seed % 3 == 1 else 'mean'}({last})"])
    y, slopes = columns.pop("y"), [answer[name] for name in answer if name != "b"]
    table = {"X": np.column_stack([*columns.values()]), "y": y}
    done = descent(loss, table, {"w": [0] * len(slopes), "b": 0}, 8 if seed == 5 else None).run()
    assert_arrived(done, {"w": slopes, "b": answer["b"]})


@pytest.mark.parametrize("seed", [0, 1, 4, 6])
def test_a_start_that_nobody_gave_leads_to_the_answer_in_arrays_too(seed):
    loss, columns, answer = linear_fit(logistic, seed)
    *before, last = loss.split("; ")
    assert_arrived(descent("; ".join([*before, f"sum({last})"]), columns).run(), answer)


@pytest.mark.parametrize("settings", [{}, {"lr": 0.1}, {"optimizer": "newton"}])
@pytest.mark.parametrize(("large", "small"), [(1e9, 1e-9), (1e6, 1e-12), (-1e12, 3e-5)])
def test_a_huge_parameter_does_not_hide_a_tiny_one(large, small, settings):
    valley = Formula(f"(x - {large})^2 + (y - {small})^2")
    done = valley.descent({"x": 0.5, "y": 1e-4}, **settings).run()
    assert_arrived(done, {"x": large, "y": small})


def test_a_loss_that_only_rounding_holds_level_has_not_converged():
    assert Formula("log(1 - sigmoid(z))").descent({"z": 0.5}).run().status != "converged"


def test_a_whole_valley_of_minima_is_not_called_narrow():
    done = Formula("sum((W @ x)^2)").descent({"W": [[1, 2], [3, 4]], "x": [1, 0]}).run()
    assert done.status == "converged"
    assert not any("more sharply" in note.text for note in done.notes)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("name", ["sgd", "momentum", "adam", "newton"])
def test_no_verdict_on_the_way_is_false(name, seed):
    loss, columns, answer = linear_fit(squares, 4 * seed)
    going = descent(loss, columns, name=name)
    for _ in range(40):
        assert going.run(1 if name == "newton" else 25).status != "diverged"
        if going.status == "converged":
            assert going.parameters == pytest.approx(answer, rel=1e-3, abs=0)
    assert name != "newton" or going.status == "converged"


CURVES = {
    "a*(1 - exp(-k*x))": (lambda x, a, k: a * (1 - np.exp(-k * x)), {"a": (1, 0), "k": (2, -1)}),
    "a*exp(-k*x) + c": (
        lambda x, a, k, c: a * np.exp(-k * x) + c,
        {"a": (1, 0), "k": (4, -1), "c": (0.3, 0)},
    ),
    "a*x/(k + x)": (lambda x, a, k: a * x / (k + x), {"a": (1, 0), "k": (0.2, 1)}),
    "a/(1 + exp(-k*(x - m)))": (
        lambda x, a, k, m: a / (1 + np.exp(-k * (x - m))),
        {"a": (1, 0), "k": (10, -1), "m": (0.5, 1)},
    ),
}
"""Each parameter has a value for x up to 1, and a power of x's size. `a` and `c` have y's size."""


@pytest.mark.parametrize("seed", [*range(5), 46])
@pytest.mark.parametrize("formula", CURVES)
def test_a_default_run_of_a_curve_fit_ends_at_its_answer(formula, seed):
    curve, shape = CURVES[formula]
    random = np.random.default_rng(seed)
    wide, tall = 10 ** random.uniform(-3, 4, 2)
    x = np.linspace(0.02, 1, 30) * wide
    w = np.array([value * (wide**power if power else tall) for value, power in shape.values()])
    y = curve(x, *w) + random.normal(0, tall / 100, len(x))
    for _ in range(30):  # Gauss-Newton from the truth, with slopes by a complex step
        slopes = [curve(x, *(w + 1e-20j * nudge)).imag * 1e20 for nudge in np.diag(w)]
        w = w * (1 + np.linalg.lstsq(np.transpose(slopes), y - curve(x, *w), rcond=None)[0])
    done = descent(f"({formula} - y)^2", {"x": x, "y": y}).run()
    assert_arrived(done, dict(zip(shape, w, strict=True)))


def test_columns_that_repeat_each_other_still_reach_the_least_loss():
    _, columns, answer = linear_fit(squares, 1)
    columns["x2"] = 3 * columns["x0"] + columns["x1"]
    best = answer["w0"] * columns["x0"] + answer["w1"] * columns["x1"] + answer["b"]
    done = descent("(w0*x0 + w1*x1 + w2*x2 + b - y)^2", columns).run()
    assert done.status == "converged"
    assert done.loss == pytest.approx(np.mean((best - columns["y"]) ** 2), rel=1e-6)


def test_a_cubic_in_years():
    year = np.arange(1950.0, 2020)
    y = (year - 1980) ** 3 / 1000 + np.sin(year)
    answer = np.polynomial.Polynomial.fit(year, y, 3).convert().coef
    done = descent("(a + b*t + c*t^2 + d*t^3 - y)^2", {"t": year, "y": y}).run()
    assert_arrived(done, dict(zip("abcd", answer, strict=True)))
    assert any("times more sharply one way than another" in note.text for note in done.notes)


@pytest.mark.parametrize("overlap", [False, True])
def test_classes_that_separate_have_not_converged(overlap):
    x = np.array([-2.0, -1, 1, 2, *[0, 0] * overlap])
    done = descent("cross_entropy(w*x + b, y)", {"x": x, "y": np.r_[0, 0, 1, 1, [0, 1] * overlap]})
    assert done.run().status == "running"
    assert done.notes[-1].text.startswith("No minimum lies this way")


@pytest.mark.parametrize(
    ("loss", "x", "settings", "status"),
    [
        ("1e-20*(x - 3)^2", 0, {"lr": 0.1}, "running"),
        ("(x - 1e9)^2", 1e9 + 500, {"lr": 1e-9}, "running"),
        ("(sigmoid(x) - 0.9)^2", 20, {"lr": 0.1}, "running"),
        ("x^2 + 1e12", 1, {"lr": 1e-9}, "running"),
        ("abs(x)", 0.55, {"lr": 0.1}, "running"),
        ("x^2", 1, {"lr": 0.5, "schedule": "cosine", "period": 1}, "converged"),
        ("x^2", 1, {"lr": 0.1, "schedule": "cosine", "period": 5}, "running"),
        ("(x - 3)^2", 0, {"lr": 0.1, "weight_decay": 1}, "converged"),
        ("x^6", 1, {"optimizer": "newton"}, "running"),
        ("x^2 - 4e9*x", 0, {"lr": 0.1}, "converged"),
        ("-x^2 + 1e-12*x^4", 1, {"lr": 0.1}, "converged"),
        ("(1e6*x - 1)^2", 0, {"optimizer": "adam", "lr": 0.1}, "converged"),
        ("-x^2", 1, {"lr": 0.1}, "diverged"),
        ("x^2", 1, {"lr": 1.1}, "diverged"),
        ("log(x)", 1, {"optimizer": "newton"}, "running"),
    ],
)
def test_verdicts(loss, x, settings, status):
    steps = 30 if settings.get("optimizer") == "newton" else 600
    assert Formula(loss).descent({"x": x}, **settings).run(steps).status == status


def test_an_optimizer_that_is_named_runs_alone():
    valley, start = Formula("(x - 1)^2 + 1e-9*(y - 2)^2"), {"x": 0, "y": 0}
    assert valley.descent(start).run().parameters == pytest.approx({"x": 1, "y": 2})
    assert valley.descent(start, optimizer="sgd").run().parameters["y"] < 0.01
    with pytest.raises(InputError, match="newton has no rate"):
        valley.descent(start, optimizer="newton", lr=0.1)
