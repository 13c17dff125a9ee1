"""A step of descent through the Python API, with the loss read back, beside four peers.

All run in float64 on one core, and the script stops if any peer's losses differ from ours. Ours
also keeps its losses and states to step back to, and watches for divergence. The peers get each
formula term by term, and where it is a regular sum, also rewritten by hand on whole arrays.
"""

# ruff: noqa: E402
import os

for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"
os.environ["JAX_CPU_ENABLE_ASYNC_DISPATCH"] = "false"  # quicker, when each loss is read back
os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

import gc
import itertools
import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from backprop_tui import Formula
from benchmarks.peers import PEERS
from benchmarks.report import beside, figure, table
from benchmarks.workloads import ROSENBROCK, TWO_UNITS, curve_fit, sines

SMALL = {
    "two-units": TWO_UNITS,
    "rosenbrock": ROSENBROCK,
    "100-node curve fit": curve_fit(100),
    "100-node sum of sines": sines(100),
}
LARGE = {"1,000-node curve fit": curve_fit(1000), "1,000-node sum of sines": sines(1000)}
STEPS = 1000
PATIENCE = 0.4
"""Seconds of stepping, after which the time to the last step is extrapolated."""


@dataclass
class Entrant:
    step: Callable[[], float]
    losses: list[float]
    whole_ms: float
    step_us: float = math.inf


def ours(work, optimizer, _):
    # The comment makes each text new, so that nothing is remembered from an earlier case.
    formula = Formula(f"{work.loss} # {optimizer}")
    return formula.descent(work.start, optimizer=optimizer, lr=work.rate).step


def enter(make, work, optimizer, arrays=False):
    """From the formula to step 1,000."""
    gc.collect()
    gc.freeze()  # or each contender would pay for collecting the others' objects
    start = time.process_time()
    step = make(work, optimizer, arrays)
    losses, ready = [step()], time.process_time()
    while len(losses) < STEPS and time.process_time() - ready < PATIENCE:
        losses += [step() for _ in range(9)]
    stepping = (time.process_time() - ready) * (STEPS - 1) / (len(losses) - 1)
    return Entrant(step, losses, 1000 * (ready - start + stepping))


def time_steps(entrants, rounds=7, seconds=0.015):
    """The best round of each. They take turns, so that a busy moment is shared.

    A round is long enough to include what a run does only now and then: thinning its history.
    """
    for _, entrant in itertools.product(range(rounds), entrants):
        step, start = entrant.step, time.process_time()
        for _ in range(5):
            step()
        repeats = max(1, min(5000, int(5 * seconds / (time.process_time() - start))))
        start = time.process_time()
        for _ in range(repeats):
            step()
        entrant.step_us = min(entrant.step_us, 1e6 * (time.process_time() - start) / repeats)


def race(title, work, optimizer):
    """Ours and the peers, for each way in which the peers are given the formula."""
    own, title = enter(ours, work, optimizer), f"{title}, {optimizer}"
    fields = {title: {name: enter(make, work, optimizer) for name, make in PEERS.items()}}
    if work.on_arrays:
        able = {name: make for name, make in PEERS.items() if name != "micrograd"}
        fields[f"{title}, peers on arrays"] = {
            name: enter(make, work, optimizer, arrays=True) for name, make in able.items()
        }
    peers = [pair for field in fields.values() for pair in field.items()]
    for name, peer in peers:  # we report the loss after a step, and they the loss before it
        shared = min(len(own.losses), len(peer.losses) - 1)
        theirs, expected = peer.losses[1 : shared + 1], own.losses[:shared]
        np.testing.assert_allclose(theirs, expected, 1e-6, 1e-9, err_msg=f"{name}, {title}")
    time_steps([own, *(peer for _, peer in peers)])
    return [(title, own, field) for title, field in fields.items()]


def report(caption, results, measure):
    rows, faster = [], []
    for title, own, field in results:
        base, times = measure(own), {name: measure(peer) for name, peer in field.items()}
        cells = [beside(times[name], base) if name in times else "" for name in PEERS]
        rows.append([title, figure(base), *cells])
        faster += [f"- {title}: {n}, {base / t:.1f} times" for n, t in times.items() if t < base]
    table(caption, ["Formula", "Ours", *PEERS], rows)
    print("Where a peer is faster:\n" if faster else "No peer is faster.", *faster, "", sep="\n")


def main():
    sys.setrecursionlimit(20_000)  # micrograd sorts its graph by recursion
    small, large = (
        [row for case in cases.items() for name in ("sgd", "adam") for row in race(*case, name)]
        for cases in (SMALL, LARGE)
    )
    report(
        "Microseconds a step, and in brackets that time over ours.",
        small + large,
        lambda entrant: entrant.step_us,
    )
    report(
        f"Milliseconds from the formula to step {STEPS:,}, with compiling and without imports. "
        f"Stepping is extrapolated from its first {PATIENCE} s.",
        large,
        lambda entrant: entrant.whole_ms,
    )


if __name__ == "__main__":
    main()
