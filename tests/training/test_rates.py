import math

import numpy as np
import pytest

from backprop_tui.training.curvature import curvature
from backprop_tui.training.marks import rate_marks
from backprop_tui.training.optimizers import Settings
from backprop_tui.training.rates import ghost, sweep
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
        (line(batch=1), {}, "batch"),
        (("-x^2", {"x": 1}), {}, "hilltop"),
        (("3*x", {"x": 1}), {}, "no curvature"),
        (("sqrt(x)", {"x": 0}), {}, "not finite"),
        (("3", {}), {}, "no parameter"),
        (BOWL, {"name": "rmsprop"}, "adapts"),
        (Opaque(work=10**7), {}, "too large"),
    ],
)
def test_marks_without_meaning_say_why(problem, settings, word):
    stable, best, why = rate_marks(ran(problem, **settings))
    assert (stable, best) == (None, None)
    assert word in why
    assert len(why) <= 35


def test_a_trough_has_a_stable_rate_but_no_best():
    assert rate_marks(ran(("(x + y)^2", {"x": 1, "y": 1})))[:2] == (pytest.approx(0.5), None)


def test_the_stable_rate_reads_every_row():
    x = np.ones(50_000)
    x[43_210] = 3000
    problem = formula("(w*x - 1)^2", {"w": 0.0}, {"x": x})
    assert rate_marks(ran(problem)).stable == pytest.approx(1 / np.mean(x**2))


def test_a_stable_rate_shows_wherever_some_direction_curves_upward():
    assert rate_marks(ran(("x^2 - y^2", {"x": 1, "y": 1})))[:2] == (1, None)
    run = ran(ROSENBROCK, lr=0.001)
    for _ in range(30):
        run.advance(100)
        onward = run.fork(Settings(lr=0.9 * rate_marks(run).stable))
        onward.advance(300)
        assert onward.loss < run.loss


@pytest.mark.parametrize("loss", ["sqrt(1 + x^2)", "softplus(x) + softplus(-x)", "x^4 + x^2"])
@pytest.mark.parametrize("x", [0.3, 4.0, 10.0])
def test_the_marks_reach_the_bottom_where_the_curvature_changes(loss, x):
    stable, best, _ = rate_marks(ran((loss, {"x": x})))
    for rate in (0.9 * stable, best or stable / 2):
        assert abs(ran((loss, {"x": x}), 5000, lr=rate).state.weights[0]) < 1e-3


def test_a_best_rate_that_would_only_bounce_is_not_marked():
    stable, best, why = rate_marks(ran(("x^2 + 1e-5*y^2", {"x": 1, "y": 1})))
    assert (stable, best) == (1, None)
    assert "narrow" in why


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
    assert ghost(ran(Opaque(work=10**7)), 5) == []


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
