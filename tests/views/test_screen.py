import random
import re

import pytest
from rich.cells import cell_len

from backprop_tui.data.spec import Data
from backprop_tui.playground.commands import perform
from backprop_tui.playground.state import PANES, Playground
from backprop_tui.scenario.format import Scenario
from backprop_tui.scenario.library import built_in, load
from backprop_tui.views.canvas import Canvas, width_of
from backprop_tui.views.catalog import offered
from backprop_tui.views.palette import Palette
from backprop_tui.views.prose import wrap
from backprop_tui.views.screen import Trim, draw_screen


def drawn(playground, width=80, height=23, palette=None):
    return draw_screen(playground, width, height, palette or Palette("256"), Trim())


@pytest.mark.parametrize("name", built_in())
def test_every_scenario_shows_three_panes_and_the_status_at_80x23(name):
    playground = Playground(load(name))
    perform(playground, "step 2")
    frame = drawn(playground)
    assert list(frame.panes) == list(PANES)
    assert min(box.height for box in frame.panes.values()) >= 5
    assert re.search(r"step [12] +loss \S+ +lr \S+", frame.canvas.line(21))


@pytest.mark.parametrize("name", ["line", "moons", "embeddings"])
def test_without_braille_no_view_has_any(name):
    playground = Playground(load(name))
    perform(playground, "step 5")
    for pane in PANES:
        for view in offered(playground, pane):
            text = str(view.draw(playground, 60, 14, Palette("none", braille=False)))
            assert not re.search("[\u2800-\u28ff]", text), view.name


def test_a_small_screen_shows_the_focused_pane():
    playground = Playground(load("bowl"))
    for pane in PANES:
        perform(playground, f"focus {pane}")
        assert list(drawn(playground, 60, 20).panes) == [pane]


def test_the_panes_hold_still_through_a_walk():
    playground = Playground(load("two-units"))
    panes = drawn(playground).panes
    for _ in range(45):
        perform(playground, "next")
        assert drawn(playground).panes == panes


def test_a_loss_that_is_undefined_everywhere_in_view_is_explained():
    playground = Playground(Scenario(loss="sqrt(x) + log(y)", parameters={"x": -4, "y": -4}))
    text = str(drawn(playground).canvas)
    assert "loss nan" in text and "Not finite" in text


def test_wrapping_keeps_every_word_within_the_width():
    chance = random.Random(0)
    for _ in range(300):
        words = chance.choices(
            ["a", "word", "体重", "x" * 25, "\n", "stop."], k=chance.randint(0, 20)
        )
        width = chance.randint(4, 30)
        lines = wrap([(f"{word} ", chance.randrange(3)) for word in words], width)
        assert all(width_of(line) <= width for line in lines)
        kept = "".join(text for line in lines for text, _ in line)
        assert "".join(kept.split()) == "".join("".join(words).split())


def test_half_of_a_wide_glyph_never_shifts_a_row():
    canvas = Canvas(6, 1)
    canvas.put(-1, 0, "体重体重")
    canvas.put(2, 0, "x")
    canvas.mend()
    assert cell_len(canvas.line(0).replace("\0", "")) == 6


@pytest.mark.parametrize("width", range(12, 30))
def test_a_message_is_cut_between_words(width):
    words = "Numbers are scaled to mean zero and spread one by the training rows"
    last = "".join(text for text, _ in wrap([words], width, 2)[-1])
    assert set(last.removesuffix("…").split()) <= set(words.split())


def test_a_saved_run_opens_without_the_notes_on_its_table():
    columns = {"a": [1, 5, 2, 7], "y": [0, 1, 0, 1]}
    playground = Playground(Scenario(data=Data(columns=columns, target="y")))
    assert "Numbers as inputs" in playground.message
    perform(playground, "step 2")
    opened = Playground(playground.snapshot())
    assert "Numbers as inputs" not in opened.message
    assert "Numbers as inputs: a." in opened.experiment.notices
