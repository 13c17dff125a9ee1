"""The keys of a model of text. What they need is loaded when they are pressed."""

from backprop_tui.tui import later
from backprop_tui.tui.action import Action, App
from backprop_tui.tui.models import compare, edit
from backprop_tui.views.catalog import chosen, showing


def reads_text(app: App) -> bool:
    return app.playground.scenario.text is not None


def off_circuit(app: App) -> bool:
    """Whether the keys for rows are free, as the circuit is not in view."""
    return reads_text(app) and showing(app.playground, "graph").name in ("guess", "compare")


def off_landscape(app: App) -> bool:
    return reads_text(app) and chosen(app.playground, "landscape").name != "landscape"


def _edit(app: App) -> None:
    from backprop_tui.playground.text.dials import dials

    edit(app, "Model and text", dials)


ACTIONS = (
    Action("T", "Text", "Type a prompt, and see what may come next",
           lambda app: later.prompting.ask_prompt(app), "type", reads_text),
    Action("e", "Experiments", "Edit the model and the text", _edit, "edit", reads_text,
           leads_to="set"),
    Action("w", "Text", "Show the next held-out passage", "passage next", when=off_circuit),
    Action("W", "Text", "Show the previous held-out passage", "passage previous", when=off_circuit),
    Action("C", "Text", "Counted pairs, an LSTM and a transformer side by side",
           lambda app: compare(app, ["models", "compare"]), "compare", reads_text),
)  # fmt: skip
