"""The marks on the slider: the rate below which descent settles, and the best constant one."""

import cmath
import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from backprop_tui.training.bottom import Ahead, alike, bend_at, look_ahead
from backprop_tui.training.budget import COMMAND, KEY, is_small_fit
from backprop_tui.training.curvature import Curvature, curvature_work, estimate
from backprop_tui.training.minimum import Objective
from backprop_tui.training.newton import ripple
from backprop_tui.training.optimizers import Settings
from backprop_tui.training.problem import Problem, Vector
from backprop_tui.training.rate_trials import descends, trial_steps
from backprop_tui.training.rows import array_length
from backprop_tui.training.run import Run
from backprop_tui.training.stalls import has_corners

_MOST_TRIALS = 30
_LONGEST = 10
"""A trial may be drawn out to so many times its usual steps."""
MARGIN = 0.95
"""Where the curvature varies, rates right up to its limit settle only from very close by."""
_LOWER = 0.8
"""Momentum may survive one rate by chance, so it is tried at this share of it too."""


class RateMarks(NamedTuple):
    """From one point: a rate below which descent settles, and the one that settles soonest."""

    stable: float | None
    best: float | None
    why: str
    """Why a mark is missing, or only an estimate, in at most 35 characters. Otherwise empty."""


def rate_marks(run: Run, anyway: bool = False) -> RateMarks:
    """The curvature over all the rows proposes them, and where it varies, trials confirm them.

    `anyway` asks for them even where they may not hold past the ground that a trial covers.
    """
    problem, settings, weights = run.problem, run.settings, run.state.weights
    if why := _why_none(run):
        return _none(why)
    plain = replace(settings, lr=None, schedule="constant", clip=None, patience=None)
    place = problem.start if _quadratic(problem) else weights
    return _marks(run.objective, tuple(place), plain, anyway)


def too_sharp_ahead(run: Run) -> bool:
    """Whether the run's rate cannot settle at the minimum that it is heading for."""
    settings = run.settings
    arrived = run.status == "converged" and run.rate == settings.rate  # and no warm-up is left
    if arrived or _why_none(run) or not is_small_fit(run.problem):
        return False
    steady = settings.schedule in ("constant", "warmup")
    bottom = steady and look_ahead(run.objective, run.state.weights).bottom
    return bool(bottom and settings.rate > _stable(settings, bottom.greatest))


def stable_at_start(problem: Problem, settings: Settings) -> float | None:
    """The stable mark, even a doubtful one. If it would hold up a start, half that of a sample."""
    used = problem if _work(problem, settings) <= KEY else problem.sample
    if problem.stochastic or _work(used, settings) > 10 * KEY:
        return None
    stable = rate_marks(Run(used, settings), anyway=True).stable
    return stable if used is problem or not stable else stable / 2


def _why_none(run: Run) -> str:
    problem, settings = run.problem, run.settings
    if settings.optimizer.typed:
        return "the rule is your own"
    if settings.optimizer.adaptive:
        return f"{settings.name} adapts its steps"
    if not len(problem.start):
        return "no parameter to train"
    if problem.stochastic:
        return "mini-batches differ" if problem.batches else "dropout's masks differ"
    return "" if problem.scalar or _work(problem, settings) <= COMMAND else "the model is too large"


def _work(problem: Problem, settings: Settings) -> int:
    if problem.scalar:
        return problem.work * (trial_steps(settings) + 10 * min(len(problem.start), 32))
    return 5 * (problem.work * trial_steps(settings) + curvature_work(problem))


def marks_work(run: Run) -> int:
    """Roughly what `rate_marks` costs at each new point, once it has been asked at one."""
    problem = run.problem
    if _why_none(run):
        return 0
    work = _work(problem, run.settings)
    return 0 if is_small_fit(problem) and _quadratic(problem) else work


