"""Descend until there is no more to gain. Whatever nobody chose is chosen so that it arrives."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import TypeGuard

import numpy as np
from msgspec.structs import replace

from backprop_tui.autodiff.graph import Array
from backprop_tui.playground.experiment import Experiment
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.build import LEAST_DECAY
from backprop_tui.scenario.coefficients import is_linear
from backprop_tui.text import brief, count
from backprop_tui.training.budget import COMMAND, bowl_work, is_small_fit, seeks_minimum
from backprop_tui.training.curvature import estimate
from backprop_tui.training.minimum import (
    Objective,
    at_edge,
    falls_forever,
    nearest_minimum,
    on_corner,
    overlooked,
)
from backprop_tui.training.newton import ripple
from backprop_tui.training.packing import listing
from backprop_tui.training.problem import Problem
from backprop_tui.training.rates import settling_rate, step_work
from backprop_tui.training.run import Run
from backprop_tui.training.stalls import has_corners, ran_far
from backprop_tui.training.start import is_curve_fit, leads_astray, promising_start
from backprop_tui.waiting import go_on, part

Each = Callable[[], None] | None
"""It is called before the first step, and after every one."""

_STRIDE, _STRETCH = 50, 500
_MOST_STEPS, _MOST_WORK = 100_000, 400_000_000  # work as a problem counts it: some twenty seconds
_MOST_NEWTON_STEPS, _FAR_NEWTON_STEPS = 500, 40
_PLAIN_STEPS, _PLAIN_WORK = 1000, 10_000_000
"""What plain descent is given before newton takes over."""
_ROWS_A_WEIGHT = 5


def take(experiment: Experiment, steps: int, each: Each = None) -> Iterator[str]:
    """Take `steps` steps, and yield what the user should know."""
    if _advance(experiment, steps, each, settle=False):
        yield from _stopped_early(experiment.run)


def choose_start(playground: Playground) -> Iterator[str]:
    """A curve fit that is to arrive, from a start that nobody named, needs one that leads there."""
    experiment, problem = playground.experiment, playground.problem
    if experiment.start_given or playground.run.state.step:
        return
    if not is_small_fit(problem) or problem.model.usual.starts:  # the program names its own
        return
    search = promising_start(problem, problem.start) if is_curve_fit(problem, problem.start) else ()
    if start := next(filter(None, search), None):
        notices, settings = experiment.notices, replace(playground.run.settings, lr=None)
        experiment.rebuild(replace(experiment.scenario, parameters=start, optimizer=settings))
        playground.renew()
        news = f"A search from other starts found a lower valley, so it starts at {listing(start)}."
        experiment.notices = [*notices, news]
        yield news


def choose_rate(experiment: Experiment) -> Iterator[str]:
    """A run that is to settle, at a rate that nobody named, deserves one that gets it there."""
    run = experiment.run
    plain = seeks_minimum(run.problem) and not run.problem.stochastic
    open_rate = not experiment.rate_given and not run.settings.optimizer.adaptive
    if plain and open_rate and run.status == "running":
        run.change(replace(run.settings, lr=settling_rate(run)))
        experiment.notices.append(
            f"No rate was given, so it is {brief(run.settings.rate)}, found by trial."
        )
        yield experiment.notices[-1]


def settle(experiment: Experiment, each: Each = None) -> Iterator[str]:
    """Descend with the present settings until the run ends, or for as long as is reasonable."""
    run, total = experiment.run, _enough(experiment.run)
    first, noisy = run.state.step, run.problem.stochastic and not run.settings.optimizer.searches
    unjudged = not (seeks_minimum(run.problem) or "test_loss" in run.metrics or experiment.rivals)
    if unjudged and not run.settings.optimizer.searches:
        yield from _level_off(experiment, total, each)
    elif _advance(experiment, total, each, settle=True):
        yield from _stopped_early(run)
        if run.status == "converged" and run.settings.optimizer.second_order:
            _polish(experiment, each)
    elif run.state.step < first + total and _drifts(run):
        yield "No minimum lies this way: the parameters run on, and the loss hardly falls."
    elif run.state.step < first + total and _runs_off(run):
        sizes = np.abs(run.state.weights)
        name, size = run.problem.packing.label(int(sizes.argmax())), brief(sizes.max(), 2)
        yield f"No minimum was found, and the size of {name} has grown to {size}."
    elif run.state.step < first + total:
        yield _standstill(run)
    elif _only_scores(run) and not (run.settings.patience or run.settings.optimizer.searches):
        yield (
            f"It took a fixed {total:,} steps, as no rows were set aside to tell it when to stop. "
            "Choose another number with --steps."
        )
    elif noisy:
        yield f"Noisy steps never quite settle, so it took {total:,}. Choose a number with --steps."
    else:
        yield f"It has not settled in {count(total, 'step')}. Take more with --steps."


def _only_scores(run: Run) -> bool:
    return bool(run.problem.dataset and run.problem.dataset.only_scores)


def _standstill(run: Run) -> str:
    """What is known of a run whose steps no longer move it, though it has not converged."""
    nowhere = "It goes nowhere: its steps leave every parameter exactly where it was."
    if not run.settings.optimizer.searches:
        return nowhere
    weights, objective = run.state.weights, run.objective
    if (k := at_edge(objective, weights, run.history.first.weights)) is not None:
        where = f"{run.problem.packing.label(k)} has slid to {brief(weights[k])}"
        return f"It has stalled: {where}, at the very edge of where the loss is defined."
    move = overlooked(objective, weights, run.history.first.weights)
    if move is None:
        return f"{nowhere} This could not be shown to be a minimum."
    way = "the parameters go on as they came"
    if np.count_nonzero(move) == 1:
        name = run.problem.packing.label(int(np.abs(move).argmax()))
        way = f"{name} {'rises' if move.sum() > 0 else 'falls'}"
    if not objective.decay and falls_forever(run.problem, weights, move):
        return f"It has stalled, at no minimum: the loss falls for ever as {way}."
    return f"It has stalled, at no minimum: the loss gets lower as {way}."


def _level_off(experiment: Experiment, total: int, each: Each) -> Iterator[str]:
    """With no held-out rows to say when it is at its best, a model trains while it gains."""
    run, stretches = experiment.run, total // _STRETCH
    for k in range(stretches):
        before = run.loss
        with part(k, stretches):
            if _advance(experiment, _STRETCH, each, settle=True):
                return
        if abs(before - run.loss) < 1e-3 * (run.first_loss - run.loss):
            yield (
                f"The loss has leveled off: the last {_STRETCH} steps changed it by only "
                f"{brief(abs(before - run.loss), 2)}."
            )
            return
    yield f"It has not settled in {count(total, 'step')}. Take more with --steps."


def _suits_newton(problem: Problem) -> TypeGuard[Problem]:
    """Through a long loop, second derivatives are only differences, so its steps search more."""
    if not is_small_fit(problem, COMMAND) or problem.model.dropping:
        return False
    return not problem.model.looping or bowl_work(problem) <= COMMAND // 10


def says_how(key: str) -> bool:
    """Whether a scenario's key says how to descend. Weight decay says only what is minimized."""
    return key.partition(".")[0] == "optimizer" and key != "optimizer.weight_decay"


