"""Layers are found in typed programs by what they compute, and all that is said of them holds."""

from pathlib import Path

import numpy as np
import pytest

from backprop_tui.data.spec import Data
from backprop_tui.errors import InputError
from backprop_tui.explain.layers.neuron import open_neuron
from backprop_tui.playground.claims import broken_claims
from backprop_tui.playground.commands import perform
from backprop_tui.playground.facts import measure
from backprop_tui.playground.network.layers import network, signals, survey
from backprop_tui.playground.notes import present_notes
from backprop_tui.playground.state import PANES, Playground
from backprop_tui.playground.walking import present_walk
from backprop_tui.scenario.format import Scenario
from backprop_tui.scenario.library import load
from backprop_tui.scenario.overrides import changed
from backprop_tui.training.optimizers import Settings
from backprop_tui.views.catalog import chosen, offered
from backprop_tui.views.palette import Palette
from backprop_tui.views.screen import Trim, draw_screen
from tests.playground.playing import played

WEIGHTS = "A = param(randn(2, 5)); c = param(randn(5)); B = param(randn(5, 1))\n"
SQUARE = "C = param(randn(5, 5))\n"
LOSS = "\nloss = mean(cross_entropy(output, y))"
HOMEWORK = """
first = param(randn(5, 2)); shift = param(randn(5, 1)); last = param(randn(1, 5))
hidden = np.maximum(0, first @ X.T + shift)
output = (1/(1 + np.exp(-(last @ hidden)))).T
loss = -mean(y*log(output) + (1 - y)*log(1 - output))
"""
PROGRAMS = {
    "homework": HOMEWORK,
    "torch": "A = param(randn(5, 2)); c = param(randn(5)); B = param(randn(1, 5))\n"
    f"output = F.linear(F.relu(F.linear(X, A, c)), B){LOSS}",
    "residual": f"{WEIGHTS}{SQUARE}h = X @ A + c; h = h + relu(h @ C); output = h @ B{LOSS}",
    "normalized": f"{WEIGHTS}output = dropout(gelu(batch_norm(X @ A + c)), 0.2) @ B{LOSS}",
    "gated": f"{WEIGHTS}output = (tanh(X @ A)*sigmoid(X @ param(randn(2, 5)) + c)) @ B{LOSS}",
    "no output": f"{WEIGHTS}loss = sum((tanh(X @ A + c) @ B - y)^2)",
    "no layer": f"output = sin(X*param([1, 2])).sum(1, keepdims=True){LOSS}",
    "two scores": "output = tanh(X @ param(randn(2, 9))) @ param(randn(9, 2))\n"
    "loss = mean(softmax_cross_entropy(output, y))",
}


def typed(text, *lines):
    return played(Scenario(loss=text, data=Data(kind="moons"), optimizer=Settings("adam")), *lines)


def hidden(expression):
    return typed(f"{WEIGHTS}z = X @ A + c\nh = {expression}\noutput = h @ B{LOSS}")


def kinds(playground):
    return {note.kind for note in present_notes(playground)}


def views(playground):
    return {view.name for pane in PANES for view in offered(playground, pane)}


@pytest.mark.parametrize(
    ("expression", "activation", "normalization"),
    [
        ("max(z, 0)", "relu", "none"), ("z*(z > 0)", "relu", "none"),
        ("where(z > 0, z, 0.01*z)", "leaky_relu", "none"), ("1/(1 + exp(-z))", "sigmoid", "none"),
        ("(exp(z) - exp(-z))/(exp(z) + exp(-z))", "tanh", "none"), ("silu(z)", "other", "none"),
        ("2*z + 1", "none", "none"), ("relu(z) + 1", "other", "none"),
        ("tanh(layer_norm(z))", "tanh", "layer"), ("batch_norm(relu(z), c, c)", "relu", "batch"),
        ("relu((z - z.mean(0))/z.std(0))", "relu", "batch"),
        ("dropout(tanh(z), 0.5)", "tanh", "none"),
    ],
)  # fmt: skip
def test_a_step_is_known_by_what_it_computes(expression, activation, normalization):
    playground = hidden(expression)
    found = network(playground)
    first = found.layer(1)
    assert (found.widths, found.stacked, first.weight, first.bias) == ((2, 5, 1), True, "A", "c")
    assert (first.activation, first.normalization) == (activation, normalization)
    assert first.output == playground.problem.model.usual.node("h")
    assert ("linear" in kinds(playground)) == (expression == "2*z + 1")
    assert "collapse" not in views(playground)


def test_with_examples_as_columns_the_numbers_are_those_worked_by_hand():
    playground = typed(HOMEWORK, "move shift=-2")
    a, data = playground.problem.point(playground.run.state.weights), playground.problem.dataset
    values = np.maximum(data.train.x @ a["first"].T - 2, 0)
    np.testing.assert_allclose(survey(playground).activations[1], values)
    assert measure(playground, "dead") == np.count_nonzero(~values.any(0)) > 0
    scores = (values @ a["last"].T)[:37]
    slopes = (1 / (1 + np.exp(-scores)) - data.train.y[:37]) @ a["last"]
    assert measure(playground, "gradient_1") == pytest.approx(np.sqrt(np.mean(slopes**2)))


def test_a_unit_on_a_residual_path_is_dead_though_the_path_goes_on():
    text = PROGRAMS["residual"].replace("h @ C", "h @ C + param(zeros(5) - 100)")
    playground = typed(text)
    assert (measure(playground, "skips"), measure(playground, "dead_2")) == (1, 5)
    assert "5 of the 5 ReLUs" in next(
        n.text for n in present_notes(playground) if n.kind == "dead-units"
    )


