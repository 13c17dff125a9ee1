"""Sentences whose first word decides the verb: "cats near the old mill … are"."""

import re
from collections.abc import Callable, Collection, Mapping
from types import MappingProxyType
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from backprop_tui.autodiff.graph import Array
from backprop_tui.data.spec import LONGEST_SENTENCE
from backprop_tui.errors import InputError, suggest
from backprop_tui.text import printable

Whole: TypeAlias = NDArray[np.intp]

KINDS: Mapping[str, tuple[str, ...]] = MappingProxyType(
    {
        "singular": ("rain", "smoke", "music", "snow"),
        "plural": ("cats", "dogs", "birds", "boats"),
        "preposition": ("near", "by", "from", "past"),
        "article": ("the", "that"),
        "adjective": ("old", "quiet", "green", "small"),
        "place": ("mill", "river", "bridge", "farm"),
        "adverb": ("here", "today"),
    }
)
"""The words, in groups that behave alike. No model is ever told the groups."""
WORDS = tuple(word for words in KINDS.values() for word in words)
KIND_OF = tuple(kind for kind, words in enumerate(KINDS.values()) for _ in words)
"""For each word, the number of its kind."""
VERBS = ("is", "are")
"""The verb that a subject of kind 0 (singular) and of kind 1 (plural) calls for."""
NEIGHBORS = len(WORDS) + len(VERBS) + 1
"""What can stand beside a word: another, a verb, or the start of the sentence."""

_PREPOSITION, _ARTICLE, _ADJECTIVE, _PLACE, _ADVERB = range(2, 7)
_SUBJECTS = len(KINDS["singular"]) + len(KINDS["plural"])
_SIZES = np.array([len(words) for words in KINDS.values()])
_FIRSTS = np.cumsum(_SIZES) - _SIZES


class Sentences(NamedTuple):
    """Sentences of mixed lengths, a row each, without their verbs."""

    words: Whole
    """Each word's place in WORDS. What follows a sentence's end is padding: any words at all."""
    lengths: Whole
    verbs: Whole

    def take(self, rows: Whole | slice) -> "Sentences":
        return Sentences(self.words[rows], self.lengths[rows], self.verbs[rows])

    @property
    def keys(self) -> list[bytes]:
        """The same for sentences that differ only in their padding."""
        pairs = zip(self.words.astype(np.uint8), self.lengths.tolist(), strict=True)
        return [words[:length].tobytes() for words, length in pairs]

    def columns(self, names: Collection[str]) -> dict[str, Array]:
        """Those of `names` that a program can read of each sentence."""
        found = {"words": self.words, "lengths": self.lengths, "y": self.verbs}
        if "word_before" in names:
            found["word_before"] = before = np.roll(self.words, 1, axis=1)
            before[:, 0] = NEIGHBORS - 1
        if "word_after" in names:
            found["word_after"] = after = np.roll(self.words, -1, axis=1)
            after[np.arange(len(after)), self.lengths - 1] = len(WORDS) + self.verbs
        return {name: column.astype(float) for name, column in found.items() if name in names}

    def one(self, row: int) -> "Sentence":
        return Sentence(tuple(self.words[row, : self.lengths[row]].tolist()), int(self.verbs[row]))


class Sentence(NamedTuple):
    words: tuple[int, ...]
    verb: int

    @property
    def spelled(self) -> list[str]:
        return [WORDS[word] for word in self.words]

    @property
    def batch(self) -> Sentences:
        """A batch that holds this sentence alone."""
        return Sentences(np.array([self.words]), np.array([len(self.words)]), np.array([self.verb]))


def generate(
    rows: int, shortest: int, longest: int, random: np.random.Generator, decoys: bool = False
) -> Sentences:
    """A subject, then phrases such as "near the old mill". Half of the subjects are plural.

    The last sentence is always of the full length.
    """
    lengths = random.integers(shortest, longest, rows, endpoint=True)
    lengths[-1] = longest
    kinds = np.zeros((longest, rows), dtype=np.intp)
    kinds[0] = verbs = np.arange(rows) % len(VERBS)
    for place in range(1, longest):
        kinds[place] = _following(kinds[place - 1], lengths - place, random.random(rows))
    words = _FIRSTS[kinds] + random.integers(_SIZES[kinds])
    if decoys:
        swapped = (kinds == _PLACE) & (random.random(kinds.shape) < 0.5)
        words[swapped] = random.integers(_SUBJECTS, size=swapped.sum())
    return Sentences(np.ascontiguousarray(words.T), lengths, verbs)


def unseen(
    held_out: Sentences, training: Sentences, more: Callable[[], Sentences]
) -> Sentences | None:
    """`held_out`, with one of `more` for each that is trained on. None if too few are left.

    Each keeps its verb, and the last its full length.
    """
    seen, own = set(training.keys), held_out.keys
    if seen.isdisjoint(own):
        return held_out
    spare, found = more(), Sentences(*map(np.copy, held_out))
    left = list({key: k for k, key in enumerate(spare.keys) if key not in seen}.values())
    for row in reversed([row for row, key in enumerate(own) if key in seen]):
        least = held_out.lengths[row] if row == len(own) - 1 else 0
        fits = (spare.verbs[left] == held_out.verbs[row]) & (spare.lengths[left] >= least)
        if not fits.any():
            return None
        other = left.pop(fits.argmax())
        found.words[row], found.lengths[row] = spare.words[other], spare.lengths[other]
    return found


def _following(kinds: Whole, left: Whole, luck: NDArray[np.float64]) -> Whole:
    """The next word's kind, chosen so that the phrases end with the `left` words that remain."""
    # Two words are too few for a phrase, and two adverbs in a row read badly.
    after_article = np.where((left == 3) | (luck < 0.5), _ADJECTIVE, _PLACE)
    after_article[(left == 1) | (left == 4)] = _PLACE
    opening = np.where((left < 3) | ((luck < 0.1) & (left > 3)), _ADVERB, _PREPOSITION)
    opening[(kinds == _ADVERB) & (left >= 3)] = _PREPOSITION
    inside = [kinds == _PREPOSITION, kinds == _ARTICLE, kinds == _ADJECTIVE]
    return np.select(inside, [_ARTICLE, after_article, _PLACE], opening)


def find_word(word: str) -> int:
    """The place of `word` in WORDS."""
    if word.lower() not in WORDS:
        shown = printable(word[:30])
        raise InputError(f"the model does not know the word “{shown}”. {suggest(word, WORDS)}")
    return WORDS.index(word.lower())


def read_sentence(text: str) -> Sentence:
    """A sentence as people type it. A verb at its end is left for the model to guess."""
    typed = re.findall(r"[^\s.,;:!?…_\"“”]+", text)
    if typed and typed[-1].lower() in VERBS:
        typed.pop()
    if len(typed) > LONGEST_SENTENCE:
        fault = f"the sentence has {len(typed):,} words"
        raise InputError(f"{fault}; the limit is {LONGEST_SENTENCE:,}.")
    if verb := next((word for word in typed if word.lower() in VERBS), None):
        raise InputError(f"“{verb}” is the verb that the model guesses. End the sentence there.")
    words = tuple(map(find_word, typed))
    subject = next((word for word in words if word < _SUBJECTS), None)
    if subject is None:
        subjects = ", ".join(WORDS[:_SUBJECTS])
        raise InputError(f"the sentence needs a subject to decide its verb: one of {subjects}.")
    return Sentence(words, KIND_OF[subject])
