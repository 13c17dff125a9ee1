"""Networks as problems: exact replay, frozen layers, honest metrics, defaults and limits."""

from typing import get_args

import numpy as np
import pytest

from backprop_tui.data.dataset import split
from backprop_tui.data.spec import Data, Kind
from backprop_tui.errors import InputError
from backprop_tui.explain.layers.survey import Survey
from backprop_tui.scenario.build import build
from backprop_tui.scenario.format import Scenario
from backprop_tui.scenario.networks.spec import Model, Pretraining
from backprop_tui.training.optimizers import Settings
from backprop_tui.training.projection import main_directions, path_of, plane_through
from backprop_tui.training.run import Run


def run_of(kind="moons", data=None, seed=0, **model):
    spec = Data(kind=kind, **(data or {}))
    built = build(Scenario(seed=seed, data=spec, model=Model(**model), optimizer=Settings("adam")))
    return Run(built.problem, built.scenario.optimizer)


def arrays(run):
    return run.problem.fixed | run.problem.point(run.state.weights)


def test_stepping_back_is_exact_with_dropout_and_mini_batches():
    run, seen = run_of(dropout=0.3, normalization="batch"), []
    for _ in range(150):
        seen.append((run.state.loss, run.state.weights.copy()))
        run.step()
    for step in (149, 148, 97, 33, 120, 1, 0, 77):
        run.seek(step)
        assert run.state.loss == seen[step][0]
        assert np.array_equal(run.state.weights, seen[step][1])


def test_dropout_differs_by_step_and_keeps_the_mean():
    problem = run_of(hidden=(500,), dropout=0.3).problem
    first, second = problem.masks_at(1)[0], problem.masks_at(2)[0]
    assert not np.array_equal(first, second)
    assert (np.mean(first == 0), first.mean()) == pytest.approx((0.3, 1), abs=0.02)


def test_metrics_are_those_of_a_network_written_by_hand():
    run = run_of("blobs", hidden=(5,), normalization="batch", dropout=0.5, l1=0.1)
    run.advance(20)
    a, data = arrays(run), run.problem.dataset
    sums = data.train.x @ a["W1"] + a["b1"]
    for name, rows in (("train", data.train), ("test", data.test)):
        z = (rows.x @ a["W1"] + a["b1"] - sums.mean(0)) / np.sqrt(sums.var(0) + 1e-5)
        scores = np.tanh(z * a["gain1"] + a["shift1"]) @ a["W2"] + a["b2"]
        chances = np.exp(scores) / np.exp(scores).sum(1, keepdims=True)
        assert run.metrics[f"{name}_loss"] == pytest.approx(-np.log(chances[rows.y == 1]).mean())
        assert run.metrics[f"{name}_accuracy"] == np.mean(scores.argmax(1) == rows.y.argmax(1))


def test_the_whole_gradient_is_the_same_in_parts(monkeypatch):
    whole = run_of(data={"batch": 0}, l1=0.01).state
    monkeypatch.setattr("backprop_tui.training.rows._MOST_NUMBERS_AT_ONCE", 900)
    loss, gradient = run_of(l1=0.01).problem.gradient(whole.weights, None)
    assert loss == pytest.approx(whole.loss)
    np.testing.assert_allclose(gradient, whole.gradient, atol=1e-14)


def test_frozen_layers_come_from_the_earlier_task_and_stay():
    earlier = Pretraining("shapes", size=200, steps=20)
    run = run_of("worn", hidden=(6, 4), frozen=2, pretrained=earlier)
    before = arrays(run)
    run.advance(10)
    after = arrays(run)
    assert len(run.state.weights) == 5
    assert [name for name in before if (before[name] != after[name]).any()] == ["W3", "b3"]
    assert (before["W1"] != run_of("worn", hidden=(6, 4), frozen=2).problem.fixed["W1"]).all()


def test_early_stopping_restores_the_best_weights():
    run = run_of(data={"noise": 0.5, "held_out": 0.9}, hidden=(32, 32), activation="relu")
    twin = run.fork()
    run.change(Settings("adam", 0.01, patience=200))
    assert run.advance(5000)
    losses = {}
    for step in range(0, run.state.step + 200, run.problem.measure_every):
        twin.seek(step)
        losses[step] = twin.metrics["test_loss"]
    assert run.state.step == min(losses, key=losses.get)
    assert run.metrics["test_loss"] == losses[run.state.step]


