"""A label such as t1 is never left for the learner to guess."""

import re

import pytest

from backprop_tui.playground.walking import present_walk
from tests.cli.calling import answer
from tests.playground.playing import played


@pytest.mark.parametrize("name", ["xor", "blobs", "wave", "residual", "attention"])
def test_a_step_on_arrays_says_what_each_label_stands_for(name):
    steps = [step.text for step in present_walk(played(name))]
    labels = [(label, text) for text in steps for label in re.findall(r"\bt[0-9]+[₀-₉]*", text)]
    assert labels
    assert [text for label, text in labels if not re.search(f"(?<!∂){label} = ", text)] == []


@pytest.mark.parametrize(
    ("name", "meaning", "why"),
    [
        ("xor", "t1 = cross_entropy(", "the predicted chance minus the label"),
        ("blobs", "t9 = softmax_cross_entropy(", "its chance, less 1"),
    ],
)
def test_the_meaning_does_not_crowd_out_the_reason(name, meaning, why):
    (step,) = [step for step in present_walk(played(name)) if why in step.reason]
    assert meaning in step.text


def test_a_name_of_the_users_own_is_not_explained():
    playground = played(("t1 = 2*v; sum(sin(t1))", {"v": [1.0, 2.0]}))
    assert sum("t1 = 2 × v" in step.text for step in present_walk(playground)) == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("2*log(3*x + x*x + 1)", "It starts at log(3 × x + x × x + 1): log(-1) is nan"),
        ("2*abs(x*x + x)", "abs(x × x + x) has no derivative here: x × x + x is 0"),
        ("2*sqrt(x*x + x)", "sqrt(x × x + x), on the way back to x × x + x"),
        ("x if x*x + x < 0 else 2*x", "x × x + x < 0 is exactly on its boundary"),
    ],
)
def test_a_note_speaks_as_the_formula_was_typed(text, words):
    (note,) = answer(["grad", f"--loss={text}", "--at=x=-1"])["notes"]
    assert words in note["text"]
