"""Open the playground."""

import sys
from collections.abc import Mapping
from typing import Any

from backprop_tui.cli.source import playground_from
from backprop_tui.errors import InputError


def need_terminal() -> None:
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty() and sys.stderr.isatty()):
        raise InputError(
            "the playground needs a terminal. Without one, `backprop-tui explain chain` prints "
            "the walk, and `backprop-tui run bowl` prints a descent."
        )


def open_playground(source: Mapping[str, Any], theme: str | None, braille: bool) -> None:
    playground = playground_from(source, default="chain", quiet=True)
    need_terminal()
    from backprop_tui.tui.app import PlaygroundApp

    app = PlaygroundApp(playground, theme=theme, braille=braille)
    app.run()
    sys.exit(app.return_code)
