"""A workshop's state, as the first release wrote it, opens whole."""

import csv
import io
import json
import shutil

import msgspec
import pytest

from backprop_tui.course.lesson import BUILT_IN
from backprop_tui.workshop.server.state_folder import StateFolder
from backprop_tui.workshop.server.tables import codes_csv, results_csv
from tests.course.test_released_progress import RELEASED, holds
from tests.workshop.test_guest_app import seated


def table(data):
    """The first release put a page's number before its title, and a ' before a negative number."""
    text = data.decode("utf-8-sig").replace('"p.1 Feel', '"Feel').replace("'-3", "-3")
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.parametrize("folder", ["workshop", "workshop-2"])
def test_the_register_and_the_tables_made_from_it(tmp_path, folder):
    state = StateFolder(shutil.copytree(RELEASED / folder, tmp_path / "state"))
    register, warning = state.load()
    state.close()
    assert not warning
    stored = json.loads(state.register.read_bytes().replace(b'"p.1 Feel', b'"Feel')) | {"format": 3}
    for learner in stored["learners"].values():
        learner.pop("key", None)  # it opens no seat
        for response in learner["responses"]:  # no verdict is now written by leaving it out
            for answer in (response["first"], response["last"]):
                if answer["correct"] is None:
                    del answer["correct"]
    assert holds(json.loads(msgspec.json.encode(register)), stored)
    assert table(codes_csv(register)) == table(state.codes.read_bytes())
    results = table(results_csv(register))
    for row in table(state.results.read_bytes()):
        assert any({x for x in row.items() if x[1]} <= new.items() for new in results)
    assert all((state.seat(name) / "place.json").exists() for name in register.learners)


@pytest.mark.parametrize(
    ("name", "seat"), [("one", "7692c3ad3540bb803c02"), ("two", "3fc4ccfe745870e2c0d9")]
)
async def test_a_learner_is_where_they_were_left_on_each_return(tmp_path, name, seat):
    shutil.copytree(RELEASED / "workshop/seats" / seat, tmp_path / "state/seats/ada")
    shutil.copytree(BUILT_IN, tmp_path / "course")
    learner = json.loads((RELEASED / "workshop/room.json").read_bytes())["learners"][name]
    left = learner["report"]
    for _ in range(2):
        async with seated(tmp_path, learner["code"]) as app:
            tutor, playground = app.study.tutor, app.playground
            page = (tutor.lesson.name, tutor.index + 1) if tutor else ("", 0)
            assert page == (left["lesson"], left["page"])
            assert playground.scenario.title == left["scenario"]
            assert playground.run.state.step == left["step"]
            assert playground.run.loss == pytest.approx(left["loss"], rel=1e-9)
            assert not app.aside
            assert any("Your seat code is" in message for message in app.messages)
