"""The `plot` command."""

from pathlib import Path
from typing import Any

from backprop_tui.cli.descend import train
from backprop_tui.cli.output import progress_bar, show, show_json
from backprop_tui.cli.recorder import check_replaceable, leave_receipt
from backprop_tui.cli.source import playground_from, source_from
from backprop_tui.figures.files import frame_run, kind_of, render, views_for
from backprop_tui.scenario.unused import in_vain
from backprop_tui.storage import check_writable, write_for_user


def plot(
    out: Path, view: str | None, theme: str | None, force: bool, as_json: bool, **options: Any
) -> None:
    """All that can be refused is, before the steps are taken."""
    kind, steps, race = kind_of(out), options["steps"], options["race"]
    check_writable(out, "--out: ")
    if not force:
        check_replaceable("--out", out, "Name another file, or add --force.")
    source = source_from(options, "" if steps is None else "steps")
    playground = playground_from(source, quiet=True)
    names = views_for(playground, kind, (view or "").lower().replace(",", " ").split())
    if kind != "html" and race and not {"landscape", "plane", "trace"} & {*names}:
        raise in_vain("--race", f"the {names[0]} shows one run")
    moves = {*names} - {"graph", "sweep", "sweep-map"} or kind == "html"
    taken = playground.run.state.step and not race
    train(playground, source, 0 if steps is None and (taken or not moves) else steps, race)
    frame_run(playground)
    playground.direction = "backward"
    with progress_bar("Drawing"):
        made = render(playground, kind, names, None if theme is None else theme == "dark")
    write_for_user(out, made)
    leave_receipt(out)
    if as_json:
        show_json({"file": str(out), "views": names, "steps": playground.run.state.step})
    else:
        show(f"Wrote {out}.")
