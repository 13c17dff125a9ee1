"""The samples on screen. They are written between keys, and renewed as the run goes on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from backprop_tui.data.text.generated import RULES
from backprop_tui.playground.state import Playground
from backprop_tui.playground.text.in_view import language_at, prompt, table, text_problem_of
from backprop_tui.training.history import State

ITEMS = 60
"""So many are written of a list. Of running text there is one sample."""
_MOST_STEPS_BETWEEN = 100


class Samples(NamedTuple):
    step: int
    prompt: str
    texts: list[str]
    """What follows the prompt in each."""
    finished: bool

    @property
    def whole(self) -> list[str]:
        return [self.prompt + text for text in self.texts]


@dataclass
class _Renewal:
    """The state whose samples are wanted, and the latest samples. Those stay until the next end."""

    wanted: State
    shown: Samples | None = None
    busy: bool = True


def _writing(playground: Playground, state: State, length: int) -> Iterator[Samples]:
    problem, typed = text_problem_of(playground), prompt(playground)
    language, count = language_at(problem, state.weights), ITEMS if problem.alphabet.listed else 1
    passes = language.write(typed, count, length, playground.selection.temperature, 0)
    texts: list[str] = []
    for texts in passes:
        yield Samples(state.step, typed, texts, False)
    yield Samples(state.step, typed, texts, True)


def _asked(playground: Playground, length: int) -> tuple[object, ...]:
    return playground.problem, prompt(playground), playground.selection.temperature, length


def finished_samples(playground: Playground, length: int = 200) -> Samples:
    """Those of the present step, however long they take."""
    key = playground.cache_key, _asked(playground, length)
    state = playground.run.state
    return playground.cached(
        "finished samples", key, lambda: [*_writing(playground, state, length)][-1]
    )


def latest_samples(playground: Playground) -> Samples | None:
    """Those that were last shown. This asks for none."""
    renewal = playground.cached(
        "samples", playground.problem, lambda: _Renewal(playground.run.state)
    )
    return renewal.shown


def samples(playground: Playground, length: int) -> Samples | None:
    """As far as they have come. In play they are renewed about twice a second."""
    state = playground.run.state
    renewal = playground.cached("samples", playground.problem, lambda: _Renewal(state))
    between = min(_MOST_STEPS_BETWEEN, playground.speeds["descent"] / 2)
    due = not renewal.busy and not 0 <= state.step - renewal.wanted.step < between
    if due or not playground.playing:
        renewal.wanted = state

    def renew(wanted: State) -> Iterator[None]:
        renewal.busy = True
        first = renewal.shown is None or not renewal.shown.finished
        for found in _writing(playground, wanted, length):
            if found.finished or first:
                renewal.shown, renewal.busy = found, not found.finished
            yield

    wanted = renewal.wanted
    key = _asked(playground, length), playground.run, wanted.step, wanted.loss
    playground.background.want("samples", key, lambda: renew(wanted))
    return renewal.shown


def verdicts(playground: Playground, found: Samples) -> list[bool]:
    """For each item: whether it keeps the rule of generated text, or else whether it is new."""
    if kind := table(playground).kind:
        return [RULES[kind].keeps(text) for text in found.whole]
    return [text not in text_problem_of(playground).corpus.items for text in found.whole]
