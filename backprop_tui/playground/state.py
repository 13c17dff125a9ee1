"""The playground: an experiment, and how the user is looking at it."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypeVar

from msgspec.structs import replace

from backprop_tui.language.parse import has_backward
from backprop_tui.playground import axes
from backprop_tui.playground.background import Background
from backprop_tui.playground.backward_pass import Checked, check, said
from backprop_tui.playground.experiment import Experiment
from backprop_tui.playground.selection import Selection
from backprop_tui.scenario.files import is_program
from backprop_tui.scenario.format import Pane, Scenario
from backprop_tui.scenario.saved_history import work_between
from backprop_tui.text import count
from backprop_tui.training.budget import seeks_minimum
from backprop_tui.training.problem import Problem
from backprop_tui.training.run import Run
from backprop_tui.waiting import Stopped

T = TypeVar("T")

Command: TypeAlias = Callable[["Playground", str], None]
"""It is given the rest of its line. If it raises InputError, it has changed nothing."""
_WORK_WORTH_SAVING = 40_000_000  # some two seconds
PANES: tuple[Pane, ...] = ("graph", "landscape", "trace")


def _fell_far(runs: Iterable[Run]) -> bool:
    """One lucky mini-batch is no fall, and a log scale has no place for a loss below zero."""
    fell = False
    for run in runs:
        losses = run.history.losses
        if min(losses) < 0:
            return False
        if run.problem.stochastic:
            losses = [measure.metrics["train_loss"] for measure in run.history.measures]
        fell = fell or (any(losses) and 1000 * min(filter(None, losses)) <= losses[0])
    return fell


def _pace(scenario: Scenario, problem: Problem) -> float:
    """Steps a second. Generated text is learned in so few that a quicker pace would hide how."""
    if problem.dataset or (scenario.text and scenario.file):
        return 120
    return 60 if scenario.sequence else 30


class Playground:
    """State alone. `commands.perform` changes it, and views read it."""

    def __init__(self, scenario: Scenario, path: Path | None = None) -> None:
        self.experiment = Experiment(scenario)
        self.program_file = path if path and is_program(path) else None
        """The user's file that its program comes from. It is never written."""
        self.path = None if self.program_file else path
        """The user's scenario file that it was opened from, or saved to."""
        self.direction: Literal["forward", "backward"] = "forward"
        self.position: int | None = None
        """The step of the walk, or None outside it."""
        self.selected: int | None = None
        """The node that is selected in the graph pane."""
        self.row = 0
        """The row of data, or the example, that the walk follows."""
        self.focus: Pane = "landscape"
        self.zoomed = False
        self.shown = list(scenario.view.show)
        """Names of views. Each pane shows the last one here that is its own, or else its first."""
        self.scale = scenario.view.scale
        """The trace's, as it was chosen."""
        self.ghost = scenario.view.ghost
        self.playing = False
        self.subject: Literal["descent", "walk"] = "descent"
        """What was stepped last, and so what play will step."""
        self.speeds = {"descent": _pace(self.scenario, self.problem), "walk": 1.0}
        about, said_before = [scenario.about], self.experiment.said_before
        notices = [notice for notice in self.experiment.notices if notice not in said_before]
        about += ["Press d for the notes on how this saved run was set up."] * bool(said_before)
        # What became of a saved run must not be pushed off the screen.
        self.message = " ".join(notices + about if scenario.run else about + notices).strip()
        """What the latest command has to say."""
        self.locked: frozenset[str] = frozenset()
        """The groups of commands that a lesson has locked."""
        self.predicting = False
        """Whether the learner is working out the gradient, so that nothing may give it away."""
        self.examined = False
        """Whether it is a page of a test, whose locks no answer lifts."""
        self.veiled = False
        """Whether the walk's present edge is a question that is still open."""
        self.remembered: dict[str, float] = {}
        self.background = Background()
        self._kept: dict[str, tuple[object, Any]] = {}
        self.detail: Literal["full", "brief", "none"] = "full"
        """How much a lesson lets the diagnoses say."""
        self.newcomer = False
        """On a first visit, the screen holds back the words of the walk and of descent until
        each is used."""
        self.saved_as = self.cache_key
        """The run as it was opened, or last saved."""
        self.selection: Selection = axes.opening(self.experiment)
        if seeks_minimum(self.problem) and self.problem.sample is not self.problem:
            rows = count(self.problem.sample.rows, "row")
            self.message += f" Pictures and previews may use a sample of {rows}; steps never do."
        self.message = f"{said(self.checked)} {self.message}".strip()

    def copy(self) -> Playground:
        """One on which commands can be tried, and which leaves this one as it is."""
        twin = copy.copy(self)
        twin.experiment, twin.selection = self.experiment.copy(), copy.copy(self.selection)
        twin.background, twin._kept, twin.playing = Background(), {}, False
        return twin

    @contextmanager
    def kept_if_stopped(self) -> Iterator[None]:
        before = vars(self) | {"selection": copy.copy(self.selection), "shown": self.shown.copy()}
        try:
            with self.experiment.kept_if_stopped():
                yield
        except Stopped:
            vars(self).update(before)
            self.drop_work()
            raise

    def drop_work(self) -> None:
        """After a stop. A job that it cut short would otherwise pass for one that has ended."""
        self.background, self._kept, self.playing = Background(), {}, False
        self.background.halted = True

    @property
    def scenario(self) -> Scenario:
        return self.experiment.scenario

    @property
    def run(self) -> Run:
        return self.experiment.run

    @property
    def problem(self) -> Problem:
        return self.experiment.run.problem

    @property
    def metrics(self) -> dict[str, float]:
        """The run's. While a model plays, its latest measure: one costs as much as many steps."""
        measures = self.run.history.measures
        lagging = self.playing and not seeks_minimum(self.problem) and measures
        return measures[-1].metrics if lagging else self.run.metrics

    @property
    def loss(self) -> float:
        """The run's, as fresh as `metrics`."""
        return self.metrics["train_loss"] if self.problem.stochastic else self.run.state.loss

    @property
    def log_scale(self) -> bool:
        """Unless the user chose, it holds once a loss has fallen a thousandfold."""
        if self.scale != "auto":
            return self.scale == "log"
        runs = self.run, *(rival.run for rival in self.experiment.rivals)
        return self.cached("log", (self.cache_key, runs), lambda: _fell_far(runs))

    def cached(self, name: str, key: object, make: Callable[[], T]) -> T:
        """The result of `make`, which is called again only once `key` has changed."""
        if name not in self._kept or self._kept[name][0] != key:
            self._kept[name] = key, make()
        kept: T = self._kept[name][1]
        return kept

    @property
    def cache_key(self) -> tuple[object, ...]:
        """A key for `cached` that changes whenever the run's numbers or settings do."""
        run = self.run
        return run, run.state.step, tuple(run.legs), bool(run.failure)

    @property
    def checked(self) -> Checked | None:
        """The program's own backward pass, if it has one. Moving the point checks nothing anew."""
        problem, text = self.problem, self.problem.model.text
        key = text, tuple(problem.names), len(problem.start)
        return self.cached("checked", key, lambda: check(problem) if has_backward(text) else None)

    def announce_run(self, news: str) -> None:
        """Say that a new run has begun, and how to undo that, unless a lesson has locked it."""
        self.message = news if "descent" in self.locked else f"{news} Press u to undo that."

    def deselect(self) -> None:
        """Drop what is selected in the graph pane."""
        self.selected = self.selection.unit = self.selection.place = None

    def renew(self) -> None:
        """Call it once the problem has been rebuilt."""
        self.position, self.row, self.playing = None, 0, False
        self.deselect()
        axes.renew(self.selection, self.experiment)

    @property
    def worth_saving(self) -> bool:
        """Whether it has a program, a rule or seconds of training that no file has."""
        run, original = self.run, self.experiment.original
        typed = self.scenario.loss != original.loss or run.settings.rule != original.optimizer.rule
        trained = work_between(run, 0, run.state.step) > _WORK_WORTH_SAVING
        return (typed or trained) and self.cache_key != self.saved_as

    def snapshot(self) -> Scenario:
        """A scenario that opens to the present numbers, in the present views."""
        view = replace(
            self.scenario.view,
            scale=self.scale,
            show=tuple(self.shown),
            ghost=self.ghost,
        )
        view = axes.saved_view(self.selection, self.problem, view)
        return replace(self.experiment.snapshot(), view=view)
