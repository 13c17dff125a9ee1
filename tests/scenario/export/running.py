"""Running an exported program, and comparing what it prints with the run."""

import contextlib
import importlib.util
import io
import json
import os
import subprocess
import sys

import numpy as np
import pytest

from backprop_tui.scenario.build import build
from backprop_tui.scenario.export import export
from backprop_tui.training.run import Run

TORCH = sys.executable if importlib.util.find_spec("torch") else os.getenv("BACKPROP_TUI_PEERS")
needs_torch = pytest.mark.skipif(
    not TORCH, reason="needs PyTorch, or BACKPROP_TUI_PEERS to name its Python"
)


def started(scenario):
    """With a step behind it, where it takes any, so that the optimizer has a memory."""
    scenario, problem, _ = build(scenario)
    run = Run(problem, scenario.optimizer)
    run.advance(min(1, scenario.steps or 0))
    return scenario, run


def exported(scenario, to):
    scenario, problem, _ = build(scenario)
    return export(scenario, Run(problem, scenario.optimizer), to)


def output(source):
    with contextlib.redirect_stdout(io.StringIO()) as printed, np.errstate():
        exec(compile(source.encode(), "exported.py", "exec"), {"__name__": "__main__"})
    return printed.getvalue()


def torch_outputs(sources):
    """One process runs them all, as importing PyTorch takes seconds."""
    driver = (
        "import json, sys\n"
        "for source in json.load(sys.stdin):\n"
        "    exec(source.encode(), {'__name__': '__main__'}); print('---')"
    )
    done = subprocess.run(
        [TORCH, "-c", driver], input=json.dumps(sources), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split("---\n")[:-1]


def check(printed, scenario, run, tolerance=1e-9):
    """Takes the run's next steps."""
    narrow = run.problem.precision == "float32"
    tolerance = 1e-3 if narrow else tolerance

    def close(found, wanted):
        assert found.keys() >= wanted.keys()
        for name, value in wanted.items():
            got = np.array(found[name], float)
            assert got.shape == np.shape(value), name
            floor = 1e-4 * max(1, np.abs(value).max()) if narrow else tolerance / 1000
            np.testing.assert_allclose(got, value, tolerance, floor, err_msg=name)

    first, last = (json.loads(line, parse_constant=pytest.fail) for line in printed.splitlines())
    problem, weights = run.problem, run.state.weights
    loss, gradient = problem.gradient(weights, None)
    close(first, {"loss": loss})
    close(first["gradient"], problem.point(gradient))
    if len(first["gradient"]) > len(problem.point(gradient)):
        freed = problem.freed().changed(problem.point(weights))
        close(first["gradient"], freed.point(freed.gradient(freed.start, None)[1]))
    run.advance(scenario.steps)
    assert (last["steps"], last["diverged"]) == (run.state.step, bool(run.failure))
    close(last, {"loss": run.loss})
    close(last["parameters"], problem.point(run.state.weights))
    if run.metrics.keys() - {"train_loss"}:
        close(last["metrics"], run.metrics)
