"""A list of settings. Each change takes effect at once, in the panes behind it."""

from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar, NamedTuple

from textual.binding import BindingType
from textual.widget import Widget

from backprop_tui.errors import InputError
from backprop_tui.tui.dialogs import Dialog, Prompt, in_order
from backprop_tui.tui.picker import MOVES, Rows


class Field(NamedTuple):
    label: str
    value: str
    command: str
    """What sets it, with {} for the value: `set model.activation={}`."""
    choices: Sequence[str]
    """What the left and right arrows step through, in order. Enter types any other."""
    about: str = ""
    opens: Callable[[], object] | None = None
    """What enter opens, for a value that one line cannot hold."""

    def neighbor(self, by: int) -> str:
        """The next choice. Words go round; numbers stop at the ends."""
        try:
            now, numbers = float(self.value), [(float(word), word) for word in self.choices]
        except ValueError:
            place = self.choices.index(self.value) if self.value in self.choices else -(by > 0)
            return self.choices[(place + by) % len(self.choices)]
        beyond = [word for number, word in numbers if (number - now) * by > 0]
        return beyond[0 if by > 0 else -1] if beyond else self.value


class Form(Dialog):
    DEFAULT_CSS = """
    Form { align: right bottom; }
    Form > Vertical { max-width: 42; margin-bottom: 2; }
    Form Rows { max-height: 35vh; }
    Form #advice { min-height: 2; }
    """
    BINDINGS: ClassVar[list[BindingType]] = in_order(
        [
            *MOVES,
            ("left", "adjust(-1)"),
            ("right", "adjust(1)"),
            ("q,o,e", "close"),
            ("E", "program"),
        ]
    )
    KEYS = "←→ change · enter types · q closes"
    MAKES_ROOM = True

    def __init__(
        self,
        title: str,
        fields: Callable[[], Sequence[Field]],
        send: Callable[[str], object],
        program: Callable[[], object] | None = None,
    ) -> None:
        """`program` opens the program that these settings write."""
        super().__init__(f"{title} · E program" if program else title)
        self.program = program
        self.fields, self.send, self.rows = fields, send, Rows()

    def body(self) -> Iterable[Widget]:
        yield self.rows

    @property
    def field(self) -> Field:
        fields = self.fields()
        return fields[min(self.rows.highlighted or 0, len(fields) - 1)]

    def on_mount(self) -> None:
        self.update()

    def on_screen_resume(self) -> None:
        self.update()

    def update(self) -> None:
        rows = [(f.label, f"‹ {f.value} ›" if f.choices else f.value) for f in self.fields()]
        self.rows.fill(rows, self.rows.highlighted or 0)
        self.say(self.field.about)

    def action_move(self, by: int) -> None:
        self.rows.move(by)
        self.say(self.field.about)

    def set(self, value: str) -> None:
        self.send(self.field.command.replace("{}", value))
        self.update()

    def action_adjust(self, by: int) -> None:
        try:
            if self.field.choices:
                self.set(self.field.neighbor(by))
        except InputError as error:
            self.say(str(error), error=True)

    def action_program(self) -> None:
        if self.program:
            self.action_close()
            self.program()

    def action_confirm(self) -> None:
        field = self.field
        if field.opens:
            field.opens()
            return
        advice = f"Such as: {', '.join(field.choices)}" if field.choices else field.about
        self.terminal.open(Prompt(field.label, self.set, field.value, advice))
