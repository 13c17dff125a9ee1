"""The cures for overfitting, each tried on the present experiment from the same start."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace as replace_fields
from typing import NamedTuple

from msgspec.structs import replace

from backprop_tui.data.generated import MOST_PIXELS, generate
from backprop_tui.data.spec import MOST_ROWS
from backprop_tui.explain.diagnoses.overfitting import more_decay
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.format import Scenario
from backprop_tui.scenario.networks.build import network_problem, preset_of
from backprop_tui.training.history import Measure, watched
from backprop_tui.training.optimizers import Settings
from backprop_tui.training.problem import Problem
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


def offered(playground: Playground) -> bool:
    return playground.scenario.is_network and bool(playground.problem.held_out)


def length(playground: Playground) -> int:
    return playground.scenario.steps or 1000


def question(playground: Playground) -> tuple[object, ...]:
    """All that the trials depend on."""
    return playground.problem, playground.run.settings, length(playground)


def _runs(
    scenario: Scenario, problem: Problem, settings: Settings
) -> Iterator[tuple[str, str, Run]]:
    assert problem.dataset
    data, seed, settings = problem.dataset, scenario.seed, replace(settings, patience=None)
    architecture, arrays = preset_of(scenario, data), problem.point(problem.start) | problem.fixed
    yield "none", "as it is", Run(problem, settings)
    decay = more_decay(settings)
    yield "decay", f"decay {decay:.2g}", Run(problem, replace(settings, weight_decay=decay))
    if architecture.depth > 1:
        share = max(0.5, (1 + architecture.dropout) / 2)
        thinned = replace_fields(architecture, dropout=share)
        dropping = network_problem(thinned, data, problem.batch, seed, arrays, problem.fixed)
        yield (
            "dropout",
            f"dropout {share:.2g}",
            Run(dropping.in_precision(problem.precision), settings),
        )
    fits = 10 * len(data.train) <= MOST_ROWS and 10 * data.train.x.size <= MOST_PIXELS
    if (spec := scenario.data) and spec.kind and fits:
        more = generate(
            spec.kind, 10 * len(data.train), spec.noise, 0.0, spec.features, seed + 1, spec.picture
        )
        fed = replace_fields(data, train=more.train)
        larger = network_problem(architecture, fed, problem.batch, seed, arrays, problem.fixed)
        yield "data", "10× the data", Run(larger.in_precision(problem.precision), settings)


def _trial(name: str, label: str, measures: Sequence[Measure]) -> Trial:
    losses = [measure.metrics["test_loss"] for measure in measures]
    return Trial(name, label, [measure.step for measure in measures], losses, measures[-1].metrics)


def trials(playground: Playground) -> Iterator[tuple[list[Trial], bool]]:
    """Every few milliseconds: the trials so far, and whether they are all done.

    The problem must have held-out rows. Early stopping is the first run, cut at its best.
    """
    steps, done = length(playground), list[Trial]()
    for name, label, run in _runs(playground.scenario, playground.problem, playground.run.settings):
        while run.state.step < steps and not run.failure:
            yield [*done, _trial(name, label, run.history.measures)], False
            run.advance(steps - run.state.step, going=_for_a_slice())
        measures = [*run.history.measures, Measure(run.state.step, run.metrics, ())]
        done.append(_trial(name, label, measures))
        if name == "none":
            best = min(measures, key=lambda measure: measure.metrics[watched(run.metrics)])
            done.append(
                _trial("stopping", "early stop", [m for m in measures if m.step <= best.step])
            )
    yield done, True


def _for_a_slice() -> Callable[[], bool]:
    deadline = time.perf_counter() + _SLICE
    return lambda: time.perf_counter() < deadline
