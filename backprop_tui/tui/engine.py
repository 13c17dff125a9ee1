"""The keys of a page on which the learner writes their own engine."""

from backprop_tui.course.engine.source import make_starter, solution_of
from backprop_tui.course.engine.tutor import EngineTutor
from backprop_tui.tui.action import Action, App
from backprop_tui.tui.dialogs import Prompt, Reader

_GROUP = "Lessons"


def engine_actions(app: App) -> list[Action]:
    """They come before the page's usual keys."""
    tutor = app.study.tutor
    assert isinstance(tutor, EngineTutor)

    def choose_file(app: App) -> None:
        advice = "A new file gets the starter. One that exists is run as it is, and never changed."
        name = app.study.progress.record.engine or "my_autograd.py"
        app.open(
            Prompt("Your file", lambda text: app.study.use_engine(make_starter(text)), name, advice)
        )

    def hint(app: App) -> None:
        if not tutor.solved:
            tutor.hint()
        if tutor.solved:
            app.open(Reader("One solution", [solution_of(tutor.task.stage).rstrip()], app.palette))

    hints_left = not tutor.solved and tutor.hints_shown < len(tutor.hints)
    about = "A hint; after the last, the solution"
    actions = [Action("h", _GROUP, about, hint, "hint" if hints_left else "solution")]
    if tutor.allowed and tutor.task.path:
        actions.append(Action("e", _GROUP, "Choose another file", choose_file))
    elif tutor.allowed and not app.study.may_go_on():
        actions.insert(0, Action("e enter", _GROUP, "Make the starter file", choose_file, "begin"))
    elif tutor.allowed:
        actions.append(Action("e", _GROUP, "Make the starter file", choose_file, "file"))
    return actions
