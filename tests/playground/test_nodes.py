"""Selecting, folding and opening arrays, judged on the screen against NumPy."""

import random
import re

import numpy as np
import pytest

from backprop_tui.errors import InputError
from backprop_tui.explain.spelling import labels
from backprop_tui.playground.commands import perform
from backprop_tui.playground.nodes import deeper, open_entry, outward
from backprop_tui.playground.state import Playground
from backprop_tui.playground.walking import folded, present_pass, present_step, present_walk
from backprop_tui.scenario.format import Scenario
from backprop_tui.views.catalog import showing
from backprop_tui.views.palette import Ink, Palette
from backprop_tui.views.screen import Trim, draw_screen
from tests.programs import random_program, run_with_numpy

PLAIN = Palette("none")
LAYER = """
X = randn(32, 2)
y = zeros(32)
def layer(h, width):
    W = param(randn(h.shape[-1], width)/sqrt(h.shape[-1]))
    return h @ W + param(zeros(width))
h = tanh(layer(X, 16))
"""
END = "output = layer(h, 3)\nloss = mean(softmax_cross_entropy(output, y))"
STACK = LAYER + "h = tanh(layer(h, 16))\n" * 19 + END
RESIDUAL = LAYER + "for i in range(3):\n    h = h + tanh(layer(h, 16))\n" + END
LSTM = """
xs = randn(40, 8)
W = param(randn(16, 32)/4)
b = param(zeros(32))
v = param(randn(8))
h = zeros(8)
c = zeros(8)
for t in range(40):
    z = concatenate([xs[t], h]) @ W + b
    c = sigmoid(z[:8])*c + sigmoid(z[8:16])*tanh(z[16:24])
    h = sigmoid(z[24:])*tanh(c)
loss = (h @ v - 1)^2
"""
ATTENTION = """
X = randn(6, 8)
Wq = param(randn(8, 4)); Wk = param(randn(8, 4)); Wv = param(randn(8, 4))
Q = X @ Wq; K = X @ Wk; V = X @ Wv
A = softmax(Q @ K.T/sqrt(4))
out = A @ V
loss = mean(out^2)
"""
MATRIX = "W = param([[0.1, 0.5], [-0.3, 0.8]]); x = param([0.2, 0.4]); q = W @ x; sum(q^2)"


def opened(text, *commands):
    playground = Playground(Scenario(loss=text))
    for command in ("focus graph", *commands):
        perform(playground, command)
    return playground


def pane(playground, width=80, height=8):
    return showing(playground, "graph").draw(playground, width, height, PLAIN)


def names(playground):
    return labels(folded(playground).graph)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (STACK, ["[layer, tanh ×20] h₂₀", "32×16", "output"]),
        (RESIDUAL, ["[layer]", "[for i ×3]", "32×3"]),
        (LSTM, ["[for t ×40] h₃₉", "◆W", "16×32", "◆b"]),
        (ATTENTION, ["◆Wq", "◆Wk", "◆Wv", "[softmax] A", "6×6"]),
    ],
)
def test_the_usual_models_are_seen_whole_at_80_by_23(text, words):
    playground = opened(text, "backward")
    frame = draw_screen(playground, 80, 23, PLAIN, Trim())
    picture = str(pane(playground, *frame.panes["graph"][2:]))
    assert not set(picture) & set("«»↑↓")
    assert [word for word in [*words, "loss"] if word not in picture] == []


def test_a_long_loop_opens_to_its_ends_then_to_tens_and_closes_again():
    playground = opened(LSTM, "unfold h39")
    titles = folded(playground).graph.titles
    assert list(titles.values()) == ["t = 0", "t = 1…38", "t = 39"]
    perform(playground, "select z17")
    assert {"z₁₇", "c₁₆,h₁₆", "c₁₀,h₁₀", "c₃₀,h₃₀"} <= set(names(playground))
    assert showing(playground, "graph").words(playground)[-2][0] == "In for t ×40 › t = 17. "
    while command := outward(playground):
        perform(playground, command)
    assert names(playground) == names(opened(LSTM))


def test_a_few_like_lines_stay_in_view_and_many_fold():
    def boxes(lines):
        shown = folded(opened(f"x = param(randn(9)); {lines}", "backward")).graph
        return [node.setting for node in shown.nodes if node.op == "box"]

    assert not boxes("sum([x[i]^2 for i in range(4)])")
    assert len(boxes("sum([x[i]^2 for i in range(9)]) + sum([x[0]*x[i] for i in range(9)])")) >= 2


def test_a_wire_from_out_of_view_says_whose_it_is():
    picture = str(pane(opened(LSTM, "unfold h39", "select loss")))
    assert sorted(re.findall(r"(?m)^[« ] (\S+) ─+[┼┴]", picture)) == ["xs", "◆W", "◆b"]


@pytest.mark.parametrize("returned", ["param(randn(3))", "[sin(x), param(randn(3))][1]"])
def test_a_call_that_gives_a_parameter_can_be_walked(returned):
    text = f"x = param([1, 2])\ndef f():\n    return {returned}\nsum(f()*f()) + sum(x)"
    playground = opened(text)
    playground.selection.groups = {"f#1": False, "f#2": False}
    assert all(step.headline for step in present_walk(playground))


