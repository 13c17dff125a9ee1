"""The sequence lab's keys, and its dials."""

from __future__ import annotations

from typing import TYPE_CHECKING, get_args

from backprop_tui.networks.sequences.sentences import KINDS
from backprop_tui.networks.sequences.spec import Reader
from backprop_tui.playground.commands import check_unlocked
from backprop_tui.playground.sequence.desk import desk, task
from backprop_tui.playground.state import PANES, Playground
from backprop_tui.text import brief
from backprop_tui.tui.action import Action
from backprop_tui.views.view import chosen, offered

if TYPE_CHECKING:
    from backprop_tui.tui.app import PlaygroundApp
    from backprop_tui.tui.form import Field

_CELLS, _ALL = ("rnn", "lstm"), get_args(Reader)
_CLIPS = ("0", "0.1", "0.5", "1", "5", "10", "100")
_DIALS = (
    ("model", _ALL, " ".join(_ALL), "What reads the sentence."),
    ("gap", _ALL, "1 2 4 6 10 15 20 30 40 60 100 200 300", "Words from the subject to the verb."),
    ("forget_bias", ("lstm",), "-2 -1 0 1 2 3 4 5 6 8", "High keeps the memory; low wipes it."),
    ("scale", _CELLS, "0.1 0.3 0.5 0.7 0.9 1 1.1 1.5 2 3 5", "The recurrent weights' stretch."),
    ("positions", ("attention",), "true false", "Whether it is told where each word stands."),
    ("decoys", _ALL, "false true", "Whether subjects also turn up later, deciding nothing."),
    ("spread", _ALL, "0 0.1 0.25 0.5 0.75 1", "The share by which a sentence may be shorter."),
    ("embedding", _ALL, "2 3 4 8 16 32", "Numbers in a word's vector."),
    ("width", _CELLS, "2 4 8 16 32 64", "Numbers in the state."),
    ("batch", _ALL, "1 4 8 16 32 64 128", "Sentences in each step."),
)  # fmt: skip


def _fields(playground: Playground) -> list[Field]:
    from backprop_tui.tui.form import Field

    spec, seed, fields = task(playground).spec, playground.scenario.seed, []
    for key, models, choices, about in _DIALS:
        if spec.model in models:
            value = getattr(spec, key)
            text = brief(value, 8) if isinstance(value, float) else str(value).lower()
            command = f"set sequence.{key}={{}}"
            fields.append(Field(key.replace("_", " "), text, command, choices.split(), about))
    clip, about = brief(playground.run.settings.clip or 0, 8), "The longest gradient. 0 is off."
    place = [field.label for field in fields].index("spread")
    fields.insert(place, Field("clip", clip, "set optimizer.clip={}", _CLIPS, about))
    seeds, about = [str(k) for k in range(seed + 2)[-3:]], "Other sentences and starting weights."
    return [*fields, Field("seed", str(seed), "set seed={}", seeds, about)]


def _edit(app: PlaygroundApp) -> None:
    from backprop_tui.tui.form import Form

    check_unlocked(app.playground, "set")
    app.open(Form("Model and sentences", lambda: _fields(app.playground), app.send))


def _ask_sentence(app: PlaygroundApp) -> None:
    typed = desk(app.playground).typed
    known = " · ".join(" ".join(words) for words in KINDS.values())
    advice = f"Such as: cats near the old mill. It knows: {known}"
    app.ask(
        "Type a sentence, up to its verb",
        "sentence",
        " ".join(typed.spelled if typed else ()),
        advice,
    )


def _compare(app: PlaygroundApp) -> None:
    comparing = chosen(app.playground, "graph").name == "compare"
    usual = [offered(app.playground, pane)[0].name for pane in PANES]
    for view in usual if comparing else ("gradients", "models", "compare"):
        app.send(f"show {view}")


def _comparable(app: PlaygroundApp) -> bool:
    return task(app.playground).spec.model != "embeddings"


ACTIONS = (
    Action(
        "e", "Experiments", "Dials for the model and the sentences", _edit, "dials", leads_to="set"
    ),
    Action("T", "Sentences", "Type a sentence, and see its verb guessed", _ask_sentence, "type"),
    Action("w", "Sentences", "Follow the next held-out sentence", "row next"),
    Action("W", "Sentences", "Follow the previous held-out sentence", "row previous"),
    Action("C", "Sentences", "The three models side by side", _compare, "compare", _comparable),
)
