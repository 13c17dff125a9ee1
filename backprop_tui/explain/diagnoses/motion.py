"""Too bold a run, on any problem: what its last few steps show."""

import math
from itertools import pairwise

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.explain.diagnoses import cures
from backprop_tui.explain.diagnoses.diagnosis import Diagnosis
from backprop_tui.explain.diagnoses.ground import held_back
from backprop_tui.explain.note import Note
from backprop_tui.text import number
from backprop_tui.training.budget import seeks_minimum
from backprop_tui.training.history import State
from backprop_tui.training.marks import ceiling
from backprop_tui.training.problem import Problem, Vector
from backprop_tui.training.rate_trials import ROUNDING
from backprop_tui.training.run import Run

_BOUNCE = 0.65
"""A step that undoes this share of the one before is a bounce."""
_NOISY_WINDOW = 5
"""So many mini-batch losses in a row are no accident of the draw."""


def _change(before: float, after: float) -> str:
    """With as many digits as tell the two apart."""
    digits = next((k for k in range(3, 13) if number(before, k) != number(after, k)), 3)
    return f"from {number(before, digits)} to {number(after, digits)}"


def _too_bold(run: Run, kind: str, text: str) -> Note:
    # A rare batch may be the cause, so a trial that begins again has to get past it.
    rare = 2 * run.failure.step if run.failure and run.problem.stochastic else 0
    return Diagnosis(
        kind,
        text,
        candidates=lambda: cures.for_the_pace(run, cures.lower_rates(run)),
        goal=run.first_loss,
        steps=max(100, rare),
    )


def divergence(run: Run, failure: State, explained: bool) -> Note | None:
    """`explained` says that another note names the node at fault."""
    formula = seeks_minimum(run.problem)
    if failure.step == 0:
        text = f"At the start the loss is {number(failure.loss)} and the gradient's size is "
        text += f"{number(failure.steepness)}."
        note = Diagnosis("not-finite", text, candidates=lambda: cures.finite_starts(run))
        return None if explained else note
    opening = f"Diverged at step {failure.step:,}"
    change = f"from {number(run.first_loss)} to {number(failure.loss)}"
    if failure.loss < -run.limit:
        return Note("divergence", f"{opening}: the loss fell {change}, with no bottom in sight.")
    if formula and _falls_to_edge(run.problem, run.state.weights, failure.weights):
        text = f"{opening}: the loss falls right to the edge of where it is defined, so a lower "
        return Note("divergence", text + "rate only delays this.")
    if abs(failure.loss) <= run.limit:
        what = "a parameter" if math.isfinite(failure.steepness) else "the gradient"
        return _too_bold(run, "divergence", f"{opening}: {what} is no longer finite.")
    whose = "a batch's" if run.problem.stochastic else "the"
    return _too_bold(run, "divergence", f"{opening}: {whose} loss went {change}.")


@np.errstate(all="ignore")
def _falls_to_edge(problem: Problem, inside: Vector, outside: Vector) -> bool:
    """Whether the loss falls all the way to where it ends, so that any rate would step off."""
    start, move = np.array(inside), np.subtract(outside, inside)

    def loss(place: Array) -> float:
        return problem.loss(problem.vector(place))

    if not np.isfinite(move).all() or not math.isnan(loss(start + 1.001 * move)):
        return False
    near, far = 0.0, 1.001
    for _ in range(40):
        middle = (near + far) / 2
        near, far = (middle, far) if math.isfinite(loss(start + middle * move)) else (near, middle)
    losses = [loss(start + share * move) for share in np.linspace(0, near, 24)]
    if not all(after <= before for before, after in pairwise(losses)):
        return False
    edge = start + near * (1 - 1e-9) * move
    gradient = np.array(problem.gradient(problem.vector(edge), None)[1])
    return math.isnan(loss(edge - 1e-6 * np.abs(move).max() * gradient / np.abs(gradient).max()))


@np.errstate(all="ignore")
def instability(run: Run) -> Note | None:
    if run.state.step == 0:
        return None
    if run.problem.stochastic:
        return _noisy_overshoot(run)
    states = run.history.latest(8 if run.settings.optimizer.memory else 5)
    moves = [np.subtract(b.weights, a.weights) for a, b in pairwise(states)]
    rounding = ROUNDING[run.problem.precision] * run.length(run.state.weights)
    tiny = rounding * rounding  # ** would raise on overflow
    undone = [
        -float(before @ after) / size if (size := float(before @ before)) > tiny else 0.0
        for before, after in pairwise(moves)
    ]
    bouncing = len(undone) >= (6 if run.settings.optimizer.memory else 3) and min(undone) > _BOUNCE
    if bouncing and max(undone) < 1 + 1e-6:
        return _zigzag(run, undone)
    return _overshoot(run, undone) or (_zigzag(run, undone) if bouncing else None)


def _overshoot(run: Run, undone: list[float]) -> Note | None:
    history, loss, first = run.history, run.state.loss, run.first_loss
    turned, rounding = bool(undone) and undone[-1] > 0, ROUNDING[run.problem.precision]
    if held_back(run) and not turned:
        return None
    if loss > first + rounding * abs(first):
        places = run.state.weights, history.first.weights
        ceilings = (ceiling(run.problem, place, run.settings) for place in places)
        if run.settings.optimizer.memory and run.rate < min(filter(None, ceilings), default=0):
            return None  # momentum's first swings are wide even at its best rate, and die down
        text = f"Overshoot: the steps went too far, and the loss is up {_change(first, loss)}."
        return _too_bold(run, "overshoot", text)
    if (
        run.settings.name == "sgd"
        and seeks_minimum(run.problem)
        and history.steps[-2:-1] == [run.state.step - 1]
    ):
        before = history.losses[-2]
        risen = loss > before + rounding * max(abs(before), rounding * abs(first))
    else:
        # Momentum ripples, and so does a network. A fault is a swing above all the recent ones.
        before = max(history.losses[-48:-8], default=first)
        risen = turned and loss - before > 0.02 * (first - before) > 0
    if not risen:
        return None
    text = f"Overshoot: a step jumped past the bottom, and the loss rose {_change(before, loss)}."
    return _too_bold(run, "overshoot", text)


def _noisy_overshoot(run: Run) -> Note | None:
    """The batches raise the suspicion, and the loss over all the rows has to bear it out."""
    history, losses, first = run.history, run.history.losses, run.first_loss
    if len(losses) <= _NOISY_WINDOW:
        return None

    def far_above(level: float, before: float) -> bool:
        return level > before + max(abs(before), 0.1 * abs(first))

    least = min(losses[-_NOISY_WINDOW:])
    median = sorted(losses[-24:])[12] if len(losses) > 24 else least  # outlasts one lucky batch
    if far_above(max(least, median), max(first, losses[0])):
        before = first
    elif len(losses) > 24 and far_above(least, max(losses[-64:-16])):
        earlier = [m for m in history.measures if m.step <= run.state.step - 16]
        before = earlier[-1].metrics["train_loss"] if earlier else first
    else:
        return None
    if not far_above(run.loss, before) or held_back(run):
        return None
    text = f"Overshoot: the steps went too far, and the loss is up {_change(before, run.loss)}."
    return _too_bold(run, "overshoot", text)


def _zigzag(run: Run, undone: list[float]) -> Note:
    share = sum(undone) / len(undone)
    text = f"Zigzag: each step crosses the valley, undoing {share:.0%} of the one before."
    return _too_bold(run, "zigzag", text)
