"""A run in float32 stays in it, and stays near the one in float64."""

import json
import random

import numpy as np
import pytest
from msgspec.structs import replace

from backprop_tui.autodiff.sweeps import reverse
from backprop_tui.compile import array_function
from backprop_tui.scenario.build import build
from backprop_tui.scenario.export import export
from backprop_tui.scenario.format import Scenario
from backprop_tui.scenario.library import load
from backprop_tui.scenario.networks.spec import Model
from backprop_tui.scenario.saved_run import record, restore
from backprop_tui.training.optimizers import OPTIMIZERS, Settings
from backprop_tui.training.run import Run
from tests.programs import random_program
from tests.scenario.export.cases import ARRAYS, case
from tests.scenario.export.running import check, needs_torch, started, torch_outputs


def run_of(scenario, precision, steps=0):
    scenario, problem, _ = build(replace(scenario, precision=precision))
    run = Run(problem, scenario.optimizer)
    run.advance(steps)
    return run


@pytest.mark.parametrize("name", [name for name in ARRAYS if not name.startswith("random")])
def test_a_step_is_in_float32_and_near_that_in_float64(name):
    narrow, wide = (run_of(ARRAYS[name], precision).state for precision in ("float32", None))
    assert narrow.weights.dtype == narrow.gradient.dtype == np.float32
    assert wide.weights.dtype == wide.gradient.dtype == np.float64
    assert narrow.loss == pytest.approx(wide.loss, rel=1e-4, abs=1e-4)
    np.testing.assert_allclose(narrow.gradient, wide.gradient, atol=1e-4 * (1 + wide.steepness))


@pytest.mark.parametrize("seed", range(30))
def test_no_array_widens_on_the_way(seed):
    problem = build(case(*random_program(random.Random(seed), 4))).problem
    graph = reverse(problem.graph).graph
    arrays = [i for i, node in enumerate(graph.nodes) if node.shape]
    function = array_function(graph, [list(graph.inputs.values())], arrays, "float32")
    point = problem.point(problem.start)
    found = function([point[name] for name in graph.inputs])
    assert [graph.nodes[i].op for i, x in zip(arrays, found, strict=True) if x.dtype == "d"] == []


@pytest.mark.parametrize("name", [name for name, row in OPTIMIZERS.items() if row.has_rate])
def test_a_run_stays_in_float32_and_steps_back_exactly(name):
    run = run_of(replace(load("spiral"), optimizer=Settings(name, 0.01, clip=0.1)), "float32", 70)
    then = run.state
    assert {x.dtype.name for x in (then.weights, then.gradient, *then.memory)} == {"float32"}
    run.seek(3)
    run.seek(70)
    assert run.state.weights.tobytes() == then.weights.tobytes()


def test_a_saved_run_holds_float32_and_goes_on_exactly():
    scenario = replace(load("spiral"), precision="float32", model=Model(hidden=(20, 20)))
    built = build(scenario)
    run = Run(built.problem, built.scenario.optimizer)
    run.advance(30)
    past, arrays = record(built.scenario, run)
    assert arrays["W1"].dtype == arrays["memory/v/W1"].dtype == np.float32
    again, notices = restore(build(replace(built.scenario, run=past)), arrays)
    for each in (run, again):
        each.advance(3)
    assert (again.state.weights.tobytes(), notices) == (run.state.weights.tobytes(), [])


def test_what_is_explained_is_in_float64():
    run = run_of(load("spiral"), "float32", 3)
    _, inputs = run.problem.traced(run.state.weights, 3)
    assert {x.dtype for x in inputs.values()} == {np.dtype(float)}
    wide = build(load("spiral")).problem
    assert run.problem.loss(run.state.weights) == wide.loss(run.state.weights.astype(float))


def test_single_numbers_stay_in_float64_and_say_so():
    _, problem, notices = build(Scenario(loss="x^2", parameters={"x": 0.1}, precision="float32"))
    assert (problem.start, problem.precision) == ((0.1,), "float64")
    assert "float64" in notices[-1]


def test_a_gradient_whose_square_overflows_is_no_divergence():
    run = run_of(case("sum(1e25*x)", {"x": [1.0, 2.0]}), "float32")
    assert run.state.steepness == pytest.approx(2**0.5 * 1e25)


@needs_torch
def test_the_pytorch_export_is_in_float32():
    names = ["made", "no gradient back", "pooling", "a loop", "classes", "look-ups"]
    runs = [started(replace(ARRAYS[name], precision="float32")) for name in names]
    outputs = torch_outputs([export(*each, "torch") for each in runs])
    for (scenario, run), printed in zip(runs, outputs, strict=True):
        loss = json.loads(printed.splitlines()[0])["loss"]
        assert loss == float(np.float32(loss))
        check(printed, scenario, run)
