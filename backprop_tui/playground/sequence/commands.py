"""Commands for sequences: choose a sentence, a word in it, or a word of the vocabulary."""

from collections.abc import Mapping
from types import MappingProxyType

from backprop_tui.data.sentences import VERBS, WORDS, find_word, read_sentence
from backprop_tui.errors import InputError
from backprop_tui.explain.sentences.by_word import WordWalk
from backprop_tui.explain.sentences.reading import Reading, program_for
from backprop_tui.playground.choosing import AHEAD, choose
from backprop_tui.playground.sequence.dials import adjust
from backprop_tui.playground.sequence.in_view import now, sentence
from backprop_tui.playground.state import Command, Playground
from backprop_tui.playground.stepping import face
from backprop_tui.playground.walking import present_walk
from backprop_tui.scenario.sequences.build import HELD_OUT


def verdict(numbers: Reading) -> str:
    """`“cats near … the mill” → “are”, 98% sure: right`."""
    words, verb = numbers.sentence.spelled, numbers.sentence.verb
    quoted = " ".join(words if len(words) <= 9 else [*words[:4], "…", *words[-3:]])
    if not numbers.guesses:
        return f"“{quoted}”, for which the program's output guesses no verb"
    judged = "right" if numbers.guess == verb else f"it should be “{VERBS[verb]}”"
    return f"“{quoted}” → “{VERBS[numbers.guess]}”, {numbers.chances.max():.0%} sure: {judged}"


def _turn_to_sentence(playground: Playground, said: str) -> None:
    playground.position = playground.selected = playground.selection.place = None
    playground.message = f"{said}: {verdict(now(playground))}."


def type_sentence(playground: Playground, text: str) -> None:
    """`sentence cats near the mill`; alone, back to the held-out sentences."""
    typed = read_sentence(text) if text else None
    if typed:
        program_for(playground.problem, len(typed.words))  # which refuses one that is too long
    playground.selection.typed = typed
    _turn_to_sentence(playground, "Your sentence" if text else "A held-out sentence")


def row(playground: Playground, text: str) -> None:
    """`row 3`, `row next`, `row previous`: the held-out sentence in view."""
    playground.row = choose(text or "1", playground.row, HELD_OUT, "row")
    playground.selection.typed = None
    _turn_to_sentence(playground, f"Held-out sentence {playground.row + 1} of {HELD_OUT}")


def select(playground: Playground, text: str) -> None:
    """`select 3`, `select next`, `select previous`: a word of the sentence."""
    length, selected = len(sentence(playground).words), playground.selection.place
    if selected is None:  # so that `next` is the first word, and `previous` the last
        selected = -1 if text == "next" else 0
    playground.selection.place = choose(text, selected, length, "word")
    if not playground.predicting:
        playground.position = playground.selected = None


def visit(playground: Playground, text: str) -> None:
    """`visit 3`, `visit last`, `visit verb`: the walk's step there, forward or back."""
    walk, length = present_walk(playground), len(sentence(playground).words)
    if not isinstance(walk, WordWalk) or walk.forward_mode:
        raise InputError("the walk goes word by word only in the unrolled view, in reverse mode.")
    ends = {"last": length - 1, "verb": length}
    place = ends[text] if text in ends else choose(text, 0, length, "word")
    for position in range(walk.start_of(playground.direction), len(walk)):
        valued, sloped, _ = walk.progress(position)
        if valued > place if playground.direction == "forward" else sloped <= place:
            face(playground, position)
            return


def word(playground: Playground, text: str) -> None:
    """`word cats`, `word next`, `word previous`: the word whose neighbors are shown."""
    state = playground.selection
    state.word = choose(text, state.word, len(WORDS), "word") if text in AHEAD else find_word(text)


COMMANDS: Mapping[str, Command] = MappingProxyType(
    {
        "sentence": type_sentence,
        "row": row,
        "select": select,
        "visit": visit,
        "word": word,
        "adjust": adjust,
    }
)
