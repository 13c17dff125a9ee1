"""A guest's share of the host: how large an experiment, how long a command, how fast a play."""

import asyncio
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from backprop_tui.errors import InputError
from backprop_tui.playground.commands import perform
from backprop_tui.playground.state import Playground
from backprop_tui.training.model import ADMISSION, Model
from backprop_tui.waiting import Stopped, waited_for

MOST_CHARACTERS = 5_000
_MOST = {
    "parameters": 20_000,
    "nodes": 2_000,
    "operations in a step": 12_000,
    "numbers in a step": 16_000_000,
    "multiplications in a step": 1_000_000_000,
    "words in a sentence": 200,
    "layers": 100,
}
_COMMAND_SECONDS = 2.0
_FRAME_SECONDS = 0.008
"""The processor time that each frame of a seat's share pays for, its steps included."""


def check_length(formula: str) -> None:
    if len(formula) > MOST_CHARACTERS:
        raise InputError(
            f"in a workshop, a formula has at most {MOST_CHARACTERS:,} characters. Shorten it."
        )


def _model_sizes(model: Model) -> dict[str, int]:
    """They are read from shapes alone."""
    calls, entries, products = model.tally
    constants = sum(math.prod(node.shape) for node, _ in model.nodes if node.op == "array")
    return {
        "parameters": model.size,
        "nodes": len(model.usual.rolled.nodes) if model.scalar else 0,
        "operations in a step": calls,
        "numbers in a step": entries + constants,
        "multiplications in a step": products,
    }


def _sizes(playground: Playground) -> dict[str, int]:
    model, sequence = playground.scenario.model, playground.scenario.sequence
    return {
        "words in a sentence": sequence.gap if sequence else 0,
        "layers": len(model.hidden or (0, 0)) * model.repeat if model else 0,
    } | _model_sizes(playground.problem.model)


def _check(sizes: dict[str, int], before: dict[str, int]) -> None:
    for what, size in sizes.items():
        if size > max(_MOST[what], before.get(what, 0)):
            raise InputError(
                f"{size:,} {what} are past a workshop's limit of {_MOST[what]:,}. Use fewer."
            )


@contextmanager
def within_limits(playground: Playground) -> Iterator[None]:
    """Refuse any model that is too large, as soon as its program has been read."""
    before = _sizes(playground)
    token = ADMISSION.set(lambda model: _check(_model_sizes(model), before))
    try:
        yield
    finally:
        ADMISSION.reset(token)


def perform_within_limits(playground: Playground, command: str) -> None:
    """`perform`, for a guest. What the lecturer handed over may be larger, but cannot grow."""
    name, _, rest = command.strip().partition(" ")
    if name == "formula":
        check_length(rest)
    if name in ("step", "next", "previous"):
        _perform_in_time(playground, command)
        return
    if name in ("undo", "back", "reset", "repair"):
        perform(playground, command)
        return
    run, before = playground.run, _sizes(playground)
    with within_limits(playground):
        perform(playground, command)
    try:
        if playground.run is not run:
            _check(_sizes(playground), before)
    except InputError:
        playground.experiment.undo()
        playground.renew()
        playground.message = ""
        raise


def _perform_in_time(playground: Playground, command: str) -> None:
    deadline = time.process_time() + _COMMAND_SECONDS
    try:
        with waited_for(lambda share: not share or time.process_time() < deadline):
            perform(playground, command)
    except Stopped as stop:
        if time.process_time() < deadline:
            raise
        playground.message = (
            f"{stop.kept} In a workshop, one command gets {_COMMAND_SECONDS:g} seconds. "
            "Give it again, or press space to play."
        )


class Share:
    """Holds play to the processor time of `pace()` frames a second, by resting between its turns.

    Sharing out frames alone would let a room of slow models take every core with their steps.
    """

    def __init__(
        self, playing: Callable[[], bool], pace: Callable[[], float], changed: asyncio.Event
    ) -> None:
        """`changed` is set whenever the answer of `playing` or `pace` may be another."""
        self._playing, self._pace, self._changed = playing, pace, changed
        self._since, self._counted = time.monotonic(), time.process_time()

    async def rest(self, seconds: float) -> None:
        """For `seconds`, and until the turn that has just ended is paid for."""
        due, debt = time.monotonic() + seconds, time.process_time() - self._counted
        self._counted += debt
        while True:
            share, now = self._pace() * _FRAME_SECONDS, time.monotonic()
            wait = max(due - now, debt / share - (now - self._since)) * self._playing()
            self._changed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(max(wait, 0.001)):
                    await self._changed.wait()
            now, used = time.monotonic(), time.process_time()
            # Keys are paid for first, but leave play a quarter of the share.
            earned = (now - self._since) * share
            debt -= max(earned - (used - self._counted), earned / 4)
            self._since, self._counted = now, used
            if not self._playing() or (debt <= 0 and now >= due):
                return
