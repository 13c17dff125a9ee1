"""The lecturer's commands, in a room with no processes: refusals, and what seats are told."""

import json
import re
from contextlib import closing

import pytest

from backprop_tui.cli.copying import copy_out
from backprop_tui.course.lesson import read_course
from backprop_tui.errors import InputError
from backprop_tui.workshop.catalog import read_catalog
from backprop_tui.workshop.lecturer.commands import obey
from backprop_tui.workshop.messages import Answer, Report, Situation, Vote, pack
from backprop_tui.workshop.server.recording import record
from backprop_tui.workshop.server.results import marks, spreads
from backprop_tui.workshop.server.state_folder import StateFolder
from tests.workshop.course import LESSON, TEST, write_course
from tests.workshop.test_lecturer import seated


@pytest.fixture
def room(tmp_path):
    (write_course(tmp_path / "course") / "2-quiz.toml").write_text(TEST)
    with closing(StateFolder(tmp_path / "state")) as state:
        room = seated(state, ada=Report(), bob=Report())
        room.catalog = read_catalog(tmp_path / "course")
        yield room


def told(room, name):
    return [each for each in room.seats[name].heard if isinstance(each, Situation)][-1]


async def test_refusals_change_nothing(room):
    for line, words in {
        "sned trips": "Did you mean send",
        "send": "Write it as: send NAME [PAGE] [to LEARNER]",
        "send trips to eve": "Nobody here is called eve",
        "tell ada": "Write it as: tell NAME TEXT",
        "say " + "x" * 301: "1 to 300 characters",
        "withdraw 7": "No such message",
        "reveal": "No question is open",
        "ask Which? | a": "Give a second option",
        "ask Which? | *a | *b": "only one option",
        "ask Which? | a | a": "are the same",
        "ask Which? | a | ": "each of 1 to 60",
        "challenge bowl 0": "1 to 10,000 steps",
        "challenge bowl many": "Write it as",
        "challenge bolw 20": "Did you mean bowl",
        "end test": "No test is open",
        "rename ada bob": "merge them",
        "rename ada ../x": "cannot be a name",
        "merge ada ADA": "two different seats",
        "class nowhere.csv": "nowhere.csv",
    }.items():
        with pytest.raises(InputError, match=re.escape(words)):
            await obey(room, line)
    register = room.register
    assert not (register.messages or register.polls or register.challenges or register.destination)
    assert [learner.code for learner in register.learners.values()] == ["ada-code", "bob-code"]


async def test_a_seat_is_sent_no_hidden_answer_and_a_late_vote_is_dropped(room):
    await obey(room, "ask The slope? | *4321")
    record(room.register, room.learner("bob"), Vote(1, 0, "1/8"))
    room.changed()
    assert b"0.125" not in pack(told(room, "ada"))
    await obey(room, "reveal")
    record(room.register, room.learner("ada"), Vote(1, 0, "0.125"))
    room.changed()
    assert [(each.text, each.counts) for each in told(room, "ada").poll.tallies] == [
        ("0.125", (1,))
    ]
    assert b"4321" not in pack(told(room, "ada"))
    await obey(room, "reveal")
    assert [each.correct for each in told(room, "ada").poll.tallies] == [True, False]


async def test_the_server_holds_a_test_to_its_takers_tries_and_end(room):
    def points(name, question, *rights):
        learner = room.learner(name)
        for right in rights:
            record(room.register, learner, Answer("quiz", question, "x", right))
        return sum(mark.points or 0 for mark in marks(learner, room.register.lessons))

    await obey(room, "send quiz to ada")
    assert (told(room, "ada").open_tests, told(room, "bob").open_tests) == (("quiz",), ())
    assert points("bob", "A slope", True) == 0
    assert points("ada", "A sign", False, True) == 0
    assert points("ada", "A slope", False, True, False) == 3
    await obey(room, "end test")
    assert points("ada", "A gradient", True) == 3
    assert [each.question for each in spreads(room.register)] == ["A slope", "A sign"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (LESSON.replace("title", "tries = 2\ntitle", 1), "Add test = true"),
        (LESSON + "points = 2\n", "nothing on this page is graded"),
        (
            TEST.replace("goal = [", "tries = 3\ngoal = ["),
            "only a test limits them, on a page with",
        ),
        (TEST.replace('model = "SECRET model"', "predict = true"), "a test cannot have it"),
    ],
    ids=range(4),
)
def test_keys_that_would_have_no_effect(tmp_path, text, words):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(InputError, match=words):
        read_course(tmp_path)


def test_lessons_are_copied_out_and_no_edit_is_replaced(tmp_path, capsys):
    (tmp_path / "90-slopes.toml").write_text(LESSON)
    copy_out(tmp_path, [], as_json=True)
    assert json.loads(capsys.readouterr().out)["kept"] == [str(tmp_path / "90-slopes.toml")]
    *copies, own, example = read_course(tmp_path)
    assert example.test
    assert own.title == "Trips"
    assert [x.pages for x in copies] == [x.pages for x in read_course() if x.name != "slopes"]
