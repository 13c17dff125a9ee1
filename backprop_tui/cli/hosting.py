"""The `serve` command."""

from pathlib import Path

from backprop_tui.errors import InputError
from backprop_tui.workshop.serve import check_options, serve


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
    if course:
        from backprop_tui.cli.check import check_all

        if check_all([str(course)], as_json=False):
            raise InputError(f"--course {course}: mend what is listed above, and serve again.")
    serve(host, port, seats, state, course and course.resolve(), headless, class_list)
