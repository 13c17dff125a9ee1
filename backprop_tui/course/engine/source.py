"""The reference solution, and the starter file, which is that with its stages taken out."""

import re
from functools import cache
from pathlib import Path
from textwrap import dedent

from backprop_tui.course.lesson import STAGES, Stage
from backprop_tui.errors import InputError

_STAGE = re.compile(r"^( +)# stage (\w+)\n((?:\n*\1.*\n)+)", re.M)


@cache
def _solution() -> str:
    return Path(__file__).with_name("solution.txt").read_text("utf-8")


def written_up_to(done: int) -> str:
    """The file with its first stages filled in. With none, it is the starter."""

    def stage(found: re.Match[str]) -> str:
        place = STAGES.index(found[2])
        blank = f'{found[1]}raise NotImplementedError("stage {place + 1}")\n'
        return found[3] if place < done else blank

    return _STAGE.sub(stage, _solution())


def solution_of(stage: Stage) -> str:
    return next(dedent(found[3]) for found in _STAGE.finditer(_solution()) if found[2] == stage)


def make_starter(name: str) -> Path:
    """A file that is there already is left as it is."""
    try:
        path = Path(name).expanduser().absolute()
        if path.suffix != ".py":
            raise InputError("give the file a name that ends in .py.")
        if not path.is_file():
            with path.open("x", encoding="utf-8") as file:
                file.write(written_up_to(0))
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"{name[:60]}: {getattr(error, 'strerror', None) or error}.") from None
    return path
