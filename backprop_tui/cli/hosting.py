"""The `serve` command."""

from pathlib import Path

from backprop_tui.errors import InputError
from backprop_tui.storage import data_folder
from backprop_tui.workshop.serve import check_options, serve


def _prove(course: Path, state: Path) -> None:
    """Only what has changed since this room last ran, so that learners can soon rejoin."""
    from backprop_tui.workshop.checked_files import read_proved, stamps, unproved, write_proved

    found = stamps(course.resolve(), state)
    if not any(path.suffix.lower() == ".toml" for path in found):
        raise InputError(f"--course {course}: this folder holds no .toml file.")
    if due := unproved(read_proved(state), found):
        from backprop_tui.cli.check import check_all

        if check_all([str(course / x.relative_to(course.resolve())) for x in due], as_json=False):
            raise InputError(f"--course {course}: mend what is listed above, and serve again.")
    write_proved(state, found)


def host_workshop(
    host: str,
    port: int,
    seats: int,
    state: Path | None,
    course: Path | None,
    headless: bool,
    class_list: Path | None = None,
) -> None:
    check_options(host, port, seats, course, headless)
    state = (state or data_folder() / "workshop").resolve()
    if course:
        _prove(course, state)
    serve(host, port, seats, state, course and course.resolve(), headless, class_list)
