"""A run that comes back is the run that was left, number for number."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from backprop_tui.playground.commands import perform
from backprop_tui.playground.walking import present_step
from backprop_tui.waiting import waited_for
from backprop_tui.workshop.saved_work import FORMAT, Place, WorkFolder, work_of
from tests.playground.playing import played

RELEASED = Path(__file__).parent.parent / "cases/released/workshop"


def same(first, second):
    a, b = first.run.state, second.run.state
    return (a.step, a.loss, first.run.legs) == (b.step, b.loss, second.run.legs) and np.array_equal(
        a.weights, b.weights
    )


def come_back(folder, waiter=lambda share: None):
    work_folder = WorkFolder(folder)
    with waited_for(lambda share: share is None or not waiter(share)):
        return work_folder.reopen(work_folder.read()[0].own)


def stored(folder, playground):
    WorkFolder(folder).write(Place(FORMAT, work_of(playground)))
    return folder


@pytest.mark.parametrize("name", ["rosenbrock", "minibatch", "moons", "shapes", "embeddings"])
def test_a_run_comes_back_with_its_past(tmp_path, name):
    left = played(name, "lr 0.0001", "step 40", "optimizer adam", "step 40", "lr 0.001", "step 90")
    back = come_back(stored(tmp_path, left))
    for command in ("step 0", "step 5", "back 30", "back 120"):
        perform(left, command)
        perform(back, command)
        assert same(left, back)


@pytest.mark.parametrize(("name", "steps"), [("rosenbrock", 100_000), ("shapes", 1000)])
def test_a_long_run_comes_back_without_taking_most_steps_again(tmp_path, name, steps):
    left, heard = played(name, "lr 0.0001", f"step {steps}"), []
    assert same(left, come_back(stored(tmp_path, left), heard.append))
    assert len(heard) < steps / 3  # the last stretch is, to check the stored weights


def test_a_seat_keeps_one_file_of_weights_and_damage_to_it_only_costs_time(tmp_path):
    left = played("shapes", "step 20")
    stored(tmp_path, left)
    perform(left, "step 20")
    (path,) = stored(tmp_path, left).glob("runs/*")
    path.write_bytes(path.read_bytes()[:-9])
    heard = []
    assert same(left, come_back(tmp_path, heard.append))
    assert heard == sorted(heard) and heard[-1] > 0.9


def test_a_race_a_pin_a_walk_and_a_divergence_come_back(tmp_path):
    commands = "step 4", "pin", "race momentum", "step 9", "row 3", "mode forward", "next 9"
    back = come_back(stored(tmp_path, left := played("line", *commands)))
    assert present_step(back).headline == present_step(left).headline
    assert [(r.pinned, r.run.settings.label(), r.run.state) for r in back.experiment.rivals] == [
        (r.pinned, r.run.settings.label(), r.run.state) for r in left.experiment.rivals
    ]
    for rate in ("5", "1e300"):
        back = come_back(stored(tmp_path, left := played("bowl", f"lr {rate}", "step 99")))
        assert back.run.status == "diverged"
        assert same(left, back)


def test_a_race_of_format_1_comes_back(tmp_path):
    shutil.copytree(RELEASED / "seats/7692c3ad3540bb803c02", seat := tmp_path / "seat")
    text = (seat / "place.json").read_text("utf-8")
    racing = text.replace('"step":7', '"step":7,"racers":[{"name":"momentum","lr":0.1}]')
    (seat / "place.json").write_text(racing, "utf-8")
    (racer,) = come_back(seat).experiment.rivals
    assert racer.run.state == played("chain", "optimizer momentum", "step 7").run.state
