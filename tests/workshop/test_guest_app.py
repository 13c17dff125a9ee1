"""The guest's app, with no SSH around it: what it keeps, refuses and hides."""

import asyncio
import shutil
import socket
import tracemalloc
from contextlib import asynccontextmanager
from functools import partial

import pytest
from textual import events

from backprop_tui.course.lesson import read_course
from backprop_tui.errors import InputError
from backprop_tui.playground.commands import COMMANDS
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.library import load
from backprop_tui.tui.actions import available
from backprop_tui.workshop.autosave import ASIDE_KEY
from backprop_tui.workshop.messages import GoToLesson, GoToScenario, Pace, pack
from backprop_tui.workshop.seat import quotas
from backprop_tui.workshop.seat.app import GuestApp
from backprop_tui.workshop.seat.link import Link, Seat
from tests.workshop.course import write_course
from tests.workshop.guests import PATIENCE, until


@asynccontextmanager
async def seated(home, code="abc234"):
    folder, course = home / "state" / "seats" / "ada", home / "course"
    folder.mkdir(parents=True, exist_ok=True)
    if not course.exists():
        write_course(course)
    ours, theirs = socket.socketpair()
    with ours, theirs:
        app = GuestApp(Seat("ada", code, False, folder, course, "256", Link(theirs, 30)))
        running = asyncio.create_task(app.sit(app.seat, partial(app.run_async, headless=True)))
        await until(lambda: app.frame.canvas.width or running.done())
        app.hear = lambda command: ours.sendall(pack(command))
        app.do_now = lambda work: now(app, work)
        yield app
        ours.shutdown(socket.SHUT_WR)
        assert not await running


async def now(app, work):
    """Do `work` as a key would, and return the screen."""
    done = asyncio.Event()

    async def act():
        app.attempt(work)
        await app.on_event(events.Key("f12", None))
        app.paint()
        done.set()

    app.call_later(act)
    await asyncio.wait_for(done.wait(), PATIENCE)
    return " ".join(str(app.frame.canvas).split())


async def test_no_command_reaches_a_file_or_names_a_folder(tmp_path):
    secret = tmp_path / "secret.csv"
    secret.write_text("miles,fare\n77777,1\n")
    async with seated(tmp_path) as app:
        assert not {"S", "O"} & {action.keys for action in app.actions()}
        said = []
        for name in ("fares", "xor", "embeddings", "transformer"):
            said.append(await app.do_now(lambda: app.load(app.study.scenarios[name])))  # noqa: B023
            table = app.playground.scenario.file
            tries = [
                f"{secret}", f"data.file={secret}", f"'data.file ={secret}'", f"file {secret}",
                f"data='{{file=\"{secret}\"}}'", f"data.file.x={secret}", f"data..file={secret}",
                f"noise 0 data.file={secret}", "w*driver", "data.target=driver",
                f"text.file={secret}", f"text='{{file=\"{secret}\"}}'", f"optimizer.rule={secret}",
            ]  # fmt: skip
            for command in COMMANDS:
                for rest in tries:
                    try:
                        app.send(f"{command} {rest}")
                    except InputError as error:
                        said.append(str(error).replace(str(secret), ""))
                    assert app.playground.scenario.file in (table, None)
        await app.do_now(lambda: app.load(app.study.scenarios["fares"]))
        said += app.playground.experiment.notices
        await app.do_now(lambda: app.press("e"))
        with pytest.raises(InputError, match="driver") as refusal:
            app.screen.check("w*driver")
        await app.do_now(app.screen.action_close)
        await app.do_now(lambda: app.press("x"))
        for choice in app.screen.choices:
            assert "clipboard" in choice.detail
            await app.do_now(choice.pick)
            said.append(app.clipboard)
    everything = "\n".join([*said, str(refusal.value)])
    assert 'file = "fares.csv"' in everything
    assert f"{tmp_path.name}/course" not in everything
    assert "77777" not in everything


@pytest.mark.parametrize(
    ("name", "command", "words"),
    [
        ("bowl", "formula " + "x+" * 3000 + "x", "5,000 characters"),
        ("bowl", "formula " + "x*" * 2200 + "x", "nodes are past"),
        ("bowl", "formula sum(param(randn(6000, 6000)))", "parameters are past"),
        ("bowl", "formula sum(w1*ones((6000, 6000)))", "numbers in a step are past"),
        ("bowl", "formula A = w1*ones((1100, 1100)); sum(A @ A)", "multiplications in a step"),
        (
            "bowl",
            "formula h = [w1, w2]\nfor t in range(9000):\n    h = tanh(h) + w1\nsum(h)",
            "operations in a step are past",
        ),
        ("xor", "set model.hidden=200,200", "parameters are past"),
        ("xor", "set model.hidden=2 model.repeat=101", "layers are past"),
        ("rnn", "set sequence.gap=201", "words in a sentence are past"),
    ],
    ids=lambda text: text[:20],
)
def test_a_guest_is_refused_what_is_too_large_and_loses_nothing(name, command, words):
    playground = Playground(load(name))
    quotas.perform_within_limits(playground, "step 3")
    run = playground.run
    with pytest.raises(InputError, match=words):
        quotas.perform_within_limits(playground, command)
    assert playground.run is run
    assert run.state.step == 3


