"""A course that is edited or exchanged under a room: no mark, number or try is lost."""

import csv
import io
from contextlib import closing

import pytest

from backprop_tui.errors import InputError
from backprop_tui.workshop.catalog import catalog, read_catalog
from backprop_tui.workshop.lecturer.commands import obey
from backprop_tui.workshop.lecturer.panes import draw_answers
from backprop_tui.workshop.limits import Limits
from backprop_tui.workshop.messages import Answer, GoToLesson, Report, Situation
from backprop_tui.workshop.server.recording import record
from backprop_tui.workshop.server.register import Learner
from backprop_tui.workshop.server.results import spreads
from backprop_tui.workshop.server.room import Room
from backprop_tui.workshop.server.state_folder import StateFolder
from backprop_tui.workshop.server.tables import gradebook_csv
from tests.workshop.course import TEST, write_course
from tests.workshop.guests import until
from tests.workshop.test_guest_app import seated

HEAD = 'format = 1\ntitle = "Quiz"\ntest = true\n'


def quiz(*pages):
    """Each page is a title, a task's words and its answer."""
    form = '[[page]]\ntitle = "{}"\nscenario = "bowl"\nask = "{}"\nanswer = {}\n'
    return HEAD + "".join(form.format(*page.split()) for page in pages)


@pytest.fixture
def taken(tmp_path):
    """A room in which ada has answered the first of two questions, and a way to edit them."""
    path = write_course(tmp_path / "course") / "quiz.toml"
    path.write_text(quiz("Q1 one 1", "Q2 two 2"))

    def edit(*pages):
        path.write_text(quiz(*pages))
        room.adopt(read_catalog(path.parent))
        return [page.key for page in room.catalog.lesson("quiz").pages]

    with closing(StateFolder(tmp_path / "state")) as state:
        room = Room(state, None, Limits(), read_catalog(path.parent))
        room.register.learners |= {name: Learner(name=name) for name in ("ada", "bob", "cy")}
        room.outline("quiz")
        room.register.open_tests["quiz"] = []
        record(room.register, room.learner("ada"), Answer("quiz", "Q1", "1", True))
        yield room, edit


def book(room, *columns):
    rows = csv.DictReader(io.StringIO(gradebook_csv(room.register).decode("utf-8-sig")))
    return [[row[column] for column in columns] for row in rows][:2]


@pytest.mark.parametrize(
    ("pages", "keys"),
    [
        (["First one 1", "Q2 two 2"], ["Q1", "Q2"]),
        (["First reworded 1", "Q2 two 2"], ["Q1", "Q2"]),
        (["Q2 two 2", "Last one 1"], ["Q2", "Q1"]),
        (["Q1 new 9", "Q2 one 1", "Q3 two 2"], ["Q1 (2)", "Q1", "Q2"]),
    ],
)
def test_a_page_is_known_under_a_new_title(taken, caplog, pages, keys):
    room, edit = taken
    assert edit(*pages) == keys
    assert book(room, "total", "out_of") == [["1", str(len(keys))], ["0", str(len(keys))]]
    assert spreads(room.register)[0].question == pages[keys.index("Q1")].split()[0]
    assert not caplog.text


def test_a_page_is_known_under_a_new_title_and_key(taken):
    _, edit = taken
    assert edit("First one 1.5", "Q2 two 2") == ["Q1", "Q2"]


def test_answers_that_lose_their_page_keep_their_marks(taken, caplog):
    room, edit = taken
    assert edit("Other else 7", "Q2 two 2") == ["Other", "Q2"]
    assert "quiz has lost “Q1”. The gradebook keeps its 1 answer." in caplog.text
    columns = ("total", "out_of", "quiz (of 2)", "quiz (removed pages)")
    assert book(room, *columns) == [["1", "3", "0", "1"], ["0", "2", "0", "0"]]
    assert edit("Back one 1", "Q2 two 2") == ["Q1", "Q2"]
    assert book(room, *columns[:3])[0] == ["1", "2", "1"]


