"""The lessons and scenarios that a workshop serves."""

from functools import cache
from pathlib import Path

from backprop_tui.course.lesson import BUILT_IN, Lesson, read_if_lesson, toml_files
from backprop_tui.course.study import Study
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.format import Scenario
from backprop_tui.scenario.library import load


@cache
def catalog(course: Path | None) -> tuple[list[Lesson], dict[str, Scenario]]:
    """Read once, before the seats are forked. A course of scenarios alone keeps our lessons."""
    study = Study(Playground(load("chain")), Path(), course or BUILT_IN)
    if course and not any(map(read_if_lesson, toml_files(course))):
        study.lessons = catalog(None)[0]
    return study.lessons, study.scenarios


def study_in(folder: Path, course: Path | None) -> Study:
    study = Study(Playground(load("chain")), folder, course or BUILT_IN)
    study.lessons, study.scenarios = catalog(course)
    return study