@pytest.mark.parametrize(("after", "alike"), [("ones(5, 1)", True), ("randn(5, 1)", False)])
def test_equal_units_are_called_symmetric_only_if_they_stay_equal(after, alike):
    playground = typed(f"output = tanh(X @ param(ones(2, 5))) @ param({after}){LOSS}")
    assert ("symmetry" in kinds(playground)) == alike
    perform(playground, "step 20")
    assert (measure(playground, "distinct") == 1) == alike


def test_views_are_offered_only_where_they_are_true():
    assert {"layers", "boundary", "units", "sizes", "circuit"} <= views(typed(HOMEWORK))
    gated = views(typed(PROGRAMS["gated"]))
    assert {"boundary", "confusion"} <= gated and not {"layers", "sizes", "cures"} & gated
    assert not {"boundary", "accuracy"} & views(typed(PROGRAMS["no output"]))
    assert "boundary" not in views(hidden("tanh(z - z.mean(0))"))
    assert "boundary" not in views(hidden("tanh(z + y)"))
    copying = f"{WEIGHTS}output = relu(X @ A) @ A.T\nloss = mean((output - X)^2)"
    assert not {"boundary", "accuracy"} & views(typed(copying))
    assert "layers" not in views(typed(f"{WEIGHTS}output = (tanh(X @ A) @ c)[:, None]{LOSS}"))
    assert "layers" in views(typed(f"{WEIGHTS}output = relu(dropout(X, 0.1) @ A) @ B{LOSS}"))
    assert np.isnan(measure(typed("loss = mean((param(1) - y)^2)"), "value_0"))
    assert "collapse" in views(hidden("dropout(z, 0.1)"))


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_typed_model_draws_each_view_and_each_step_and_answers_as_it_is_scored(name):
    playground = typed(PROGRAMS[name], "step 30", "entries off")
    for view in sorted(views(playground) - {"sweep", "plane", "landscape", "circuit"}):
        perform(playground, f"show {view}")
        assert "step 30" in str(draw_screen(playground, 80, 23, Palette(), Trim()).canvas)
    if (seen := survey(playground)).answers:
        right = (seen.scores(seen.test.x) > 0) == seen.test.y
        assert right.mean() == playground.run.metrics["test_accuracy"]
    for setup in ("row off", "row 2", "mode forward") if "layers" in views(playground) else ():
        perform(playground, setup)
        perform(playground, "act forward")
        for _ in range(min(40, len(present_walk(playground)) - 1)):
            perform(playground, "next")
            draw_screen(playground, 80, 23, Palette(), Trim())


@pytest.mark.parametrize("name", ["homework", "torch", "residual", "normalized"])
@pytest.mark.parametrize("most", [2, 9])
def test_an_opened_unit_has_the_networks_numbers(name, most):
    seen = signals(typed(PROGRAMS[name], "step 5", "row 4"))
    for number, layer in enumerate(seen.network.layers, 1):
        neuron, unit = open_neuron(seen, number, layer.units - 1, most), layer.units - 1
        inputs = neuron.graph.inputs
        assert neuron.value(neuron.graph.named["z"]) == pytest.approx(
            seen.value(layer.total)[0, -1]
        )
        slopes = layer.matrix(seen.numbers.derivative(seen.network.graph.inputs[layer.weight]))
        for key in (key for key in inputs if key[0] == "w"):
            assert neuron.gradient(inputs[key]) == pytest.approx(slopes[int(key[1:]) - 1, unit])


@pytest.mark.parametrize("name", ["xor", "vanishing", "dead-relu", "symmetry", "transfer"])
def test_a_presets_own_program_trains_and_is_diagnosed_as_the_preset_is(name):
    preset = played(name)
    twin = played(name, f"formula {preset.problem.model.text}")
    assert twin.scenario.model is None
    for playground in (preset, twin):
        perform(playground, "step 200")
    assert np.array_equal(twin.run.state.weights, preset.run.state.weights)
    assert twin.problem.measure_every == preset.problem.measure_every
    assert [note.text for note in present_notes(twin)] == [
        note.text for note in present_notes(preset)
    ]
    assert views(twin) == views(preset) - {"cures"}
    for command in ("break", "adjust width 3"):
        with pytest.raises(InputError):
            perform(twin, command)
    perform(twin, "adjust noise 0.3")
    assert twin.scenario.data.noise == 0.3


def test_a_presets_moved_weight_is_saved_and_gives_way_to_a_dial():
    playground = played("xor", "move W1[0,0]=3", "step 2")
    assert Playground(playground.snapshot()).run.state.loss == playground.run.state.loss
    perform(playground, "adjust width 3")
    assert network(playground).widths == (2, 3, 3, 1)


def test_the_residual_scenario_holds_for_most_other_seeds():
    others = (changed(load("residual"), {"seed": seed}) for seed in range(1, 6))
    assert sum(not list(broken_claims(scenario)) for scenario in others) >= 4


def test_the_program_in_the_manual_is_that_of_xor():
    manual = Path(__file__).parents[2].joinpath("docs/networks.md").read_text("utf-8")
    assert played("xor").problem.model.text in manual


def test_a_node_inside_a_box_can_be_selected_from_the_layers():
    playground = played("xor", "set model.normalization=layer", "select centered")
    assert chosen(playground, "graph").name == "circuit"
    assert "centered" in str(draw_screen(playground, 80, 23, Palette(), Trim()).canvas)
