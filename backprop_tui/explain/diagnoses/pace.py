"""Too timid a run: one that gains little, where there is much to gain."""

import math
from itertools import chain, pairwise

import numpy as np

from backprop_tui.explain.diagnoses import cures
from backprop_tui.explain.diagnoses.diagnosis import Diagnosis
from backprop_tui.explain.diagnoses.ground import Lower, downhill, held_back
from backprop_tui.explain.note import Note
from backprop_tui.text import count, number
from backprop_tui.training.budget import seeks_minimum
from backprop_tui.training.run import Run

_WINDOW = 10
_NOISY_WINDOW, _NOISY_STRIDE = 48, 8


def swing(run: Run) -> float:
    """How far the loss over all the rows has ranged of late; inf if that is far, or unknown."""
    problem = run.problem
    if not problem.stochastic:
        steps = _WINDOW if run.settings.optimizer.adaptive else _WINDOW // 2
        losses = run.history.losses[-steps:]
        return max(losses) - min(losses) if len(losses) == steps else math.inf
    states, losses = run.history.latest(_NOISY_WINDOW + 1), [run.loss]
    if len(states) <= _NOISY_WINDOW or states[0].step < run.leg.step:
        return math.inf
    for state in states[:-1:_NOISY_STRIDE]:
        losses.append(problem.loss(state.weights))
        if not max(losses) - min(losses) < 0.1 * abs(run.loss):
            return math.inf
    return max(losses) - min(losses)


@np.errstate(all="ignore")
def slowness(run: Run, swung: float) -> Note | None:
    if run.state.step < _WINDOW or run.rate < run.settings.rate / 2:  # a schedule may be slow
        return None
    if not seeks_minimum(run.problem):
        return _no_progress(run)
    return _noisy_crawling(run, swung) if run.problem.stochastic else _crawling(run)


def poor_fit(run: Run) -> Diagnosis | None:
    """A mere suspicion of a curve fit that has stopped. Only a cure that helps can prove it."""
    if run.failure or run.problem.stochastic or not run.problem.rows or not run.state.step:
        return None
    stopped = run.status == "converged" or swing(run) <= 0.005 * abs(run.loss)
    if not stopped or not cures.fits_curve(run):
        return None
    return Diagnosis(
        "poor-fit",
        f"Not the best fit: the loss can be lower than {number(run.loss)}.",
        candidates=lambda: cures.best_fit(run),
        goal=run.loss - 0.01 * abs(run.loss),
    )


def _crawl(run: Run, finding: str, lower: Lower) -> Note:
    return Diagnosis(
        "crawling",
        f"Crawling: {finding}",
        candidates=lambda: chain(
            cures.best_fit(run), cures.for_the_pace(run, cures.higher_rates(run))
        ),
        goal=run.loss - lower.drop / 2,
        steps=200,
    )


def _crawling(run: Run) -> Note | None:
    """The loss falls steadily, by steps so short that the gradient hardly changes."""
    states = run.history.latest(_WINDOW + 1)
    then, now = states[0], states[-1]
    if len(states) <= _WINDOW or then.step < run.leg.step or not then.steepness:
        return None
    if any(b.loss > a.loss for a, b in pairwise(states)):
        return None
    fall = then.loss - now.loss
    turn = float(np.linalg.norm(np.subtract(now.gradient, then.gradient))) / then.steepness
    if turn > 0.15 or fall > 0.25 * abs(then.loss) or held_back(run):
        return None
    low = 0 <= now.loss < 1e-3 * min(10.0, run.first_loss)
    if low and not cures.fits_curve(run):  # as good as there, but a curve's units may be tiny
        return None
    brisk = 0.03 if run.settings.optimizer.memory else 0.1  # one with a memory may yet gather speed
    if not (lower := downhill(run, max(fall / brisk, 1e-3 * abs(now.loss)))):
        return None
    # A constant may be most of the loss, so a small gain counts if it lies far away.
    reach = max(np.linalg.norm(place) for place in (now.weights, run.history.first.weights))
    near = np.linalg.norm(lower.place - now.weights) < 0.05 * reach
    if near and (low or lower.drop < 0.01 * abs(now.loss)):
        return None
    finding = f"{_WINDOW} steps took only {number(fall, 2)} off a loss of {number(then.loss)}."
    return _crawl(run, finding, lower)


def _noisy_crawling(run: Run, swung: float) -> Note | None:
    """At the floor that the batches' noise sets, the loss swings as far as it could still fall."""
    if math.isinf(swung) or 0 <= run.loss < 1e-3 * min(10.0, run.first_loss) or held_back(run):
        return None
    if not (lower := downhill(run, max(20 * swung, 0.05 * abs(run.loss)))):
        return None
    steps, loss = count(_NOISY_WINDOW, "step"), number(run.loss)
    return _crawl(run, f"{steps} changed a loss of {loss} by only {number(swung, 2)}.", lower)


def _no_progress(run: Run) -> Note | None:
    """Many-sided losses always slow down in the end. The fault is never to get going."""
    step, first, loss = run.state.step, run.first_loss, run.state.loss
    if run.problem.stochastic:
        if not run.history.measures:
            return None
        step, metrics, _ = run.history.measures[-1]
        loss = metrics.get("train_loss", loss)
    if step < 5 * _WINDOW or not abs(first - loss) < abs(first) * min(0.05, step / 10_000):
        return None
    # A loss that leaps about passes its first value now and then, and is on no plateau.
    recent = [m.metrics["train_loss"] for m in run.history.measures[-4:]] or run.history.losses[-4:]
    if held_back(run) or any(abs(each - loss) > 0.05 * abs(first) for each in (*recent, run.loss)):
        return None
    start = run.history.first.weights
    moved = float(np.linalg.norm(np.subtract(run.state.weights, start)))
    text = f"in {count(step, 'step')} the loss went only from {number(first)} to {number(loss)}."
    still = moved < 0.02 * max(1.0, run.length(start))
    if still and (lower := downhill(run, 0.01 * abs(loss))):
        return _crawl(run, text, lower)
    return Diagnosis(
        "plateau",
        f"Plateau: {text}",
        candidates=lambda: cures.for_the_pace(run, cures.higher_rates(run)),
        goal=loss - 0.1 * abs(loss),
        steps=300,
    )
