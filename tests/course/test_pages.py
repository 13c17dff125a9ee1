"""Drawn numbers, written lines, near misses, and what is kept of each."""

import pytest

from backprop_tui.course.lesson import read_course
from backprop_tui.course.study import Study
from backprop_tui.course.tutor import Tutor
from backprop_tui.playground.commands import perform
from backprop_tui.playground.facts import fact
from backprop_tui.tui.host import Host
from tests.course.test_lessons import MANUAL, check
from tests.playground.playing import played
from tests.tui.driving import opened, synchronous

COURSE = f"""title = "Mine"
{MANUAL.split("```toml")[2].split("```")[0]}
[[page]]
title = "A layer"
draw = {{ X = [-3, 3, 1] }}
ask = "X is {{X}}. Write it."
write = ["dW", "db"]
starter = "dZ = \\ndW = \\ndb = "
lines = "dZ = 2*Z\\ndW = X.T @ dZ\\ndb = sum(dZ, axis=0)"
[page.scenario]
loss = "Z = X @ W + b\\nsum(Z^2)"
parameters = {{ W = [[1, 2], [3, 4]], b = [1, 2] }}
inputs = {{ X = [[1, 2], [3, 4], [5, 6]] }}

[[page]]
title = "Quickly"
scenario = {{ loss = "w^2", parameters = {{ w = 4 }} }}
shows = ["loss = 16"]
ask = "Get down."
goal = ["loss < 1", "step <= 3"]
solution = ["lr 0.5", "step"]
shows_after = ["w = 0"]
near = [{{ when = ["loss > 20"], why = "It climbs to {{loss}}." }}]

[[page]]
title = "Which"
ask = "Which?"
options = [{{ text = "a", why = "No." }}, {{ text = "b", why = "Yes.", correct = true }}]

[[page]]
title = "Say it"
ask = "Say it."
model = "It."
"""


@pytest.fixture
def course(tmp_path):
    (path := tmp_path / "mine.toml").write_text(COURSE, "utf-8")
    return path


def at(course, index, home="home"):
    study = Study(played("chain"), course.parent / home, course)
    study.open(study.lessons[0], index)
    return study


@pytest.mark.parametrize(
    ("old", "new", "status", "message"),
    [
        ("Mine", "Mine", 0, ""),
        ("X.T @ dZ", "2*X.T @ dZ", 1, "page[3].lines: Line 4: dW is 2 times"),
        ("\\ndb = sum(dZ, axis=0)", "", 1, "page[3].lines: they do not give db"),
        ('starter = "dw = "', 'starter = "dw = 2*w*k"', 1, "page[2].starter: it solves"),
        ('["dw"]', '["dq"]', 2, "page[2].write: 'dq' is not a gradient"),
        ('"w - lr*loss"', '"w - 2*lr*k*w"', 1, "page[1].slips[1]: it is"),
        ("abs(w) > 1", "w > 9", 1, "page[1].such_that: after many draws"),
        ('such_that = ["abs(w) > 1"]', 'shows = ["k < 5"]', 1, "page[1].shows: k < 5 is not so"),
        ("[2, 5, 1]", "[5, 2, 1]", 2, "page[1].draw.k: write [from, to, step]"),
        ("shows_after =", 'then = ["move w=3"]\nshows_after =', 1, "page[4].shows_after: w = 0 is"),
        ("shows_after =", 'then = ["formula w"]\nshows_after =', 2, "page[4].then: the model is"),
        ('"w = 0"', '"w = 1"', 1, "page[4].shows_after: w = 1 is not so"),
        ("loss > 20", "loss > 2", 1, "page[4].near[1]: it holds before"),
        ("loss > 20", "los > 2", 2, "page[4].near: there is no fact los"),
        ('model = "It."', 'model = "It."\nstarter = "d"', 2, "starter: it has no effect"),
        ('model = "It."', "review = 3", 2, "page[6].ask: a review has the words"),
    ],
)
def test_check_proves_each_key(tmp_path, old, new, status, message):
    assert old in COURSE
    result = check(tmp_path, COURSE.replace(old, new))
    assert result.exit_code == status and message in result.stderr


