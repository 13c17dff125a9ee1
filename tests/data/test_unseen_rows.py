"""What is called held out takes no part in training, nor in choosing where that stops."""

import numpy as np
import pytest

from backprop_tui.playground.experiment import Experiment
from backprop_tui.scenario.build import build
from backprop_tui.scenario.files import from_tables
from backprop_tui.scenario.sequences.build import sentences_of
from backprop_tui.scenario.sequences.spec import Sequence
from backprop_tui.training.run import Run


def on_noise(rows, **data):
    x, t = np.random.default_rng(0).normal(size=(2, rows)).tolist()
    return from_tables({"data": {"columns": {"x": x, "t": t}, "target": "t", **data}})


def stopped(built):
    run = Run(built.problem, built.scenario.optimizer)
    while not run.stop_early(200):
        run.step()
    return run


def test_the_rows_that_are_scored_do_not_choose_the_step():
    plain, scored, choosing = (build(on_noise(120)) for _ in range(3))
    assert [len(part["y"]) for part in plain.problem.parts.values()] == [90, 15, 15]
    late = Run(plain.problem, plain.scenario.optimizer)
    late.advance(160)
    trained = plain.problem.trained(late.state.weights)
    for built, part in ((scored, "test"), (choosing, "validation")):
        rows = built.problem.parts[part]
        (rows["y"][:],) = plain.problem.answers(trained, rows, "output")
    assert stopped(scored).state.step == stopped(plain).state.step != 160
    assert stopped(choosing).state.step == 160


def test_validation_takes_its_rows_from_the_held_out_ones_and_only_where_they_are_few():
    new, old = (Experiment(on_noise(120, rules=rules)).run for rules in (4, 2))
    new.advance(20), old.advance(20)
    assert np.array_equal(new.state.weights, old.state.weights)
    halves = new.metrics["validation_loss"], new.metrics["test_loss"]
    assert np.mean(halves) == pytest.approx(old.metrics["test_loss"])
    assert list(build(on_noise(2000)).problem.parts) == ["train", "test"]


@pytest.mark.parametrize("gap", range(1, 11))
def test_held_out_sentences_are_not_trained_on_or_a_notice_says_so(gap):
    training, held_out = sentences_of(Sequence(gap=gap), 0)
    seen, own = ({part.one(k) for k in range(len(part.words))} for part in (training, held_out))
    notices = build(from_tables({"sequence": {"gap": gap}})).notices
    assert bool(seen & own) == bool(notices) == (gap < 5)
    assert held_out.verbs.mean() == 0.5 and held_out.lengths[-1] == gap


def test_a_table_is_encoded_again_only_when_its_rows_would_differ(tmp_path):
    def dataset(hidden=4, seed=0, **data):
        data |= {"file": str(tmp_path / "t.csv"), "target": "y"}
        tables = {"seed": seed, "model": {"hidden": [hidden]}, "data": data}
        return build(from_tables(tables)).problem.dataset

    rows = [f"{k % 7},{k}.5\n" for k in range(40)]
    (tmp_path / "t.csv").write_text("".join(["x,y\n", *rows]))
    assert dataset() is dataset(hidden=5, batch=4)
    assert not np.array_equal(dataset().train.y, dataset(seed=1).train.y)
    assert [len(dataset(held_out=share).train) for share in (0.25, 0.5)] == [30, 20]
    (tmp_path / "t.csv").write_text("".join(["x,y\n", *rows[:20]]))
    assert len(dataset(held_out=0.5).train) == 10
