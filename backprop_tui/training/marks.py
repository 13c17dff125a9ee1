"""The marks on the slider: the rate below which descent settles, and the best constant one."""

import cmath
import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from backprop_tui.training.budget import COMMAND, KEY, is_small_fit
from backprop_tui.training.curvature import Curvature, curvature, curvature_work, estimate
from backprop_tui.training.history import State
from backprop_tui.training.minimum import Objective
from backprop_tui.training.newton import damping, ripple
from backprop_tui.training.optimizers import Settings
from backprop_tui.training.problem import Problem, Vector
from backprop_tui.training.run import Run
from backprop_tui.training.stalls import has_corners
from backprop_tui.waiting import go_on

_TRIAL_STEPS = 30
_MOST_TRIALS = 30
_NEWTON_STEPS, _DRIFTING_STEPS = 40, 5
_MOST_FOR_NEWTON = 32
_FURTHEST = 1e3
ROUNDING = {"float64": 1e-9, "float32": 1e-5}
"""By precision: a change of less than this share may be rounding alone."""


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
    if _quadratic(problem):
        return _marks(problem, tuple(problem.start), plain, None, False)
    bottom = bottom_ahead(run)
    return _marks(problem, tuple(weights), plain, bottom, not (bottom or anyway))


def too_sharp_ahead(run: Run) -> bool:
    """Whether the run's rate cannot settle at the minimum that it is heading for."""
    settings = run.settings
    arrived = run.status == "converged" and run.rate == settings.rate  # and no warm-up is left
    if arrived or _why_none(run) or not is_small_fit(run.problem):
        return False
    bottom = settings.schedule in ("constant", "warmup") and bottom_ahead(run)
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
    problem: Problem, weights: Vector, settings: Settings, bottom: Curvature | None, wary: bool
) -> RateMarks:
    """If `wary` for want of a `bottom`, it trusts only a smooth slope that curves up."""
    decay = settings.constants["weight_decay"]
    if not (bend := _with_decay(curvature(problem, weights), decay)):
        return _none("curvature is not finite")
    if bend.greatest <= max(1e-300, -1e-12 * bend.least):
        top = "hilltop" if bend.greatest < 1e-12 * bend.least else "ridge"
        return _none(f"curved like a {top}" if bend.least < 0 else "no curvature here")
    if _quadratic(problem):
        return _with_best(settings, _stable(settings, bend.greatest), bend, 0.0, "one way")
    if wary and (has_corners(problem) or bend.least < -1e-6 * bend.greatest):
        return _none("a corner may lie ahead" if has_corners(problem) else "it curves down one way")
    bowl = bottom if _alike(bend, bottom) else None
    trials: list[Run] = []

    def descends(rate: float) -> bool:
        if bowl and not settings.optimizer.memory:  # plain steps never leave the even ground
            return True
        trials.append(Run(problem, replace(settings, lr=rate), weights))
        return _descends(trials[-1], bowl)

    stable = _limit(settings, bool(bowl)) / max(bend.greatest, (bottom or bend).greatest)
    # Momentum may survive one rate by chance, and not a lower one.
    shares = (0.95, 0.75) if settings.optimizer.memory else (0.95,)
    for attempt in range(_MOST_TRIALS):
        if all(descends(share * stable) for share in shares):
            break
        stable *= 0.8 if attempt < 3 else 0.5 if attempt < 12 else 0.1
    else:
        return _none("no rate settles here")
    # Where a search has found no minimum, the slope must at least level off, as a tail does.
    sought = wary and len(weights) <= _MOST_FOR_NEWTON
    if sought and trials[-1].state.steepness > trials[-1].history.first.steepness / 2:
        return _none("sharper ground may follow")
    marks = _with_best(settings, stable, bottom or bend, 1e-14, "bottom" if bottom else "one way")
    if marks.best and not (bottom and marks.best < 0.99 * stable and descends(marks.best)):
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


def _alike(bend: Curvature | None, bottom: Curvature | None) -> bool:
    if not bend or not bottom:
        return False
    pairs = zip(bend[:2], bottom[:2], strict=True)
    return all(abs(a - b) <= 0.1 * abs(b) + 1e-3 * bottom.greatest for a, b in pairs)


