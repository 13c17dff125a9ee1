"""Every key, palette entry and command, in a test: none shows a solution or leads out of it."""

import pytest

from backprop_tui.errors import InputError
from backprop_tui.playground.commands import COMMANDS
from backprop_tui.text import number
from backprop_tui.tui.dialogs import Dialog
from backprop_tui.tui.editor import Editor
from backprop_tui.tui.picker import Picker
from backprop_tui.views.catalog import offered
from backprop_tui.workshop.messages import Situation
from backprop_tui.workshop.pictures import with_dialog
from tests.workshop.course import TEST, write_course
from tests.workshop.guests import until
from tests.workshop.test_guest_app import seated


async def everything_seen(app, index):
    """Tries what there is to try on one page."""
    lesson, seen = app.study.tutor.lesson, []

    async def do(work):
        await app.do_now(lambda: app.study.open(lesson, index))
        seen.append(await app.do_now(work))
        assert app.study.tutor.lesson is lesson
        picks = []
        if isinstance(dialog := app.screen, Dialog):
            if isinstance(dialog, Editor):
                dialog.page.insert("\ndx = x")
                await app.do_now(dialog.action_reveal)
                seen.append(dialog.page.text)
            seen.extend(str(each.content) for each in dialog.query("Static"))
            seen.append(str(with_dialog(app)))
            picks = dialog.choices if isinstance(dialog, Picker) else []
            await app.do_now(dialog.dismiss)
            await until(lambda: len(app.screen_stack) == 1)
        seen.append(app.clipboard)
        return picks

    await app.do_now(lambda: app.study.open(lesson, index))
    for action in app.actions():
        if action.about != "Quit" and not action.about.startswith("Pick option"):
            picks = await do(lambda action=action: app.do(action))
            for choice in picks if action.keys != ": / ctrl+p" and not index else ():
                await do(choice.pick)
    views = [
        view.name
        for pane in ("graph", "landscape", "trace")
        for view in offered(app.playground, pane)
    ]
    for name in COMMANDS:
        for rest in views if name == "show" else ("", "x", "best", "backward", "y = grad_x"):
            try:
                app.send(f"{name} {rest}")
                seen.append(await app.do_now(tuple))
            except InputError as error:
                seen.append(str(error))
    return "\n".join(seen)


@pytest.mark.parametrize("index", range(5))
async def test_no_key_or_command_shows_a_solution(tmp_path, index):
    (write_course(tmp_path / "course") / "2-quiz.toml").write_text(TEST)
    async with seated(tmp_path) as app:
        app.hear(Situation(open_tests=("quiz",)))
        await until(lambda: app.study.tutor)
        slope = app.study.tutor.truth
        seen = await everything_seen(app, index)
    assert app.study.lessons[1].pages[index].title in seen
    forbidden = ["SECRET", "0.4321", "2*(x - 3)", "2*x - 6", "5.1*x"]
    forbidden += [number(slope, digits) for digits in (3, 4, 5, 6)]
    assert [word for word in forbidden if word in seen] == []
