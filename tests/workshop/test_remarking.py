"""A test's key is corrected after it has been answered."""

import re
from contextlib import closing

import pytest

from backprop_tui.course.progress import Progress
from backprop_tui.workshop.catalog import read_catalog, study_in
from backprop_tui.workshop.limits import Limits
from backprop_tui.workshop.messages import Answer
from backprop_tui.workshop.server.register import Learner
from backprop_tui.workshop.server.results import marks
from backprop_tui.workshop.server.room import Room
from backprop_tui.workshop.server.state_folder import StateFolder
from tests.workshop.guests import until
from tests.workshop.test_guest_app import seated

QUIZ = """
format = 1
title = "Quiz"
test = true
tries = 2

[[page]]
title = "Slope"
scenario = { loss = "x^3", parameters = { x = 1 } }
draw = { x = [2, 9, 1] }
ask = "What is the slope at {x}?"
answer = "x^2"
slips = [{ answer = "12", why = "It passes at 2, so the right key draws again there." }]

[[page]]
title = "Sign"
ask = "Which way is downhill?"
options = [{ text = "left", why = "." }, { text = "right", why = ".", correct = true }]
"""
FIX = ('"x^2"', '"grad_x"')


class Class:
    def __init__(self, home, state):
        self.path, self.state = home / "course/quiz.toml", state
        self.path.parent.mkdir()
        self.path.write_text(QUIZ)
        self.start()
        self.room.register.open_tests["quiz"] = []

    def start(self):
        self.room = Room(self.state, None, Limits(), read_catalog(self.path.parent))

    def edit(self, *changes, live=True):
        for old, new in changes:
            self.path.write_text(self.path.read_text().replace(old, new))
        self.room.adopt(read_catalog(self.path.parent)) if live else self.start()

    def sit(self, name, seed=1, page=0):
        """Returns their study, and the number that they were asked about."""
        learner = self.room.register.learners.setdefault(name, Learner(name=name))
        Progress(self.state.seat(name)).change(lambda record: setattr(record, "seed", seed))
        study = study_in(self.state.seat(name), self.path.parent, self.room.catalog)
        study.listener = lambda tutor, text, right: self.room._hear(
            learner, None, Answer("quiz", tutor.page.key, text, right, tutor.ask)
        )
        study.open(study.lessons[0], page)
        return study, int(re.search(r"\d+", study.tutor.ask)[0])

    def points(self):
        register = self.room.register
        return [
            sum(m.points for m in marks(x, register.lessons)) for x in register.learners.values()
        ]


@pytest.fixture
def quiz(tmp_path):
    with closing(StateFolder(tmp_path / "state")) as state:
        yield Class(tmp_path, state)


@pytest.mark.parametrize("live", [True, False])
async def test_each_try_is_judged_again_on_its_own_numbers(quiz, caplog, live):
    drawn = set()
    for seed in range(1, 25):
        study, x = quiz.sit(f"n{seed}", seed)
        drawn.add(x)
        study.answer(3 * x * x)
        study.answer(-1)
    assert {2, 3} < drawn
    study, x = quiz.sit("lucky")
    study.answer(x * x)
    assert quiz.points() == [0] * 24 + [1]
    await quiz.room.saver.save()
    quiz.edit(FIX, live=live)
    assert quiz.points() == [1] * 24 + [0]
    assert "“Slope”: 25 marks changed." in (caplog.text if live else quiz.room.warning)
    quiz.edit(FIX[::-1])
    assert quiz.points() == [0] * 24 + [1]


async def test_a_tolerance_an_option_and_an_answer_in_the_making(quiz):
    study, x = quiz.sit("near")
    study.answer(x * x + 0.4)
    quiz.sit("left", page=1)[0].choose(0)
    typing, _ = quiz.sit("late", page=1)
    quiz.edit(
        ('"x^2"', '"x^2"\ntolerance = 0.5'),
        (", correct = true", ""),
        ('"left",', '"left", correct = true,'),
    )
    typing.choose(0)
    assert quiz.points() == [1, 1, 1]


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("other", [("slope at", "gradient at"), ("x^3", "x^4"), ("9, 1]", "8, 1]")])
async def test_another_question_is_not_marked_again(quiz, caplog, other, together):
    study, x = quiz.sit("ada")
    study.answer(x * x)
    if not together:
        quiz.edit(other)
    quiz.edit(other, FIX)
    assert quiz.points() == [1]
    assert "0 marks changed. Not marked again" in caplog.text
    quiz.edit(other[::-1])  # only of `ask` is it known which answers were given to which
    assert quiz.points() == [0 if "slope at" in other else 1]


async def test_the_learners_page_follows_the_gradebook(quiz, tmp_path):
    (tmp_path / "state/seats/ada").mkdir()
    quiz.state.seat("ada").symlink_to(tmp_path / "state/seats/ada")
    study, x = quiz.sit("ada")
    study.answer(x * x)
    study.observe()
    async with seated(tmp_path) as app:
        app.hear(quiz.room._situations().of("ada"))
        await until(lambda: app.study.tutor)
        assert f"{x * x} is right" in await app.do_now(tuple)
        for change, reply, left in ((FIX, "not right. 1 try", [0, 1]), (FIX[::-1], "right", [1])):
            before = app.study.tutor
            quiz.edit(change)
            app.hear(quiz.room._situations().of("ada"))
            await until(lambda before=before: app.study.tutor is not before)
            screen = await app.do_now(tuple)
            assert f"{x * x} is {reply}" in screen
            assert "marked again" in screen
            assert app.study.unsolved(app.study.tutor.lesson) == left