def _with_decay(bend: Curvature | None, decay: float) -> Curvature | None:
    """Weight decay is the slope of a bowl of its own, decay·w²/2."""
    return bend and Curvature(bend.least + decay, bend.greatest + decay, bend.exact)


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


def bottom_ahead(run: Run) -> Curvature | None:
    """The curvature at the minimum ahead, if that is smooth. No run settles past it."""
    if not 0 < len(run.state.weights) <= _MOST_FOR_NEWTON:
        return None
    # Rounding lets a run that moves little reuse one search.
    rounded = tuple(float(f"{w:.2g}") for w in run.state.weights)
    return _bottom(run.problem, rounded, run.settings.constants["weight_decay"])


@lru_cache(maxsize=8)
@np.errstate(all="ignore")
def _bottom(problem: Problem, weights: tuple[float, ...], decay: float) -> Curvature | None:
    objective, w = Objective(problem, decay), np.array(weights)
    length, drifting, reach = math.inf, 0, _FURTHEST * max([1.0, *map(abs, weights)])
    for _ in range(_NEWTON_STEPS):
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


def _trial_steps(settings: Settings) -> int:
    """Momentum's first swings are wide at any rate, and take their time to die down."""
    momentum = settings.constants.get("momentum", 0.0)
    return max(_TRIAL_STEPS, min(1000, round(12 / (1 - momentum))))


def _descends(run: Run, bowl: Curvature | None) -> bool:
    """Take a trial's steps. `bowl` is the curvature at the bottom, if it is much the same here."""
    fine = _swings_die_down(run, bowl) if run.settings.optimizer.memory else _falls_steadily(run)
    # A loss with no bottom is no fault of the rate.
    return run.failure.loss < -run.limit if run.failure else fine


def _height(run: Run, decay: float) -> float:
    size = run.length(run.state.weights) if decay else 0.0
    return run.state.loss + decay * size * size / 2


def _falls_steadily(run: Run) -> bool:
    """At 95% of the stable rate, each plain step gains at least 5% of what its slope promises.

    One that gains less has crossed sharper ground, or has leapt and come down lower by luck.
    """
    decay, rate = run.settings.constants["weight_decay"], run.rate
    height = _height(run, decay)
    rounding = ROUNDING[run.problem.precision] * abs(height)
    for _ in range(_TRIAL_STEPS):
        go_on()
        now, before, slope = run.state, height, run.state.steepness
        if decay:
            slope = run.length(np.multiply(decay, now.weights) + now.gradient)
        run.step()
        height = _height(run, decay)
        if run.failure or height > before - 0.04 * rate * slope * slope + rounding:
            return run.status == "converged" and run.state.step > 1
    return True


def _swings_die_down(run: Run, bowl: Curvature | None) -> bool:
    """In one even bowl they may first climb above the start. Elsewhere, luck decides their end."""
    problem, settings, steps = run.problem, run.settings, _trial_steps(run.settings)
    decay = settings.constants["weight_decay"]
    heights = [first := _height(run, decay)]
    smooth, limit = not has_corners(problem), _limit(settings, bool(bowl))
    rounding = ROUNDING[problem.precision] * abs(first)
    peak, highest = None, first + rounding
    for _ in range(steps):
        go_on()
        before = run.state
        run.step()
        if run.failure or (smooth and _too_sharp(run, before, limit)):
            return False
        heights.append(now := _height(run, decay))
        if now > highest:
            if not bowl:
                return False
            peak, highest = run.state.weights, now
    if peak is not None and not _alike(_with_decay(curvature(problem, peak), decay), bowl):
        return False
    late, lowest = max(heights[-steps // 10 :]), min(heights)
    calm = late <= lowest + (highest - lowest) / 4 + rounding
    return (calm and late <= first + rounding) or run.status == "converged"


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


def _limit(settings: Settings, even: bool) -> float:
    """The most that rate times curvature may be.

    Momentum bears more than plain descent's 2 only on `even` ground. Elsewhere, such rates can
    keep it circling for ever around a minimum that is stable from close by.
    """
    return min(_stable(settings, 1.0), math.inf if even else 2.0)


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
