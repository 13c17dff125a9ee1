"""The figures, and which of them a model has."""

import shlex
import sys
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from backprop_tui.errors import InputError, suggest
from backprop_tui.playground.state import Playground
from backprop_tui.training.budget import seeks_minimum
from backprop_tui.views.catalog import catalog

MOST_AT_ONCE = 3
_BOUNDARY = (
    "A boundary needs classes, and one or two columns of numbers: leave the others out with "
    "--set data.ignore=NAME,NAME."
)


class Kind(NamedTuple):
    about: str
    has: Callable[[Playground], bool]
    moves: bool = True
    """Whether it changes as the run goes on."""


def _pane_has(name: str) -> Callable[[Playground], bool]:
    return lambda p: any(view.name == name and view.offered(p) for view in catalog(p))


def _has_fit(playground: Playground) -> bool:
    if not _pane_has("fit")(playground):
        return False
    from backprop_tui.training.fit import find_fit

    return bool(playground.problem.dataset or find_fit(playground.problem.sample))


KINDS = {
    "boundary": Kind("Decision boundary", _pane_has("boundary")),
    "landscape": Kind("Landscape", lambda playground: bool(playground.selection.axes)),
    "plane": Kind("Loss along the path", lambda playground: len(playground.problem.start) > 2),
    "fit": Kind("Data and fit", _has_fit),
    "trace": Kind("Trace", lambda playground: True),
    "graph": Kind("Graph", lambda playground: True, moves=False),
    "sweep": Kind("Loss by rate", _pane_has("sweep"), moves=False),
    "sweep-map": Kind("Loss by rate and momentum", _pane_has("sweep-map"), moves=False),
}


def offered(playground: Playground) -> list[str]:
    return [name for name, kind in KINDS.items() if kind.has(playground)]


def usual(playground: Playground) -> list[str]:
    """What best shows the model, beside the trace."""
    problem, has = playground.problem, offered(playground)
    if problem.dataset:
        wanted = ["boundary", "fit"]
    elif seeks_minimum(problem):
        wanted = ["landscape"] if problem.scalar else ["plane", "landscape"]
    else:
        wanted = []
    return [*[name for name in wanted if name in has][:1], "trace"]


def chosen(playground: Playground, views: Sequence[str]) -> list[str]:
    """`views`, if they can be drawn together; the usual ones, if none is named."""
    has, names = offered(playground), ["graph" if name == "circuit" else name for name in views]
    for name in names:
        if name not in has:
            lack = "this model has no" if name in KINDS else "there is no"
            advice = suggest(name, has) if name not in KINDS else f"It has: {', '.join(has)}."
            if name == "boundary":
                advice = f"{_BOUNDARY} {advice}"
            raise InputError(f"{lack} figure {name!r:.40}. {advice}")
    if "graph" in names and len(names) > 1:
        raise InputError("the graph needs a figure of its own.")
    if len(names) > MOST_AT_ONCE:
        raise InputError(f"at most {MOST_AT_ONCE} figures stand side by side.")
    return names or usual(playground)


def install_advice() -> str:
    """One line. The project is not on PyPI, so the extra is installed by its path."""
    clone = Path(__file__).resolve().parents[2]
    if not (clone / "pyproject.toml").is_file():
        how = "In the project's clone, run: pip install '.[plot]' (or pipx install -f '.[plot]')"
    else:
        pip = [sys.executable, "-m", "pip", "install", "-e", f"{clone}[plot]"]
        how = f"Run: {shlex.join(pip)}"
    return f"figures need matplotlib. {how}"


def need_matplotlib() -> None:
    if not find_spec("matplotlib"):
        raise InputError(install_advice())
