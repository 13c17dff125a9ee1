"""Whole files as courses hand them out, with their own names, functions and conventions."""

import re
from pathlib import Path

import numpy as np
import pytest

from backprop_tui import Formula
from backprop_tui.language.worked import forward_only
from backprop_tui.scenario.build import build
from backprop_tui.scenario.format import Past, Scenario
from tests.cli.calling import answer, call

_TEXT = Path(__file__).with_name("coursework.txt").read_text()
FILES = dict(re.findall(r"#### (.*?)\n(.*?)(?=####|\Z)", _TEXT, re.S))

# fmt: off
TRAINED = {
    "word2vec": "centerWordVec outsideVectors",
    "one function for cost and gradients": "w b",
    "a planar classifier": "W1 b1 W2 b2",
    "batch norm as a layer": "x gamma beta",
    "backprop ninja": "C W1 b1 W2",
    "two layers": "W1 b1 W2 b2",
    "through time": "Wxh Whh",
    "a deep network in helper functions": "W1 b1 W2 b2",
    "an affine layer and a relu": "x w b",
    "a training loop": "w1 w2",
    "regularized logistic regression": "initial_theta",
    "nabla and delta": "biases1 biases2 weights1 weights2",
    "a character model": "Wxh Whh Why bh by",
    "dictionaries in and out": "W1 b1 W2 b2",
    "bars": "W1 b1 w2",
    "one step of an LSTM": "x prev_h prev_c Wx Wh b",
}
SLIPS = [
    ("word2vec", "np.outer(delta", "-7*np.outer(delta", "gradOutsideVecs", "factor"),
    ("one function for cost and gradients", "1/m * np.sum(dZ)", "np.sum(dZ)", "db", "factor"),
    ("a planar classifier", "power(A1, 2)", "power(Z1, 2)", "dZ1", "other"),
    ("a planar classifier", " * (1 - np.power(A1, 2))", "", "dZ1", "missing-local"),
    ("a planar classifier", "1/m * np.sum(dZ1", "np.sum(dZ1", "db1", "factor"),
    ("a planar classifier", "A2 - Y", "Y - A2", "dZ2", "sign"),
    ("batch norm as a layer", "mu) / N", "mu) / (N-1)", "dx", "factor"),
    ("batch norm as a layer", "* -0.5", "* -1.5", "dvar", "factor"),
    ("backprop ninja", "dC[ix] +=", "dC[ix] =", "dC", "missing-branch"),
    ("two layers", "hidden <= 0", "hidden < 0", "dhidden", "missing-local"),
    ("two layers", "dscores /= N", "dscores /= 2*N", "dscores", "factor"),
    ("through time", "Whh.T, dhraw", "Whh, dhraw", "dh", "transposed"),
    ("a deep network in helper functions", "dA * s * (1-s)", "dA * s", "dZ", "other"),
    ("a deep network in helper functions", "dot(W.T,dZ)", "dot(W,dZ)", "dA_prev", "transposed"),
    ("an affine layer and a relu", "sum(dout, axis=0)", "mean(dout, axis=0)", "db", "factor"),
    ("an affine layer and a relu", "dout * (x > 0)", "dout * (x < 0)", "dx", "other"),
    ("a training loop", "2.0 * (y_pred - y)", "2.0 * (y - y_pred)", "grad_y_pred", "sign"),
    ("regularized logistic regression", "m) * temp", "m) * theta", "grad", "other"),
    ("nabla and delta", "delta) * sp", "delta)", "delta", "missing-local"),
    ("a character model", "dbh += dhraw", "dbh += dh", "dbh", "other"),
    ("a character model", "dot(Whh.T, dhraw)", "dot(Whh, dhraw)", "dhnext", "transposed"),
    ("dictionaries in and out", "sum(delta2, axis=0)", "sum(delta2)", "gradb2", "not-summed"),
    ("bars", "(1 - h**2)", "(1 - z**2)", "z_bar", "other"),
    ("one step of an LSTM", "dg*(1-g**2)", "dg*g*(1-g)", "da", "other"),
]
# fmt: on


def verdict(text):
    return Formula(text).verify()


