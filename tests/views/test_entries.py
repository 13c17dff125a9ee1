import random
import re

import pytest

from backprop_tui.course.edge_questions import asked
from backprop_tui.course.predict import Predictor
from backprop_tui.playground.commands import perform
from backprop_tui.playground.walking import present_step, present_walk
from backprop_tui.scenario.format import Scenario
from backprop_tui.text import number
from backprop_tui.views.catalog import showing
from backprop_tui.views.course import question_words
from backprop_tui.views.palette import Palette
from backprop_tui.views.screen import Trim, draw_screen
from tests.explain.test_array_walk import LOOP, network
from tests.explain.test_entries import LAYERS, layered, opened
from tests.playground.playing import played
from tests.programs import random_program


def lower_pane(playground, size=(80, 23), trim=None):
    frame = draw_screen(playground, *size, Palette("none"), trim or Trim())
    box = frame.panes["landscape"]
    return frame, "\n".join(str(frame.canvas).split("\n")[box.y : box.y + box.height])


def lit(text):
    return sorted(float(x) for x in re.findall(r"▸ *(-?\d[\d.]*(?:e-?\d+)?)", text))


def test_the_row_and_the_column_light_up_and_follow_the_arrows():
    playground = played("layer", "act backward", "next 5")
    assert lit(lower_pane(playground)[1]) == sorted([0.5, 1, 0.5, -1, 0.2, 0.4, -0.1])
    for way in ("right", "down", "down"):
        perform(playground, showing(playground, "landscape").arrow(playground, way))
    frame, text = lower_pane(playground)
    assert lit(text) == sorted([1, 2, -1, 3, -0.1, 0.3, 0.5])
    assert "trace" not in frame.panes
    y, line = next((y, line) for y, line in enumerate(text.split("\n")) if "-0.450" in line)
    place = line.index("-0.450"), y, *frame.panes["landscape"][2:], Palette("none")
    assert showing(playground, "landscape").click(playground, *place) == "entry 0,1"


@pytest.mark.parametrize("line", ["entries off", "focus trace", "act check", "select W", "step"])
def test_the_other_panes_come_back(line):
    assert "trace" in lower_pane(played("layer", "next 2", line))[0].panes


@pytest.mark.parametrize("size", [(80, 23), (120, 40), (50, 14)])
def test_the_chosen_entry_is_in_view_at_every_step(size):
    typed = [opened(*layered(text)) for text in LAYERS[9:12]]
    for playground in (network(), network("row 2"), played(Scenario(loss=LOOP)), *typed):
        for _ in range(present_walk(playground).start_of("check")):
            perform(playground, "next")
            if entry := present_step(playground).entry:
                shown = lit(lower_pane(playground, size)[1])
                assert pytest.approx(entry.value, rel=0.06, abs=0.006) in shown, present_step(
                    playground
                )


def predicted(playground):
    """Each question of a run with right answers."""
    predictor = Predictor(playground)
    while not predictor.finished:
        if predictor.open:
            if not predictor.question.labels:
                yield predictor
            assert predictor.answer(float(number(predictor.truth))) == "right"
        else:
            predictor.go_on()
    assert not predictor.mistakes


def test_predicting_entries():
    playground, seen = played("layer"), {}
    for predictor in predicted(playground):
        seen[predictor.question.asked] = predictor.question.known, round(predictor.truth, 9)
        words = question_words(predictor)
        assert re.search(r"▸ +\?", lower_pane(playground, trim=Trim(words=words))[1])
    assert seen["What reaches b[0]?"] == ("Z = P + b, with upstream 0.200, 0.400, -0.100.", 0.5)
    assert seen["What reaches W[0,0]?"][1] == 0.5
    assert seen["What reaches E[0,0]?"][1] == 0.2


def test_a_slip_in_a_sum_is_named():
    for predictor in predicted(played("layer")):
        if predictor.question.asked == "What reaches b[0]?":
            assert [predictor.answer(x) for x in (0.2, 0.5 / 3)] == ["one-use", "averaged"]
            return
    pytest.fail("b was never asked for")


def test_a_question_hides_its_answer_and_the_local_slope():
    playground = played(("z = sin(a); sum(z*[1.7, 2.3])", {"a": [0.37, 0.59]}))
    for predictor in predicted(playground):
        if predictor.question.asked == "What reaches a[0]?":
            trim = Trim(words=question_words(predictor)[:4])  # all but the choices
            text = str(draw_screen(playground, 160, 50, Palette(), trim).canvas)
            assert "sin(0.370)" in text
            assert not re.search(r"1\.58|0\.93", text)
            return
    pytest.fail("a was never asked for")


@pytest.mark.parametrize("source", [*LAYERS, *range(10)])
def test_every_question_fits_and_can_be_worked_out(source):
    is_seed = isinstance(source, int)
    program = random_program(random.Random(source), 4) if is_seed else layered(source)
    for predictor in predicted(opened(*program)):
        found = asked(predictor.flow, predictor.edge, present_step(predictor.playground))
        assert len(predictor.question.known) <= 72, predictor.question
        assert predictor.truth + 0.0 in predictor.question.choices
        if found.contribution:
            worked = found.rest + found.upstreams @ found.slopes
            assert worked == pytest.approx(found.contribution, abs=1e-12)
