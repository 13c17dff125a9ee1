"""A playground that saves itself as it goes, and opens where it was left."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from backprop_tui.course.study import Study
from backprop_tui.course.tutor import Tutor
from backprop_tui.errors import InputError
from backprop_tui.playground.state import Playground
from backprop_tui.text import count
from backprop_tui.tui.action import Action
from backprop_tui.tui.app import PlaygroundApp
from backprop_tui.tui.course import without_letters
from backprop_tui.tui.editor import Editor
from backprop_tui.tui.host import Host
from backprop_tui.tui.picker import Choice, Picker
from backprop_tui.waiting import waited_for
from backprop_tui.workshop.saved_work import FORMAT, Page, Place, Work, WorkFolder, look_as, work_of

ASIDE_KEY, ASIDE_ABOUT = "Z", "Return to work that was set aside"
_QUIET_SECONDS, _MOST_UNSAVED_SECONDS = 2.0, 10.0
"""A save costs as much as a key, so it waits for a pause, though not for ever."""
_SETTLED_SECONDS = 10.0
TEST_OVER = "is over. Your answers are handed in, with any that you were still typing"


class AutosavingApp(PlaygroundApp):
    def __init__(self, study: Study, host: Host, folder: Path) -> None:
        super().__init__(study, host)
        self.work_folder = WorkFolder(folder)
        self.aside: list[Work] = []
        self.messages: list[str] = []
        """What the user has yet to dismiss, the latest last."""
        self.untouched = work_of(study.own).scenario
        """The experiment as it was handed over, which is not worth setting aside."""
        self._stored: Place | None = None
        self._painted = asyncio.Event()
        self._painted_at = 0.0
        self._failing = False

    @property
    def _attempts(self) -> Path:
        return self.work_folder.path.with_name("opening")

    async def run_and_save(self, run: Callable[[], Awaitable[object]]) -> int | None:
        """Open the saved work, and keep it saved while `run` runs the app.

        The last save is made inside the loop, where a hang-up cannot yet end the process.
        """
        try:
            with waited_for(self.coming_back):
                self._come_back()
        except OSError as error:
            raise InputError(f"Your saved work cannot be read: {error.strerror}.") from None
        keeper = asyncio.create_task(self._keep_saved())
        try:
            await run()
        finally:
            keeper.cancel()
        # What has just crashed the app must not replace the last save.
        if not self.return_code:
            await asyncio.wait([keeper])
            self.work_folder.write(self.place())
            self._attempts.unlink(missing_ok=True)
        return self.return_code

    def exit(self, *arguments: Any, **options: Any) -> None:
        if self.is_running and not self._exit:
            self.place()  # while an open editor can still hand over its draft
        super().exit(*arguments, **options)

    def paint(self) -> None:
        super().paint()
        self._painted_at = time.monotonic()
        self._painted.set()

    def place(self) -> Place:
        if self.is_running and isinstance(dialog := self.screen_stack[-1], Editor):
            dialog.keep(dialog.page.text)
        study, palette = self.study, self.palette
        return Place(
            FORMAT, work_of(study.own), self._lesson_work(), study.practicing, tuple(self.aside),
            dict(self.drafts), tuple(self.messages), palette.dark, palette.braille,
        )  # fmt: skip

    def _lesson_work(self) -> Work | None:
        if not (tutor := self.study.tutor):
            return None
        page = Page(
            tutor.lesson.name, tutor.page.key, tutor.solved, tutor.given, tutor.reply,
            tuple(sorted(tutor.picked)), tutor.hints_shown, tutor.wrong, self._take(tutor),
        )  # fmt: skip
        return work_of(tutor.playground, page)

    def _take(self, tutor: Tutor) -> int:
        return self.study.standing(tutor.lesson).takes.get(tutor.page.key, 0)

    async def _keep_saved(self) -> None:
        saved = time.monotonic()
        settled = saved + _SETTLED_SECONDS
        while True:
            await asyncio.sleep(_QUIET_SECONDS)
            if time.monotonic() > settled:
                self._attempts.unlink(missing_ok=True)
                settled = float("inf")
            if not self._painted.is_set() and len(self.screen_stack) < 2:
                continue
            active = time.monotonic() < self._painted_at + _QUIET_SECONDS
            if active and time.monotonic() < saved + _MOST_UNSAVED_SECONDS:
                continue
            saved = time.monotonic()
            self._painted.clear()
            if (place := self.place()) != self._stored:
                # A slow disk must not hold up a key, nor this write land after the last one.
                writing = asyncio.ensure_future(asyncio.to_thread(self.work_folder.write, place))
                try:
                    await asyncio.wait([writing])
                finally:
                    await asyncio.wait([writing])
                self._note_outcome(place, writing.exception())

    def _note_outcome(self, place: Place, error: BaseException | None) -> None:
        if error is None:
            self._stored = place
        elif not self._failing:
            reason = getattr(error, "strerror", "it failed")
            self.announce(f"Your work cannot be saved: {reason}. Press x to copy it.")
        else:
            self._painted.set()
        self._failing = error is not None

    def announce(self, text: str) -> None:
        self.tell(text)

    def is_closed(self, lesson: str) -> bool:
        """Whether it is a test that cannot be taken now."""
        return False

    def coming_back(self, share: float | None) -> bool:
        """The waiter while saved work is opened, before there is a screen."""
        return True

    def _come_back(self) -> None:
        place, damaged = self.work_folder.read()
        with suppress(OSError), self._attempts.open("ab") as attempts:
            attempts.write(b".")
        if damaged:
            self.announce("Your saved place was damaged. The lecturer still has the file.")
        if not place:
            return
        self.aside, self.drafts = list(place.aside), dict(place.drafts)
        self.messages[:0] = [text for text in place.messages if text not in self.messages]
        self.restyle(dark=place.dark, braille=place.braille)
        # Work that ends the app whenever it opens would lock its owner out for good.
        fatal = self._attempts.exists() and self._attempts.stat().st_size > 2
        ended = place.lesson and place.lesson.page and self.is_closed(place.lesson.page.lesson)
        if ended:
            self.announce(f"The test that you were in {TEST_OVER}.")
        for work in filter(None, (place.own, None if ended else place.lesson)):
            try:
                if fatal:
                    raise InputError("it stopped the app twice.")
                self.reopen(work)
            except InputError as error:
                self.aside.insert(0, work)
                # The course may be another next time, so what is said of a page is not kept.
                say = self.tell if work.page and not fatal else self.announce
                say(f"{work.title} is set aside, under {ASIDE_KEY}: {error}")
        if place.practicing:
            self.study.practice()

    def reopen(self, work: Work, work_folder: WorkFolder | None = None) -> None:
        """Make `work` the present one. If it raises InputError, nothing has changed."""
        playground = (work_folder or self.work_folder).reopen(work)
        if work.page:
            self._reopen_page(work, work.page, playground)
        else:
            self.study.leave()
            self.study.own = playground

    def _reopen_page(self, work: Work, page: Page, playground: Playground) -> None:
        study = self.study
        if not (lesson := study.lesson(page.lesson)):
            raise InputError(f"the course does not have {page.lesson} now.")
        if (index := lesson.index_of(page.title)) is None:
            raise InputError(f"the lesson no longer has the page {page.title}.")
        study.open(lesson, index)
        if not (tutor := study.tutor) or tutor.predictor or tutor.reviewing or tutor.page.engine:
            return
        other_numbers = tutor.page.draw and page.take != self._take(tutor)
        if other_numbers or (lesson.test and not tutor.page.goal):
            return
        if not lesson.test:  # whose tries are in the progress, where no earlier copy can undo them
            tutor.solved, tutor.given, tutor.reply = page.solved, page.given, page.reply
            tutor.picked, tutor.wrong = set(page.picked), page.wrong
            tutor.hints_shown = min(page.hints_shown, max(1, len(tutor.hints)))
        fresh = tutor.playground
        playground.experiment.original = fresh.experiment.original
        # A page's own playground also has what its setup selected, opened or pinned.
        playground = fresh if fresh.snapshot() == playground.snapshot() else playground
        look_as(playground, work)
        tutor.adopt(playground)
        playground.focus = work.focus
        listener, study.listener = study.listener, lambda tutor, answer, right: None
        study.observe()  # an answer that was given before is no news
        study.listener = listener

    def leaving(self, own: bool) -> list[Work]:
        """What a move would lose: work on a lesson's page, and with `own` the experiment too."""
        experiment, page = work_of(self.study.own), self._lesson_work()
        worked = own and experiment.scenario != self.untouched
        return [work for work in (page, experiment if worked else None) if work]

    def set_aside(self, works: list[Work]) -> None:
        for work in reversed(works):
            others = (w for w in self.aside if (w.scenario, w.page) != (work.scenario, work.page))
            self.aside = [work, *others]

    def actions(self) -> list[Action]:
        back = Action(
            ASIDE_KEY, "Experiments", ASIDE_ABOUT, lambda app: self._offer_aside(), "my work"
        )
        actions = super().actions()
        if self.aside:
            place = next((k for k, action in enumerate(actions) if action.keys == "s"), 0)
            actions.insert(place, without_letters(self, [back])[0])
        return actions

    def _offer_aside(self) -> None:
        def choice(work: Work) -> Choice:
            def pick() -> None:
                left = self.leaving(own=not work.page)
                self.reopen(work)
                self.aside.remove(work)
                self.set_aside(left)
                if not work.page:
                    self.untouched = ""

            if work.page:
                return Choice(work.page.title, f"a page of the lesson {work.page.lesson}", pick)
            return Choice(work.title, f"after {count(work.step, 'step')}", pick)

        choices = [choice(work) for work in self.aside]
        if self.playground is not self.study.own:
            title = work_of(self.study.own).title
            choices.append(Choice(title, "your own playground", self.study.leave))
        self.open(Picker("Your work", choices))
