"""Which version of a page an answer was given to, so that a new key can mark it again."""

import pickle
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from backprop_tui.course.lesson import Page
from backprop_tui.course.opened_page import OpenedPage
from backprop_tui.course.tutor import Tutor
from backprop_tui.scenario.files import to_toml
from backprop_tui.scenario.format import Scenario
from backprop_tui.storage import digest
from backprop_tui.workshop.messages import Answer, Version

KEYED = ("answer", "options")
"""The tasks that are marked by a key."""


def key_digest(page: Page) -> str:
    key = page.answer, page.tolerance, [option.text for option in page.options if option.correct]
    return digest(repr(key).encode())[:8]


def _setting(page: Page, scenario: Scenario, table: bytes) -> str:
    options = sorted(option.text for option in page.options)
    setting = to_toml(scenario), page.text, page.setup, page.draw, page.such_that, options
    return digest(repr(setting).encode(), table)[:8]


def settings_of(page: Page, scenario: Scenario) -> list[str]:
    """The digest that is the same in every process and folder, then those that were once stored.

    msgspec leaves out a default only if it is the very object, so a scenario that has come to a
    seat as a pickle is written otherwise than one that was read. Raises OSError.
    """
    table = Path(scenario.file).read_bytes() if scenario.file else b""
    copied: Scenario = pickle.loads(pickle.dumps(scenario))
    unplaced = copied.with_file(Path(scenario.file).name) if scenario.file else copied
    return [_setting(page, each, table) for each in (unplaced, copied, scenario)]


def version_of(page: Page, scenario: Scenario) -> Version:
    """Raises OSError."""
    return Version(settings_of(page, scenario)[0], digest(page.ask.encode())[:8], key_digest(page))


def numbers_digest(opened: OpenedPage) -> str:
    return digest(repr(opened.numbers).encode())[:8]


def stamped(answer: Answer, opened: OpenedPage, version: Version) -> Answer:
    """As an answer to that version of the page, with these numbers."""
    version = replace(version, draw=(opened.seed, opened.attempt), numbers=numbers_digest(opened))
    return replace(answer, version=version, right_answer=opened.right_answer)


def answer_on(tutor: Tutor, text: str, right: bool | None) -> Answer:
    answer = Answer(tutor.lesson.name, tutor.page.key, text, right, tutor.ask)
    if tutor.page.task not in KEYED:
        return answer
    version = Version("", "", "")  # if the table has gone, it matches no page
    with suppress(OSError):
        version = version_of(tutor.page, tutor.written)
    return stamped(answer, tutor, version)
