"""How far an exported program trains: it ends where the run would, and for the same reason."""

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.scenario.export.program import indented
from backprop_tui.scenario.export.source import literal
from backprop_tui.scenario.format import Scenario
from backprop_tui.training.history import watched
from backprop_tui.training.run import Run

_STEPS, _STEPS_ON_A_TARGET = 100, 500

_TRAIN = '''\
def train(w):
    """Returns the last step, its weights, and whether the run diverged."""
    states, floor = descent(w), {floor}
    step, w, loss, gradient = next(states){setup}
    while is_finite(w, loss, gradient):
        if loss < floor:
            floor = 1000 * loss
            if any(falls_forever(w, way) for way in (w - {start}, -gradient)):
                break
        {too_high}{watch}
        if step == FIRST_STEP + STEPS:
            return step, w, False
        following = next(states)
        if not is_finite(*following[1:]):
            break
        step, w, loss, gradient = following
    return step, w, True


def is_finite(w, loss, gradient):
    return np.isfinite(loss + {length})


def falls_forever(w, way):
    """Whether the loss never turns up along `way`, as far as floats reach."""
    loss, length = differentiate(w, {rows})[0], 1.0
    while np.isfinite(place := w + length * way).all() and way.any() and np.isfinite(loss):
        before, (loss, gradient) = loss, differentiate(place, {rows})
        if loss > before or flat(gradient) @ way > 0:
            return False
        length *= max(2, length**0.25)
    return way.any()\
'''
_TOO_HIGH = """\
elif loss > RUNAWAY:
            break\
"""
_MAY_RETURN = """\
elif loss > RUNAWAY and step >= returns_at:
            states, ahead = itertools.tee(states)
            if (returns_at := return_of(ahead)) is None:
                break\
"""
_RETURN = '''


def return_of(states):
    """The step at which a loss that has run away is back to where it began, if that is soon."""
    for step, w, loss, gradient in itertools.islice(states, {wait}):
        if not is_finite(w, loss, gradient):
            return None
        if loss <= {first}{whole}:
            return step\
'''
_WATCH = """
        if step % {every} == 0 and step > FIRST_STEP:
            if (held_out := metrics(w)["{key}"]) < best_loss:
                best_step, best_loss, best = step, held_out, w
            if step - best_step >= PATIENCE:
                return best_step, best, False\
"""


def _patience(scenario: Scenario, run: Run) -> int | None:
    """That of the `run` command, which stops early unless it is told how far to go."""
    if "test_loss" not in run.metrics:
        return None
    return run.settings.patience or (run.problem.patience if scenario.steps is None else None)


def constants(scenario: Scenario, run: Run, scored: bool) -> str:
    waits, steps = _patience(scenario, run), scenario.steps
    if steps is None:
        whole = waits or (run.problem.dataset and run.problem.dataset.only_scores)
        steps = run.problem.most_steps if whole else _STEPS_ON_A_TARGET if scored else _STEPS
        steps = _STEPS if run.settings.optimizer.searches else steps
    lines = [
        f"FIRST_STEP = {run.state.step}  # the steps that had been taken already",
        f"STEPS = {steps}",
    ]
    if run.settings.optimizer.has_rate:
        lines.append(f"LR = {literal(run.settings.rate)}")
    if waits:
        lines.append(f"PATIENCE = {waits}  # steps to wait for a better held-out loss")
    lines.append(f"RUNAWAY = {literal(run.limit)}  # a loss past this has run away")
    return "\n".join(lines)


def training(scenario: Scenario, run: Run, rows: str) -> tuple[str, dict[str, Array]]:
    """The definition of `train(w)`, and the weights that it reads from MEMORY."""
    runaway, setup, watch = run.runaway, "", ""
    stored = {"start": np.asarray(runaway.start, float)} if run.state.step else {}
    if _patience(scenario, run):
        best, key = "step, math.inf, w", watched(run.metrics)
        if (earlier := run.history.best) and earlier.step and len(earlier.weights):
            stored["best"] = np.asarray(earlier.weights, float)
            best = f"{earlier.step}, {literal(earlier.metrics[key])}, MEMORY['best']"
        setup = "\n" + indented([f"best_step, best_loss, best = {best}"])
        watch = _WATCH.format(every=run.problem.measure_every, key=key)
    if runaway.steps_to_return:
        setup += "\n    returns_at = step"
    whole = f" and metrics(w)['train_loss'] <= {literal(run.first_loss)}"
    length = "math.hypot(*{0})" if isinstance(run.state.weights, tuple) else "{0} @ {0}"
    text = _TRAIN.format(
        floor="-RUNAWAY" if runaway.floor == -run.limit or run.failure else literal(runaway.floor),
        start="MEMORY['start']" if run.state.step else "flat(PARAMETERS)",
        setup=setup,
        rows=rows,
        watch=watch,
        length=" + ".join(map(length.format, ("w", "gradient"))),
        too_high=_MAY_RETURN if runaway.steps_to_return else _TOO_HIGH,
    )
    if runaway.steps_to_return:
        first, whole = literal(run.history.first.loss), whole * run.problem.stochastic
        text += _RETURN.format(wait=runaway.steps_to_return, first=first, whole=whole)
    return text, stored
