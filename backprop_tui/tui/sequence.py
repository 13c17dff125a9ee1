"""The keys of a program on sentences. What they need is loaded when they are pressed."""

from backprop_tui.tui.action import Action, App
from backprop_tui.tui.models import compare, edit


def reads_sentences(app: App) -> bool:
    return app.playground.scenario.sequence is not None


def _edit(app: App) -> None:
    from backprop_tui.playground.sequence.dials import dials

    edit(app, "Model and sentences", dials)


def _ask_sentence(app: App) -> None:
    from backprop_tui.data.sentences import KINDS

    typed = app.playground.selection.typed
    known = " · ".join(" ".join(words) for words in KINDS.values())
    advice = f"Such as: cats near the old mill. It knows: {known}"
    now = " ".join(typed.spelled if typed else ())
    app.ask("Type a sentence, up to its verb", "sentence", now, advice)


def _comparable(app: App) -> bool:
    if not reads_sentences(app):
        return False
    from backprop_tui.playground.sequence.comparison import comparable

    return comparable(app.playground)


ACTIONS = (
    Action("e", "Experiments", "Edit the model and the sentences", _edit, "edit", reads_sentences,
           leads_to="set"),
    Action("T", "Sentences", "Type a sentence, and see its verb guessed", _ask_sentence, "type",
           reads_sentences),
    Action("w", "Sentences", "Follow the next held-out sentence", "row next", when=reads_sentences),
    Action("W", "Sentences", "Follow the previous held-out sentence", "row previous",
           when=reads_sentences),
    Action("C", "Sentences", "The three models side by side",
           lambda app: compare(app, ["gradients", "models", "compare"]), "compare", _comparable),
)  # fmt: skip
