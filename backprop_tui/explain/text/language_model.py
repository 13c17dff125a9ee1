"""A trained program as a language model: the chances of the next character, and samples."""

import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from backprop_tui.autodiff.graph import Array, Value
from backprop_tui.data.spec import Alphabet
from backprop_tui.data.text.corpus import Codes, encoded, normalized
from backprop_tui.errors import InputError
from backprop_tui.text import dimensions
from backprop_tui.training.model import Model

_LONGEST_ITEM = 4
"""In windows. An item that has not ended by then is cut."""


def why_no_guesses(model: Model, alphabet: Alphabet) -> str:
    """Nothing, if the program's `output` guesses the next character at each place."""
    wanted = 1, alphabet.context, len(alphabet.letters)
    try:
        program = model.inference(1)
    except InputError as error:
        return f"this program cannot read one window alone: {error}"
    shape = program.rolled.nodes[program.names["output"]].shape if "output" in program.names else ()
    if shape[:2] == wanted[:2] and len(shape) == 3 and shape[2] >= wanted[2]:
        return ""
    return (
        "to write text, the program needs an output of windows × places × letters: a score for "
        f"each next letter. For one window that is {dimensions(wanted)}"
        + (f", and this one is {dimensions(shape)}." if shape else ", and it names none.")
    )


def named(character: str) -> str:
    """For a message: `“é”`, or `U+0009` for one that would not show."""
    plain = character.isprintable() and unicodedata.category(character)[0] != "M"
    return f"“{character}”" if plain else f"U+{ord(character):04X}"


def checked_prompt(prompt: str, alphabet: Alphabet) -> str:
    """`prompt`, spelt as the text was. It is refused if it has a character that the text lacks."""
    prompt = normalized(prompt)
    if strange := next((c for c in prompt if c not in alphabet.letters), None):
        other = strange.swapcase()
        advice = f" It has {named(other)}." if other in set(alphabet.letters) else ""
        raise InputError(f"the text has no {named(strange)}, so the model cannot read it.{advice}")
    return prompt


def opened(prompt: str, alphabet: Alphabet) -> str:
    """What the model reads. An item follows a line break, and so does text with no prompt."""
    if prompt and not alphabet.listed:
        return prompt
    return next(c for c in "\n " + alphabet.letters if c in alphabet.letters) + prompt


def are_chances(output: Array) -> bool:
    """Whether a softmax has been applied already."""
    return bool(output.min() >= 0 and np.abs(output.sum(-1) - 1).max() < 1e-5)


@np.errstate(all="ignore")
def log_chances(output: Array) -> Array:
    if are_chances(output):
        return np.log(output)
    shifted = output - output.max(-1, keepdims=True)
    found: Array = shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))
    return found


@dataclass(frozen=True, eq=False)
class LanguageModel:
    model: Model
    values: Mapping[str, Value]
    """All that `Model.inference` takes, but for the rows."""
    alphabet: Alphabet

    def inputs(self, codes: Codes) -> dict[str, Value]:
        """With these as the starts of the windows. No guess goes by what fills them up."""
        windows = np.zeros((len(codes), self.alphabet.context))
        windows[:, : codes.shape[1]] = codes
        blank = {"y": np.zeros_like(windows), "real": np.ones_like(windows)}
        return {**blank, **self.values, "X": windows}

    def output(self, codes: Codes) -> Array:
        """At each of their places."""
        program = self.model.inference(len(codes))
        answer = self.model.answering(program.rolled, (program.names["output"],))
        return np.array(np.asarray(answer(self.inputs(codes))[0])[:, : codes.shape[1]], float)

    def write(
        self, prompt: str, count: int, length: int, temperature: float, seed: int
    ) -> Iterator[list[str]]:
        """After each pass, what follows `prompt` in the samples so far.

        Running text gets `length` characters, and an item at most that. Each sample has random
        numbers of its own, so it does not depend on `count`, and changes little as the model does.
        """
        start, done = encoded(opened(prompt, self.alphabet), self.alphabet), list[str]()
        if self.alphabet.listed:
            length = min(length, _LONGEST_ITEM * max(8, self.alphabet.context))
        rows = min(count, self.model.rows)
        for first in range(0, count, rows):
            randoms = [np.random.default_rng([seed, 4, k]) for k in range(first, first + rows)]
            texts = [""] * rows
            for texts in self._rows(start, randoms, length, temperature):
                yield [*done, *texts][:count]
            done += texts

    @np.errstate(all="ignore")
    def _choices(
        self, codes: Codes, randoms: list[np.random.Generator], temperature: float
    ) -> Codes:
        """The largest of the log chances plus Gumbel noise is a draw from the chances."""
        size = len(self.alphabet.letters)
        logs = log_chances(self.output(codes)[:, -1])[:, :size]
        noise = np.array([random.gumbel(size=size) for random in randoms])
        return np.asarray(np.argmax(logs + temperature * noise, axis=1))

    def _rows(
        self, start: Codes, randoms: list[np.random.Generator], length: int, temperature: float
    ) -> Iterator[list[str]]:
        letters, context = self.alphabet.letters, self.alphabet.context
        codes = np.tile(start[-context:], (len(randoms), 1))
        texts, going = [""] * len(randoms), set(range(len(randoms)))
        for _ in range(length):
            chosen = self._choices(codes, randoms, temperature)
            codes = np.column_stack([codes, chosen])[:, -context:]
            if self.alphabet.listed:
                going = {k for k in going if letters[chosen[k]] != "\n"}
            texts = [text + letters[chosen[k]] * (k in going) for k, text in enumerate(texts)]
            yield texts
            if not going:
                return

    def peeks(self) -> bool:
        """Whether a guess changes with the very character that it guesses, or a later one."""
        context, size = self.alphabet.context, len(self.alphabet.letters)
        codes = np.random.default_rng(0).integers(size, size=(1, context))
        # Chances are compared, since one number that is added to all the scores changes no guess.
        usual = log_chances(self.output(codes))[0]

        def moved_by_those_from(cut: int) -> bool:
            changed = np.where(np.arange(context) < cut, codes, (codes + 1) % size)
            other = log_chances(self.output(changed))[0]
            return not np.allclose(usual[:cut], other[:cut], 1e-5, 1e-5, equal_nan=True)

        return any(map(moved_by_those_from, {1, context // 2}))
