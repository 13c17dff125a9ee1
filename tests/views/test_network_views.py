"""Every view of a network draws at any size and in any state, and shows the engine's numbers."""

import re

import numpy as np
import pytest

from backprop_tui.data.spec import Data
from backprop_tui.playground.commands import perform
from backprop_tui.playground.facts import measure
from backprop_tui.playground.network.layers import signals, survey
from backprop_tui.playground.notes import present_notes
from backprop_tui.playground.state import Playground
from backprop_tui.playground.walking import present_walk
from backprop_tui.scenario.format import Scenario
from backprop_tui.scenario.library import load
from backprop_tui.scenario.networks.spec import Model
from backprop_tui.text import squeeze
from backprop_tui.views import chart
from backprop_tui.views.network.catalog import VIEWS
from backprop_tui.views.palette import SHADES, Palette, shade
from backprop_tui.views.screen import Trim, draw_screen
from backprop_tui.views.shading import draw_signed
from tests.playground.playing import played

BY_NAME = {view.name: view for view in VIEWS}
MARKS = (("○", "a"), ("●", "b"), ("▲", "c"))
RANDOM = np.random.default_rng(0)


def table(inputs, target):
    columns = {f"名前 {k}": RANDOM.normal(size=len(target)).tolist() for k in range(inputs)}
    return Scenario(data=Data(columns=columns | {"y": target}, target="y"), model=Model((5,)))


def drawn(playground, name, width=80, height=14, palette=None):
    view, palette = BY_NAME[name], palette or Palette()
    view.draw(playground, width, height, palette)
    playground.background.work(60)
    return view.draw(playground, width, height, palette)


STATES = {
    "trained": ("moons", "step 30", "select 2 6", "backward"),
    "opened": ("blobs", "select 2 3", "open", "backward"),
    "diverged": ("exploding", "step 9", "backward"),
    "overflowing": ("exploding", "set model.repeat=400 model.hidden=8 data.size=20", "backward"),
    "zero": ("xor", "set model.start=zero model.activation=none data.held_out=0"),
    "no hidden layer": ("wave", "set model.hidden=[]", "example 2", "select 0 1"),
    "pictures": ("shapes", "set data.size=40", "select 1 32"),
    "twenty classes": (table(3, [float(k % 20) for k in range(100)]), "step 3"),
    "one input": (table(1, [0.0, 1.0] * 10), "example 1"),
    "numbers": (table(4, RANDOM.normal(size=30).tolist()), "example 1"),
}


@pytest.mark.parametrize("state", STATES)
def test_every_view_draws_at_every_size(state):
    playground = played(*STATES[state])
    playground.experiment.scenario = type(playground.scenario)(
        steps=2, data=playground.scenario.data, model=playground.scenario.model
    )
    assert present_notes(playground) is not None
    sizes = [(16, 3, "true"), (35, 7, "none"), (44, 8, "16"), (200, 50, "256")]
    for view in (view for view in VIEWS if view.offered(playground)):
        for width, height, depth in sizes:
            canvas = drawn(playground, view.name, width, height, Palette(depth, braille=width > 40))
            assert (canvas.width, canvas.height) == (width, height)
        assert str(canvas).strip()
        for way in ("left", "right", "up", "down"):
            if command := view.arrow(playground, way):
                perform(playground, command)


def test_the_walk_reveals_a_layer_at_a_time():
    playground = played("xor", "example 2", "next")
    seen = signals(playground)
    first, second = (squeeze(seen.value(seen.network.output(k))[0, 0], 6) for k in (1, 2))
    assert first not in str(drawn(playground, "layers"))
    perform(playground, "next 3")
    assert first in str(drawn(playground, "layers"))
    assert second not in str(drawn(playground, "layers"))
    perform(playground, "act backward")
    gradient = squeeze(seen.gradient(seen.network.output(2))[0, 0], 6)
    assert gradient not in str(drawn(playground, "layers"))
    perform(playground, "next 4")
    assert gradient in str(drawn(playground, "layers"))
    for _ in present_walk(playground):
        perform(playground, "next")
        assert "step" in str(draw_screen(playground, 80, 23, Palette(), Trim()).canvas)


def test_a_click_selects_the_unit_whose_number_is_under_it():
    playground = played("moons", "example 1")
    seen = signals(playground)
    text, canvas = squeeze(seen.value(seen.network.output(2))[0, 3], 6), drawn(playground, "layers")
    y = next(y for y in range(canvas.height) if text in canvas.line(y))
    x = canvas.line(y).index(text)
    assert BY_NAME["layers"].click(playground, x, y, 80, 14, Palette()) == "select 2 4"


