"""Right work passes, and what a page replies agrees with the screen."""

import math

import pytest

from backprop_tui.course.engine.faults import _error
from backprop_tui.course.engine.process import Result
from backprop_tui.course.lesson import find
from backprop_tui.course.study import Study
from backprop_tui.course.tutor import Tutor
from backprop_tui.playground.commands import perform
from backprop_tui.playground.facts import fact
from backprop_tui.playground.state import Playground
from backprop_tui.playground.walking import present_walk
from backprop_tui.scenario.library import load
from backprop_tui.text import percent_right
from backprop_tui.views.narration import draw_status
from tests.course.test_lessons import LESSONS, check, opened

CUBE = """
title = "Cube"
[[page]]
title = "Nudge"
scenario = { loss = "w^3", parameters = { w = 2.5 } }
text = "TEXT"
ask = "What is the slope?"
answer = "((w + 0.1)^3 - (w - 0.1)^3)/0.2"
tolerance = 0.005
hints = ["HINT"]
"""


@pytest.mark.parametrize(
    ("text", "hint", "passes"),
    [
        ("From {(w - 0.1)^3:4} to {(w + 0.1)^3:4}.", "Think.", False),
        ("From {(w - 0.1)^3:5} to {(w + 0.1)^3:5}.", "Think.", True),
        ("A cube.", "Type (17.58 - 13.82)/0.2", False),
        ("A cube.", "So near. Divide 3.76 by 0.2.", False),
        ("A cube.", "Multiply the change, 3.752, by the inverse, 5.", True),
        ("A cube.", "Work out 17.58 − 13.82.", True),  # only a step on the way
    ],
)
def test_check_works_the_answer_out_from_the_numbers_as_shown(tmp_path, text, hint, passes):
    result = check(tmp_path, CUBE.replace("TEXT", text).replace("HINT", hint))
    assert (result.exit_code, "as they are shown" in result.stderr) == (not passes, not passes)


def drawn(name, title):
    lesson = find(LESSONS, name)
    index = [page.title for page in lesson.pages].index(title)
    return (Tutor(lesson, index, seed) for seed in range(30))


def test_the_nudged_cube():
    tutor = next(x for x in drawn("nudging", "Why not nudge") if "w = 2.5?" in x.ask)
    assert not tutor.answer(18.8) and "more digits" in tutor.reply
    assert not tutor.answer(18.75) and "true slope" in tutor.reply
    assert "13.824" in tutor.text and "17.576" in tutor.text
    assert tutor.answer((17.576 - 13.824) / 0.2) and "3 × w² = 18.75." in tutor.reply


def test_no_other_entry_passes():
    for tutor in drawn("matrix-backward", "One weight"):
        assert sum(map(tutor.is_right, fact(tutor.playground, "grad_W").flat)) == 1


def test_a_reply_has_the_digits_that_the_page_leads_to():
    tutor = opened("cross-entropy", "Where the gradient is lost")
    assert tutor.answer(0.0067 * (1 - 0.0067)) and tutor.reply.startswith("✓ 0.006655.")


def test_a_slip_is_named_though_it_is_made_on_rounded_numbers():
    for tutor in drawn("softmax", "The loss"):
        tutor.answer(math.log(round(fact(tutor.playground, "chances")[2], 2)))
        assert "sign" in tutor.reply
    tutor = opened("transformer", "Guess the next character")
    assert not tutor.answer(1) and "base 10" in tutor.reply
    assert not tutor.answer(0.1) and "chance itself" in tutor.reply


def after(tutor, *commands):
    for line in commands:
        perform(tutor.playground, line)
        tutor.observe()
    return tutor.reply


def test_an_explanation_says_when_the_run_has_moved_on():
    tutor = opened("slopes", "A slope has a sign")
    assert after(tutor, "move w=-1").startswith("✓ The slope is -2")
    assert after(tutor, "move w=-4").startswith("✓ Earlier: The slope is -2")


def test_waiting_in_vain_gets_a_word():
    tutor = opened("corners", "Stuck on the flat side")
    assert not after(tutor, "step 100")
    assert "far fewer steps" in after(tutor, "step 200")
    tutor = opened("broken-runs", "The first patient")
    assert "wrecked" in after(tutor, "step 200", "lr 0.3")


