"""A program on the sentences of a `[sequence]` table, as the problem that a run trains."""

from collections.abc import Mapping
from functools import lru_cache, partial

import numpy as np

from backprop_tui.autodiff.graph import Value
from backprop_tui.data.sentences import Sentences, generate, unseen
from backprop_tui.errors import InputError
from backprop_tui.language.names import CONSTANTS
from backprop_tui.language.parse import mentioned
from backprop_tui.scenario.rows import on_columns
from backprop_tui.scenario.sequences.programs import drawn_starts, sequence_program
from backprop_tui.scenario.sequences.spec import MEASURED_AT_ONCE, Sequence
from backprop_tui.training.model import Model
from backprop_tui.training.problem import Problem

TRAINING = 2048
HELD_OUT = 2 * MEASURED_AT_ONCE
_KNOWN = (
    "words has each sentence's words by number, lengths how many of them count, and y its verb. "
    "Make a weight with param, as in W = param(randn(24, 8))."
)


@lru_cache(maxsize=2)
def _sentences(shortest: int, longest: int, decoys: bool, seed: int) -> tuple[Sentences, Sentences]:
    random = np.random.default_rng(seed)
    draw = partial(generate, TRAINING + HELD_OUT, shortest, longest, random, decoys)
    both = draw()
    training, held_out = both.take(slice(TRAINING)), both.take(slice(TRAINING, None))
    return training, unseen(held_out, training, draw) or held_out


def sentences_of(spec: Sequence, seed: int) -> tuple[Sentences, Sentences]:
    """Training and held-out sentences. They are the same for every model, so models compare."""
    return _sentences(spec.shortest, spec.gap, spec.decoys, seed)


def described(spec: Sequence, seed: int) -> list[str]:
    training, held_out = sentences_of(spec, seed)
    if set(training.keys).isdisjoint(held_out.keys):
        return []
    return ["So few sentences are this short that training has nearly all, so no score here is "
            "of unseen ones. For that, make the gap longer."]  # fmt: skip


def sequence_problem(
    spec: Sequence,
    seed: int,
    loss: str | None = None,
    parameters: Mapping[str, Value] | None = None,
    fixed: Mapping[str, Value] | None = None,
) -> Problem:
    """Without a `loss`, the program is that of `spec.model`."""
    text = sequence_program(spec) if loss is None else loss
    parameters, fixed = parameters or {}, fixed or {}
    named = set(mentioned(text))
    train, test = (
        part.columns({"words", "lengths", "y", *named}) for part in sentences_of(spec, seed)
    )
    drawn = {k: x for k, x in drawn_starts(spec, seed, text).items() if k not in fixed}
    shapes = {name: column.shape[1:] for name, column in train.items()}
    unknown = named - {*train, *parameters, *fixed, *CONSTANTS}
    with on_columns(train, {*parameters, *fixed}, unknown, _KNOWN, "the sentences"):
        model = Model(text, {**drawn, **parameters}, fixed, shapes, spec.batch, seed)
    if "words" not in named:
        raise InputError(f"the program reads no words. {_KNOWN}")
    problem = Problem(model, train, None, test, judged=MEASURED_AT_ONCE)
    if loss:
        problem.check()
    return problem
