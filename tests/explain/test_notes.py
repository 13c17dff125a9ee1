"""Notes: that each is given when it should be, only then, and that it names the right node."""

import math

import numpy as np
import pytest

from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.autodiff.sweeps import reverse
from backprop_tui.explain.notes import notes
from backprop_tui.language.parse import parse
from tests.cli.calling import answer


def told(text, only=None, **point):
    graph = parse(text, point)
    sweep = reverse(graph, only and [graph.inputs[name] for name in only])
    return [(note.kind, note.text) for note in notes(graph, sweep, evaluate(sweep.graph, point))]


@pytest.mark.parametrize(
    ("text", "x", "kind", "words"),
    [
        ("h = relu(x); 2h", 0, "corner", ["h = relu(x)", "flat side"]),
        ("relu(relu(x))", 0, "corner", ["flat side"]),
        ("leaky_relu(x)", 0, "corner", ["slope 0.01"]),
        ("min(x, 2)", 2, "corner", ["both 2", "shares"]),
        ("x if x < 1 else 2x", 1, "corner", ["x < 1", "false"]),
        ("1 if 0 <= x < 1 else 2", 0, "corner", ["0 ≤ x", "true"]),
        ("h = log(x); g = h^2; sqrt(g)", -1, "not-finite", ["h = log(x)", "log(-1)", "positive"]),
        ("h = 1/x; h - h", 0, "not-finite", ["loss is nan", "h = 1 / x", "divides by zero"]),
        ("h = sqrt(x); h if x > 0 else exp(-x)", -999, "not-finite", ["exp(999)", "too large"]),
        ("h = exp(x); 1/h + log(-x)", 999, "not-finite", ["log(-999)"]),
        ("h = log(x); max(h, 1) + x^-1", 0, "not-finite", ["negative power"]),
        ("x + 1e999", 0, "not-finite", ["number in the formula"]),
        ("2x", math.nan, "not-finite", ["input x"]),
        ("h = sqrt(x); cos(h)", 0, "not-finite", ["gradient of x", "h = sqrt(x)", "0 × local inf"]),
        ("h = exp(-x); 1/(1 + h)", -999, "not-finite", ["gradient of x", "h = exp(−x)"]),
        ("(-2)^x", 2, "not-finite", ["log of the base"]),
        ("x*1e200*1e200", 0, "not-finite", ["upstream 1e200 × local 1e200"]),
        ("x*1e308 + x*1e308", 0, "not-finite", ["add up"]),
        ("x if log(x) > 1 else 2x", -1, "undefined", ["counts as false", "log(-1)"]),
        ("x = 2; x^2", 1, "no-path", ["overwritten"]),
        ("h = relu(x); 3", 0, "no-path", ["never used"]),
        ("f(x) = 3", 1, "no-path", ["never reads"]),
    ],
)
def test_a_note_names_the_node_and_the_reason(text, x, kind, words):
    ((found, said),) = [note for note in told(text, x=x) if note[0] != "unused"]
    assert found == kind
    assert [word for word in words if word not in said] == []


@pytest.mark.parametrize(
    ("text", "x"),
    [
        ("x + relu(0) + abs(1 - 1)", 1),
        ("abs(x) if x > 1 else x", 0),
        ("abs(relu(x))", -1),
        ("max(x, x)", 1),
        ("max(abs(x), 1)", 0),
        ("x if abs(x) < 1 else 1", 0),
        ("1 if x > 0 and x > 5 else x", 0),
        ("1 if x > 0 else 2", 1),
        ("1 if x > 0 and log(x) > 1 else x", -1),
        ("(1 if log(x) > 1 else 2) if x > 0 else x", -1),
        ("gelu(x)", 1e200),
        ("gelu(x)", -1e200),
        ("tanh(1e300*x) + 0*x", 1),
    ],
)
def test_no_note_where_the_gradient_tells_the_truth(text, x):
    assert told(text, x=x) == []


def test_only_the_differentiated_inputs_count():
    point = {"w": 1, "x": 0, "z": 1}
    text = "z = abs(x) + sqrt(x); w*z"
    assert told(text, only="w", **point) == []
    assert [kind for kind, _ in told(text, **point)] == ["not-finite", "corner", "no-path"]


def test_rows():
    rows = np.array([3.0, 2.0, -1.0, 2.0, -5.0])
    (_, fault), (_, corner) = told("log(w*x) + abs(x - 2w)", only="w", w=1, x=rows)
    assert fault.startswith("Row 3 (and 1 more)")
    assert "log(-1)" in fault
    assert "in 2 of 5 rows" in corner
    assert told("log(w*x) if x > 0 else w", only="w", w=1, x=rows) == []


def test_notes_are_few():
    point = {f"u{i}": 0 for i in range(100)}
    text = "".join(f"{name} = abs(x);" for name in point) + "+".join(point)
    found = told(text, x=0, **point)
    assert len(found) == 12
    assert sum("95 more" in said for _, said in found) == 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("sum(sqrt(v + 1))", "where v + 1 is 0 the curve is vertical, with local slope inf"),
        ("sum((-2)^v)", "an exponent's slope needs the log of the base"),
        ("sum((v - v)*1e200*1e200)", "upstream 1e200 × local 1e200 is too large"),
        ("sum(log(v))", "log(-1) is nan, because only positive numbers have a logarithm"),
        ("sum(log(v))", "That is entry [1]."),
    ],
)
def test_a_fault_in_an_array_is_told_by_its_own_entry(text, words):
    found = answer(["grad", f"--loss={text}", "--at=v=[2,-1]"])["notes"]
    assert words in next(note["text"] for note in found if note["kind"] == "not-finite")
