"""Keep runs in step with another, so that models can be compared."""

from collections.abc import Iterator, Mapping
from typing import TypeVar

from backprop_tui.training.history import Measure
from backprop_tui.training.run import Leg, Run

Name = TypeVar("Name")


def _legs_before(run: Run, step: int) -> list[Leg]:
    return [leg for leg in run.legs if leg.step < step]


def _follow(follower: Run, leader: Run) -> Iterator[None]:
    """Bring `follower` to the leader's step, a step at a time, by the same changes of settings."""
    step = min(follower.state.step, leader.state.step)
    if _legs_before(follower, step) != _legs_before(leader, step):
        step = 0
    if step < follower.state.step:
        follower.seek(step)
    while (step := follower.state.step) < leader.state.step:
        follower.change(_legs_before(leader, step + 1)[-1].settings)
        follower.step()
        if follower.failure:
            return
        yield


def in_turn(runs: Mapping[Name, Run], leader: Run, resting: bool) -> Iterator[tuple[Name, Measure]]:
    """Step each run in turn up to the leader, and give the measure that it is to be judged by.

    That is its latest regular one, or one taken exactly where it comes to rest.
    """
    followers = {name: _follow(run, leader) for name, run in runs.items()}
    while followers:
        for name, steps in list(followers.items()):
            if arrived := next(steps, True):
                del followers[name]
            run = runs[name]
            measure = run.history.measures[-1]
            if (resting and arrived) or not len(measure.weights):
                measure = Measure(run.state.step, run.metrics, run.state.weights)
            yield name, measure