def test_numbers_keep_to_their_ranges_and_conditions(course):
    (lesson,) = read_course(course)
    points = [Tutor(lesson, 0, seed) for seed in range(60)]
    assert {fact(each.playground, "w") for each in points} == {
        -4,
        -3,
        -2,
        3,
        4,
    }  # at 2, the slip is right
    for tutor in points:
        w, k, rate = (fact(tutor.playground, name) for name in ("w", "k", "rate"))
        assert tutor.truth == pytest.approx(w - rate * 2 * k * w) and f"lr = {rate}." in tutor.ask
        assert not tutor.answer(w - rate * k * w**2) and "not the loss" in tutor.reply


def test_each_learner_has_their_own_numbers_which_stay_until_the_page_is_taken_again(course):
    first = at(course, 2).tutor.ask
    assert first != at(course, 2, "neighbor").tutor.ask
    study = at(course, 2)
    study.redo(study.lessons[0], 2)
    assert study.tutor.ask == first
    study.write(study.tutor.page.lines)
    study.observe()
    study = at(course, 2)
    assert study.tutor.solved and study.tutor.ask == first
    study.redo(study.lessons[0], 2)
    again = at(course, 2)
    assert again.tutor.ask == study.tutor.ask != first
    assert not again.tutor.solved and 2 not in again.unsolved(again.lessons[0])


def test_an_answered_question_opens_as_answered(course):
    for index, give in ((0, lambda s: s.answer(s.tutor.truth)), (4, lambda s: s.choose(1))):
        study = at(course, index)
        give(study)
        study.observe()
        resumed = at(course, index).tutor
        assert resumed.solved and resumed.reply == study.tutor.reply and resumed.reply[0] == "✓"


@pytest.mark.parametrize(
    "lines",
    [
        "dW = 0*W\ndb = 0*b\nL = 0*sum(Z)",
        "t = 0*sum(Z)\ndW = 0*W\ndb = 0*b",
        "loss = 0*sum(Z)\ndW = 0*W\ndb = 0*b",
        "dZ = 2*Z\ndW = X.T @ dZ",
        "dW = __import__('os').getpid()",
        "dW = (",
    ],
)
def test_only_the_right_lines_do_the_task(course, lines):
    tutor = Tutor(read_course(course)[0], 2)
    assert not tutor.write(lines)
    assert tutor.write("g = 2*Z\nW.grad = X.T @ g\ngrad_b = g.sum(0)")


def test_a_near_miss_gets_a_word_while_it_lasts(course):
    tutor = Tutor(read_course(course)[0], 3)
    for command, reply in (
        ("step 2", ""), ("step 18", "The step is 20, and must be at most 3."), ("reset", ""),
        ("lr 1.5", ""), ("step", "It climbs to 64."),
    ):  # fmt: skip
        perform(tutor.playground, command)
        tutor.observe()
        assert reply in tutor.reply and bool(reply) == bool(tutor.reply)


@synchronous
async def test_lines_are_written_by_keys_with_no_files_and_a_draft_is_kept(course):
    async with opened("chain", course.parent, course=course, host=Host(files=False)) as user:
        user.app.study.open(user.app.study.lessons[0], 2)
        await user.press("enter up up backspace", "2*Z")
        assert user.dialog.page.text.startswith("Z = X @ W + b\nL = sum(Z^2)\n")
        await user.press("escape A enter", "2*Z", "enter")
        await user.press("", "X @ dZ", "enter")
        assert "transpose" in user.advice and user.app.study.tutor.wrong == 1
        await user.press("escape q")
    async with opened("chain", course.parent, course=course, host=Host(files=False)) as user:
        user.app.study.open(user.app.study.lessons[0], 2)
        await user.press("enter")  # on the wrong line
        await user.press("backspace " * 5, ".T @ dZ", "enter")
        await user.press("", "sum(dZ, axis=0)", "enter")
        assert (
            not user.dialog
            and user.app.study.tutor.solved
            and "W2×2✓" in user.screen.replace(" ", "")
        )


@synchronous
async def test_a_sentence_fires_no_shortcut(course):
    async with opened("chain", course.parent, course=course) as user:
        study = user.app.study
        for sentence in ("No, quite the other way: s q.", "Über, A c?"):
            study.forget()
            study.open(study.lessons[0], 5)
            await user.press("", sentence, "enter")
            assert study.tutor.given == sentence and user.run.state.step == 0
        study.forget()
        study.open(study.lessons[0], 5)
        await user.press("escape s")
        assert user.run.state.step == 1 and not user.dialog
