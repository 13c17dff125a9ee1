"""Play and background work, in short slices, so that a key never waits long behind them."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Protocol

from backprop_tui.playground.state import Playground
from backprop_tui.playground.stepping import may_take_long, preparations, tick
from backprop_tui.waiting import Stopped, waited_for

FRAMES_A_SECOND = 32
_SLICE = 0.008
_LULL = 0.5
"""Work that comes in long slices waits until there has been no key for so many seconds."""


class _App(Protocol):
    key_heard_at: float

    @property
    def playground(self) -> Playground: ...
    def paint(self) -> None: ...
    def going(self, share: float | None) -> bool: ...


async def _prepare(jobs: list[Callable[[], None]], app: _App) -> None:
    """On another thread, which gives up at a pause, or when the app ends and cancels this."""
    playground, wanted = app.playground, True

    def prepare() -> None:
        with (
            suppress(Stopped),
            waited_for(lambda _: wanted and playground.playing and app.playground is playground),
        ):
            for job in jobs:
                job()

    try:
        await asyncio.to_thread(prepare)
    finally:
        wanted = False


def _work_between_keys(app: _App, since: float) -> bool:
    background = app.playground.background
    if not background.busy or (background.coarse and since < app.key_heard_at + _LULL):
        return False
    return background.work(_SLICE, lambda: app.key_heard_at > since)


async def animate(
    app: _App,
    pace: Callable[[], float],
    rest: Callable[[float], Awaitable[None]] = asyncio.sleep,
    threaded: bool = False,
) -> None:
    """Run until there is nothing left to do, painting at most `pace()` times a second.

    If `threaded`, a long step is worked out on another thread while keys are answered.
    """
    owed, fresh, long = 1.0, False, False
    last = due = time.monotonic()
    while (playground := app.playground).playing or playground.background.busy:
        now, speed, period = time.monotonic(), playground.speeds[playground.subject], 1 / pace()
        # Steps that could not be taken in time are forgiven, or a pause would never catch up.
        owed, last = min(owed + (now - last) * speed, 1 + 2 * speed * period), now
        stepping = playground.playing and owed >= 1
        slow = stepping and threaded and (long or may_take_long(playground))
        if jobs := slow and preparations(playground):
            await _prepare(jobs, app)
            if app.playground is not playground or not playground.playing:
                continue
        try:
            with waited_for(app.going):
                if stepping:
                    taken = tick(playground, 1 if jobs else int(owed), _SLICE)
                    owed, long, fresh = owed - taken, time.monotonic() - now > taken * _SLICE, True
                fresh = _work_between_keys(app, now) or fresh
        except Stopped:
            playground.drop_work()
            fresh = True
        idle = not playground.playing and not playground.background.busy
        if fresh and (now >= due or idle):
            app.paint()
            fresh, due = False, max(due + period, now)
        behind = playground.background.busy or (playground.playing and owed >= 1)
        wait = max(due - time.monotonic(), 0 if fresh else min((1 - owed) / speed, period))
        await rest(0.001 if behind or idle else max(wait, 0.001))
