"""A step that another thread works out is the very step that the run would have taken."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from backprop_tui.playground.commands import perform
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.build import build
from backprop_tui.scenario.library import load
from backprop_tui.training.run import Run
from backprop_tui.tui import player


@pytest.fixture(scope="module")
def built():
    return build(load("transformer"))


def whole(run):
    state = run.state
    vectors = [x.tobytes() for x in (state.weights, state.gradient, *state.memory)]
    return state.step, state.loss, vectors, [m[:2] for m in run.history.measures]


def test_prepared_steps_are_exact_and_so_is_the_way_back(built):
    plain, prepared = (Run(built.problem, built.scenario.optimizer) for _ in range(2))
    seen = {}
    with ThreadPoolExecutor(1) as pool:
        for _ in range(built.problem.measure_every + 2):
            job = pool.submit(prepared.preparation())
            plain.step()
            job.result()
            ready = prepared._ready
            prepared.step()
            assert prepared.state.gradient is ready.found[1]
            seen[plain.state.step] = whole(plain)
            assert whole(prepared) == seen[plain.state.step]
    for step in (len(seen) - 1, 31, 7):
        prepared.seek(step)
        assert whole(prepared) == seen[step]


@pytest.mark.parametrize("meanwhile", ["rate", "back", "step"])
def test_a_step_that_was_overtaken_is_dropped(built, meanwhile):
    plain, prepared = (Run(built.problem, built.scenario.optimizer) for _ in range(2))
    for run in (plain, prepared):
        run.advance(2)
        job = run.preparation()
        if meanwhile == "rate":
            run.change(replace(run.settings, lr=0.1))
        else:
            getattr(run, meanwhile)()
        if run is prepared:
            job()
        run.step()
    assert whole(prepared) == whole(plain)


def test_a_key_is_answered_during_a_long_step(monkeypatch):
    playground = Playground(load("spiral"))
    began, answered, gradient = threading.Event(), threading.Event(), playground.run._gradient

    def slow(weights, step):
        if step == 2:
            began.set()
            assert answered.wait(10)
        return gradient(weights, step)

    async def play_and_pause():
        perform(playground, "play")
        app = SimpleNamespace(playground=playground, paint=bool, going=lambda share: True)
        playing = player.animate(app, lambda: 30, threaded=True)
        task = asyncio.create_task(playing)
        await asyncio.to_thread(began.wait, 10)
        perform(playground, "play")
        answered.set()
        await task

    monkeypatch.setattr(player, "_SLICE", 0)
    playground.run._gradient = slow
    asyncio.run(play_and_pause())
    assert playground.run.state.step == 1
