"""A page's key is corrected after it has been answered."""

import csv
import pickle
import random
import re
import shutil
from contextlib import closing

import pytest
from msgspec.structs import replace

from backprop_tui.course.progress import Progress
from backprop_tui.errors import InputError
from backprop_tui.workshop.catalog import read_catalog, study_in
from backprop_tui.workshop.lecturer.commands import obey
from backprop_tui.workshop.limits import Limits
from backprop_tui.workshop.seat.drafts import draft_key, drafts_of, typed_in
from backprop_tui.workshop.server.register import Learner
from backprop_tui.workshop.server.results import marks
from backprop_tui.workshop.server.room import Room
from backprop_tui.workshop.server.state_folder import StateFolder
from backprop_tui.workshop.server.tables import results_csv
from backprop_tui.workshop.versions import answer_on
from tests.course.test_released_progress import RELEASED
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
AS_LESSON = ("test = true\ntries = 2\n", "")


class Class:
    def __init__(self, home, state, text=QUIZ):
        self.path, self.state = home / "course/quiz.toml", state
        self.path.parent.mkdir()
        self.path.write_text(text)
        self.start()
        if text == QUIZ:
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
        edition = self.room.catalog
        if self.room.edition:  # as a seat gets a course that has been reloaded
            edition = pickle.loads(pickle.dumps(edition))
        study = study_in(self.state.seat(name), self.path.parent, edition)
        study.listener = lambda tutor, text, right: self.room._hear(
            learner, None, answer_on(tutor, text, right)
        )
        study.open(study.lessons[0], page)
        return study, int(re.search(r"\d+", study.tutor.ask)[0])

    def points(self):
        register = self.room.register
        learners = map(register.handed_in, register.learners.values())
        return [sum(m.points for m in marks(x, register.lessons)) for x in learners]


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
    assert "0 marks changed. The question has changed too" in caplog.text
    quiz.edit(other[::-1])
    assert quiz.points() == [0]


async def test_answers_since_a_change_of_words_are_marked_again(quiz, caplog):
    for name in ("before", "after"):
        study, x = quiz.sit(name)
        study.answer(3 * x * x)
        quiz.edit(('"Slope"\nscenario', '"Slope"\ntext = "A cube."\nscenario'))
    quiz.edit(FIX)
    assert quiz.points() == [0, 1]
    assert re.search("1 mark changed.*“remark quiz 1”.*Not marked again: before.", caplog.text)


@pytest.mark.parametrize("seed", range(6))
async def test_all_who_saw_the_present_question_are_marked_by_the_present_key(quiz, seed):
    chance, factor, ask, text = random.Random(seed), 1, 0, 0
    given = []  # for each learner: the words that they saw, their factor of x², and the last mark

    def write(live):
        page = QUIZ.replace('"x^2"', f'"{factor}*x^2"').replace(
            "slope at", "slope" + "!" * ask + " at"
        )
        quiz.path.write_text(page.replace("\ndraw", f'\ntext = "{"Hm." * text}"\ndraw'))
        quiz.edit(live=live)

    for _ in range(30):
        move = chance.choice(["answer"] * 3 + ["key"] * 3 + ["ask", "text", "restart", "remark"])
        if move == "answer":
            study, x = quiz.sit(f"n{len(given)}", chance.randint(1, 99))
            given.append([(ask, text), own := chance.randint(1, 3), None])
            study.answer(own * x * x)
        elif move == "remark":
            await obey(quiz.room, "remark quiz 1")
            for each in given:
                each[0] = ask, text
        else:
            factor = chance.randint(1, 3) if move == "key" else factor
            ask, text = ask ^ (move == "ask"), text ^ (move == "text")
            quiz.room.saver.note_change()
            await quiz.room.saver.save()
            write(live=move != "restart" and chance.random() < 0.7)
        for each in given:
            each[2] = int(each[1] == factor) if each[0] == (ask, text) else each[2]
        assert quiz.points() == [each[2] for each in given]


@pytest.mark.parametrize("setting", ["191fe8a6", "dec338da"])
async def test_both_digests_that_one_page_was_once_stored_under(quiz, setting):
    page = (
        '"w^2", parameters = { w = 3 } }\ndraw = { w = [3, 12, 1] }\nask = "At {w}?"\nanswer = "w"'
    )
    quiz.path.write_text(QUIZ[: QUIZ.index('"x^3"')] + page)
    quiz.edit()
    study, w = quiz.sit("ada")
    answer = answer_on(study.tutor, str(2 * w), False)
    stored = replace(answer, version=replace(answer.version, setting=setting, numbers=""))
    quiz.room._hear(quiz.room.learner("ada"), None, stored)
    quiz.edit(('= "w"', '= "grad_w"'))
    assert quiz.points() == [1]


