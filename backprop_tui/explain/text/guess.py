"""One guess at the next character, forward and back.

What else a program has is found by the names `vectors`, `shares` and `h`.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from backprop_tui.autodiff.graph import Array, Builder, Term
from backprop_tui.compile.watch import Watch
from backprop_tui.data.text.corpus import encoded
from backprop_tui.explain.text.language_model import LanguageModel, are_chances, log_chances
from backprop_tui.training.model import Model
from backprop_tui.training.scores import size_of

_SEED = " seed"


@dataclass(frozen=True, eq=False)
class Guess:
    chances: Array
    """Of each letter."""
    target: int
    """The letter whose loss is sent back."""
    shares: Array | None
    """Attention: blocks × heads × the places that ask × the places that they look at."""
    reach: Array | None
    """The share of the gradient's length that arrives at each place's vector."""
    sizes: tuple[list[float], list[float]]
    """The typical value and gradient, in the vectors and then after each block."""


@lru_cache(maxsize=4)
def _watch(model: Model) -> Watch:
    """Its loss is `output` times a seed, so that any gradient can be sent back from there."""
    program = model.inference(1)
    builder = Builder(program.rolled)
    output = Term(builder, program.names["output"])
    graph = builder.graph((output * builder.input(_SEED, output.shape)).sum())
    return Watch(graph, ("vectors", "shares", "h"), {}, [])


def blocks_and_heads(model: Model) -> tuple[int, int]:
    """Both are 0 unless `shares` is windows × places × places, with or without heads between."""
    watch, (context,) = _watch(model), model.columns["X"]
    shape = watch.shapes.get("shares", ())
    if len(shape) not in (3, 4) or (shape[0], *shape[-2:]) != (1, context, context):
        return 0, 0
    return max(1, len(watch.turns["shares"])), shape[-3]


def has_vectors(model: Model) -> bool:
    watch = _watch(model)
    fits = watch.shapes.get("vectors", ())[:-1] == (1, *model.columns["X"])
    return fits and not watch.turns["vectors"]


def has_blocks(model: Model) -> bool:
    watch = _watch(model)
    alike = has_vectors(model) and watch.shapes.get("h") == watch.shapes["vectors"]
    return alike and bool(watch.turns["h"])


@np.errstate(all="ignore")
def guess(language: LanguageModel, passage: str, place: int, target: str | None) -> Guess:
    """The guess at what follows `passage[place]`. With no `target`, that is the likeliest."""
    model, alphabet, length = language.model, language.alphabet, len(passage)
    codes = encoded(passage, alphabet)[None]
    scores = language.output(codes)[0, place]
    chances = np.exp(log_chances(scores))
    known = chances[: len(alphabet.letters)]
    wanted = int(known.argmax()) if target is None else alphabet.letters.index(target)
    marked = np.arange(len(chances)) == wanted
    seed = np.zeros((1, alphabet.context, len(chances)))
    # Of a sure guess, 1 − chance is lost to rounding, so it is the sum of the other chances.
    of_scores = np.where(marked, -chances[~marked].sum(), chances)
    seed[0, place] = np.where(marked, -1 / chances, 0) if are_chances(scores) else of_scores
    values, slopes = _watch(model)(language.inputs(codes) | {_SEED: seed})
    (blocks, heads), shares, reach = blocks_and_heads(model), None, None
    if blocks:
        square = blocks, heads, alphabet.context, alphabet.context
        shares = np.array(values["shares"], float).reshape(square)[..., :length, :length]
    if has_vectors(model):
        lengths = np.hypot.reduce(np.asarray(slopes["vectors"][0, :length], float), -1, initial=0)
        reach = lengths / (lengths.sum() or 1)
    sizes = [
        [size_of(x[0, : place + 1]) for x in (side["vectors"], *side["h"])]
        if has_blocks(model)
        else []
        for side in (values, slopes)
    ]
    return Guess(known, wanted, shares, reach, (sizes[0], sizes[1]))