def test_points_lie_on_the_color_of_their_class_once_it_is_learned():
    canvas = drawn(played("xor", "step 300"), "boundary", 66, 20)
    middle = shade(SHADES // 2)
    for glyph, side in (("○", -1), ("●", 1)):
        papers = canvas.paper[:, :48][canvas.chars[:, :48] == ord(glyph)].astype(int)
        assert len(papers) > 30
        assert np.mean(np.sign(papers - middle) == side) > 0.9


def test_without_color_each_class_has_the_ground_that_its_key_shows():
    canvas = drawn(played("blobs", "step 300"), "boundary", 66, 20, Palette("none"))
    lines = [canvas.line(y) for y in range(canvas.height)]
    grounds = {m: next(x for x in lines if f"{m} {n} " in x).rstrip()[-1] for m, n in MARKS}
    assert len(set(grounds.values())) == 3
    for mark, ground in grounds.items():
        beside = [x[k + 1] for x in lines for k in range(47) if x[k] == mark]
        beside = [glyph for glyph in beside if glyph in grounds.values()]
        assert beside.count(ground) > 0.8 * len(beside) > 0


def test_the_confusion_matrix_counts_every_held_out_row():
    playground = played("blobs", "step 3")
    lines = str(drawn(playground, "confusion", 44, 6)).splitlines()[1:4]
    counts = np.array([line.replace("·", "0").split()[1:4] for line in lines], dtype=int)
    assert counts.sum(1).tolist() == np.bincount(survey(playground).test.labels).tolist()
    assert np.trace(counts) / counts.sum() == playground.run.metrics["test_accuracy"]


def test_dead_units_are_marked_as_often_as_they_are_counted():
    playground = played("dead-relu", "step 200")
    dead = measure(playground, "dead")
    assert str(drawn(playground, "layers")).count("✗") == dead > 0


def test_examples_are_shown_under_their_labels_with_the_wrong_ones_marked():
    playground = played("shapes", "step 3")
    data, a = playground.problem.dataset, playground.problem.point(playground.run.state.weights)
    rows = data.train.take(slice(8))
    first = np.maximum(rows.x @ a["W1"] + a["b1"], 0)
    scores = np.maximum(first @ a["W2"] + a["b2"], 0) @ a["W3"] + a["b3"]
    heading = drawn(playground, "examples", 80, 5).line(0)
    assert heading.replace("✗", "").split() == [data.classes[k] for k in rows.labels]
    assert heading.count("✗") == np.count_nonzero(scores.argmax(1) != rows.labels) > 0


def test_the_diagonal_does_not_hide_good_predictions():
    xs = np.linspace(0, 1, 80)
    columns = {"a": xs.tolist(), "b": (xs**2).tolist(), "y": (3 * xs).tolist()}
    playground = played(Scenario(data=Data(columns=columns, target="y")), "step 300")
    canvas = drawn(playground, "fit", 40, 8)
    assert sum(canvas.line(y).count("■") for y in range(1, 8)) >= 10


def test_sizes_keep_the_gradient_back_while_it_is_being_predicted():
    playground = played("vanishing")
    assert "gradient" in drawn(playground, "sizes").line(0)
    playground.predicting = True
    assert "gradient" not in drawn(playground, "sizes").line(0)


def test_a_network_at_its_start_is_drawn_without_plotext(monkeypatch):
    monkeypatch.setattr(chart, "draw_line", lambda *_: pytest.fail("a line needs plotext"))
    frame = draw_screen(Playground(load("spiral")), 120, 40, Palette("256"), Trim())
    assert "held-out" in str(frame.canvas)


def test_without_color_a_negative_pixel_does_not_hide_behind_its_neighbor():
    values = np.array([[-1.0, 0, 1], [0, -1, -0.5]])
    assert str(draw_signed(values, 1, (2, 3), Palette("none"), calm=True)) == "==#"


def test_a_size_that_has_no_room_is_left_out_and_not_called_zero():
    playground = played(Scenario(data=Data(kind="moons"), model=Model(hidden=(6,), repeat=30)))
    assert min(survey(playground).sizes[0]) > 0.001
    assert "≈0" not in str(drawn(playground, "layers"))


@pytest.mark.parametrize("width", range(60, 121, 5))
def test_the_words_over_and_under_the_layers_stay_apart(width):
    text = str(drawn(played("spiral", "backward"), "layers", width))
    assert "per row" in text and not re.search(r"\Sper row|\S∂loss", text)
