"""Every view, and which one a pane shows. It opens with the first that it offers."""

from functools import cache
from importlib import import_module

from backprop_tui.errors import InputError, suggest
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.format import Pane
from backprop_tui.views.program.entries import ENTRIES
from backprop_tui.views.program.formulas import FORMULAS
from backprop_tui.views.program.graph import ARRAY, CIRCUIT, CONTRIBUTIONS, VALUES
from backprop_tui.views.program.studies import COST, OUTPUTS, SWEEP, SWEEP_MAP
from backprop_tui.views.program.terrain import FIT, MAPS, PLANE
from backprop_tui.views.trace import TRACE
from backprop_tui.views.view import View

VIEWS = (
    CIRCUIT, FORMULAS, *MAPS, PLANE, TRACE, FIT, SWEEP, SWEEP_MAP, COST, OUTPUTS,
    ARRAY, VALUES, CONTRIBUTIONS, ENTRIES,
)  # fmt: skip


@cache
def _with_those_of(folder: str) -> tuple[View, ...]:
    own: tuple[View, ...] = import_module(f"backprop_tui.views.{folder}.catalog").VIEWS
    taken = {view.name for view in own}
    return *own, *(view for view in VIEWS if view.name not in taken)


def catalog(playground: Playground) -> tuple[View, ...]:
    """Those that only some models can offer are loaded only for them."""
    scenario = playground.scenario
    if scenario.sequence or scenario.text:
        return _with_those_of("sequence" if scenario.sequence else "text")
    return _with_those_of("network") if scenario.has_target else VIEWS


def check_shown(playground: Playground) -> None:
    """Refuse the name of a view that does not exist."""
    known = [view.name for view in catalog(playground)]
    for name in playground.shown:
        if name not in known:
            raise InputError(f"view.show: there is no view {name!r}. {suggest(name, known)}")


def offered(playground: Playground, pane: Pane) -> list[View]:
    views = catalog(playground)
    return [view for view in views if view.pane == pane and view.offered(playground)]


def chosen(playground: Playground, pane: Pane) -> View:
    """The view of `pane` that was asked for last, or else its first."""
    views = [view for view in catalog(playground) if view.pane == pane]
    asked = [view for name in reversed(playground.shown) for view in views if view.name == name]
    return next(view for view in (*asked, *views) if view.offered(playground))


def showing(playground: Playground, pane: Pane) -> View:
    views = catalog(playground)
    urgent = (view for view in views if view.pane == pane and view.takes_over(playground))
    return next(urgent, None) or chosen(playground, pane)


def following(playground: Playground, pane: Pane) -> View:
    """The view that comes after the chosen one, round and round."""
    views = catalog(playground)
    after = views.index(chosen(playground, pane)) + 1
    later = (*views[after:], *views[:after])
    return next(view for view in later if view.pane == pane and view.offered(playground))
