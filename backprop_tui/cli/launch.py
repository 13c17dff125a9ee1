"""Open the playground."""

import os
import shlex
import sys
import time
from typing import Any

from backprop_tui.cli.output import say
from backprop_tui.cli.source import playground_from, source_from
from backprop_tui.course.progress import is_first_visit
from backprop_tui.course.study import Study
from backprop_tui.errors import InputError
from backprop_tui.playground.state import Playground
from backprop_tui.storage import data_folder
from backprop_tui.tui.startup import hurrying
from backprop_tui.views.catalog import check_shown

WELCOME = "New here? Press n to walk through it, s to step downhill, or c for the course."
_COURSE = "Press c for the course, or m for other scenarios."


def need_terminal() -> None:
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty() and sys.stderr.isatty()):
        raise InputError(
            "the playground needs a terminal. Without one, `backprop-tui explain chain` prints "
            "the walk, and `backprop-tui run bowl` prints a descent."
        )


def _keep_unsaved(playground: Playground) -> None:
    """So that leaving need not ask, and a lost terminal loses nothing."""
    if not playground.worth_saving:
        return
    from backprop_tui.scenario.saving import save

    path = data_folder() / "unsaved" / f"{time.strftime('%Y-%m-%d-%H%M%S')}-{os.getpid()}.toml"
    try:
        save(playground.snapshot(), path)
        say(f"Your experiment is kept. To go on: backprop-tui {shlex.quote(str(path))}")
    except InputError as error:
        say(f"Your experiment could not be kept. {error}")


def run_app(study: Study, theme: str | None, braille: bool) -> None:
    from backprop_tui.tui.app import PlaygroundApp
    from backprop_tui.tui.host import Host

    app = PlaygroundApp(study, Host(alone=True), theme=theme, braille=braille)
    app.run()
    _keep_unsaved(study.own)
    sys.exit(app.return_code)


@hurrying()
def open_playground(theme: str | None, braille: bool, **options: Any) -> None:
    playground = playground_from(source_from(options, default="chain"), quiet=True)
    check_shown(playground)
    need_terminal()
    bare = not any(options.values())
    if is_first_visit(data_folder()):
        playground.message, playground.newcomer = f"{WELCOME}\n{playground.message}", bare
    elif bare:
        playground.message += f"\n{_COURSE}"
    run_app(Study(playground, data_folder(), runs_code=True), theme, braille)
