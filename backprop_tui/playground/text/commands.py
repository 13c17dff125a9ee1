"""Commands for text: a prompt or a held-out passage, a place in it, a block, and the dials."""

import json
from collections.abc import Mapping
from types import MappingProxyType

from backprop_tui.errors import InputError
from backprop_tui.explain.text.language_model import checked_prompt
from backprop_tui.playground.choosing import choose
from backprop_tui.playground.state import Command, Playground
from backprop_tui.playground.text import in_view
from backprop_tui.playground.text.dials import adjust
from backprop_tui.scenario.overrides import read_number
from backprop_tui.text import brief

_LONGEST_PROMPT = 2000
_HOTTEST = 10


def prompt(playground: Playground, text: str) -> None:
    """`prompt to be`, or as JSON: `prompt "to be "`. Alone, back to the held-out text."""
    if why := in_view.cannot_write(playground):
        raise InputError(why)
    if len(text) > 1 and text[0] == text[-1] == '"':
        try:
            text = str(json.loads(text))
        except ValueError:
            raise InputError('within quotation marks, write \\" for one and \\\\ for \\.') from None
    if len(text) > _LONGEST_PROMPT:
        raise InputError(f"a prompt has at most {_LONGEST_PROMPT:,} characters.")
    state = playground.selection
    state.prompt = checked_prompt(text, in_view.text_problem_of(playground).alphabet)
    state.character = None


def passage(playground: Playground, text: str) -> None:
    """`passage 3`, `passage next`, `passage previous`: the held-out passage in view."""
    state, size = playground.selection, in_view.passages(playground)
    state.passage = choose(text or "1", state.passage % size, size, "passage")
    state.prompt, state.character = "", None


def character(playground: Playground, text: str) -> None:
    """`character 3`, `character next`, `character previous`: the one after which it guesses."""
    shown = in_view.passage(playground)
    playground.selection.character = choose(text, shown.place, len(shown.text), "character")


def block(playground: Playground, text: str) -> None:
    """`block 2`, `block next`, `block previous`: the one whose heads are in view."""
    if not (blocks := in_view.attention_shape(playground)[0]):
        raise InputError("this model has no attention, and so no heads to show.")
    playground.selection.layer = choose(text, in_view.block(playground), blocks, "block") + 1


def temperature(playground: Playground, text: str) -> None:
    """`temperature 0.5`, `temperature up`, `temperature down`: that of the samples."""
    now = playground.selection.temperature
    steps = {"up": min(_HOTTEST, now + 0.25), "down": max(0, now - 0.25)}
    wanted = steps[text] if text in steps else read_number(text)
    if not 0 <= wanted <= _HOTTEST:
        raise InputError(f"a temperature lies from 0 to {_HOTTEST}.")
    playground.selection.temperature = wanted
    how = (
        "are drawn by the model's own chances" if wanted == 1
        else "always take the likeliest character" if not wanted
        else f"favor the likely characters {'less' if wanted > 1 else 'more'} than the model does"
    )  # fmt: skip
    playground.message = f"At temperature {brief(wanted)}, samples {how}."


COMMANDS: Mapping[str, Command] = MappingProxyType({
    "prompt": prompt, "passage": passage, "character": character, "block": block,
    "temperature": temperature, "adjust": adjust,
})  # fmt: skip