async def test_an_open_test_is_never_served_away(taken, tmp_path):
    room, _ = taken
    await obey(room, "send quiz")
    with pytest.raises(InputError, match="the test quiz is open"):
        room.adopt(catalog(None))
    await room.saver.save()
    with pytest.raises(InputError, match=f"still open.*--course {tmp_path / 'course'}"):
        Room(room.state, None, Limits(), catalog(None))
    (tmp_path / "course/quiz.toml").unlink()
    again = Room(room.state, None, Limits(), catalog(None))
    assert "no longer has the test quiz" in again.warning
    assert (again.register.open_tests, again.register.destination) == ({}, None)
    assert book(again, "total")[0] == ["1"]


def test_those_who_have_not_answered_count_in_the_spread(taken):
    room, _ = taken
    room.learner("bob").effort("quiz", "Q1").seconds = 40
    room.learner("cy").report = Report(lesson="quiz", question="Q1")
    shown = " ".join(str(draw_answers(spreads(room.register), 0, 80, 20)).split())
    assert "1 of 3 right" in shown
    assert "(no answer yet) 67% 2" in shown


async def test_a_seat_says_one_thing_of_a_test_and_keeps_no_error(tmp_path):
    path = write_course(tmp_path / "course") / "2-quiz.toml"
    path.write_text(TEST)
    async with seated(tmp_path) as app:
        app.hear(Situation(open_tests=("quiz",)))
        await until(lambda: app.study.tutor)
        assert "rules is closed" in await app.do_now(lambda: app.press("k"))
        app.hear(GoToLesson("quiz"))
        await until(lambda: "This is a test" in str(app.frame.canvas))
        app.hear(Situation())
        await until(lambda: not app.study.tutor)
        screen = await app.do_now(tuple)
        assert "quiz is over" in screen
        assert "This is a test" not in screen
        app.hear(Situation(open_tests=("quiz",)))
        await until(lambda: app.study.tutor)
        assert "is over" not in await app.do_now(tuple)
    path.rename(path.with_suffix(".away"))
    catalog.cache_clear()
    async with seated(tmp_path) as app:
        assert "the course does not have quiz now" in await app.do_now(tuple)
        assert not app.messages
    path.write_text(TEST.replace("test = true", "test = true\nrules = true"))
    catalog.cache_clear()
    async with seated(tmp_path) as app:
        app.hear(Situation(open_tests=("quiz",)))
        await until(lambda: app.study.tutor)
        await app.do_now(lambda: app.press("k"))
        assert app.screen.heading == "Rules and words"


async def test_escape_cannot_keep_a_learner_out_of_a_test(tmp_path):
    slow = quiz("Q1 one 1") + 'setup = ["step 5000"]\n'
    (write_course(tmp_path / "course") / "2-quiz.toml").write_text(slow)
    async with seated(tmp_path) as app:
        app.busy.going = lambda share: False
        app.hear(Situation(open_tests=("quiz",)))
        await until(lambda: app.study.tutor)
        assert app.playground.run.state.step == 5000
        del app.busy.going


async def test_a_finished_test_says_so_and_is_not_offered_for_reset(tmp_path):
    (course := tmp_path / "course").mkdir()
    options = 'ask = "Which?"\noptions = [{ text = "1", correct = true }, { text = "-1" }]\n'
    (course / "quiz.toml").write_text(f'{quiz("Q1 one 1")}[[page]]\ntitle = "Q2"\n{options}')
    async with seated(tmp_path) as app:
        app.hear(Situation(open_tests=("quiz",)))
        await until(lambda: app.study.tutor)
        await app.do_now(lambda: app.study.answer(1))
        screen = await app.do_now(lambda: app.press("enter"))
        assert "1) 1 2) -1" in screen
        assert "1-2 pick" in screen
        assert "1-2 pick" not in await app.do_now(lambda: app.press("2"))
        await app.do_now(lambda: app.press("enter"))
        assert app.screen.heading == "The test is finished: 2 of 2 questions answered"
        assert not any("Reset" in choice.label for choice in app.screen.found)
