"""The figures, the animation and the page that the export menu offers."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from backprop_tui.errors import InputError
from backprop_tui.figures.catalog import KINDS, need_matplotlib, offered, usual
from backprop_tui.figures.files import frame_run, kind_of, render, views_for
from backprop_tui.figures.replay import detached
from backprop_tui.storage import write_for_user
from backprop_tui.tui.action import App
from backprop_tui.tui.picker import Choice
from backprop_tui.views.catalog import showing
from backprop_tui.waiting import measured_by

Ask = Callable[[str, str, Callable[[Path], list[Path]]], None]
"""From a title, a name to offer, and what writes the file."""
_STEPS = 50


def _put(app: App, views: list[str], path: Path) -> list[Path]:
    """A run that has not begun is taken on a copy, for an animation or a page."""
    kind, twin = kind_of(path), detached(app.playground)
    views = [] if kind == "html" else views_for(twin, kind, views)
    if kind in ("gif", "html") and not twin.run.state.step:
        steps = twin.scenario.steps or _STEPS
        with measured_by(lambda _: twin.run.state.step / steps):
            twin.experiment.advance(steps)
        frame_run(twin)
        twin.selection.window = app.playground.selection.window
    dark = app.palette.dark if kind == "html" else False
    write_for_user(path, render(twin, kind, views, dark))
    return [path]


def _save(app: App, ask: Ask, title: str, name: str, views: list[str]) -> None:
    if app.playground.predicting:
        raise InputError("a figure would give the answer away. Answer the question first.")
    if not name.endswith(".html"):
        need_matplotlib()
    ask(f"{title}: save as", name, partial(_put, app, views))


def choices(app: App, ask: Ask) -> list[Choice]:
    """Only for an app that may write files."""
    playground = app.playground
    has, seen = offered(playground), showing(playground, "landscape").name
    moving = [seen, "trace"] if seen in has else usual(playground)
    still = "save for print, as .svg, .png or .pdf"
    rows = [(f"Figure: {KINDS[name].about.lower()}", still, f"{name}.svg", [name]) for name in has]
    rows += [
        ("Animation", "save the run as a GIF", "run.gif", moving),
        ("Web page", "save as HTML, to step through", "run.html", moving),
    ]
    return [
        Choice(title, detail, partial(_save, app, ask, title, name, views))
        for title, detail, name, views in rows
    ]
