"""What `run` says its coefficients and its fits are worth, against NumPy's least squares."""

import numpy as np
import pytest

from backprop_tui import Formula, open_scenario
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.format import Scenario
from backprop_tui.views.narration import draw_banner
from tests.cli.calling import answer, call
from tests.cli.test_predict import said, write

MASS = np.arange(50, 650, 50)
LENGTH = 120 + 0.083 * MASS + np.sin(MASS) / 5
LINEAR = "--target y --set model.hidden=[]"


@pytest.mark.parametrize(("rows", "inputs"), [(12, 1), (12, 8), (20, 4), (5, 3)])
def test_a_small_table_gets_the_coefficients_of_least_squares(tmp_path, rows, inputs):
    *x, y = np.random.default_rng(rows).normal(5, 3, (inputs + 1, rows))
    table = write(tmp_path / "t.csv", **{f"a{k}": c for k, c in enumerate(x)}, y=y)
    result = answer(f"run --data {table} {LINEAR} --save {tmp_path}/m.toml")
    data = open_scenario(tmp_path / "m.toml")._run.problem.dataset
    seen = np.isin(y.round(8), (data.units[0] + data.units[1] * data.train.y).round(8))
    expected = np.linalg.lstsq(np.column_stack([np.ones(rows), *x])[seen], y[seen])[0]
    assert list(result["coefficients"].values()) == pytest.approx(expected, rel=1e-6)
    assert "coefficients" not in said(result)


@pytest.mark.parametrize(
    ("more", "options", "doubt"),
    [
        ({}, "--set optimizer.weight_decay=0.5", "Weight decay 0.5 shrinks"),
        ({}, "--steps 5", "has not converged"),
        ({"twice": 2 * MASS}, "", "follows from the others"),
        ({f"a{k}": np.sin(k * MASS) for k in range(1, 12)}, "", "too few"),
    ],
)
def test_other_coefficients_are_said_to_be_so(tmp_path, more, options, doubt):
    table = write(tmp_path / "t.csv", mass=MASS, **more, y=LENGTH)
    assert doubt in " ".join(call(f"run --data {table} {LINEAR} {options}").stdout.split())


@pytest.mark.parametrize("loss", ["(a*x+b-y)^2", "(y-b-a*x)^2/2"])
def test_a_formula_is_scored_and_a_mistyped_row_is_named(tmp_path, loss):
    y = np.where(MASS == 400, 1532, LENGTH)
    table = write(tmp_path / "t.csv", x=["", *MASS], y=[1, *y])  # line 2 is dropped
    squares = (np.polyval(np.polyfit(MASS, y, 1), MASS) - y) ** 2
    told = said(answer(f"run --data {table} --loss {loss}"))
    assert (
        f"in y is {squares.mean() ** 0.5:.4g}; always answering the mean gives {y.std():.4g}"
        in told
    )
    assert (
        f"Line 10 alone holds {squares.max() / squares.sum():.0%} of the loss: it has 1532" in told
    )


@pytest.mark.parametrize(("loss", "scored"), [("(a*x+b-y)^2", True), ("(a*x+b-y)^2/x", False)])
def test_only_a_plain_squared_error_is_scored_and_noise_is_not_blamed(loss, scored):
    told = str(Formula(loss).descent(data={"x": MASS, "y": LENGTH}).run().notes)
    assert ("RMSE" in told, "alone holds" in told) == (scored, False)


def test_a_network_is_not_listed_before_its_score():
    assert "parameters, which --json prints\n  train_loss" in call("run spiral --steps 1").stdout


def test_the_banner_has_a_programs_title_and_last_line():
    text = "def f(x):\n    return x^2\nloss = f(w)  # the end"
    assert "Mine · … loss = f(w)" in str(
        draw_banner(Playground(Scenario(title="Mine", loss=text)), 120)
    )
