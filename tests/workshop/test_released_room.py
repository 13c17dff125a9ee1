"""A workshop's state, as the first release wrote it, opens whole."""

import json
import shutil

import msgspec
import pytest

from backprop_tui.course.lesson import BUILT_IN
from backprop_tui.workshop.server.register import StateFolder
from backprop_tui.workshop.server.results import codes_csv, results_csv
from tests.course.test_released_progress import RELEASED, holds
from tests.workshop.test_guest_app import seated


def test_the_register_and_the_tables_made_from_it(tmp_path):
    state = StateFolder(shutil.copytree(RELEASED / "workshop", tmp_path / "state"))
    register, warning = state.load()
    state.close()
    assert not warning

    def unnumbered(path):
        return path.read_bytes().replace(b'"p.1 Feel the ground"', b'"Feel the ground"')

    stored = json.loads(unnumbered(state.register)) | {"format": 2}
    for learner in stored["learners"].values():
        del learner["key"]  # it opens no seat
    assert holds(json.loads(msgspec.json.encode(register)), stored)
    learners = register.learners.values()
    for made, path in ((results_csv, state.results), (codes_csv, state.codes)):
        assert made(learners).splitlines() == unnumbered(path).splitlines()
    assert all((state.seat(learner.name) / "place.json").exists() for learner in learners)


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
