"""The dialogs behind the lecturer's keys. Each ends in one of the lecturer's commands."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

from textual.binding import BindingType

from backprop_tui.course.lesson import Lesson
from backprop_tui.errors import InputError
from backprop_tui.text import count
from backprop_tui.tui.dialogs import Prompt, Reader, in_order
from backprop_tui.tui.host import Host
from backprop_tui.tui.picker import Choice, Picker
from backprop_tui.tui.terminal import TerminalApp
from backprop_tui.views.palette import Palette
from backprop_tui.workshop.lecturer.commands import obey
from backprop_tui.workshop.server.credentials import fold
from backprop_tui.workshop.server.room import Room


class Console(TerminalApp, inherit_bindings=False):
    """As much of the lecturer's view as its dialogs need."""

    def __init__(self, room: Room) -> None:
        super().__init__(Host(), None, braille=False)
        self.room = room
        self.selected = ""
        """A name and not a row, because rows move as learners get stuck."""

    def say(self, text: str, error: bool = False) -> None:
        raise NotImplementedError

    def attempt(self, work: Callable[[], object]) -> None:
        try:
            work()
        except InputError as error:
            self.say(str(error), error=True)

    def report(self, title: str, text: str, error: bool = False) -> None:
        """On the notice row, or in a box if that is too short."""
        if "\n" in text or len(text) > self.size.width - 2:
            self.open(Reader(title, [text], self.palette))
        else:
            self.say(text, error)

    def order(self, line: str, quiet: bool = False) -> None:
        async def carry_out() -> None:
            try:
                said = await obey(self.room, line)
            except InputError as error:
                self.report("Not done", str(error), error=True)
            else:
                self.report("Done", "" if quiet else said)

        self.run_worker(carry_out())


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


class _Order(Prompt):
    """The rest of a command. If it is refused, the text stays to be mended."""

    def __init__(self, app: Console, title: str, start: str, advice: str, value: str = "") -> None:
        super().__init__(title, str, value, advice)
        self._view, self._start = app, start

    async def action_confirm(self) -> None:  # type: ignore[override]
        try:
            said = await obey(self._view.room, f"{self._start} {self.line.value}")
        except InputError as error:
            self.say(str(error), error=True)
            return
        self.action_close()
        self._view.report(self.heading, said)


def tell(app: Console, title: str, text: str) -> None:
    app.open(Reader(title, [text], app.palette))


def confirm(app: Console, title: str, text: str, then: Callable[[], object]) -> None:
    app.open(_Confirm(title, text, app.palette, partial(app.attempt, then)))


def send(app: Console, name: str = "") -> None:
    """The pages come last, so that a lesson's name finds the lesson first."""
    catalog, to = app.room.catalog, f" to {name}" if name else ""

    def choice(kind: str, place: str, title: str) -> Choice:
        line = f"send {'scenario' if kind == 'scenario' else 'lesson'} {place}{to}"
        return Choice(f"{kind:9}{place}", title, partial(app.order, line))

    def pages(lesson: Lesson) -> list[Choice]:
        return [
            choice("page", f"{lesson.name} {k}", p.title) for k, p in enumerate(lesson.pages, 1)
        ]

    choices = [choice("test" if x.test else "lesson", x.name, x.title) for x in catalog.lessons]
    choices += [choice("scenario", name, each.title) for name, each in catalog.scenarios.items()]
    choices += [page for lesson in catalog.lessons for page in pages(lesson)]
    app.open(Picker(f"Send {name or 'everyone'} to", choices))


def message(app: Console, name: str = "") -> None:
    advice = "It stays until it is closed or you withdraw it, and waits for anyone who is away."
    start = f"tell {name}" if name else "say"
    app.open(_Order(app, f"A message to {name or 'everyone'}", start, advice))