def test_early_stopping_is_a_cure():
    tutor = opened("broken-runs", "The fourth")
    assert after(tutor, "adjust patience 100", "step 200").startswith("✓")


def test_a_lesson_is_done_with_its_last_task(tmp_path):
    study = Study(Playground(load("bowl")), tmp_path)
    lesson = study.lessons[0]
    for index in study.unsolved(lesson):
        assert not study.is_done(lesson)
        study.open(lesson, index)
        study.tutor.solve()
        study.observe()
    assert study.is_done(lesson)


def test_a_predict_page_goes_on_where_it_was_left(tmp_path):
    def visit():
        study = Study(Playground(load("bowl")), tmp_path)
        study.open(lesson, [page.title for page in lesson.pages].index("Your turn"))
        return study

    lesson = find(LESSONS, "blame")
    study = visit()
    study.predictor.answer(1234)
    for _ in range(2):
        study.predictor.answer(study.predictor.truth)
        study.predictor.go_on()
    study.observe()
    again = visit()
    assert again.predictor.reached == (2, 1)
    assert again.predictor.question.known == study.predictor.question.known
    again.redo(lesson, again.tutor.index)
    assert again.predictor.reached == (0, 0)


def test_an_accuracy_is_never_rounded_up_to_a_goal():
    assert [percent_right(k / 300) for k in (299, 300, 284, 87)] == ["99%", "100%", "94%", "29%"]


def test_a_plateau_is_not_called_converged():
    stuck = opened("corners", "Stuck on the flat side").playground
    assert "at rest" in str(draw_status(stuck, 80))
    perform(stuck, "move w=2")
    assert "✓ converged" in str(draw_status(stuck, 80))


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("1 - 0.5^2", "written **"),
        ("math.tanh(type('Value', (), {})())", ".data"),
        ("[x for x in [1].reverse()]", "reversed("),
        ("(f := lambda: f())()", "calls itself"),
    ],
)
def test_pythons_errors_for_ordinary_slips_are_explained(code, said):
    with pytest.raises((TypeError, RecursionError)) as raised:
        eval(code, {"math": math})
    assert said in _error(Result(error=raised.typename, text=str(raised.value), line=3)).text


def test_the_walk_writes_an_outer_product_as_the_question_does():
    steps = present_walk(opened("matrix-backward", "Your turn").playground)
    assert any("∂W = outer(∂q, x)" in step.headline for step in steps)


def test_practice_shows_no_landscape(tmp_path):
    study = Study(Playground(load("bowl")), tmp_path)
    for level in (1, 9):
        study.practice(level)
        assert study.playground.scenario.title.endswith("level 1")
        while predictor := study.predictor:
            entries = not study.playground.problem.scalar and study.playground.selection.sums
            assert study.playground.zoomed != entries
            predictor.reveal() if predictor.open else predictor.go_on()


def test_a_slip_in_any_line_of_any_task_is_found_there_and_has_a_right_line():
    pages = ((x, k) for x in LESSONS for k, page in enumerate(x.pages) if page.write)
    for tutor in (Tutor(*page) for page in pages):
        lines = tutor.page.lines.strip().splitlines()
        for k in range(len(lines)):
            judged = tutor.writing.judge("\n".join([*lines[:k], f"{lines[k]} + 1"]))
            if fault := judged.checked.verdict.first_wrong:
                assert fault.line == tutor.writing.program.count("\n") + k + 1, lines[k]
                assert fault.right and "No line" not in fault.right, lines[k]
            assert judged.wrong, lines[k]


def test_a_helper_line_that_is_not_used_yet_is_no_slip():
    writing = opened("neuron-code", "Through the bend").writing
    begun = "dh = 2*(h - y)\nslope = dh*(1 - h^2)\n"
    assert not writing.judge(begun).wrong and not writing.judge(begun).done
    assert writing.judge(f"{begun}dz = slope\ndw = dz*x\ndb = dz\nspare = 2*dz").done
