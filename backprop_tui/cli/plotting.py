"""The `plot` command."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from backprop_tui.cli.descend import train
from backprop_tui.cli.output import progress_bar, show, show_json
from backprop_tui.cli.recorder import check_replaceable, leave_receipt
from backprop_tui.cli.source import playground_from
from backprop_tui.errors import InputError
from backprop_tui.figures.files import frame_run, kind_of, render, views_for
from backprop_tui.storage import write_for_user


def _check_place(path: Path, force: bool) -> None:
    if not path.parent.is_dir():
        raise InputError(f"--out: there is no folder {path.parent}.")
    if path.exists() and not path.is_file():
        raise InputError(f"--out: {path} is not a file.")
    if not os.access(path.resolve().parent, os.W_OK):
        raise InputError(f"--out: {path} cannot be written. Name another file.")
    if not force:
        check_replaceable("--out", path, "Name another file, or add --force.")


def plot(
    source: Mapping[str, Any],
    path: Path,
    views: str | None,
    steps: int | None,
    theme: str | None,
    force: bool,
    as_json: bool,
) -> None:
    """All that can be refused is, before the steps are taken."""
    kind = kind_of(path)
    _check_place(path, force)
    playground = playground_from(source)
    names = views_for(playground, kind, (views or "").lower().replace(",", " ").split())
    if kind != "html" and source["race"] and not {"landscape", "plane", "trace"} & {*names}:
        raise InputError(
            f"--race would have no effect: the {names[0]} shows one run. Leave it out."
        )
    moves = {*names} - {"graph", "sweep", "sweep-map"} or kind == "html"
    taken = playground.run.state.step and not source["race"]
    train(
        playground, source, 0 if steps is None and (taken or not moves) else steps, source["race"]
    )
    frame_run(playground)
    playground.direction = "backward"
    with progress_bar("Drawing"):
        made = render(playground, kind, names, None if theme is None else theme == "dark")
    write_for_user(path, made)
    leave_receipt(path)
    if as_json:
        show_json({"file": str(path), "views": names, "steps": playground.run.state.step})
    else:
        show(f"Wrote {path}.")
