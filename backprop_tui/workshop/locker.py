"""What a seat keeps in its folder: where its learner is, and the work that was set aside."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from backprop_tui.playground.formula.lookout import lookout
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.files import from_toml, to_toml
from backprop_tui.scenario.format import Pane, Scenario, View
from backprop_tui.storage import read_versioned, write_atomically
from backprop_tui.training.optimizers import Settings
from backprop_tui.workshop.checkpoint import checkpoint, resume

FORMAT = 1
_SHORT_RUN = 100  # steps, which are quicker to take again than to store


class Page(Struct, frozen=True, omit_defaults=True):
    """How far a learner has got on a lesson's page."""

    lesson: str
    title: str
    solved: bool = False
    given: str = ""
    reply: str = ""
    picked: tuple[int, ...] = ()
    hints_shown: int = 0
    wrong: int = 0


class Work(Struct, frozen=True, omit_defaults=True):
    """One playground."""

    title: str
    scenario: str
    """The text of a scenario file."""
    step: int = 0
    checkpoint: str = ""
    diverged: bool = False
    racers: tuple[Settings, ...] = ()
    position: int | None = None
    direction: Literal["forward", "backward"] = "forward"
    focus: Pane = "landscape"
    row: int = 0
    forward_mode: bool = False
    page: Page | None = None


class Place(Struct, frozen=True):
    format: int
    own: Work
    lesson: Work | None = None
    practicing: bool = False
    aside: tuple[Work, ...] = ()
    """The latest first."""
    drafts: dict[str, str] = {}
    messages: tuple[str, ...] = ()
    dark: bool = True
    braille: bool = True


def _checkpoint_name(scenario: Scenario) -> str:
    """The same for all runs of one problem from one start, wherever its table has been copied."""
    data = scenario.data
    data = data and replace(data, file=data.file and Path(data.file).name)
    start = replace(scenario, data=data, optimizer=Settings(), view=View(), run=None, check=())
    return hashlib.sha256(msgspec.msgpack.encode(start, enc_hook=float)).hexdigest()[:20]


def work_of(playground: Playground, page: Page | None = None) -> Work:
    snapshot, run = playground.snapshot(), playground.run
    return Work(
        snapshot.title or "Your experiment",
        playground.keep("saved", snapshot, lambda: to_toml(snapshot)),
        run.state.step,
        _checkpoint_name(snapshot) if run.state.step > _SHORT_RUN else "",
        bool(run.failure),
        tuple(rival.run.settings for rival in playground.experiment.rivals if not rival.pinned),
        playground.position,
        playground.direction,
        playground.focus,
        playground.row,
        snapshot.lab == "formula" and lookout(playground).forward_mode,
        page,
    )


def look_as(playground: Playground, work: Work) -> None:
    playground.focus, playground.direction, playground.position = work.focus, work.direction, None
    playground.row = work.row
    if playground.scenario.lab == "formula":
        lookout(playground).forward_mode = work.forward_mode
    if work.position is not None and 0 <= work.position < len(playground.walk):
        playground.position, playground.subject = work.position, "walk"


class Locker:
    """Reading and writing raise OSError."""

    def __init__(self, folder: Path) -> None:
        self.path, self._runs = folder / "place.json", folder / "runs"

    def read(self) -> tuple[Place | None, Path | None]:
        """The place, or where a damaged file of it is now kept."""
        return read_versioned(self.path, Place, FORMAT)

    def write(self, place: Place) -> None:
        write_atomically(self.path, msgspec.json.encode(place))

    def write_checkpoint(self, playground: Playground) -> None:
        """Unless the run is short, or has not moved since the last."""
        if playground.run.state.step > _SHORT_RUN:
            path = self._runs / _checkpoint_name(playground.snapshot())
            playground.keep(
                "checkpoint",
                playground.moment,
                lambda: write_atomically(path, checkpoint(playground.run)),
            )

    def tidy(self, place: Place) -> None:
        """Drop the checkpoints that `place` has no use for."""
        used = {work.checkpoint for work in (place.own, place.lesson, *place.aside) if work}
        for path in self._runs.glob("*"):
            if path.name not in used:
                path.unlink()

    def reopen(self, work: Work, progress: Callable[[float], None]) -> Playground:
        """Raises InputError, as when its table is gone."""
        scenario, shortcut = from_toml(work.scenario), b""
        with suppress(OSError):
            shortcut = (self._runs / work.checkpoint).read_bytes()
        playground = Playground(replace(scenario, run=None))
        run = playground.run
        playground.experiment.race(list(work.racers))
        resume(run, scenario, shortcut, progress)
        for racer, _ in playground.experiment.rivals:
            while racer.status == "running" and (behind := run.state.step - racer.state.step) > 0:
                if racer.advance(min(behind, 50), settle=True):
                    break
                progress(racer.state.step / run.state.step)
        if work.diverged:
            run.step()  # the step that was not finite is no part of a run's past
        look_as(playground, work)
        return playground
