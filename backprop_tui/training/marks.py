"""The marks on the slider: the largest stable rate, and the best constant one."""

import cmath
import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from backprop_tui.training.budget import COMMAND, KEY, is_small_fit
from backprop_tui.training.curvature import Curvature, curvature, curvature_work, estimate
from backprop_tui.training.history import State
from backprop_tui.training.minimum import Objective
from backprop_tui.training.newton import damping
from backprop_tui.training.optimizers import Settings
from backprop_tui.training.problem import Problem, Vector
from backprop_tui.training.run import Run
from backprop_tui.training.stalls import has_corners

_TRIAL_STEPS = 30
_MOST_TRIALS = 30
_NEWTON_STEPS, _DRIFTING_STEPS = 40, 5
_MOST_FOR_NEWTON = 32
_FURTHEST = 1e3


class RateMarks(NamedTuple):
    """From one point: the largest stable rate, and the constant rate that settles soonest."""

    stable: float | None
    best: float | None
    why: str
    """Why a mark is missing, or only an estimate, in at most 35 characters. Otherwise empty."""


class Search(NamedTuple):
    """For the minimum that lies ahead of a point."""

    problem: Problem
    weights: tuple[float, ...]
    decay: float


def rate_marks(run: Run, search: Callable[[Search], Curvature | None] | None = None) -> RateMarks:
    """The curvature over all the rows proposes them, and where it varies, trials confirm them."""
    problem, settings, weights = run.problem, run.settings, run.state.weights
    if why := _why_none(run):
        return RateMarks(None, None, f"no marks: {why}")
    plain = replace(settings, lr=None, schedule="constant", clip=None, patience=None)
    if _quadratic(problem):
        return _marks(problem, tuple(problem.start), plain, None)
    return _marks(problem, tuple(weights), plain, (search or bottom_ahead)(search_ahead(run)))


def search_ahead(run: Run) -> Search:
    """Rounding lets a run that moves little reuse one search."""
    weights = run.state.weights
    rounded = tuple(float(f"{w:.2g}") for w in weights) if len(weights) <= _MOST_FOR_NEWTON else ()
    return Search(run.problem, rounded, run.settings.constants.get("weight_decay", 0.0))


def too_sharp_ahead(run: Run) -> bool:
    """Whether the run's rate cannot settle at the minimum that it is heading for."""
    settings = run.settings
    arrived = run.status == "converged" and run.rate == settings.rate  # and no warm-up is left
    if arrived or _why_none(run) or not is_small_fit(run.problem):
        return False
    bottom = settings.schedule in ("constant", "warmup") and bottom_ahead(search_ahead(run))
    return bool(bottom and settings.rate > _stable(settings, bottom.greatest))


def stable_at_start(problem: Problem, settings: Settings) -> float | None:
    """The stable mark. Where that would hold up a start, half of the mark of a sample of rows."""
    used = problem if _work(problem, settings) <= KEY else problem.sample
    if problem.stochastic or _work(used, settings) > 10 * KEY:
        return None
    stable = rate_marks(Run(used, settings)).stable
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
        return problem.work * (_trial_steps(settings) + 10 * min(len(problem.start), 32))
    return 5 * (problem.work * _trial_steps(settings) + curvature_work(problem))


def marks_work(run: Run) -> int:
    """Roughly what `rate_marks` costs at each new point, once it has been asked at one."""
    problem = run.problem
    if _why_none(run):
        return 0
    work = _work(problem, run.settings)
    return 0 if is_small_fit(problem) and _quadratic(problem) else work


@lru_cache(maxsize=4)
def _marks(
    problem: Problem, weights: tuple[float, ...], settings: Settings, bottom: Curvature | None
) -> RateMarks:
    decay = settings.constants["weight_decay"]
    if not (bend := _with_decay(curvature(problem, weights), decay)):
        return RateMarks(None, None, "no marks: curvature is not finite")
    if bend.greatest <= max(1e-300, -1e-12 * bend.least):
        top = "hilltop" if bend.greatest < 1e-12 * bend.least else "ridge"
        shape = f"curved like a {top}" if bend.least < 0 else "no curvature here"
        return RateMarks(None, None, f"no marks: {shape}")
    stable = _stable(settings, bend.greatest)
    if not _quadratic(problem):
        proposed = min(stable, _stable(settings, bottom.greatest)) if bottom else stable
        even = bool(bottom and np.allclose(bend[:2], bottom[:2], 0.1, 1e-3 * bottom.greatest))
        if not (stable := _confirmed(problem, weights, settings, proposed, even)):
            return RateMarks(None, None, "no marks: no rate settles here")
    least, greatest, exact = bottom or bend
    if least < -1e-6 * greatest:
        return RateMarks(stable, None, "no best: curves down")
    if least <= (0 if _quadratic(problem) else 1e-14 * greatest):
        return RateMarks(stable, None, f"no best: flat {'bottom' if bottom else 'one way'}")
    best = _best(settings, least, greatest)
    if best > 0.99 * _stable(settings, greatest):  # it would only bounce from side to side
        return RateMarks(stable, None, "no best: narrow valley")
    if not _quadratic(problem) and not (
        bottom and best < 0.99 * stable and _descends(problem, weights, settings, best)
    ):
        return RateMarks(stable, None, "no best: curvature varies")
    return RateMarks(stable, best, "" if exact else "estimated")


def _with_decay(bend: Curvature | None, decay: float) -> Curvature | None:
    """Weight decay is the slope of a bowl of its own, decay·w²/2."""
    return bend and Curvature(bend.least + decay, bend.greatest + decay, bend.exact)


