"""Layers and whole built-in networks, against PyTorch's recorded answers."""

import json
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.data.dataset import Dataset, Rows
from backprop_tui.scenario.networks.build import network_problem
from backprop_tui.scenario.networks.program import Architecture
from backprop_tui.scenario.networks.spec import Activation, Loss, Normalization
from backprop_tui.training.model import Model
from backprop_tui.training.problem import Problem
from tests.gradient_check import check_gradient

CASES = Path(__file__).parents[1] / "cases"
LAYER_CASES = {
    case["layer"].partition("(")[0]: case
    for case in map(json.loads, (CASES / "layers.jsonl").read_text().splitlines())
}
NETWORK_CASES = list(map(json.loads, (CASES / "networks.jsonl").read_text().splitlines()))
LAYERS = {
    "Linear": "input @ weight.T + bias",
    "LayerNorm": "layer_norm(input, weight, bias)",
    "BatchNorm1d": "batch_norm(input, weight, bias)",
    "CrossEntropyLoss": "mean(softmax_cross_entropy(input, [2, 0, 1]))",
}


@pytest.mark.parametrize("name", LAYERS)
def test_layers_agree_with_pytorch(name):
    case = LAYER_CASES[name]
    text = f"output = {LAYERS[name]}\nloss = sum(output*upstream)"
    given = case["weights"] | {"input": case["input"]}
    problem = Problem(Model(text, given, {"upstream": case["upstream"]}, {}))
    (output,) = problem.answers(problem.trained(problem.start), {}, "output")
    np.testing.assert_allclose(output, case["output"], rtol=1e-10, atol=1e-12)
    found = problem.point(problem.gradient(problem.start, 0)[1])
    for key, expected in case["gradients"].items():
        np.testing.assert_allclose(found[key], expected, rtol=1e-10, atol=1e-12)


def problem_on(architecture, train, test=None, arrays=None):
    rows = [Rows(np.array(x), np.array(y), np.array(x)[:, :0]) for x, y in (train, test or train)]
    classes = tuple("abc"[: max(2, architecture.widths[-1])]) if architecture.classifies else ()
    dataset = Dataset(*rows, (), "y", classes, (), np.asarray)
    return network_problem(architecture, dataset, len(rows[0]), 0, arrays)


@pytest.mark.parametrize("case", NETWORK_CASES, ids=lambda case: str(case["model"].values()))
def test_a_whole_network_agrees_with_pytorch_in_training_and_after(case):
    architecture = Architecture(**case["model"] | {"widths": tuple(case["model"]["widths"])})
    problem = problem_on(architecture, case["train"], case["test"], case["weights"])
    loss, gradient = problem.gradient(problem.start, 0)
    assert loss == pytest.approx(case["loss"], rel=1e-12)
    assert problem.names == tuple(case["gradients"])
    for name, found in problem.point(gradient).items():
        np.testing.assert_allclose(found, case["gradients"][name], rtol=1e-9, atol=1e-12)
    assert problem.metrics(problem.start)["test_loss"] == pytest.approx(
        case["test_loss"], rel=1e-12
    )


def name_of(a):
    return f"{a.widths} {a.activation} {a.normalization} {a.loss}"


ARCHITECTURES = [
    *(Architecture((2, 3, 1), activation) for activation in get_args(Activation)),
    *(Architecture((2, 3, 2), normalization=kind) for kind in get_args(Normalization)),
    *(Architecture((2, 2, n), "tanh", loss, True) for loss in get_args(Loss) for n in (1, 3)),
    Architecture((2, 3, 2, 1), "gelu", dropout=0.5, l1=0.1),
    Architecture((2, 3, 2, 3, 2, 1), normalization="batch"),
    Architecture((2, 3, 4, 5, 3, 1), l1=0.1, frozen=2),
    Architecture((2, 1), l1=0.1),
]


def random_problem(architecture, rows):
    random, (inputs, *_, outputs) = np.random.default_rng(0), architecture.widths
    y = np.eye(max(2, outputs))[random.integers(0, 2, rows)][:, :outputs]
    return problem_on(architecture, (random.normal(size=(rows, inputs)), y))


@pytest.mark.parametrize("architecture", ARCHITECTURES, ids=name_of)
def test_every_layer_passes_the_gradient_checker_in_both_modes(architecture):
    problem = random_problem(architecture, 4)
    weights = np.random.default_rng(1).normal(size=len(problem.start))
    program, inputs = problem.traced(weights, 0)
    assert len(problem.start) == architecture.size
    assert check_gradient(program.graph, inputs, ["X", *problem.names], 1e-5) == []
    loss = evaluate(program.graph, inputs)[program.graph.output]
    assert problem.gradient(weights, 0)[0] == pytest.approx(loss, rel=1e-12)


@pytest.mark.parametrize(
    ("start", "variance"),
    [("xavier", 2 / 500), ("he", 2 / 200), ("small", 2 / 50_000), ("large", 5000 / 500)],
)
def test_starting_weights_have_their_variance(start, variance):
    arrays = random_problem(Architecture((200, 300), start=start), 2).model.starts
    assert arrays["W1"].var() == pytest.approx(variance, rel=0.03)
    assert not arrays["b1"].any()