def test_early_stopping_keeps_the_patience_that_was_set_after_the_best_step():
    run = run_of(data={"noise": 0.5, "held_out": 0.9}, hidden=(32, 32), activation="relu")
    run.seek(500)
    run.change(Settings("adam", 0.01, patience=50))
    assert run.advance(100)
    assert run.state.step < 500 and run.settings.patience == 50


@pytest.mark.parametrize("kind", get_args(Kind))
def test_generated_sets_follow_their_seed_size_and_share(kind):
    spec = {"size": 60, "held_out": 0.2}
    first, other = (run_of(kind, spec, seed).problem.dataset for seed in (0, 1))
    assert (len(first.train), len(first.test)) == (48, 12)
    assert not np.array_equal(first.train.x, other.train.x)
    assert len(np.unique(np.vstack([first.train.x, first.test.x]), axis=0)) == 60


def test_features_are_named_as_they_are_computed():
    data = run_of(data={"features": ("sines", "product", "squares")}).problem.dataset
    a, b = data.train.places.T
    assert data.inputs == ("x1", "x2", "x1²", "x2²", "x1·x2", "sin 3x1", "sin 3x2")
    np.testing.assert_allclose(
        data.train.x.T, [a, b, a * a, b * b, a * b, np.sin(3 * a), np.sin(3 * b)]
    )
    np.testing.assert_array_equal(data.encode(data.test.places), data.test.x)


def test_a_split_loses_no_row_and_leaves_each_class_one_to_train():
    random = np.random.default_rng(0)
    for seed in range(50):
        groups, share = random.integers(0, 6, random.integers(4, 60)), random.uniform(0, 0.99)
        train, test = split(groups, share, seed)
        assert sorted([*train, *test]) == list(range(len(groups)))
        assert set(groups[train]) == set(groups)
        held = np.bincount(groups[test], minlength=6)
        assert (abs(held - share * np.bincount(groups, minlength=6)) <= 1).all()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"hidden": (2000, 2000)}, "limit of 2,000,000"),
        ({"hidden": (60_000,)}, "limit of 50,000"),
        ({"hidden": (2, 2), "repeat": 600}, "limit of 1,000"),
        ({"hidden": (20_000,), "data": {"batch": 0}}, "data.batch smaller"),
        ({"frozen": 3}, "at most 2"),
        ({"kind": "wave", "loss": "cross_entropy"}, "for classes"),
        ({"normalization": "batch", "data": {"batch": 1}}, "more than one row"),
        ({"pretrained": Pretraining("shapes")}, "64 inputs"),
        ({"kind": None}, "one of file"),
    ],
)
def test_refusals_name_the_fix(options, words):
    with pytest.raises(InputError, match=words):
        run_of(**options)


def test_a_process_with_little_memory_gets_a_lower_limit(monkeypatch):
    resource = pytest.importorskip("resource")
    monkeypatch.setattr(resource, "getrlimit", lambda kind: (150_000_000, 150_000_000))
    with pytest.raises(InputError, match="limit of 100,000"):
        run_of(hidden=(400, 400))


def test_a_survey_counts_planted_dead_units_and_twins():
    run = run_of(hidden=(5,), activation="relu")
    weights = run.state.weights.copy()
    named = run.problem.point(weights)
    named["b1"][[1, 3]] = -100
    named["W1"][:, 4] = named["W1"][:, 0]
    survey = Survey(run.problem, weights)
    assert np.flatnonzero(survey.dead(1)).tolist() == [1, 3]
    assert survey.distinct(1) == 4


@pytest.mark.parametrize("shape", [(6, 40), (40, 6)])
def test_main_directions_are_the_leading_singular_vectors(shape):
    points = np.random.default_rng(0).normal(size=shape)
    directions, share = main_directions(points)
    _, sizes, vectors = np.linalg.svd(points)
    np.testing.assert_allclose(abs(directions @ vectors[:2].T), np.eye(2), atol=1e-9)
    assert share == pytest.approx(np.sum(sizes[:2] ** 2) / np.sum(sizes**2))


@pytest.mark.parametrize("steps", [0, 1, 2])
def test_a_short_path_lies_in_its_plane(steps):
    run = run_of(data={"size": 100})
    run.advance(steps)
    plane = plane_through(run)
    np.testing.assert_allclose(plane.directions @ plane.directions.T, np.eye(2), atol=1e-9)
    xs, ys = plane.places(path_of(run))
    first = run.history.measures[0].metrics["train_loss"]
    assert run.problem.loss(plane.weights(xs[0], ys[0])) == pytest.approx(first)
