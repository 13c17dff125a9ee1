"""A run that comes back is the run that was left, number for number."""

import numpy as np
import pytest

from backprop_tui.playground.commands import perform
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.library import load
from backprop_tui.workshop.locker import Locker, work_of


def played(name, *commands):
    playground = Playground(load(name))
    for command in commands:
        perform(playground, command)
    return playground


def same(first, second):
    a, b = first.run.state, second.run.state
    return (a.step, a.loss, first.run.legs) == (b.step, b.loss, second.run.legs) and np.array_equal(
        a.weights, b.weights
    )


@pytest.mark.parametrize("name", ["rosenbrock", "minibatch", "moons", "embeddings"])
@pytest.mark.parametrize(
    ("since", "replays"),
    [([], False), (["step 7"], True), (["back 100", "lr 0.0002", "step 110"], True)],
)
def test_a_checkpoint_saves_the_steps_that_it_still_holds_for(tmp_path, name, since, replays):
    locker, heard = Locker(tmp_path), []
    left = played(name, "lr 0.0001", "step 40", "optimizer adam", "step 40", "lr 0.001", "step 90")
    locker.write_checkpoint(left)
    for command in since:
        perform(left, command)
    back = locker.reopen(work_of(left), heard.append)
    assert bool(heard) == replays
    for command in ("step 0", "step 5", "back 30", "back 120"):
        perform(left, command)
        perform(back, command)
        assert same(left, back)


def test_a_damaged_checkpoint_only_costs_time(tmp_path):
    locker, left = Locker(tmp_path), played("rosenbrock", "step 300")
    locker.write_checkpoint(left)
    (path,) = tmp_path.glob("runs/*")
    whole = path.read_bytes()
    locker.write_checkpoint(played("bowl", "step 150"))
    (other,) = set(tmp_path.glob("runs/*")) - {path}
    for damage in (b"", whole[:-9], other.read_bytes()):
        path.write_bytes(damage)
        heard = []
        assert same(left, locker.reopen(work_of(left), heard.append))
        assert heard[-1] == 1


def test_a_race_a_walk_and_a_divergence_come_back(tmp_path):
    left = played("line", "race momentum", "step 9", "row 3", "mode forward", "next 9")
    back = Locker(tmp_path).reopen(work_of(left), lambda share: None)
    assert back.step.headline == left.step.headline
    assert back.experiment.rivals[0].run.state == left.experiment.rivals[0].run.state
    for rate in ("5", "1e300"):
        left = played("bowl", f"lr {rate}", "step 99")
        back = Locker(tmp_path).reopen(work_of(left), lambda share: None)
        assert back.run.status == "diverged"
        assert same(left, back)
