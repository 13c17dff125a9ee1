import dataclasses
from itertools import groupby

import numpy as np
import pytest

import backprop_tui
from backprop_tui.autodiff import operations, sweeps
from backprop_tui.errors import InputError
from backprop_tui.explain.steps import ACTS
from backprop_tui.playground.commands import perform
from backprop_tui.playground.facts import judge, measure
from backprop_tui.playground.walking import moment, present_pass, present_step, present_walk
from backprop_tui.scenario.format import Data, Scenario
from tests.cli.calling import answer, call
from tests.playground.playing import played

NETWORK = """
def layer(h, width):
    W = param(randn(h.shape[-1], width)/sqrt(h.shape[-1]))
    b = param(zeros(width))
    return h @ W + b

h = tanh(layer(X, 6))
for i in range({depth}):
    h = tanh(layer(h, 6))
output = layer(dropout(h, 0.2), 3)
mean(softmax_cross_entropy(output, y))
"""
LOOP = """
W = param(randn(3, 3)/2)
E = param(randn(40, 3))
h = zeros(3)
for t in range(40):
    h = tanh(h @ W + E[t])
sum(h^2)
"""


def network(*lines, depth=1):
    return played(Scenario(loss=NETWORK.format(depth=depth), data=Data(kind="spiral")), *lines)


def told(playground):
    return " ".join(step.text for step in present_walk(playground))


def totals(playground):
    return {step.carry.target: step.carry.total for step in present_walk(playground) if step.carry}


def test_the_rule_of_a_product_names_the_transpose():
    playground = played("layer", "act backward", "next 5")
    assert present_step(playground).headline == "P→W   ∂W = Xᵀ @ ∂P"
    assert present_step(playground).reason.startswith(
        "∂W[0,0] = 1×0.2 + 0.5×0.4 + (-1)×(-0.1) = 0.5. Each of the 3 rows used W[0,0] once"
    )
    perform(playground, "entry down")
    assert present_step(playground).reason.startswith(
        "∂W[1,0] = 2×0.2 + (-1)×0.4 + 3×(-0.1) = -0.3."
    )
    assert [part.lit.tolist() for part in present_step(playground).entry.parts] == [
        [3, 4, 5],
        [0, 2, 4],
    ]


@pytest.mark.parametrize(
    ("left", "right"), [((3, 3), (3, 3)), ((3, 3), (3,)), ((3,), (3, 3)), ((2, 3, 3), (2, 3, 3))]
)
def test_a_narrated_rule_is_numpy_that_gives_the_gradient(left, right):
    generator = np.random.default_rng(1)
    a, b = generator.normal(size=left), generator.normal(size=right)
    playground = played(("z = a @ b; sum(sin(z))", {"a": a.tolist(), "b": b.tolist()}))
    steps = [step for step in present_walk(playground) if step.carry and step.carry.source == "z"]
    names = {"a": a, "b": b, "dz": np.cos(a @ b), "transpose": lambda x, *axes: x.transpose(axes)}
    names["outer"] = np.outer
    assert len(steps) == 2
    for step in steps:
        rule = step.headline.partition(" = ")[2]
        code = rule.replace("ᵀ", ".T").replace("∂", "d").replace("×", "*")
        assert np.reshape(eval(code, names), np.shape(step.carry.total)) == pytest.approx(
            step.carry.total
        ), rule


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("sum(sin(A + v))", "v[0] was broadcast to both rows, and uses add."),
        ("mean(A)", "∂A[0,0] = 1/6 = 0.167. A[0,0] is one of 6 terms"),
        ("sum(A[[1, 0, 1]]^2*[[0], [0], [1]])", "A[1,2] was looked up 2 times, and uses add."),
        ("sum(v[1:])", "∂v[1] = 1. v[1] went to"),
        ("max(v)", "v[2] was the largest, so it gets all the gradient."),
        ("sum(relu(A - 2.5))", "relu blocks 2 of 6 entries"),
        ("softmax_cross_entropy(v, 0)", "∂v[0] = (0.09 − 1)×1 = -0.91. This is the label's class"),
        ("softmax(v)[0]", "exp(1)/(exp(1) + exp(2) + exp(3)) = 0.09."),
        ("sum(v*v)", "Branches add: 1 + 1 = 2."),
        ("sum(v*stop_gradient(v))", "because stop_gradient cuts a path"),
    ],
)
def test_operations_are_told_in_their_own_numbers(text, words):
    point = {"A": [[1, 2, 3], [4, 5, 6]], "v": [1, 2, 3]}
    assert words in told(played((text, {k: x for k, x in point.items() if k in text})))


