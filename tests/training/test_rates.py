import math

import numpy as np
import pytest

from backprop_tui.training.curvature import curvature
from backprop_tui.training.rates import ghost, rate_marks, sweep
from tests.training.making import BOWL, ROSENBROCK, Opaque, formula, line, ran


def test_curvature_is_the_hessians_extremes():
    problem = formula(*ROSENBROCK)
    least, greatest = np.linalg.eigvalsh([[1330, 480], [480, 200]])
    assert curvature(problem, problem.start)[:2] == pytest.approx((least, greatest))


def test_curvature_of_many_parameters():
    bends = [-3.0, *np.linspace(1, 2, 78), 9.0]
    loss = " + ".join(f"{bend / 2}*w{k}^2" for k, bend in enumerate(bends))
    problem = formula(loss, {f"w{k}": 1.0 for k in range(80)})
    assert curvature(problem, problem.start)[:2] == pytest.approx((-3, 9))


def test_the_marks_on_the_bowl():
    assert rate_marks(ran(BOWL)) == (pytest.approx(2), pytest.approx(1.5625), "")


@pytest.mark.parametrize("decay", [None, 0.5])
@pytest.mark.parametrize(
    ("name", "momentum"),
    [("sgd", None), ("momentum", 0.9), ("momentum", 0.2), ("nesterov", 0.9), ("nesterov", 0.3)],
)
def test_the_marks_hold_in_simulation(name, momentum, decay):
    problem = formula("2*x^2 + x*y + 0.2*y^2", {"x": 1.0, "y": 1.0})
    settings = {"name": name, "momentum": momentum, "weight_decay": decay}
    stable, best, _ = rate_marks(ran(problem, **settings))

    def shrinkage(rate):
        """What one step leaves of the distance to the bottom, in the long run."""
        run = ran(problem, 400, lr=rate, **settings)
        far = max(math.hypot(*place) for place in run.history.places[-30:])
        return math.inf if run.failure else far ** (1 / 400)

    assert shrinkage(0.98 * stable) < 1 < shrinkage(1.02 * stable)
    assert shrinkage(best) <= min(shrinkage(stable * k / 12) for k in range(1, 12)) + 0.005


@pytest.mark.parametrize(
    ("problem", "settings", "word"),
    [
        (("x^2 - y^2", {"x": 1, "y": 1}), {}, "saddle"),
        (("-x^2", {"x": 1}), {}, "hilltop"),
        (("3*x", {"x": 1}), {}, "not curve"),
        (("sqrt(x)", {"x": 0}), {}, "not finite"),
        (("3", {}), {}, "no parameter"),
        (BOWL, {"name": "rmsprop"}, "adapts"),
        (Opaque(), {}, "formulas"),
    ],
)
def test_marks_without_meaning_say_why(problem, settings, word):
    stable, best, why = rate_marks(ran(problem, **settings))
    assert (stable, best) == (None, None)
    assert word in why
    assert len(why) <= 35


def test_a_trough_has_a_stable_rate_but_no_best():
    assert rate_marks(ran(("(x + y)^2", {"x": 1, "y": 1})))[:2] == (pytest.approx(0.5), None)


def test_marks_from_a_sample_say_so():
    stable, _, why = rate_marks(ran(line(rows=100_000)))
    assert stable == pytest.approx(1, rel=0.2)
    assert "estimated" in why


@pytest.mark.parametrize("problem", [formula(*BOWL), line(batch=4)])
def test_the_ghost_is_the_future(problem):
    run = ran(problem, 3, name="adam", lr=0.1, schedule="warmup", period=6)
    places = ghost(run, 8)
    assert run.state.step == 3
    run.advance(8)
    assert places == run.history.places[4:]


def test_the_ghost_stops_at_nan_and_is_short_when_heavy():
    assert ghost(ran(("log(x)", {"x": 1.0}), lr=0.5), 20) == [(0.5,)]
    assert 0 < len(ghost(ran(line(rows=100_000)), 1000)) < 100
    assert ghost(ran(Opaque()), 5) == []


def test_the_sweep_matches_the_closed_form():
    rates, losses, steps, _ = sweep(ran(BOWL, 7, lr=0.9), 30)
    assert steps == 30
    assert rates[0] < 0.01 and rates[-1] > 4
    assert np.diff(np.log(rates)) == pytest.approx(math.log(rates[1] / rates[0]))
    for rate, loss in zip(rates, losses, strict=True):
        true = 6.845 * (1 - rate) ** 60 + 1.26 * (1 - 0.28 * rate) ** 60
        assert loss == pytest.approx(true if true < 8.105e6 else math.nan, nan_ok=True)


def test_the_sweep_includes_the_present_rate_and_bounds_its_work():
    rates, _, steps, sampled = sweep(ran(line(rows=50_000), lr=1e-9), 10**9)
    assert sampled
    assert rates[0] <= 1.001e-9
    assert 10 <= steps < 10_000


def test_any_problem_can_be_swept():
    rates, losses, *_ = sweep(ran(Opaque(), lr=0.1), 20)
    assert 1 < rates[np.nanargmin(losses)] < 2
    assert math.isnan(losses[-1])
