"""Bringing the register into line with a course that has been edited, or exchanged for another."""

from pathlib import Path

from msgspec.structs import replace

from backprop_tui.course.lesson import BUILT_IN
from backprop_tui.errors import InputError
from backprop_tui.text import count
from backprop_tui.workshop.catalog import Catalog
from backprop_tui.workshop.server.known_pages import KnownPage, recognized
from backprop_tui.workshop.server.register import Outline, Register, outline_of


def missing_tests(register: Register, catalog: Catalog) -> list[str]:
    """Those that are open. Without them, their takers would have the whole playground."""
    tests = {lesson.name for lesson in catalog.lessons if lesson.test}
    return [name for name in register.open_tests if name not in tests]


def settle_restart(register: Register, catalog: Catalog) -> list[str]:
    """Returns what to tell the lecturer. Raises InputError."""
    served = {lesson.path.parent for lesson in catalog.lessons}
    files = {name: Path(each.file) for name, each in register.lessons.items() if each.file}
    elsewhere = {n: x.parent for n, x in files.items() if x.parent not in served and x.exists()}
    told = []
    for name in missing_tests(register, catalog):
        if name in elsewhere:
            raise InputError(
                f"The test {name} is still open in this room."
                f" Serve with --course {elsewhere[name]} until you have ended it."
            )
        register.end_test(name)
        told.append(f"The course no longer has the test {name}, so it has ended. Its marks stay.")
    absent = [n for n, x in elsewhere.items() if x != BUILT_IN and not catalog.lesson(n)]
    if absent:
        told.append(
            f"This course does not have {', '.join(absent[:5])}. The marks stay."
            f" To go on with that, serve with --course {elsewhere[absent[0]]}"
        )
    return told


def check_kinds(register: Register, catalog: Catalog) -> None:
    """A test and a lesson are marked by other rules, so answers to one cannot serve the other."""
    answered = {x.first.lesson for learner in register.learners.values() for x in learner.responses}
    for lesson in catalog.lessons:
        old = register.lessons.get(lesson.name)
        if old and old.test != lesson.test and lesson.name in answered:
            was, now = ("test", "lesson") if old.test else ("lesson", "test")
            raise InputError(
                f"{lesson.name} was answered in this room as a {was}, and is now a {now}."
                " Give its file another name, so that those marks stay."
            )


def keyed(register: Register, catalog: Catalog) -> tuple[Catalog, dict[str, list[KnownPage]]]:
    """The course with its pages under their keys, and what the register is to know of them."""
    found = [recognized(x, register.pages.get(x.name, ())) for x in catalog.lessons]
    pages = {lesson.name: known for lesson, known in found}
    return catalog._replace(lessons=[lesson for lesson, _ in found]), register.pages | pages


def outline_again(register: Register, catalog: Catalog) -> list[str]:
    """A question that has gone stays for those who answered it. Returns what to say of that."""
    learners = map(register.handed_in, register.learners.values())
    answered = [each.place for learner in learners for each in learner.responses]
    told = []
    for name in dict.fromkeys((*register.lessons, *(lesson for lesson, _ in answered))):
        if not (lesson := catalog.lesson(name)):
            continue
        old, new = register.lessons.get(name, Outline({})), outline_of(lesson)
        for key, question in old.questions.items():
            if key not in new.questions and (answers := answered.count((name, key))):
                new.questions[key] = replace(question, removed=True)
                if not question.removed:
                    title, kept = question.title or key, count(answers, "answer")
                    told.append(f"{name} has lost “{title}”. The gradebook keeps its {kept}.")
        register.lessons[name] = new
    return told
