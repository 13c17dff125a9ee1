"""The menu of scenarios, the command palette, the help, and the narration in full."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from backprop_tui.playground.commands import COMMANDS
from backprop_tui.playground.state import PANES
from backprop_tui.scenario.files import read
from backprop_tui.scenario.library import built_in
from backprop_tui.tui.dialogs import Choice, Picker, Reader
from backprop_tui.views.canvas import Span
from backprop_tui.views.narration import narration, note_spans
from backprop_tui.views.palette import BOLD, Ink
from backprop_tui.views.sheet import sheet_text
from backprop_tui.views.view import offered, showing

if TYPE_CHECKING:
    from backprop_tui.tui.app import PlaygroundApp


def scenarios(app: PlaygroundApp) -> None:
    found = {name: read(path) for name, path in built_in().items()}
    choices = [Choice(name, s.title, partial(app.load, s)) for name, s in found.items()]
    titles = [choice.detail for choice in choices]
    title = app.playground.scenario.title
    app.open(Picker("Scenarios", choices, titles.index(title) if title in titles else 0))


def _show(app: PlaygroundApp, pane: str, name: str) -> None:
    app.send(f"focus {pane}")
    app.send(f"show {name}")


def palette(app: PlaygroundApp) -> None:
    playground = app.playground
    actions = [action for action in app.actions() if action.group != "Arrows"]
    choices = [Choice(a.about, a.keys.partition(" ")[0], partial(app.do, a)) for a in actions]
    choices += [
        Choice(f"Show {view.name}", view.about, partial(_show, app, pane, view.name))
        for pane in PANES
        for view in offered(playground, pane)
    ]

    def typed(text: str) -> Choice | None:
        name, _, rest = text.partition(" ")
        known = name in COMMANDS or name in playground.lab.commands
        return Choice(text, "run this command", partial(app.send, text)) if known and rest else None

    app.open(Picker("Commands", choices, typed=typed))


def _heading(text: str) -> list[Span]:
    return ["\n", (text, Ink.STRONG), "\n"]


def help_(app: PlaygroundApp) -> None:
    playground = app.playground
    spans: list[Span] = [f"{app.host.greeting}\n"] if app.host.greeting else []
    groups: dict[str, list[tuple[str, str]]] = {}
    for action in app.actions():
        if action.keys and action.group != "Arrows":
            groups.setdefault(action.group, []).append(
                (action.keys.partition(" ")[0], action.about)
            )
    groups["Panes"].insert(0, ("arrows", "Move the point, select a node, or adjust the rate"))
    for group, rows in groups.items():
        spans += _heading(group)
        for key, about in rows:
            spans += [(f"  {key:<11}", Ink.ACTIVE + BOLD), about, "\n"]
    for pane in PANES:
        spans += [*_heading(f"The {pane} pane"), showing(playground, pane).about, "\n"]
    app.open(Reader("Help", spans[spans[0] == "\n" : -1], app.palette))


def details(app: PlaygroundApp) -> None:
    """All that the narration had no room for."""
    playground = app.playground
    told = (
        app.trim().words or showing(playground, "graph").words(playground) or narration(playground)
    )
    spans: list[Span] = [*told] or ["Nothing is amiss here."]
    if not playground.predicting:
        selected, step = showing(playground, "graph").sheet(playground), playground.step
        if sheet := selected or (step.sheet if step else None):
            spans += ["\n\n", sheet_text(sheet, min(app.size.width, 96) - 4, most=500)]
        for note in playground.notes:
            spans += [] if note.text in told else ["\n\n", *note_spans(note)]
    about = " ".join([playground.scenario.about, *playground.experiment.notices]).strip()
    if about and about not in told:
        spans += ["\n\n", (about, Ink.DIM)]
    app.open(Reader(playground.scenario.title or "Details", spans, app.palette))