def withdraw(app: Console) -> None:
    choices = [
        Choice(f"to {m.to or 'everyone'}", m.text, partial(app.order, f"withdraw {m.number}"))
        for m in reversed(app.room.register.messages)
    ]
    if not choices:
        raise InputError("No message stands.")
    every = Choice("all", count(len(choices), "message"), partial(app.order, "withdraw all"))
    app.open(Picker("Withdraw a message", [*choices, every]))


def ask(app: Console) -> None:
    advice = (
        "Which way is downhill? | left | *right     a vote; * marks any right answer\n"
        "What is the slope at 3? | *6               a typed number or word\n"
        "What was least clear?                      no answer is wrong"
    )
    app.open(_Order(app, "Ask the room", "ask", advice))


def challenge(app: Console) -> None:
    def steps(name: str) -> None:
        advice = "Learners choose the optimizer and its settings. For the rate alone, type: 20 rate"
        title = f"The lowest loss on {name}, in how many steps?"
        app.open(_Order(app, title, f"challenge {name}", advice, "20"))

    scenarios = app.room.catalog.scenarios.items()
    app.open(
        Picker("A challenge on", [Choice(n, s.title, partial(steps, n)) for n, s in scenarios])
    )


def end_test(app: Console) -> None:
    names = ", ".join(app.room.register.open_tests)
    text = (
        "Everyone leaves it. What they have typed is handed in where a try is left, and no later"
        " answer counts. Sending them to it opens it again."
    )
    confirm(app, f"End {names}?", text, partial(app.order, "end test"))


def class_list(app: Console) -> None:
    advice = "The path of a table, with a column of usernames, emails or names."
    app.open(_Order(app, "Load a class list", "class", advice))


def typed(app: Console) -> None:
    app.open(_Order(app, "A command", "", "Such as: send slopes 3 to ada. ? lists them all."))


def results(app: Console) -> None:
    text = (
        f"A row for each learner, with a total:\n{app.room.state.gradebook}\n\n"
        f"A row for each learner and question:\n{app.room.state.results}"
    )

    async def once_saved() -> None:
        await app.room.saver.save()
        tell(app, "Results", text)

    app.run_worker(once_saved())


def stop(app: Console) -> None:
    text = "Every seat is saved. Serve again, and learners come back to where they were."
    confirm(app, "Stop the workshop?", text, app.leave)


# The learner who is selected.


def code(app: Console) -> None:
    if learner := app.room.learner(app.selected):
        unclaimed = "The room's passcode claims this name."
        tell(app, learner.name, f"Seat code: {learner.code}" if learner.code else unclaimed)


def rename(app: Console) -> None:
    advice = "They stay connected, and keep their code and work."
    app.open(_Order(app, f"Rename {app.selected} to", f"rename {app.selected}", advice))


def merge(app: Console) -> None:
    name = app.selected

    def into(other: str) -> None:
        text = f"{other} gets the answers and work of both, and keeps its code. {name} is no more."
        if {fold(name), fold(other)} <= app.room.seats.keys():
            text += f" Both are connected: {name} is disconnected, and {other} carries on."
        confirm(
            app, f"Merge {name} into {other}?", text, partial(app.order, f"merge {name} {other}")
        )

    rows = [row for row in app.room.roster() if row.name != name]
    app.open(
        Picker(
            f"Merge {name} into", [Choice(r.name, r.status, partial(into, r.name)) for r in rows]
        )
    )


def release(app: Console) -> None:
    text = (
        "Its code stops working. Whoever next joins under this name with the room's passcode gets"
        " its work, and a new code."
    )
    confirm(app, f"Release {app.selected}?", text, partial(app.order, f"release {app.selected}"))


def remove(app: Console) -> None:
    text = (
        "They are disconnected, and leave the roster and the results. Their work is set aside"
        " in the state folder. Close the door to keep them from joining afresh."
    )
    confirm(app, f"Remove {app.selected}?", text, partial(app.order, f"remove {app.selected}"))
