import math
import random

import numpy as np
import pytest

from backprop_tui.training.batches import Batches
from backprop_tui.training.optimizers import OPTIMIZERS, Settings
from tests.training.making import BOWL, ROSENBROCK, Opaque, formula, line, ran

PROBLEMS = {
    "floats": lambda: formula(*ROSENBROCK),
    "batches": lambda: line(batch=3),
    "array": lambda: Opaque(noise=0.1),
}


def bits(run):
    state = run.state
    parts = [state.weights, state.gradient, [state.loss, state.steepest], *run.memory]
    return state.step, run.settings, np.concatenate(parts).tobytes()


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_stepping_back_and_replaying_is_exact(name, problem):
    other = "momentum" if name == "adam" else "adam"
    changes = {
        40: Settings(name, 2e-4),
        41: Settings(name, 1e-4, schedule="cosine", period=400),
        90: Settings(other, 1e-4),
        150: Settings(name, 3e-4, clip=1.0, weight_decay=0.1),
    }
    run, seen = ran(PROBLEMS[problem](), name=name, lr=1e-4), []
    for step in range(260):
        if step in changes:
            run.change(changes[step])
        seen.append(bits(run))
        run.step()
    for step in range(259, -1, -1):
        run.back()
        assert bits(run) == seen[step]
    for step in random.Random(0).sample(range(260), 6):
        run.seek(step)
        assert bits(run) == seen[step]


def test_a_long_run_stays_small_keeps_its_peaks_and_can_go_far_back():
    run, losses = ran(line(batch=1), lr=0.2), []
    for _ in range(12_000):
        losses.append(run.step())
        if run.state.step == 777:
            early = bits(run)
    history = run.history
    assert len(history.steps) == len(history.places) <= 1536
    assert len(history.measures) <= 400
    assert sum(map(len, history._shelves)) < 400
    assert {max(losses), min(losses), max(losses[5000:9000])} <= set(history.losses)
    assert history.steps[0] == 0
    assert history.losses[-100:] == losses[-100:]
    run.seek(777)
    assert bits(run) == early
    assert history.steps == sorted(set(history.steps))
    assert history.steps[-1] == 777


def test_the_latest_states_are_consecutive():
    run = ran(BOWL, 5000, lr=0.001)
    assert [state.step for state in run.history.latest(4)] == [4997, 4998, 4999, 5000]
    for step in (4000, 1025, 1024, 2, 0):
        run.seek(step)
        steps = [state.step for state in run.history.latest(12)]
        assert steps == list(range(steps[0], step + 1))


def test_a_new_rate_keeps_the_memory_and_a_new_optimizer_does_not():
    run = ran(("x", {"x": 0}), 2, name="momentum", lr=1.0)
    run.change(Settings("momentum", 0.5))
    assert run.step() == pytest.approx(-2.9 - 0.5 * 2.71)
    run.change(Settings("nesterov", 1.0))
    assert run.step() == pytest.approx(-2.9 - 0.5 * 2.71 - 1.9)


def test_a_change_after_stepping_back_replaces_the_future():
    run = ran(("x", {"x": 0}), 3, lr=1.0)
    run.change(Settings(lr=100.0))
    run.seek(1)
    run.change(Settings(lr=2.0))
    run.seek(5)
    assert run.loss == -9


@pytest.mark.parametrize("loss", ["x^2", "log(x)", "exp(exp(x^2))"])
def test_divergence_keeps_the_last_finite_state_and_can_be_undone(loss):
    run = ran((loss, {"x": 1.0}), 1000, lr=3.0)
    assert run.status == "diverged"
    assert math.isfinite(run.loss)
    run.seek(0)
    assert run.status == "running"


def test_a_fork_leaves_its_run_alone():
    run = ran(line(batch=4), 9, name="adam", lr=0.1)
    before = bits(run)
    run.fork(Settings(lr=0.3)).advance(20)
    assert bits(run) == before
    assert run.history.steps == list(range(10))


def test_each_pass_of_batches_uses_every_row_once():
    batches = Batches(12, 4, seed=1)
    passes = [np.concatenate([batches.at(3 * k + j) for j in range(3)]).tolist() for k in (0, 1)]
    assert sorted(passes[0]) == sorted(passes[1]) == list(range(12))
    assert passes[0] != passes[1]
    assert Batches(12, 4, seed=2).at(0).tolist() != passes[0][:4]


def test_rows_average_across_chunks():
    problem = line(rows=40_000)
    x, y = problem.columns["x"], problem.columns["y"]
    loss, gradient = problem.gradient(problem.start, None)
    assert loss == pytest.approx(np.mean((x + y) ** 2))
    assert gradient == pytest.approx((np.mean(-2 * (x + y) * x), np.mean(-2 * (x + y))))
