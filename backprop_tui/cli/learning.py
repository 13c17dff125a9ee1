"""The `learn` command."""

from pathlib import Path

import click

from backprop_tui.cli.launch import need_terminal, run_app
from backprop_tui.cli.output import say, show, show_json
from backprop_tui.course.lesson import Lesson, find
from backprop_tui.course.study import Study
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.library import load
from backprop_tui.storage import data_folder


def _study(word: str | None) -> tuple[Study, Lesson | None]:
    """The course that `word` is, or is a lesson of; and that lesson."""
    study = Study(Playground(load("chain")), data_folder(), runs_code=True)
    if not word:
        return study, None
    is_built_in = word.isdecimal() or any(lesson.name == word for lesson in study.lessons)
    if not is_built_in and (Path(word).exists() or "/" in word or word.endswith(".toml")):
        return Study(study.own, study.folder, Path(word), runs_code=True), None
    return study, find(study.lessons, word)


def learn(word: str | None, theme: str | None, braille: bool) -> None:
    study, lesson = _study(word)
    lesson = lesson or study.upcoming()
    need_terminal()
    study.open(lesson)
    run_app(study, theme, braille)


def list_lessons(word: str | None, as_json: bool) -> None:
    study, _ = _study(word)
    rows = [
        {"name": lesson.name, "title": lesson.title, "done": study.is_done(lesson)}
        for lesson in study.lessons
    ]
    if trouble := study.trouble():
        say(trouble)
    if as_json:
        show_json(rows)
        return
    width = max(len(lesson.name) for lesson in study.lessons)
    for place, lesson in enumerate(study.lessons, 1):
        begun = study.progress.record.standing(lesson.key).page
        state = "done" if study.is_done(lesson) else "begun" if begun else ""
        show(f"{place:>2}  {state:<5}  {lesson.name:<{width}}  {lesson.title}")


def reset(word: str | None) -> None:
    study, lesson = _study(word)
    what = lesson.title if lesson else f"all {len(study.lessons)} lessons"
    click.confirm(f"Forget your progress and written answers in {what}?", abort=True, err=True)
    study.forget(lesson)
    say(study.trouble() or "Forgotten.")
