"""Transformers, convolutions and a dense network in float32, beside PyTorch and jitted JAX.

    python -m benchmarks.models [one | all] [steps | launch | keys] [WORD]

A step draws a batch, finds the gradient, takes AdamW's step and hands the loss back. Ours is
`Run.step()`, which also keeps its history. Before any timing, each peer must give our losses.
With no arguments it runs everything, on one thread and on all. WORD picks cases by their titles.
"""

import os
import subprocess
import sys

if sys.argv[1:2] == ["one"]:
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[variable] = "1"
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # JAX has threads whatever the flags

import itertools
import json
import tempfile
import time
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np

from backprop_tui.scenario.build import build
from backprop_tui.scenario.files import from_toml
from backprop_tui.training.run import Run
from benchmarks import model_peers
from benchmarks.model_peers import DECAY, PEERS, RATE
from benchmarks.report import beside, figure, table
from benchmarks.terminal import Terminal

_FOLDER = tempfile.TemporaryDirectory()
_TEXT = Path(_FOLDER.name, "topics.txt")
_TEXT.write_text("\n".join(dict.fromkeys(topics.values())))  # Python's own manual
_HEAD = f"""precision = "float32"
optimizer = {{ name = "adamw", lr = {RATE}, weight_decay = {DECAY}, schedule = "constant" }}
"""


def transformer(width, blocks, batch, context):
    sizes = f"width = {width}, blocks = {blocks}, batch = {batch}, context = {context}"
    title = f"Transformer, width {width}, {blocks} block{'s' * (blocks > 1)}, {batch}×{context}"
    return title, f'text = {{ file = "{_TEXT}", form = "running", heads = 4, {sizes} }}'


def pictures(side, batch, model):
    data = f'kind = "digits", size = 4000, picture = [{side}, {side}], batch = {batch}'
    return f'data = {{ {data} }}\nmodel = {{ activation = "relu", {model} }}'


CASES = [
    transformer(16, 1, 16, 16),
    transformer(32, 2, 16, 32),
    transformer(64, 4, 12, 64),
    *(
        (f"Convolutions (8, 16), 32 of {n}×{n}", pictures(n, 32, "filters = [8, 16], hidden = []"))
        for n in (12, 28)
    ),
    ("64-128-128-10, 256 rows", pictures(8, 256, "filters = [], hidden = [128, 128]")),
]
LARGEST = transformer(192, 4, 8, 64)
"""Near the limit on parameters."""
STEPS_TO_GOAL = 1000
"""A launch's goal is a little above the lowest held-out loss that so many steps reach."""


def prepared(text):
    """Our run, and what a peer needs: its sizes, the start, and both parts of the rows."""
    scenario, problem, _ = build(from_toml(_HEAD + text))
    spec = {"heads": scenario.text.heads} if scenario.text else {"picture": scenario.data.picture}
    arrays = [x.astype("float32") for x in problem.packing.split(problem.start)]

    def rows(part):
        if scenario.text:
            return part["X"].astype(int), part["y"].astype(int)
        return part["X"].astype("float32"), part["y"].argmax(1)

    return (
        Run(problem, scenario.optimizer),
        spec,
        arrays,
        *map(rows, (problem.columns, problem.held_out)),
    )


def step_times(text, clock):
    """Microseconds a step, ours first: the best of several rounds, taken in turns."""
    measuring, spec, arrays, (X, y), _ = prepared(text)
    run = measuring.fork()  # no side measures held-out rows here
    batches = run.problem.batches

    def peer(make):
        step, numbers = make(spec, list(arrays))[0], itertools.count()
        return lambda: step(X[rows := batches.at(next(numbers))], y[rows])

    peers = [peer(make) for make in PEERS.values()]
    ours = [run.state.loss, *(run.step() for _ in range(5))]
    for name, step in zip(PEERS, peers, strict=True):
        np.testing.assert_allclose([step() for _ in ours], ours, rtol=1e-3, err_msg=name)
    start = clock()
    run.advance(10)
    repeats, best = max(4, int(0.3 / (clock() - start))), np.full(1 + len(peers), np.inf)
    for _, (k, step) in itertools.product(range(9), enumerate([run.step, *peers])):
        time.sleep(0.15 * (clock is time.perf_counter))  # until the last side's threads sleep
        step()
        start = clock()
        for _ in range(repeats):
            step()
        best[k] = min(best[k], 1e6 * (clock() - start) / repeats)
    return best