def is_regression(experiment: Experiment) -> bool:
    """Whether it has a target and no hidden layer, and rows enough to determine its best fit.

    Where inputs go together, noisy steps would end far from its true coefficients.
    """
    problem = experiment.problem
    if not problem.dataset:
        return False
    # A category has one input more than it needs, and a few rows of classes separate by chance.
    needed = len(problem.start) - len(problem.encoding.categories if problem.encoding else ())
    if problem.dataset.classes:
        needed = len(problem.start) * (_ROWS_A_WEIGHT if problem.held_out else 1)
    if problem.rows < needed:
        return False
    smooth = not (has_corners(problem) or problem.model.dropping)
    return smooth and bowl_work(problem) <= COMMAND // 10 and is_linear(problem.model)


def forget_optimizer(experiment: Experiment) -> None:
    """Take back the notice's word of how the network is trained, before newton does it."""
    experiment.notices[:] = [
        re.sub(r"^(The network is .*), trained by .*", r"\1.", line) for line in experiment.notices
    ]


def arrive(experiment: Experiment, each: Each = None) -> Iterator[str]:
    """For a loss whose optimizer nobody chose: plain descent, and newton if that falls short."""
    run, problem = experiment.run, experiment.problem
    if is_regression(experiment):
        forget_optimizer(experiment)
        # Classes that separate cleanly have no best fit without the decay, but numbers always do.
        plain_fit = not (experiment.decay_given or (problem.dataset and problem.dataset.classes))
        decay = run.settings.weight_decay if experiment.decay_given else LEAST_DECAY
        decay = 0.0 if plain_fit else decay
        run.change(replace(run.settings, name="newton", weight_decay=decay))
        rest = " To fit all the rows, set data.held_out=0." if problem.held_out else ""
        experiment.notices.append(
            f"With no hidden layer, newton finds the best fit to the training rows, with "
            f"{f'weight decay {brief(decay)}' if decay else 'no weight decay'}.{rest}"
        )
        yield experiment.notices[-1]
    if not _suits_newton(problem):
        yield from settle(experiment, each)
        return
    plain, trial = run.settings, run.fork()
    steps = min(_PLAIN_STEPS, max(10, _PLAIN_WORK // problem.work))
    trial.advance(steps, settle=True)
    helped = not trial.failure and trial.loss <= run.loss
    astray = trial.status == "running" and leads_astray(
        problem, run.state.weights, trial.state.weights
    )
    if _advance(experiment, steps if helped and not astray else 0, each, settle=True):
        return
    first = run.state.step
    run.change(replace(plain, name="newton"))
    troubles = list(settle(experiment, each))
    how = (
        f"had not arrived after {count(first or steps, 'step')}" if helped else "made the loss rise"
    )
    how = "diverged" if trial.failure else how
    why = _obstacle(run, problem) if run.status == "converged" else ""
    whence = "from there" if helped and not astray else "instead"
    experiment.notices.append(
        f"Plain descent {how}{why and ', because '}{why}. So newton, which uses second "
        f"derivatives{' and all the rows' if problem.stochastic else ''}, took "
        f"{count(run.state.step - first, 'step')} {whence}."
    )
    yield from (experiment.notices[-1], *troubles)


def _polish(experiment: Experiment, each: Each) -> None:
    """This near a minimum, one more of newton's steps doubles the digits that are right."""
    run, twin = experiment.run, experiment.run.fork()
    twin.step()
    moved = np.abs(np.subtract(twin.state.weights, run.state.weights))
    if (moved > 1e-10 * np.abs(run.state.weights)).any() and twin.status == "converged":
        _advance(experiment, 1, each, settle=False)


def _obstacle(run: Run, problem: Problem) -> str:
    """What makes the minimum at which `run` rests hard for plain descent, if that is known."""
    w, bend = np.array(run.state.weights), estimate(problem, run.state.weights)
    if on_corner(run.objective, w, run.history.first.weights):
        return "the loss has a corner at this minimum, which steps of one length jump across"
    reasons = ["each mini-batch pulls its own way"] if problem.stochastic else []
    narrow = bend and -1e-12 * bend.greatest < bend.least < bend.greatest / 100
    if bend and narrow and _is_one_point(run.objective, w):
        beyond = bend.least < 1e-13 * bend.greatest
        times = "over 1e13" if beyond else brief(bend.greatest / bend.least, 2)
        times = times if beyond or len(w) <= 32 else f"at least {times}"  # it is an estimate
        reasons.append(
            f"the loss curves {times} times more sharply one way than another, "
            "and no one rate suits both"
        )
    return ", and ".join(reasons)


@np.errstate(all="ignore")
def _is_one_point(objective: Objective, w: Array) -> bool:
    """Whether the flattest direction truly curves, and is no level valley full of minima."""
    axes = objective.bowl(w).directions.T
    beside = w * (1 + 1e-7 * ripple(len(w)))
    flattest = min(axes, key=lambda v: abs(v @ objective.hessian_times(w, v)) / (v @ v))
    here, there = (flattest @ objective.hessian_times(at, flattest) for at in (w, beside))
    return bool(here > 0 and abs(there - here) < here / 2)


def _enough(run: Run) -> int:
    """How many steps a run may take to settle."""
    if run.settings.optimizer.second_order:
        if is_small_fit(run.problem):
            return _MOST_NEWTON_STEPS
        return min(_MOST_NEWTON_STEPS, max(20, _MOST_WORK // bowl_work(run.problem)))
    if run.settings.optimizer.searches:
        return min(_MOST_STEPS, max(20, _MOST_WORK // step_work(run.problem, run.settings)))
    if not seeks_minimum(run.problem):
        return run.problem.most_steps
    if run.problem.stochastic:  # noise never settles
        return _MOST_STEPS // 10
    return min(_MOST_STEPS, max(200, _MOST_WORK // run.problem.work))


def _advance(experiment: Experiment, total: int, each: Each, settle: bool) -> bool:
    """Returns whether the run came to an end. With `settle`, it also stops if it gets nowhere."""
    run, newton = experiment.run, experiment.run.settings.optimizer.second_order
    patience = run.problem.patience if settle and not run.settings.patience else None
    stride = 1 if each or newton or patience or run.problem.measure_every else _STRIDE
    steady = run.settings.optimizer.searches or not run.problem.stochastic
    watched = settle and steady and not experiment.rivals
    earlier, done = run.state.weights, 0
    ended = settle and run.status != "running"
    if each:
        each()
    while done < total and not ended:
        steps = min(stride, total - done)
        ended = experiment.advance(steps, settle) or run.stop_early(patience)
        done += steps
        go_on(done / total)
        if each:
            each()
        if watched and not ended and (newton or not done % _STRIDE):
            if np.array_equal(earlier, run.state.weights) or _drifts(run) or _runs_off(run):
                break
            earlier = run.state.weights
    return ended


def _runs_off(run: Run) -> bool:
    """Whether newton has long searched among corners, far from where it began."""
    if not run.settings.optimizer.second_order or run.state.step - run.leg.born < _FAR_NEWTON_STEPS:
        return False
    return ran_far(run.problem, run.state.weights, run.history.first.weights)


def _drifts(run: Run) -> bool:
    """Whether newton's steps stay as long as ever, and gain next to nothing."""
    states = run.history.latest(4)
    if not run.settings.optimizer.second_order or len(states) < 4 or states[0].step < run.leg.born:
        return False
    moves = [np.subtract(after.weights, before.weights) for before, after in pairwise(states)]
    lengths = [np.abs(move).max() for move in moves]
    if not all(0 < 0.95 * before < after < 3 * before for before, after in pairwise(lengths)):
        return False
    gain = run.problem.loss(states[0].weights) - run.loss
    if gain > 1e-6 * (run.first_loss - run.loss):
        return False
    problem, w = run.problem, np.array(run.state.weights)
    if is_small_fit(problem) and is_curve_fit(problem, w):
        end = nearest_minimum(problem.sample, w)
        if end.found and end.left > 1e-3 * abs(run.loss):  # this plateau has an edge
            return False
    if falls_forever(run.problem, run.state.weights, moves[-1]):
        return True
    # Where only some rows separate, the other parameters blur the way, so look less far.
    ahead = run.problem.vector(run.state.weights + 100 * moves[-1])
    long = (np.abs(moves[-1]) > 1e-3 * np.abs(run.state.weights)).any()
    return bool(long and run.problem.loss(ahead) <= run.loss)


def _stopped_early(run: Run) -> Iterator[str]:
    if run.status == "running":
        rows = "validation" if "validation" in run.problem.parts else "held-out"
        yield f"The {rows} loss stopped improving, so this is its best, at step {run.state.step}."
        if _only_scores(run):
            yield "Those few rows chose the step, so their score flatters it."