@lru_cache(maxsize=4)
def _marks(objective: Objective, weights: Vector, settings: Settings, anyway: bool) -> RateMarks:
    problem = objective.problem
    if not (bend := bend_at(objective, weights)):
        return _none("curvature is not finite")
    if bend.greatest <= max(1e-300, -1e-12 * bend.least):
        top = "hilltop" if bend.greatest < 1e-12 * bend.least else "ridge"
        slope = array_length(objective.differentiate(np.array(weights))[1])
        curved = -bend.least * max(1.0, array_length(weights)) > 1e-9 * slope  # or it is rounding
        return _none(f"curved like a {top}" if curved else "no curvature here")
    if _quadratic(problem):
        return _with_best(settings, _stable(settings, bend.greatest), bend, 0.0, "one way")
    if settings.optimizer.memory and has_corners(problem) and not anyway:
        return _none("momentum may circle a corner")  # even one beside a smooth minimum
    # Ground that mostly curves down is too far from any bowl for its curvature to give a rate.
    ahead = look_ahead(objective, weights, (bend.greatest > -bend.least) / bend.greatest)
    if not (ahead.bottom or anyway):  # only a smooth slope that curves up and levels off is trusted
        if has_corners(problem):
            return _none("a corner may lie ahead")
        if ahead.stuck or bend.least < -1e-6 * bend.greatest:
            return _none("no minimum found ahead")
    # A bowl that is the weight decay's alone says nothing of the loss that a step may land on.
    if not anyway and (ahead.bottom or bend).greatest < 1.01 * objective.decay:
        return _none("sharper ground may follow")
    return _confirmed(problem, weights, settings, bend, ahead, anyway)


def _confirmed(
    problem: Problem, start: Vector, settings: Settings, bend: Curvature, ahead: Ahead, anyway: bool
) -> RateMarks:
    """The marks that trials from `start` bear out."""
    usual, bottom = trial_steps(settings), ahead.bottom
    # One curvature here and at the bottom says nothing of a corner that a swing may cross.
    even = alike(bend, bottom) and not has_corners(problem)
    memory, bowl = settings.optimizer.memory, bottom if even else None
    limit = _limit(settings, bool(bowl))
    span, reached, swung_off = 0.0, bottom, False

    def settles(rate: float) -> bool:
        """A lower rate must get well past where a higher one failed, and not just stop short."""
        nonlocal span, reached, swung_off
        run = Run(problem, replace(settings, lr=rate), start)
        steps = int(span / rate) if usual < span / rate <= _LONGEST * usual else usual
        if not descends(run, steps, limit, bowl):
            if not anyway and (run.failure or run.state.step < steps):
                span = max(span, 2 * rate * (run.state.step - 1))
            # At an edge of the loss's domain, chance decides which swings stay inside.
            swung_off = bool(memory and run.failure and math.isnan(run.failure.loss))
            return False
        end = run.state.weights
        astray = bottom and not bowl and not ahead.nears(start, end)
        reached = look_ahead(run.objective, end, rate / 2).bottom if astray else bottom
        return not bottom or bool(reached and rate * reached.greatest < limit)

    top = limit / max(bend.greatest, (bottom or bend).greatest)
    stable, best = MARGIN * top, _with_best(settings, top, bottom or bend, 1e-14, "").best
    if bottom and best and stable < 1.011 * best < top:  # less margin leaves room for both marks
        stable = 1.011 * best
    for attempt in range(_MOST_TRIALS):
        if stable and settles(stable) and (not memory or settles(_LOWER * stable)):
            break
        stable *= 0.8 if attempt < 3 else 0.5 if attempt < 12 else 0.1
        if not anyway and (swung_off or span > _LONGEST * usual * stable * _LOWER):
            return _none("sharper ground may follow")
    else:
        return _none("no rate settles here")
    marks = _with_best(settings, stable, reached or bend, 1e-14, "bottom" if bottom else "one way")
    aim, best = reached, marks.best
    if best and not (bottom and best < 0.99 * stable and settles(best) and alike(reached, aim)):
        return RateMarks(stable, None, "no best: curvature varies")
    return marks


