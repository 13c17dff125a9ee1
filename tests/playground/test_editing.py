import numpy as np
import pytest

from backprop_tui.data.spec import Data
from backprop_tui.errors import InputError
from backprop_tui.playground.commands import perform
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.files import from_toml, read, to_toml
from backprop_tui.scenario.format import Scenario
from backprop_tui.scenario.overrides import changed
from backprop_tui.scenario.saving import save
from backprop_tui.training.optimizers import Settings
from tests.playground.playing import played

NETWORK = """W = param(randn(2, 5))
b = param(zeros(5))
h = tanh(X @ W + b)
V = param(randn(5, 1)/2)
output = h @ V
loss = mean(cross_entropy(output, y))"""
SMALL = "W = param([[1, 2], [3, 4]])\nk = param(2)\nL = k*sum((W @ x)^2)"


def network(text=NETWORK, *lines):
    scenario = Scenario(loss=text, data=Data(kind="xor"), optimizer=Settings(name="adam"))
    return played(scenario, "step 5", *lines)


def small(*lines):
    return played(Scenario(loss=SMALL, inputs={"x": [1, -1]}), *lines)


def point(playground):
    values = playground.problem.point(playground.run.state.weights)
    return {name: np.asarray(x).tolist() for name, x in values.items()}


def test_an_edit_keeps_the_weights_the_data_and_the_optimizer():
    playground = network()
    before, rate = point(playground), playground.run.settings.rate
    perform(playground, f"formula {NETWORK.replace('tanh', 'relu')}")
    assert point(playground) == before
    assert (playground.run.settings.name, playground.run.settings.rate) == ("adam", rate)
    x, y = playground.problem.columns.values()
    scores = np.maximum(x @ before["W"] + before["b"], 0) @ before["V"]
    assert playground.run.loss == pytest.approx(np.mean(np.logaddexp(0, scores) - scores * y))


@pytest.mark.parametrize(
    ("old", "new", "kept"),
    [
        ("V = ", "U = param(randn(5, 5))\nh = h @ U\nV = ", "W b V"),
        ("zeros(5)", "ones(5)", "W V"),
        ("/2", "/3", "W b"),
        ("5", "6", ""),
        ("randn(2, 5)", "randn(X.shape[1],  5)", "W b V"),
        ("W = ", "np.random.seed(1)\nW = ", "b"),
        ("b = param(zeros(5))", "", "W b V"),
        ("b = param(zeros(5))", "b = zeros(5)", "W V"),
    ],
)
def test_only_a_new_name_shape_or_start_begins_afresh(old, new, kept):
    playground, text = network(), NETWORK.replace(old, new)
    before = point(playground)
    perform(playground, f"formula {text}")
    after = point(playground)
    assert {name for name in after if after[name] == before.get(name)} == set(kept.split())
    if fresh := after.keys() - set(kept.split()):
        anew = point(played(Scenario(loss=text, data=Data(kind="xor"))))
        assert all(after[name] == anew[name] for name in fresh)


def test_plain_numbers_that_are_pasted_win_over_values_of_the_same_names():
    playground = played(("a*b", {"a": 5, "b": 6}), "formula a = 2\nb = -3\nL = (a*b)^2")
    assert point(playground) == {"a": 2, "b": -3}
    perform(playground, "step")
    b = point(playground)["b"]
    perform(playground, "formula a = 7\nb = -3\nL = (a*b)^2")
    assert point(playground) == {"a": 7, "b": b} and b != -3


def test_a_result_that_is_no_loss_is_refused_at_its_line():
    playground = small()
    with pytest.raises(InputError, match=r"formula 3:1: The loss must be one number.* 2"):
        perform(playground, f"formula {SMALL.replace('sum', '')}")
    assert playground.scenario.loss == SMALL


def test_a_misspelt_array_is_named_as_such():
    with pytest.raises(InputError, match=r"5:10: hiden has no value.* Did you mean hidden\?"):
        network(NETWORK, "formula " + NETWORK.replace("h =", "hidden =").replace("h @", "hiden @"))


