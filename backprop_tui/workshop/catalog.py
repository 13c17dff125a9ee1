"""The lessons and scenarios that a workshop serves."""

import pickle
from functools import cache
from pathlib import Path
from typing import NamedTuple

from backprop_tui.course.lesson import BUILT_IN, Lesson, read_if_lesson, toml_files
from backprop_tui.course.study import Study
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.format import Scenario
from backprop_tui.scenario.library import load
from backprop_tui.storage import write_atomically

EDITION = "course.pickle"
"""In the state folder, while a server runs: the course as it last passed its check."""


class Catalog(NamedTuple):
    lessons: list[Lesson]
    scenarios: dict[str, Scenario]

    def lesson(self, name: str) -> Lesson | None:
        return next((lesson for lesson in self.lessons if lesson.name == name), None)


def read_catalog(course: Path | None) -> Catalog:
    """A course of scenarios alone keeps our lessons."""
    study = Study(Playground(load("chain")), Path(), course or BUILT_IN)
    if course and not any(map(read_if_lesson, toml_files(course))):
        study.lessons = catalog(None).lessons
    return Catalog(study.lessons, study.scenarios)


@cache
def catalog(course: Path | None) -> Catalog:
    """Read once, before the seats are forked."""
    return read_catalog(course)


def write_edition(state: Path, edition: Catalog) -> None:
    """Seats read this and not the course's folder, in which an edit may be half done."""
    write_atomically(state / EDITION, pickle.dumps(edition))


def read_edition(state: Path) -> Catalog:
    edition: Catalog = pickle.loads((state / EDITION).read_bytes())
    return edition


def study_in(folder: Path, course: Path | None, edition: Catalog | None = None) -> Study:
    study = Study(Playground(load("chain")), folder, course or BUILT_IN)
    study.lessons, study.scenarios = edition or catalog(course)
    return study
