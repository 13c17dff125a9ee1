"""Samples from a trained model of text, for the `sample` command and for Python."""

import math
from numbers import Integral, Real

from backprop_tui.errors import InputError
from backprop_tui.explain.text.language_model import LanguageModel, checked_prompt, why_no_guesses
from backprop_tui.scenario.trained import Trained
from backprop_tui.waiting import go_on

MOST_CHARACTERS = 1_000_000
NO_TEXT = "this is no model of text. Train one with: run --text FILE --save MODEL.toml."
_ITEMS, _PASSAGE = 10, 500


def _whole(name: str, value: object, least: int, most: int) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(
            f"{name}: give a whole number from {least} to {most:,}, not {value!r:.40}."
        )
    return int(value)


def check_options(count: int | None, length: int | None, temperature: float, seed: int) -> None:
    """What can be refused before any model is at hand."""
    for name, value in (("count", count), ("length", length)):
        if value is not None:
            _whole(name, value, 1, 10_000 if name == "count" else 100_000)
    _whole("seed", seed, 0, 10**18)
    if not isinstance(temperature, Real) or not 0 <= float(temperature) < math.inf:
        raise InputError(f"temperature: give a finite number from 0 up, not {temperature!r:.40}.")


def sample(
    trained: Trained,
    prompt: str = "",
    count: int | None = None,
    temperature: float = 1.0,
    seed: int = 0,
    length: int | None = None,
) -> list[str]:
    """Each begins with `prompt`. By default there are ten items of a list, or one passage."""
    check_options(count, length, temperature, seed)
    alphabet = trained.encoding.alphabet if trained.encoding else None
    if not alphabet:
        raise InputError(NO_TEXT)
    if why := why_no_guesses(trained.model, alphabet):
        raise InputError(why)
    if not isinstance(prompt, str):
        raise InputError(f"prompt: give a string, not {prompt!r:.40}.")
    prompt = checked_prompt(prompt, alphabet)
    count, length = count or (_ITEMS if alphabet.listed else 1), length or _PASSAGE
    if not alphabet.listed and count * length > MOST_CHARACTERS:
        raise InputError(
            f"{count:,} samples of {length:,} characters are past the limit of "
            f"{MOST_CHARACTERS:,} in all. Ask for fewer, or for shorter ones."
        )
    language, texts = LanguageModel(trained.model, trained.values, alphabet), list[str]()
    for texts in language.write(prompt, count, length, float(temperature), seed):
        go_on(len(texts) / count * (1 if alphabet.listed else len(texts[-1]) / length))
    return [prompt + text for text in texts]
