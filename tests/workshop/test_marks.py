"""From a learner's keys to the lecturer's table."""

import csv
import io
import shutil
from contextlib import closing

import msgspec
import pytest

from backprop_tui.course.study import SAW_SOLUTION as SAW
from backprop_tui.workshop.catalog import catalog
from backprop_tui.workshop.messages import Answer
from backprop_tui.workshop.server.register import Learner, Register
from backprop_tui.workshop.server.results import spreads
from backprop_tui.workshop.server.state_folder import StateFolder
from backprop_tui.workshop.server.tables import results_csv
from tests.workshop.course import LESSON, write_course
from tests.workshop.test_guest_app import seated

MORE = """
[[page]]
title = "How steep"
ask = "What is the slope?"
answer = 6
hints = ["Twice the distance."]

[[page]]
title = "By hand"
scenario = { loss = "tanh(x)", parameters = { x = 0 } }
ask = "Work it out."
predict = true
"""
OPTIONS, GOAL, WORDS, NUMBER, PREDICT = range(5)


def register_of(*learners):
    return Register(learners={learner.name: learner for learner in learners})


def rows(*learners):
    table = results_csv(register_of(*learners)).decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(table)))


async def visit(home, learner, page, moves):
    """A move is a key, a number to give, or a function of the app."""
    async with seated(home) as app:
        app.seat.link.send = lambda news: isinstance(news, Answer) and learner.record(news)
        if page is not None:
            await app.do_now(lambda: app.study.open(app.study.lessons[0], page))
        for move in moves:
            if isinstance(move, str):
                await app.do_now(lambda key=move: app.press(key))
            elif callable(move):
                await app.do_now(lambda work=move: work(app))
            else:
                await app.do_now(lambda guess=move: app.study.answer(guess))


def descend(app):
    app.send("step 200")


def say(app):
    app.study.explain("mine")


def predict(app):
    while predictor := app.study.predictor:
        predictor.answer(predictor.truth) if predictor.open else predictor.go_on()


GAVE_UP = (SAW, "False", SAW, "False", "1")


@pytest.mark.parametrize(
    ("page", "visits", "marks"),
    [
        (NUMBER, [["h", "h", "A", 6]], GAVE_UP),
        (NUMBER, [["h", "h"], [], ["A", 6]], GAVE_UP),
        (NUMBER, [[5, "h", "h", "A", 6]], ("5", "False", SAW, "False", "2")),
        (NUMBER, [["h", 6, "A", "h", "h"]], ("6", "True", "6", "True", "1")),
        (OPTIONS, [["h", "h"]], GAVE_UP),
        (OPTIONS, [["h", "h", "A", "2"]], GAVE_UP),
        (GOAL, [["h", "h", "A", descend]], GAVE_UP),
        (GOAL, [[descend]], ("done", "True", "done", "True", "1")),
        (WORDS, [["escape", "h", "h", "A", say]], (SAW, "", "mine", "", "2")),
        (PREDICT, [["n", predict]], GAVE_UP),
        (PREDICT, [["n", "A", predict]], GAVE_UP),
        (PREDICT, [["h", predict]], ("done", "True", "done", "True", "1")),
    ],
)
async def test_a_solution_that_was_shown_earns_no_mark(tmp_path, page, visits, marks):
    (write_course(tmp_path / "course") / "1-trips.toml").write_text(LESSON + MORE)
    ada = Learner(name="ada")
    for k, moves in enumerate(visits):
        await visit(tmp_path, ada, None if k else page, moves)
    (row,) = rows(ada)
    columns = ("first_answer", "first_correct", "last_answer", "last_correct", "tries")
    assert tuple(row[column] for column in columns) == marks


async def test_a_question_stays_one_when_a_page_is_inserted_before_it(tmp_path):
    lesson = write_course(tmp_path / "course") / "1-trips.toml"
    ada, bob = Learner(name="ada"), Learner(name="bob")
    await visit(tmp_path, ada, 0, ["1"])
    preface = '[[page]]\ntitle = "Preface"\nscenario = "bowl"\ntext = "Hello."\n\n[[page]]'
    lesson.write_text(LESSON.replace("[[page]]", preface, 1))
    catalog.cache_clear()  # as a restart does
    for learner in (ada, bob):
        await visit(tmp_path, learner, 1, ["2"])
        shutil.rmtree(tmp_path / "state")
    (spread,) = spreads(register_of(ada, bob))
    assert spread.first_answers == (("=left", False, 1), ("right", True, 1))
    assert [(row["question"], row["tries"]) for row in rows(ada, bob)] == [
        ("Which way", "2"),
        ("Which way", "1"),
    ]


def test_a_stored_question_that_was_split_is_joined_once(tmp_path):
    ada = Learner(name="ada")
    for answer in (
        Answer("trips", "p.9 Sign", "1", False),
        Answer("trips", "p.9 Sign", "2", False),
        Answer("trips", "p.10 p.4 of the book", "3", True),
        Answer("other", "p.9 Sign", "4", False),
        Answer("trips", "p.10 Sign", "5", True),
    ):
        ada.record(answer)
    register = Register(format=1, learners={"ada": ada})
    columns = ("lesson", "question", "first_answer", "last_answer", "tries")
    with closing(StateFolder(tmp_path)) as state:
        for _ in range(2):
            state.register.write_bytes(msgspec.json.encode(register))
            register, warning = state.load()
            assert not warning
            assert [tuple(map(row.get, columns)) for row in rows(register.learners["ada"])] == [
                ("trips", "Sign", "1", "5", "3"),
                ("trips", "p.4 of the book", "3", "3", "1"),
                ("other", "Sign", "4", "4", "1"),
            ]
