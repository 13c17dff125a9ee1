"""What networks and sequence models do alike: edit the model, and compare side by side."""

from collections.abc import Callable, Sequence

from backprop_tui.playground.dials import Dial
from backprop_tui.playground.locks import check_unlocked
from backprop_tui.playground.state import Playground
from backprop_tui.tui import later
from backprop_tui.tui.action import App
from backprop_tui.views.catalog import catalog, chosen, offered


def edit(app: App, title: str, dials: Callable[[Playground], Sequence[Dial]]) -> None:
    from backprop_tui.tui.form import Field, Form

    def fields() -> list[Field]:
        return [
            Field(d.name.replace("_", " "), d.value, f"adjust {d.name} {{}}", d.choices, d.about)
            for d in dials(app.playground)
        ]

    def program() -> None:
        app.attempt(lambda: later.program.edit_program(app))

    check_unlocked(app.playground, "set")
    app.open(Form(title, fields, app.send, program))


def compare(app: App, names: Sequence[str]) -> None:
    """Show these views. If they all show already, go back to the first view of their panes."""
    playground = app.playground
    panes = {view.name: view.pane for view in catalog(playground)}
    comparing = all(chosen(playground, panes[name]).name == name for name in names)
    for name in names:
        app.send(f"show {offered(playground, panes[name])[0].name if comparing else name}")
