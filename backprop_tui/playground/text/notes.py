"""The diagnoses of a model of text."""

from backprop_tui.explain.diagnoses.overfitting import overfitting
from backprop_tui.explain.note import Note
from backprop_tui.playground.state import Playground
from backprop_tui.playground.text.in_view import built_in, language_at, writes
from backprop_tui.training.problem import Problem
from backprop_tui.training.start import stirred_start

_PEEKING = Note(
    "peeking",
    "Peeking: a guess depends on characters that come after it, so the loss can fall with "
    "nothing learned about writing. Let each place read only itself and earlier ones.",
)


def _peeks(problem: Problem) -> bool:
    return language_at(problem, stirred_start(problem)).peeks()


def text_notes(playground: Playground, general: list[Note]) -> list[Note]:
    run = playground.run
    if run.failure:
        return general
    notes = [*general, *overfitting(run)]
    own = not built_in(playground) and writes(playground)
    if own and playground.cached("peeks", run.problem, lambda: _peeks(run.problem)):
        return [_PEEKING, *notes]
    return notes
