"""Cures that are worth a trial. None is offered before it has helped a copy of the run."""

from collections.abc import Iterator

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.explain.diagnoses.diagnosis import Cure
from backprop_tui.explain.diagnoses.scaling import badly_scaled, rescaling
from backprop_tui.text import brief
from backprop_tui.training.budget import is_small_fit, seeks_minimum
from backprop_tui.training.marks import ceiling
from backprop_tui.training.packing import listing
from backprop_tui.training.problem import Problem
from backprop_tui.training.run import Run
from backprop_tui.training.start import default_value, is_curve_fit, promising_start, sound_start

_RUNGS = 10
_MOST_NAMED = 3
_OTHER_STARTS = 4
_MOST_MOVED = 2000
"""A cure is a command, which has to name every number that it moves."""
_NEWTON = Cure("Switch to newton.", ("optimizer newton",))


def _round(rate: float) -> str:
    return brief(rate, 1)


def lower_rates(run: Run, again: bool = False) -> Iterator[Cure]:
    """With `again`, or if it has climbed above its start, the run begins again."""
    rate, again = run.settings.rate, again or bool(run.failure) or run.loss > run.first_loss
    # The start comes first: where a run ends up after blowing up says little about a good rate.
    places = run.history.first.weights, run.state.weights
    ceilings = (ceiling(run.problem, place, run.settings) for place in places)
    top = next((top / 2 for top in ceilings if top and top < 1.2 * rate), rate / 3)

    def lowered(to: float, partial: bool = False) -> Cure:
        advice = f"Lower the rate to {_round(to)}{', and start again' if again else ''}."
        commands = ("restart", f"lr {_round(to)}") if again else (f"lr {_round(to)}",)
        return Cure(advice, commands, partial=partial, rung=not partial)

    yield from (lowered(to) for to in (rate / 3, rate / 10) if to > 3 * top)
    for rung in range(_RUNGS):
        yield lowered(top / 3**rung if rung < 4 else top / 10 ** (rung - 2))
        if rung == 3 and not run.failure:  # on a corner, steps of any length jump the bottom
            yield lowered(rate / 10, partial=True)


def higher_rates(run: Run) -> Iterator[Cure]:
    rate = run.settings.rate or 1e-4
    top = ceiling(run.problem, run.state.weights, run.settings)
    rates = [rate * factor for factor in (10, 100, 1e3, 1e4, 1e6, 1e8)]
    if top:
        rates = [top / 2, *(bolder for bolder in rates if bolder < top / 4)]
    for bolder in rates:
        if bolder > 1.5 * rate and not _jitters(run, bolder):
            to = _round(bolder)
            yield Cure(f"Raise the rate to {to}.", (f"lr {to}",), rung=True)


@np.errstate(all="ignore")
def _jitters(run: Run, rate: float) -> bool:
    """RMSprop's steps grow back to the length of its rate, often long after a trial has ended."""
    optimizer = run.settings.optimizer
    if optimizer.name != "rmsprop" and not (optimizer.typed and optimizer.adaptive):
        return False
    here = np.array(run.state.weights)
    way = rate * np.sign(run.state.gradient)
    around = sum(run.problem.loss(run.problem.vector(here + side * way)) for side in (-1, 1)) / 2
    return not around - run.loss < abs(run.loss) / 2


def other_optimizers(run: Run) -> Iterator[Cure]:
    def switch(name: str, title: str, rate: float) -> Cure:
        advice = f"Switch to {title}, at a rate of {_round(rate)}."
        return Cure(advice, (f"optimizer {name}", f"lr {_round(rate)}"))

    settings, weights = run.settings, run.state.weights
    formula = seeks_minimum(run.problem)
    if settings.name == "sgd":
        yield Cure("Switch to momentum.", ("optimizer momentum",))
        if (top := ceiling(run.problem, weights, settings)) and top > 3 * settings.rate:
            yield switch("momentum", "momentum", top / 2)
    if not settings.name.startswith("adam"):
        # Adam's rate is the length of its steps.
        size = max(1.0, float(np.abs(weights).max())) if formula else 0.1
        yield from (switch("adam", "Adam", share * size) for share in (0.1, 0.01))