def launch_times(text, one):
    """Milliseconds from launch to a held-out loss, ours first. We are told the step."""
    run, spec, arrays, train, test = prepared(text)
    problem = run.problem
    run.advance(STEPS_TO_GOAL)
    goal = 1.02 * run.history.best.metrics["test_loss"]
    steps = next(m.step for m in run.history.measures if m.metrics["test_loss"] <= goal)
    spec |= {"goal": goal, "every": problem.measure_every}
    with tempfile.TemporaryDirectory() as folder:
        scenario, stored = Path(folder, "model.toml"), Path(folder, "model.npz")
        scenario.write_text(_HEAD + text)
        np.savez(
            stored, *arrays, spec=json.dumps(spec), X=train[0], y=train[1],
            test_X=test[0][: problem.measured], test_y=test[1][: problem.measured],
            batches=[problem.batches.at(k) for k in range(5 * STEPS_TO_GOAL)],
        )  # fmt: skip
        commands = [["-m", "backprop_tui", "run", scenario, "--steps", str(steps), "--json"]]
        commands += [[model_peers.__file__, name, stored] for name in PEERS]
        best, printed = np.full(len(commands), np.inf), {}
        for _, (k, command) in itertools.product(range(2), enumerate(commands)):
            start, before = time.perf_counter(), sum(os.times()[2:4])
            done = subprocess.run([sys.executable, *command], capture_output=True, check=True)
            spent = sum(os.times()[2:4]) - before if one else time.perf_counter() - start
            best[k], printed[k] = min(best[k], 1000 * spent), json.loads(done.stdout)
    assert printed[0]["steps"] == steps
    return f"{goal:.3g} at steps {steps}, {printed[1]}, {printed[2]}", best


def key_times(text):
    """Milliseconds until a new rate shows, while the model plays as fast as it can."""
    with tempfile.TemporaryDirectory() as folder:
        (scenario := Path(folder, "model.toml")).write_text(_HEAD + text)
        command = [sys.executable, "-m", "backprop_tui", str(scenario)]
        with Terminal(command, env={"BACKPROP_TUI_HOME": folder}) as app:
            app.wait_for(r"step 0", limit=60)
            for key in "s]]]]]]]] ":
                app.press(key)
            app.read(1, 1)
            return [app.time_to_change(key, r"lr \S+", 0.25) for key in "-+" * 30]


def cells(own, *others):
    return [figure(own), *(beside(other, own) for other in others)]


def main(threads=None, part=None, word=""):
    if not threads:
        for each in ("one", "all"):
            subprocess.run([sys.executable, "-m", "benchmarks.models", each], check=True)
        return
    one, cases = threads == "one", [case for case in CASES if word in case[0]]
    where = "CPU time on one thread" if one else "the clock, on all threads"
    if part in (None, "steps"):
        clock = time.process_time if one else time.perf_counter
        rows = ([title, *cells(*step_times(text, clock))] for title, text in cases)
        table(
            f"Microseconds a step by {where}, and that over ours.", ["Model", "Ours", *PEERS], rows
        )
    if part in (None, "keys") and not one:
        shown = (case for case in (CASES[2], CASES[4], LARGEST) if word in case[0])
        found = ((title, np.percentile(key_times(text), [50, 95, 100])) for title, text in shown)
        rows = ([title, *map(figure, times)] for title, times in found)
        table("Milliseconds a key, in play.", ["Model", "Median", "95%", "Longest"], rows)
    if part in (None, "launch"):
        found = ((title, *launch_times(text, one)) for title, text in cases)
        rows = ([title, goal, *cells(*times)] for title, goal, times in found)
        header = ["Model", "Held-out loss", "Ours", *PEERS]
        table(f"Milliseconds from launch by {where}, and that over ours.", header, rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
