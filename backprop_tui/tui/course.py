"""The keys of lessons, predict mode and practice. They come before the playground's own."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from backprop_tui.errors import InputError
from backprop_tui.playground.locks import LOCKS
from backprop_tui.scenario.overrides import read_number
from backprop_tui.text import printable
from backprop_tui.tui import later
from backprop_tui.tui.action import UNLISTED, Action, App

if TYPE_CHECKING:
    from backprop_tui.course.predict import Predictor
    from backprop_tui.course.tutor import Tutor

_LESSON, _PREDICT = "Lessons", "Predict mode"
_NUMERIC = "0123456789-.("
_CALL = re.compile(r"\b(?:log|exp|sqrt|tanh|sigmoid)(?=\()")
"""Where a task or its hints name one of these, its first letter begins the answer too."""
_INITIALS = frozenset("acelmprst")
"""Of the functions and constants that an answer may begin with."""


def _finish(app: App) -> None:
    """A test with a question still open goes back to it."""
    study = app.study
    assert study.tutor
    lesson = study.tutor.lesson
    if lesson.test and (left := study.unsolved(lesson)):
        study.open(lesson, left[0])
        pages = ", ".join(str(index + 1) for index in left)
        app.tell(f"The test is not finished. Still open: page{'s' * (len(left) > 1)} {pages}.")
    else:
        later.course_menus.course_map(app)


def _turn(app: App, by: int) -> None:
    if app.study.turn(by):
        _finish(app)


def _go_on(app: App) -> None:
    if app.study.go_on():
        _finish(app)


def _refuse(app: App) -> None:
    helps = "" if app.study.tutor and app.study.tutor.lesson.test else "h helps, "
    raise InputError(f"the task is not done yet. {helps}A starts the page again, and N skips it.")


def _refuse_rules(app: App) -> None:
    raise InputError("the sheet of rules is closed in this test.")


def _explain(app: App, begun: str = "") -> None:
    study, tutor = app.study, app.study.tutor
    assert tutor
    words = f"{tutor.draft or tutor.given} {begun}".strip()
    app.open(later.dialogs.WordsPrompt(study.explain, words, partial(study.keep_draft, tutor)))


def _ask_number(
    app: App, title: str, accept: Callable[[float], object], begun: str, advice: str
) -> None:
    prompt = later.dialogs.AnswerPrompt
    app.open(prompt(title, lambda text: accept(read_number(text)), begun, advice))


def _answer_page(app: App, begun: str = "") -> None:
    advice = "A number, or arithmetic such as (2*0.3 - 1)/4^2."
    _ask_number(app, "Your answer", app.study.answer, begun, advice)


def _answer_prediction(app: App, begun: str = "") -> None:
    predictor = app.study.predictor
    assert predictor
    question = predictor.question
    if question.labels:
        predictor.reply = f"Pick one of these, with 1 to {len(question.labels)}."
    else:
        _ask_number(app, question.asked, predictor.answer, begun, question.known)


def _write(app: App, begun: str = "") -> None:
    tutor = app.study.tutor
    assert tutor
    editor = later.exam.ExamEditor if tutor.lesson.test else later.writing.LinesEditor
    app.open(editor(app, tutor, begun))


def _is_typing(app: App) -> bool:
    tutor = app.study.tutor
    return bool(tutor and tutor.typing and not tutor.solved and not app.study.predictor)


def _is_spare(app: App, key: str | None) -> bool:
    """Whether `key` does nothing here. Outside a test, a locked one says why it is locked."""
    action = next((each for each in app.actions() if key in each.keys.split()), None)
    locked = (name for lock in app.playground.locked for name in LOCKS[lock])
    return not action or (app.playground.examined and action.command in locked)


def begins_answer(app: App, text: str, key: str | None) -> bool:
    """Whether `text` is taken as the start of an answer. A paste has no `key`.

    Were a first character dropped, `−6` would be marked as 6.
    """
    tutor, predictor = app.study.tutor, app.study.predictor
    unanswered = tutor and tutor.page.task == "answer" and not tutor.solved
    asked = predictor.open if predictor else unanswered
    begun = printable(" ".join(text.split()))
    if _is_typing(app):
        if begun:
            _explain(app, begun)
        return True
    if tutor and tutor.writing and not (tutor.solved or predictor) and begun:
        initial = tutor.lesson.test and any(name[0] == key for name in tutor.writing.wanted)
        if initial or key is None:
            _write(app, text)
            return True
    if not (begun and asked and _is_spare(app, key)):
        return False
    (_answer_prediction if predictor else _answer_page)(app, begun)
    return True


def without_letters(app: App, actions: list[Action]) -> list[Action]:
    """While letters begin an answer, the actions keep only their other keys."""
    tutor = app.study.tutor
    if tutor and tutor.lesson.test and tutor.page.task == "answer" and not tutor.solved:
        # Or `asin(x)` would be marked as `sin(x)`. What the page may unlock keeps its key.
        lockable = {name for names in LOCKS.values() for name in names}
        return [
            replace(x, keys="", label="")
            if x.keys in _INITIALS and x.group != UNLISTED and x.command not in lockable
            else x
            for x in actions
        ]
    if not _is_typing(app):
        return actions

    def reduced(action: Action) -> Action:
        keys = [key for key in action.keys.split() if len(key) > 1 and key != "space"]
        kept = action.group in (_LESSON, "General") and keys
        return replace(action, keys=" ".join(keys), label=action.label if kept else "")

    return [reduced(action) for action in actions]


def _lesson_actions(app: App, tutor: Tutor) -> list[Action]:
    study, task = app.study, tutor.page.task
    last = tutor.index + 1 == len(tutor.lesson.pages) and tutor.is_last
    redrawn = tutor.page.draw and task and not tutor.lesson.test
    again = "new round" * tutor.is_last if tutor.reviewing else "new numbers" * bool(redrawn)

    anew = "" if tutor.lesson.test else "; once it is done, with any numbers drawn anew"

    def shortcuts(app: App) -> None:
        tutor.typing = False

    def hint(app: App) -> None:
        tutor.hint()
        if tutor.writing and tutor.solved:
            _write(app)

    closed = tutor.lesson.test and tutor.solved
    actions = [
        Action(str(k + 1), _LESSON, f"Pick option {k + 1}", lambda app, k=k: study.choose(k),  # type: ignore[misc]
               "pick" * (k == 0 and not closed), shown=f"1-{len(tutor.options)}")
        for k in range(len(tutor.options))
    ]  # fmt: skip
    if task == "answer" and not tutor.solved:
        # A number can simply be typed, except by a key that the page has another use for.
        said = " ".join([tutor.text, tutor.ask, *tutor.hints])
        calls = {name[0] for name in _CALL.findall(" ".join([tutor.ask, *tutor.hints]))}
        actions += [
            Action(key, UNLISTED, "Begin your answer", partial(_answer_page, begun=key))
            for key in (*_NUMERIC, *sorted(calls))
            if f"`{key}`" not in said
        ]
    if task in ("answer", "model") and not tutor.solved:
        about = "Type your answer"
        begin, key = _explain if tutor.model else _answer_page, "type" * _is_typing(app)
        actions.append(
            Action("enter", _LESSON, about, begin, "your answer" if key else "answer", shown=key)
        )
        if _is_typing(app):
            about = "Use the usual keys. Until then, a letter begins your answer"
            actions.append(Action("escape", _LESSON, about, shortcuts, "use keys", shown="esc"))
    elif tutor.writing and not tutor.solved:
        actions.append(Action("enter", _LESSON, "Write your lines", _write, "write"))
    elif study.may_go_on():
        label = "finish" if last else "next"
        actions.append(Action("enter", _LESSON, "Next page", _go_on, label))
    else:
        actions.append(Action("enter", _LESSON, "Next page, once the task is done", _refuse))
    if tutor.writing:
        actions.append(Action("e", _LESSON, "Open your lines", _write, "lines" * tutor.solved))
    if not tutor.lesson.rules:
        actions.append(Action("k", UNLISTED, "This test has no sheet of rules", _refuse_rules))
    if not tutor.solved and tutor.lesson.test:
        actions.append(Action("h", UNLISTED, "A test has no hints", hint))
    elif not tutor.solved:
        label = "solution" if tutor.hints_shown >= len(tutor.hints) else "hint"
        about = "A hint; after the last, the solution"
        actions.append(Action("h", _LESSON, about, hint, label))
        actions.append(Action("", _LESSON, "Show the solution", lambda app: tutor.solve()))
    elif tutor.model:
        actions.append(Action("", _LESSON, "Rewrite your answer", _explain))
    return [
        *actions,
        Action("N pagedown", _LESSON, "Skip to the next page", lambda app: _turn(app, 1),
               "skip" * (not tutor.solved)),
        Action("backspace pageup", _LESSON, "Previous page", lambda app: _turn(app, -1),
               "back" * (tutor.solved and tutor.index > 0), shown="bksp"),
        Action("A", _LESSON, f"Start this page again{anew}",
               lambda app: study.redo(tutor.lesson, tutor.index),
               again * tutor.solved),
    ]  # fmt: skip


def _predict_actions(app: App, predictor: Predictor) -> list[Action]:
    if not predictor.open:
        return [Action("enter n", _PREDICT, "Go on", lambda app: predictor.go_on(), "go on")]
    choices, label = predictor.question.choices, "" if predictor.question.labels else "type"
    return [
        *(Action(str(k), _PREDICT, f"Pick answer {k}", lambda app, x=x: predictor.answer(x),  # type: ignore[misc]
                 "pick" * (k == 1), shown=f"1-{len(choices)}")
          for k, x in enumerate(choices, 1)),
        *(Action(key, UNLISTED, "Begin your answer", partial(_answer_prediction, begun=key))
          for key in _NUMERIC),  # but for the keys above: or the 1 of -10 would pick an answer
        Action("enter", _PREDICT, "Type your answer", _answer_prediction, label),
        Action("h", _PREDICT, "A hint", lambda app: predictor.hint(), "hint"),
        Action("n", _PREDICT, "Show the answer", lambda app: predictor.reveal(), "show"),
    ]  # fmt: skip


def course_actions(app: App) -> list[Action]:
    study, actions = app.study, []
    if study.predictor:
        actions += _predict_actions(app, study.predictor)
    elif study.practicing:
        actions.append(
            Action("enter", _PREDICT, "Next exercise", lambda app: study.practice(), "next")
        )
    if study.practicing or (study.predictor and not (study.tutor and study.tutor.predictor)):
        actions.append(Action("G", _PREDICT, "Leave", lambda app: study.predict(), "leave"))
    if study.tutor and study.tutor.page.engine:
        actions += later.engine.engine_actions(app)
    return actions + (_lesson_actions(app, study.tutor) if study.tutor else [])


EVERYWHERE = (
    Action("c", "The course", "Map of the course",
           lambda app: later.course_menus.course_map(app), "course"),
    Action("k", "The course", "The five rules, and a glossary",
           lambda app: later.course_menus.rules(app), "rules"),
    Action("G", "The course", "Predict mode: work out each backward edge yourself",
           lambda app: app.study.predict()),
    Action("", "The course", "Predict mode, unaided: work out each whole gradient yourself",
           lambda app: app.study.predict(whole=True)),
    Action("", "The course", "Practice on random graphs", lambda app: app.study.practice()),
)  # fmt: skip