def test_a_large_array_is_refused_before_it_is_made():
    playground = Playground(load("bowl"))
    tracemalloc.start()
    with pytest.raises(InputError, match="workshop's limit"):
        quotas.perform_within_limits(playground, "formula sum(param(randn(5000, 5000)))")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000_000


def test_a_long_command_stops_and_says_so(monkeypatch):
    monkeypatch.setattr(quotas, "_COMMAND_SECONDS", 0.01)
    playground = Playground(load("spiral"))
    quotas.perform_within_limits(playground, "step 1000000")
    assert f"Stopped after {playground.run.state.step:,} of 1,000,000" in playground.message
    assert "In a workshop" in playground.message


async def test_a_move_keeps_a_draft_and_waits_for_an_answer_in_the_making(tmp_path):
    async with seated(tmp_path) as app:
        await app.do_now(lambda: app.press("e"))
        await app.do_now(lambda: app.screen.page.insert(" + unfinished"))
        app.hear(GoToLesson("trips"))
        await until(lambda: app.study.tutor and len(app.screen_stack) == 1)
        await app.do_now(lambda: app.study.open(app.study.tutor.lesson, 2))
        await app.do_now(lambda: app.press("enter"))
        app.screen.line.value = "half a thought"
        app.hear(GoToScenario("bowl"))
        await until(lambda: "moving the room on" in str(app.screen.note.content))
        await app.do_now(app.screen.action_confirm)
        await until(lambda: not app.study.tutor)
    async with seated(tmp_path) as app:
        assert app.playground.scenario.loss == load("bowl").loss
        assert [work.page.given for work in app.aside] == ["half a thought"]
        assert any(draft.endswith("+ unfinished") for draft in app.drafts.values())


async def test_work_that_cannot_be_opened_is_kept(tmp_path):
    async with seated(tmp_path) as app:
        await app.do_now(lambda: (app.load(app.study.scenarios["fares"]), app.send("step 2")))
    table, place = tmp_path / "course" / "fares.csv", app.work_folder.path
    table.rename(tmp_path / "moved")
    async with seated(tmp_path) as app:
        assert "Fares is set aside, under Z: Cannot read fares.csv" in await app.do_now(tuple)
        (tmp_path / "moved").rename(table)
        await app.do_now(lambda: (app.press("escape"), app.press("Z")))
        assert "step 2 " in await app.do_now(app.screen.action_confirm)

    place.with_name("opening").write_text("..")
    async with seated(tmp_path) as app:
        assert "stopped the app twice" in await app.do_now(tuple)
        assert [work.step for work in app.aside] == [2]

    place.write_text("{")
    async with seated(tmp_path) as app:
        assert "Your saved place was damaged" in await app.do_now(tuple)
    assert place.with_name("place.damaged-1.json").read_text() == "{"

    place.write_text('{"format": 3}')
    with pytest.raises(InputError, match="newer backprop-tui"):
        await GuestApp(app.seat).sit(app.seat, pytest.fail)
    assert place.read_text() == '{"format": 3}'


async def test_play_keeps_to_its_share_and_a_pause_is_never_refused(tmp_path):
    async with seated(tmp_path) as app:
        await app.do_now(lambda: (app.load(load("spiral")), app.press("space")))
        await until(lambda: app.playground.run.state.step > 20)
        app.hear(Pace(1e-6))
        await until(lambda: app.host.frames < 1)
        steps = set()
        for _ in range(8):
            await app.do_now(lambda: app.press("tab"))
            await asyncio.sleep(0.04)
            steps.add(app.playground.run.state.step)
        assert len(steps) <= 2
        assert "paused" in await app.do_now(lambda: app.press("space"))


@pytest.mark.parametrize("name", ["fares", "xor", "lstm"])
async def test_no_model_takes_the_key_for_work_that_was_set_aside(name, tmp_path):
    async with seated(tmp_path) as app:
        await app.do_now(lambda: app.load(app.study.scenarios[name]))
        others = [action.keys for action in available(app, ())]
        assert ASIDE_KEY not in " ".join(others).split()


async def test_the_engine_lesson_makes_reads_and_runs_no_file(tmp_path, monkeypatch):
    source = next(lesson.path for lesson in read_course() if lesson.name == "autograd-engine")
    shutil.copy(source, write_course(tmp_path / "course"))
    monkeypatch.chdir(tmp_path)
    (engine := tmp_path / "engine.py").write_text("open(__file__ + '.ran', 'w')\n")
    async with seated(tmp_path) as app:
        app.study.progress.change(lambda record: setattr(record, "engine", str(engine)))
        lesson = app.study.lessons[-1]
        index = next(k for k, page in enumerate(lesson.pages) if page.engine)
        await app.do_now(lambda: app.study.open(lesson, index))
        for action in app.actions():
            if action.group == "Lessons":
                await app.do_now(lambda: app.study.open(lesson, index))
                screen = await app.do_now(partial(app.do, action))
                assert len(app.screen_stack) == 1
                assert not app.study.tutor.poll()
                assert "engine.py" not in screen
    assert list(tmp_path.rglob("*.py*")) == [engine]
