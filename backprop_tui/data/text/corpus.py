"""A text, split into a part to train on and a part to hold out, and cut into windows."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from backprop_tui.autodiff.graph import Array
from backprop_tui.data.spec import LONGEST_CONTEXT, Alphabet, Form
from backprop_tui.errors import InputError
from backprop_tui.text import count

Codes = NDArray[np.intp]

FEWEST_CHARACTERS, FEWEST_ITEMS, MOST_LETTERS = 200, 10, 8_000
_LONGEST_ITEM = 32
"""In a list, 19 lines of 20 are no longer than this."""
_USUAL_CONTEXT, _LONGEST_USUAL_CONTEXT = 32, 64
_OVERLAPPING = 1_000_000
"""Training windows of running text overlap only as far as they then hold this many characters."""
_PASSAGE, _PASSAGES = 60, 20


@dataclass(frozen=True, eq=False)
class Corpus:
    """In a list, a line break lies before the first item of each part, and after every item."""

    alphabet: Alphabet
    train: str
    held_out: str
    seed: int
    weighed: bool = True
    """Whether the loss leaves out what fills up a list's windows."""

    @cached_property
    def _codes(self) -> tuple[Codes, Codes]:
        return encoded(self.train, self.alphabet), encoded(self.held_out, self.alphabet)

    @cached_property
    def columns(self) -> tuple[dict[str, Array], dict[str, Array]]:
        """`X` has windows, `y` the character after each of theirs, and `real` 1 where that counts.

        Their order is random, and no held-out character counts twice.
        """
        context, random = self.alphabet.context, np.random.default_rng([self.seed, 2])
        stride = min(context, max(1, len(self.train) * context // _OVERLAPPING))
        parts = []
        for codes, apart, weighed in zip(
            self._codes, (stride, context), (self.weighed, True), strict=True
        ):
            if self.alphabet.listed:
                starts, lengths = _packed(codes, self.alphabet)
                if not weighed and (lengths[:-1] < context).any():
                    # The starts of items would count twice, and the model write longer ones.
                    starts = np.arange(0, len(codes) - 1, apart)
                    lengths = np.full(len(starts), context)
                codes = np.resize(codes[:-1], len(codes) + context)
            else:
                starts = np.arange(0, len(codes) - context, apart)
                lengths = np.full(len(starts), context)
            order = random.permutation(len(starts))
            parts.append(_windows(codes, starts[order], lengths[order], context))
        return parts[0], parts[1]

    def pair_loss(self, rows: Mapping[str, Array]) -> float:
        """The loss of guessing from one character, by how often each followed it in training."""
        losses = -self._log_chance(*(rows[name].astype(np.intp) for name in "Xy"))
        return float(np.average(losses, weights=rows.get("real")))

    def pair_scores(self) -> Array:
        """The log of the chance of each character after each other one, by the same counts."""
        return self._log_chance(*np.indices((len(self.alphabet.letters),) * 2))

    def _log_chance(self, before: Codes, after: Codes) -> Array:
        (pairs, times, firsts), size = self._pairs, len(self.alphabet.letters)
        at = pairs.searchsorted(before * size + after).clip(max=len(pairs) - 1)
        seen = np.where(pairs[at] == before * size + after, times[at], 0)
        # Each character is followed once more, shared among all, so that no pair is impossible.
        return np.asarray(np.log((seen + 1 / size) / (firsts[before] + 1)))

    @cached_property
    def _pairs(self) -> tuple[Codes, Codes, Codes]:
        codes, size = self._codes[0], len(self.alphabet.letters)
        pairs, times = np.unique(codes[:-1] * size + codes[1:], return_counts=True)
        return pairs, times, np.bincount(codes[:-1], minlength=size)

    @cached_property
    def items(self) -> frozenset[str]:
        """Those of a list that are trained on."""
        return frozenset(self.train.split("\n")[1:-1] if self.alphabet.listed else ())

    @property
    def examples(self) -> list[str]:
        """A few of those, at random."""
        return self.train[:2000].split("\n")[1:41]

    @cached_property
    def repeated(self) -> float:
        """The share of held-out passages of running text that training has too, word for word."""
        if self.alphabet.listed:
            return 0.0
        last = max(0, len(self.held_out) - _PASSAGE)
        places = np.linspace(0, last, _PASSAGES).astype(int)
        return sum(self.held_out[at : at + _PASSAGE] in self.train for at in places) / _PASSAGES


def normalized(text: str) -> str:
    """One kind of line break, and one spelling of a letter with an accent."""
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\r", "\n"))


def _points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le"), "<u4")


def encoded(text: str, alphabet: Alphabet) -> Codes:
    """Each character's place in the alphabet, which must have it."""
    return np.searchsorted(_points(alphabet.letters), _points(text))


def _packed(codes: Codes, alphabet: Alphabet) -> tuple[Codes, Codes]:
    """Where each window of a list starts, and how many of its characters count.

    It holds as many whole items as fit. The item that fills it up then starts the next window.
    """
    breaks = np.where(codes == alphabet.letters.index("\n"), np.arange(len(codes)), 0)
    latest, end, edges = np.maximum.accumulate(breaks), len(codes) - 1, [0]
    while (start := edges[-1]) < end:
        reach = min(start + alphabet.context, end)
        edges.append(int(latest[reach]) if latest[reach] > start else reach)
    return np.array(edges[:-1]), np.diff(edges)


def _windows(codes: Codes, starts: Codes, lengths: Codes, context: int) -> dict[str, Array]:
    every = np.lib.stride_tricks.sliding_window_view(codes.astype(np.uint16), context)
    real = np.arange(context) < lengths[:, None]
    columns = {"X": every[starts], "y": every[starts + 1], "real": real}
    return {name: column.astype(float) for name, column in columns.items()}


def _split_items(items: Sequence[str], held_out: float, seed: int) -> tuple[str, str]:
    """An item that is listed several times goes to one side, as many times."""
    random, distinct = np.random.default_rng([seed, 1]), list(dict.fromkeys(items))
    size = min(len(distinct) - 1, max(1, round(held_out * len(distinct))))
    held = {distinct[k] for k in random.permutation(len(distinct))[:size].tolist()}
    mixed = [items[k] for k in random.permutation(len(items)).tolist()]
    train, test = ([x for x in mixed if (x in held) == side] for side in (False, True))
    return "\n".join(["", *train, ""]), "\n".join(["", *test, ""])


def corpus_of(
    name: str, text: str, form: Form | None, context: int | None, held_out: float, seed: int
) -> Corpus:
    """With no `form` or no `context`, the text itself decides them."""
    if (size := len(text.strip())) < FEWEST_CHARACTERS:
        what = f"has only {count(size, 'character')}" if size else "is empty"
        raise InputError(f"{name} {what}. A text needs at least {FEWEST_CHARACTERS} characters.")
    items = [item for line in text.split("\n") if (item := line.strip())]
    lengths = np.fromiter(map(len, items), int)
    distinct, short = len(set(items)), bool(np.mean(lengths <= _LONGEST_ITEM) >= 0.95)
    listed = form == "list" if form else short and distinct >= FEWEST_ITEMS
    if listed and distinct < FEWEST_ITEMS:
        raise InputError(
            f"{name} has only {count(distinct, 'different line')}, and a list needs at least "
            f"{FEWEST_ITEMS}. To read it as running text, set text.form=running."
        )
    edge = len(text) - max(2, round(held_out * len(text)))
    train, test = _split_items(items, held_out, seed) if listed else (text[:edge], text[edge:])
    letters = "".join(map(chr, np.flatnonzero(np.bincount(_points(train + test))).tolist()))
    if not 2 <= len(letters) <= MOST_LETTERS:
        raise InputError(
            f"{name} has {count(len(letters), 'different character')}, and a model takes from 2 "
            f"to {MOST_LETTERS:,}."
        )
    room = LONGEST_CONTEXT if listed else min(len(train), len(test)) - 1
    if context and context > room:
        raise InputError(
            f"text.context: a window of {context:,} characters needs that many, and one more, "
            f"on both sides of the split. {name} allows at most {room:,}."
        )
    usual = min(int(lengths.max()) + 1, _LONGEST_USUAL_CONTEXT) if listed else _USUAL_CONTEXT
    return Corpus(Alphabet(letters, context or min(usual, room), listed), train, test, seed)