def for_the_pace(run: Run, rates: Iterator[Cure]) -> Iterator[Cure]:
    """Steps that are too long, or too short, have the same cures but for the `rates`."""
    small = is_small_fit(run.problem)
    yield from _scaled_columns(run.problem) if small else ()
    yield from rates
    yield from other_optimizers(run)
    if small and run.settings.name != "newton" and not run.problem.stochastic:
        yield _NEWTON


@np.errstate(over="ignore")
def fits_curve(run: Run) -> bool:
    """Within one valley it curves up, so places beside it are looked at too."""
    beside = (np.multiply(run.state.weights, share) for share in (1, 1.01, 2))
    places = run.history.first.weights, *beside
    return is_small_fit(run.problem) and is_curve_fit(run.problem, *places)


def best_fit(run: Run) -> Iterator[Cure | None]:
    """As `run` fits a curve. Any other cure may gain a lot, and still end far from the fit."""
    if run.problem.stochastic or not fits_curve(run):
        return
    for start in promising_start(run.problem, run.state.weights):
        if start:
            place = run.problem.packing.pack(start)
            advice = f"Start at {listing(start)}, with newton."
            yield Cure(advice, (*move(run, place, advice).commands, *_NEWTON.commands))
        yield None
    if run.settings.name != "newton" and run.status != "converged":
        yield _NEWTON


def _scaled_columns(problem: Problem) -> Iterator[Cure]:
    """`scale` picks a new rate, but not for an optimizer whose rate is the length of its steps."""
    if not (words := rescaling(problem)):
        return
    command, advice = "scale", words[0].upper() + words[1:]
    if problem.scaling:  # alone, the command would undo what is scaled already
        command = " ".join([command, *problem.scaling.shifts, *badly_scaled(problem)])
    yield Cure(f"{advice}.", (command,), rung=True)
    yield Cure(f"{advice}, and take the best rate.", (command, "lr best"), rung=True)
    yield Cure(f"{advice}, and take a rate of 0.1.", (command, "lr 0.1"), rung=True)


def setting(advice: str, keys: str) -> Cure:
    """`keys` are a scenario's, as in `model.start=he`."""
    return Cure(advice, (f"set {keys}",))


def spot(run: Run, place: Array, digits: int = 2) -> str:
    """`x=1, y=2`: the parameters in which `place` differs from the present point."""
    label = run.problem.packing.label
    changed = np.flatnonzero(place != run.state.weights).tolist()
    return ", ".join(f"{label(k)}={brief(float(place[k]), digits)}" for k in changed)


def move(run: Run, place: Array, advice: str) -> Cure:
    return Cure(advice, (f"move {spot(run, place, 17)}",))


def start_at(run: Run, place: Array, otherwise: str) -> Cure:
    """`otherwise` is the advice where there are too many numbers to name."""
    place = np.array([float(brief(x, 2)) for x in place])
    few = np.count_nonzero(place != run.state.weights) <= _MOST_NAMED
    return move(run, place, f"Start at {spot(run, place)}." if few else otherwise)


def smaller_starts(run: Run) -> Iterator[Cure]:
    for share in (0.1, 1e-3, 1e-6) if len(run.state.weights) <= _MOST_MOVED else ():
        yield start_at(run, share * np.asarray(run.state.weights), "Start from smaller numbers.")


def finite_starts(run: Run) -> Iterator[Cure]:
    """For a run that could not start. No sign or power of ten changes a 0."""
    problem, w = run.problem, np.array(run.state.weights)
    if seeks_minimum(problem) and len(w) <= _MOST_MOVED:
        yield from smaller_starts(run)
        for first in (w, np.where(w == 0, default_value(0), w)):
            sound = sound_start(problem.changed(problem.point(first)), problem.names)
            cure = start_at(run, problem.packing.pack(sound), "Start from other numbers.")
            yield cure._replace(trains=False, partial=True)


def other_starts(run: Run) -> Iterator[Cure]:
    weights = np.asarray(run.state.weights)
    if len(weights) > _MOST_MOVED:
        return
    drawn = np.random.default_rng(0).normal(size=(_OTHER_STARTS, len(weights)))
    for place in (np.abs(weights), -weights, *drawn):
        yield start_at(run, place, "Start from other numbers.")
