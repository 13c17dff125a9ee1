"""The passage in view, and what the program makes of it."""

from typing import NamedTuple

from backprop_tui.errors import InputError
from backprop_tui.explain.text.guess import Guess, blocks_and_heads, guess
from backprop_tui.explain.text.language_model import (
    LanguageModel,
    checked_prompt,
    opened,
    why_no_guesses,
)
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.text.spec import Text
from backprop_tui.training.problem import Problem, Vector, count_rows
from backprop_tui.training.text import TextProblem


class Passage(NamedTuple):
    """As much of a text as fits a window."""

    text: str
    place: int
    """The character at which the next one is guessed."""
    following: str | None
    """What truly comes next there, if anything does."""


def table(playground: Playground) -> Text:
    """The scenario's `[text]`."""
    assert playground.scenario.text
    return playground.scenario.text


def text_problem_of(playground: Playground) -> TextProblem:
    assert isinstance(playground.problem, TextProblem)
    return playground.problem


def built_in(playground: Playground) -> str:
    """The name of the model, or nothing if the program is the user's own."""
    return table(playground).model if playground.scenario.loss is None else ""


def cannot_write(playground: Playground) -> str:
    """Why the program guesses no characters; nothing if it does."""
    problem = text_problem_of(playground)
    return playground.cached(
        "cannot write", problem, lambda: why_no_guesses(problem.model, problem.alphabet)
    )


def writes(playground: Playground) -> bool:
    return not cannot_write(playground)


def language_at(problem: Problem, weights: Vector) -> LanguageModel:
    assert isinstance(problem, TextProblem)
    return LanguageModel(problem.model, problem.trained(weights), problem.alphabet)


def prompt(playground: Playground) -> str:
    """What the user has typed, unless it does not suit a text that has taken over since."""
    try:
        return checked_prompt(playground.selection.prompt, text_problem_of(playground).alphabet)
    except InputError:
        return ""


def passages(playground: Playground) -> int:
    return count_rows(playground.problem.held_out)


def passage(playground: Playground) -> Passage:
    """The typed prompt, or else a held-out window: of a list, only its first item."""
    problem, state = text_problem_of(playground), playground.selection
    letters, context = problem.alphabet.letters, problem.alphabet.context
    if typed := prompt(playground):
        text = whole = opened(typed, problem.alphabet)[-context:]
        usual = len(text) - 1
    else:
        row = state.passage % passages(playground)
        codes = [problem.held_out["X"][row, 0], *problem.held_out["y"][row]]
        whole = "".join(letters[int(code)] for code in codes)
        end = whole.find("\n", 1) if problem.alphabet.listed else -1
        text = whole[:end]
        usual = len(text) * 2 // 3 if problem.alphabet.listed else len(text) - 1
    place = usual if state.character is None else min(state.character, len(text) - 1)
    return Passage(text, place, whole[place + 1 : place + 2] or None)


def now(playground: Playground) -> Guess:
    """The guess in the passage, at the present step."""
    run, shown = playground.run, passage(playground)
    return playground.cached(
        "guess",
        (playground.cache_key, shown),
        lambda: guess(language_at(run.problem, run.state.weights), *shown),
    )


def attention_shape(playground: Playground) -> tuple[int, int]:
    """How many blocks have attention, and how many heads each."""
    return blocks_and_heads(playground.problem.model) if writes(playground) else (0, 0)


def block(playground: Playground) -> int:
    """The one in view, from 0."""
    return max(0, min(playground.selection.layer, attention_shape(playground)[0]) - 1)
