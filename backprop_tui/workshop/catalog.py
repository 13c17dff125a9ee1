"""The lessons and scenarios that a workshop serves."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from backprop_tui.course.lesson import BUILT_IN, Lesson, read_if_lesson, toml_files
from backprop_tui.course.study import Study
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.format import Scenario
from backprop_tui.scenario.library import load
from backprop_tui.workshop.messages import GoToLesson, GoToScenario


@dataclass(frozen=True)
class Target:
    """A place to which the lecturer can send everyone."""

    destination: GoToLesson | GoToScenario
    title: str

    @property
    def kind(self) -> str:
        return "lesson" if isinstance(self.destination, GoToLesson) else "scenario"


@cache
def catalog(course: Path | None) -> tuple[list[Lesson], dict[str, Scenario]]:
    """Read once, before the seats are forked. A course of scenarios alone keeps our lessons."""
    study = Study(Playground(load("chain")), Path(), course or BUILT_IN)
    if course and not any(map(read_if_lesson, toml_files(course))):
        study.lessons = catalog(None)[0]
    return study.lessons, study.scenarios


def targets(course: Path | None) -> list[Target]:
    lessons, scenarios = catalog(course)
    return [
        *(Target(GoToLesson(lesson.name), lesson.title) for lesson in lessons),
        *(Target(GoToScenario(name), scenario.title) for name, scenario in scenarios.items()),
    ]


def study_in(folder: Path, course: Path | None) -> Study:
    study = Study(Playground(load("chain")), folder, course or BUILT_IN)
    study.lessons, study.scenarios = catalog(course)
    return study
