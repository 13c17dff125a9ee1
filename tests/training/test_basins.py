"""Every start of a map of basins ends where a run of its own does."""

import numpy as np
import pytest

from backprop_tui.data.spec import Data
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.format import Scenario
from backprop_tui.training.basins import DIVERGED, ELSEWHERE, MOVING, basins
from backprop_tui.training.landscape import Window, centers
from backprop_tui.training.optimizers import Settings
from backprop_tui.training.run import Run
from backprop_tui.training.swarm import STEPS, descend
from tests.training import making

pytestmark = pytest.mark.filterwarnings("error")

HIMMELBLAU = "(x^2 + y - 11)^2 + (x + y^2 - 7)^2"
MINIMA = [(-3.779310, -3.283186), (-2.805118, 3.131312), (3, 2), (3.584428, -1.848126)]
WINDOW = Window((-5, 5), (-5, 5))


def finished(work):
    try:
        while True:
            next(work)
    except StopIteration as done:
        return done.value


def mapped(text, settings, window=WINDOW, across=64):
    problem = making.formula(text, {"x": 0.0, "y": 0.0})
    for found, last in basins(problem, settings, problem.start, (0, 1), window):
        if found and (last or len(found.labels) >= across):
            break
    return problem, found


@pytest.mark.parametrize(
    "settings",
    [
        Settings(lr=0.05),
        Settings("nesterov", 0.02, weight_decay=0.1),
        Settings("adam", 0.01, clip=0.5, schedule="warmup"),
        Settings("rule", 0.01, rule="m = 0.5*m + g/t; w = w - lr*m"),
        Settings("rule", 0.001, rule="w = w - lr*g/norm(g)"),
    ],
    ids=lambda settings: settings.rule or settings.name,
)
@pytest.mark.parametrize("batch", [None, 2])
def test_starts_that_descend_together_end_as_they_do_alone(settings, batch):
    data = Data(columns={"t": [0.5, 1, 2, -1], "u": [1, 0, 2, 1]}, batch=batch)
    loss = "(tanh(a*t + b)*c - u)^2 + (a^2 if a > 0 else -a)/9"
    problem = Playground(Scenario(loss=loss, data=data)).problem
    starts = np.random.default_rng(0).normal(size=(3, 2))
    ends = finished(descend(problem, settings, starts, np.full((3, 1), -1.0)))
    for start, end in zip(starts.T, ends.weights.T, strict=True):
        run = Run(problem, settings, start).fork()
        run.advance(STEPS)
        np.testing.assert_allclose(end, run.state.weights, atol=1e-7)


@pytest.mark.parametrize(
    ("settings", "across"),
    [(Settings(lr=0.01), 256), (Settings("momentum", 0.01), 64), (Settings("newton"), 8)],
)
def test_the_map_names_the_four_minima_and_each_start_has_its_own(settings, across):
    problem, found = mapped(HIMMELBLAU, settings, across=across)
    np.testing.assert_allclose([end.place for end in found.ends], MINIMA, atol=1e-3)
    assert not any(end.spread for end in found.ends)
    places = centers(WINDOW.x, across)
    for row, column in np.random.default_rng(0).integers(across, size=(25, 2)):
        run = Run(problem, settings, (places[column], places[-1 - row]))
        run.advance(STEPS, settle=True)
        label = found.labels[row, column]
        assert (label == DIVERGED) == bool(run.failure)
        assert run.failure or run.state.weights == pytest.approx(MINIMA[label], abs=1e-3)


@pytest.mark.parametrize(
    ("text", "rate", "label"),
    [("x^2 + y^2", 1.5, DIVERGED), ("x^2 + y^2", 1.0, MOVING), ("x + y", 0.01, MOVING)],
)
def test_a_run_that_does_not_end_is_given_no_end(text, rate, label):
    _, found = mapped(text, Settings(lr=rate))
    assert not found.ends
    assert (found.labels == label).all()


@pytest.mark.parametrize("text", ["(x - 2y)^2", "0*x*y"])
def test_level_ground_is_one_end_and_not_called_a_point(text):
    (end,) = mapped(text, Settings(lr=0.05))[1].ends
    assert end.spread
    assert end.share == 1


def test_starts_that_each_stop_alone_make_no_ends():
    _, found = mapped("0*x*y", Settings("line-search"))
    assert not found.ends
    assert (found.labels == ELSEWHERE).all()
