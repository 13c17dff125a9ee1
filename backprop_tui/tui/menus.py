"""The menu of scenarios, the command palette, the help, and the narration in full."""

from functools import partial
from itertools import takewhile

from backprop_tui.playground.backward_pass import said
from backprop_tui.playground.commands import COMMANDS
from backprop_tui.playground.state import PANES, Playground
from backprop_tui.playground.trials import notes_so_far
from backprop_tui.playground.walking import present_step
from backprop_tui.tui.action import UNLISTED, App
from backprop_tui.tui.dialogs import Reader
from backprop_tui.tui.picker import Choice, Picker
from backprop_tui.views.canvas import Span
from backprop_tui.views.catalog import offered, showing
from backprop_tui.views.course import page_parts
from backprop_tui.views.narration import narration, note_spans
from backprop_tui.views.palette import Ink
from backprop_tui.views.prose import listed
from backprop_tui.views.sheet import sheet_text

_ALSO = {
    "surface": "rotate spin 3d",
    "field": "arrows vector quiver",
    "landscape": "contours map",
    "curvature": "hessian eigenvalues",
    "plane": "pca projection",
    "heads": "attention",
}
"""Other words by which the palette finds a view."""


def _way_back(app: App, playground: Playground) -> Choice:
    where = f"{playground.scenario.title or 'your experiment'}, at step {playground.run.state.step}"
    return Choice("↩ back to", where, partial(app.take_up, playground))


def scenarios(app: App) -> None:
    study = app.study
    choices = [_way_back(app, playground) for playground in study.earlier]
    choices += [Choice(name, s.title, partial(app.load, s)) for name, s in study.scenarios.items()]
    choices += [
        Choice(f"lesson {place}", lesson.title, partial(study.open, lesson))
        for place, lesson in enumerate(study.lessons, 1)
    ]
    titles, title = [choice.detail for choice in choices], app.playground.scenario.title
    app.open(
        Picker("Scenarios and lessons", choices, titles.index(title) if title in titles else 0)
    )


def _show(app: App, pane: str, name: str) -> None:
    app.send(f"focus {pane}")
    app.send(f"show {name}")


def palette(app: App) -> None:
    playground = app.playground
    actions = [action for action in app.actions() if action.group != UNLISTED]
    choices = [
        Choice(a.about, a.keys.partition(" ")[0], partial(app.do, a), a.also) for a in actions
    ]
    choices += [
        Choice(
            f"Show {view.name}",
            view.about,
            partial(_show, app, pane, view.name),
            _ALSO.get(view.name, ""),
        )
        for pane in PANES
        for view in offered(playground, pane)
    ]

    def typed(text: str) -> Choice | None:
        name, _, rest = text.partition(" ")
        known = name in COMMANDS
        return Choice(text, "run this command", partial(app.send, text)) if known and rest else None

    app.open(Picker("Commands", choices, typed=typed))


def help_(app: App) -> None:
    playground = app.playground
    views = [showing(playground, p) for p in sorted(PANES, key=lambda p: p != playground.focus)]
    actions = app.actions()  # those of a lesson or a room come before the playground's own
    at_hand = {action.group for action in takewhile(lambda a: a.group != "Descent", actions)}
    keyed = [action for action in actions if action.keys and action.group != UNLISTED]
    groups = {
        "To find anything": [(":", "Search all commands and views. Every key is listed below.")],
        **{action.group: [] for action in keyed if action.group in at_hand},
        "What the panes show now": [(view.name, view.about) for view in views],
    }
    for action in keyed:
        groups.setdefault(action.group, []).append((action.keys.partition(" ")[0], action.about))
    groups["Panes"].insert(0, ("arrows", "Move the point, select a node, or adjust the rate"))
    greeting: list[Span] = [app.host.greeting, "\n\n"] if app.host.greeting else []
    app.open(Reader("Help", lambda width: [*greeting, *listed(groups, width)], app.palette))


def details(app: App) -> None:
    title = app.playground.scenario.title or "Details"
    app.open(Reader(title, partial(_in_full, app), app.palette))


def _in_full(app: App, width: int) -> list[Span]:
    """All that the narration had no room for."""
    playground = app.playground
    told = (
        app.trim().words or showing(playground, "graph").words(playground) or narration(playground)
    )
    parts = page_parts(app.study.tutor) if app.study.tutor else []
    spans: list[Span] = [span for part in parts if part for span in (*part, "\n\n")]
    spans += told or ([] if spans else ["Nothing is amiss here."])
    if not playground.predicting:
        selected, step = showing(playground, "graph").sheet(playground), present_step(playground)
        if sheet := selected or (step.sheet if step else None):
            spans += ["\n\n", sheet_text(sheet, width, most=500)]
        verdict = said(playground.checked).strip()
        if verdict and not any(verdict in span for span in told if isinstance(span, str)):
            spans += ["\n\n", verdict]
        for note in notes_so_far(playground):
            spans += [] if note_spans(note)[1] in told else ["\n\n", *note_spans(note)]
    about = " ".join([playground.scenario.about, *playground.experiment.notices]).strip()
    if about and about not in told:
        spans += ["\n\n", (about, Ink.DIM)]
    return spans
