"""A page on which the learner writes one stage of their engine."""

import os
from contextlib import suppress
from pathlib import Path

from backprop_tui.course.engine.task import EngineTask, Outcome
from backprop_tui.course.lesson import STAGES, Lesson
from backprop_tui.course.tutor import Tutor
from backprop_tui.scenario.format import Scenario
from backprop_tui.text import printable


def _short(path: Path) -> str:
    with suppress(OSError, ValueError):
        path = path.relative_to(Path.cwd())
    text = printable(str(path))
    return text if len(text) <= 60 else f"…{text[-59:]}"


class EngineTutor(Tutor):
    def __init__(
        self, lesson: Lesson, index: int, seed: object = 0, allowed: bool = False, file: str = ""
    ) -> None:
        """Unless it is `allowed`, no file of the learner's is made, read or run."""
        stage = lesson.pages[index].engine
        assert stage
        self.task, self.allowed = EngineTask(stage, seed), allowed
        super().__init__(lesson, index, seed)
        self.reply = "`e` makes the starter file. Open it in your own editor, beside this."
        if not allowed:
            self.reply = (
                "A workshop runs nobody's code. Do this lesson on your own computer, with: "
                f"backprop-tui learn {lesson.name}"
            )
        elif file and os.path.isfile(file):  # noqa: PTH113 (never raises)
            self.task.path = Path(file)
            self.reply = f"Running {_short(self.task.path)}…"

    def scenario(self) -> Scenario:
        return self.task.opening.scenario

    def poll(self) -> bool:
        """Returns whether a run has ended."""
        if outcome := self.task.poll():
            self._take(outcome)
        return bool(outcome)

    def close(self) -> None:
        self.task.stop()

    def _take(self, outcome: Outcome, opening: str = "✓") -> None:
        fault, stage = outcome.fault, outcome.case.stage
        self.playground = outcome.shown()
        if not fault:
            self.explanation = self.fill("explain", self.page.explain)
            self._succeed(opening)
            return
        self._lock()
        back = stage != self.task.stage and not fault.raised
        earlier = f"Back in stage {STAGES.index(stage) + 1}: " if back else ""
        self.reply = f"✗ {earlier}{fault.text}"
        if fault.unwritten and self.task.path:
            path = _short(self.task.path)
            self.reply = f"Open {path} in your editor: {fault.text} Each save runs it."
        elif not self.solved:
            self.wrong += 1

    def solve(self) -> None:
        """The learner's file stays as it is, so the later stages still need this one typed in."""
        self.note_reveal()
        self.solved, self.reply = True, "`h` shows the solution. Type it into your file, and save."
        self._lock()

    def faults(self) -> list[str]:
        """For `check`: the starter fails at this very stage, and the reference solution passes."""
        before, after = self.task.reference(False), self.task.reference(True)
        found = [f"engine: the reference solution fails. {after.fault.text}"] if after.fault else []
        if not (before.fault and before.fault.unwritten and before.case.stage == self.task.stage):
            found.append("engine: this stage does not start unwritten.")
        self._take(after)
        return found
