"""Play and background work, in short slices, so that a key never waits long behind them."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from backprop_tui.playground.state import Playground
from backprop_tui.playground.stepping import may_take_long, preparations, tick
from backprop_tui.training.stopping import Stopped, stoppable

FRAMES_A_SECOND = 32
_SLICE = 0.008


async def _prepare(
    jobs: list[Callable[[], None]], playground: Playground, present: Callable[[], Playground]
) -> None:
    """On another thread, which gives up at a pause, or when the app ends and cancels this."""
    wanted = True
    try:
        with (
            suppress(Stopped),
            stoppable(lambda: wanted and playground.playing and present() is playground),
        ):
            for job in jobs:
                await asyncio.to_thread(job)
    finally:
        wanted = False


async def animate(
    present: Callable[[], Playground],
    frame: Callable[[], None],
    pace: Callable[[], float],
    rest: Callable[[float], Awaitable[None]] = asyncio.sleep,
    threaded: bool = False,
) -> None:
    """Run until there is nothing left to do, calling `frame` at most `pace()` times a second.

    If `threaded`, a long step is worked out on another thread while keys are answered.
    """
    owed, fresh, long = 1.0, False, False
    last = due = time.monotonic()
    while (playground := present()).playing or playground.background.busy:
        now, speed, period = time.monotonic(), playground.speeds[playground.subject], 1 / pace()
        # Steps that could not be taken in time are forgiven, or a pause would never catch up.
        owed, last = min(owed + (now - last) * speed, 1 + 2 * speed * period), now
        if playground.playing and owed >= 1:
            long = long or may_take_long(playground)
            jobs = preparations(playground) if threaded and long else []
            await _prepare(jobs, playground, present)
            if present() is not playground or not playground.playing:
                continue
            taken = tick(playground, 1 if jobs else int(owed), _SLICE)
            owed, long = owed - taken, time.monotonic() - now > taken * _SLICE
            fresh = True
        if playground.background.busy:
            fresh = playground.background.work(_SLICE) or fresh
        idle = not playground.playing and not playground.background.busy
        if fresh and (now >= due or idle):
            frame()
            fresh, due = False, max(due + period, now)
        behind = playground.background.busy or (playground.playing and owed >= 1)
        wait = max(due - time.monotonic(), 0 if fresh else min((1 - owed) / speed, period))
        await rest(0.001 if behind or idle else max(wait, 0.001))