def test_a_batch_is_walked_to_the_very_gradient_of_the_step():
    playground = network("step 3")
    assert tuple(act for act, _ in groupby(present_walk(playground).acts)) == ACTS
    found, expected = totals(playground), playground.problem.point(playground.run.state.gradient)
    for name, slopes in expected.items():
        assert found[name] == pytest.approx(slopes)
    inputs = present_pass(playground).inputs.keys() - expected.keys()
    assert len(inputs) == 3
    assert not {name.strip() for name in inputs} & found.keys()
    perform(playground, "act update")
    sheet = present_step(playground).sheet
    perform(playground, "next")
    for label, *_, new in sheet.rows:
        assert playground.run.state.weights[playground.problem.packing.place(label)] == new


def test_one_row_and_back_to_the_batch():
    playground = network("act check", "row next")
    assert (playground.row, present_step(playground).act) == (0, "check")
    perform(playground, "row 5")
    numbers = present_pass(playground)
    assert numbers.inputs["X"].tolist() == [playground.problem.columns["X"][4].tolist()]
    assert "This is row 5 of" in told(playground)
    assert "They differ" not in told(playground)
    assert measure(playground, "grad_h.shape[0]") == 1
    perform(playground, "row off")
    assert measure(playground, "len(X)") == playground.problem.batch


def test_data_has_a_gradient_when_it_is_asked_for():
    assert judge(played("layer"), "max(abs(grad_X - grad_P @ W.T)) < 1e-12")[0]


def test_a_deep_stack_and_a_long_loop_stay_short():
    stack = network(depth=20)
    perform(stack, "show circuit")
    assert len(present_walk(stack)) < 80
    playground = played(Scenario(loss=LOOP), "fold all")
    assert [step.carry.target for step in present_walk(playground) if step.carry][2:] in (
        ["W", "E"], ["E", "W"]
    )  # fmt: skip
    assert "W has 40 uses" in told(playground)


def test_the_gradient_so_far_grows_use_by_use():
    playground = played(("sum(v*v)", {"v": [1, 2]}), "act backward")
    v, seen = present_walk(playground).graph.inputs["v"], []
    for _ in range(3):
        known = moment(playground).gradient(v)
        seen.append(known and (known[0].tolist(), known[1]))
        perform(playground, "next")
    assert seen == [None, ([1, 2], True), ([2, 4], False)]


def test_opening_a_box_keeps_the_walk_in_its_place():
    playground = played("softmax", "act backward", "next 3")
    assert present_step(playground).carry[:2] == ("chances", "scores")
    perform(playground, "unfold chances")
    assert (present_step(playground).act, present_step(playground).carry.target) == (
        "backward",
        "scores",
    )


@pytest.mark.parametrize("mode", ["reverse", "forward"])
def test_check_catches_a_wrong_slope(monkeypatch, mode):
    def verdicts(depth):
        playground = network(f"mode {mode}", depth=depth)
        checks = [step for step in present_walk(playground) if step.act == "check"]
        return [row[-1] for row in checks[-1].sheet.rows]

    assert verdicts(1) == ["✓ agree"] * 6
    slip = (lambda out, x: 1 - out,)
    wrong = dataclasses.replace(operations.OPERATIONS["tanh"], local=slip, precise=None)
    monkeypatch.setattr(sweeps, "OPERATIONS", {**operations.OPERATIONS, "tanh": wrong})
    found = verdicts("1 + 0")  # another text, so that no sweep of it is remembered
    assert found == ["✗ differ"] * 4 + ["✓ agree"] * 2


def test_facts_and_entries_that_are_refused():
    playground = played("matrix")
    for claim, words in (("grad_W = 0", r"Take an entry, such as \[0,0\]"), ("x[2] = 0", "2")):
        with pytest.raises(InputError, match=words):
            judge(playground, claim)
    with pytest.raises(InputError, match="not at an array"):
        perform(playground, "entry 0")
    perform(playground, "next 2")
    for text in ("2", "0,0", "a", ""):
        with pytest.raises(InputError, match=r"its last entry is \[1\]"):
            perform(playground, f"entry {text}")
    assert not judge(playground, "contribution = 0")[0]


def test_explain_and_the_python_walk():
    steps = [step for step in answer("explain matrix")["steps"] if step.get("to") == "W"]
    assert np.array(steps[0]["total"]) == pytest.approx(np.array([[0.088, 0.176], [0.104, 0.208]]))
    assert (steps[0]["local"], steps[0]["entry"]) == (None, [0, 0])
    assert "∂x = Wᵀ @ ∂q" in call("explain matrix").stdout
    pushed = answer("explain matrix --mode forward")["steps"]
    assert [step["total"] for step in pushed if step.get("to") == "L"] == pytest.approx(
        [0.088, 0.176, 0.104, 0.208, -0.112, 0.636]
    )
    carries = [step.carry for step in backprop_tui.open_scenario("matrix").walk() if step.carry]
    assert carries[-1].total == pytest.approx([-0.112, 0.636])
    with pytest.raises(ValueError, match="read-only"):
        carries[1].local[0] = 1