@lru_cache(maxsize=2)
@np.errstate(all="ignore")
def _quadratic(problem: Problem) -> bool:
    """Whether the loss has one curvature everywhere, near and far, and no corner."""
    objective, start = Objective(problem), np.array(problem.start)
    way = np.sin(np.arange(1.0, len(start) + 1) ** 2)
    gradient, bent = objective.differentiate(start)[1], objective.hessian_times(start, way)
    for length in (1.0, -1e-3, -1e3, 1e9):
        there = start + length * way
        change = objective.differentiate(there)[1] - gradient
        slack = 1e-9 * (np.abs(gradient) + np.abs(change))
        straight = np.abs(change - length * bent) <= slack
        same = np.allclose(objective.hessian_times(there, way), bent, rtol=1e-9, atol=0)
        if not (straight.all() and same):
            return False
    return True


@lru_cache(maxsize=8)
@np.errstate(all="ignore")
def bottom_ahead(search: Search) -> Curvature | None:
    """The curvature at the minimum ahead, if that is smooth. No run settles past it."""
    problem, weights, decay = search
    objective, w = Objective(problem, decay), np.array(weights)
    length, drifting, reach = math.inf, 0, _FURTHEST * max([1.0, *map(abs, weights)])
    for _ in range(_NEWTON_STEPS if weights else 0):
        bowl = objective.bowl(w)
        if bowl.bottomed and (np.abs(bowl.step) <= 1e-6 * np.abs(w) + bowl.blur + 1e-14).all():
            bend = _with_decay(curvature(problem, problem.vector(w + bowl.step)), decay)
            low = bend and bend.greatest > 1e-200 and bend.least > -1e-6 * bend.greatest
            # On a slope with no end, the search runs on until rounding makes the ground look level.
            lost = bend and bend.least <= 1e-9 * bend.greatest and np.abs(w).max() > reach
            return bend if low and not lost else None
        # Where the loss is nearly straight, the bowl's bottom lies very far past the true one.
        for _ in range(3):
            if share := damping(w, bowl, objective.differentiate):
                break
            bowl = bowl._replace(step=bowl.step / 2**16)
        else:
            break
        w, before, length = w + share * bowl.step, length, np.abs(bowl.step).max()
        drifting = drifting + 1 if share == 1 and 0.98 * before < length < 1.02 * before else 0
        if drifting == _DRIFTING_STEPS:  # steps of one length, as down a tail that has no end
            break
    return None


def _confirmed(
    problem: Problem, weights: Vector, settings: Settings, rate: float, even: bool
) -> float:
    """`rate`, or the first lower one under which a run does descend; or else 0."""
    # On ground that is not `even`, momentum may survive one rate by chance, and not a lower one.
    shares = (0.95, 0.88, 0.75) if settings.optimizer.memory and not even else (0.95,)
    for trial in range(_MOST_TRIALS):
        if all(_descends(problem, weights, settings, share * rate) for share in shares):
            return rate
        rate *= 0.8 if trial < 3 else 0.5 if trial < 12 else 0.1
    return 0.0


def _trial_steps(settings: Settings) -> int:
    """Momentum's first swings are wide at any rate, and take their time to die down."""
    momentum = settings.constants.get("momentum", 0.0)
    return max(_TRIAL_STEPS, min(1000, round(12 / (1 - momentum))))


def _descends(problem: Problem, weights: Vector, settings: Settings, rate: float) -> bool:
    """Whether plain descent at `rate` falls at every step, or momentum's swings die down."""
    run, steps = Run(problem, replace(settings, lr=rate), weights), _trial_steps(settings)
    decay, plain = settings.constants["weight_decay"], not settings.optimizer.memory

    def height() -> float:
        size = run.length(run.state.weights) if decay else 0.0
        return run.state.loss + decay * size * size / 2

    heights = [height()]
    first = lowest = heights[0]
    rounding = 1e-9 * abs(first)
    smooth, limit = not has_corners(problem), _stable(settings, 1.0)
    peak, highest = weights, first
    for step in range(steps):
        before = run.state
        run.step()
        if run.failure:  # a loss with no bottom is no fault of the rate
            return run.failure.loss < -run.limit
        # A run that crosses ground too sharp for its rate comes through by luck, if it does.
        if smooth and (not plain or step == steps - 1) and _too_sharp(run, before, limit):
            return False
        heights.append(now := height())
        if plain and now > lowest + (first - lowest) / 100 + rounding:
            return run.status == "converged"
        lowest = min(lowest, now)
        if now > highest:
            peak, highest = run.state.weights, now
    # The walls that a swing climbs may be sharper than any step across the valley shows.
    if highest > first + rounding and rate > (ceiling(problem, peak, settings) or math.inf):
        return False
    late = max(heights[-steps // 10 :])
    calm = late <= lowest + ((max(heights) if smooth else first) - lowest) / 4 + rounding
    return plain or (calm and late <= first + rounding) or run.status == "converged"


def _too_sharp(run: Run, before: State, limit: float) -> bool:
    """Whether the curvature along the last step, times the rate, is above `limit`."""
    now = run.state

    def distance(a: Vector, b: Vector) -> float:
        return math.dist(a, b) if isinstance(a, tuple) else run.length(np.subtract(a, b))

    move, turn = distance(now.weights, before.weights), distance(now.gradient, before.gradient)
    if run.rate * turn <= limit * move or move <= 1e-5 * run.length(now.weights):  # or rounding
        return False
    return bool(
        np.subtract(now.weights, before.weights) @ np.subtract(now.gradient, before.gradient) > 0
    )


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