async def test_a_draft_is_a_last_try_and_follows_the_key(quiz):
    for name, tried, typed in (("ada", [], "3*{x}^2"), ("bob", [-1], "{x}^2"), ("cy", [], "3*")):
        study, x = quiz.sit(name)
        for guess in tried:
            study.answer(guess)
        test = study.tutor.lesson
        line = {draft_key(test, study.tutor.page): typed.format(x=x)}
        drafts = drafts_of(study, test, typed_in(study, test, line))
        quiz.room._hear(quiz.room.learner(name), None, drafts)
    assert quiz.points() == [0, 0, 0]
    await obey(quiz.room, "end test")
    assert quiz.points() == [0, 1, 0]
    quiz.edit(FIX)
    assert quiz.points() == [1, 0, 0]
    assert await obey(quiz.room, "remark quiz 1") == "Marked “Slope” again: 0 marks changed."


async def test_a_reworded_question_is_marked_on_no_other_numbers(quiz):
    study, x = quiz.sit("ada")
    study.answer(3 * x * x)
    quiz.edit(FIX, ("[2, 9, 1]", "[12, 19, 1]"), ("slope at", "gradient at"))
    assert "0 marks changed. Not marked again: ada." in await obey(quiz.room, "remark quiz 1")
    quiz.edit(("[12, 19, 1]", "[2, 9, 1]"))
    assert await obey(quiz.room, "remark quiz 1") == "Marked “Slope” again: 1 mark changed."
    row = next(csv.DictReader(results_csv(quiz.room.register).decode("utf-8-sig").splitlines()))
    assert (row["points"], row["right_answer"]) == ("1", str(3 * x * x))
    for wrong in ("remark quiz", "remark quiz 3", "remark bowl 1", "remark  1"):
        with pytest.raises(InputError):
            await obey(quiz.room, wrong)


@pytest.mark.parametrize("live", [True, False])
async def test_a_lesson_is_marked_again_by_its_first_answers(quiz, live):
    quiz.room.register.open_tests.clear()
    quiz.edit(AS_LESSON, ("slope at {x}", "slope at x, page 1"))
    for seed in range(1, 7):
        study, _ = quiz.sit(f"n{seed}", seed)
        slope = 3 * float(study.playground.run.state.weights[0]) ** 2
        study.answer(slope)
        study.tutor.solve()
        study.observe()
        study.redo(study.lessons[0], 0)  # their numbers are now others
    for name, guesses in (("lucky", [1]), ("second", [-1, 3])):
        study, _ = quiz.sit(name)
        for factor in guesses:
            study.answer(factor * study.tutor.truth)
    assert quiz.points() == [0] * 6 + [1, 0]
    await quiz.room.saver.save()
    quiz.edit(FIX, live=live)
    assert quiz.points() == [1] * 6 + [0, 0]
    first, lucky, second = (quiz.room.learner(x).responses[0] for x in ("n1", "lucky", "second"))
    assert first.wrong == ("saw the solution",)
    assert lucky.wrong == (lucky.first.text,)
    assert (second.last.correct, second.wrong, second.tries) == (True, (second.first.text,), 2)


@pytest.mark.parametrize("stored", ["test", "lesson"])
async def test_answers_that_were_stored_with_no_version(tmp_path, stored):
    shutil.copytree(RELEASED / "workshop-3" / stored, tmp_path / "state")
    with closing(StateFolder(tmp_path / "state")) as state:
        quiz = Class(tmp_path, state, QUIZ.replace(*AS_LESSON) if stored == "lesson" else QUIZ)
        assert (quiz.points(), quiz.room.warning) == ([0, 0, 1], "")
        quiz.edit(FIX)
        assert quiz.points() == [1, 1, 0]


async def test_an_answered_test_cannot_become_a_lesson(quiz):
    study, x = quiz.sit("ada")
    study.answer(-1)
    study.answer(x * x)
    quiz.room.register.open_tests.clear()
    await quiz.room.saver.save()
    for live in (True, False):
        with pytest.raises(InputError, match="answered in this room as a test"):
            quiz.edit(AS_LESSON, live=live)
    assert quiz.points() == [1]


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
