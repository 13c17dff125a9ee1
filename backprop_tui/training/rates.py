"""The learning rate, made visible: what each rate would do."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from backprop_tui.training.budget import bowl_work, seeks_minimum
from backprop_tui.training.line_search import TRIALS_A_STEP
from backprop_tui.training.marks import ceiling
from backprop_tui.training.optimizers import Settings
from backprop_tui.training.problem import Problem, Vector
from backprop_tui.training.rows import taken
from backprop_tui.training.run import Run, Status

# Budgets are in units of `Problem.work`, of which about 20,000 take a millisecond.
_GHOST_WORK, _SLICE_WORK = 20_000, 80_000
_SWEEP_WORK = 6_000_000
_MODEL_SWEEP_WORK = 30_000_000
_RATES_A_DECADE = 10
_MOST_RATES = 61
_TRIAL_WORK = 400_000
_MOST_TRIALS = 60


class RateSweep(NamedTuple):
    """The loss that each rate reaches; nan where it diverged."""

    rates: tuple[float, ...]
    losses: tuple[float, ...]
    steps: int
    """The steps taken at each rate: fewer than were asked for, on a heavy problem."""
    sampled: bool = False
    """Whether a sample of the rows stood in for them all."""


class RateMap(NamedTuple):
    """A sweep of the same rates at each of several momenta."""

    optimizer: str
    key: str
    """The setting that holds the momentum."""
    momenta: tuple[float, ...]
    sweeps: tuple[RateSweep, ...]


def settling_rate(run: Run) -> float:
    """A round rate, found by trial, at which plain descent from here goes down at every step.

    The curvature at the start is a poor guide alone: the bottom may be far sharper, or flatter.
    """
    problem = run.problem
    problem = lighter(problem)
    steps = min(1000, max(20, _TRIAL_WORK // problem.work))

    def rate(rung: int) -> float:
        return float(f"{'125'[rung % 3]}e{rung // 3}")

    def trial(rung: int) -> Status:
        twin = Run(problem, Settings(lr=rate(rung)), run.state.weights)
        rounding = 1e-14 * abs(twin.loss)
        while twin.state.step < steps and twin.status == "running":
            before = twin.state
            promised = rate(rung) * before.steepness * before.steepness
            # A step that gains much less than its slope promised has jumped over something.
            if before.loss - twin.step() < promised / 4 - rounding:
                return "diverged"
        return twin.status

    rung = round(3 * math.log10(min(max(run.settings.rate, 1e-200), 1e200)))
    status = trial(rung)
    way = -1 if status == "diverged" else 1
    for _ in range(_MOST_TRIALS):
        if status == "converged":
            return rate(rung)
        if (status == "diverged") == (way > 0):  # the edge: keep a rung below the last safe one
            return rate(rung - (2 if way > 0 else 1))
        rung += way
        status = trial(rung)
    return run.settings.rate


def step_work(problem: Problem, settings: Settings) -> int:
    """Roughly what one step costs, away from corners."""
    if settings.optimizer.second_order:
        return bowl_work(problem)
    return TRIALS_A_STEP * problem.whole_work if settings.optimizer.searches else problem.work


def ghost(run: Run, steps: int) -> list[Vector]:
    """Where the next `steps` steps will lead: fewer on a heavy problem, and none on a huge one."""
    problem = run.problem
    if run.failure:
        return []
    if problem.work > _GHOST_WORK // 4 and seeks_minimum(problem):
        problem = lighter(problem)
    optimizer = run.settings.optimizer
    if not problem.scalar and step_work(problem, run.settings) > 5 * _GHOST_WORK:
        return []
    twin, places = run.fork(problem=problem), []
    if optimizer.searches:  # newton takes two gradients a parameter, and each takes a few trials
        gradients = 2 * len(problem.start) + 3 if optimizer.second_order else TRIALS_A_STEP
        steps = min(steps, 5 * _GHOST_WORK // (problem.work * gradients))
    for _ in range(min(steps, max(1, _GHOST_WORK // problem.work))):
        before = twin.state
        twin.step()
        if twin.state is before:
            break
        places.append(twin.state.weights)
    return places


def lighter(problem: Problem) -> Problem:
    return min(problem, problem.sample, key=lambda choice: choice.work)


def sweep(run: Run, steps: int) -> RateSweep:
    """The loss after `steps` steps from the run's start, at rates from timid to ruinous."""
    return _sweep(*_question(run, run.settings), steps)


