"""The `check` command."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from backprop_tui.cli.output import say, show, show_json
from backprop_tui.course.lesson import Lesson, read_if_lesson
from backprop_tui.course.proof import page_faults, takes
from backprop_tui.course.tutor import Tutor
from backprop_tui.errors import InputError
from backprop_tui.playground.claims import broken_claims
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.files import read
from backprop_tui.scenario.library import FOLDER, locate
from backprop_tui.text import count
from backprop_tui.views.catalog import check_shown
from backprop_tui.views.course import overflows


def _files(paths: Sequence[str]) -> Iterator[Path]:
    for given in paths or [str(FOLDER)]:
        path = Path(given) if given and Path(given).is_dir() else locate(given)
        found = sorted(path.rglob("*.toml")) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{given}: this folder holds no .toml file.")
        yield from found


def _check_scenario(path: Path) -> tuple[int, list[str]]:
    scenario = read(path)
    try:
        check_shown(Playground(scenario))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return len(scenario.check), [f"{path}: {fault}" for fault in broken_claims(scenario)]


def _check_take(tutor: Tutor) -> tuple[bool, list[str]]:
    """Whether it is too long, and its faults."""
    where = f"{tutor.lesson.path}: page[{tutor.index + 1}]"
    try:
        check_shown(tutor.playground)
    except InputError as error:
        raise InputError(f"{where}.setup: {error}") from None
    long, faults = overflows(tutor), list(page_faults(tutor))
    return long or overflows(tutor), faults


def _check_page(lesson: Lesson, index: int) -> list[str]:
    """The faults of the first numbers that have any."""
    where, too_long, faults = f"{lesson.path}: page[{index + 1}]", False, list[str]()
    for tutor in takes(lesson, index):
        long, faults = _check_take(tutor)
        too_long |= long
        if faults:
            break
    if too_long:
        say(f"{where}: at 80x23, part of this page shows only on pressing d. Shorten or split it.")
    return faults


def _check_lesson(lesson: Lesson) -> tuple[int, list[str]]:
    """Every page is tried, so that one run names all that is wrong."""
    faults: list[str] = []
    errors: dict[str, str] = {}
    for index in range(len(lesson.pages)):
        try:
            faults += _check_page(lesson, index)
        except InputError as error:  # a bad scenario fails alike on each page that inherits it
            errors.setdefault(str(error).partition(f"page[{index + 1}]")[2], str(error))
    if errors:
        raise InputError("\n".join([*errors.values(), *faults]))
    return sum(page.task is not None for page in lesson.pages), faults


def check_all(paths: Sequence[str], as_json: bool) -> int:
    """Returns the exit status."""
    results, status = [], 0
    for path in _files(paths):
        name = str(path.relative_to(FOLDER) if path.is_relative_to(FOLDER) else path)
        noun = "claim"
        try:
            lesson = read_if_lesson(path)
            noun = "task" if lesson else noun
            claims, faults = _check_lesson(lesson) if lesson else _check_scenario(path)
            status = max(status, bool(faults))
        except InputError as error:
            claims, faults, status = 0, [str(error)], 2
        results.append({"path": name, "ok": not faults, "claims": claims, "faults": faults})
        for fault in faults:
            say(fault)
        if not as_json:
            show(f"FAIL  {name}" if faults else f"ok    {name}: {count(claims, noun)}")
    if as_json:
        show_json(results)
    return int(status)
