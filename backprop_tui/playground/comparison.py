"""Models side by side on one task, each trained as far as the run, and with its settings."""

from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

from backprop_tui.errors import InputError
from backprop_tui.playground.state import Playground
from backprop_tui.training.history import Measure
from backprop_tui.training.problem import Problem, Vector
from backprop_tui.training.run import Leg, Run

Asked = TypeVar("Asked")
Standing = TypeVar("Standing")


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


class Comparison(Generic[Asked, Standing]):
    """It is filled in a slice at a time, so a slow model lags behind and never holds up a key.

    Every model is `Asked` the same, such as a sentence, and gets a `Standing` in the table.
    """

    def __init__(self, rivals: Iterable[str], own: str) -> None:
        """`own` is the name of the user's run, which takes the place of a rival of that name."""
        self.models, self.own = list(dict.fromkeys([*rivals, own])), own
        self.runs: dict[str, Run] = {}
        self.standings: dict[str, Standing] = {}
        self._judged: dict[str, tuple[Vector, Asked]] = {}
        self._passes = 0

    def rival(self, name: str) -> Problem:
        raise NotImplementedError

    def judge(self, name: str, measure: Measure, asked: Asked) -> Iterator[None]:
        """Renew a model's standing, in slices."""
        raise NotImplementedError

    def follow(self, playground: Playground, asked: Asked, wait: bool) -> None:
        """Catch up with the run between keys; or, with `wait`, now."""
        run, playing = playground.run, playground.playing
        if wait:
            for _ in self.catch_up(run, asked, resting=True):
                pass
            return
        # In play one pass follows another: a job that began anew at each step would never judge.
        key = run, self._passes if playing else playground.cache_key, asked
        playground.background.want(
            "comparison", key, lambda: self.catch_up(run, asked, not playing)
        )

    def catch_up(self, leader: Run, asked: Asked, resting: bool) -> Iterator[None]:
        """Each run steps in turn. It is judged at its regular measures, and where it rests."""
        yield from self._enter(leader)
        followers = {name: _follow(self.runs[name], leader) for name in self.models}
        while followers:
            for name, steps in list(followers.items()):
                if arrived := next(steps, True):
                    del followers[name]
                run = self.runs[name]
                measure = run.history.measures[-1]
                if (resting and arrived) or not len(measure.weights):
                    measure = Measure(run.state.step, run.metrics, run.state.weights)
                yield
                weights, about = self._judged.get(name, (None, None))
                if weights is not measure.weights or about != asked:
                    yield from self.judge(name, measure, asked)
                    self._judged[name] = measure.weights, asked
        self._passes += 1

    def _enter(self, leader: Run) -> Iterator[None]:
        self.runs[self.own] = leader
        for name in [name for name in self.models if name not in self.runs]:
            try:
                problem = self.rival(name)
                yield
                self.runs[name] = Run(problem, leader.settings)
            except InputError:  # it is past a limit, or does not suit the run's settings
                self.models.remove(name)
            yield
