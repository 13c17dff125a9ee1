"""Which version of a page an answer was given to, so that a new key can mark it again."""

from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from backprop_tui.course.lesson import Page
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


def version_of(page: Page, scenario: Scenario) -> Version:
    """Raises OSError."""
    table = Path(scenario.file).read_bytes() if scenario.file else b""
    options = sorted(option.text for option in page.options)
    setting = to_toml(scenario), page.text, page.setup, page.draw, page.such_that, options
    return Version(
        setting=digest(repr(setting).encode(), table)[:8],
        ask=digest(page.ask.encode())[:8],
        key=key_digest(page),
    )


def answer_on(tutor: Tutor, text: str, right: bool | None) -> Answer:
    version = None
    if tutor.page.task in KEYED:
        draw = (tutor.seed, tutor.attempt)
        version = Version("", "", "", draw)  # if the table has gone, it matches no page
        with suppress(OSError):
            version = replace(version_of(tutor.page, tutor.written), draw=draw)
    return Answer(tutor.lesson.name, tutor.page.key, text, right, tutor.ask, version=version)