def _none(why: str) -> RateMarks:
    return RateMarks(None, None, f"no marks: {why}")


def _with_best(
    settings: Settings, stable: float, bend: Curvature, level: float, where: str
) -> RateMarks:
    """A direction counts as flat if it has no more than the share `level` of the sharpest bend."""
    least, greatest, exact = bend
    if least < -1e-6 * greatest:
        return RateMarks(stable, None, "no best: curves down")
    if least <= level * greatest:
        return RateMarks(stable, None, f"no best: flat {where}")
    best = _best(settings, least, greatest)
    if best > 0.99 * _stable(settings, greatest):  # it would only bounce from side to side
        return RateMarks(stable, None, "no best: narrow valley")
    return RateMarks(stable, best, "" if exact else "estimated")


@lru_cache(maxsize=2)
@np.errstate(all="ignore")
def _quadratic(problem: Problem) -> bool:
    """Whether the loss has one curvature everywhere, near and far, and no corner."""
    objective, start = Objective(problem), np.array(problem.start)
    way = ripple(len(start))
    gradient, bent = objective.differentiate(start)[1], objective.hessian_times(start, way)
    for length in (1.0, -1e-3, -1e3, 1e5, -1e6, 1e9):
        there = start + length * way
        change = objective.differentiate(there)[1] - gradient
        slack = 1e-9 * (np.abs(gradient) + np.abs(change))
        straight = np.abs(change - length * bent) <= slack
        same = np.allclose(objective.hessian_times(there, way), bent, rtol=1e-9, atol=0)
        if not (straight.all() and same):
            return False
    return True


def ceiling(problem: Problem, weights: Vector, settings: Settings) -> float | None:
    """A quick guess at the rate above which steps bounce across the sharpest bend here."""
    optimizer = settings.optimizer
    if not is_small_fit(problem, 10 * KEY) or optimizer.adaptive or optimizer.typed:
        return None
    bend = estimate(problem, weights)
    sharpest = max(bend.greatest, -bend.least) + settings.constants["weight_decay"] if bend else 0
    return _stable(settings, sharpest) if 1e-200 < sharpest < 1e200 else None


def _stable(settings: Settings, greatest: float) -> float:
    momentum = settings.constants.get("momentum", 0.0)
    ahead = 1 + 2 * momentum if settings.name == "nesterov" else 1
    return 2 * (1 + momentum) / (ahead * greatest)


def _limit(settings: Settings, even: bool) -> float:
    """The most that rate times curvature may be.

    Momentum bears more than plain descent's 2 only on `even` ground. Elsewhere, such rates can
    keep it circling for ever around a minimum that is stable from close by. With very little
    friction, even lower ones can.
    """
    uneven = 1.0 if settings.constants.get("momentum", 0.0) > 0.9 else 2.0
    return min(_stable(settings, 1.0), math.inf if even else uneven)


def _best(settings: Settings, least: float, greatest: float) -> float:
    """The rate at which the flattest and the sharpest direction settle equally fast."""
    momentum = settings.constants.get("momentum", 0.0)
    if settings.name != "nesterov":
        return 2 * (1 + momentum) / (least + greatest)

    def shrinkage(pull: float) -> float:
        """What a step leaves of the error: the larger root of z² − (1 + β)uz + βu, u = 1 − pull."""
        half = (1 + momentum) * (1 - pull) / 2
        root = cmath.sqrt(half**2 - momentum * (1 - pull))
        return max(abs(half + root), abs(half - root))

    low, high = 1 / greatest, min(1 / least, _stable(settings, greatest))
    for _ in range(30):
        rate = (low + high) / 2
        timid = shrinkage(rate * least) > shrinkage(rate * greatest)
        low, high = (rate, high) if timid else (low, rate)
    return low
