"""The sequence lab, assembled."""

from backprop_tui.autodiff.notes import Note
from backprop_tui.playground.lab import Lab
from backprop_tui.playground.sequence import commands
from backprop_tui.playground.sequence.desk import Desk, now, task
from backprop_tui.playground.sequence.diagnoses import notes
from backprop_tui.playground.sequence.facts import fact
from backprop_tui.playground.sequence.walk import SequenceWalk
from backprop_tui.playground.state import Playground


def walk(playground: Playground) -> SequenceWalk:
    numbers = now(playground)
    return playground.keep("walk", numbers, lambda: SequenceWalk(playground.run, numbers))


def _notes(playground: Playground) -> list[Note]:
    numbers, spec = now(playground), task(playground).spec
    return playground.keep("notes", numbers, lambda: notes(playground.run, spec, numbers))


LAB = Lab(
    walk, _notes, fact,
    {
        "sentence": commands.type_sentence, "row": commands.row,
        "select": commands.select, "word": commands.word,
    },
    lambda playground: Desk(), speed=60,
)  # fmt: skip
