"""What the room remembers across restarts, and the folder in which it is kept."""

import fcntl
import hashlib
import re
from pathlib import Path
from typing import IO

from msgspec import Struct, field
from msgspec.structs import replace

from backprop_tui.errors import InputError
from backprop_tui.storage import read_versioned, set_aside
from backprop_tui.workshop.messages import Answer, Report
from backprop_tui.workshop.server.credentials import fold, new_passcode

FORMAT = 2
_MOST_QUESTIONS = 500
_LONGEST_TEXT = 2000


class Response(Struct, frozen=True):
    """One learner's tries at one question."""

    first: Answer
    last: Answer
    tries: int = 1

    def followed_by(self, answer: Answer) -> "Response":
        """The solution earns no mark by being copied, and costs none by being read afterwards."""
        copied = self.last.gave_up and answer.correct is not None
        reviewed = answer.gave_up and (self.last.correct is not False)
        return self if copied or reviewed else Response(self.first, answer, self.tries + 1)


class Learner(Struct, kw_only=True):
    name: str
    code: str = ""
    """Empty once the name is released."""
    report: Report = field(default_factory=Report)
    responses: list[Response] = []

    def record(self, answer: Answer) -> None:
        lesson, question, text = (
            part[:_LONGEST_TEXT] for part in (answer.lesson, answer.question, answer.text)
        )
        answer = Answer(lesson, question, text, answer.correct)
        for index, earlier in enumerate(self.responses):
            if (earlier.first.lesson, earlier.first.question) == (lesson, question):
                self.responses[index] = earlier.followed_by(answer)
                return
        if len(self.responses) < _MOST_QUESTIONS:
            self.responses.append(Response(answer, answer))


class Register(Struct, kw_only=True):
    format: int = FORMAT
    passcode: str = field(default_factory=new_passcode)
    """The generated one. A passcode of the lecturer's own is never stored."""
    door_open: bool = True
    learners: dict[str, Learner] = {}
    """By folded name."""


def _upgraded(register: Register) -> Register:
    """Format 1 put `p.3` before a title, so a page that had moved was two questions."""
    if register.format > 1:
        return register
    for learner in register.learners.values():
        joined: dict[tuple[str, str], Response] = {}
        for each in learner.responses:
            title = re.sub(r"^p\.\d+ ", "", each.first.question)
            first, last = (replace(answer, question=title) for answer in (each.first, each.last))
            earlier = joined.get((first.lesson, title), Response(first, last, 0))
            joined[first.lesson, title] = Response(earlier.first, last, earlier.tries + each.tries)
        learner.responses = list(joined.values())
    return replace(register, format=FORMAT)


class StateFolder:
    """One server's folder, held from construction until `close`."""

    def __init__(self, path: Path) -> None:
        self.path = path = path.resolve()
        self.register = path / "room.json"
        self.results = path / "results.csv"
        self.codes = path / "codes.csv"
        self.host_key = path / "host_key"
        self.log = path / "forkserver.log"
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        (path / "seats").mkdir(mode=0o700, exist_ok=True)
        self._lock: IO[bytes] = (path / "lock").open("ab")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise InputError(
                f"{path}: another workshop is using this folder."
                " Stop it, or choose another folder with --state."
            ) from None

    def close(self) -> None:
        self._lock.close()

    def seat(self, name: str) -> Path:
        """A learner's own folder. No part of the name is in its path."""
        return self.path / "seats" / hashlib.sha256(fold(name).encode()).hexdigest()[:20]

    def load(self) -> tuple[Register, str]:
        """The stored register, and a warning if it had to be started afresh."""
        register, kept = read_versioned(self.register, Register, FORMAT)
        if not kept:
            return _upgraded(register or Register()), ""
        if self.results.exists():
            set_aside(self.results, "before-damage")
        return Register(), (
            f"The room's register was damaged, and is kept as {kept.name}."
            " Learners get their work back by joining again under the same name."
        )
