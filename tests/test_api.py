import math

import numpy as np
import pytest

from backprop_tui import Formula, InputError, open_scenario


def test_value_and_gradient():
    formula = Formula("x*sin(y) + pi")
    assert formula.names == ("x", "y")
    assert formula.value(x=2, y=1) == pytest.approx(2 * math.sin(1) + math.pi)
    assert formula.gradient(y=1.0, x=2.0) == pytest.approx({"x": math.sin(1), "y": 2 * math.cos(1)})
    assert math.isnan(Formula("sqrt(x)").value(x=-1))


def test_arrays_are_many_points():
    slopes = Formula("x^2 + 3y").gradient(x=np.arange(3), y=1)
    assert (slopes["x"].tolist(), slopes["y"].tolist()) == ([0, 2, 4], [3, 3, 3])


def test_a_descent_steps_both_ways():
    descent = Formula("(k*x)^2").descent({"x": np.float32(1)}, {"k": 1}, lr=np.float64(0.25))
    assert descent.step() == 0.25
    descent.lr = 0.4
    assert descent.run(2).parameters == pytest.approx({"x": 0.5 * 0.2**2})
    assert (descent.back(2).loss, descent.steps, descent.status) == (0.25, 1, "running")
    assert [step.carry.total for step in descent.walk() if step.carry][-1] == 1


def test_a_scenario_with_changes(tmp_path):
    assert open_scenario("bowl", {"optimizer.lr": 3}).run(99).notes[0].kind == "divergence"
    (tmp_path / "t.csv").write_text("miles,km\n1,2\n2,\n")
    descent = open_scenario("miles", {"data.columns": None, "data.file": tmp_path / "t.csv"})
    assert descent.metrics == {"train_loss": 1.5**2}
    assert any("Dropped 1" in note.text for note in descent.notes)
    assert open_scenario("miles", {"data.columns.km": np.zeros(8)}).run(99).loss < 1e-9


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: Formula("1/2x"),
        lambda: Formula("x*y").value(x=1),
        lambda: Formula("x").value(x=1, z=2),
        lambda: Formula("x").value(x=None),
        lambda: Formula("x").value(x=1j),
        lambda: Formula("x").value(x=10**400),
        lambda: Formula("x*y").value(x=np.ones(2), y=np.ones(3)),
        lambda: Formula("x").descent({"x": "one"}),
        lambda: Formula("x").descent({"x": 1}, rate=1),
        lambda: open_scenario("bowl").back(-1),
        lambda: open_scenario("bowl").run(1.5),
        lambda: open_scenario("missing.toml"),
    ],
)
def test_misuse_is_an_input_error(misuse):
    with pytest.raises(InputError):
        misuse()


def test_floats_that_need_numpy():
    assert Formula("sigmoid(x)").value(x=-800.0) == 0
    assert Formula("log(x) + y").gradient(x=0.0, y=1.0) == {"x": np.inf, "y": 1}


def test_arrays_in_and_out():
    rng = np.random.default_rng(0)
    W, x = rng.normal(size=(2, 3)), rng.normal(size=3)
    assert Formula("W @ x").value(W=W, x=x) == pytest.approx(W @ x)
    jacobian = Formula("W @ x").gradient(W=W, x=x)
    assert (jacobian["W"].shape, jacobian["x"]) == ((2, 2, 3), pytest.approx(W))
    assert Formula("sum((W @ x)^2)").hessian(x=x, W=W)[:3, :3] == pytest.approx(2 * W.T @ W)
    assert Formula("sum(ones(n))*x").gradient(n=3, x=2) == {"x": 3}
    assert Formula("w = param([1, 2]); sum(w^2)*k").gradient(k=2)["w"].tolist() == [4, 8]
    with pytest.raises(InputError, match="past the end"):
        Formula("sum(x[ids])").value(x=x, ids=[0, 3])
    with pytest.raises(InputError, match=r"2×3"):
        Formula("x @ W").value(W=W, x=x)


@pytest.mark.parametrize("loss", ["mean({}^2)", "sum({}^2)", "sqrt(mean({}^2))", "{}^2"])
def test_many_rows_are_taken_in_parts_only_where_that_is_right(loss):
    X = np.random.default_rng(0).normal(size=(40_000, 2)) * np.linspace(1, 9, 40_000)[:, None]
    formula = Formula(loss.format("(X @ w - y)"))
    descent = formula.descent({"w": [1, 1]}, data={"X": X, "y": X[:, 0]}, batch=8, lr=0.01)
    square = np.mean(X[:, 1] ** 2)
    assert descent.loss == pytest.approx(
        {"sum": square * 40_000, "sqr": square**0.5}.get(loss[:3], square)
    )


@pytest.mark.parametrize(
    ("name", "steps"), [("rosenbrock", 70_000), ("minibatch", 9000), ("matrix", 9000), ("xor", 900)]
)
def test_a_long_descent_is_saved_and_goes_both_ways_from_the_file(name, steps, tmp_path):
    left = open_scenario(name, {"optimizer.lr": 1e-4}).run(steps)
    left.lr = 2e-4
    left.run(steps // 7).back(3).save(tmp_path / "run.toml")
    back = open_scenario(tmp_path / "run.toml")
    for move in (lambda d: d, lambda d: d.run(5), lambda d: d.back(steps // 2)):
        assert (move(back).steps, back.loss) == (move(left).steps, left.loss)
