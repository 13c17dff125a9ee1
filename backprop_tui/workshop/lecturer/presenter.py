"""The app in the lecturer's playground, which can show its screen to the room."""

import asyncio
import socket
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import msgpack
from msgspec.structs import replace
from textual import events
from textual.geometry import Size

from backprop_tui.course.study import Study
from backprop_tui.scenario.files import from_toml, to_toml
from backprop_tui.storage import digest, write_atomically
from backprop_tui.tui.action import Action
from backprop_tui.tui.editor import Editor
from backprop_tui.tui.form import Form
from backprop_tui.tui.host import Host
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.narration import draw_keys
from backprop_tui.views.palette import BOLD, Ink
from backprop_tui.views.screen import Trim
from backprop_tui.workshop.autosave import AutosavingApp
from backprop_tui.workshop.catalog import read_edition, study_in
from backprop_tui.workshop.messages import (
    LONGEST,
    Audience,
    Broadcast,
    FromLecturer,
    GoToExperiment,
    Picture,
    ToLecturer,
    pack,
    received,
)
from backprop_tui.workshop.pictures import picture_of, with_dialog
from backprop_tui.workshop.saved_work import Work, work_of

FOLDER = "lecturer"
_GREETING = "Press q to return to the room, and @ for the room to follow you or to stop following."
_PICTURE_SECONDS = 0.02
_DECODER = msgpack.Decoder(ToLecturer)


def handed_out(work: Work, state: Path) -> GoToExperiment:
    """Learners' work will depend on its data and weights, so they get copies that nobody moves."""
    if work.checkpoint and not (copy := state / "runs" / work.checkpoint).exists():
        saved = state / FOLDER / "runs" / work.checkpoint
        write_atomically(copy, work.arrays or saved.read_bytes())
    work, scenario = replace(work, page=None, arrays=b""), from_toml(work.scenario)
    if scenario.file:
        data = (source := Path(scenario.file)).read_bytes()
        if not (copy := state / f"data-{digest(data)[:12]}" / source.name).exists():
            write_atomically(copy, data)
        work = replace(work, scenario=to_toml(scenario.with_file(str(copy))))
    return GoToExperiment(work)


class PresenterApp(AutosavingApp):
    """While it is followed, it draws at a size that fits every learner's screen."""

    def __init__(self, study: Study, state: Path, line: socket.socket) -> None:
        super().__init__(study, Host(greeting=_GREETING), state / FOLDER)
        self._state, self._line = state, line
        self._live, self._picture_is_due = False, False
        self._audience = Audience()
        self._terminal: Size | None = None
        self._sent: Picture | None = None
        self._keys: Sequence[tuple[str, str]] = ()

    async def present(self, live: bool, run: Callable[[], Awaitable[object]]) -> int | None:
        async def connected() -> None:
            reader, self._server = await asyncio.open_unix_connection(sock=self._line)
            self.playground.message = _GREETING
            self._set_live(live)
            listener = asyncio.create_task(self._listen(reader))
            await run()
            listener.cancel()
            self._server.close()
            with suppress(ConnectionError):
                await self._server.wait_closed()

        return await self.run_and_save(connected)

    def _tell_server(self, message: FromLecturer) -> None:
        if len(packed := pack(message)) > LONGEST:
            self.tell("This experiment is too large for the room to take over.")
        elif not self._server.is_closing():
            self._server.write(packed)

    async def _listen(self, reader: asyncio.StreamReader) -> None:
        async for message in received(reader, _DECODER):
            if isinstance(message, Audience):
                self._audience = message
                self._fit()
            else:
                self._hand_out()
        self.exit()

    def _hand_out(self) -> None:
        try:
            self._tell_server(handed_out(work_of(self.playground), self._state))
        except OSError as error:
            self.tell(f"The room cannot take this over: {error.strerror}.")

    def _set_live(self, live: bool) -> None:
        if live != self._live:
            if not live:  # the picture that stays is of the step that can be taken over
                self.paint()
                self._send_picture()
                self._hand_out()
            self._live, self._sent = live, None
            self._tell_server(Broadcast(live))
            self._fit()

    def exit(self, *arguments: Any, **options: Any) -> None:
        self._set_live(False)
        super().exit(*arguments, **options)

    def _fitted(self, terminal: Size) -> Size:
        room = self._audience.size if self._live else None
        return Size(*map(min, terminal, room)) if room else terminal

    def _fit(self) -> None:
        if self._terminal and self.is_running:
            if self._fitted(self._terminal) != self.size:
                self.post_message(events.Resize(self._terminal, self._terminal))
            self.repaint()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Resize):
            self._terminal, size = event.size, self._fitted(event.size)
            event.size = event.virtual_size = event.container_size = size
        await super().on_event(event)

    def actions(self) -> list[Action]:
        about, label = ("End", "end") if self._live else ("Start", "follow me")
        toggle = Action(
            "@", "The workshop", f"{about} showing your screen to the room",
            lambda _: self._set_live(not self._live), label,
        )  # fmt: skip
        return [toggle, *super().actions()]

    def trim(self) -> Trim:
        self._keys = (trim := super().trim()).keys
        return trim

    def show(self, canvas: Canvas) -> None:
        whole = Canvas(*self._terminal or self.size, Ink.PANEL)
        whole.paste(canvas, 0, 0)
        words = [f"Live to {self._audience.followers}"] if self._live else []
        words += [f"hands up: {self._audience.hands}"] if self._audience.hands else []
        if words:  # on the row of keys, which the room does not see
            badge, y = f" {' · '.join(words)} ", canvas.height - 1
            whole.paste(draw_keys(self._keys, canvas.width - len(badge)), len(badge), y)
            whole.put(0, y, badge, Ink.PAPER + BOLD, Ink.ACTIVE)
        if whole.height > canvas.height + 1:
            whole.put(
                1, canvas.height + 1, "This is the size of the room's smallest screen.", Ink.DIM
            )
        super().show(whole)

    def _write(self, text: str) -> None:
        super()._write(text)
        if self._live and not self._picture_is_due and self.is_running:
            self._picture_is_due = True
            self.set_timer(_PICTURE_SECONDS, self._send_picture)

    def _send_picture(self) -> None:
        """Of dialogs, the room sees only the editor and the settings. Others may name files."""
        self._picture_is_due = False
        shown = with_dialog(self) if isinstance(self.screen, Editor | Form) else self.board.canvas
        (canvas := Canvas(*self.size)).paste(shown, 0, 0)
        canvas.paste(Canvas(canvas.width, 1), 0, canvas.height - 1)
        if self._live and (picture := picture_of(canvas)) != self._sent:
            self._tell_server(picture)
            self._sent = picture


def main(state: str, course: str, edition: str, line: str, live: str) -> int | None:
    latest = read_edition(Path(state)) if int(edition) else None
    study = study_in(Path(state, FOLDER), Path(course) if course else None, latest)
    app = PresenterApp(study, Path(state), socket.socket(fileno=int(line)))
    return asyncio.run(app.present(bool(int(live)), app.run_async))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
