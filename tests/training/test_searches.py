"""line-search, and the trials and the bowl that show how it and newton find a step."""

import random

import numpy as np
import pytest

from backprop_tui.playground.walking import present_walk
from backprop_tui.training.searches import attempts, fitted_bowl
from tests.cli.calling import answer
from tests.formulas import random_formula
from tests.playground.playing import played
from tests.training.making import ROSENBROCK, line, ran


def test_it_halves_until_the_gain_is_enough():
    """On 5x², a rate r gains enough if (1 − 10r)² ≤ 1 − 5r, so up to 0.15."""
    run = ran(("5x^2", {"x": 2}), name="line-search")
    tried = attempts(run)
    assert [(t.length, t.taken) for t in tried] == [(1, 0), (0.5, 0), (0.25, 0), (0.125, 1)]
    assert [t.loss for t in tried] == [20 * (1 - 10 * t.length) ** 2 for t in tried]
    assert run.propose()[0] == tuple(tried[-1].weights) == (-0.5,)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e12])
@pytest.mark.parametrize("offset", [0, 1e6])
def test_it_arrives_at_any_scale(scale, offset):
    loss = f"--loss={scale}*((x - 1)^2 + 10(y + 2)^2 + {offset})"
    result = answer(["run", loss, "--at=x=3,y=1", "--optimizer=line-search"])
    assert (result["status"], result["lr"]) == ("converged", None)
    assert result["parameters"] == pytest.approx({"x": 1, "y": -2}, rel=1e-5)


def test_it_reads_all_the_rows_and_so_settles():
    run = ran(line(batch=4), name="line-search")
    run.advance(300, settle=True)
    x, y = run.problem.columns["x"], run.problem.columns["y"]
    assert run.status == "converged"
    assert run.state.weights == pytest.approx(np.polyfit(x, y, 1), rel=1e-5)


@pytest.mark.parametrize("seed", range(25))
def test_it_never_raises_the_loss(seed):
    run = ran(random_formula(random.Random(seed), 8), 15, name="line-search")
    losses = np.array(run.history.losses)
    assert not (np.diff(losses) > 1e-13 * np.abs(losses[:-1])).any()


def test_newtons_bowl_is_a_quadratic_loss_itself():
    run = ran(("(x - 1)^2 + 3(y - x)^2 + 2", {"x": -2, "y": 4}), name="newton")
    bowl = fitted_bowl(run, (0, 1))
    assert (*bowl.bottom, bowl.lowest, bowl.flipped) == pytest.approx((1, 1, 2, False))
    ring = bowl.ring()
    assert [run.problem.loss(tuple(place)) for place in ring] == pytest.approx([run.loss] * 97)
    assert bowl.height(np.array([5.0, 7.0])) == pytest.approx(30)
    assert fitted_bowl(run, (0,)).height(np.array([5.0])) == pytest.approx(18)  # with y at x


def test_at_a_saddle_the_bowl_is_turned_up():
    run = ran(("x^2 - y^2", {"x": 1, "y": 1}), name="newton")
    bowl = fitted_bowl(run, (0, 1))
    assert (*bowl.bottom, bowl.flipped) == pytest.approx((0, 2, True))


@pytest.mark.parametrize("name", ["newton", "line-search"])
def test_the_update_act_shows_the_trial_that_is_taken(name):
    playground = played((ROSENBROCK[0], {"x": 0, "y": 0}), f"optimizer {name}")
    sheet = present_walk(playground)[len(present_walk(playground)) - 1].sheet
    (taken,) = [k for k, word in enumerate(sheet.header) if word.startswith("✓")]
    playground.run.step()
    assert "✗" in sheet.header[taken - 1]
    assert sheet.rows[0][taken] == playground.run.loss <= sheet.rows[1][taken]
    assert tuple(row[taken] for row in sheet.rows[2:]) == playground.run.state.weights
