"""The diagnoses of a model of text."""

from backprop_tui.explain.diagnoses.overfitting import overfitting
from backprop_tui.explain.note import Note
from backprop_tui.playground.state import Playground
from backprop_tui.playground.text.in_view import built_in, language_at, writes

_PEEKING = Note(
    "peeking",
    "Peeking: a guess depends on characters that come after it, so the loss can fall with "
    "nothing learned about writing. Let each place read only itself and earlier ones.",
)


def text_notes(playground: Playground, general: list[Note]) -> list[Note]:
    run = playground.run
    if run.failure:
        return general
    notes = [*general, *overfitting(run)]
    own = not built_in(playground) and writes(playground)
    if own and language_at(run.problem, run.state.weights).peeks():
        return [_PEEKING, *notes]
    return notes
