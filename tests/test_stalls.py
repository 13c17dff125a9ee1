"""A search that stalls is not said to have converged, and the first thing said is the cause."""

import numpy as np
import pytest

from backprop_tui.data.spec import Data
from backprop_tui.explain.diagnoses import diagnose
from backprop_tui.playground.notes import present_notes
from backprop_tui.scenario.format import Scenario
from backprop_tui.training.marks import rate_marks
from backprop_tui.training.optimizers import Settings
from backprop_tui.training.stalls import Probe, balanced, way_down
from tests.cli.calling import answer, call, kinds
from tests.playground.playing import played

HOMEWORK = """
import numpy as np
np.random.seed(0)
X = np.random.randn(5, 4)
y = np.array([0, 2, 1, 1, 0])
W1 = 0.5*np.random.randn(4, 6)
b1 = np.zeros(6)
W2 = 0.5*np.random.randn(6, 3)
b2 = np.zeros(3)
reg = 0.01
scores = np.maximum(0, X.dot(W1) + b1).dot(W2) + b2
ex = np.exp(scores - scores.max(axis=1, keepdims=True))
probs = ex / np.sum(ex, axis=1, keepdims=True)
loss = -np.mean(np.log(probs[np.arange(5), y])) + 0.5*reg*(np.sum(W1*W1) + np.sum(W2*W2))
"""
NETWORK = """
W1 = param(randn(2, 8)*0.5)
b1 = param(zeros(8))
W2 = param(randn(8)*0.3)
b2 = param(0)
h = tanh(stack([area, year], axis=1) @ W1 + b1)
loss = mean((h @ W2 + b2 - price)^2)
"""


@pytest.mark.parametrize("options", [[], ["--fix", "pull=0.01"]])
def test_a_homework_with_no_minimum_does_not_converge(tmp_path, options):
    """A lower reg is always better, and so is twice the X with half the W1."""
    renamed = HOMEWORK.replace("X", "U").replace("reg", "pull")  # or they would be held fixed
    (path := tmp_path / "homework.py").write_text(renamed)
    result = call(["run", str(path), *options])
    assert "Plain descent" in result.output
    assert "converged" not in result.output.lower()
    assert "has a corner" not in result.output


def ridge(tilt):
    """On |x - y| + tilt*(x + y), neither parameter gains by moving alone."""

    def differentiate(w):
        side = 1.0 if w[0] >= w[1] else -1.0
        return abs(w[0] - w[1]) + tilt * w.sum(), np.array([side + tilt, tilt - side])

    return Probe(differentiate, np.ones(2), np.full(2, 1e-6), 1e-14)


def test_a_corner_is_a_minimum_only_if_its_sides_balance():
    assert balanced(ridge(0))
    assert not balanced(ridge(0.01))
    assert way_down(ridge(0.01), np.zeros(2)) is None
    assert (way_down(ridge(0.01), -np.ones(2)) < 0).all()
    assert np.count_nonzero(way_down(ridge(2), np.zeros(2))) == 1


def houses(seed):
    random = np.random.default_rng(seed)
    area, year = random.integers(600, 3500, 200), random.integers(1950, 2020, 200)
    price = 150 * area + 800 * (year - 1950) + random.normal(0, 2e4, 200)
    return {"area": area.tolist(), "year": year.tolist(), "price": price.tolist()}


@pytest.mark.parametrize("seed", range(3))
def test_a_network_on_raw_columns_is_told_that_they_saturate_it(tmp_path, seed):
    columns = houses(seed)
    rows = [columns, *zip(*columns.values(), strict=True)]
    (table := tmp_path / "houses.csv").write_text("\n".join(",".join(map(str, r)) for r in rows))
    (program := tmp_path / "network.py").write_text(NETWORK)
    result = answer(["run", str(program), "--data", str(table)])
    assert result["status"] == "running"
    assert not kinds(result) & {"converged", "saddle"}
    assert "raw columns area and year" in result["notes"][0]["text"]
    assert max(np.abs(x).max() for x in result["parameters"].values()) < 1e10
    first = present_notes(played(Scenario(loss=NETWORK, data=Data(columns=columns)), "step 30"))[0]
    assert first.kind == "saturation"
    assert "raw columns area and year" in first.text


def test_columns_are_not_blamed_for_weights_that_are_too_large():
    data = Data(columns={"x": [10.0, 20.0, 30.0, 50.0], "y": [0.1, 0.2, 0.3, 0.5]})
    run = played(Scenario(loss="(tanh(w*x) - y)^2", parameters={"w": 500}, data=data)).run
    (note,) = (note for note in diagnose(run) if note.kind == "saturation")
    assert "column" not in note.text


@pytest.mark.parametrize("seed", range(4))
def test_a_default_rate_is_below_the_stable_mark(seed):
    random = np.random.default_rng(seed)
    income, age = random.uniform(2e4, 1e5, 200), random.uniform(18, 70, 200)
    columns = {"income": income, "age": age, "buy": 1.0 * (random.random(200) < 0.5)}
    data = Data(columns={name: x.tolist() for name, x in columns.items()})
    loss = "cross_entropy(a*income + c*age + b, buy)"
    run = played(Scenario(loss=loss, data=data)).run
    assert run.rate < rate_marks(run).stable
    run.advance(30)
    assert (np.diff(run.history.losses) <= 0).all()
    assert played(Scenario(loss=loss, data=data, optimizer=Settings(lr=0.5))).run.rate == 0.5


@pytest.mark.parametrize("steps", [2, 12, 20, 32, 100])
def test_too_high_a_rate_is_named_before_what_it_does_to_the_layers(steps):
    assert present_notes(played("xor", "break rate", f"step {steps}"))[0].kind == "overshoot"
