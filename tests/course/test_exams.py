"""A test's marks: what counts as right, what its pages show, and what `check` refuses."""

import random
from contextlib import suppress
from pathlib import Path

import pytest

import backprop_tui.workshop
from backprop_tui.cli.check import check_all
from backprop_tui.course.exam import ExamTutor
from backprop_tui.course.lesson import read_course
from backprop_tui.course.precision import passes_in_lesson, passes_in_test
from backprop_tui.course.tutor import Tutor
from backprop_tui.errors import InputError
from backprop_tui.playground.commands import perform
from backprop_tui.playground.state import PANES
from backprop_tui.playground.window import window
from backprop_tui.views.catalog import offered
from backprop_tui.views.palette import Palette
from backprop_tui.views.screen import Trim, draw_screen

HEAD = 'format = 1\ntitle = "Quiz"\ntest = true\n'
SLOPE = """
[[page]]
title = "Slope"
scenario = { loss = "-3*x^2", parameters = { x = 21 } }
ask = "What is the slope at {x}?"
answer = "grad_x"
"""
CHOICE = """
[[page]]
title = "Choice"
ask = "Which?"
options = [{ text = "a", why = "." }, { text = "b", why = ".", correct = true }]
"""
GOAL = '[[page]]\ntitle = "Goal"\nask = "Move."\ngoal = ["x < 5"]\nsolution = ["move x=4"]\n'
OTHER = 'scenario = { loss = "(x - 4)^2", parameters = { x = 67.5 } }\n'


def opened(tmp_path, text, index=0):
    (tmp_path / "quiz.toml").write_text(text)
    (lesson,) = read_course(tmp_path)
    return (
        ExamTutor(lesson, index, 0, (), lambda given: None) if lesson.test else Tutor(lesson, index)
    )


@pytest.mark.parametrize(
    ("x", "more", "said", "right", "wrong"),
    [
        (21, "", "exactly", [-126], [-127, -125, -126.1, 126]),
        (21, "tolerance = 1.5", "within 1.5", [-126, -127], [-128]),
        (21.25, "", "to 4 significant digits", [-127.5, -127.53], [-127, -128, -127.6]),
        (0.125, "", "to 3 significant digits", [-0.75], [-0.751, -0.76]),
        # The page shows 1.23, which leads to -7.38.
        (1.23456, "", "to 3 significant digits", [-7.41, -7.40736, -7.38], [-7.39, -7.42, -7.4]),
    ],
)
def test_a_test_says_how_near_an_answer_must_be(tmp_path, x, more, said, right, wrong):
    tutor = opened(tmp_path, HEAD + SLOPE.replace("21", str(x)) + more)
    assert tutor.ask.endswith(f"(1 point, 1 try; answer {said})")
    assert [guess for guess in right + wrong if tutor.is_right(guess)] == right


def test_another_whole_number_is_never_right(tmp_path):
    chance = random.Random(0)
    for _ in range(500):
        truth = chance.randint(-(10 ** chance.randint(1, 12)), 10**4)
        for passes in (passes_in_test, passes_in_lesson)[: 1 + (abs(truth) < 1e5)]:
            assert passes(truth * 0.1 * 10, truth)
            assert not any(passes(truth * 0.1 * 10, truth + by) for by in (-1, 1, 10))
    assert passes_in_lesson(2.0**30, 1.07e9)  # as the panes show it
    assert not passes_in_lesson(2.0**30, 2.0**30 + 1)
    lesson = opened(tmp_path, HEAD.replace("test = true", "") + SLOPE)
    assert not lesson.answer(-127)
    assert lesson.answer(-126)


def test_long_answers_are_told_apart(tmp_path):
    tutor = opened(tmp_path, HEAD + "tries = 2\n" + SLOPE.replace("21", "2057613"))
    assert [tutor.answer(guess) for guess in (-12345677, -12345678)] == [False, True]
    assert tutor.given == "-12345678"


def every_view(playground):
    seen = []
    for pane in PANES:
        for view in offered(playground, pane):
            perform(playground, f"focus {pane}")
            with suppress(InputError):
                perform(playground, f"show {view.name}")
            seen.append(str(draw_screen(playground, 120, 40, Palette(), Trim()).canvas))
    return "\n".join(seen)


@pytest.mark.parametrize("page", [CHOICE, '[[page]]\ntitle = "Words"\ntext = "Read."\n'])
def test_a_page_that_inherits_a_formula_does_not_work_it_out(tmp_path, page):
    playground = opened(tmp_path, HEAD + SLOPE + page, 1).playground
    for line in ("move x=27", "nudge left", "step", "backward", "next", "magnify in", "formula x"):
        with pytest.raises(InputError, match="locked on this page of the test"):
            perform(playground, line)
    assert "126" not in every_view(playground)
    assert window(playground).x[1] < 200  # a loss with no bottom is framed around its point
    asked = opened(tmp_path, HEAD + SLOPE + page + "hide = false", 1).playground
    assert "126" in every_view(asked)
    assert window(asked).x[1] < 200


def test_a_goal_opens_only_what_its_solution_uses(tmp_path):
    tutor = opened(tmp_path, HEAD + SLOPE + GOAL + OTHER, 1)
    assert "127" not in every_view(tutor.playground)
    with pytest.raises(InputError, match="locked"):
        perform(tutor.playground, "step")
    perform(tutor.playground, "move x=4")
    tutor.observe()
    assert tutor.solved


@pytest.mark.parametrize(
    ("pages", "words"),
    [
        (GOAL + OTHER + "hide = true", "page[2].solution: the point is locked"),
        (GOAL, "lets the point move, on the formula of page 1"),
        (GOAL.replace("x", "w") + 'scenario = { loss = "L = -3*w**2", parameters = { w = 9 } }',
         "on the formula of page 1"),
        (SLOPE.replace("Slope", "Loss").replace("grad_x", "loss"), "the panes show loss"),
        (SLOPE.replace("Slope", "H").replace("-3*x^2", "h = 2*x; h^2").replace("grad_x", "h"),
         "the panes show h"),
        (CHOICE + "hide = false", "shows the gradient, on the formula of page 1"),
        (GOAL.replace('"move', '"formula x^2", "move') + OTHER, "it opens the editor"),
    ],
    ids=range(7),
)  # fmt: skip
def test_check_proves_a_test_under_its_own_locks(tmp_path, capsys, pages, words):
    (tmp_path / "quiz.toml").write_text(HEAD + SLOPE + pages)
    assert check_all([str(tmp_path)], as_json=False)
    assert words in " ".join(capsys.readouterr().err.split())


def test_the_example_test_passes_and_fits(capsys):
    example = Path(backprop_tui.workshop.__file__).with_name("example-test.toml")
    assert not check_all([str(example)], as_json=False)
    assert not capsys.readouterr().err
