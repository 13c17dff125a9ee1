"""The convolutional preset computes what PyTorch does, and works as any network does."""

import json
from pathlib import Path

import numpy as np
import pytest

from backprop_tui.explain.layers.finding import network_of
from backprop_tui.playground.commands import perform
from backprop_tui.playground.facts import measure
from backprop_tui.playground.network.dials import data_dials, model_dials
from backprop_tui.playground.network.preset import architecture
from backprop_tui.playground.notes import present_notes
from tests.cli.calling import answer
from tests.pictures.making import opened, written
from tests.pictures.torch_models import CASES, start, table
from tests.playground.playing import played

LINES = (Path(__file__).parents[1] / "cases" / "convolutions.jsonl").read_text().splitlines()
STORED = {row["case"]: row for row in map(json.loads, LINES)}
SMALL = "set data.size=80"


@pytest.mark.parametrize(("precision", "tolerance"), [("float64", 1e-11), ("float32", 1e-4)])
@pytest.mark.parametrize("case", CASES)
def test_the_gradient_of_a_step_is_pytorchs(tmp_path, case, precision, tolerance):
    picture, model, stored = CASES[case]["picture"], CASES[case]["model"], STORED[case]
    labels, pixels = table(*picture)
    file = written(tmp_path / "t.csv", np.column_stack([labels, pixels.reshape(len(labels), -1)]))
    playground = opened(
        data={"file": str(file), "picture": picture, "target": "column 1", "task": "classes"},
        model=model,
        precision=precision,
        parameters={k: start(k, np.shape(x)).tolist() for k, x in stored["gradient"].items()},
    )
    state = playground.run.state
    found = playground.problem.point(state.gradient)
    assert found.keys() == stored["gradient"].keys()
    assert state.loss == pytest.approx(stored["loss"], rel=tolerance)
    for name, expected in stored["gradient"].items():
        assert np.abs(expected).max() > 1e-3
        np.testing.assert_allclose(found[name], expected, atol=tolerance * np.abs(expected).max())


def test_every_dial_turns_and_the_parameters_are_as_many_as_counted():
    playground = played("convolution", SMALL, "adjust layers 1")
    for dial in [*model_dials(playground), *data_dials(playground)]:
        for choice in {dial.choices[0], dial.choices[-1]} - {"5000", "100", "1000"}:
            twin = playground.copy()
            perform(twin, f"adjust {dial.name} {choice}")
            assert architecture(twin).size == twin.problem.model.size, (dial.name, choice)


def test_the_manual_shows_the_usual_program():
    manual = (Path(__file__).parents[2] / "docs" / "pictures.md").read_text("utf-8")
    assert opened(data={"kind": "digits", "picture": [8, 8]}).problem.model.text in manual


@pytest.mark.parametrize("picture", [[8, 256], [65, 65], [256, 256]])
def test_the_defaults_are_within_the_limits_at_any_size(picture):
    playground = opened(
        data={"kind": "solids", "picture": picture, "size": 44 if 65 in picture else 4}
    )
    assert np.isfinite(playground.run.state.loss)


def test_frozen_layers_count_from_the_first_convolution():
    assert played("convolution", SMALL, "adjust frozen 1").problem.fixed.keys() == {"K1", "c1"}


def test_stepping_back_saving_and_editing_the_program_keep_the_run(tmp_path):
    playground = played("convolution", "step 12")
    expected = np.array(playground.run.state.weights)
    for line in ("step 20", "back 20"):
        perform(playground, line)
    np.testing.assert_array_equal(playground.run.state.weights, expected)
    typed = played("convolution", f"formula {playground.problem.model.text}", "step 12")
    assert not typed.scenario.is_network
    np.testing.assert_array_equal(typed.run.state.weights, expected)
    answer(f"run convolution --steps 5 --save {tmp_path / 'm.toml'}")
    later = answer(f"run {tmp_path / 'm.toml'} --steps 7")["parameters"]
    np.testing.assert_array_equal(later["K1"], playground.problem.point(expected)["K1"])


AS_IN_PYTORCH = """
x = X.view(-1, 1, 12, 12)
A = param(randn(4, 1, 3, 3)/3); B = param(randn(5, 4, 2, 2)/4); shift = param(zeros(5))
x = F.relu(F.max_pool2d(F.conv2d(x, A), 2))
x = torch.tanh(F.conv2d(x, B, shift, stride=2))
output = x.flatten(1) @ param(randn(20, 4)/4)
loss = mean(softmax_cross_entropy(output, y))
"""


def test_the_layers_of_a_typed_program_are_found_whatever_their_order():
    network = network_of(played("convolution", SMALL, f"formula {AS_IN_PYTORCH}").problem)
    found = [(x.weight, x.bias, x.window, x.activation, bool(x.pooled)) for x in network.layers]
    assert found[:2] == [("A", None, (3, 3), "relu", True), ("B", "shift", (2, 2), "tanh", False)]
    assert network.stacked and network.widths == (1, 4, 5, 4)


def texts(playground):
    return {note.kind: note.text for note in present_notes(playground)}


def test_diagnoses_count_filters_and_not_their_pixels():
    assert not texts(played("convolution", SMALL))
    twins = played("convolution", SMALL, "break equal", "step 3")
    assert "All 6 filters of layer 1" in texts(twins)["symmetry"]
    silent = played("convolution", SMALL, "set parameters.c2=[-9,-9,-9,-9,-9,-9,-9,9]")
    assert (measure(silent, "dead_1"), measure(silent, "dead_2")) == (0, 7)
    assert "No example activates 7 of the 14 filters," in texts(silent)["dead-units"]


def test_a_network_is_called_linear_only_if_its_pooling_is():
    lines = SMALL, "set model.activation=none"
    assert "linear" not in texts(played("convolution", *lines))
    assert "linear" in texts(played("convolution", *lines, "adjust anywhere off"))


@pytest.mark.parametrize(
    ("weights", "share"),
    [
        ([[1, 0, -1]] * 3, 1),
        ([[1, 2, 1], [0, 0, 0], [-1, -2, -1]], 8 / 9),
        ([[0, 1, 0], [1, -4, 1], [0, 1, 0]], 0),
    ],
)
def test_edge_share_is_the_part_of_a_filter_that_is_a_tilt(weights, share):
    playground = played(
        "convolution",
        SMALL,
        "set model.filters=1",
        f"set parameters.K1={[[weights]]}".replace(", ", ","),
    )
    assert measure(playground, "edge_share") == pytest.approx(share)
