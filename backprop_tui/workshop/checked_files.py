"""Which files of a course have passed `check`, so that only the others need it."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

import msgspec

from backprop_tui.course.lesson import BUILT_IN, read_if_lesson
from backprop_tui.errors import InputError
from backprop_tui.storage import write_atomically

Stamps: TypeAlias = dict[Path, tuple[int, int]]
_WATCHED = (".toml", ".csv", ".tsv", ".txt", ".py")
_FILE = "proved.json"


def stamps(course: Path, state: Path) -> Stamps:
    """The state folder may lie in the course's, and its tables are no part of the course."""
    found: Stamps = {}
    for folder, folders, names in os.walk(course):
        folders[:] = [f for f in folders if f[0] != "." and Path(folder, f) != state]
        for path in (Path(folder, name) for name in names if name[0] != "."):
            if path.suffix.lower() in _WATCHED:
                with suppress(OSError):
                    status = path.stat()
                    found[path] = status.st_mtime_ns, status.st_size
    return found


def _is_lesson(path: Path) -> bool:
    with suppress(InputError):
        return path.suffix.lower() == ".toml" and bool(read_if_lesson(path))
    return False


def _is_built_in(path: Path) -> bool:
    with suppress(OSError):
        return path.read_bytes() == (BUILT_IN / path.name).read_bytes()
    return False


def unproved(proved: Stamps, found: Stamps) -> list[Path]:
    """Nothing depends on a lesson, but any page may depend on a scenario or a table."""
    edited = [x for x in proved | found if proved.get(x) != found.get(x) and not _is_built_in(x)]
    due = edited if all(x in found and _is_lesson(x) for x in edited) else found
    return sorted(x for x in due if x.suffix.lower() == ".toml" and not _is_built_in(x))


def _release() -> int:
    """Another version of the engine may prove other things."""
    return max(path.stat().st_mtime_ns for path in Path(__file__).parents[1].rglob("*.py"))


def read_proved(state: Path) -> Stamps:
    with suppress(OSError, msgspec.DecodeError):
        kind = tuple[int, list[tuple[str, int, int]]]
        release, files = msgspec.json.decode((state / _FILE).read_bytes(), type=kind)
        if release == _release():
            return {Path(name): (at, size) for name, at, size in files}
    return {}


def write_proved(state: Path, proved: Stamps) -> None:
    """If it cannot be written, the next start merely checks again."""
    files = [(str(path), *stamp) for path, stamp in proved.items()]
    with suppress(OSError, UnicodeError):
        write_atomically(state / _FILE, msgspec.json.encode((_release(), files)))
