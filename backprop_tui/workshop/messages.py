"""What a seat and the server say to each other, and how it is framed on their socket."""

from collections.abc import Iterator
from typing import Any, TypeAlias

from msgspec import DecodeError, Struct, msgpack

from backprop_tui.course.study import SAW_SOLUTION
from backprop_tui.views.palette import Depth
from backprop_tui.workshop.limits import MEGABYTE, Limits
from backprop_tui.workshop.saved_work import Work

LONGEST = 2 * MEGABYTE
HEADER = 4


class _Message(Struct, frozen=True, tag=True):
    """Tagged with its class's name."""


class Report(_Message, frozen=True, kw_only=True):
    """Where a learner is, and how it is going."""

    lesson: str = ""
    page: int = 0
    """From 1; 0 outside a lesson."""
    scenario: str = ""
    step: int = 0
    loss: float | None = None
    diverged: bool = False
    playing: bool = False
    seconds_without_progress: float | None = None
    """Toward a lesson's goal; None where there is none. The server counts on between reports."""
    wrong_tries: int = 0
    """At the present question or goal."""
    lessons_done: tuple[str, ...] = ()

    @property
    def place(self) -> str:
        if self.lesson and self.page:
            return f"{self.lesson} p.{self.page}"
        return self.lesson or self.scenario


class Answer(_Message, frozen=True):
    lesson: str
    question: str
    """The title of its page. The number would change when a page is inserted."""
    text: str
    correct: bool | None = None
    """None where no answer is wrong, as in a prediction."""

    @property
    def gave_up(self) -> bool:
        return self.text == SAW_SOLUTION


class Goodbye(_Message, frozen=True):
    """The app ended well. A link that closes without this has crashed."""


class GoToLesson(_Message, frozen=True):
    name: str


class GoToScenario(_Message, frozen=True):
    name: str


class GoToExperiment(_Message, frozen=True):
    work: Work
    folder: bytes = b""
    """The work_folder in which its checkpoint lies."""


class Notice(_Message, frozen=True):
    """A message from the lecturer: plain text, never markup."""

    text: str


class Pace(_Message, frozen=True):
    """How many frames a second this seat may paint while it plays. It can be less than one."""

    frames: float


class Quit(_Message, frozen=True):
    """Save, and then return from `run`."""


class Welcome(_Message, frozen=True, kw_only=True):
    """The first message. It bypasses the fork server, whose memory every later seat inherits."""

    name: str
    code: str
    first_visit: bool
    folder: bytes
    depth: Depth
    frames: float
    limits: Limits


Destination: TypeAlias = GoToLesson | GoToScenario | GoToExperiment
Command: TypeAlias = Destination | Notice | Pace | Quit
News: TypeAlias = Report | Answer | Goodbye


def pack(message: Command | News | Welcome) -> bytes:
    # MessagePack, because JSON has no infinity and no NaN, and a loss may be either.
    body = msgpack.encode(message)
    return len(body).to_bytes(HEADER) + body


def unpack(buffer: bytearray, kind: Any) -> Iterator[Any]:
    """Take each whole message of type `kind` off the front of `buffer`. Raises DecodeError."""
    while len(buffer) >= HEADER:
        end = HEADER + int.from_bytes(buffer[:HEADER])
        if end > LONGEST:
            raise DecodeError(f"A message of {end:,} bytes is too long.")
        if len(buffer) < end:
            return
        body = bytes(buffer[HEADER:end])
        del buffer[:end]
        yield msgpack.decode(body, type=kind)
