"""A guest's share of the host: how large an experiment, how long a command, how fast a play."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from backprop_tui.errors import InputError
from backprop_tui.networks.problem import NetworkProblem
from backprop_tui.playground.commands import perform
from backprop_tui.playground.state import Playground
from backprop_tui.playground.stepping import amount, tick
from backprop_tui.training.formula_problem import FormulaProblem
from backprop_tui.tui.player import FRAMES_A_SECOND

MOST_CHARACTERS = 5_000
_MOST = {"parameters": 20_000, "nodes": 2_000, "words in a sentence": 200, "layers": 100}
_COMMAND_SECONDS = 2.0
_FRAME_SECONDS = 0.008
"""The processor time that each frame of a seat's share pays for, its steps included."""
_SLICE = 0.006


def check_length(formula: str) -> None:
    if len(formula) > MOST_CHARACTERS:
        raise InputError(
            f"in a workshop, a formula has at most {MOST_CHARACTERS:,} characters. Shorten it."
        )


def _sizes(playground: Playground) -> dict[str, int]:
    problem, model, sequence = (
        playground.problem,
        playground.scenario.model,
        playground.scenario.sequence,
    )
    return {
        "parameters": problem.architecture.size
        if isinstance(problem, NetworkProblem)
        else len(problem.start),
        "nodes": len(problem.graph.nodes) if isinstance(problem, FormulaProblem) else 0,
        "words in a sentence": sequence.gap if sequence else 0,
        "layers": len(model.hidden or (0, 0)) * model.repeat if model else 0,
    }


def perform_within_limits(playground: Playground, command: str) -> None:
    """`perform`, for a guest. What the lecturer handed over may be larger, but cannot grow."""
    name, _, rest = command.strip().partition(" ")
    if name == "formula":
        check_length(rest)
    if name in ("step", "back", "next", "previous") and amount(rest.strip()) > 1:
        _repeat(playground, name, amount(rest.strip()))
        return
    run, before = playground.run, _sizes(playground)
    perform(playground, command)
    if playground.run is run or name in ("undo", "back", "reset", "repair"):
        return
    for what, size in _sizes(playground).items():
        if size > max(_MOST[what], before[what]):
            playground.experiment.undo()
            playground.renew()
            playground.message = ""
            raise InputError(
                f"{size:,} {what} are past a workshop's limit of {_MOST[what]:,}. Use fewer."
            )


def _repeat(playground: Playground, name: str, times: int) -> None:
    """In growing portions, until the time for one command is up."""
    if name == "back":
        times = max(1, min(times, playground.run.state.step))
    done, deadline = 0, time.process_time() + _COMMAND_SECONDS
    while done < times:
        portion, step = min(times - done, 1 + done // 4, 10_000), playground.run.state.step
        perform(playground, f"{name} {portion}")
        done += portion
        if name == "step" and playground.run.state.step != step + portion:
            return  # it diverged, or stopped early
        if done < times and time.process_time() > deadline:
            playground.message = (
                f"Stopped after {done:,}: in a workshop, one command gets "
                f"{_COMMAND_SECONDS:g} seconds. Give it again, or press space to play."
            )
            return
    if name == "step":
        playground.message = ""


async def play_within_share(
    present: Callable[[], Playground],
    frame: Callable[[], None],
    pace: Callable[[], float],
    woken: asyncio.Event,
) -> None:
    """Play and background work, for ever, on the processor time of `pace()` frames a second.

    Sharing out frames alone would let a room of slow models take every core with their steps.
    """
    owed, debt, fresh = 1.0, 0.0, False
    last = due = time.monotonic()
    counted = time.process_time()
    while True:
        woken.clear()
        playground, now = present(), time.monotonic()
        if not (playground.playing or playground.background.busy):
            await woken.wait()
            owed, debt, last, due = 1.0, 0.0, time.monotonic(), 0.0
            continue
        speed, share = playground.speeds[playground.subject], pace() * _FRAME_SECONDS
        period = 1 / min(pace(), FRAMES_A_SECOND)
        owed = min(owed + (now - last) * speed, 1 + 2 * speed * period)
        # Keys are paid for first, but leave play a quarter of the share.
        earned = (now - last) * share
        earned = max(earned - (time.process_time() - counted), earned / 4)
        debt, last = max(0.0, debt - earned) * playground.playing, now
        if not debt:
            began = time.process_time()
            if playground.playing and owed >= 1:
                owed -= tick(playground, int(owed), _SLICE)
                fresh = True
            if playground.background.busy:
                playground.background.work(_SLICE)
                fresh = True
            if fresh and (now >= due or not (playground.playing or playground.background.busy)):
                frame()
                fresh, due = False, now + period
            debt = (time.process_time() - began) * playground.playing
        counted = time.process_time()
        behind = playground.background.busy or owed >= 1
        wait = 0 if behind else max(due - now, 0 if fresh else (1 - owed) / speed)
        wait = max(wait, debt / share) * playground.playing - (time.monotonic() - now)
        woken.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(max(wait, 0.001)):
                await woken.wait()
