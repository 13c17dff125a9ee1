"""The dialog in which a prompt is typed. The panes follow each key."""

import json

from backprop_tui.errors import InputError
from backprop_tui.playground.text.in_view import cannot_write, prompt
from backprop_tui.tui.action import App
from backprop_tui.tui.dialogs import Prompt

_BREAK = "\\n"


class _LivePrompt(Prompt):
    KEYS = f"{_BREAK} is a line break · enter closes"
    MAKES_ROOM = True

    def on_input_changed(self) -> None:
        self._send()

    def _send(self) -> bool:
        """Spaces at its ends count."""
        try:
            self.accept(self.line.value)
        except InputError as error:
            self.say(str(error), error=True)
            return False
        self.say(self.advice)
        return True

    def action_confirm(self) -> None:
        if self._send():
            self.action_close()


def ask_prompt(app: App) -> None:
    playground = app.playground
    if why := cannot_write(playground):
        raise InputError(why)

    def accept(text: str) -> None:
        app.send("prompt " + json.dumps(text.replace(_BREAK, "\n"), ensure_ascii=False))

    if not playground.predicting:
        playground.position = None
        app.send("show guess")
    app.open(_LivePrompt("Type a prompt", accept, prompt(playground).replace("\n", _BREAK)))
