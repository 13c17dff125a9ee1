import shutil
from collections import Counter

import numpy as np
import pytest

from backprop_tui import InputError, open_model, open_scenario
from backprop_tui.data.spec import Alphabet
from backprop_tui.explain.text.language_model import LanguageModel
from backprop_tui.training.model import Model
from tests.cli.calling import answer, call
from tests.text.making import TINY_OPTIONS, file_of, prose, words


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A list's model and a running text's, moved away from their texts."""
    folder, moved = tmp_path_factory.mktemp("texts"), tmp_path_factory.mktemp("models")
    for name, text in (("list", "\n".join(words(200))), ("prose", prose(letters="abé\x1b\x9b"))):
        options = ["--steps=20", "--save", str(folder / f"{name}.toml"), *TINY_OPTIONS]
        assert call(["run", "--text", str(file_of(folder, text)), *options]).exit_code == 0
    (folder / "own.txt").unlink()
    shutil.copytree(folder, moved, dirs_exist_ok=True)
    return lambda name: str(moved / f"{name}.toml")


def test_a_saved_model_writes_without_its_text_and_python_agrees(saved):
    options = ["--prompt=ab", "--count=11", "--seed=3", "--temperature=0.8"]
    samples = answer(["sample", saved("list"), *options])["samples"]
    assert len(samples) == 11 and all(x.startswith("ab") and "\n" not in x for x in samples)
    assert call(["sample", saved("list"), *options]).stdout.splitlines() == samples
    model = open_model(saved("list"))
    assert model.sample("ab", 11, 0.8, 3) == samples
    assert model.sample("ab", 3, 0.8, 3) == samples[:3] != model.sample("ab", 3, 0.8, 4)
    assert len(set(model.sample(temperature=0))) == 1


def test_running_text_goes_on_from_a_long_prompt_and_commands_no_terminal(saved):
    options = ["sample", saved("prose"), "--prompt", "abe\u0301 " * 20, "--length=100"]
    (sample,) = answer(options)["samples"]
    assert sample.startswith("abé " * 20) and len(sample) == 180 and "\x1b" in sample
    assert call(options).stdout == sample.replace("\x1b", "\ufffd").replace("\x9b", "\ufffd") + "\n"


@pytest.mark.parametrize(
    ("option", "said"),
    [
        ("--prompt=Ab", "the text has no “A”, so the model cannot read it. It has “a”."),
        ("--prompt=\t", "the text has no U+0009"),
        ("--count=0", "count: give a whole number from 1 to 10,000"),
        ("--count=9999", "past the limit of 1,000,000"),
        ("--temperature=-1", "temperature: give a finite number"),
        ("--temperature=nan", "temperature: give a finite number"),
        ("--seed=-1", "seed: give a whole number"),
    ],
)
def test_bad_options_are_refused(saved, option, said):
    result = call(["sample", saved("prose"), option])
    assert result.exit_code == 2 and said in result.stderr


def test_only_a_model_that_guesses_characters_writes(saved, tmp_path):
    assert "no model of text" in call("sample xor").stderr
    with pytest.raises(InputError, match="no model of text"):
        open_scenario("bowl").model.sample()
    loss = "E = param(zeros(letters, letters)); mean(softmax_cross_entropy(E[X], y))"
    text = str(file_of(tmp_path, prose()))
    assert "needs an output" in call(["sample", "--text", text, "--loss", loss]).stderr
    rows = str(file_of(tmp_path, "a,b\n1,2\n", "rows.csv"))
    assert "sample" in call(["predict", saved("list"), "--rows", rows]).stderr


@pytest.mark.parametrize("output", ["log(p)[X] + 7", "p[X]"])
@pytest.mark.parametrize("temperature", [0.5, 1, 2])
def test_characters_are_drawn_by_their_chances(output, temperature):
    chances = np.array([[0.1, 0.3, 0.6], [0.5, 0.25, 0.25], [0.2, 0.7, 0.1]])
    model = Model(f"output = {output}; mean(output)", {"p": chances}, {}, {"X": (2,)}, 50)
    language = LanguageModel(model, {"p": chances}, Alphabet("abc", 2, False))
    *_, texts = language.write("a", 50, 120, temperature, 0)
    pairs = Counter(pair for text in texts for pair in zip("a" + text, text, strict=False))
    counts = np.array([[pairs[a, b] for b in "abc"] for a in "abc"])
    wanted = chances ** (1 / temperature)
    np.testing.assert_allclose(
        counts / counts.sum(1, keepdims=True), wanted / wanted.sum(1, keepdims=True), atol=0.035
    )
