"""A learner's progress, saved as it happens.

Each change is applied, under a lock, to the file as it is then, and the file is replaced in one
step. So neither a kill nor a second open copy loses what was saved.
"""

from collections.abc import Callable
from contextlib import suppress
from os import urandom
from pathlib import Path
from typing import Annotated, TypeAlias

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from backprop_tui.storage import read_versioned, write_atomically

FORMAT = 1
SHAKIEST = 6


class Try(Struct, frozen=True):
    text: str
    right: bool


class Round(Struct, frozen=True):
    """Of a review."""

    questions: list[tuple[str, str]]
    """For each, the key of its lesson and the title of its page."""
    at: Annotated[int, Meta(ge=0)] = 0
    answered: bool = False
    """Whether the present question is."""
    clean: int = 0
    """How many were right at the first try."""

    def __post_init__(self) -> None:
        if self.at >= len(self.questions):
            raise ValueError("the round has no such question")

    @property
    def is_last(self) -> bool:
        return self.at + 1 == len(self.questions)


class Standing(Struct):
    """In one lesson."""

    page: str = ""
    """The title of the page that was open last."""
    done: bool = False
    solved: dict[str, str] = {}
    """For the title of each page whose task is done, the learner's answer."""
    again: list[str] = []
    """The titles of those among them that are open to be done again."""
    takes: dict[str, int] = {}
    """How often each page has been given new numbers."""
    slips: dict[str, Annotated[int, Meta(ge=0, le=SHAKIEST)]] = {}
    """How much each page has gone wrong, for the review."""
    rounds: dict[str, Round] = {}
    drafts: dict[str, str] = {}
    """Lines and own words that are not finished."""
    edges: dict[str, tuple[int, int]] = {}
    """Of a page in predict mode that is not finished: the edges that are done, and the slips."""
    tried: dict[str, list[Try]] = {}
    """In a test, the answers to each page."""

    def solve(self, title: str, given: str, clean: bool) -> None:
        """A review's page is done with its last question."""
        self.drafts.pop(title, None)
        self.edges.pop(title, None)
        if (now := self.rounds.get(title)) and not now.answered:
            self.rounds[title] = replace(now, answered=True, clean=now.clean + clean)
        if not now or now.is_last:
            self.solved[title] = given or self.solved.get(title, "")
            self.again = [other for other in self.again if other != title]

    def go_on(self, title: str) -> None:
        """To a review's next question."""
        if (now := self.rounds.get(title)) and not now.is_last:
            self.rounds[title] = replace(now, at=now.at + 1, answered=False)

    def reopen(self, title: str, drawn: bool) -> None:
        """A page is begun afresh. If it is done and `drawn`, with new numbers."""
        self.drafts.pop(title, None)
        self.edges.pop(title, None)
        if title in self.solved and title not in self.again:
            self.again.append(title)
            self.rounds.pop(title, None)
            if drawn:
                self.takes[title] = self.takes.get(title, 0) + 1


class Record(Struct):
    format: int
    current: str = ""
    """The lesson that was open last."""
    lessons: dict[str, Standing] = {}
    shaky: dict[str, Annotated[int, Meta(ge=0, le=SHAKIEST)]] = {}
    """For each rule, how many more times it must be got right to make up for the mistakes."""
    practiced: int = 0
    level: int = 1
    seed: int = 0
    """Of the numbers that are drawn for this learner. It is 0 until the first are."""
    engine: str = ""
    """The path of the learner's own autograd engine."""

    def standing(self, key: str) -> Standing:
        return self.lessons.setdefault(key, Standing())


Change: TypeAlias = Callable[[Record], object]


def _scored(owed: dict[str, int], name: str, right: bool) -> None:
    """A slip is made up for by getting it right twice."""
    owed[name] = min(SHAKIEST, max(0, owed.get(name, 0) + (-1 if right else 2)))


class Progress:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "progress.json"
        self.trouble = ""
        """What the learner should be told about the file. Whoever tells them clears it."""
        self.record = Record(FORMAT)
        self._unsaved: list[Change] = []
        self._warned = False
        try:
            self.record = self._read()
        except OSError as error:
            self._warn(error)

    def _read(self) -> Record:
        record, kept = read_versioned(self.path, Record, FORMAT)
        if kept:
            self.trouble = f"Your progress file was damaged. It is kept as {kept}."
            return self.record
        return record or Record(FORMAT)

    def _warn(self, error: OSError) -> None:
        if not self._warned:
            reason = error.strerror or "another copy is holding it"
            self.trouble = f"New progress cannot be saved in {self.path}: {reason}."
        self._warned = True

    def seed(self) -> int:
        """The learner's own, which is drawn when it is first needed."""
        fresh = int.from_bytes(urandom(4)) + 1

        def keep(record: Record) -> None:
            record.seed = record.seed or fresh

        if not self.record.seed:
            self.change(keep)
        return self.record.seed

    def score_rule(self, rule: str, right: bool) -> None:
        if not right or self.record.shaky.get(rule):
            self.change(lambda record: _scored(record.shaky, rule, right))

    def score_page(self, key: str, title: str, right: bool) -> None:
        if not right or self.record.standing(key).slips.get(title):
            self.change_in(key, lambda standing: _scored(standing.slips, title, right))

    def change_in(self, key: str, change: Callable[[Standing], object]) -> None:
        """In one lesson."""
        self.change(lambda record: change(record.standing(key)))

    def change(self, change: Change) -> None:
        """A change that cannot be saved holds in memory, and is tried again with the next."""
        from filelock import FileLock

        self._unsaved.append(change)
        before = msgspec.json.encode(self.record)
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path.with_suffix(".lock"), timeout=2):
                record = self._read()
                for pending in [change] if record is self.record else self._unsaved:
                    pending(record)
                write_atomically(self.path, msgspec.json.format(msgspec.json.encode(record)))
            self.record, self._unsaved, self._warned = record, [], False
        except OSError as error:
            self.record = msgspec.json.decode(before, type=Record)
            change(self.record)
            self._warn(error)


def is_first_visit(folder: Path) -> bool:
    """True once. If the folder cannot be written, every time."""
    mark = folder / "welcomed"
    with suppress(OSError):
        if mark.exists():
            return False
        folder.mkdir(parents=True, exist_ok=True)
        mark.touch()
    return True
