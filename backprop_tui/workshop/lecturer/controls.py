"""What the lecturer's keys do to the room, and the dialogs in which they ask."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from textual.binding import BindingType

from backprop_tui.errors import InputError
from backprop_tui.text import count
from backprop_tui.tui.dialogs import Choice, Picker, Prompt, Reader, in_order
from backprop_tui.views.palette import Ink, Palette
from backprop_tui.workshop.messages import Destination

if TYPE_CHECKING:
    from backprop_tui.workshop.lecturer.app import LecturerApp


class _Confirm(Reader):
    """Only y agrees, so that a stray enter removes nobody."""

    BINDINGS: ClassVar[list[BindingType]] = in_order([("y", "agree"), ("n", "close")])
    KEYS = "y yes · n no"

    def __init__(self, title: str, text: str, palette: Palette, then: Callable[[], object]) -> None:
        super().__init__(title, [text], palette)
        self._then = then

    def action_agree(self) -> None:
        if self.is_active:
            self.action_close()
            self._then()


def tell(app: LecturerApp, title: str, text: str) -> None:
    app.open(Reader(title, [text], app.palette))


def _confirm(app: LecturerApp, title: str, text: str, then: Callable[[], object]) -> None:
    app.open(_Confirm(title, text, app.palette, partial(app.attempt, then)))


# The whole room.


def send(app: LecturerApp) -> None:
    choices = [
        Choice(
            f"{each.kind:9}{each.destination.name}",
            each.title,
            partial(_send, app, each.destination, each.destination.name),
        )
        for each in app.choices
    ]
    app.open(Picker("Send everyone to", choices))


def _send(app: LecturerApp, destination: Destination, name: str) -> None:
    sent = count(app.room.send_everyone(destination), "learner")
    app.say(f"Sent {sent} to {name}. Others go there when they join.")


async def playground(app: LecturerApp) -> None:
    try:
        experiment = await app.lend()
    except (InputError, OSError) as error:
        app.say(f"Your playground failed: {error}", Ink.BAD)
        return
    if experiment:
        text = f"{experiment.work.title}, at step {experiment.work.step:,}. Their work is kept."
        then = partial(_send, app, experiment, "your experiment")
        _confirm(app, "Send everyone to your experiment?", text, then)


def message(app: LecturerApp) -> None:
    def announce(text: str) -> None:
        if text:
            app.say(f"Told {count(app.room.announce(text), 'learner')}.")

    app.open(Prompt("A message to everyone", announce, advice="It stays until each closes it."))


def door(app: LecturerApp) -> None:
    app.room.set_door(is_open := not app.room.register.door_open)
    app.say("The door is open." if is_open else "Closed: only those with a seat can join.")


async def results(app: LecturerApp) -> None:
    await app.room.save()
    text = "Every learner's progress and answers are kept up to date in"
    tell(app, "Results", f"{text}\n\n{app.room.state.results}")


def stop(app: LecturerApp) -> None:
    text = "Every seat is saved. Serve again, and learners come back to where they were."
    _confirm(app, "Stop the workshop?", text, app.leave)


# The learner who is selected.


def find(app: LecturerApp) -> None:
    names = sorted(app.names, key=str.casefold)
    app.open(Picker("Find a learner", [Choice(n, "", partial(app.pick, n)) for n in names]))


def code(app: LecturerApp) -> None:
    if learner := app.room.learner(app.selected):
        released = "This name is released. The room's passcode claims it again."
        tell(app, learner.name, f"Seat code: {learner.code}" if learner.code else released)


def release(app: LecturerApp) -> None:
    text = (
        "Its code and key stop working. Whoever next joins under this name with the room's"
        " passcode gets its work, and a new code."
    )
    _ask_to(app, "Release", text, app.room.release)


def remove(app: LecturerApp) -> None:
    text = (
        "They are disconnected, and leave the roster and the results. Their work is set aside"
        " in the state folder. Close the door to keep them from joining afresh."
    )
    _ask_to(app, "Remove", text, app.room.remove)


def _ask_to(app: LecturerApp, verb: str, text: str, act: Callable[[str], Awaitable[None]]) -> None:
    name = app.selected

    async def carry_out() -> None:
        try:
            await act(name)
            app.say(f"{verb}d {name}.")
        except InputError as error:
            app.say(str(error), Ink.BAD)

    _confirm(app, f"{verb} {name}?", text, lambda: app.run_worker(carry_out()))
