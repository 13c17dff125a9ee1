"""A run of descent: a problem, a start, an optimizer, and the steps taken so far.

Every step is a pure function of the one before, so stepping back and replaying is exact.
Divergence is an outcome, not an exception.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from math import hypot, inf, isfinite
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from backprop_tui.compile import Function
from backprop_tui.training.budget import seeks_minimum
from backprop_tui.training.convergence import Convergence
from backprop_tui.training.history import History, Measure, State
from backprop_tui.training.line_search import line_search_step
from backprop_tui.training.minimum import Objective, falls_forever
from backprop_tui.training.optimizers import Settings, init, updater
from backprop_tui.training.problem import Problem, Vector
from backprop_tui.training.rows import array_length
from backprop_tui.waiting import Stopped, go_on, unheard

Status: TypeAlias = Literal["running", "converged", "diverged"]

RUNAWAY = 1e6
"""A loss this many times the larger of 1 and its first has diverged, unless it will turn round."""
_STEPS_TO_RETURN, _WORK_TO_RETURN = 1000, 4_000_000


class Leg(NamedTuple):
    """The settings in force from `step` on, for an optimizer that took over at step `born`."""

    step: int
    settings: Settings
    born: int


class Runaway(NamedTuple):
    """What decides whether a loss that is past the limit has diverged."""

    floor: float
    """Below this, it has if it falls for ever, downhill or on along its way from `start`."""
    start: Vector
    steps_to_return: int
    """Above the limit, it has unless it is back at its first loss within so many steps."""


class _Ready(NamedTuple):
    """The step from `before` under the settings of `leg`, worked out in advance."""

    before: State
    leg: Leg
    proposal: tuple[Vector, tuple[Vector, ...]]
    found: tuple[float, Vector]
    metrics: dict[str, float] | None


def _search(
    second_order: bool, objective: Objective, weights: Vector, *unused: object
) -> tuple[Vector, tuple[()]]:
    """The update of an optimizer that searches. It reads all the rows, even with mini-batches."""
    w = np.array(weights, float)
    ahead = (
        objective.newton_step(w) if second_order else line_search_step(w, objective.differentiate)
    )
    return objective.problem.rounded(ahead), ()


class Run:
    """Changes of settings are part of its past: replaying a step uses those that it had."""

    def __init__(self, problem: Problem, settings: Settings, start: Vector | None = None) -> None:
        self.problem = problem
        self._gradient = problem.gradient
        self._floats = isinstance(problem.start, tuple)
        weights = problem.rounded(problem.start if start is None else start)
        loss, gradient = self._gradient(weights, 0)
        steepness = self.length(gradient)
        self.state = State(0, weights, loss, gradient, steepness, steepness, ())
        self._start = weights
        self.legs = [Leg(0, settings, 0)]
        self.limit = RUNAWAY * max(1.0, abs(loss))
        self.failure: State | None = None
        """The state at which the run diverged. `state` is the last one that was finite."""
        self.history = History(self.state, problem.has_path)
        self._every = problem.measure_every
        self._measured: tuple[Vector, dict[str, float]] | None = None
        self._ready: _Ready | None = None
        if self._every:
            self._measure()
        self._settle()

    def length(self, vector: Vector) -> float:
        return hypot(*vector) if self._floats else array_length(vector)

    def _settle(self) -> None:
        """Take up the settings of the present step, and judge its state afresh."""
        state = self.state
        self.leg = next(leg for leg in reversed(self.legs) if leg.step <= state.step)
        self._until = next((leg.step for leg in self.legs if leg.step > state.step), -1)
        settings = self.leg.settings
        self._take_up_optimizer()
        self._born = self.leg.born
        self._rate = settings.rate if settings.schedule == "constant" else None
        self._returns_at, self._floor = 0, -self.limit
        if self.failure is not state:
            self._judge()

    def _take_up_optimizer(self) -> None:
        optimizer, objective = self.settings.optimizer, self.objective
        if optimizer.searches:
            self._update: Function = partial(_search, optimizer.second_order, objective)
        else:
            self._update = updater(self.settings, self.state.weights)
        leaps = optimizer.second_order or (optimizer.searches and self.problem.stochastic)
        self._convergence = Convergence(objective, self._start, leaps)

    def _judge(self) -> None:
        with unheard():
            sound = isfinite(self.state.loss + self.state.steepness) and not self._runs_away()
        self.failure = None if sound else self.state

    def _runs_away(self) -> bool:
        """Whether the loss is past the limit for good: it neither comes back, nor has a bottom."""
        state, problem = self.state, self.problem
        if state.loss < self._floor:
            self._floor = 1000 * state.loss
            way = np.subtract(state.weights, self._start)
            ways = way, -np.asarray(state.gradient)
            return any(falls_forever(problem, state.weights, way) for way in ways)
        if state.loss <= self.limit or state.step < self._returns_at:
            return False
        twin = self.fork()
        twin.failure, twin.limit = None, inf
        for _ in range(self.runaway.steps_to_return):
            if twin.step() <= self.history.first.loss and twin.loss <= self.first_loss:
                self._returns_at = twin.state.step
                return False
            if twin.failure:
                break
        return True

    @property
    def runaway(self) -> Runaway:
        steps = min(_STEPS_TO_RETURN, _WORK_TO_RETURN // self.problem.work)
        return Runaway(self._floor, self._start, steps if seeks_minimum(self.problem) else 0)

    @property
    def settings(self) -> Settings:
        return self.leg.settings

    @property
    def rate(self) -> float:
        """The rate that the next step will use, after the schedule."""
        return self.settings.rate_at(self.state.step)

    @property
    def memory(self) -> tuple[Vector, ...]:
        """The optimizer's memory as the next step will find it."""
        state = self.state
        return init(self.settings, state.weights) if state.step == self._born else state.memory

    def propose(self) -> tuple[Vector, tuple[Vector, ...]]:
        """The weights and the memory that the next step leads to."""
        now = self.state
        step = now.step + 1
        proposal: tuple[Vector, tuple[Vector, ...]] = self._update(
            now.weights, now.gradient, self.memory, self.rate, step - self._born, now.steepness
        )
        return proposal

    def step(self) -> float:
        """Take one step, unless the run has diverged. Returns the loss where it then stands."""
        now = self.state
        if self.failure:
            return now.loss
        # This takes about a microsecond, so it spares every call and look-up that it can.
        update, differentiate = self._update, self._gradient
        step = now.step + 1
        age, rate = step - self._born, self._rate
        if self._ready and (ready := self._take_ready()):
            (weights, memory), (loss, gradient) = ready.proposal, ready.found
        else:
            if age > 1 and rate:
                weights, memory = update(
                    now.weights, now.gradient, now.memory, rate, age, now.steepness
                )
            else:
                weights, memory = self.propose()
            loss, gradient = differentiate(weights, step)
        if self._floats:
            steepness, reach = hypot(*gradient), hypot(*weights)
        else:
            steepness, reach = array_length(gradient), array_length(weights)
        steepest = steepness if steepness > now.steepest else now.steepest
        state = State(step, weights, loss, gradient, steepness, steepest, memory)
        if not -inf < loss + steepness + reach < inf:
            self.failure = state
            return now.loss
        self.state = state
        self.history.add(state)
        if step == self._until:
            self._settle()
        elif abs(loss) > self.limit:
            self._judge()
        if self._every and step % self._every == 0:
            self._measure()
        return loss

    def preparation(self) -> Callable[[], None]:
        """The next step's work, for another thread. If the run changes meanwhile, it is dropped."""
        twin, step = self.fork(), self.state.step + 1
        measured = self._every and step % self._every == 0

        def prepare() -> None:
            proposal = weights, _ = twin.propose()
            metrics = twin.problem.metrics(weights) if measured else None
            found = twin._gradient(weights, step)
            self._ready = _Ready(twin.state, twin.leg, proposal, found, metrics)

        return prepare

    def _take_ready(self) -> _Ready | None:
        ready, self._ready = self._ready, None
        if not ready or ready.before is not self.state or ready.leg != self.leg:
            return None
        if ready.metrics is not None:
            self._measured = ready.proposal[0], ready.metrics
        return ready

    def seek(self, step: int) -> None:
        """Go to `step`, backward or forward; short of it only if the run diverges first."""
        if step <= self.state.step:
            self.state = self.history.rewind(step)
            self._settle()
        first = self.state.step
        while self.state.step < step and not self.failure:
            go_on((self.state.step - first) / (step - first))
            self.step()

    def back(self) -> None:
        self.seek(self.state.step - 1)

    def state_at(
        self, step: int, weights: Vector, memory: tuple[Vector, ...], steepest: float
    ) -> State:
        """The whole state, from the parts of it that a saved run stores."""
        weights, memory = self.problem.rounded(weights), tuple(map(self.problem.rounded, memory))
        loss, gradient = self._gradient(weights, step)
        steepness = self.length(gradient)
        return State(step, weights, loss, gradient, steepness, max(steepest, steepness), memory)

    def resume(self, state: State, past: bool = True) -> None:
        """Stand at `state`, without the steps to it. With no `past`, the history begins there."""
        if not past:
            self.history = History(state, self.problem.has_path)
        else:
            if self.state.step >= state.step:
                self.history.rewind(state.step - 1)
            self.history.add(state)
        self.state = state
        if self._every and (not past or state.step % self._every == 0):
            self._measure()
        self._settle()

    def change(self, settings: Settings) -> None:
        """Use `settings` from here on. Another optimizer, or rule, starts with a fresh memory."""
        step = self.state.step
        self.legs = [leg for leg in self.legs if leg.step < step]
        before = self.legs[-1] if self.legs else None
        if not before or before.settings != settings:
            same = before and before.settings.optimizer == settings.optimizer
            born = before.born if before and same else step
            self.legs.append(Leg(step, settings, born))
        self._settle()

    def copy(self) -> Run:
        """A run with the same past, which leaves this one alone."""
        twin = copy.copy(self)
        twin.history, twin._convergence = self.history.copy(), copy.copy(self._convergence)
        return twin

    def fork(self, settings: Settings | None = None, problem: Problem | None = None) -> Run:
        """A run that carries on from here, with no past and no measures, and leaves this alone.

        `problem` is a stand-in with the same parameters, such as a sample of the rows.
        """
        twin = copy.copy(self)
        twin._ready, twin._convergence = None, copy.copy(self._convergence)
        if problem:
            twin.problem, twin._gradient, twin._measured = problem, problem.gradient, None
            twin._take_up_optimizer()
        twin.history, twin._every = History(self.state, self.problem.has_path), 0
        if settings:
            twin.change(settings)
        return twin

    def _measure(self) -> None:
        with unheard():
            self.history.add_measure(Measure(self.state.step, self.metrics, self.state.weights))

    @property
    def metrics(self) -> dict[str, float]:
        """The problem's metrics at the present weights."""
        if not self._measured or self._measured[0] is not self.state.weights:
            self._measured = self.state.weights, self.problem.metrics(self.state.weights)
        return self._measured[1]

    @property
    def loss(self) -> float:
        """The loss at the present weights: over all the training rows, not one mini-batch."""
        return self.metrics["train_loss"] if self.problem.stochastic else self.state.loss

    @property
    def first_loss(self) -> float:
        """The loss at the start, over all the training rows."""
        measures, first = self.history.measures, self.history.first.loss
        noisy = self.problem.stochastic and measures
        return measures[0].metrics.get("train_loss", first) if noisy else first

    @property
    def status(self) -> Status:
        if self.failure:
            return "diverged"
        converged = self._convergence.holds(self.state, self.history.losses, self.propose)
        return "converged" if converged else "running"

    @property
    def objective(self) -> Objective:
        """What the present optimizer minimizes."""
        own_rule = "weight_decay" in self.settings.optimizer.defaults
        return Objective(self.problem, 0.0 if own_rule else self.settings.weight_decay or 0.0)

    def stop_early(self, patience: int | None) -> bool:
        """Go back to the best held-out loss if `patience` steps have not bettered it."""
        if not patience or not self._every or self.state.step % self._every:
            return False
        best = self.history.best
        if not best or self.state.step - best.step < patience:
            return False
        present = self.settings
        with kept_if_stopped([self]):
            self.seek(best.step)
        if self.settings != present:  # what was set since, such as the patience itself, stays set
            self.change(present)
        return True

    def advance(
        self, steps: int, settle: bool = False, going: Callable[[], bool] | None = None
    ) -> bool:
        """Take `steps` steps. Returns whether the run came to an end on the way.

        Divergence and early stopping end it, and with `settle` so does convergence.
        `going` is asked after each step whether to carry on.
        """
        for _ in range(steps):
            go_on()
            self.step()
            if self.failure or self.stop_early(self.settings.patience):
                return True
            if settle and self.status == "converged":
                return True
            if going and not going():
                break
        return False


@contextmanager
def kept_if_stopped(runs: Iterable[Run]) -> Iterator[None]:
    """A step changes its run only at its end. A replay, or a row of changes, needs this."""
    copies = [(run, run.copy()) for run in runs]
    try:
        yield
    except Stopped:
        for run, before in copies:
            vars(run).update(vars(before))
        raise
