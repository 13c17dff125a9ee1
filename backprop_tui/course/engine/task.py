"""One stage of the engine: its file is watched, and each save is run and judged."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from backprop_tui.course.engine.cases import STEPS, Case, cases_up_to
from backprop_tui.course.engine.faults import Fault, fault_in
from backprop_tui.course.engine.process import Result, Running
from backprop_tui.course.engine.source import written_up_to
from backprop_tui.course.lesson import STAGES, Stage
from backprop_tui.playground.commands import perform
from backprop_tui.playground.state import Playground
from backprop_tui.playground.walking import present_walk
from backprop_tui.scenario.rows import stamp


class Outcome(NamedTuple):
    case: Case
    """The first that failed, or else the last."""
    fault: Fault | None

    def shown(self) -> Playground:
        """Its graph, with the walk at the wrong edge."""
        playground, fault = Playground(self.case.scenario), self.fault
        playground.focus, playground.message = "graph", ""
        if self.case.stage == "train":
            perform(playground, f"step {STEPS}" if not fault else "forward")
            playground.focus, playground.message = "trace", ""
        elif not fault:
            perform(playground, "backward")
            playground.selection.drafted = dict.fromkeys(self.case.numbers.graph.named, "right")
        else:
            playground.selection.drafted = fault.marks
            if fault.edge:
                wires = [wire.edges[0][:2] for wire in present_walk(playground).flow().wires]
                perform(playground, "act seed")
                perform(playground, f"next {wires.index(fault.edge[:2]) + 1}")
            elif self.case.stage == "step" and not fault.unwritten:
                perform(playground, "backward")
        return playground


class EngineTask:
    def __init__(self, stage: Stage, seed: object) -> None:
        self.stage, self.cases = stage, list(cases_up_to(stage, seed))
        self.path: Path | None = None
        """The learner's file. Nothing is run until it is given."""
        self._running: Running | None = None
        self._stamp: object = None

    @property
    def opening(self) -> Case:
        return next(case for case in self.cases if case.stage == self.stage)

    def _judged(self, results: list[Result]) -> Outcome:
        outcomes = (Outcome(c, fault_in(c, r)) for c, r in zip(self.cases, results, strict=False))
        return next((each for each in outcomes if each.fault), Outcome(self.cases[-1], None))

    def _start(self, path: Path) -> Running:
        return Running(path, [case.for_child() for case in self.cases])

    def poll(self) -> Outcome | None:
        """Starts a run if the file has been saved, and gives the outcome of one that has ended."""
        # An editor that is saving may remove the file for a moment.
        if self.path and (now := stamp(self.path)) and now != self._stamp:
            self.stop()
            self._stamp = now
            try:
                self._running = self._start(self.path)
            except OSError as error:
                return Outcome(self.opening, Fault(f"It could not be run: {error.strerror}."))
        if not self._running or (results := self._running.results()) is None:
            return None
        self._running = None
        return self._judged(results)

    def stop(self) -> None:
        if self._running:
            self._running.stop()
        self._running = None

    def tried(self, source: str) -> Outcome:
        """The outcome for a text, which it waits for."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "engine.py")
            path.write_text(source, "utf-8")
            return self._judged(self._start(path).results(wait=True) or [])

    def reference(self, with_this_stage: bool) -> Outcome:
        return self.tried(written_up_to(STAGES.index(self.stage) + with_this_stage))
