"""A playground that keeps to its seat: to its share of the host, and away from the host's files."""

import asyncio
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from textual import events
from textual.screen import Screen

from backprop_tui.course.progress import Progress
from backprop_tui.errors import InputError
from backprop_tui.scenario.library import FOLDER
from backprop_tui.tui.editor import Editor, Review
from backprop_tui.tui.host import Host
from backprop_tui.tui.player import FRAMES_A_SECOND, animate
from backprop_tui.workshop.autosave import AutosavingApp
from backprop_tui.workshop.catalog import study_in
from backprop_tui.workshop.saved_work import WorkFolder
from backprop_tui.workshop.seat.link import Seat
from backprop_tui.workshop.seat.quotas import (
    Share,
    check_length,
    perform_within_limits,
    within_limits,
)
from backprop_tui.workshop.seat.warm_app import SeatDriver

T = TypeVar("T")

_MOST_MESSAGES = 20
_PROGRESS_SECONDS = 0.3
_FREE_SECONDS = 0.05
"""Background work that takes longer goes on at the pace of play."""


class ConfinedApp(AutosavingApp):
    def __init__(self, seat: Seat) -> None:
        super().__init__(study_in(seat.folder, seat.course), Host(files=False), seat.folder)
        self.seat = seat
        self.woken = asyncio.Event()
        """Set whenever play may have to start, stop or change its pace."""
        self.working = self._insisting = False
        self._progress_at = 0.0

    def move_in(self, seat: Seat) -> None:
        self.seat, self.work_folder = seat, WorkFolder(seat.folder)
        self.study.folder, self.study.progress = seat.folder, Progress(seat.folder)
        self.host.frames, self._progress_at = seat.link.frames, time.monotonic()

    async def play(self) -> None:
        def pace() -> float:
            return min(self.host.frames, FRAMES_A_SECOND)

        share = Share(
            lambda: self.playground.playing or self.working, lambda: self.host.frames, self.woken
        )
        began = time.process_time()

        async def rest(seconds: float) -> None:
            long = time.process_time() > began + _FREE_SECONDS and self.playground.background.busy
            self._set_working(long and not self.playground.playing)
            await share.rest(seconds)

        await animate(self, pace, rest)
        self._set_working(False)

    def _set_working(self, working: bool) -> None:
        if working != self.working:
            self.working = working
            self.repaint()

    def announce(self, text: str) -> None:
        text = self._pathless(text)
        self.messages = [*(each for each in self.messages if each != text), text][-_MOST_MESSAGES:]
        if self.is_running:
            self.repaint()

    def tell(self, text: str) -> None:
        super().tell(self._pathless(text))

    def drop_notice(self) -> None:
        self._notice = []

    def going(self, share: float | None) -> bool:
        def listen() -> None:
            if isinstance(self._driver, SeatDriver):
                self._driver.read_waiting()
            if share is not None:  # work that knows how far it is has an end
                self.seat.link.beat()

        self.busy.beat_if_due(listen)
        return self._insisting or super().going(share)

    def coming_back(self, share: float | None) -> bool:
        if share is not None and time.monotonic() > self._progress_at + _PROGRESS_SECONDS:
            self._progress_at = time.monotonic()
            self.seat.link.beat()
            words = f"\r\x1b[0mTaking the steps of this run again: {share:.0%}\x1b[K"
            os.write(1, words.encode())
        return True

    async def on_event(self, event: events.Event) -> None:
        # The driver opens by reporting the size. Textual would render it all, for 2 MB a seat.
        if not (isinstance(event, events.Resize) and event.size == self._size):
            await super().on_event(event)

    def paint(self) -> None:
        playground, progress = self.playground, self.study.progress
        if progress.trouble:
            progress.trouble = self._pathless(progress.trouble)
        if playground.scenario.file:
            playground.message = self._pathless(playground.message)
            playground.experiment.notices = list(map(self._pathless, playground.experiment.notices))
        super().paint()
        self.woken.set()

    def _pathless(self, text: str) -> str:
        """`text`, with each of the host's files called by its name alone."""
        folders = [self.seat.folder, self.seat.state, self.seat.course, FOLDER]
        for playground in (self.study.own, self.playground):
            file = playground.scenario.file
            folders.append(Path(file).parent if file else None)
        for folder in sorted({str(f) for f in folders if f and f.name}, key=len, reverse=True):
            text = text.replace(folder + os.sep, "")
        return text

    def _guarded(self, work: Callable[[], T]) -> T:
        try:
            return work()
        except InputError as error:
            raise InputError(self._pathless(str(error))) from None
        except MemoryError:
            raise InputError("that needs more memory than a seat has. Make it smaller.") from None

    def attempt(self, work: Callable[[], object]) -> None:
        super().attempt(lambda: self._guarded(work))

    def insist(self, work: Callable[[], object]) -> None:
        """`attempt`, for what the room requires: escape does not stop it."""
        before, self._insisting = self._insisting, True
        try:
            ConfinedApp.attempt(self, work)
        finally:
            self._insisting = before

    def perform(self, command: str) -> None:
        self._guarded(lambda: perform_within_limits(self.playground, command))

    def open(self, dialog: Screen[Any]) -> None:
        if isinstance(dialog, Editor):
            describe = dialog.check

            def check(text: str) -> Review:
                check_length(text)
                with within_limits(self.playground):
                    return self._guarded(lambda: describe(text))

            dialog.check = check
        super().open(dialog)

    def copy_to_clipboard(self, text: str) -> None:
        super().copy_to_clipboard(self._pathless(text))
