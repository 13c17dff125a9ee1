"""The keys that depend on what the model has, and their dialogs."""

from collections.abc import Callable

import numpy as np

from backprop_tui.playground.nodes import deeper, outward, selected_shape
from backprop_tui.playground.state import Playground
from backprop_tui.training.packing import listing
from backprop_tui.tui import later, network, sequence, text
from backprop_tui.tui.action import Action, App


def _edit(app: App) -> None:
    later.program.edit_program(app)


def _ask_values(app: App) -> None:
    playground = app.playground
    problem = playground.problem
    values = problem.point(playground.run.state.weights) | problem.fixed
    advice = f"Such as {listing(values, 8)}"
    if arrays := [name for name, x in values.items() if np.ndim(x)]:
        name, first = arrays[0], ",".join("0" * np.ndim(values[arrays[0]]))
        advice = (
            f"Such as {name}[{first}]=2, or {name}=0 for every entry. Now: {listing(values, 8)}"
        )
    app.ask("Set values", "move", "", advice)


def _ask_axes(app: App) -> None:
    packing = app.playground.problem.packing
    now = " ".join(map(packing.label, app.playground.selection.axes))
    ends = [dict.fromkeys((span.start, span.stop - 1)) for span in packing.spans.values()]
    known = " ".join("…".join(map(packing.label, pair)) for pair in ends[:40])
    app.ask("Axes of the landscape", "axes", now, f"One or two of: {known}")


def _ask_trained(app: App) -> None:
    problem = app.playground.problem
    advice = f"Any of: {' '.join([*problem.names, *problem.fixed][:40])}. The rest are fixed."
    app.ask("Parameters to train", "train", " ".join(problem.names), advice)


def _ask_batch(app: App) -> None:
    problem = app.playground.problem
    now = str(problem.batches.size if problem.batches else 0)
    app.ask("Rows in a mini-batch", "set", now, f"0 means all {problem.rows:,}.", "data.batch=")


def _look(way: Callable[[Playground], str | None], keys: str, about: str, label: str) -> Action:
    """A key that is there only while it has something to open, or to close."""
    return Action(
        keys, "The circuit", about, lambda app: app.send(way(app.playground) or ""), label,
        lambda app: not app.playground.predicting and bool(way(app.playground)),
    )  # fmt: skip


def _has_array(app: App) -> bool:
    return not app.playground.predicting and bool(selected_shape(app.playground))


def _no_words(app: App) -> bool:
    return not (sequence.reads_sentences(app) or text.reads_text(app))


def _has_table(app: App) -> bool:
    return app.playground.problem.rows > 0 and _no_words(app)


def _has_rows(app: App) -> bool:
    return _has_table(app) or (text.reads_text(app) and not text.off_circuit(app))


def _has_dials(app: App) -> bool:
    return network.is_preset(app) or sequence.reads_sentences(app) or text.reads_text(app)


def _unless(taken: Callable[[App], bool]) -> Callable[[App], bool]:
    return lambda app: not taken(app)


_on_landscape = _unless(lambda app: network.off_landscape(app) or text.off_landscape(app))

_IN_THE_EDITOR = "paste loss code type"

ACTIONS = (
    _look(deeper, "} enter", "Open the selected box or array", "open"),
    _look(outward, "{ backspace", "Close the array, or the group around the selection", "close"),
    Action("V", "The circuit", "Values of the selected array or box", "values", when=_has_array),
    *sequence.ACTIONS,
    *text.ACTIONS,
    *network.ACTIONS,
    Action(
        "e E",
        "Experiments",
        "Edit the formula",
        _edit,
        "edit",
        _unless(_has_dials),
        leads_to="formula",
        also=_IN_THE_EDITOR,
    ),
    Action(
        "E",
        "Experiments",
        "Edit the model's program",
        _edit,
        "program",
        _has_dials,
        leads_to="formula",
        also=_IN_THE_EDITOR,
    ),
    Action(
        "",
        "Experiments",
        "Check a backward pass: write it after the program",
        _edit,
        also="verify homework gradients",
    ),
    Action(
        "i",
        "The landscape",
        "Type a value for any parameter or input",
        _ask_values,
        when=_unless(network.opens_units),
    ),
    Action("a", "The landscape", "Choose the axes", _ask_axes, when=_on_landscape),
    Action("> .", "The landscape", "Look closer", "magnify in", when=_on_landscape),
    Action("< ,", "The landscape", "Look wider", "magnify out", when=_on_landscape),
    Action("H", "The landscape", "Pan left", "pan left", when=_on_landscape),
    Action("J", "The landscape", "Pan down", "pan down", when=_on_landscape),
    Action("K", "The landscape", "Pan up", "pan up", when=_on_landscape),
    Action("L", "The landscape", "Pan right", "pan right", when=_on_landscape),
    Action(
        "0", "The landscape", "Fit the view to the point and its path", "fit", when=_on_landscape
    ),
    Action(
        "g",
        "The landscape",
        "Show or hide the preview of the next steps",
        "ghost",
        when=_on_landscape,
    ),
    Action("j", "Descent", "Jump to the best rate, then to the mark of stable ones", "lr mark"),
    Action("F", "The walk", "Forward mode or reverse mode", "mode"),
    Action("w", "The walk", "Follow the next row of data", "row next", when=_has_rows),
    Action("W", "The walk", "Follow the previous row of data", "row previous", when=_has_rows),
    Action(
        "I",
        "The walk",
        "Show or hide each step's entries",
        "entries",
        when=lambda app: not app.playground.problem.scalar,
    ),
    Action("M", "Descent", "Size of the mini-batches", _ask_batch, when=_has_table),
    Action("N", "Experiments", "Scale the columns, or unscale them", "scale", when=_has_table),
    Action("T", "Experiments", "Choose which inputs are trained", _ask_trained, when=_no_words),
)
