"""Each feature by keys, by a command and from Python, on a small input and on large ones.

python -m benchmarks.large [WORD...]   only the inputs whose titles hold one of the words
"""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from pydoc_data.topics import topics
from statistics import median

import numpy as np

from benchmarks.commands import FLOOR as IMPORT
from benchmarks.commands import milliseconds
from benchmarks.report import beside, figure, table
from benchmarks.screen import APP, FLOOR, press, start

KEYS = "s s u n n n b 2 3 n 4 5 n p f + - right down z z y F F P r s tab v v tab v v tab v v"
COMMANDS = {
    "grad": "grad {0}.toml",
    "explain": "explain {0}.toml",
    "10 steps, saved": "run {0}.toml --steps 10 --save {0}-run.toml",
    "export": "export {0}-run.toml --to torch",
    "plot": "plot {0}-run.toml --out {0}.svg",
}
CALLS = {
    "open": "d = open_scenario(source)",
    "10 steps": "d.run(10)",
    "back": "d.back()",
    "walk": "next(iter(d.walk()))",
    "save": "d.save(source + '.saved.toml')",
}


def inputs(folder):
    """Scenario files by their titles."""
    random = np.random.default_rng(5)
    t, wide = random.uniform(0, 5, 1_000_000), random.normal(size=(200_000, 20))
    decay = np.c_[t, 3 * np.exp(-0.7 * t) + 1 + random.normal(0, 0.1, len(t))]
    np.savetxt(folder / "decay.csv", decay, "%.4f", ",", header="t,v", comments="")
    labeled = np.c_[wide * random.uniform(1, 100, 20), wide[:, 0] + np.sin(3 * wide[:, 1]) > 0]
    header = ",".join([*(f"c{k}" for k in range(20)), "label"])
    np.savetxt(folder / "wide.csv", labeled, "%.5g", ",", header=header, comments="")
    (folder / "manual.txt").write_text("\n".join(dict.fromkeys(topics.values())))
    terms = "+".join(f"(a*{k % 17 + 1}+b*{k % 5}-{k % 7})^2/{k + 1}" for k in range(1700))
    return {
        "Two weights": 'loss = "(tanh(a*b) - 0.5)^2 + 0.1*(a^2 + b^2)"',
        "A sum of 18,700 nodes": f'loss = "{terms}"',
        "A curve, a million rows": 'loss = "(a*exp(-k*t) + c - v)^2"\ndata.file = "decay.csv"',
        "A table, 200,000×21": 'data = { file = "wide.csv", target = "label" }',
        "A million weights": 'data.kind = "spiral"\nmodel.hidden = [1000, 1000]',
        "200 layers": 'data.kind = "moons"\nmodel = { hidden = [8], repeat = 200 }',
        "Pictures of 28×28": 'data = { kind = "digits", picture = [28, 28], size = 5000 }',
        "An LSTM, 1,000 words": 'sequence = { model = "lstm", gap = 1000 }',
        "A transformer, 1.8 million": 'text = { file = "manual.txt", width = 192, blocks = 4 }',
    }


def first_answer(app, key):
    """Milliseconds to the first frame. Work between keys is given a moment, and not waited for."""
    app.read(quiet=0.1, limit=0.3)
    app.send(key)
    for _ in range(1000):
        if chunks := app.read(quiet=0.02, limit=0.02).chunks:
            return chunks[0][0]
    raise RuntimeError(f"{key} was not answered:\n{app.text}")


def during_work(app):
    """The longest wait for a key that comes while diagnoses, cures and pictures are worked out."""
    waits = []
    for key, pause in zip("+-+-", (0.6, 0.9, 1.2, 1.5), strict=True):
        app.read(pause, pause)
        waits.append(app.time_to_change(key, r"lr \S+", 0.6))
    return max(waits)


def escape(app):
    """From the key, in the middle of a million steps, to the words that they were stopped."""
    for key in (*":step 1000000", "enter"):
        app.press(key, quiet=0.02)
    app.wait_for("Working.*esc stops", limit=30)
    return app.time_to_change("esc", "Stopped after", 1.5)


def by_keys(path):
    with ExitStack() as stack:
        floor, floor_start = start(stack, FLOOR, path.parent)
        base = median(press(floor, "s").last_ms for _ in range(9))
        app, opened = start(stack, [*APP, str(path)], path.parent)
        app.read(1, 1)
        waits = [(first_answer(app, key), key) for key in KEYS.split()]
        slowest, key = max(waits)
        return [
            beside(opened, floor_start),
            beside(median(wait for wait, _ in waits), base),
            f"{figure(slowest)} `{key}`",
            figure(during_work(app)),
            figure(escape(app)),
        ]


def by_commands(path):
    base = min(milliseconds(IMPORT, str(path.parent)) for _ in range(3))
    lines = (command.format(path.with_suffix("")).split() for command in COMMANDS.values())
    return [beside(milliseconds([*APP[1:], *line], str(path.parent)), base) for line in lines]


def from_python(path):
    timed = (f"t = now(); {call}; print(1000 * (now() - t))" for call in CALLS.values())
    head = "from time import perf_counter as now; from backprop_tui import open_scenario"
    script = "\n".join([head, f"source = {str(path)!r}", *timed])
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=env)
    return [figure(float(word)) for word in printed.split()]


def main(*words):
    with tempfile.TemporaryDirectory() as name:
        folder, paths = Path(name), {}
        for k, (title, text) in enumerate(inputs(folder).items()):
            if not words or any(word in title for word in words):
                paths[title] = folder / f"input{k}.toml"
                paths[title].write_text(text)
        for caption, columns, measure in (
            (
                f"Milliseconds over {len(KEYS.split())} keys at 120x40, beside the floor's.",
                ("First paint", "Median key", "Slowest key", "A key during work", "Escape"),
                by_keys,
            ),
            ("Milliseconds, beside those of importing NumPy.", COMMANDS, by_commands),
            ("Milliseconds, from Python.", CALLS, from_python),
        ):
            table(caption, ["Input", *columns], ([t, *measure(p)] for t, p in paths.items()))


if __name__ == "__main__":
    main(*sys.argv[1:])
