"""What the server says to a seat or the lecturer's playground, and hears back, and its framing."""

from asyncio import StreamReader
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from typing import Any, TypeAlias

from msgspec import DecodeError, Struct, msgpack

from backprop_tui.course.progress import Try
from backprop_tui.course.study import SAW_SOLUTION
from backprop_tui.views.palette import Depth
from backprop_tui.workshop.limits import MEGABYTE, Limits
from backprop_tui.workshop.saved_work import Work

LONGEST = 2 * MEGABYTE
HEADER = 4
LONGEST_VOTE, LONGEST_ANSWER = 60, 2000


class _Message(Struct, frozen=True, tag=True):
    """Tagged with its class's name."""


# From a seat.


class Report(_Message, frozen=True, kw_only=True):
    """Where a learner is, and how it is going."""

    lesson: str = ""
    page: int = 0
    """From 1; 0 outside a lesson."""
    question: str = ""
    """The page's title."""
    scenario: str = ""
    step: int = 0
    loss: float | None = None
    diverged: bool = False
    playing: bool = False
    working: bool = False
    """At long work in the background, which shares the host as play does."""
    seconds_without_progress: float | None = None
    """Toward a lesson's goal; None where there is none. The server counts on between reports."""
    wrong_tries: int = 0
    """At the present question or goal."""
    lessons_done: tuple[str, ...] = ()
    hand: bool = False
    following: bool = False
    size: tuple[int, int] = (0, 0)

    @property
    def place(self) -> str:
        if self.lesson and self.page:
            return f"{self.lesson} p.{self.page}"
        return self.lesson or self.scenario


class Version(Struct, frozen=True, array_like=True):
    """Of the page that an answer was given to. The first three are digests."""

    setting: str
    """All of the question but its `ask`."""
    ask: str
    key: str
    """The one that it was last marked by."""
    draw: tuple[str, int] | None = None
    """The seed and the attempt of its numbers. None in an answer from before these were kept."""
    numbers: str = ""
    """A digest of them, where it was kept."""


class Answer(_Message, frozen=True, omit_defaults=True):
    lesson: str
    question: str
    """The title of its page. The number would change when a page is inserted."""
    text: str
    correct: bool | None = None
    """None where no answer is wrong, as in a prediction."""
    asked: str = ""
    """The question as this learner saw it, with their own numbers."""
    at: float = 0
    """When the server heard it, in seconds since 1970. Zero if that was not recorded."""
    version: Version | None = None
    """On a page with an `answer` or `options`."""
    right_answer: str = ""
    """On such a page: for this learner's numbers, by the key that it was last marked by."""

    @property
    def place(self) -> tuple[str, str]:
        return self.lesson, self.question

    @property
    def gave_up(self) -> bool:
        return self.text == SAW_SOLUTION


class Drafts(_Message, frozen=True):
    """All that a learner has typed in an open test, and not handed in."""

    test: str
    answers: tuple[Answer, ...]


class HintTaken(_Message, frozen=True):
    lesson: str
    question: str
    number: int
    """From 1. Reading the same hint again does not count."""


class NoticeClosed(_Message, frozen=True):
    number: int


class Vote(_Message, frozen=True):
    poll: int
    round: int
    text: str


class Score(_Message, frozen=True):
    challenge: int
    loss: float
    settings: str


class TakeOver(_Message, frozen=True):
    """Asks for the lecturer's experiment as it stands."""


class Picture(_Message, frozen=True):
    """A screen: a watched learner's, or the lecturer's. `pictures.py` makes and reads it."""

    width: int
    height: int
    cells: bytes
    glyphs: dict[int, str] = {}


class Goodbye(_Message, frozen=True):
    """The app ended well. A link that closes without this has crashed."""


# To a seat.


class GoToLesson(_Message, frozen=True):
    name: str
    page: str = ""
    """Its title. Without it, each learner goes where they left off."""


class GoToScenario(_Message, frozen=True):
    name: str


class GoToExperiment(_Message, frozen=True):
    work: Work
    """Its weights, if they are many, are in the state folder's `runs/`."""


class Notice(Struct, frozen=True):
    """A message from the lecturer: plain text, never markup."""

    number: int
    text: str
    private: bool = False


class Tally(Struct, frozen=True):
    """How many gave one answer, in each round so far."""

    text: str
    counts: tuple[int, ...]
    correct: bool | None = None


class PollCard(Struct, frozen=True, kw_only=True):
    """A question asked on the spot. It holds nothing that has not been revealed."""

    number: int
    round: int
    question: str
    options: tuple[str, ...] = ()
    own: str = ""
    voting: bool = True
    tallies: tuple[Tally, ...] = ()


class ChallengeCard(Struct, frozen=True, kw_only=True):
    number: int
    scenario: str
    steps: int
    rate_only: bool
    own: float | None = None
    rank: int = 0
    entrants: int = 0
    best: float | None = None


class Situation(_Message, frozen=True, kw_only=True):
    """All that holds for one seat now. It is sent whole, so a late arrival misses nothing."""

    notices: tuple[Notice, ...] = ()
    paused: bool = False
    watched: bool = False
    broadcast: int = 0
    """The number of the lecturer's present broadcast, or 0."""
    poll: PollCard | None = None
    challenge: ChallengeCard | None = None
    open_tests: tuple[str, ...] = ()
    marks: dict[str, dict[str, list[Try]]] = {}
    """The learner's tries in those tests, by page, as the gradebook has them."""
    edition: int = 0
    """How often the course has been reloaded."""


class LowerHand(_Message, frozen=True):
    """The lecturer has seen to it."""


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
    situation: Situation


# Between the server and the lecturer's playground.


class Broadcast(_Message, frozen=True):
    on: bool


class Audience(_Message, frozen=True):
    followers: int = 0
    hands: int = 0
    size: tuple[int, int] | None = None
    """What fits every screen in the room."""


Destination: TypeAlias = GoToLesson | GoToScenario | GoToExperiment
Command: TypeAlias = Destination | Situation | Picture | LowerHand | Pace | Quit
Recorded: TypeAlias = Answer | Drafts | HintTaken | NoticeClosed | Vote | Score
News: TypeAlias = Report | Recorded | TakeOver | Picture
FromLecturer: TypeAlias = Broadcast | Picture | GoToExperiment
ToLecturer: TypeAlias = Audience | TakeOver


def pack(message: _Message) -> bytes:
    # MessagePack, because JSON has no infinity and no NaN, and a loss may be either.
    body = msgpack.encode(message)
    return len(body).to_bytes(HEADER) + body


def unpack(buffer: bytearray, decoder: msgpack.Decoder[Any]) -> Iterator[Any]:
    """Take each whole message off the front of `buffer`. Raises DecodeError."""
    while len(buffer) >= HEADER:
        end = HEADER + int.from_bytes(buffer[:HEADER])
        if end > LONGEST:
            raise DecodeError(f"A message of {end:,} bytes is too long.")
        if len(buffer) < end:
            return
        body = bytes(buffer[HEADER:end])
        del buffer[:end]
        yield decoder.decode(body)


async def received(reader: StreamReader, decoder: msgpack.Decoder[Any]) -> AsyncIterator[Any]:
    """Each message, until the other end has closed or gone. Raises DecodeError."""
    buffer = bytearray()
    with suppress(ConnectionError):
        while data := await reader.read(1 << 16):
            buffer += data
            for message in unpack(buffer, decoder):
                yield message
