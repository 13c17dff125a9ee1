"""The cures for overfitting, each tried on the present experiment from the same start."""

import time
from collections.abc import Iterator
from dataclasses import replace as replace_fields
from typing import NamedTuple

from msgspec.structs import replace

from backprop_tui.networks.generated import generate
from backprop_tui.networks.problem import NetworkProblem
from backprop_tui.networks.spec import MOST_ROWS
from backprop_tui.playground.network.bench import network
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.format import Scenario
from backprop_tui.training.optimizers import Settings
from backprop_tui.training.run import Run

_SLICE = 0.004


class Trial(NamedTuple):
    name: str
    """As in the fact `cure_NAME`."""
    label: str
    steps: list[int]
    losses: list[float]
    """The held-out loss at those steps."""
    metrics: dict[str, float]
    """At the last of them."""


def length(playground: Playground) -> int:
    return playground.scenario.steps or 1000


def question(playground: Playground) -> tuple[object, ...]:
    """All that the trials depend on."""
    return playground.problem, playground.run.settings, length(playground)


def _runs(
    scenario: Scenario, problem: NetworkProblem, settings: Settings
) -> Iterator[tuple[str, str, Run]]:
    architecture, data, seed = problem.architecture, problem.data, problem.seed
    arrays, settings = problem.arrays(problem.start), replace(settings, patience=None)
    yield "none", "as it is", Run(problem, settings)
    decay = max(0.01, 3 * (settings.weight_decay or 0))
    yield "decay", f"decay {decay:.2g}", Run(problem, replace(settings, weight_decay=decay))
    if architecture.depth > 1:
        share = max(0.5, (1 + architecture.dropout) / 2)
        thinned = replace_fields(architecture, dropout=share)
        dropping = NetworkProblem(thinned, data, arrays, problem.batch, seed)
        yield "dropout", f"dropout {share:.2g}", Run(dropping, settings)
    if (spec := scenario.data) and spec.kind and 10 * len(data.train) <= MOST_ROWS:
        more = generate(spec.kind, 10 * len(data.train), spec.noise, 0.0, spec.features, seed + 1)
        fed = replace_fields(data, train=more.train)
        larger = NetworkProblem(architecture, fed, arrays, problem.batch, seed)
        yield "data", "10× the data", Run(larger, settings)


def _trial(name: str, label: str, run: Run, until: int) -> Trial:
    measures = [(m.step, m.metrics) for m in run.history.measures if m.step <= until]
    if measures[-1][0] < until:
        measures.append((until, run.metrics))
    losses = [metrics["test_loss"] for _, metrics in measures]
    return Trial(name, label, [step for step, _ in measures], losses, measures[-1][1])


def trials(playground: Playground) -> Iterator[tuple[list[Trial], float]]:
    """The trials so far, and the share that is done, every few milliseconds.

    The problem must have held-out rows. Early stopping is the first run, cut at its best.
    """
    steps = length(playground)
    runs = list(_runs(playground.scenario, network(playground), playground.run.settings))
    plain = runs[0][2]
    for step in range(1, steps + 1):
        deadline = time.perf_counter() + _SLICE
        for _, _, run in runs:
            run.step()
        if step < steps and step % 10 and time.perf_counter() < deadline:
            continue
        found = [_trial(name, label, run, run.state.step) for name, label, run in runs]
        best = plain.history.best
        assert best is not None
        found.insert(3, _trial("stopping", "early stop", plain, best.step))
        yield found, step / steps