@pytest.mark.parametrize("title", FILES)
def test_a_right_file_passes_and_trains_its_weights(title):
    found = verdict(FILES[title])
    assert found.ok, found
    assert not any("No gradient is written" in note for note in found.remarks)
    problem = build(Scenario(loss=FILES[title])).problem
    assert " ".join(problem.names) == TRAINED[title]


@pytest.mark.parametrize(("title", "typed", "mistyped", "name", "kind"), SLIPS)
def test_a_slip_is_named_at_its_own_line(title, typed, mistyped, name, kind):
    text = FILES[title]
    found = verdict(text.replace(typed, mistyped, 1))
    fault, line = found.first_wrong, text[: text.index(typed)].count("\n") + 1
    assert (fault.name, fault.kind, fault.line) == (name, kind, line), fault
    assert [mark.status for mark in found.lines if mark.line == line][-1] == "wrong"


def run(tmp_path, command, text, *options):
    (file := tmp_path / "mine.py").write_text(text)
    return call([command, str(file), *options])


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("gradContext = -7*np.outer(delta, centerWordVec).T", "as in doutsideVectors"),
        ("other = -7*np.outer(delta, centerWordVec)", "as in doutsideVectors"),
        ("other = np.outer(y_hat, centerWordVec)", "as in doutsideVectors"),
        ("outsideVectors -= gradCenterVec", "doutsideVectors = …"),
        ("outsideVectors += np.outer(delta, centerWordVec)", "doutsideVectors = …"),
    ],
)
def test_a_line_that_cannot_be_checked_is_named_and_nothing_is_called_right(line, said, tmp_path):
    text = FILES["word2vec"].partition("gradOutsideVecs")[0] + line
    done = run(tmp_path, "verify", text)
    words = " ".join(done.stdout.split())
    assert done.exit_code == 1 and "Right at" not in words
    assert "Line 14" in words and said in words
    assert "No gradient is written for outsideVectors." in words


@pytest.mark.parametrize(
    "text",
    [
        "z = w*x + b; L = z^2; dz = 2*z; db = dz; gFirst = -dz*x",
        "z = w*x + b; L = z^2; dz = 2*z; db = dz; other = -dz*x",
        "z = w*x + b; L = z^2; L.backward(); dz = 2*z; db = dz; other = -dz*x",
        "z = w*x + b; L = z^2; gb = 2*z; gw = z*x",
        "z = w*x + b; cost = z^2; dj_db = 2*z; dj_dw = z*x",
    ],
)
def test_a_wrong_last_line_never_passes(text):
    assert not Formula(text).verify(w=1, x=2, b=3)


def test_a_pass_that_ends_in_a_misnamed_gradient_is_still_left_out_of_the_loss():
    assert Formula("z = w + b; L = z^2; dz = 2*z; dw = dz; dbias = -dz").value(w=1, b=2) == 9


def test_a_gradient_is_known_by_its_value_and_a_report_is_none():
    text = FILES["word2vec"].replace("gradOutsideVecs", "other")
    found = verdict(text + "size = np.sum(other**2)")
    assert found.ok and found.lines[-1].of == "outsideVectors"
    assert "size (line" in found.remarks[-1]


def test_a_factor_is_allowed_only_where_it_is_made_up_for():
    text = FILES["a planar classifier"]
    assert "dZ2, dZ1 are 3 times" in verdict(text).remarks[0]
    assert verdict(FILES["two layers"]).remarks == ()
    fault = verdict(text.replace("1/m * ", "")).first_wrong
    assert (fault.kind, fault.right) == ("factor", "dZ2 = (A2 - Y)/m")
    assert "divides by 3" in fault.text
    alone = text.partition("db2")[0].replace("dot(dZ2, A1.T)", "dot(A1, dZ2.T)")
    assert verdict(alone).first_wrong.name == "dW2"


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("db = sum(dZ, axis=1)", "other axes"),
        ("db = mean(dZ, axis=0)", "takes a mean"),
        ("dZ = Z - Y/3", "/3 reaches only Y"),
        ("dZ = (X - Y)/3", "X is the wrong value"),
    ],
)
def test_a_hint_names_the_slip(line, said):
    text = f"Z = X + b\nL = sum((Z - Y)^2)/6\n{'dZ = (Z - Y)/3' * (line[1] == 'b')}\n{line}"
    point = {"X": np.arange(6.0).reshape(3, 2), "b": [1, 2], "Y": np.full((3, 2), 0.3)}
    assert said in Formula(text).verify(**point).first_wrong.text


