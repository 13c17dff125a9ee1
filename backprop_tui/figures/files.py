"""A playground as a file, by the ending of the file's name."""

from collections.abc import Sequence
from pathlib import Path

from backprop_tui.errors import InputError, suggest
from backprop_tui.figures.catalog import KINDS, chosen, need_matplotlib
from backprop_tui.playground.state import Playground
from backprop_tui.training.framing import fit_window
from backprop_tui.training.projection import path_of
from backprop_tui.views.catalog import catalog
from backprop_tui.views.palette import Palette

STILL = ("svg", "png", "pdf")
ENDINGS = (*STILL, "gif", "html")


def kind_of(path: Path) -> str:
    """Refuses an ending that is not known, or that needs matplotlib where there is none."""
    kind = path.suffix.lower().removeprefix(".")
    if kind not in ENDINGS:
        raise InputError(f"{path} must end in .svg, .png, .pdf, .gif or .html.")
    if kind != "html":
        need_matplotlib()
    return kind


def views_for(playground: Playground, kind: str, views: Sequence[str]) -> list[str]:
    """`views`, or the usual ones, if a file of this kind can show them."""
    if kind == "html":
        has = [view.name for view in catalog(playground) if view.offered(playground)]
        shown = ["circuit" if name == "graph" else name for name in views]
        for name in (name for name in shown if name not in has):
            raise InputError(f"this model has no view {name!r:.40}. {suggest(name, has)}")
        return shown
    names = chosen(playground, views)
    if kind == "gif" and not any(KINDS[name].moves for name in names):
        raise InputError(f"the {names[0]} is no animation. Use .svg, .png or .pdf, or .html.")
    return names


def frame_run(playground: Playground) -> None:
    """For a run that nobody has watched: a window that holds its path."""
    run, state, view = playground.run, playground.selection, playground.scenario.view
    runs = [run, *(rival.run for rival in playground.experiment.rivals if not rival.pinned)]
    if not (view.x or view.y):
        # A run that has climbed may have gone so far that nothing else would show.
        places = [place for one in runs if one.loss <= one.first_loss for place in path_of(one)]
        state.window = fit_window(run.problem, run.history.first.weights, state.axes, places)


def render(
    playground: Playground, kind: str, views: Sequence[str] = (), dark: bool | None = None
) -> bytes:
    """The file's contents. Unless told, a page is dark and a figure light."""
    names = views_for(playground, kind, views)
    if kind == "html":
        from backprop_tui.figures.recording import page

        return page(playground, names, dark is not False).encode()
    from backprop_tui.figures import drawing

    if kind == "gif":
        return drawing.animation(playground, names, Palette(dark=bool(dark)))
    return drawing.picture(playground, names, kind, Palette(dark=bool(dark)))
