"""Taking a learner where the lecturer sends them, or on to a new edition of the course."""

from functools import partial

from backprop_tui.course.lesson import Lesson, Page
from backprop_tui.course.progress import Record, Standing, Try
from backprop_tui.course.study import Study
from backprop_tui.errors import InputError
from backprop_tui.workshop.autosave import ASIDE_KEY, TEST_OVER
from backprop_tui.workshop.catalog import Catalog, read_edition
from backprop_tui.workshop.messages import Destination, GoToExperiment, GoToLesson, Situation
from backprop_tui.workshop.saved_work import WorkFolder, work_of
from backprop_tui.workshop.seat.confined_app import ConfinedApp

_IN_TEST = "This is a test. The rest opens again once you have finished, or it has ended."


def go(app: ConfinedApp, destination: Destination) -> str:
    """What they were doing is set aside. Returns what to tell them."""
    study, tutor = app.study, app.study.tutor
    if isinstance(destination, GoToLesson):
        if not (lesson := study.lesson(destination.name)):
            raise InputError(f"the course no longer has {destination.name}.")
        index = lesson.index_of(destination.page)
        if tutor and tutor.lesson is lesson and index in (None, tutor.index):
            return _IN_TEST if lesson.test else "The lecturer has sent the class here."
        left = app.leaving(own=False)
        study.open(lesson, index)
        if lesson.test:
            app.set_aside(left)
            return _IN_TEST
        way_back = "For your own experiment: c, then Playground."
    elif unfinished_tests(study):
        return _IN_TEST
    else:
        own, left = study.own, app.leaving(own=True)
        if isinstance(destination, GoToExperiment):
            app.reopen(destination.work, WorkFolder(app.seat.state))
        elif scenario := study.scenarios.get(destination.name):
            app.load(scenario)
        else:
            raise InputError(f"the course no longer has the scenario {destination.name}.")
        # What was left is set aside, which takes far less memory.
        study.earlier = [each for each in study.earlier if each is not own]
        app.untouched = work_of(study.own).scenario
        way_back = app.playground.message
    app.set_aside(left)
    way_back = f"Press {ASIDE_KEY} for the work that you left." if left else way_back
    mine = isinstance(destination, GoToExperiment)
    opening = (
        "The lecturer's experiment is now yours." if mine else "The lecturer brought you here."
    )
    return f"{opening} {way_back}"


def unfinished_tests(study: Study) -> list[Lesson]:
    return [lesson for lesson in study.lessons if lesson.test and study.unsolved(lesson)]


def keep_to_test(app: ConfinedApp) -> None:
    """Any playground would work a test's answers out, so a learner stays until they are done."""
    study = app.study
    if any(each.test for each in study.lessons):  # it would be read as being about this one
        app.messages = [text for text in app.messages if TEST_OVER not in text]
    if (study.tutor and study.tutor.lesson.test) or not (tests := unfinished_tests(study)):
        return
    app.set_aside(app.leaving(own=False))
    study.open(tests[0])
    app.tell(_IN_TEST)


def take_up_course(
    app: ConfinedApp, course: Catalog, edition: int, situation: Situation
) -> Catalog:
    """Returns the whole course, of which the study gets no test that is closed."""
    study, tutor = app.study, app.study.tutor
    if situation.edition != edition:
        lessons, scenarios = read_edition(app.seat.state)
        known = {lesson.name: lesson for lesson in course.lessons}
        kept = [known[x.name] if known.get(x.name) == x else x for x in lessons]
        course = Catalog(kept, scenarios)
    study.lessons = [x for x in course.lessons if not x.test or x.name in situation.open_tests]
    study.scenarios = course.scenarios
    _follow_folder(study)
    if not tutor or any(lesson is tutor.lesson for lesson in study.lessons):
        return course
    old, (work,) = tutor.lesson, app.leaving(own=False)
    study.leave()
    if not (new := study.lesson(old.name)):
        app.drop_notice()
        app.announce(f"{old.title} {TEST_OVER if old.test else 'has left the course'}.")
        return course
    if (index := new.index_of(tutor.page.key)) is None:
        study.open(new, min(tutor.index, len(new.pages) - 1))
        app.tell("The lecturer has changed this lesson.")
    elif _beginning(new, index) == _beginning(old, tutor.index):
        app.reopen(work)
    else:
        study.open(new, index)
        app.tell("The lecturer has changed this page, so it starts afresh.")
    return course


def _follow_folder(study: Study) -> None:
    """A room knows a lesson by its name, so progress follows a course that is copied or renamed."""

    def move(old: str, new: str, record: Record) -> None:
        record.lessons[new] = record.lessons.pop(old, Standing())
        record.current = new if record.current == old else record.current

    for lesson in study.lessons:
        keys = {page.key for page in lesson.pages}
        for key, other in list(study.progress.record.lessons.items()):
            same = key.endswith(f"/{lesson.name}") and keys & {other.page, *other.solved}
            if same and "/" in lesson.key and study.standing(lesson) == Standing():
                study.progress.change(partial(move, key, lesson.key))


def take_up_marks(app: ConfinedApp, situation: Situation) -> None:
    """Where a corrected key has changed the gradebook, the learner's pages follow."""
    study = app.study
    for lesson in (each for each in study.lessons if each.name in situation.marks):
        for index, page in enumerate(lesson.pages):
            own = study.standing(lesson).tried.get(page.key, [])
            tries = list(own)
            for k, marked in enumerate(situation.marks[lesson.name].get(page.key, [])[: len(own)]):
                if own[k].text.startswith(marked.text):  # a merged seat's has a note after it
                    tries[k] = Try(own[k].text, marked.right)
            if tries == own:
                continue
            study.progress.change_in(lesson.key, partial(_mark, lesson, page, tries))
            if study.tutor and study.tutor.lesson is lesson and study.tutor.index == index:
                study.open(lesson, index)
                app.drop_notice()
            app.announce(f"The lecturer has corrected “{page.title}”, and it was marked again.")


def _mark(lesson: Lesson, page: Page, tries: list[Try], standing: Standing) -> None:
    standing.tried[page.key] = tries
    if any(each.right for each in tries) or len(tries) >= (lesson.tries_for(page) or 0):
        standing.solved.setdefault(page.key, tries[-1].text)
    else:
        standing.solved.pop(page.key, None)
        standing.done, standing.page = False, standing.page or page.key


def _beginning(lesson: Lesson, index: int) -> object:
    """All that work on a page rests on, whatever its wording."""
    page = lesson.pages[index]
    rights = [option.correct for option in page.options]
    return lesson.source(index), page.setup, page.draw, page.task, page.goal, page.answer, rights