def test_labels_differ_and_each_selects_its_node():
    for text in (STACK, RESIDUAL, ATTENTION):
        playground = opened(text)
        graph = present_pass(playground).graph
        for i, node in enumerate(graph.nodes):
            if node.op not in ("positions", "constant", "array"):
                perform(playground, f"select {labels(graph)[i]}")
                assert playground.selected == i
                assert (playground.selected,) == folded(playground).results[
                    folded(playground).shown_as[i]
                ]


def test_the_walk_keeps_its_place_as_boxes_open_and_close():
    playground = opened(RESIDUAL)
    for position in range(len(present_walk(playground))):
        playground.position, playground.selection.groups = position, {}
        act = present_step(playground).act
        for command in ("select W3", "fold", "fold all"):
            perform(playground, command)
            assert present_step(playground).act == act


def test_small_arrays_show_their_numbers_and_open_to_any_entry():
    playground = opened(MATRIX, "backward")
    numbers = re.findall(r"-?\d\.\d\d\b", str(pane(playground)))
    assert {"0.09", "0.18", "0.10", "0.21", "-0.11", "0.64"} <= set(numbers)
    perform(playground, "forward")
    assert re.search(r"0\.10  0\.50 .*\n *-0\.30  0\.80", str(pane(playground)))
    perform(playground, "values W[-1,0]")
    view = showing(playground, "graph")
    assert view.words(playground)[0][0] == "W[1,0] = -0.300000   ∂W[1,0] = 0.104000"
    assert [view.arrow(playground, way) for way in ("up", "down", "right")] == [
        "values [0,0]", "values [1,0]", "values [1,1]",
    ]  # fmt: skip
    perform(playground, "values")
    assert showing(playground, "graph").name == "circuit"


@pytest.mark.parametrize(
    "command",
    [
        "values W[2,0]",
        "values W[0]",
        "values W[,]",
        "values L",
        "values",
        "unfold W",
        "fold",
        "fold x",
    ],
)
def test_a_command_that_cannot_work_changes_nothing(command):
    playground = opened(MATRIX)
    with pytest.raises(InputError):
        perform(playground, command)
    assert playground.selected is playground.selection.array is None


def test_labels_and_conditions_are_shown_without_a_gradient():
    assert "∂" not in str(pane(opened(RESIDUAL, "values y")))
    assert "∂X" in str(pane(opened(RESIDUAL, "values X")))
    assert "∂" not in str(pane(opened("x = param([1, -2]); sum(where(x > 0, x, 0))", "values x>0")))


def test_a_second_click_opens_a_box_and_then_an_array():
    playground = opened(RESIDUAL)
    for word, opens in (("[for i", "unfold"), ("tanh h", "values")):
        for expected in ("select #", opens):
            rows = str(pane(playground, 200, 20)).split("\n")
            y, x = next((y, row.index(word)) for y, row in enumerate(rows) if word in row)
            command = showing(playground, "graph").click(playground, x, y, 200, 20, PLAIN)
            assert command.startswith(expected)
            perform(playground, command)
    assert open_entry(playground) == (0, 0)


def declared(text, point):
    return "\n".join([*(f"{k} = param(np.array({x.tolist()}))" for k, x in point.items()), text])


@pytest.mark.parametrize("seed", range(12))
def test_an_open_array_shows_what_numpy_and_a_nudge_give(seed):
    rng = random.Random(seed)
    text, point = random_program(rng, 3)
    entry = tuple(map(rng.randrange, point["x0"].shape))
    nudge = np.zeros_like(point["x0"])
    nudge[entry] = 1e-6
    high, low = (run_with_numpy(text, point | {"x0": point["x0"] + d}) for d in (nudge, -nudge))
    playground = opened(declared(text, point), f"values x0{list(entry)}")
    for size in ((80, 8), (120, 17), (40, 12)):
        canvas = pane(playground, *size)
        lit = "".join(map(chr, np.where(canvas.paper == Ink.ACTIVE, canvas.chars, 32).flat))
        expected = [point["x0"][entry], (high - low) / 2e-6]
        assert [*map(float, lit.split())] == pytest.approx(expected, abs=0.006)


@pytest.mark.parametrize("seed", range(12))
def test_any_keys_on_any_program_at_any_size(seed):
    rng = random.Random(seed)
    playground = opened(declared(*random_program(rng, 4)) if seed > 1 else (LSTM, STACK)[seed])
    for _ in range(30):
        view = showing(playground, "graph")
        commands = [view.arrow(playground, way) for way in ("left", "left", "up", "down", "right")]
        commands += [deeper(playground)] * 3 + [outward(playground), "backward", "next 3"]
        perform(playground, rng.choice([command for command in commands if command]))
        size = rng.choice([(80, 23), (80, 23), (120, 40), (40, 12), (18, 7)])
        palette = Palette(rng.choice(["true", "16", "none"]))
        frame = draw_screen(playground, *size, palette, Trim())
        if playground.selected is not None and size[0] >= 80:
            x, y, width, height = frame.panes["graph"]
            assert (frame.canvas.paper[y : y + height, x : x + width] == Ink.ACTIVE).any()


def test_nothing_opens_while_the_learner_predicts():
    playground = opened(RESIDUAL)
    before, playground.predicting = names(playground), True
    perform(playground, "select W3")
    for command in ("unfold", "fold all", "values X"):
        with pytest.raises(InputError, match="predict"):
            perform(playground, command)
    assert names(playground) == before
