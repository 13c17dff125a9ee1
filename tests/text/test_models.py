import json
from pathlib import Path

import numpy as np
import pytest

from backprop_tui.data.spec import Alphabet
from backprop_tui.errors import InputError
from backprop_tui.explain.text.guess import guess
from backprop_tui.explain.text.language_model import LanguageModel
from backprop_tui.playground.commands import perform
from backprop_tui.playground.facts import measure
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.files import from_toml, to_toml
from backprop_tui.scenario.text.programs import text_program
from backprop_tui.scenario.text.spec import Text
from backprop_tui.training.model import Model
from backprop_tui.training.problem import Problem
from tests.cli.calling import answer, call, kinds
from tests.playground.playing import played
from tests.text.making import file_of, on_file, prose, words

STORED = json.loads((Path(__file__).parents[1] / "cases" / "text.json").read_text())
"""From `torch_models.py`."""
PAIRS = "E = param(zeros(letters, letters)); output = E[X]; mean(softmax_cross_entropy(output, y))"


def like_torch(model, form):
    alphabet = Alphabet("\nabcd", 4, form == "list")
    text = text_program(Text(model=model, blocks=2, width=6, heads=3), alphabet)
    columns = {name: np.array(STORED[name], float) for name in ("X", "y", "real")}
    weights = {name: np.array(x) for name, x in STORED[model]["weights"].items()}
    return Problem(Model(text, weights, {}, dict.fromkeys(columns, (4,)), 3), columns), alphabet


@pytest.mark.parametrize(("precision", "error"), [("float64", 1e-10), ("float32", 2e-5)])
@pytest.mark.parametrize("form", ["running", "list"])
@pytest.mark.parametrize("model", ["transformer", "lstm"])
def test_a_steps_gradient_is_pytorchs(model, form, precision, error):
    problem = like_torch(model, form)[0].in_precision(precision)
    loss, gradient = problem.gradient(problem.start, 0)
    wanted = STORED[model][form]
    assert loss == pytest.approx(wanted["loss"], rel=error)
    assert set(problem.names) == wanted["gradient"].keys()
    for name, slopes in problem.point(gradient).items():
        np.testing.assert_allclose(slopes, wanted["gradient"][name], atol=error, err_msg=name)


@pytest.mark.parametrize("model", ["transformer", "lstm"])
def test_what_a_guess_shows_is_pytorchs(model):
    problem, alphabet = like_torch(model, "running")
    language = LanguageModel(problem.model, problem.trained(problem.start), alphabet)
    found, wanted = guess(language, "\ncad", 2, "d"), STORED[model]["third guess"]
    np.testing.assert_allclose(found.chances, wanted["chances"], atol=1e-10)
    np.testing.assert_allclose(found.reach * sum(wanted["lengths"]), wanted["lengths"], atol=1e-10)
    if model == "transformer":
        np.testing.assert_allclose(found.shares, wanted["shares"], atol=1e-10)
    assert not language.peeks()


def test_descent_on_pairs_ends_where_counting_does(tmp_path):
    text = "\n".join(word.replace("a", "ab") for word in words(3000, "abcd"))
    playground = on_file(file_of(tmp_path, text), "lr 0.03", "step 300", model="pairs", batch=64)
    assert measure(playground, "test_loss - pairs_loss") == pytest.approx(0, abs=0.01)
    assert measure(playground, "first_loss - pairs_loss") > 0.2


def test_a_program_of_ones_own_comes_from_an_option_or_a_file(tmp_path):
    path, program = file_of(tmp_path, prose()), file_of(tmp_path, PAIRS, "model.py")
    options = ["--text", str(path), "--steps=30", "--lr=0.1"]
    typed, filed = (
        answer(["run", *source, *options]) for source in (["--loss", PAIRS], [str(program)])
    )
    assert typed["metrics"] == filed["metrics"] and typed["loss"] < np.log(16) - 0.1
    assert np.shape(typed["parameters"]["E"]) == (16, 16) and kinds(typed) == {"input"}


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--loss", "w^2"], "the program reads no text. X has windows"),
        (["--loss", "E = param(zeros(4, 4)); mean(E[X])"], "past the end of an axis of length 4"),
        (["--loss", PAIRS, "--set=text.width=8"], "this one is your own"),
        (["--set=text.heads=5"], "5 heads cannot share a width of 64"),
        (["--set=text.width=512"], "parameters are past the limit of 2,000,000"),
        (["--set=text.context=256", "--set=text.held_out=0.01"], "allows at most"),
        (["--set=text.model=lstm", "--set=text.heads=2"], "it is for a transformer"),
        (["--data", "x.csv"], "not both"),
        (["bowl"], "bowl is no model of text"),
    ],
)
def test_what_cannot_work_is_refused(tmp_path, options, said):
    result = call(["run", "--text", str(file_of(tmp_path, prose())), *options])
    assert result.exit_code == 2 and said in result.stderr


@pytest.mark.parametrize("key", ["text.file=/etc/hostname", "text={file='x'}", "text="])
def test_no_command_names_a_file(key):
    with pytest.raises(InputError, match="only in a scenario file"):
        played("transformer", f'set "{key}"')


def test_an_edit_keeps_the_weights_and_one_that_drops_the_mask_is_named():
    playground = played("transformer", "step 5")
    text, loss = playground.problem.model.text, playground.run.metrics["test_loss"]
    perform(playground, "formula " + text.replace("letters, context = 10, 10", "context = 10"))
    assert playground.run.metrics["test_loss"] == pytest.approx(loss)
    assert not measure(playground, "note_peeking")
    perform(playground, "formula " + text.replace("tril(ones(context, context))", "ones(10, 10)"))
    assert measure(playground, "note_peeking")


@pytest.mark.parametrize(
    ("output", "peeks"),
    [("s - mean(s)", 0), ("s - max(s)", 0), ("s + s[:, 1:2]", 1), ("s + s[:, -1:]", 1)],
)
def test_peeking_is_a_change_of_the_chances(tmp_path, output, peeks):
    loss = f"s = param(zeros(letters, letters))[X]; output = {output}; "
    loss += "mean(softmax_cross_entropy(output, y))"
    assert measure(on_file(file_of(tmp_path, prose()), loss=loss), "note_peeking") == peeks


def test_a_model_whose_units_are_all_dead_has_not_converged(tmp_path):
    loss = "h = relu(param(-ones(letters, 4))[X]); output = h @ param(randn(4, letters)); "
    loss += "mean(softmax_cross_entropy(output, y))"
    playground = on_file(file_of(tmp_path, prose()), "step 2", loss=loss)
    assert [measure(playground, f"note_{kind}") for kind in ("converged", "plateau")] == [0, 1]


def test_stepping_back_and_reopening_are_exact(tmp_path):
    path = file_of(tmp_path, "\n".join(words(200, "ab\"'\\\t\x1b\x7f字")))
    playground = on_file(path, "step 3", "pin", "adjust model lstm", "step 7")
    seventh = playground.run.state.weights.copy()
    perform(playground, "step 60")
    again = Playground(from_toml(to_toml(playground.snapshot())))
    assert again.experiment.rivals[0].run.state.step == 3
    for one in (playground, again):
        perform(one, "back 60")
        assert np.array_equal(one.run.state.weights, seventh)


def test_a_saved_run_refuses_a_text_with_other_characters(tmp_path):
    path = file_of(tmp_path, prose())
    saved = on_file(path, "step 2").snapshot()
    file_of(tmp_path, prose().replace("a", "z"))
    with pytest.raises(InputError, match="other characters"):
        Playground(saved)
