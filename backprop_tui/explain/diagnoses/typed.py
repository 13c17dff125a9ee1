"""What can be said of a typed rule, which need not go downhill, nor toward a minimum."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from backprop_tui.explain.diagnoses.ground import whole_gradient
from backprop_tui.explain.note import Note
from backprop_tui.explain.update import rule_values
from backprop_tui.text import count, number
from backprop_tui.training.minimum import CLOSE
from backprop_tui.training.optimizers import init, updater
from backprop_tui.training.rules import read_rule
from backprop_tui.training.run import Run

_WINDOW = 8
_RESTING_STEPS = 3


def unassigned(run: Run) -> Iterator[Note]:
    for name in read_rule(run.settings.optimizer.rule).unassigned:
        text = f"Your rule never assigns {name:.30}, so it stays 0. Is the name mistyped?"
        yield Note("unassigned", text)


@np.errstate(all="ignore")
def _slopes(run: Run) -> list[tuple[float, float]]:
    """Along each of the rule's last few steps: the slope where it began, and where it ended."""
    states = [state for state in run.history.latest(_WINDOW + 1) if state.step >= run.leg.born]
    moves = [(np.subtract(b.weights, a.weights), a, b) for a, b in pairwise(states)]
    return [(float(move @ a.gradient), float(move @ b.gradient)) for move, a, b in moves]


def goes_too_far(run: Run) -> bool:
    """Whether a recent step set off downhill, and ended past the bottom."""
    slopes = _slopes(run)
    if run.problem.stochastic:  # the two ends have different batches
        return 2 * sum(before < 0 for before, _ in slopes) > len(slopes)
    return any(before < 0 < after for before, after in slopes)


def broken(run: Run) -> Note | None:
    """The step that diverged, if it was the rule's own arithmetic that failed."""
    failure, state = run.failure, run.state
    if not failure or failure is state or not np.isnan(failure.weights).any():
        return None
    k = int(np.isnan(failure.weights).argmax())
    values = {name: float(x[0]) for name, x in rule_values(run, [k]).items()}
    name = next((name for name, x in values.items() if not np.isfinite(x)), "w")
    where = f"{run.problem.packing.label(k)}, whose gradient is {number(state.gradient[k])}"
    return Note(
        "not-finite",
        f"At step {failure.step:,} your rule makes {name:.30} {values[name]} for {where}. "
        "Look for 0/0, or the root or log of a negative number.",
    )


def _stays(run: Run, way: float) -> bool:
    """A rule that counts its steps may only be waiting."""
    state, update = run.state, updater(run.settings, run.state.weights)
    age = state.step - run.leg.born + 1
    later = (
        update(state.weights, state.gradient, run.memory, run.rate, age + wait, state.steepness)[0]
        for wait in (1, 2, 5, 10, 30, 100, 1000, 10_000)
    )
    return all(np.linalg.norm(np.subtract(w, state.weights)) <= CLOSE * way for w in later)


@np.errstate(all="ignore")
def course(run: Run) -> Note | None:
    """For a run that has not converged: that its rule climbs, or has come to rest."""
    state, slopes = run.state, _slopes(run)
    if not slopes:
        return None
    here, earlier = np.array(state.weights), run.history.latest(_RESTING_STEPS + 1)
    way = max(run.length(state.weights), float(np.linalg.norm(here - run.history.first.weights)))
    places = [*(one.weights for one in earlier), run.propose()[0]]
    moved = max(float(np.linalg.norm(here - place)) for place in places)
    if len(slopes) >= _RESTING_STEPS and run.rate and moved <= CLOSE**2 * way and _stays(run, way):
        steepness = run.length(whole_gradient(run)[1])
        text = f"At rest: your rule holds the parameters still at a loss of {number(run.loss)}"
        return Note("at-rest", f"{text}, where the gradient's size is {number(steepness, 2)}.")
    # Momentum climbs for a while too, but with no memory behind it, its step goes down.
    fresh = updater(run.settings, state.weights)(
        state.weights, state.gradient, init(run.settings, state.weights), run.rate, 1.0,
        state.steepness,
    )[0]  # fmt: skip
    climbs = all(before > 0 for before, _ in slopes) and (fresh - here) @ state.gradient > 0
    if climbs and run.loss > run.first_loss:
        steps = "last step" if len(slopes) == 1 else f"last {count(len(slopes), 'step')}"
        return Note(
            "uphill",
            f"Uphill: your rule's {steps} went with the gradient, not against it, and the loss "
            f"is up from {number(run.first_loss)} to {number(run.loss)}.",
        )
    return None