def test_a_layer_has_the_gradient_that_its_own_backward_function_gives(tmp_path):
    exec(text := FILES["batch norm as a layer"], names := {})
    assert "sum(out*dout)" in run(tmp_path, "verify", text).stderr
    found = answer(["grad", str(tmp_path / "mine.py")])["gradient"]
    for name in ("x", "gamma", "beta"):
        assert np.allclose(found[name], names[f"d{name}"])


def test_an_unnamed_loss_is_not_taken_for_a_layer():
    assert not Formula("y = 2*x\nf = sum(y^2)\ndy = ones(2)\ndx = 2*dy").verify(x=[1, 2])


def test_pytorch_gives_values_and_positions_along_an_axis():
    start = "import torch\nx = torch.tensor([[1., 5.], [7., 2.], [0., 3.]])\n"
    assert Formula(start + "x.max(1).values.sum()").value() == 15
    assert Formula(start + "v, k = torch.min(x, dim=0)\n(v*10 + k).sum()").value() == 23


def test_a_seed_of_pytorch_is_said_to_give_other_numbers(tmp_path):
    assert "not PyTorch's" in run(tmp_path, "grad", FILES["backprop ninja"]).stderr
    assert "PyTorch" not in run(tmp_path, "grad", FILES["two layers"]).stderr


@pytest.mark.parametrize(
    ("text", "trained"),
    [
        ("x = -2; y = 5; z = -4; (x + y)*z", "x y z"),
        ("w = 1; b = 0; x = 2; y = 3; (w*x + b - y)^2", "w b"),
        ("x = [1, 2]; y = [3, 4]; sum(x*y)", "x y"),
        ("a = 1; k = 2; L = (a*k)^2; da = 2*a*k^2", "a"),
        ("a = 1; k = 2; L = a*k; da = k; dk = a; k -= 0.1*dk", "k"),
    ],
)
def test_what_is_trained_by_default(text, trained):
    assert " ".join(build(Scenario(loss=text)).problem.names) == trained


def test_the_default_is_said_and_can_be_changed(tmp_path):
    text = FILES["two layers"]
    assert "Trained: W1, b1, W2, b2. Fixed: X, reg." in run(tmp_path, "grad", text).stderr
    assert run(tmp_path, "verify", text).stderr == ""
    assert "Trained: b1, b2." in run(tmp_path, "grad", text, "--fix=W1,reg=0,W2").stderr
    assert "Trained: W1, b1, W2, b2, reg." in run(tmp_path, "grad", text, "--at=reg=1").stderr
    assert "no input W3" in run(tmp_path, "grad", text, "--fix=W3").stderr
    plain, held = (answer(["grad", str(tmp_path / "mine.py"), *x]) for x in ([], ["--fix=W1"]))
    assert plain["loss"] == held["loss"] and "X" in plain["gradient"]


def test_a_saved_run_keeps_what_it_trained(tmp_path):
    """Earlier versions trained every name, and their files list none as fixed."""
    text = "w = 1; x = 2; y = 3; (w*x - y)^2"
    assert build(Scenario(loss=text, run=Past(3))).problem.names == ("w", "x", "y")
    saved = answer(["run", f"--loss={text}", "--steps=3", f"--save={tmp_path / 'a.toml'}"])
    assert answer(["run", str(tmp_path / "a.toml"), "--steps=0"])["loss"] == saved["loss"]


@pytest.mark.parametrize(
    ("title", "first"),
    [
        ("two layers", "dscores = (probs - np.eye(3)[y])/N"),
        ("a planar classifier", "dZ2 = (A2 - Y)/m"),
        ("word2vec", "delta = y_hat - np.eye(5)[outsideWordIdx]"),
    ],
)
def test_derived_lines_are_the_textbooks_and_run_as_numpy(title, first, tmp_path):
    lines = run(tmp_path, "derive", FILES[title]).stdout
    assert lines.splitlines()[0] == first
    exec(f"{forward_only(FILES[title])}\n{lines}", names := {})
    found = answer(["grad", str(tmp_path / "mine.py")])["gradient"]
    for name in TRAINED[title].split():
        assert np.allclose(names[f"d{name}"], found[name])