def sweeping(run: Run, steps: int) -> Iterator[RateSweep | None]:
    """The same as a long job, which yields None until it has the answer."""
    yield from _sweeping(*_question(run, run.settings), steps)


def with_momentum(settings: Settings) -> tuple[Settings, str]:
    """`settings` and the key of their momentum. If they have none, momentum takes their place."""
    for key in ("momentum", "beta1") if settings.optimizer.has_rate else ():
        if key in settings.optimizer.defaults:
            return replace(settings, **{key: None}), key
    return replace(settings, name="momentum", momentum=None), "momentum"


def mapping(run: Run, steps: int) -> Iterator[RateMap | None]:
    """The loss after `steps` steps by rate and momentum. It yields None until it has the answer."""
    settings, key = with_momentum(run.settings)
    problem, start, settings, low, high = _question(run, settings)
    rows = 20 if problem.scalar and not problem.rows else 10
    momenta, sweeps = tuple(k / rows for k in range(rows)), []
    for momentum in momenta:
        row = replace(settings, **{key: momentum})
        for found in _sweeping(problem, start, row, low, high, steps, share=3 / rows):
            sweeps += [found] if found else []
            yield None
    yield RateMap(settings.name, key, momenta, tuple(sweeps))


def _question(run: Run, settings: Settings) -> tuple[Problem, bytes, Settings, float, float]:
    """The problem, its start and settings, and the powers of ten between which the rates lie."""
    problem, start = run.problem, run.history.first.weights
    settings = replace(settings, lr=None, patience=None)
    top = 5 * (ceiling(problem, start, settings) or 2)
    high = math.ceil(2 * math.log10(top)) / 2
    low = high - 4
    if rate := run.settings.rate:  # whole decades, so that most changes of rate need no new sweep
        low, high = min(low, math.floor(math.log10(rate))), max(high, math.ceil(math.log10(rate)))
    return problem, np.asarray(start, float).tobytes(), settings, low, high


@lru_cache(maxsize=2)
def _sweep(
    problem: Problem, start: bytes, settings: Settings, low: float, high: float, steps: int
) -> RateSweep:
    return next(filter(None, _sweeping(problem, start, settings, low, high, steps)))


def _sweeping(
    problem: Problem,
    start: bytes,
    settings: Settings,
    low: float,
    high: float,
    steps: int,
    share: float = 1.0,
) -> Iterator[RateSweep | None]:
    """`share` is that of the usual work which it may take."""
    whole = problem
    size = min(_MOST_RATES, round((high - low) * _RATES_A_DECADE) + 1)
    judge = problem
    if seeks_minimum(problem):
        if size * steps * problem.work > share * _SWEEP_WORK:
            problem = lighter(problem)
        judge = problem.sample if problem.rows > 20_000 else problem
        affordable = round(share * _SWEEP_WORK) // problem.work
    else:
        affordable = round(share * _MODEL_SWEEP_WORK) // problem.work
        if problem.measured < problem.rows:  # a loss over all of them would hold up the keys
            judge = problem.changed(columns=taken(problem.columns, slice(problem.measured)))
    if size * steps > affordable:
        size = max(9, min(size, affordable // max(1, steps)), min(17, affordable // 10))
        steps = min(steps, max(1, affordable // size))
    rates = tuple(10 ** (low + (high - low) * k / (size - 1)) for k in range(size))
    base, losses = Run(problem, settings, np.frombuffer(start)), []
    for rate in rates:
        twin = base.fork(replace(settings, lr=rate))
        stride = max(1, _SLICE_WORK // problem.work)
        for done in range(0, steps, stride):
            twin.advance(min(stride, steps - done))
            yield None
        loss = math.nan if twin.failure else judge.loss(twin.state.weights)
        losses.append(loss if math.isfinite(loss) else math.nan)
    yield RateSweep(rates, tuple(losses), steps, judge is not whole)
