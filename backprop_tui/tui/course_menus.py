"""The map of the course, and the page of rules and words."""

from functools import partial

from backprop_tui.course.lesson import Lesson
from backprop_tui.course.practice import ARRAYS, UNAIDED
from backprop_tui.course.reference import GLOSSARY, RULES, SLOPES
from backprop_tui.course.study import Study
from backprop_tui.errors import InputError
from backprop_tui.text import count
from backprop_tui.tui.action import App
from backprop_tui.tui.dialogs import Prompt, Reader
from backprop_tui.tui.picker import Choice, Picker
from backprop_tui.views.prose import listed


def _terms(lesson: Lesson) -> str:
    """The words that it introduces, which stand in bold. A test gives none away."""
    texts = (page.text for page in lesson.pages if not lesson.test)
    return " ".join(term for text in texts for term in text.split("**")[1::2])


def _lesson_choices(study: Study) -> list[Choice]:
    choices = []
    for place, lesson in enumerate(study.lessons, 1):
        tasks = sum(page.task is not None for page in lesson.pages)
        solved = tasks - len(study.unsolved(lesson))
        sign, state = (
            ("✓", "done") if study.is_done(lesson) else ("◐", f"{solved} of {tasks} tasks")
        )
        sign, state = (sign, state) if solved or sign == "✓" else ("○", "")
        detail = f"{'Test' if lesson.test else lesson.part or 'Lesson':<16} {state}"
        label = f"{sign} {place:>2} {lesson.title}"
        choices.append(Choice(label, detail, partial(study.open, lesson), _terms(lesson)))
    return choices


def _forget(app: App, lesson: Lesson | None) -> None:
    def confirm(text: str) -> None:
        if text.lower() != "yes":
            raise InputError("type yes to forget it, or press esc to keep it.")
        app.study.forget(lesson)
        app.study.open(lesson or app.study.lessons[0])

    title = f"Forget your progress in {lesson.title if lesson else 'the whole course'}?"
    tests = not lesson and any(each.test for each in app.study.lessons)
    advice = f"Your written answers go too{', but not those to a test' * tests}. Type yes."
    app.open(Prompt(title, confirm, advice=advice))


def _title(study: Study) -> str:
    if not (study.tutor and (test := study.tutor.lesson).test):
        done = sum(map(study.is_done, study.lessons))
        return f"The course: {done} of {len(study.lessons)} lessons done"
    tasks = sum(page.task is not None for page in test.pages)
    answered = f"{tasks - len(study.unsolved(test))} of {count(tasks, 'question')}"
    if study.unsolved(test):
        return f"The test is not finished: {answered} done"
    return f"The test is finished: {answered} answered"


def course_map(app: App) -> None:
    study = app.study
    ways_out = [
        Choice("     Playground", "leave the course, to experiment", study.leave),
        Choice("     Practice", "endless backward passes, by hand", study.practice),
        Choice(
            "     Practice arrays",
            "shapes, products and entries",
            partial(study.practice, ARRAYS),
        ),
        Choice(
            "     Practice unaided",
            "whole graphs, with no upstream",
            partial(study.practice, UNAIDED),
        ),
    ]
    choices = [*ways_out, *_lesson_choices(study)]
    if study.tutor and not study.tutor.lesson.test:
        lesson = study.tutor.lesson
        choices.append(Choice("     Redo this lesson", "from page 1", partial(study.redo, lesson)))
        choices.append(Choice("     Reset this lesson", "", partial(_forget, app, lesson)))
    if not all(each.test for each in study.lessons):  # a test is never forgotten
        choices.append(Choice("     Reset the course", "", partial(_forget, app, None)))
    app.open(Picker(_title(study), choices, len(ways_out) + study.lessons.index(study.upcoming())))


def rules(app: App) -> None:
    sections = {"The five rules": RULES, "Other local slopes": SLOPES, "Glossary": GLOSSARY}
    app.open(Reader("Rules and words", partial(listed, sections), app.palette))