def test_entries_rows_and_whole_arrays_move_and_come_back():
    playground = small("move W[0,1]=7, W[1]=[0, 1], x[0]=2")
    assert point(playground) == {"W": [[1, 7], [0, 1]], "k": 2}
    assert playground.run.loss == 2 * (25 + 1)
    perform(playground, "move W=0.5")
    assert point(playground)["W"] == [[0.5] * 2] * 2
    perform(playground, "undo")
    assert playground.run.loss == 52
    perform(playground, "reset")
    assert (point(playground)["W"], playground.run.loss) == ([[1, 2], [3, 4]], 4)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("move W[2,0]=1", "there is no W.2,0.: W is 2×2"),
        ("move k[0]=1", "k is one number"),
        ("move W[0]=[1,2,3]", "is given .*3"),
        ("move W=[1,2,3]", "the program makes it 2×2"),
        ("move x=[1,2,3]", "cannot multiply"),
        ("train W[0,1]", "as a whole"),
    ],
)
def test_what_does_not_fit_is_refused(line, said):
    playground = small()
    with pytest.raises(InputError, match=said):
        perform(playground, line)
    assert playground.run.loss == 4


def test_a_declared_parameter_can_be_fixed_and_stays_so_through_an_edit():
    playground = small("train k x", "step", f"formula {SMALL} + k^2")
    assert set(playground.problem.names) == {"k", "x"}
    assert playground.problem.fixed["W"].tolist() == [[1, 2], [3, 4]]
    perform(playground, "train W")
    assert playground.problem.names == ("W",)


@pytest.mark.parametrize("lines", [[], ["step 7"], ["step 2", "pin", "move W[0,0]=3", "step 3"]])
def test_many_kept_weights_are_saved_as_arrays_and_reopen_to_the_same_numbers(lines, tmp_path):
    wide = NETWORK.replace("5", "400")
    playground = network(wide, f"formula {wide.replace('tanh', 'relu')}", *lines)
    path = tmp_path / "run.toml"
    assert len(save(playground.snapshot(), path)) == 2
    assert path.stat().st_size < 3_000
    for scenario in (read(path), from_toml(to_toml(playground.snapshot()))):
        again = Playground(scenario)
        assert point(again) == point(playground)
        assert list(again.experiment.start) == list(playground.experiment.start)
        assert again.run.state.step == playground.run.state.step
        assert len(again.experiment.rivals) == len(playground.experiment.rivals)
    other = Playground(changed(read(path), {"data.batch": 8}))
    assert list(other.run.state.weights) == list(playground.experiment.start)
    path.with_suffix(".safetensors").unlink()
    with pytest.raises(InputError, match="missing or has changed"):
        Playground(read(path))


@pytest.mark.parametrize(
    ("name", "setup"),
    [
        ("xor", ["adjust frozen 1"]),
        ("xor", ["adjust dropout 0.2", "adjust normalization batch"]),
        ("spiral", ["move W1[0,1]=2", "train W1 b2"]),
        ("lstm", ["move verb_bias=1"]),
        ("embeddings", []),
    ],
)
def test_a_built_in_model_steps_alike_as_a_program_and_once_saved(name, setup, tmp_path):
    preset, typed = (played(name, *setup, "step 2") for _ in range(2))
    first = preset.problem.packing.label(0)
    perform(preset, f"move {first}={float(preset.run.state.weights[0])!r}")
    perform(typed, f"formula {typed.problem.model.text}\n# my own")
    steppers = [preset, typed]
    for k, playground in enumerate((preset, typed)):
        save(playground.snapshot(), path := tmp_path / f"{k}.toml")
        steppers.append(Playground(read(path)))
    for playground in steppers:
        perform(playground, "step 3")
        assert playground.problem.names == preset.problem.names
        assert playground.run.state.weights == pytest.approx(preset.run.state.weights, rel=1e-9)


def test_a_parameter_whose_start_was_edited_is_not_called_new():
    text = "a = param(2); tau = param({}); (a - tau)^2"
    playground = played(Scenario(loss=text.format(500)), "step 2", f"formula {text.format(900)}")
    assert "Kept: a. Starting afresh: tau=900." in playground.message
    assert "New" not in playground.message
