"""What a seat keeps in its folder: where its learner is, and the work that was set aside."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from backprop_tui.course.progress import Progress, Record, Try
from backprop_tui.playground.experiment import Rival
from backprop_tui.playground.state import Playground
from backprop_tui.playground.walking import present_walk
from backprop_tui.scenario.files import from_toml, to_toml, with_arrays
from backprop_tui.scenario.format import Pane, Scenario
from backprop_tui.scenario.saving import split
from backprop_tui.storage import digest, read_versioned, write_atomically
from backprop_tui.training.optimizers import Settings
from backprop_tui.training.run import Run
from backprop_tui.waiting import measured_by

FORMAT = 2


class Page(Struct, frozen=True, omit_defaults=True):
    """How far a learner has got on a lesson's page."""

    lesson: str
    title: str
    """The page's key."""
    solved: bool = False
    given: str = ""
    reply: str = ""
    picked: tuple[int, ...] = ()
    hints_shown: int = 0
    wrong: int = 0
    take: int | None = None
    """Which draw of its numbers this was."""


class Work(Struct, frozen=True, omit_defaults=True):
    """One playground."""

    title: str
    scenario: str
    """The text of a scenario file."""
    step: int = 0
    checkpoint: str = ""
    """The name of the file in `runs/` that holds its weights, if they are many."""
    arrays: bytes = b""
    """The contents of that file, which `WorkFolder.write` puts there."""
    racers: tuple[Settings, ...] = ()
    """Format 1 kept them here. Now they are in the scenario."""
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
    reported: tuple[dict[str, Any], ...] = ()
    """Each `Drafts` message as it was last sent, since a server that is killed may not have it."""


def _saved(snapshot: Scenario) -> tuple[str, str, bytes]:
    name = f"{digest(snapshot.run.arrays)}.safetensors" if snapshot.run else ""
    scenario, arrays = split(snapshot, name)
    return to_toml(scenario), name if arrays else "", arrays


def work_of(playground: Playground, page: Page | None = None) -> Work:
    snapshot = playground.snapshot()
    text, name, arrays = playground.cached("saved", snapshot, lambda: _saved(snapshot))
    return Work(
        snapshot.title or "Your experiment",
        text,
        playground.run.state.step,
        checkpoint=name,
        arrays=arrays,
        position=playground.position,
        direction=playground.direction,
        focus=playground.focus,
        row=playground.row,
        forward_mode=playground.selection.forward_mode,
        page=page,
    )


def look_as(playground: Playground, work: Work) -> None:
    playground.focus, playground.direction, playground.position = work.focus, work.direction, None
    playground.row = work.row
    playground.selection.forward_mode = work.forward_mode
    if work.position is not None and 0 <= work.position < len(present_walk(playground)):
        playground.position, playground.subject = work.position, "walk"


class WorkFolder:
    """Reading and writing raise OSError."""

    def __init__(self, folder: Path) -> None:
        self.path, self._runs = folder / "place.json", folder / "runs"

    def read(self) -> tuple[Place | None, Path | None]:
        """The place, or where a damaged file of it is now kept."""
        return read_versioned(self.path, Place, FORMAT)

    def write(self, place: Place) -> None:
        """The weights come first and the old ones go last, so that a crash loses neither."""
        works = [work for work in (place.own, place.lesson, *place.aside) if work]
        for work in works:
            if work.arrays and not (self._runs / work.checkpoint).exists():
                write_atomically(self._runs / work.checkpoint, work.arrays)
        light = replace(
            place,
            own=replace(place.own, arrays=b""),
            lesson=place.lesson and replace(place.lesson, arrays=b""),
            aside=tuple(replace(work, arrays=b"") for work in place.aside),
        )
        write_atomically(self.path, msgspec.json.encode(light))
        used = {work.checkpoint for work in works}
        for path in self._runs.glob("*"):
            if path.name not in used:
                path.unlink()

    def reopen(self, work: Work) -> Playground:
        """Raises InputError, as when its table is gone."""
        scenario = with_arrays(from_toml(work.scenario), self._runs)
        if work.arrays and scenario.run:
            scenario = replace(scenario, run=replace(scenario.run, arrays=work.arrays))
        playground = Playground(scenario)
        run, experiment = playground.run, playground.experiment
        for settings in work.racers:
            experiment.rivals.append(Rival(racer := Run(run.problem, settings)))
            with measured_by(lambda _: experiment.rivals[-1].run.state.step / run.state.step):
                racer.advance(run.state.step * (racer.status == "running"), settle=True)
        look_as(playground, work)
        return playground


def merge_folders(source: Path, target: Path, tried: Mapping[tuple[str, str], list[Try]]) -> None:
    """`target` gains the progress of `source`, and its work as set aside. Raises OSError.

    `tried` has the tries that count in tests, by the lesson's name and the page's key.
    """
    theirs = Progress(source).record

    def join(record: Record) -> None:
        record.seed = record.seed or theirs.seed
        for key, other in theirs.lessons.items():
            own = record.standing(key)
            own.done, own.page = own.done or other.done, own.page or other.page
            own.solved, own.drafts = other.solved | own.solved, other.drafts | own.drafts
            for title in other.tried:
                own.tried[title] = tried.get((key.rpartition("/")[2], title), [])

    (progress := Progress(target)).change(join)
    if progress.trouble:
        raise OSError(0, progress.trouble.rstrip("."), str(target))
    if not (other := WorkFolder(source).read()[0]):
        return
    if (source / "runs").exists():
        shutil.copytree(source / "runs", target / "runs", dirs_exist_ok=True)
    place = WorkFolder(target).read()[0] or Place(FORMAT, other.own)
    # A page's numbers were drawn for the other seat.
    works = [
        replace(work, page=work.page and replace(work.page, take=None))
        for work in (other.own, other.lesson, *other.aside)
        if work and work.scenario != place.own.scenario
    ]
    aside, drafts = (*place.aside, *works), other.drafts | place.drafts
    WorkFolder(target).write(replace(place, format=FORMAT, aside=aside, drafts=drafts, reported=()))
