"""What goes wrong over a long sentence: a name, the numbers that show it, and cures to try."""

from collections.abc import Iterator

import numpy as np

from backprop_tui.data.sentences import KIND_OF, KINDS, VERBS, WORDS, Sentence, Sentences
from backprop_tui.explain.diagnoses.cures import setting
from backprop_tui.explain.diagnoses.diagnosis import Cure, Diagnosis
from backprop_tui.explain.note import Note
from backprop_tui.explain.sentences.reading import first_shares, kept_by_each, read
from backprop_tui.playground.sequence.in_view import (
    built_in,
    has,
    now,
    sentence,
    table,
    weights_key,
)
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.sequences.build import sentences_of
from backprop_tui.text import count, number, percent_right
from backprop_tui.training.problem import Problem
from backprop_tui.training.scores import score
from backprop_tui.training.start import stirred_start

_FAR_OFF = 1e3
"""Between the last word and the first, a gradient that changes this much has lost its measure."""
_LEARNED = 0.9
_LUCKY = 0.65
"""Guessing gets this share of the held-out sentences right in under one try of a thousand."""
_PATIENCE = 300
"""A healthy model may stay at chance for this many steps before it finds the first word."""
_BETTER_THAN_CHANCE = 0.35
"""Half the loss of a guess between two verbs."""
_LSTM = setting("Use an LSTM.", "sequence.model=lstm")


def sequence_notes(playground: Playground, general: list[Note]) -> list[Note]:
    """With the `general` ones, the most urgent first. They speak of all the held-out sentences."""
    run = playground.run
    step, metrics, _ = run.history.measures[-1]
    if run.failure or "test_accuracy" not in metrics:
        return general
    if metrics["test_accuracy"] >= _LEARNED:
        return [*_shortcut(playground), *general]
    recurrent = has(playground, "state", "vectors")
    own = _lost_gradient(playground) if recurrent else _blind_to_order(playground)
    general = [note for note in general if note.kind != "plateau"]  # the notes here say more
    if not own and not general and step >= _PATIENCE and metrics["test_accuracy"] < _LUCKY:
        right = percent_right(metrics["test_accuracy"])
        text = f"after {count(step, 'step')}, only {right} of held-out verbs"
        own = _diagnosis("guessing", f"Guessing: {text} are right.", *_other_ways(playground))
    return [own, *general] if own else general


def _held_out(playground: Playground) -> Sentences:
    return sentences_of(table(playground), playground.scenario.seed)[1]


def _diagnosis(kind: str, text: str, *cures: Cure) -> Note:
    return Diagnosis(
        kind, text, candidates=lambda: cures, goal=_BETTER_THAN_CHANCE, steps=2 * _PATIENCE
    )


def _other_ways(playground: Playground) -> Iterator[Cure]:
    """Other models for the same sentences, and then an easier task."""
    if built_in(playground) not in ("", "lstm"):
        yield _LSTM
    if built_in(playground) not in ("", "attention"):
        yield setting("Use attention.", "sequence.model=attention")
    if table(playground).gap > 5:
        yield setting("Shorten the gap to 5 words.", "sequence.gap=5")


def _lost_gradient(playground: Playground) -> Note | None:
    run, problem, spec = playground.run, playground.problem, table(playground)
    weights, longest = run.state.weights, _held_out(playground).one(-1)
    # The longest sentence raises the suspicion, at a fraction of the cost of them all.
    in_view = sentence(playground) == longest
    reading = now(playground) if in_view else read(problem, weights, longest)
    if 100 / _FAR_OFF < reading.kept < _FAR_OFF / 100:
        return None
    each = playground.cached(
        "kept", weights_key(playground), lambda: kept_by_each(problem, weights)
    )
    kept = float(np.median(each))
    text = (
        f"over the held-out sentences, the first word typically gets {number(kept, 2)} times the "
        "last word's gradient."
    )
    cures = []
    if kept < 1 / _FAR_OFF:
        if built_in(playground) == "lstm" and spec.forget_bias < 4:
            cures.append(setting("Raise the forget bias to 4.", "sequence.forget_bias=4"))
        return _diagnosis("vanishing", f"Vanishing: {text}", *cures, *_other_ways(playground))
    if kept > _FAR_OFF:
        if not run.settings.clip:
            cures.append(setting("Clip the gradient at 1.", "optimizer.clip=1"))
        if built_in(playground) and spec.scale > 0.9:
            cures.append(setting("Lower the scale to 0.9.", "sequence.scale=0.9"))
        return _diagnosis("exploding", f"Exploding: {text}", *cures, *_other_ways(playground))
    return None


def _shortcut(playground: Playground) -> Iterator[Note]:
    """Attention may solve the task by finding the subjects of one number alone."""
    if not has(playground, "shares"):
        return
    sentences = _held_out(playground)
    shares = first_shares(playground.problem, playground.run.state.weights)
    (least, ignored), (most, sought) = sorted(
        (float(shares[sentences.verbs == verb].mean()), verb) for verb in range(len(VERBS))
    )
    shared_out = np.allclose(now(playground).values["shares"].sum(0), 1)
    if least < 0.1 < 0.5 < most and shared_out and _says_by_default(playground, ignored):
        yield Note(
            "shortcut",
            f"Shortcut: it looks only for a {list(KINDS)[sought]} subject, and says "
            f"“{VERBS[ignored]}” if it finds none. One gets {most:.0%} of the attention; "
            f"a {list(KINDS)[ignored]} one, {least:.0%}.",
        )


def _says_by_default(playground: Playground, verb: int) -> bool:
    """Whether that is its answer to the held-out sentences once their subjects are taken out."""
    problem, sentences = playground.problem, _held_out(playground)
    subjects = np.array(KIND_OF)[sentences.words] < len(VERBS)
    bare = sentences._replace(words=np.where(subjects, WORDS.index("here"), sentences.words))
    trained = problem.trained(playground.run.state.weights)
    (output,) = problem.answers(trained, bare.columns(problem.columns), "output")
    said = score(None, output, np.full(len(output), verb), problem.model.gives_chances)
    return said["accuracy"] >= _LEARNED


def _ignores_order(problem: Problem, plain: Sentence) -> bool:
    """Whether its answer stays when the first word moves to the last place but one."""
    weights = stirred_start(problem)
    first, *others, last = plain.words
    moved = plain._replace(words=(*others, first, last))
    one, other = (read(problem, weights, words).chances for words in (plain, moved))
    return moved != plain and np.allclose(one, other, rtol=1e-11, atol=0)


def _blind_to_order(playground: Playground) -> Note | None:
    problem, longest = playground.problem, _held_out(playground).one(-1)
    if not table(playground).decoys or len(longest.words) < 3:
        return None
    if not playground.cached("ignores order", problem, lambda: _ignores_order(problem, longest)):
        return None
    model = built_in(playground)
    advice = "Turn positions on." if model == "attention" else "Use attention, with positions."
    cure = setting(advice, "sequence.model=attention sequence.positions=true")
    text = "this model cannot tell which word came first, so a decoy counts as much as the subject."
    return _diagnosis("order-blind", f"Order blind: {text}", *((cure, _LSTM) if model else ()))
